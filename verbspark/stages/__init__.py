"""The stages of a run, as functions of an engine, a run and settings."""
