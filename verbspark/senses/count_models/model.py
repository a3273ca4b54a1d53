"""The `SenseModel` that is defined by a matrix of topic counts."""

import hashlib
from collections.abc import Mapping
from copy import copy
from typing import Any, Self

import numpy as np
import pyarrow as pa
from scipy import sparse

from verbspark.arrays.lookup import Lookup, hash_rows
from verbspark.base.schemas import ARGUMENT_COLUMNS
from verbspark.senses.count_models.confidence import (
    UNSEEN_FRAME_FACTOR,
    CellReliability,
    ConfidenceModel,
)
from verbspark.senses.count_models.features import EncodedBatch, Features
from verbspark.senses.interface import SensePredictions, TrainingLabels, predict_labels
from verbspark.senses.sampler.bags import Bags
from verbspark.senses.sampler.driver import TopicModel
from verbspark.senses.sampler.posterior import (
    FeatureDistributions,
    SensePosterior,
    VerbMixtures,
    predict_senses,
)
from verbspark.senses.sampler.priors import Priors, summarize_counts


class CountModel:
    """Each document is a mixture of topics, and each sense is one or more topics of a document.

    `verbs` has the verb of each document. `cell_senses` has a sense index for each stored cell of
    `topics.verb_counts`, or -1 to exclude that topic from that document. `reliability` describes
    the same cells, if topics were merged into senses.
    """

    required_columns = ARGUMENT_COLUMNS

    def __init__(
        self,
        verbs: pa.Array,
        features: Features,
        topics: TopicModel,
        cell_senses: np.ndarray,
        reliability: CellReliability | None = None,
    ) -> None:
        self.verbs, self.features, self.topics = verbs, features, topics
        self.reliability, self._filler_counts = reliability, features.get_filler_counts()
        self._verb_lookup = Lookup(verbs)
        priors, counts = topics.priors, topics.feature_counts
        totals = summarize_counts(counts, 0, priors)[0] + self._compute_beta_sums()
        self._distributions = FeatureDistributions.from_counts(counts, priors, totals)
        self._set_cell_senses(cell_senses)

    @classmethod
    def from_tables(
        cls, tables: Mapping[str, pa.Table], sense_ids: pa.Array, features_type: type[Features]
    ) -> Self:
        """Invert `to_tables(sense_ids)` for a model whose features are of `features_type`."""
        tables = dict(tables)
        alpha, channels = tables.pop("topics")["alpha"], tables.pop("channels")
        priors = Priors(*(np.array(column) for column in [alpha, *channels.columns]))
        cells, counts = tables.pop("verb_topics"), tables.pop("feature_topics")
        features = features_type(tables)
        verbs = features.get_documents(pa.table({"verb": cells["verb"].unique()}))["verb"]
        documents = features.find_documents(Lookup(verbs), cells)
        rows = np.concatenate([counts["feature"], priors.feature_count + documents])
        topics, values = (np.concatenate([counts[c], cells[c]]) for c in ("topic", "count"))
        shape = (priors.feature_count + len(verbs), len(alpha))
        matrix = sparse.csr_array((values, (rows.astype(np.int32), topics)), shape)
        cell_senses = Lookup(sense_ids).find_indices(cells["sense"])
        reliability = None
        if "stability" in cells.column_names:
            reliability = CellReliability(*(cells[n].to_numpy() for n in CellReliability._fields))
        topic_model = TopicModel(matrix, priors)
        return cls(verbs.combine_chunks(), features, topic_model, cell_senses, reliability)

    def encode_batch(self, batch: pa.RecordBatch) -> EncodedBatch:
        return self.features.encode_batch(self._verb_lookup, batch)

    def compute_posterior(self, bags: Bags) -> SensePosterior:
        return predict_senses(bags, self._mixtures, self._distributions)

    def predict(self, batch: pa.RecordBatch) -> SensePredictions:
        bags, known_argument_counts, factors = self.encode_batch(batch)
        if self.features.ignores_particles:
            factors[np.asarray(batch["particle"].is_valid())] *= UNSEEN_FRAME_FACTOR
        posterior = self.compute_posterior(bags)
        rows = np.repeat(np.arange(len(batch)), bags.lengths)
        filler_counts = np.bincount(rows, self._filler_counts[bags.features], len(batch))
        confidence = factors * self._confidence.compute_confidence(posterior, filler_counts)
        return SensePredictions(posterior.senses, confidence, known_argument_counts)

    def label_training_batch(self, batch: pa.RecordBatch) -> TrainingLabels:
        return predict_labels(self, batch)

    def get_sense_attributes(self) -> pa.Table:
        """Return each sense's `verb`, and the `topic` with its highest count."""
        cells = self.topics.verb_counts.tocoo()
        count_order = np.argsort(cells.data, kind="stable")
        count_order = count_order[self.cell_senses[count_order] >= 0]
        largest_cells = np.zeros(self.cell_senses.max() + 1, np.int64)
        largest_cells[self.cell_senses[count_order]] = count_order
        verbs = self.verbs.take(cells.row[largest_cells])
        return pa.table({"verb": verbs, "topic": cells.col[largest_cells]})

    def select_senses(self, sense_indices: np.ndarray) -> Self:
        new_indices = np.full(self.cell_senses.max() + 2, -1, np.int32)  # the last entry maps -1
        new_indices[sense_indices] = np.arange(len(sense_indices))
        model = copy(self)
        model._set_cell_senses(new_indices[self.cell_senses])
        return model

    def to_tables(self, sense_ids: pa.Array) -> dict[str, pa.Table]:
        cells, counts = self.topics.verb_counts.tocoo(), self.topics.feature_counts.tocoo()
        priors = self.topics.priors
        documents = self.features.get_documents(pa.table({"verb": self.verbs})).take(cells.row)
        return self.features.tables | {
            "topics": pa.table({"alpha": priors.alpha}),
            "channels": pa.table({"beta": priors.beta, "features": priors.channel_sizes}),
            "feature_topics": pa.table(
                {"feature": counts.row, "topic": counts.col, "count": counts.data.astype(np.int64)}
            ),
            "verb_topics": pa.table(
                {
                    **{name: documents[name] for name in self.features.document_key},
                    "topic": cells.col,
                    "count": cells.data.astype(np.int64),
                    "sense": sense_ids.take(pa.array(self.cell_senses, mask=self.cell_senses < 0)),
                    **(self.reliability._asdict() if self.reliability else {}),
                }
            ),
        }

    def compute_metadata(self, tables: Mapping[str, pa.Table]) -> dict[str, Any]:
        digest, priors = hashlib.sha256(), self.topics.priors
        feature_names = tables["features"].select(["slot", "filler"])
        cells = tables["verb_topics"].select(
            [*self.features.document_key, "topic", "count", "sense"]
        )
        for table in (cells, tables["feature_topics"], feature_names):
            digest.update(hash_rows(*table.columns).data)
        digest.update(np.concatenate([priors.alpha, priors.beta]).data)
        return {
            "model_id": digest.hexdigest()[:16],
            "verbs": len(self.verbs.unique()),
            "features": priors.feature_count,
            "trace": self.topics.trace,
        }

    def _compute_beta_sums(self) -> np.ndarray:
        """Return V·β, broadcastable to (channels, topics). V is the size of the channel."""
        return self.topics.priors.beta_sums[:, None]

    def _set_cell_senses(self, cell_senses: np.ndarray) -> None:
        self.cell_senses = cell_senses
        counts = self.topics.verb_counts
        self._mixtures = VerbMixtures.from_counts(counts, self.topics.priors.alpha, cell_senses)
        documents = counts.tocoo().row
        verb_indices = self._verb_lookup.find_indices(self.verbs)[documents]
        self._confidence = ConfidenceModel.from_cells(
            documents, verb_indices, cell_senses, counts.data, self.reliability
        )
