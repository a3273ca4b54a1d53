"""Convert parsed sentences to rows of the instance table."""

import unicodedata

import numpy as np
import pyarrow as pa

from verbspark.arrays import columns
from verbspark.arrays.offsets import compute_offsets
from verbspark.base import schemas
from verbspark.base.errors import UsageError
from verbspark.corpus import schemes
from verbspark.corpus.arguments import VerbArguments, find_arguments
from verbspark.corpus.excerpts import truncate_long_texts
from verbspark.corpus.learned_rules import apply_learned_rules
from verbspark.corpus.sentence_text import SentenceText, hash_sentences
from verbspark.corpus.sentences import NAME, Sentences
from verbspark.corpus.settings import CorpusSettings

CLAUSE_FILLER = "<ccomp>"
NAME_FILLER = "<name>"
SENTENCE_HASH = "sentence_hash"

# The verb's offsets in the original text, if the input has them.
_CHARACTER_OFFSETS = pa.schema([("char_start", pa.int64()), ("char_end", pa.int64())])

# `verb` and `particle` before the learned rules. Null exempts a row from them.
PARSED_COLUMNS = pa.schema([("parsed_verb", pa.string()), ("parsed_particle", pa.string())])

_ENTITY_SYNONYMS = {"per": "person", "org": "organization", "loc": "location", "gpe": "location"}
# Lemmatizers differ on English object pronouns.
_NOMINATIVE_PRONOUNS = {"me": "i", "him": "he", "her": "she", "us": "we", "them": "they"}


def build_instance_schema(settings: CorpusSettings) -> pa.Schema:
    """Return the stored schema for `settings`. In memory, the strings are dictionary-encoded.

    Raise `UsageError` if a name in `settings.keep` collides with another column.
    """
    used_names = {
        *schemas.INSTANCES.names,
        *_CHARACTER_OFFSETS.names,
        *PARSED_COLUMNS.names,
        *schemas.LABELS.names,
        SENTENCE_HASH,
    }
    for name in settings.keep:
        if name.lower() in used_names:
            raise UsageError(f"--keep {name}: the output already has a column of that name")
        used_names.add(name.lower())
    hash_fields = [pa.field(SENTENCE_HASH, pa.int64())] if settings.drop_repeats else []
    extra_fields = [pa.field(name, pa.string()) for name in settings.keep]
    return pa.schema(
        [*schemas.INSTANCES, *_CHARACTER_OFFSETS, *PARSED_COLUMNS, *hash_fields, *extra_fields]
    )


def extract_instances(sentences: Sentences, settings: CorpusSettings) -> pa.RecordBatch:
    """Return one row for each verb of `sentences`, in text order, by the rules in `settings`."""
    arguments = find_arguments(sentences, settings)
    verbs, text = arguments.verbs, SentenceText.from_sentences(sentences)
    rows = sentences.sentence_indices[verbs]
    null_rows = np.full(len(verbs), -1)
    char_starts = char_ends = null_rows
    if (char_ranges := sentences.char_ranges) is not None:
        char_starts, char_ends = char_ranges[arguments.first_tokens, 0], char_ranges[verbs, 1]
    fields = {
        "source": columns.from_constant(sentences.source, len(verbs)),
        "position": pa.array(sentences.positions[rows], pa.int64()),
        "token": _to_int32(sentences.token_ids[verbs]),
        "document": columns.take_rows(sentences.documents, rows),
        "sentence": columns.take_rows(sentences.ids, rows),
        "verb": correct_lemmas(arguments.lemmas, settings),
        "form": _build_form_column(sentences, arguments),
        "particle": arguments.particles,
        "voice": columns.from_codes(arguments.is_passive, ["active", "passive"]),
        "args": _build_args_column(sentences, arguments, text, settings),
        "count": pa.array(sentences.counts[rows], pa.int64()),
        "text": columns.take_rows(text.texts, rows if settings.keep_text else null_rows),
        "start": _to_int32(text.starts[arguments.first_tokens]),
        "end": _to_int32(text.ends[verbs]),
        "char_start": pa.array(char_starts, pa.int64(), mask=char_starts < 0),
        "char_end": pa.array(char_ends, pa.int64(), mask=char_ends < 0),
    }
    fields |= {"parsed_verb": fields["verb"], "parsed_particle": fields["particle"]}
    if settings.drop_repeats:
        hashed_rows = null_rows if sentences.is_fragment else rows  # n-grams are not deduplicated
        fields[SENTENCE_HASH] = hash_sentences(columns.take_rows(text.texts, hashed_rows))
    for name in settings.keep:
        column = sentences.extra_columns.get(name, columns.from_constant(None, len(sentences)))
        fields[name] = columns.take_rows(column, rows)
    batch = truncate_long_texts(pa.record_batch(fields))
    return apply_learned_rules(batch, settings.learned) if settings.learned else batch


def correct_lemmas(lemmas: pa.DictionaryArray, settings: CorpusSettings) -> pa.DictionaryArray:
    """Convert `lemmas` to lower case, and apply the corrections in `settings.lemmas`."""

    def normalize_lemma(lemma: str) -> str:
        return unicodedata.normalize("NFC", lemma).lower()

    corrections = {
        normalize_lemma(old): normalize_lemma(new) for old, new in settings.lemmas.items()
    }
    return columns.translate_values(columns.to_lowercase(lemmas), corrections)


def sort_arguments(
    verb_indices: np.ndarray, slots: pa.DictionaryArray, tie_breakers: np.ndarray
) -> np.ndarray:
    """Return the indices that sort by `verb_indices`, `slots` (core first) and `tie_breakers`.

    All arrays have shape (arguments,).
    """
    other_slots = set(slots.dictionary.to_pylist()) - set(schemes.CORE_SLOTS)
    slot_ranks = {slot: i for i, slot in enumerate([*schemes.CORE_SLOTS, *sorted(other_slots)])}
    keys = verb_indices * len(slot_ranks) + columns.map_to_numpy(slots, slot_ranks.get, np.int64)
    keys = keys * (tie_breakers.max(initial=0) + 1) + tie_breakers
    return np.argsort(keys, kind="stable")  # faster on nearly sorted keys


def _build_form_column(sentences: Sentences, arguments: VerbArguments) -> pa.DictionaryArray:
    """Return each verb as it is written, which for a hyphenated one is three tokens."""
    forms = columns.take_rows(sentences.forms, arguments.verbs)
    if not len(rows := np.flatnonzero(arguments.first_tokens < arguments.verbs)):
        return forms
    parts = []
    for tokens in (arguments.first_tokens[rows], arguments.first_tokens[rows] + 1):
        spaces = columns.from_codes(sentences.space_after[tokens], ["", " "])
        parts += [columns.take_rows(sentences.forms, tokens), spaces]
    joined = columns.map_combinations(lambda *words: "".join(words), *parts, forms.take(rows))
    return columns.replace_rows(forms, rows, joined)


def _build_args_column(
    sentences: Sentences, arguments: VerbArguments, text: SentenceText, settings: CorpusSettings
) -> pa.ListArray:
    filler_ids = sentences.token_ids[arguments.fillers]
    order = sort_arguments(arguments.governors, arguments.slots, filler_ids)
    tokens = arguments.fillers[order]
    lemmas = correct_lemmas(columns.take_rows(sentences.lemmas, tokens), settings)
    tags = columns.take_rows(sentences.tags, tokens)
    entities = columns.translate_values(columns.take_rows(sentences.entities, tokens), {"": None})

    pronoun_rows = np.flatnonzero(columns.is_in(tags, ["PRP"]))
    pronouns = columns.take_rows(lemmas, pronoun_rows)
    lemmas = fillers = columns.replace_rows(
        lemmas, pronoun_rows, columns.translate_values(pronouns, _NOMINATIVE_PRONOUNS)
    )
    if settings.names != "keep":
        name_rows = np.flatnonzero(sentences.word_classes[tokens] == NAME)
        entity_rows = name_rows if settings.names == "type" else np.full(len(name_rows), -1)
        names = columns.map_combinations(_get_name_filler, columns.take_rows(entities, entity_rows))
        fillers = columns.replace_rows(fillers, name_rows, names)
    clause_rows = np.flatnonzero(arguments.is_clause[order])
    fillers = columns.replace_with_constant(fillers, clause_rows, CLAUSE_FILLER)

    fields = {
        "slot": columns.take_rows(arguments.slots, order),
        "filler": columns.take_rows(fillers, np.arange(len(fillers))),  # compacts the dictionary
        "token": _to_int32(filler_ids[order]),
        "lemma": lemmas,
        "tag": columns.translate_values(tags, {"": None}),
        "entity": entities,
        "features": columns.take_rows(arguments.case_features, order),
        "start": _to_int32(text.starts[tokens]),
        "end": _to_int32(text.ends[tokens]),
    }
    lengths = np.bincount(arguments.governors, minlength=len(sentences.heads))[arguments.verbs]
    values = pa.StructArray.from_arrays(list(fields.values()), list(fields))
    return pa.ListArray.from_arrays(_to_int32(compute_offsets(lengths)), values)


def _get_name_filler(entity: str | None) -> str:
    return f"<{_ENTITY_SYNONYMS.get(entity.lower(), entity.lower())}>" if entity else NAME_FILLER


def _to_int32(values: np.ndarray) -> pa.Array:
    return pa.array(values.astype(np.int32))
