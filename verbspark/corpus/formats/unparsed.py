"""Parse raw text with the spaCy model named by `--parser`."""

import dataclasses
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from threading import Lock
from typing import Any

import numpy as np

from verbspark.arrays import columns
from verbspark.arrays.offsets import compute_offsets
from verbspark.base.errors import UsageError, import_extra
from verbspark.corpus.detection import describe_unparsed
from verbspark.corpus.formats import ParsedBatch, ReadContext
from verbspark.corpus.formats.docbin import convert_docs
from verbspark.corpus.formats.texts import Passage, TokenizedSentence, read_passages
from verbspark.corpus.report import RecordError
from verbspark.corpus.sentences import Sentences
from verbspark.corpus.settings import CorpusSettings
from verbspark.runtime.external_files import fetch_local_path

BATCH_CHARACTERS = 30_000  # bounds the parser's memory
_WORD = re.compile(r"[^\s\x00-\x1f\ufeff]+")
_PIPELINE_LOCK = Lock()  # a spaCy pipeline is not thread-safe


def read_batches(chunks: Iterable[bytes], context: ReadContext) -> Iterator[ParsedBatch]:
    """Parse the passages in `chunks` with the model `context.settings.parser`."""
    position = 1
    if context.settings.parser is None:
        raise UsageError(
            f"{context.source} is {describe_unparsed(context.split.format)}: name a spaCy model, "
            "as in --parser en_core_web_sm, or state the file's format with --format"
        )
    batch_size = min(BATCH_CHARACTERS, 100 * (context.settings.limit or BATCH_CHARACTERS))
    for items in columns.batch_by_size(
        read_passages(chunks, context), count_characters, batch_size
    ):
        passages = [item for item in items if isinstance(item, Passage)]
        sentences = parse_passages(passages, context.settings, context.source, position)
        yield ParsedBatch(sentences, [item for item in items if isinstance(item, RecordError)])
        position += len(sentences)


def count_characters(item: Passage | RecordError) -> int:
    """Return the size of `item` for batching: the length of a passage, or 1 for an error."""
    return len(item.text) if isinstance(item, Passage) else 1


def parse_passages(
    passages: Sequence[Passage], settings: CorpusSettings, source: str, first_position: int = 1
) -> Sentences:
    """Parse `passages` with `settings.parser`, numbering the sentences from `first_position`.

    The result's `char_ranges` are offsets in the original documents.
    """
    normalized = [_normalize_text(passage.text) for passage in passages]
    sentence_indices = [
        index
        for index, passage in enumerate(passages)
        if settings.sentence_per_line or isinstance(passage, TokenizedSentence)
    ]
    with _PIPELINE_LOCK:
        nlp = load_pipeline(settings.parser)
        with nlp.memory_zone():
            inputs: list[Any] = [text for text, _ in normalized]
            for index in sentence_indices:
                is_tokenized = isinstance(passages[index], TokenizedSentence)
                inputs[index] = _create_sentence_doc(nlp, inputs[index], is_tokenized)
            docs = list(nlp.pipe(inputs)) or [nlp.make_doc("")]
            sentences = convert_docs(docs, source, first_position, 0, sentence_indices)
    token_passages, sentence_passages = sentences.lines, sentences.lines[sentences.offsets[:-1]]
    offset_maps = [
        offset_map + passage.start
        for passage, (_, offset_map) in zip(passages, normalized, strict=True)
    ]
    map_starts = compute_offsets(np.array(list(map(len, offset_maps)), np.int64))
    original_offsets = np.concatenate([np.empty(0, np.int64), *offset_maps])
    return dataclasses.replace(
        sentences,
        char_ranges=original_offsets[sentences.char_ranges + map_starts[token_passages, None]],
        lines=np.array([passage.line for passage in passages], np.int64)[token_passages],
        documents=columns.from_values(p.document for p in passages).take(sentence_passages),
        extra_columns={
            name: columns.from_values(p.metadata[name] for p in passages).take(sentence_passages)
            for name in (passages[0].metadata if passages else ())
        },
    )


@lru_cache(maxsize=1)
def load_pipeline(parser: str) -> Any:
    """Load the spaCy model `parser`, a package name or a directory. It must parse dependencies."""
    spacy = import_extra("spacy", "spacy")
    try:
        nlp = spacy.load(fetch_local_path(parser))
    except OSError as error:
        raise UsageError(
            f"--parser {parser}: no such spaCy model is installed, nor is it a model directory; "
            f"try: python -m spacy download {parser}"
        ) from error
    if not any("token.dep" in nlp.get_pipe_meta(name).assigns for name in nlp.pipe_names):
        raise UsageError(f"--parser {parser}: the model has no dependency parser")
    return nlp


def _create_sentence_doc(nlp: Any, text: str, is_tokenized: bool) -> Any:
    """Return a Doc of `text` in which the parser of `nlp` may not start a second sentence."""
    if is_tokenized:
        words = text.split()
        spaces = [index < len(words) - 1 for index in range(len(words))]
        doc = import_extra("spacy", "spacy").tokens.Doc(nlp.vocab, words, spaces)
    else:
        doc = nlp.make_doc(text)
    sentence_starts = np.where(np.arange(len(doc)) == 0, 1, -1)
    return doc.from_array(["SENT_START"], sentence_starts.astype(np.uint64))


def _normalize_text(text: str) -> tuple[str, np.ndarray]:
    """Return `text` in NFC with single spaces, and the original offset of each of its offsets."""
    words, offset_map = [], list[int]()
    for match in _WORD.finditer(text):
        word = unicodedata.normalize("NFC", match[0])
        words.append(word)
        if word == match[0]:
            offset_map += range(match.start(), match.end() + 1)
        else:
            base_offsets = [i for i in range(*match.span()) if not unicodedata.combining(text[i])]
            padding = [match.end()] * max(1, len(word) + 1 - len(base_offsets))
            offset_map += base_offsets[: len(word)] + padding
    return " ".join(words), np.array(offset_map, np.int64)
