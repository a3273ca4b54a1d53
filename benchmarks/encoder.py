"""The quality of the encoder model, beside the baselines, the count model and the obvious script.

Trains both models on the English corpus, unless the runs exist: for the encoder that takes about
half an hour on two cores. The gold tokens' vectors are cached beside the run.
"""

import argparse
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from sklearn.cluster import KMeans

from benchmarks.corpora import WORK_DIRECTORY
from benchmarks.held_out import score_held_out_verbs
from benchmarks.measure import (
    DATA_DIRECTORY,
    VERBSPARK,
    list_english_corpus,
    print_table,
    run_process,
)
from benchmarks.quality import VIEWS
from verbspark.arrays.embedding import normalize_rows
from verbspark.arrays.lookup import Lookup, hash_rows
from verbspark.arrays.matrices import pack_rows, unpack_rows
from verbspark.arrays.strings import encode_sorted
from verbspark.classes.embeddings import embed_senses
from verbspark.corpus.verbnet import read_members
from verbspark.evaluation.evaluate import MIN_INSTANCES, read_gold_for_run
from verbspark.evaluation.gold import Gold
from verbspark.evaluation.scores import Scorer
from verbspark.run.directory import Run
from verbspark.run.labeller import Labeller
from verbspark.run.model_storage import load_profiles
from verbspark.senses.kinds.encoder.model import EncoderModel
from verbspark.senses.kinds.encoder.occurrences import describe_occurrences
from verbspark.words.pairs import compute_spearman, read_pairs, score_pairs
from verbspark.words.settings import VectorSettings
from verbspark.words.sources import SimilaritySource

SCRIPT_CLUSTER_COUNTS = (2, 3)
RESAMPLE_COUNT = 300


class CachedEncoder:
    """Stands for both an `EncoderReference` and its network, and stores each vector in `path`."""

    def __init__(self, model: EncoderModel, path: Path) -> None:
        self.network, self.path = model.encoder.load_network(), path
        self.vector_layers, self.early_layers = (
            self.network.vector_layers,
            self.network.early_layers,
        )
        self.last_layers = self.vector_layers[-1:]
        self.layer_groups = [self.vector_layers, self.early_layers, self.last_layers]
        self.table = pq.read_table(path) if path.exists() else None

    def load_network(self) -> "CachedEncoder":
        return self

    def compute_vectors(self, instances: pa.Table, layers: list[int]) -> list[np.ndarray]:
        keys = pa.array(hash_rows(instances["text"], instances["start"], instances["end"]))
        rows = np.unique(keys, return_index=True)[1]
        if self.table:
            rows = rows[Lookup(self.table["key"]).find_indices(keys.take(rows)) < 0]
        if len(rows):
            vectors = self.network.compute_vectors(instances.take(rows), *self.layer_groups)
            added = pa.table([keys.take(rows), *map(pack_rows, vectors)], ["key", *"012"])
            self.table = pa.concat_tables(filter(None, [self.table, added]))
            pq.write_table(self.table, self.path)
        assert self.table
        column = self.table.column(1 + self.layer_groups.index(layers))
        return [unpack_rows(column, np.float16)[Lookup(self.table["key"]).find_indices(keys)]]


def select_scored_instances(gold: Gold) -> tuple[pa.Table, pa.RecordBatch, pa.Array]:
    """Return the scored tokens, their instances, and each token's row among those, or null."""
    tokens = gold.select_frequent_tokens(MIN_INSTANCES)
    is_instance = tokens["instance"].is_valid().to_numpy()
    table = pa.Table.from_batches(gold.instances).take(tokens["instance"].drop_null())
    batch = table.unify_dictionaries().combine_chunks().to_batches()[0]
    return tokens, batch, pa.array(is_instance.cumsum() - 1, mask=~is_instance)


def label_by_k_means(encoder: CachedEncoder, cluster_count: int, batch: pa.RecordBatch) -> pa.Table:
    """The script: k-means for each verb, on the last layer's vectors of the scored tokens."""
    (vectors,) = encoder.compute_vectors(describe_occurrences(batch), encoder.last_layers)
    verb_codes = encode_sorted(batch["verb"].cast(pa.string()))[0]
    labels = verb_codes * cluster_count
    for rows in (verb_codes == code for code in np.unique(verb_codes)):
        k_means = KMeans(min(cluster_count, rows.sum()), n_init=1, random_state=0)
        labels[rows] += k_means.fit_predict(normalize_rows(vectors[rows]))
    return pa.table({"sense": labels, "verb_class": labels})


def build_scorer(tokens: pa.Table, labels: Any) -> Scorer:
    columns = [tokens["verb"], tokens["gold"], labels["sense"], labels["verb_class"]]
    return Scorer(*(encode_sorted(column.cast(pa.string()))[0] for column in columns))


def format_scores(scorers: Sequence[Scorer]) -> Iterator[str]:
    """Each score of the views' `scorers`, with a 95% interval from resampling verbs."""
    scores = [scorer.compute_scores() for scorer in scorers]
    resamples = [
        scorer.compute_bootstrap_scores(RESAMPLE_COUNT, seed) for seed, scorer in enumerate(scorers)
    ]

    def format_mean(name: str, views: Sequence[int]) -> str:
        draws = np.mean([resamples[view][name] for view in views], axis=0)
        mean = np.mean([scores[view][name] for view in views])
        return f"{mean:.1f} ± {1.96 * np.nanstd(draws):.1f}"

    yield from (format_mean(name, range(len(VIEWS))) for name in ("sense_ami", "sense_f1"))
    yield format_mean("sense_ami", [len(VIEWS) - 1])
    for name in ("cross_verb_f1", "class_f1"):
        yield " \\| ".join(format_mean(name, [view]) for view in (0, 1))


def compute_error_rates(tokens: pa.Table, labels: Any) -> str:
    """Of the more and the less confident half. An error differs from its sense's usual label."""
    frame = tokens.select(["gold"]).to_pandas().assign(sense=labels["sense"].to_pylist())
    majority = frame.groupby("sense").gold.transform(lambda gold: gold.mode()[0])
    order = np.argsort(-labels["probability"].fill_null(0).to_numpy(), kind="stable")
    halves = np.array_split((frame.gold != majority).to_numpy()[order], 2)
    return " \\| ".join(f"{100 * half.mean():.1f}" for half in halves)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--encoder", default="google-bert/bert-base-uncased")
    parser.add_argument("--run", type=Path, help="the encoder's run")
    parser.add_argument("--count-run", type=Path, default=WORK_DIRECTORY / "counts")
    args = parser.parse_args()
    path = args.run or WORK_DIRECTORY / re.sub(r"\W", "-", args.encoder)
    for output, options in {args.count_run: [], path: ["--encoder", args.encoder]}.items():
        if not Run(output).has_stage("classes"):
            inputs = list_english_corpus()
            run_process([*VERBSPARK, "run", *inputs, "--out", output, "--master", "none", *options])
    run, count_run = Run(path), Run(args.count_run)
    labeller = Labeller.from_run(run)
    model: Any = labeller.model
    encoder = CachedEncoder(model, path.with_name(f"{path.name}-gold-vectors.parquet"))
    systems = {
        "one sense and one class per verb": lambda batch: pa.table(
            {"sense": batch["verb"], "verb_class": batch["verb"]}
        ),
        **{
            f"script, k = {k}": lambda batch, k=k: label_by_k_means(encoder, k, batch)
            for k in SCRIPT_CLUSTER_COUNTS
        },
        "default model": Labeller.from_run(count_run).label_batch,
        **{
            name: replace(labeller, model=replace(model, encoder=encoder, is_fast=fast)).label_batch
            for name, fast in (("`--encoder`", False), ("`--encoder`, `--fast`", True))
        },
    }
    views = [
        select_scored_instances(
            read_gold_for_run(run, DATA_DIRECTORY / "gold" / f"{name}-dev.conllu.gz", label)
        )
        for name, label in VIEWS
    ]

    def measure_system(name: str) -> list[str]:
        labels = [systems[name](batch).take(rows) for _, batch, rows in views]
        scorers = [build_scorer(view[0], table) for view, table in zip(views, labels, strict=True)]
        has_confidence = "probability" in labels[-1].column_names
        errors = compute_error_rates(views[-1][0], labels[-1]) if has_confidence else ""
        return [name, *format_scores(scorers), errors]

    header = ["sense AMI", "sense F1", "MASC AMI", "cross-verb F1", "class F1", "MASC errors"]
    print_table("The five views", ["", *header], map(measure_system, systems))
    verbnet, rows = read_members(DATA_DIRECTORY / "verbnet" / "verbnet3.2.tar.gz"), []
    for name, system_run in {"default model": count_run, "`--encoder`": run}.items():
        profiles = load_profiles(system_run)
        scores = score_held_out_verbs(profiles, embed_senses(profiles), verbnet, seed=0)
        rows.append([name, scores["top-1 accuracy"], scores["top-5 accuracy"]])
    print_table("Verbs hidden from VerbNet 3.2, %", ["", "first class", "one of five"], rows)
    pairs = read_pairs(DATA_DIRECTORY / "lexical" / "simverb" / "SimVerb-500-dev.txt")
    similarities = score_pairs(SimilaritySource(path, VectorSettings(measure="encoder")), pairs)
    print(
        f"\nSimVerb: ρ = {compute_spearman(pairs, similarities):.3f}, on "
        f"{np.isfinite(similarities).sum()} of {len(pairs)} pairs"
    )


if __name__ == "__main__":
    main()
