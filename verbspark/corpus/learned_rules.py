"""Extraction rules that need evidence from the whole corpus: count it, learn them, apply them.

Evidence comes only from columns that the rules never change, so it is additive over any split of
the instances, and applying new rules undoes the old ones.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from verbspark.arrays import columns
from verbspark.corpus.invented_lemmas import find_invented_lemmas
from verbspark.corpus.lemmas import get_english_verbs
from verbspark.corpus.multiword_verbs import EDGE_PUNCTUATION
from verbspark.corpus.sentences import parse_case
from verbspark.corpus.settings import LearnedRules

EVIDENCE_COLUMNS = ("parsed_verb", "parsed_particle", "form", "count", "args.slot", "args.features")
_CASE_SEPARATOR = "+"
# An adposition governs two cases if each has this fraction of its instances.
_MIN_CASE_FRACTION = 0.05
# Particles are words of their own, and not prefixes, if they stand apart from this fraction of
# infinitives: English "to take over" and Swedish "att gå ut", but German "aufzuhören".
_MIN_FREE_PARTICLE_FRACTION = 0.1
# A particle that is written both ways with this many verbs is a prefix of every verb.
_MIN_PREFIXED_VERB_COUNT = 2


@dataclass
class Evidence:
    """Occurrence counts of (verb, form, particle, subject or not) and of (slot, features)."""

    verb_counts: Counter[tuple] = field(default_factory=Counter)
    case_counts: Counter[tuple] = field(default_factory=Counter)

    def add_batch(self, batch: pa.RecordBatch) -> None:
        """Count the instances of `batch`, which has `EVIDENCE_COLUMNS`."""
        weights, args = batch["count"].to_numpy(), batch["args"]
        rows, values = pc.list_parent_indices(args).to_numpy(), args.flatten()
        slots, features = values.field("slot"), values.field("features")
        # The subject matters only for a verb with a particle.
        has_subject = np.zeros(len(batch), bool)
        has_subject[rows[columns.is_in(slots, ["subj"])]] = True
        has_subject &= columns.get_codes(batch["parsed_particle"]) >= 0
        verb_columns = (batch[name] for name in ("parsed_verb", "form", "parsed_particle"))
        subjects = columns.from_codes(has_subject, ["", "subj"])
        self.verb_counts.update(_count_tuples(weights, *verb_columns, subjects))
        self.case_counts.update(_count_tuples(weights[rows], slots, features))

    def add_evidence(self, other: "Evidence") -> None:
        self.verb_counts.update(other.verb_counts)
        self.case_counts.update(other.case_counts)

    def learn_rules(self, fixed_lemmas: Iterable[str] = ()) -> LearnedRules:
        """Return the rules for `CorpusSettings.learned`. No rule changes `fixed_lemmas`."""
        form_counts: dict[str, Counter[str]] = defaultdict(Counter)
        for (verb, form, _, _), count in self.verb_counts.items():
            if verb is not None:  # a row of an instance table may have none
                form_counts[verb][form.lower().replace(" ", "").strip(EDGE_PUNCTUATION)] += count
        lemmas = find_invented_lemmas(dict(form_counts))
        for lemma in fixed_lemmas:
            lemmas.pop(lemma.lower(), None)
        rules = {
            "lemmas": lemmas,
            "prefixes": _find_separable_prefixes(self.verb_counts),
            "slots": _find_case_slots(self.case_counts),
        }
        return {name: table for name, table in rules.items() if table}


def _count_tuples(weights: np.ndarray, *key_columns: pa.DictionaryArray) -> dict[tuple, int]:
    rows, inverse = columns.find_distinct_rows(*key_columns)
    counts = np.zeros(len(rows), np.int64)
    np.add.at(counts, inverse, weights)
    keys = zip(*(columns.take_values(column, rows) for column in key_columns), strict=True)
    return dict(zip(keys, counts.tolist(), strict=True))


def _find_separable_prefixes(verb_counts: Counter[tuple]) -> dict[str, str]:
    """Map "bellen op" to "opbellen", if the corpus writes the verb, or its prefix, both ways."""
    pair_counts, infinitive_count = Counter[tuple[str, str]](), 0
    for (verb, form, particle, subject), count in verb_counts.items():
        if particle:
            pair_counts[verb, particle] += count
            infinitive_count += count * (form.lower() == verb and not subject)
    if infinitive_count >= _MIN_FREE_PARTICLE_FRACTION * pair_counts.total():
        return {}
    verbs = {verb for verb, *_ in verb_counts if verb and " " not in verb}
    pairs = {(v, p) for v, p in pair_counts if p + v in verbs and v not in get_english_verbs()}
    for prefix, verb_count in Counter(particle for _, particle in pairs).items():
        if verb_count >= _MIN_PREFIXED_VERB_COUNT:
            pairs |= {(verb, particle) for verb, particle in pair_counts if particle == prefix}
            pairs |= {(v.removeprefix(prefix), prefix) for v in verbs if v.startswith(prefix)}
    return {f"{v} {p}": p + v for v, p in sorted(pairs) if v not in get_english_verbs()}


def _find_case_slots(case_counts: Counter[tuple]) -> dict[str, str]:
    """Map "prep_in acc" to "prep_in+acc", for each adposition that governs several cases.

    Each number is counted apart, because in Latvian every plural takes the dative.
    """
    totals = Counter[str]()
    counts_by_group: dict[tuple[str, ...], Counter[str]] = defaultdict(Counter)
    for (slot, features), count in case_counts.items():
        case = parse_case(features)
        totals[slot := _remove_case(slot, case)] += count
        # Where only pronouns are inflected, nouns are nominative. "acc-gen" is an ambiguous form.
        if slot.startswith("prep_") and case and case != "nom" and "-" not in case:
            counts_by_group[slot, *re.findall(r"Number=(\w+)", features)][case] += count
    slots: dict[str, str] = {}
    for (slot, *_), counts in counts_by_group.items():
        cases = [case for case in counts if counts[case] >= _MIN_CASE_FRACTION * totals[slot]]
        if len(cases) > 1:
            slots |= {f"{slot} {case}": f"{slot}{_CASE_SEPARATOR}{case}" for case in cases}
    return dict(sorted(slots.items()))


def _remove_case(slot: str, case: str | None) -> str:
    return slot.removesuffix(f"{_CASE_SEPARATOR}{case}")


def apply_learned_rules(batch: pa.RecordBatch, rules: LearnedRules) -> pa.RecordBatch:
    """Derive `verb`, `particle` and the slots of `batch` from its parsed values, by `rules`."""
    for name, column in _derive_columns(batch, rules).items():
        batch = batch.set_column(batch.schema.get_field_index(name), name, column)
    return batch


def _derive_columns(batch: pa.RecordBatch, rules: LearnedRules) -> dict[str, pa.Array]:
    verbs = columns.translate_values(batch["parsed_verb"], rules.get("lemmas", {}))
    particles = batch["parsed_particle"]
    if prefixes := rules.get("prefixes"):
        joined = columns.map_combinations(
            lambda verb, particle: prefixes.get(f"{verb} {particle}"), verbs, particles
        )
        rows = np.flatnonzero(columns.get_codes(joined) >= 0)
        verbs = columns.replace_rows(verbs, rows, joined.take(rows))
        particles = columns.replace_rows(particles, rows, columns.from_constant(None, len(rows)))
    table_rows = np.flatnonzero(columns.get_codes(verbs) < 0)
    return {
        "verb": columns.replace_rows(verbs, table_rows, batch["verb"].take(table_rows)),
        "particle": columns.replace_rows(particles, table_rows, batch["particle"].take(table_rows)),
        "args": _derive_slots(batch["args"], rules.get("slots", {})),
    }


def _derive_slots(args: pa.ListArray, slot_rules: Mapping[str, str]) -> pa.ListArray:
    def derive_slot(slot: str, features: str | None) -> str:
        case = parse_case(features)
        slot = _remove_case(slot, case)
        return slot_rules.get(f"{slot} {case}", slot)

    fields = dict(zip(args.type.value_type.names, args.values.flatten(), strict=True))
    if fields["features"].null_count == len(args.values):
        return args
    fields["slot"] = columns.map_combinations(derive_slot, fields["slot"], fields["features"])
    values = pa.StructArray.from_arrays(list(fields.values()), list(fields))
    return pa.ListArray.from_arrays(args.offsets, values)
