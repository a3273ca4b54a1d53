"""Serialize sentences as CoNLL-U that `conll` reads back without loss."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from verbspark.arrays import columns
from verbspark.corpus.formats.conll import JSON_KEY_SUFFIX
from verbspark.corpus.sentences import Sentences


def format_conllu(sentences: Sentences) -> str:
    """Serialize `sentences`. They must have `char_ranges`, and no tab or line feed in a word."""
    words = (sentences.forms, sentences.lemmas, sentences.upos, sentences.tags, sentences.features)
    fields = map(_format_column, [sentences.token_ids, *words, sentences.heads, sentences.labels])
    lines = pc.binary_join_element_wise(*fields, "_", _format_misc(sentences), "\t")
    bodies = pc.binary_join(pa.ListArray.from_arrays(sentences.offsets, lines), "\n").to_pylist()
    extra_columns = {name: column.to_pylist() for name, column in sentences.extra_columns.items()}
    documents, output = sentences.documents.to_pylist(), []
    for index, (document, body) in enumerate(zip(documents, bodies, strict=True)):
        if index == 0 or document != documents[index - 1]:
            output.append(_format_comment("newdoc id", document) or "# newdoc\n")
        comments = (_format_comment(name, values[index]) for name, values in extra_columns.items())
        output += [*comments, body, "\n\n"]
    return "".join(output)


def _format_column(column: np.ndarray | pa.DictionaryArray) -> pa.StringArray:
    if isinstance(column, np.ndarray):
        return pa.array(column).cast(pa.string())
    return columns.translate_values(column, {"": "_"}).dictionary_decode()


def _format_misc(sentences: Sentences) -> pa.StringArray:
    assert sentences.char_ranges is not None
    starts, ends = map(_format_column, sentences.char_ranges.T)
    entities = columns.map_values(sentences.entities, lambda entity: entity and f"NER={entity}|")
    spaces = pc.if_else(pa.array(sentences.space_after), "", "SpaceAfter=No|")
    return pc.binary_join_element_wise(
        entities.dictionary_decode(), spaces, "TokenRange=", starts, ":", ends, ""
    )


def _format_comment(key: str, value: str | None) -> str:
    if value is None:
        return ""
    if value.isprintable() and value == value.strip():
        return f"# {key} = {value}\n"
    return f"# {key}{JSON_KEY_SUFFIX} = {json.dumps(value)}\n"
