"""Read-only views of a finished run: queries, exports and the report's data."""
