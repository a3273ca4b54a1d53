"""Corpus files to sentences, and sentences to verb instances."""
