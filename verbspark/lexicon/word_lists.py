"""Read a user's list of words or phrases."""

import re

from verbspark.lexicon.formatting import normalize_user_input
from verbspark.text_io.lines import FilePath, read_lines


def read_word_list(path: FilePath) -> list[str]:
    """Return the distinct items of `path`, which line ends, commas, semicolons or tabs separate.

    Lines that start with `#` are comments, and a spreadsheet's double quotes are removed.
    """
    lines = (line for line in read_lines(path) if not line.lstrip(' "').startswith("#"))
    cells = (cell.strip(' "') for line in lines for cell in re.split(r"[,;\t]", line))
    return list(dict.fromkeys(filter(None, map(normalize_user_input, cells))))
