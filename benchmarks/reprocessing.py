"""Compare a run with --from and a cold start, after the corpus has grown by 10%.

    python -m benchmarks.reprocessing [--preset NAME] [--share X]

Both run on one core. Some passages are held out. Times are CPU seconds.
"""

import argparse
import gzip
import time
from collections.abc import Iterator
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

import numpy as np
import pyarrow as pa

from benchmarks.measure import list_english_corpus, print_table
from verbspark.demo import generate_planted_corpus
from verbspark.run.directory import Run
from verbspark.run.labeller import Labeller
from verbspark.run.model_storage import load_model
from verbspark.run.predecessor import PreviousRun
from verbspark.run.settings import Settings
from verbspark.runtime.engine import Engine
from verbspark.senses.count_models.model import CountModel
from verbspark.senses.sampler.driver import sample_topics
from verbspark.stages.classes import run_classes_stage
from verbspark.stages.extract import run_extract_stage
from verbspark.stages.senses import run_senses_stage

_SENTENCES_PER_PASSAGE = 500
_SPLIT_PATTERN = ["old"] * 20 + ["new"] * 2 + ["held-out"]


def split_corpus(directory: Path, fraction: float) -> None:
    """Distribute `fraction` of the English corpus over subdirectories, by `_SPLIT_PATTERN`."""
    for name in set(_SPLIT_PATTERN):
        (directory / name).mkdir()
    split_names = cycle(_SPLIT_PATTERN)
    paths = [path for path in list_english_corpus() if path.name.endswith(".conllu.gz")]
    for file_index, path in enumerate(paths):
        sentences = gzip.decompress(path.read_bytes()).strip().split(b"\n\n")
        splits: dict[str, list[bytes]] = {}
        for start in range(0, int(len(sentences) * fraction), _SENTENCES_PER_PASSAGE):
            passage = sentences[start : start + _SENTENCES_PER_PASSAGE]
            splits.setdefault(next(split_names), []).extend(passage)
        for name, split_sentences in splits.items():
            data = gzip.compress(b"\n\n".join(split_sentences) + b"\n\n", 1)
            (directory / name / f"{file_index}.conllu.gz").write_bytes(data)


def time_training(
    inputs: list[Path], run: Run, settings: Settings, old_run: Run | None = None
) -> np.ndarray:
    """Return the seconds of [extraction + sampler, extraction + the `senses` stage]."""
    start_time, engine, sampler_seconds = time.process_time(), Engine(1), []

    def time_sampler(*args: Any, **options: Any) -> Any:
        sampler_start_time = time.process_time()
        topics = sample_topics(*args, **options)
        sampler_seconds.append(time.process_time() - sampler_start_time)
        return topics

    previous = PreviousRun(old_run, run) if old_run else None
    run_extract_stage(engine, list(map(str, inputs)), run, settings, previous=previous)
    extraction_seconds = time.process_time() - start_time
    with patch("verbspark.senses.kinds.shared.kind.sample_topics", time_sampler):
        run_senses_stage(engine, run, settings, previous=previous)
    seconds = np.array([extraction_seconds + sampler_seconds[0], time.process_time() - start_time])
    run_classes_stage(run, settings)
    return seconds


def compute_held_out_likelihood(run: Run, held_out_run: Run) -> float:
    """Return the mean log likelihood per instance, of the filler features only.

    The default model's other features are filler classes, which are not comparable between runs.
    """
    model, log_likelihoods = load_model(run), []
    assert isinstance(model, CountModel)
    for batch in held_out_run.read_instances():
        bags = model.encode_batch(batch).bags
        is_filler = bags.features < model.topics.priors.channel_sizes[0]
        offsets = np.append(0, np.cumsum(is_filler))[bags.offsets]
        filler_bags = bags._replace(offsets=offsets, features=bags.features[is_filler])
        posterior = model.compute_posterior(filler_bags)
        log_likelihoods.append(posterior.log_likelihoods[posterior.senses >= 0])
    return float(np.concatenate(log_likelihoods).mean())


def compute_id_retention(old_run: Run, new_run: Run) -> list[float]:
    """Return the percentages of `old_run`'s labelled instances with the same [sense, class] id."""
    old_labels, new_labels = (
        pa.Table.from_batches(map(Labeller.from_run(run).label_batch, old_run.read_instances()))
        for run in (old_run, new_run)
    )
    is_labelled = old_labels["sense"].is_valid().to_numpy(zero_copy_only=False)
    matches = (
        old_labels[name].to_numpy() == new_labels[name].to_numpy()
        for name in ("sense", "verb_class")
    )
    return [100 * float(is_equal[is_labelled].mean()) for is_equal in matches]


def compare_runs(directory: Path, preset: str) -> Iterator[list[Any]]:
    settings = Settings.from_sources(preset=preset)
    old_run, warm_run, cold_run, held_out_run, *warm_up_runs = (
        Run(directory / f"{preset}-{index}") for index in range(6)
    )
    for seed, previous in enumerate([None, warm_up_runs[0]]):  # compiles the kernels
        (directory / "small.conllu").write_text(generate_planted_corpus(500, seed), "utf-8")
        time_training([directory / "small.conllu"], warm_up_runs[seed], settings, previous)
    run_extract_stage(Engine(1), [str(directory / "held-out")], held_out_run, settings)
    time_training([directory / "old"], old_run, settings)
    inputs = [directory / "old", directory / "new"]
    seconds_by_run = {
        cold_run: time_training(inputs, cold_run, settings),
        warm_run: time_training(inputs, warm_run, settings, old_run),
    }
    for run, seconds in seconds_by_run.items():
        yield [
            *(preset, "cold" if run is cold_run else "--from"),
            run.require_stage("extract")["instances"],
            *np.c_[seconds, seconds / seconds_by_run[cold_run]].ravel().tolist(),
            f"{compute_held_out_likelihood(run, held_out_run):.4f}",
            *(compute_id_retention(old_run, warm_run) if run is warm_run else ["", ""]),
        ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--preset", default="default")
    parser.add_argument("--share", type=float, default=1.0, help="fraction of the corpus to use")
    args = parser.parse_args()
    header = ["preset", "run", "instances", "extraction and sampler, s", "ratio"]
    header += ["with vocabulary, features, profiles and ids, s", "ratio"]
    header += ["held-out log likelihood", "same sense id, %", "same class id, %"]
    with TemporaryDirectory() as directory:
        split_corpus(Path(directory), args.share)
        rows = compare_runs(Path(directory), args.preset)
        print_table("Reprocessing with 10% new text", header, rows)


if __name__ == "__main__":
    main()
