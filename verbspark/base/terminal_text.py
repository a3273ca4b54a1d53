"""Sanitise corpus text for output on a terminal."""

import re
import sys

from verbspark.base.errors import add_path_to_os_errors

# Control characters, line separators and bidirectional formatting characters.
_UNSAFE_CHARACTER = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
# Lone surrogates, which decoded corpus text cannot contain. `print_text` makes them escapes.
BOLD_START, BOLD_END = "\ud800", "\ud801"


def sanitize_text(text: str) -> str:
    """Replace each control character in `text` by a space or U+FFFD."""
    return _UNSAFE_CHARACTER.sub(lambda match: " " if match[0].isspace() else "\ufffd", text)


def sanitize_lines(text: str) -> str:
    """Sanitise `text`, preserving its line feeds and tabs."""
    return re.sub(r"[^\n\t]+", lambda match: sanitize_text(match[0]), text)


def print_text(text: str, *, end: str = "\n", is_file_copy: bool = False) -> None:
    """Sanitise `text`, and write it and `end` to standard output. Every command prints with this.

    If `is_file_copy`, `text` is an annotated input file, which a file or pipe receives unchanged,
    in UTF-8.
    """
    with add_path_to_os_errors("standard output"):
        if is_file_copy and not sys.stdout.isatty():
            sys.stdout.buffer.write((text + end).encode())
        else:
            text = sanitize_lines(text).replace(BOLD_START, "\x1b[1m").replace(BOLD_END, "\x1b[0m")
            encoding = sys.stdout.encoding or "utf-8"
            sys.stdout.write(text.encode(encoding, "replace").decode(encoding) + end)
        sys.stdout.flush()
