"""Embeddings of lexemes and senses, from their patterns and fillers."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from verbspark.arrays.embedding import compute_principal_axes, compute_smoothed_ppmi, normalize_rows
from verbspark.arrays.lookup import Lookup, hash_rows
from verbspark.arrays.matrices import to_matrix
from verbspark.classes.counts import build_sense_count_matrix
from verbspark.classes.parameters import COUNT_PARAMETERS, ENCODER_PARAMETERS, TreeParameters
from verbspark.classes.phrases import find_majority_values
from verbspark.classes.vectors import embed_words
from verbspark.senses.profiles import SenseProfiles

_MAX_PATTERNS, _MAX_SLOTS, _MAX_FREQUENT_FILLERS, _MAX_OBJECTS = 150, 60, 200, 5000
_MIN_PHRASAL_COUNT = 20  # instances for a verb with a particle to be a separate lexeme
_PRETRAINED_VIEW_WEIGHTS = {"pretrained lemma": 2.5, "pretrained objects": 0.2}
_CONTENT_VIEWS = ("fillers", "objects", "encoder")


class SenseEmbeddings(NamedTuple):
    """A *lexeme* is a verb, or a verb with a particle: `give_up`.

    Vectors are centered and have unit length, so that unrelated ones have a dot product near 0.
    """

    lexeme_names: list[str]
    lexeme_indices: np.ndarray  # (senses,)
    verb_indices: np.ndarray  # (senses,)
    sense_counts: np.ndarray  # (senses,) numbers of instances
    lexeme_vectors: np.ndarray  # (lexemes, dimensions)
    sense_vectors: np.ndarray  # (senses, dimensions), each from its own instances only
    filler_vectors: np.ndarray  # (lexemes + senses, dimensions), without the views of syntax
    parameters: TreeParameters

    @property
    def lexeme_counts(self) -> np.ndarray:
        """The number of instances of each lexeme."""
        return np.bincount(self.lexeme_indices, self.sense_counts)


def embed_senses(
    profiles: SenseProfiles,
    vectors_source: str | None = None,
    seed: int = 0,
) -> SenseEmbeddings:
    """Embed the senses in `profiles` and their lexemes, as weighted concatenations of views.

    `vectors_source` names pretrained vectors (see `embed_words`), and `seed` seeds the SVDs.
    """
    lexeme_names, lexeme_indices = find_lexemes(profiles)
    builder = _ViewBuilder(profiles, lexeme_indices, seed)
    parameters = (
        ENCODER_PARAMETERS if "vector" in profiles.senses.column_names else COUNT_PARAMETERS
    )
    view_weights = dict(parameters.view_weights)
    views = builder.build_views(view_weights, parameters.max_fillers)
    if vectors_source:
        views |= builder.build_pretrained_views(vectors_source, lexeme_names)
        view_weights |= _PRETRAINED_VIEW_WEIGHTS
    views = {
        name: builder.center_view(view) * view_weights[name] ** 0.5 for name, view in views.items()
    }
    vectors = builder.center_view(normalize_rows(np.hstack(list(views.values()))))
    filler_vectors = normalize_rows(np.hstack([views[n] for n in _CONTENT_VIEWS if n in views]))
    return SenseEmbeddings(
        lexeme_names,
        lexeme_indices,
        profiles.senses["verb"].combine_chunks().dictionary_encode().indices.to_numpy(),
        profiles.senses["count"].to_numpy().astype(float),
        vectors[: len(lexeme_names)],
        vectors[builder.sense_rows],
        filler_vectors[np.r_[np.arange(len(lexeme_names)), builder.sense_rows]],
        parameters,
    )


def find_lexemes(profiles: SenseProfiles) -> tuple[list[str], np.ndarray]:
    """Return the lexeme names, and the lexeme index of each sense in `profiles`."""
    particles = find_majority_values(profiles, profiles.patterns, "particle")
    verbs = profiles.senses["verb"].combine_chunks()
    phrases = pc.coalesce(pc.binary_join_element_wise(verbs, particles, "_"), verbs)
    codes = phrases.dictionary_encode().indices.to_numpy()
    phrase_counts = np.bincount(codes, profiles.senses["count"].to_numpy())[codes]
    lexemes = pc.if_else(phrase_counts >= _MIN_PHRASAL_COUNT, phrases, verbs).dictionary_encode()
    return lexemes.dictionary.to_pylist(), lexemes.indices.to_numpy()


class _ViewBuilder:
    """A view has a row for each lexeme, followed by one for each sense that is not its only one.

    `sense_rows` (senses,) are the rows of the senses. Count matrices have a row for every sense,
    and `_view_rows` selects from those.
    """

    def __init__(self, profiles: SenseProfiles, lexeme_indices: np.ndarray, seed: int) -> None:
        self.profiles, self.lexeme_indices, self.seed = profiles, lexeme_indices, seed
        self.sense_count = len(lexeme_indices)
        self.sense_lookup = Lookup(profiles.senses["sense"])
        self.memberships = sparse.csr_array(
            (np.ones(self.sense_count), (lexeme_indices, np.arange(self.sense_count)))
        )
        sense_counts = profiles.senses["count"].to_numpy()
        lexeme_counts = self.memberships @ sense_counts
        self.instance_counts = np.r_[lexeme_counts, sense_counts]
        self.lexeme_weights = np.sqrt(lexeme_counts)
        self.lexeme_count = len(self.lexeme_weights)
        has_own_row = np.bincount(lexeme_indices)[lexeme_indices] > 1
        self._view_rows = np.flatnonzero(np.r_[np.ones(self.lexeme_count, bool), has_own_row])
        self.sense_rows = np.where(
            has_own_row, self.lexeme_count + has_own_row.cumsum() - 1, lexeme_indices
        )
        self.objects = profiles.fillers.filter(pc.field("slot") == "dobj")

    def build_views(self, names: Iterable[str], max_fillers: int) -> dict[str, np.ndarray]:
        fillers, _ = self._count_keys(self.profiles.fillers, ["slot", "filler"], max_fillers)
        builders: dict[str, Callable[[], np.ndarray]] = {
            "patterns": self._build_pattern_view,
            "slots": self._build_slot_view,
            "alternations": self._build_alternation_view,
            # Mostly pronouns, which PPMI discounts. They indicate whether an argument is animate.
            "frequent fillers": lambda: self._compute_log_rates(
                fillers[:, :_MAX_FREQUENT_FILLERS], self.instance_counts, 20, 0.003
            ),
            "fillers": lambda: self._reduce_dimensions(fillers, 200),
            "objects": lambda: self._reduce_dimensions(
                self._count_keys(self.objects, ["filler"], _MAX_OBJECTS)[0], 50
            ),
            "encoder": self._build_encoder_view,
        }
        return {name: builders[name]() for name in names}

    def build_pretrained_views(self, source: str, lexeme_names: list[str]) -> dict[str, np.ndarray]:
        objects, keys = self._count_keys(self.objects, ["filler"], _MAX_OBJECTS)
        lemmas = [name.replace("_", " ") for name in lexeme_names]
        vectors = normalize_rows(embed_words(source, [*lemmas, *keys["filler"].to_pylist()]))
        row_lexemes = np.r_[np.arange(self.lexeme_count), self.lexeme_indices]
        return {
            "pretrained lemma": vectors[row_lexemes[self._view_rows]],
            "pretrained objects": normalize_rows(
                compute_smoothed_ppmi(objects)[self._view_rows] @ vectors[self.lexeme_count :]
            ),
        }

    def center_view(self, view: np.ndarray) -> np.ndarray:
        """Subtract the lexemes' weighted mean from `view` and normalize. Zero rows stay zero."""
        is_nonzero = np.count_nonzero(view, axis=1) > 0
        weights = self.lexeme_weights * is_nonzero[: self.lexeme_count]
        mean = weights @ view[: self.lexeme_count] / max(weights.sum(), 1)
        view = normalize_rows(view - mean)
        view[~is_nonzero] = 0
        return view

    def _build_pattern_view(self) -> np.ndarray:
        patterns, _ = self._count_keys(self.profiles.patterns, ["pattern"], _MAX_PATTERNS)
        return _divide_rows(patterns, patterns.sum(axis=1))[self._view_rows].sqrt().toarray()

    def _build_slot_view(self) -> np.ndarray:
        slots = self._stack_rows(build_sense_count_matrix(self.profiles, "slots")[0])
        slots = slots[:, np.argsort(-slots.sum(axis=0), kind="stable")[:_MAX_SLOTS]]
        voices, _ = self._count_keys(self.profiles.patterns, ["voice"], _MAX_SLOTS)
        return self._compute_log_rates(
            sparse.hstack([slots, voices], format="csr"), self.instance_counts
        )

    def _build_alternation_view(self) -> np.ndarray:
        table = self.profiles.patterns
        # Whether a subject is present depends on the enclosing construction, not on the verb.
        complements = pc.replace_substring_regex(table["pattern"], "^subj(/|$)", "")
        alternations, _ = self._count_keys(
            table.append_column("complements", complements), ["complements", "voice"], _MAX_PATTERNS
        )
        return self._compute_log_rates(alternations, alternations.sum(axis=1))

    def _build_encoder_view(self) -> np.ndarray:
        vectors = to_matrix(self.profiles.senses["vector"])
        sums = self.memberships @ (vectors * self.profiles.senses["count"].to_numpy()[:, None])
        lexemes = normalize_rows(sums)
        # The encoder saw the word, so a sense is close to its lexeme. Their difference is doubled.
        senses = normalize_rows(2 * vectors - lexemes[self.lexeme_indices])
        return np.vstack([lexemes, senses])[self._view_rows]

    def _count_keys(
        self, table: pa.Table, key_columns: list[str], max_keys: int
    ) -> tuple[sparse.csr_array, pa.Table]:
        """Return counts (lexemes + senses, keys) of the most frequent keys, and those keys."""
        keys = table.select(key_columns)
        codes = pa.array(hash_rows(*keys.columns)).dictionary_encode().indices.to_numpy()
        counts = table["count"].to_numpy().astype(float)
        totals = np.bincount(codes, counts)
        key_rows = np.empty(len(totals), np.int64)
        key_rows[codes] = np.arange(len(codes))
        cells = counts, (self.sense_lookup.find_indices(table["sense"]), codes)
        top_codes = np.argsort(-totals, kind="stable")[:max_keys]
        sense_rows = sparse.csr_array(cells, (self.sense_count, len(totals)))[:, top_codes]
        return self._stack_rows(sense_rows), keys.take(key_rows[top_codes])

    def _stack_rows(self, sense_rows: sparse.csr_array) -> sparse.csr_array:
        return sparse.vstack([self.memberships @ sense_rows, sense_rows], format="csr")

    def _compute_log_rates(
        self,
        counts: sparse.csr_array,
        totals: np.ndarray,
        prior_count: float = 5,
        min_rate: float = 0.01,
    ) -> np.ndarray:
        """Return log(`counts` / `totals` + `min_rate`), which gives weight to infrequent columns.

        Each row of `counts` is smoothed by `prior_count` instances at the mean rates.
        """
        prior = prior_count * counts.sum(axis=0) / max(totals.sum(), 1)
        counts, totals = counts[self._view_rows], totals[self._view_rows]
        return np.log((counts.toarray() + prior) / (totals[:, None] + prior_count) + min_rate)

    def _reduce_dimensions(self, counts: sparse.csr_array, dimensions: int) -> np.ndarray:
        ppmi = compute_smoothed_ppmi(counts)[self._view_rows]
        ppmi = _divide_rows(ppmi, np.sqrt(ppmi.power(2).sum(axis=1)))
        axes = compute_principal_axes(ppmi[: self.lexeme_count], dimensions, self.seed)
        return normalize_rows(ppmi @ axes)


def _divide_rows(matrix: sparse.csr_array, divisors: np.ndarray) -> sparse.csr_array:
    return sparse.csr_array(sparse.diags_array(1 / np.maximum(divisors, 1e-9)) @ matrix)
