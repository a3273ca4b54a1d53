"""Read token columns: one token per line, a blank line after each sentence, and IOB2 tags."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
import pyarrow as pa

from verbspark.base.errors import InputError
from verbspark.names.settings import ColumnSettings
from verbspark.text_io.lines import FilePath, read_lines

_TAG = re.compile(r"O|[BI]-\S+", re.IGNORECASE)
_SEVERAL_TAGS = re.compile(r"(?i)(O|[BI]-\S+?)[,;|+/]\s?(O|[BI]-\S+)")
# The types of CoNLL-2003's chunk column, in English and German.
_CHUNK_TYPES = {"NP", "VP", "PP", "ADJP", "ADVP", "SBAR", "PRT", "CONJP", "INTJ", "LST", "UCP"}
_CHUNK_TYPES |= {"NC", "VC", "PC"}
_DELIMITER_AND_TAG = re.compile(r"[,;|](O|[BI]-\S+)$")
_HEADER_NAMES = {
    *("id", "index", "token", "tokens", "word", "words", "form", "pos", "chunk"),
    *("tag", "tags", "label", "labels", "ner", "ner_tag", "ner_tags", "iob", "iob2", "entity"),
}


@dataclass(frozen=True)
class Text:
    """Tokenized sentences. Sentence i is `words[offsets[i] : offsets[i + 1]]`."""

    words: pa.Array  # (tokens,)
    offsets: np.ndarray  # (sentences + 1,)
    tags: list[str]  # (tokens,), or empty for unlabelled text

    @classmethod
    def of(cls, sentences: Sequence[Sequence[str]], tags: Sequence[Sequence[str]] = ()) -> "Text":
        """Build a text from the words of `sentences` and, optionally, `tags` of the same shape."""
        offsets = np.cumsum([0, *map(len, sentences)])
        return cls(pa.array(chain(*sentences), pa.string()), offsets, list(chain(*tags)))

    def take(self, sentence_indices: np.ndarray) -> "Text":
        """Return the sentences at `sentence_indices`, in that order."""
        all_rows = pa.LargeListArray.from_arrays(self.offsets, np.arange(len(self.words)))
        rows = all_rows.take(sentence_indices)
        tags = [self.tags[row] for row in rows.values.to_numpy()] if self.tags else []
        return Text(self.words.take(rows.values), np.array(rows.offsets), tags)


class ColumnFile:
    """The file at `path`, delimited by tabs or, if it has none, by spaces.

    `settings` may select the columns. By default the words are the first column, or the second if
    the first holds token ids, and the tags are the only column of IOB tags that has names.
    """

    def __init__(self, path: FilePath, settings: ColumnSettings | None = None) -> None:
        self.settings = settings or ColumnSettings()
        self.path, self.lines = path, read_lines(path)
        has_tabs = any("\t" in line.strip() for line in self.lines if not line.startswith("#"))
        self.delimiter = "\t" if has_tabs else " "
        self.rows: list[list[str]] = []
        self.line_indices: list[int] = []  # each row's index in `lines`
        boundaries = [0]
        sample = [line.split("\t") for line in self.lines[:500] if line.strip() and line[0] != "#"]
        # If token lines have ids or tags, a line of `#` with neither is a comment.
        self._is_annotated = len(sample) < 2 * sum(
            row[0].isdecimal() or any(map(_normalize_tag, row[1:])) for row in sample
        )
        for line_index, line in enumerate(self.lines):
            fields = line.strip(" ").split("\t") if has_tabs else _split_at_spaces(line)
            if not line.strip() or fields[0] == "-DOCSTART-":
                boundaries.append(len(self.rows))
            elif not self.rows and len(fields) > 1 and set(map(str.lower, fields)) <= _HEADER_NAMES:
                continue
            elif line[0] != "#" or not self._is_comment(
                line, fields, precedes_sentence=len(self.rows) == boundaries[-1]
            ):
                self.rows.append(fields)
                self.line_indices.append(line_index)
        self.offsets = np.unique([*boundaries, len(self.rows)])

    def get_text(self) -> Text:
        """Return the words, without tags."""
        if (word_column := self.settings.word_column) is None:
            first_rows = [self.rows[row] for row in self.offsets[:-1]]
            has_ids = all(len(row) > 1 and row[0] in ("0", "1") for row in first_rows)
            word_column = 2 if has_ids and all(row[0][:1].isdigit() for row in self.rows) else 1
        return Text(pa.array(self._get_column(word_column), pa.string()), self.offsets, [])

    def labelled(self) -> Text:
        """Return the words with IOB2 tags. An I- tag that starts a name, as in IOB1, becomes B-."""
        if not self.rows:
            raise InputError(self.path, None, "the file has no tokens")
        tags = self._get_column(self.settings.tag_column or self._detect_tag_column())
        normalized_tags = {tag: _normalize_tag(tag) for tag in set(tags)}
        joined_tags = set(filter(_SEVERAL_TAGS.fullmatch, normalized_tags))
        # Each type keeps its most frequent spelling, so that `B-person` round-trips.
        ascending_counts = reversed(Counter(map(str.strip, tags)).most_common())
        spellings = {tag[2:].upper(): tag[2:] for tag, _ in ascending_counts if tag[:1].isupper()}
        sentence_starts, previous_tag = set(self.offsets.tolist()), "O"
        for row, raw_tag in enumerate(tags):
            if raw_tag in joined_tags:
                reason = f"the cell holds several tags ({raw_tag[:40]}): keep one for each word"
                raise InputError(self.path, self.line_indices[row] + 1, reason)
            if (tag := normalized_tags[raw_tag]) is None:
                reason = f"expected a tag such as O, B-PER or I-PER, not {raw_tag[:40]!r}"
                raise InputError(self.path, self.line_indices[row] + 1, reason)
            if tag[0] == "I" and (row in sentence_starts or previous_tag[2:] != tag[2:]):
                tag = "B" + tag[1:]
            tags[row], previous_tag = tag[:2] + spellings.get(tag[2:], tag[2:]), tag
        return Text(self.get_text().words, self.offsets, tags)

    def check_one_token_per_line(self) -> None:
        """Raise `InputError` if the file appears to be untokenized text or CSV."""
        for row, line_index in zip(self.rows, self.line_indices, strict=True):
            if self.delimiter == " " and len(row) != len(self.rows[0]):
                reason = (
                    f"expected one token per line in {len(self.rows[0])} columns, not {len(row)}"
                )
                raise InputError(self.path, line_index + 1, reason)
        csv_row_count = sum(
            len(row) == 1 and bool(_DELIMITER_AND_TAG.search(row[0])) for row in self.rows
        )
        if 2 * csv_row_count > len(self.rows):
            raise InputError(self.path, None, "the columns must be delimited by tabs or spaces")

    def append_column(self, values: Sequence[str]) -> Iterator[str]:
        """Yield every line of the file, with `values` (tokens,) appended to the token lines."""
        cells = dict(zip(self.line_indices, values, strict=True))
        for index, line in enumerate(self.lines):
            yield line.rstrip(" ") + self.delimiter + cells[index] if index in cells else line

    def _is_comment(self, line: str, fields: list[str], *, precedes_sentence: bool) -> bool:
        """Distinguish a comment `line` from the token `#` or a hashtag."""
        if self.delimiter == "\t":
            if precedes_sentence and not any(map(_normalize_tag, fields)) and self._is_annotated:
                return True
            return len(line.rstrip().split("\t")) == 1 or line.startswith("# ")
        return precedes_sentence and len(fields) > 1 and not _normalize_tag(fields[-1])

    def _get_column(self, column_number: int) -> list[str]:
        for row, line_index in zip(self.rows, self.line_indices, strict=True):
            if len(row) < column_number:
                reason = f"expected {column_number} columns or more, delimited by tabs or spaces"
                raise InputError(self.path, line_index + 1, reason)
        return [row[column_number - 1].strip() for row in self.rows]

    def _detect_tag_column(self) -> int:
        """Return the column with a majority of name tags. `labelled` reports the other values."""
        sample = self.rows[:: len(self.rows) // 500 + 1]
        tags_by_number = {}
        for number in range(2, max(map(len, sample)) + 1):
            cells = [row[number - 1] for row in sample if len(row) >= number]
            if 2 * sum(bool(_normalize_tag(cell)) for cell in cells) > len(sample):
                tags_by_number[number] = {
                    row[number - 1] for row in self.rows if len(row) >= number
                }
        if not tags_by_number:
            reason = "no column holds tags such as O, B-PER and I-PER; delimit by tabs or spaces"
            raise InputError(self.path, self.line_indices[0] + 1, reason)
        types_by_number = {
            number: {tag[2:] for tag in map(_normalize_tag, tags) if tag and tag != "O"}
            for number, tags in tags_by_number.items()
        }
        numbers = [number for number, types in types_by_number.items() if types - _CHUNK_TYPES]
        if len(numbers) > 1:
            reason = (
                f"columns {' and '.join(map(str, numbers))} hold tags: select one with --tag-column"
            )
            raise InputError(self.path, None, reason)
        return max(numbers or tags_by_number)


def _split_at_spaces(line: str) -> list[str]:
    """Unlike `str.split`, keep a no-break space inside a word."""
    return list(filter(None, line.strip().split(" ")))


def _normalize_tag(tag: str) -> str | None:
    """Return `tag` stripped and in upper case, or None if it is not an IOB tag."""
    return tag.strip().upper() if _TAG.fullmatch(tag.strip()) else None
