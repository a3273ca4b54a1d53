"""Detect the sentences that contain a word of the slur list, which are not selected as examples."""

import re
from dataclasses import dataclass
from importlib import resources

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from verbspark.base.errors import InputError
from verbspark.lexicon.word_lists import read_word_list
from verbspark.run.directory import Run
from verbspark.run.inheritance import load_report_settings
from verbspark.text_io.lines import FilePath

_MAX_WORDS = 5000  # bounds the size of the regular expression
_WORD_CHARACTERS = r"\pL\pM\pN"


@dataclass(frozen=True)
class SlurList:
    words: tuple[str, ...]  # words or phrases, in which `*` matches any letters or digits

    @classmethod
    def from_file(cls, path: FilePath) -> "SlurList":
        words = read_word_list(path)
        if len(words) > _MAX_WORDS:
            raise InputError(path, None, f"{len(words):,} words exceed the limit of {_MAX_WORDS:,}")
        return cls(tuple(words))

    @classmethod
    def from_run(cls, run: Run, path: FilePath | None = None) -> "SlurList":
        """Return the list at `path`, else the one given to `run`'s report, else the default."""
        if path is not None:
            return cls.from_file(path)
        if (words := load_report_settings(run).get("slurs")) is not None:
            return cls(tuple(words))
        with resources.as_file(resources.files(__package__) / "slurs.txt") as default_path:
            return cls.from_file(default_path)

    def compute_mask(self, texts: pa.Array | pa.ChunkedArray) -> np.ndarray:
        """Return (texts,): whether each of `texts` contains one of `words` as a whole word."""
        alternatives = [_build_pattern(word) for word in self.words if word.strip("*")]
        if not alternatives:
            return np.zeros(len(texts), bool)
        boundary = f"[^{_WORD_CHARACTERS}]"
        pattern = f"(?:^|{boundary})(?:{'|'.join(alternatives)})(?:$|{boundary})"
        matches = pc.match_substring_regex(texts, pattern, ignore_case=True)
        return np.asarray(matches.fill_null(False))


def _build_pattern(word: str) -> str:
    # A tokeniser may have put spaces around a hyphen.
    parts = (r"[\s-]+".join(map(re.escape, re.split(r"[\s-]+", part))) for part in word.split("*"))
    # Any characters up to a boundary are equivalent, and compile to a much smaller automaton.
    return r"[^\s[:punct:]]*".join(parts)
