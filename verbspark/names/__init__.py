"""The name tagger."""
