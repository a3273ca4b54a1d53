"""Write each verb's labels to the MISC column of CoNLL-U, preserving every other byte."""

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow.compute as pc

from verbspark.base.errors import InputError
from verbspark.corpus.extraction import extract_instances
from verbspark.corpus.formats import FileSplit
from verbspark.corpus.reading import iterate_sentences, open_file
from verbspark.corpus.report import ReadReport
from verbspark.corpus.settings import CorpusSettings
from verbspark.run.labeller import Labeller
from verbspark.text_io.streams import decompress_chunks

_MISC_KEYS = ("VerbSense", "VerbClass", "VerbSenseName", "VerbSenseEdited")
_MISC_PREFIXES = tuple(f"{key}=".encode() for key in _MISC_KEYS)
# The escape sequences of Universal Dependencies' SpacesAfter.
_ESCAPES = str.maketrans(
    {"\\": r"\\", "|": r"\p", " ": r"\s", "\t": r"\t", "\n": r"\n", "\r": r"\r"}
)


def annotate_conllu(
    chunks: Iterable[bytes],
    source: str,
    labeller: Labeller,
    settings: CorpusSettings,
    report: ReadReport,
    split: FileSplit | None = None,
) -> Iterator[bytes]:
    """Yield the decompressed `chunks` of `source`, or of its `split`, with `labeller`'s labels.

    Rejected sentences, which `report` counts, and unknown verbs are copied unchanged.
    """
    buffer = _LineBuffer(decompress_chunks(chunks, source), split.first_line if split else 1)
    text_chunks, context = open_file(buffer, source, settings, report, split)
    if context.split.format not in ("conllu", "empty"):
        reason = f"--conllu needs CoNLL-U, and this is {context.split.format}"
        raise InputError(source, None, reason)
    encoding = "utf-8" if settings.reads_utf8 else settings.encoding
    for sentences in iterate_sentences(text_chunks, context, report):
        verbs = labeller.label_batch(extract_instances(sentences, settings))
        report.instances += len(verbs)
        first_line, lines = buffer.pop_lines(int(sentences.lines.max()))
        line_indices = (sentences.lines[sentences.find_verb_indices(verbs)] - first_line).tolist()
        columns = [verbs[name] for name in ("sense", "verb_class", "sense_name")]
        columns.append(pc.if_else(verbs["sense_edited"], "Yes", None))
        label_rows = list(zip(*(column.to_pylist() for column in columns), strict=True))
        entries_by_labels = {
            labels: _format_entries(labels, encoding) for labels in set(label_rows)
        }
        for index, labels in zip(line_indices, label_rows, strict=True):
            lines[index] = _replace_entries(lines[index], entries_by_labels[labels])
        yield buffer.separator.join(lines)
    yield from buffer.iterate_remainder()


def _format_entries(labels: tuple[str | None, ...], encoding: str) -> list[bytes]:
    return [
        f"{key}={value.translate(_ESCAPES)}".encode(encoding, "replace")
        for key, value in zip(_MISC_KEYS, labels, strict=True)
        if value is not None
    ]


def _replace_entries(line: bytes, entries: list[bytes]) -> bytes:
    """Replace the MISC entries of `line` that have one of `_MISC_KEYS` by `entries`."""
    content = line.rstrip(b"\t\r ")
    padding = line[len(content) :]
    if content.lstrip(b"\t ").count(b"\t") == 9:
        prefix, _, misc = content.rpartition(b"\t")
    else:  # MISC is empty or missing
        prefix, misc, padding = content, b"_", padding.removeprefix(b"\t")
    old_entries = [] if misc == b"_" else misc.split(b"|")
    new_entries = [entry for entry in old_entries if not entry.startswith(_MISC_PREFIXES)] + entries
    if new_entries == old_entries:
        return line
    return b"%s\t%s%s" % (prefix, b"|".join(new_entries) or b"_", padding)


class _LineBuffer:
    """Iterates over `chunks`, and buffers their bytes until `pop_lines` removes them."""

    def __init__(self, chunks: Iterator[bytes], first_line: int) -> None:
        self._chunks, self._next_line, self._data = chunks, first_line, b""
        self.separator = b""

    def __iter__(self) -> Iterator[bytes]:
        for chunk in self._chunks:
            self.separator = self.separator or (b"\n" if b"\n" in chunk else b"\r")
            self._data += chunk
            yield chunk

    def pop_lines(self, last_line: int) -> tuple[int, list[bytes]]:
        """Remove the lines through number `last_line`. Return the first one's number, and them.

        Joining the lines with `separator` restores the removed bytes.
        """
        line_ends = np.flatnonzero(np.frombuffer(self._data, np.uint8) == ord(self.separator))
        first_line, self._next_line = self._next_line, last_line + 1
        last_index = last_line - first_line
        size = line_ends[last_index] + 1 if last_index < len(line_ends) else len(self._data)
        removed, self._data = self._data[:size], self._data[size:]
        return first_line, removed.split(self.separator)

    def iterate_remainder(self) -> Iterator[bytes]:
        """Yield the buffered bytes, and then the unread chunks."""
        yield self._data
        yield from self._chunks
