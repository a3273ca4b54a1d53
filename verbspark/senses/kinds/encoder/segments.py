"""Tokenise sentences, and batch them by length for the network."""

from collections.abc import Iterator
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from verbspark.arrays.offsets import compute_offsets

MAX_SEGMENT_TOKENS = 96


class Segments(NamedTuple):
    """A *segment* is a sentence, or a window of a long one. One pass serves all of its verbs."""

    token_ids: np.ndarray  # (tokens,) all sentences, without special tokens
    starts: np.ndarray  # (segments,) indices into `token_ids`
    lengths: np.ndarray  # (segments,)
    segment_indices: np.ndarray  # (verbs,)
    verb_positions: np.ndarray  # (verbs, 2) the first and last token, within the segment


class SegmentBatch(NamedTuple):
    token_ids: np.ndarray  # (rows, width), with special tokens and padding
    attention_mask: np.ndarray  # (rows, width)
    verb_indices: np.ndarray  # (batch verbs,) indices into `Segments.segment_indices`
    verb_rows: np.ndarray  # (batch verbs,)
    verb_columns: np.ndarray  # (batch verbs, 2) of the first and last token


class BatchShape(NamedTuple):
    token_count: int
    # With a step, widths are its multiples and batches are filled up with repeated rows, so that
    # a segment always runs the same kernels. Without one, nothing is padded.
    width_step: int | None = None


class Segmenter:
    def __init__(self, tokenizer: Any, max_positions: int) -> None:
        """`tokenizer` is a transformers tokenizer; the network accepts `max_positions` tokens."""
        self.tokenizer, self.padding_id = tokenizer.backend_tokenizer, tokenizer.pad_token_id or 0
        self.tokenizer.no_padding()
        self.tokenizer.no_truncation()
        self.tokenizer.encode_special_tokens = True  # "[MASK]" in a corpus is ordinary text
        template = self.tokenizer.encode("a")
        content = np.flatnonzero([index is not None for index in template.sequence_ids])
        self.prefix, self.suffix = template.ids[: content[0]], template.ids[content[-1] + 1 :]
        # The margin is for special tokens, padding, and models that reserve the first positions.
        self.max_tokens = min(MAX_SEGMENT_TOKENS, max_positions - 12)

    def build_segments(self, instances: pa.RecordBatch | pa.Table) -> Segments:
        """Tokenise each distinct `text` of `instances`, and locate each `start` and `end` in it."""
        texts = pa.table(instances)["text"].combine_chunks().dictionary_encode()
        used, text_indices = np.unique(texts.indices.to_numpy(), return_inverse=True)
        encodings = self.tokenizer.encode_batch(
            texts.dictionary.take(used).to_pylist(), add_special_tokens=False
        )
        text_lengths = np.fromiter(map(len, encodings), np.int64, len(encodings))
        token_ids = np.fromiter(chain.from_iterable(e.ids for e in encodings), np.int64)
        spans = zip(
            text_indices.tolist(),
            *(instances[name].to_numpy().tolist() for name in ("start", "end")),
            strict=True,
        )
        positions = np.array(
            [
                (encodings[i].char_to_token(start) or 0, encodings[i].char_to_token(end - 1) or 0)
                for i, start, end in spans
            ],
            np.int64,
        ).reshape(-1, 2)
        # Windows overlap by half, and a verb takes the one in whose middle half it lies.
        lengths, stride = text_lengths[text_indices], self.max_tokens // 2
        shifts = positions[:, 0] // stride * stride - stride // 2
        shifts = np.clip(shifts, 0, np.maximum(lengths - self.max_tokens, 0))
        lengths = np.minimum(lengths, self.max_tokens)
        starts = compute_offsets(text_lengths)[text_indices] + shifts
        keys, first_verbs, segment_indices = np.unique(
            2 * starts + (lengths > 0), return_index=True, return_inverse=True
        )
        positions = np.maximum.accumulate(positions - shifts[:, None], axis=1)
        positions = np.minimum(positions, lengths[:, None] - 1)
        return Segments(token_ids, keys // 2, lengths[first_verbs], segment_indices, positions)

    def iterate_batches(self, segments: Segments, shape: BatchShape) -> Iterator[SegmentBatch]:
        """Yield batches of equal width. A segment's width depends on its own length alone."""
        widths = segments.lengths + len(self.prefix) + len(self.suffix)
        if step := shape.width_step:
            # Always pad, since transformers uses other kernels for a batch without padding.
            widths = widths // step * step + step
        segment_order = np.argsort(widths, kind="stable")
        verb_ranks = np.argsort(segment_order)[segments.segment_indices]
        verb_order = np.argsort(verb_ranks, kind="stable")
        verb_ranks, widths = verb_ranks[verb_order], widths[segment_order]
        start = 0
        while start < len(widths):
            width = int(widths[start])
            max_rows = max(shape.token_count // width, 1)
            end = min(start + max_rows, int(np.searchsorted(widths, width, "right")))
            rows = segment_order[start:end]
            rows = np.resize(rows, max_rows) if step else rows
            verbs = slice(*np.searchsorted(verb_ranks, [start, end]))
            yield SegmentBatch(
                *self._pad_rows(segments, rows, width),
                verb_order[verbs],
                verb_ranks[verbs] - start,
                segments.verb_positions[verb_order[verbs]] + len(self.prefix),
            )
            start = end

    def _pad_rows(
        self, segments: Segments, rows: np.ndarray, width: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the token ids and the attention mask of the segments `rows`."""
        columns, lengths = np.arange(width) - len(self.prefix), segments.lengths[rows, None]
        token_ids = np.full((len(rows), width), self.padding_id)
        is_content = (columns >= 0) & (columns < lengths)
        indices = (segments.starts[rows, None] + columns)[is_content]
        token_ids[is_content] = segments.token_ids[indices]
        token_ids[:, : len(self.prefix)] = self.prefix
        for offset, token_id in enumerate(self.suffix):
            token_ids[columns == lengths + offset] = token_id
        return token_ids, columns < lengths + len(self.suffix)
