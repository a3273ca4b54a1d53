"""Read Concrete Communications, concatenated or in a tar or zip archive."""

import io
import tarfile
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from pathlib import PurePosixPath
from typing import Any, NamedTuple

import pyarrow as pa

from verbspark.arrays import columns
from verbspark.base.errors import InputError, import_extra
from verbspark.corpus.files import FileFilter
from verbspark.corpus.formats import ParsedBatch, ReadContext, nested
from verbspark.corpus.report import RecordError
from verbspark.text_io import streams

_FIELDS_BY_TAGGING_TYPE = {"LEMMA": "lemma", "POS": "pos", "NER": "ner"}
_BATCH_SENTENCES = 2_000
_FIRST_BYTE = b"\x18"  # the header of a Communication's id
_CORRUPT_RECORD = "not a Concrete Communication, or a damaged one"


class _Sentence(NamedTuple):
    tokens: list[dict[str, str]]
    arcs: list[tuple[str, int, int]]
    document_id: str
    record_number: int
    error: str | None  # why the sentence is rejected


def read_batches(chunks: Iterable[bytes], context: ReadContext) -> Iterator[ParsedBatch]:
    """Parse the Communications in `chunks`. Their record numbers serve as line numbers."""
    position, errors = 1, list[RecordError]()
    sentences = _read_sentences(_read_members(iter(chunks), context.source), context, errors)
    batches = columns.batch_by_size(sentences, lambda _: 1, _BATCH_SENTENCES)
    while (batch := next(batches, [])) or errors:
        parsed = nested.build_batch(
            pa.array([sentence.tokens for sentence in batch], nested.TOKENS_TYPE),
            [pa.array([sentence.arcs for sentence in batch], nested.ARCS_TYPE)],
            [sentence.document_id for sentence in batch],
            [sentence.record_number for sentence in batch],
            position,
            context.source,
        )
        errors += [
            RecordError(position + index, sentence.record_number, sentence.error)
            for index, sentence in enumerate(batch)
            if sentence.error
        ]
        yield ParsedBatch(parsed.sentences, errors + parsed.errors)
        errors.clear()
        position += len(batch)


def _read_members(chunks: Iterator[bytes], source: str) -> Iterator[tuple[bytes, bool]]:
    """Yield (content, True) for each archive member, or (content, False) for a bare file."""

    def read_member(file: Any, name: str, size: int) -> Iterator[tuple[bytes, bool]]:
        file_filter = FileFilter(lambda _: file.peek(1).startswith(_FIRST_BYTE))
        if file_filter.is_selected(f"{source}/{name}", PurePosixPath(name).parts):
            streams.check_size(size, source, streams.MAX_RECORD_BYTES)
            yield file.read(), True

    first_chunk, chunks = streams.peek_first_chunk(chunks)
    try:
        if first_chunk.startswith(b"PK\x03\x04"):
            with streams.spool_to_file(chunks, source) as file, zipfile.ZipFile(file) as zip_file:
                for entry in zip_file.infolist():
                    if not entry.is_dir():
                        yield from read_member(
                            zip_file.open(entry), entry.filename, entry.file_size
                        )
        elif first_chunk[257:262] == b"ustar":
            stream = io.BufferedReader(streams.ChunkFile(chunks))
            with tarfile.open(fileobj=stream, mode="r|") as tar_file:
                while member := tar_file.next():
                    tar_file.members.clear()  # type: ignore[attr-defined]  # an unbounded cache
                    if member.isfile():
                        yield from read_member(
                            tar_file.extractfile(member), member.name, member.size
                        )
        else:
            yield streams.read_all_bytes(chunks, source, streams.MAX_FILE_BYTES), False
    except (tarfile.TarError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(source, None, f"the archive is truncated or corrupt: {error}") from error


def _read_sentences(
    members: Iterable[tuple[bytes, bool]], context: ReadContext, errors: list[RecordError]
) -> Iterator[_Sentence]:
    """Deserialize `members`. A corrupt record is appended to `errors`, and ends its member.

    In a bare file it would hide an unknown number of later records, so it raises `InputError`.
    """
    concrete = import_extra("concrete", "concrete")
    from thrift.protocol.TCompactProtocol import TCompactProtocolAccelerated
    from thrift.transport.TTransport import TMemoryBuffer

    document_types, record_number = set(map(str.lower, context.settings.document_types)), 0
    for data, is_archived in members:
        buffer = TMemoryBuffer(data)
        protocol = TCompactProtocolAccelerated(
            buffer, string_length_limit=len(data), container_length_limit=len(data)
        )
        while (start := buffer.cstringio_buf.tell()) < len(data):
            record_number += 1
            try:
                document = concrete.Communication()
                document.read(protocol)
                document.validate()
            except Exception as error:  # Thrift raises arbitrary exception types on corrupt input
                if not is_archived:
                    reason = (
                        f"{_CORRUPT_RECORD}: the last {len(data) - start:,} bytes are unreadable"
                    )
                    raise InputError(context.source, record_number, reason) from error
                errors.append(RecordError(0, record_number, _CORRUPT_RECORD))
                break
            if not document_types or document.type.lower() in document_types:
                for section in document.sectionList or ():
                    for sentence in section.sentenceList or ():
                        yield _parse_sentence(sentence.tokenization, document.id, record_number)


def _parse_sentence(tokenization: Any, document_id: str, record_number: int) -> _Sentence:
    """Return a sentence with an `error`, and no tokens, if `tokenization` is absent or invalid."""
    error = "the sentence is not tokenised"
    if tokenization and tokenization.tokenList:
        try:
            return _Sentence(*_parse_tokens(tokenization), document_id, record_number, None)
        except (AttributeError, KeyError, TypeError):
            error = "the tokenization lacks a required field, or tags an unknown token"
    return _Sentence([], [], document_id, record_number, error)


def _parse_tokens(tokenization: Any) -> tuple[list[dict[str, str]], list[tuple[str, int, int]]]:
    """Return the tokens and arcs of `tokenization`, preferring a basic dependency parse."""
    tokens = {token.tokenIndex: {"word": token.text} for token in tokenization.tokenList.tokenList}
    for tagging in reversed(tokenization.tokenTaggingList or ()):  # the first takes precedence
        if field := _FIELDS_BY_TAGGING_TYPE.get((tagging.taggingType or "").upper()):
            for tagged_token in tagging.taggedTokenList:
                tokens[tagged_token.tokenIndex][field] = tagged_token.tag
    parses = [parse for parse in tokenization.dependencyParseList or () if parse.dependencyList]
    parses.sort(key=lambda parse: "basic" not in parse.metadata.tool.lower())
    arcs = [
        (arc.edgeType, 0 if arc.gov is None else arc.gov + 1, arc.dep + 1)
        for parse in parses[:1]
        for arc in parse.dependencyList
    ]
    return list(tokens.values()), arcs
