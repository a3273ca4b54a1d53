"""Decompression, lines and delimited tables."""
