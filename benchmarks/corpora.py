"""Benchmark corpora: English, an enlarged copy with realistic vocabulary growth, and synthetic.

Each is extracted once into `runs/bench`. A timing starts from a new run of hard links to it.
"""

import os
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from benchmarks.measure import VERBSPARK, list_english_corpus, run_process
from verbspark.arrays.lookup import GOLDEN_GAMMA, hash_rows
from verbspark.arrays.offsets import compute_offsets
from verbspark.run.directory import Run
from verbspark.senses.arguments import Arguments

WORK_DIRECTORY = Path(
    os.environ.get("VERBSPARK_BENCH", Path(__file__).parents[1] / "runs" / "bench")
)
TIMED_RUN = WORK_DIRECTORY / "timed"

# Tuned so that `compute_heaps_exponents` agrees on the enlarged and the English corpus.
_SWAP_FRACTION, _CROSS_VERB_FRACTION = 0.8, 0.4
_VARIANT_FRACTION, _VARIANT_EXPONENT = 0.7, 1.7
_COPIED_COLUMNS = ["verb", "form", "particle", "voice", "args", "count"]
_SLOTS = ["subj", "dobj", "prep_in", "prep_to", "prep_with", "prep_on", "prep_for", "prep_from"]


def extract_english() -> Path:
    return _extract_files("real", list_english_corpus())


def extract_enlarged(instance_count: int = 13_000_000) -> Path:
    """Extract the English corpus and perturbed copies of it, `instance_count` rows in total."""

    def generate_tables() -> Iterator[pa.Table]:
        original = Run(extract_english()).read_table("instances", _COPIED_COLUMNS).combine_chunks()
        for seed, start in enumerate(range(0, instance_count, len(original))):
            table = _perturb_fillers(original, np.random.default_rng(seed)) if seed else original
            yield table[: instance_count - start]

    return _extract_tables(f"enlarged-{instance_count}", generate_tables())


def extract_synthetic(row_count: int, feature_count: int = 1_000_000, max_count: int = 1) -> Path:
    """Extract `row_count` rows of 7,000 Zipfian verbs, each using a few of 300 planted topics."""

    def generate_tables() -> Iterator[pa.Table]:
        for start in range(0, row_count, 1_000_000):
            size, rng = min(1_000_000, row_count - start), np.random.default_rng(start)
            yield _generate_instances(size, feature_count, max_count, rng)

    return _extract_tables(f"synthetic-{row_count}-{feature_count}-{max_count}", generate_tables())


def extract_synthetic_with_text(row_count: int, verb_count: int) -> Path:
    """As `extract_synthetic`, with `verb_count` verbs and a generated sentence for each row."""

    def generate_tables() -> Iterator[pa.Table]:
        for start in range(0, row_count, 500_000):
            size, rng = min(500_000, row_count - start), np.random.default_rng(start)
            table = _generate_instances(size, 200_000, 1, rng, verb_count)
            args = table["args"].chunk(0)
            words = pa.ListArray.from_arrays(args.offsets, args.values.field("filler"))
            parts = [table["verb"], pc.binary_join(words, " and then a "), "as they do " * 6]
            yield table.append_column("text", pc.binary_join_element_wise(*parts, " "))

    return _extract_tables(f"sentences-{row_count}-{verb_count}", generate_tables())


def create_timed_run(extracted_run: Path) -> Path:
    """Replace `TIMED_RUN` with hard links to the files of `extracted_run`."""
    shutil.rmtree(TIMED_RUN, ignore_errors=True)
    shutil.copytree(extracted_run, TIMED_RUN, copy_function=os.link)
    return TIMED_RUN


def compute_heaps_exponents(batches: Iterable[pa.RecordBatch]) -> tuple[float, float]:
    """Return the exponents of distinct features and instances, from 1/8 of `batches` to all."""
    feature_hashes, instance_hashes = [], []
    for batch in batches:
        arguments = Arguments.from_batch(batch)
        feature_hashes.append(hash_rows(arguments.slots, arguments.fillers))
        terms = (feature_hashes[-1] >> np.uint64(7)) * GOLDEN_GAMMA
        sums = np.append(np.uint64(0), np.cumsum(terms))
        instance_hashes.append(np.diff(sums[arguments.offsets]) + hash_rows(batch["verb"]))
    rng, exponents = np.random.default_rng(0), []
    for hashes in map(np.concatenate, (feature_hashes, instance_hashes)):
        sample = hashes[rng.random(len(hashes)) < 1 / 8]
        distinct_counts = [len(pc.unique(pa.array(part))) for part in (sample, hashes)]
        exponents.append(float(np.log(distinct_counts[1] / distinct_counts[0]) / np.log(8)))
    return exponents[0], exponents[1]


def _perturb_fillers(table: pa.Table, rng: np.random.Generator) -> pa.Table:
    """Permute fillers within each slot, and add numbered variants of the rare ones."""
    args = table["args"].chunk(0)
    arguments, row_indices = args.flatten(), args.value_parent_indices()
    slots, size = arguments.field("slot"), len(arguments)
    is_within_verb = rng.random(size) >= _CROSS_VERB_FRACTION
    verb_hashes = hash_rows(table["verb"].take(row_indices)) * is_within_verb
    group_keys = verb_hashes * GOLDEN_GAMMA + hash_rows(slots)
    swapped = np.flatnonzero(rng.random(size) < _SWAP_FRACTION)
    shuffled, source_indices = rng.permutation(swapped), np.arange(size)
    target_indices = swapped[np.argsort(group_keys[swapped])]
    source_indices[target_indices] = shuffled[np.argsort(group_keys[shuffled])]
    fields = dict(zip(arguments.type.names, arguments.take(source_indices).flatten(), strict=True))

    _, feature_indices, counts = np.unique(
        hash_rows(slots, fields["filler"]), return_inverse=True, return_counts=True
    )
    is_variant = rng.random(size) < _VARIANT_FRACTION / counts[feature_indices]
    numbers = pa.array(rng.zipf(_VARIANT_EXPONENT, size) - 1)
    has_suffix = pc.and_(is_variant, pc.greater(numbers, 0))
    suffixes = pc.if_else(has_suffix, numbers.cast(pa.string()), "")
    fields["filler"] = pc.binary_join_element_wise(fields["filler"], suffixes, "")
    values = pa.StructArray.from_arrays(list(fields.values()), list(fields))
    column_index = table.column_names.index("args")
    return table.set_column(column_index, "args", pa.ListArray.from_arrays(args.offsets, values))


def _generate_instances(
    row_count: int,
    feature_count: int,
    max_count: int,
    rng: np.random.Generator,
    verb_count: int = 7_000,
) -> pa.Table:
    def draw_zipfian(size: int, value_count: int) -> np.ndarray:
        return np.exp(rng.random(size) * np.log(value_count + 1)).astype(np.int64) - 1

    def format_names(prefix: str, numbers: np.ndarray) -> pa.Array:
        return pc.binary_join_element_wise(prefix, pa.array(numbers).cast(pa.string()), "")

    verbs = draw_zipfian(row_count, verb_count)
    topics = (verbs * 131 + draw_zipfian(row_count, 6) * 37) % 300
    offsets = compute_offsets(rng.choice([1, 2, 3, 4], row_count, p=[0.4, 0.42, 0.14, 0.04]))
    topics = np.repeat(topics, np.diff(offsets))
    ranks = draw_zipfian(len(topics), feature_count)
    features = (ranks + topics * (feature_count // 300)) % feature_count
    values = pa.StructArray.from_arrays(
        [pa.array(_SLOTS).take(features % len(_SLOTS)), format_names("n", features // len(_SLOTS))],
        ["slot", "filler"],
    )
    counts = np.minimum(10 / (1 - rng.random(row_count)) ** 1.2, max_count).astype(np.int64)
    args = pa.ListArray.from_arrays(offsets.astype(np.int32), values)
    return pa.table({"verb": format_names("v", verbs), "args": args, "count": counts})


def _extract_tables(name: str, tables: Iterable[pa.Table]) -> Path:
    if not Run(WORK_DIRECTORY / name).has_stage("extract"):
        directory = WORK_DIRECTORY / "tables"
        shutil.rmtree(directory, ignore_errors=True)
        directory.mkdir(parents=True)
        for index, table in enumerate(tables):
            pq.write_table(table, directory / f"{index:04d}.parquet")
        _extract_files(name, [directory])
        shutil.rmtree(directory)
    return WORK_DIRECTORY / name


def _extract_files(name: str, inputs: list[Path]) -> Path:
    options = ["--out", WORK_DIRECTORY / name, "--master", "none", "--overwrite"]
    run_process([*VERBSPARK, "extract", *inputs, *options])
    return WORK_DIRECTORY / name
