"""Find the senses of the verbs in one file of the stage `vectors`."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from verbspark.arrays.embedding import normalize_rows, sum_by_group
from verbspark.arrays.lookup import factorize_hashes, hash_rows
from verbspark.arrays.matrices import to_list_array, unpack_rows
from verbspark.arrays.offsets import compute_offsets
from verbspark.senses.kinds.encoder.classifier import VerbClassifier
from verbspark.senses.kinds.encoder.clustering import (
    MAX_ROWS,
    estimate_squared_norms,
    find_prototypes,
    merge_prototypes,
)
from verbspark.senses.kinds.encoder.features import (
    build_features,
    compute_form_means,
    project_vectors,
)
from verbspark.senses.kinds.encoder.metric import Projections
from verbspark.senses.kinds.encoder.substitutes import count_substitutes

# Between two senses, at granularity 1, in units of a typical verb's dispersion.
_MIN_SENSE_DISTANCE = 0.34
_MIN_DISPERSION = 0.1  # where every verb's uses are alike, their small differences are not senses


class FileSenses(NamedTuple):
    """`sense` is an index into `senses`. `model.EncoderModel` describes the tables."""

    senses: pa.Table  # verb, size, probability, vector
    prototypes: pa.Table
    forms: pa.Table
    labels: pa.Table
    substitute_counts: pa.Table  # sense, token, count


class FileFeatures:
    """The feature vectors of `table`, whose rows are sorted by verb, under `projections`.

    It is cached between two passes, so it keeps only what those need.
    """

    def __init__(self, table: pa.Table, projections: Projections) -> None:
        self.table, self.projections = table.drop_columns("early_vector"), projections
        self.verb_rows, self.verb_codes = factorize_hashes(hash_rows(table["verb"]))
        self.form_rows, self.form_codes = factorize_hashes(hash_rows(table["verb"], table["form"]))
        self.form_verbs = self.verb_codes[self.form_rows]
        vectors = _project_column(table["vector"], projections.matrix) - projections.center
        verb_means, form_means = compute_form_means(vectors, self.form_verbs, self.form_codes)
        form_offsets = form_means - verb_means[self.form_verbs]
        vectors -= form_offsets[self.form_codes]
        self.features = build_features(vectors, table["frame"])
        early_errors = _project_column(table["early_vector"], projections.early_matrix) - vectors
        self.forms = self._build_form_table(form_offsets, early_errors)

    def compute_dispersions(self) -> np.ndarray:
        """Return one minus the mean cosine between two rows, for each verb that has several."""
        sizes = np.bincount(self.verb_codes)
        sums = sum_by_group(self.verb_codes, np.ones(len(self.table)), self.features, len(sizes))
        return 1 - estimate_squared_norms(sums, sizes)[sizes > 1]

    def find_senses(self, dispersion: float, granularity: float) -> FileSenses:
        """Cluster each verb. `dispersion` is the corpus's, from `summarize_dispersions`."""
        min_distance = _MIN_SENSE_DISTANCE * dispersion / granularity
        classifiers, labels, sense_count = [], [], 0
        for start, end in pairwise(compute_offsets(np.bincount(self.verb_codes))):
            sums, sizes = prototypes = find_prototypes(self.features[start:end][:MAX_ROWS])
            senses = sense_count + merge_prototypes(prototypes, min_distance)
            sense_count = senses.max() + 1
            means = (sums / sizes[:, None]).astype(np.float32)
            classifiers.append(VerbClassifier(means, sizes, senses))
            labels.append(classifiers[-1].classify(self.features[start:end], dispersion))
        vectors, sizes, senses = map(np.concatenate, zip(*classifiers, strict=True))
        row_senses, probabilities = map(np.concatenate, zip(*labels, strict=True))
        verb_sense_counts = [len(set(classifier.senses)) for classifier in classifiers]
        sense_verb_rows = np.repeat(self.verb_rows, verb_sense_counts)
        return FileSenses(
            self._build_sense_table(sense_verb_rows, row_senses, probabilities),
            pa.table({"sense": senses, "size": sizes, "vector": to_list_array(vectors)}),
            self.forms,
            self._build_label_table(row_senses, probabilities),
            count_substitutes(self.table, row_senses),
        )

    def _build_sense_table(
        self, verb_rows: np.ndarray, row_senses: np.ndarray, probabilities: np.ndarray
    ) -> pa.Table:
        sizes = np.bincount(row_senses, minlength=len(verb_rows))
        vectors = unpack_rows(self.table["vector"], np.float16) - self.projections.mean
        sums = sum_by_group(row_senses, np.ones(len(row_senses)), vectors, len(sizes))
        mean_probabilities = np.bincount(row_senses, probabilities / sizes[row_senses], len(sizes))
        return pa.table(
            {
                "verb": self.table["verb"].take(verb_rows),
                "size": sizes,
                "probability": mean_probabilities.round(4),
                "vector": to_list_array(normalize_rows(sums @ self.projections.sense_matrix)),
            }
        )

    def _build_form_table(self, form_offsets: np.ndarray, errors: np.ndarray) -> pa.Table:
        """The offset of each form, after that of each verb's unseen forms, whose `form` is null.

        `errors` (rows, dimensions) are those of the projected early vectors.
        """
        early_offsets = np.vstack(compute_form_means(errors, self.form_verbs, self.form_codes))
        offsets = np.pad(form_offsets, [(len(self.verb_rows), 0), (0, 0)])
        rows = np.concatenate([self.verb_rows, self.form_rows])
        is_verb = np.arange(len(rows)) < len(self.verb_rows)
        return pa.table(
            {
                "verb": self.table["verb"].take(rows),
                "form": self.table["form"].take(pa.array(rows, mask=is_verb)),
                "size": np.pad(np.bincount(self.form_codes), (len(self.verb_rows), 0)),
                "offset": to_list_array((offsets + self.projections.center).astype(np.float32)),
                "early_offset": to_list_array(early_offsets.astype(np.float32)),
            }
        )

    def _build_label_table(self, row_senses: np.ndarray, probabilities: np.ndarray) -> pa.Table:
        # Rounding the running sum keeps a verb's total, which rounding each weight would not.
        weights = np.diff(np.rint(np.cumsum(self.table["weight"].to_numpy())), prepend=0)
        factors = np.maximum(np.rint(weights / self.table["count"].to_numpy()), 1).astype(np.int64)
        columns = {"sense": row_senses, "probability": probabilities, "weight": factors}
        return pa.table({"key": self.table["key"]} | columns)


def summarize_dispersions(dispersions: list[np.ndarray]) -> float:
    """Return the dispersion of a typical verb, given each file's `compute_dispersions()`."""
    values = np.concatenate(dispersions)
    return max(round(float(np.median(values)), 6) if len(values) else 0, _MIN_DISPERSION)


def _project_column(column: pa.ChunkedArray, matrix: np.ndarray) -> np.ndarray:
    return project_vectors(unpack_rows(column, np.float16), matrix)
