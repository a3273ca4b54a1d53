"""Score the count models against gold labels over three seeds, beside the baselines.

Prints the tables of docs/model.md and docs/verbnet.md. Each corpus is extracted once.
"""

import argparse
import os
import shutil
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from benchmarks.confidence import measure_confidence
from benchmarks.held_out import score_held_out_classes, score_held_out_verbs
from benchmarks.measure import DATA_DIRECTORY, list_english_corpus, print_table
from verbspark.arrays.strings import encode_sorted, find_indices
from verbspark.classes.embeddings import SenseEmbeddings, embed_senses
from verbspark.classes.settings import ClassSettings
from verbspark.classes.tree import induce_tree_classes
from verbspark.corpus.verbnet import read_members
from verbspark.evaluation.evaluate import MIN_INSTANCES, label_gold, read_gold_for_run
from verbspark.evaluation.gold import Gold
from verbspark.evaluation.scores import compute_random_class_f1, compute_scores
from verbspark.run.directory import Run
from verbspark.run.labeller import Labeller
from verbspark.run.model_storage import load_profiles
from verbspark.run.settings import Settings
from verbspark.runtime.engine import Engine
from verbspark.stages.classes import run_classes_stage
from verbspark.stages.extract import run_extract_stage
from verbspark.stages.senses import run_senses_stage

# (gold file, MISC key). The first two have classes that span verbs.
VIEWS = [
    *(("ewt", "VerbNet"), ("semcor", "VerbNet")),
    *(("ewt", "Roleset"), ("semcor", "WordNet"), ("masc", "NOAD")),
]
CLASS_VIEWS, LATVIAN_VIEW = VIEWS[:2], ("latvian", "FrameNet")
SCORE_TITLES = {
    "sense_ami": "sense AMI",
    "sense_f1": "sense F1",
    "cross_verb_f1": "cross-verb F1",
    "class_f1": "class F1",
    "random_f1": "class F1 of random classes",
}
BASELINE, DEFAULT, PAPER = "one sense and one class per verb", "default", "`--preset paper`"

View = tuple[str, str]


class Tokens(NamedTuple):
    """Integer codes (tokens,) of a view's scored tokens."""

    verbs: np.ndarray
    gold: np.ndarray
    senses: np.ndarray  # rows of `RUN/senses`, or -1


class Results:
    """The scores of each system in each view, with one entry per seed."""

    def __init__(self) -> None:
        self.scores: dict[str, dict[View, list[Any]]] = defaultdict(lambda: defaultdict(list))

    def add_system(
        self, system: str, tokens: Mapping[View, Tokens], classes: np.ndarray | None
    ) -> None:
        """Score `classes` (senses,), or with None one sense and one class per verb."""
        for view, (verbs, gold, senses) in tokens.items():
            labels = (verbs, verbs) if classes is None else (senses, np.r_[classes, -1][senses])
            scores = compute_scores(verbs, gold, *labels)
            if view in (*CLASS_VIEWS, LATVIAN_VIEW):
                scores["random_f1"] = compute_random_class_f1(verbs, gold, labels[1])
            self.scores[system][view].append(scores)

    def format_mean(self, system: str, name: str, views: Sequence[View]) -> str:
        """Format the mean of `name` over `views` and seeds, with its deviation over seeds."""
        if not all(view in self.scores[system] for view in views):
            return ""
        values = np.mean([[row[name] for row in self.scores[system][view]] for view in views], 0)
        deviation = values.std(ddof=1) if len(values) > 1 else 0
        return f"{values.mean():.1f}" + (f" ± {deviation:.1f}" if deviation >= 0.05 else "")

    def print_senses(self, systems: Sequence[str]) -> None:
        columns = {f"{name} `{label}`": [(name, label)] for name, label in VIEWS} | {"mean": VIEWS}

        def format_cell(system: str, views: Sequence[View]) -> str:
            return " / ".join(self.format_mean(system, n, views) for n in ("sense_ami", "sense_f1"))

        rows = ([system, *(format_cell(system, v) for v in columns.values())] for system in systems)
        print_table("Senses in the five views: AMI / F1", ["", *columns], rows)

    def print_views(self, title: str, names: Sequence[str], views: Sequence[View]) -> None:
        def format_cell(system: str, name: str) -> str:
            return " \\| ".join(self.format_mean(system, name, [view]) for view in views)

        systems = [system for system, scores in self.scores.items() if views[0] in scores]
        rows = ([system, *(format_cell(system, name) for name in names)] for system in systems)
        print_table(title, ["", *(SCORE_TITLES[name] for name in names)], rows)


def get_gold_path(name: str) -> Path:
    return DATA_DIRECTORY / "gold" / f"{name}-dev.conllu.gz"


class Corpus:
    """The instances of `files`, extracted into `directory`, and the gold tokens of `views`."""

    def __init__(self, directory: Path, files: Sequence[Path], views: Sequence[View]) -> None:
        self.directory, self.engine = directory, Engine(os.cpu_count() or 1)
        run = Run(directory)
        run_extract_stage(self.engine, list(map(str, files)), run, Settings.from_sources())
        self.gold: dict[View, Gold] = {
            (name, label): read_gold_for_run(run, get_gold_path(name), label)
            for name, label in views
        }

    def train_run(self, **options: Any) -> Run:
        """Run both steps with `options`, in a new directory of hard links to the instances."""
        name = "-".join([self.directory.name, *map(str, options.values())])
        path = shutil.copytree(
            self.directory, self.directory.with_name(name), copy_function=os.link
        )
        run, settings = Run(path), Settings.from_sources(**options)
        run_senses_stage(self.engine, run, settings)
        run_classes_stage(run, settings)
        return run

    def label_views(self, run: Run) -> dict[View, Tokens]:
        labeller = Labeller.from_run(run)

        def encode_tokens(table: pa.Table) -> Tokens:
            verbs, gold = (encode_sorted(table[name])[0] for name in ("verb", "gold"))
            return Tokens(verbs, gold, find_indices(table["sense"], labeller.sense_ids))

        return {
            view: encode_tokens(label_gold(labeller, gold, MIN_INSTANCES))
            for view, gold in self.gold.items()
        }


def read_class_labels(run: Run) -> np.ndarray:
    return encode_sorted(run.read_table("classes")["verb_class"])[0]


def iterate_ablations(embeddings: SenseEmbeddings) -> Iterator[tuple[str, np.ndarray]]:
    """Yield the classes of the default model without each of its components."""
    settings, parameters = ClassSettings(), embeddings.parameters
    for name, changes in {
        "noise threshold": {"min_z_score": 0},
        "stems": {"stem_bonus": 0},
    }.items():
        ablated = embeddings._replace(parameters=parameters._replace(**changes))
        yield f"default without {name}", induce_tree_classes(ablated, settings)
    for name, options in {
        "damping": {"class_damping": 0},
        "detaching": {"sense_margin": 2},
    }.items():
        yield (
            f"default without {name}",
            induce_tree_classes(embeddings, replace(settings, **options)),
        )


def score_default_run(results: Results, corpus: Corpus, run: Run, seed: int) -> SenseEmbeddings:
    """Add the baseline, `run` and its ablations to `results`, and return its embeddings."""
    tokens, embeddings = corpus.label_views(run), embed_senses(load_profiles(run), None, seed)
    results.add_system(BASELINE, tokens, None)
    results.add_system(DEFAULT, tokens, read_class_labels(run))
    class_tokens = {view: tokens[view] for view in tokens if view not in VIEWS[2:]}
    for system, labels in iterate_ablations(embeddings):
        results.add_system(system, class_tokens, labels)
    return embeddings


def score_paper_run(results: Results, corpus: Corpus, run: Run) -> None:
    tokens = corpus.label_views(run)
    results.add_system(PAPER, tokens, read_class_labels(run))
    topics = run.read_table("senses")["topic"].to_numpy()
    results.add_system(f"{PAPER}, topics alone", {v: tokens[v] for v in CLASS_VIEWS}, topics)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3, help="the number of seeds")
    parser.add_argument("--vectors", action="append", default=[], help="also score these vectors")
    args = parser.parse_args()
    results, verbnet = Results(), read_members(DATA_DIRECTORY / "verbnet" / "verbnet3.2.tar.gz")
    verbnet_scores: dict[str, list[dict[str, float]]] = defaultdict(list)
    with TemporaryDirectory() as directory:
        english = Corpus(Path(directory, "english"), list_english_corpus(), VIEWS)
        latvian = Corpus(Path(directory, "latvian"), [get_gold_path("latvian")], [LATVIAN_VIEW])
        runs = [english.train_run(seed=seed) for seed in range(args.seeds)]
        for seed, run in enumerate(runs):
            profiles = load_profiles(run)
            embeddings_by_name = {DEFAULT: score_default_run(results, english, run, seed)}
            score_default_run(results, latvian, latvian.train_run(seed=seed), seed)
            score_paper_run(results, english, english.train_run(preset="paper", seed=seed))
            for source in args.vectors:
                name, embeddings = f"`--vectors {source}`", embed_senses(profiles, source, seed)
                labels = induce_tree_classes(embeddings, ClassSettings())
                results.add_system(name, english.label_views(run), labels)
                embeddings_by_name[name] = embeddings
            for name, embeddings in embeddings_by_name.items():
                verbnet_scores[name].append(
                    score_held_out_verbs(profiles, embeddings, verbnet, seed)
                    | score_held_out_classes(profiles, embeddings, verbnet, seed)
                )
        names = list(SCORE_TITLES)
        results.print_senses([BASELINE, DEFAULT, PAPER])
        results.print_views("English classes: ewt-dev | semcor-dev", names[2:], CLASS_VIEWS)
        results.print_views("Latvian", names[:4], [LATVIAN_VIEW])
        rows = (
            [name, *(np.mean([row[name] for row in rows]) for rows in verbnet_scores.values())]
            for name in verbnet_scores[DEFAULT][0]
        )
        print_table("VerbNet 3.2, partly held out, %", ["", *verbnet_scores], rows)
        print_table("Confidence on MASC", ["", "value"], measure_confidence(runs).items())


if __name__ == "__main__":
    main()
