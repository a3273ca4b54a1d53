"""Errors, settings, schemas and terminal output, which every other package uses."""
