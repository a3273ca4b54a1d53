"""Convert the columns of a user's instance table to the instance schema, and validate them."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from verbspark.arrays import columns
from verbspark.arrays.offsets import compute_offsets
from verbspark.base import schemas
from verbspark.corpus.byte_spans import parse_integer_column
from verbspark.corpus.extraction import (
    PARSED_COLUMNS,
    SENTENCE_HASH,
    build_instance_schema,
    correct_lemmas,
    sort_arguments,
)
from verbspark.corpus.formats import ReadContext
from verbspark.corpus.learned_rules import apply_learned_rules
from verbspark.corpus.sentence_text import hash_sentences
from verbspark.corpus.settings import CorpusSettings

# The columns that locate the verb, with their defaults. An empty default gives null.
_LOCATION_DEFAULTS = {"token": "1", "start": "0", "end": "0", "char_start": "", "char_end": ""}
KEY_COLUMNS = ("source", "position")
OPTIONAL_COLUMNS = (
    *("count", "particle", "voice", "form", "document", "sentence", "text"),
    *_LOCATION_DEFAULTS,
    *PARSED_COLUMNS.names,
)
_SLOT = r"[\pL\pN_][^\s\pZ:,;]*"
_SEPARATOR_AND_SLOT = rf"[,;]?[\s\pZ]+({_SLOT}:)"


def build_instances(
    table: dict[str, pa.Array], positions: np.ndarray, context: ReadContext
) -> tuple[pa.RecordBatch, dict[str, np.ndarray]]:
    """Return an instance for every row of `table`, and the invalid rows by rejection reason.

    `table` maps lower-case column names to arrays. They and `positions` have shape (rows,).
    """
    settings, row_count = context.settings, len(positions)
    schema = build_instance_schema(settings)

    def get_text(name: str, default: pa.DictionaryArray | None = None) -> pa.DictionaryArray:
        column = encode_text(table.get(name.lower(), pa.nulls(row_count)))
        if default is None:
            return column
        null_rows = np.flatnonzero(columns.get_codes(column) < 0)
        return columns.replace_rows(column, null_rows, default.take(null_rows))

    def get_integers(name: str, default: str) -> np.ndarray:
        return parse_integers(get_text(name, columns.from_constant(default, row_count)))

    args, has_invalid_args = _parse_arguments(table["args"], settings)
    counts = get_integers("count", "" if "count" in table else "1")
    voices = columns.to_lowercase(get_text("voice", columns.from_constant("active", row_count)))
    fields = {name: get_text(name) for name in ("document", "sentence", "text", *settings.keep)} | {
        "source": columns.from_constant(context.source, row_count),
        "position": pa.array(positions),
        "verb": correct_lemmas(get_text("verb"), settings),
        "form": get_text("form", get_text("verb")),
        "particle": columns.to_lowercase(get_text("particle")),
        "voice": voices,
        "args": args,
        "count": pa.array(counts),
    }
    # Learned rules apply only to a verb that is still as it was parsed, so a user's edit stays.
    parsed_verbs, verbs = get_text("parsed_verb"), get_text("verb")
    is_as_parsed = pc.equal(parsed_verbs.dictionary_decode(), verbs.dictionary_decode())
    parsed_rows = np.where(is_as_parsed.fill_null(False), np.arange(row_count), -1)
    for name in ("verb", "particle"):
        fields[f"parsed_{name}"] = columns.take_rows(fields[name], parsed_rows)
    if context.keeps_keys and table.keys() >= set(KEY_COLUMNS):
        stored_positions = get_integers("position", "")
        fields["source"] = get_text("source", fields["source"])
        fields["position"] = pa.array(np.where(stored_positions < 0, positions, stored_positions))
    if settings.drop_repeats:
        # Each row has its own position, so a sentence's other verbs would count as its repeats.
        parts = (fields["text"], fields["verb"], get_text("token", fields["verb"]))
        keys = pc.binary_join_element_wise(*(part.dictionary_decode() for part in parts), "\t")
        fields[SENTENCE_HASH] = hash_sentences(keys.dictionary_encode())
    if not settings.keep_text:
        fields["text"] = columns.from_constant(None, row_count)
    for name, default in _LOCATION_DEFAULTS.items():
        values = get_integers(name, default)
        fields[name] = pa.array(values, mask=values < 0).cast(schema.field(name).type)
    invalid_masks = {
        "expected args of the form slot:filler": has_invalid_args,
        "the voice is neither active nor passive": ~columns.is_in(voices, ["active", "passive"]),
        "the count is not a whole number": counts < 0,
        "token, start or end is not a whole number": np.any(
            [fields[name].is_null().to_numpy(False) for name in ("token", "start", "end")], axis=0
        ),
        "the verb is empty": columns.get_codes(fields["verb"]) < 0,
    }
    if context.split.format == "instances-tsv":  # such as a rule of dashes under the header
        invalid_masks["the verb is no word"] = columns.map_to_numpy(
            columns.fill_null(fields["verb"]),
            lambda verb: bool(verb) and not any(map(str.isalnum, verb)),
            bool,
        )
    batch = pa.record_batch({name: fields[name] for name in schema.names})
    if settings.learned:
        batch = apply_learned_rules(batch, settings.learned)
    return batch, {reason: np.flatnonzero(mask) for reason, mask in invalid_masks.items()}


def encode_text(column: pa.Array) -> pa.DictionaryArray:
    """Cast a non-nested `column` to dictionary-encoded NFC strings, with null for ''."""
    encoded = columns.fill_null(column.cast(pa.string()).dictionary_encode())
    return columns.translate_values(columns.normalize_nfc(encoded), {"": None})


def parse_integers(column: pa.DictionaryArray) -> np.ndarray:
    """Parse the strings in `column`, such as `3` or `3.0`. An invalid value gives -1."""
    return parse_integer_column(columns.map_values(column, lambda text: text.removesuffix(".0")))


def _parse_arguments(args: pa.Array, settings: CorpusSettings) -> tuple[pa.ListArray, np.ndarray]:
    """Return the sorted argument lists, and a mask of the invalid rows.

    A value of `args` is a string such as `subj:dog dobj:cat`, a list of `slot:filler` strings, or
    a list of structs.
    """
    if not pa.types.is_nested(args.type):
        texts = pc.utf8_trim_whitespace(args.cast(pa.string()))
        texts = pc.if_else(pc.equal(texts, ""), None, texts)
        texts = pc.replace_substring_regex(texts, _SEPARATOR_AND_SLOT, "\t\\1")
        args = pc.split_pattern(texts, "\t")
    lengths, items = pc.list_value_length(args).fill_null(0).to_numpy(), pc.list_flatten(args)
    if not pa.types.is_struct(items.type):
        pattern = rf"^(?P<slot>{_SLOT}):\s*(?P<filler>[^\x00-\x1f]+)$"
        items = pc.extract_regex(items.cast(pa.string()), pattern)
    inputs = dict(zip((field.name for field in items.type), items.flatten(), strict=True))
    inputs.setdefault("lemma", inputs.get("filler"))
    fields = {}
    for field in schemas.ARGUMENT:
        column = pa.nulls(len(items)) if inputs.get(field.name) is None else inputs[field.name]
        if field.type == pa.string():
            fields[field.name] = encode_text(column)
        else:  # a given null stays, as in the span of an argument outside an excerpt
            column = column.cast(field.type)
            fields[field.name] = column if field.name in inputs else column.fill_null(0)
    fields["slot"] = columns.to_lowercase(columns.fill_null(fields["slot"]))
    fields["filler"] = correct_lemmas(fields["filler"], settings)

    row_indices, is_invalid = np.repeat(np.arange(len(args)), lengths), np.zeros(len(args), bool)
    is_incomplete = columns.is_in(fields["slot"], [""]) | (columns.get_codes(fields["filler"]) < 0)
    is_invalid[row_indices[is_incomplete]] = True
    order = sort_arguments(row_indices, fields["slot"], np.arange(len(row_indices)))
    values = pa.StructArray.from_arrays(list(fields.values()), list(fields)).take(order)
    return pa.ListArray.from_arrays(compute_offsets(lengths).astype(np.int32), values), is_invalid
