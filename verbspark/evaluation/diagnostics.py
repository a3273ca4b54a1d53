"""Diagnostics of a run's sense model, which need no gold labels. Its kind computes them."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import pyarrow as pa

from verbspark.base.errors import UsageError
from verbspark.corpus.reading import read_instances
from verbspark.corpus.report import ReadReport, check_rejections
from verbspark.corpus.settings import CorpusSettings
from verbspark.ingest.listing import list_corpus
from verbspark.ingest.transport import ByteStream, stream_corpus
from verbspark.run.directory import Run
from verbspark.run.instances import Instances
from verbspark.run.model_storage import get_model_kind, load_model
from verbspark.runtime.engine import Engine


def diagnose_run(engine: Engine, run: Run, held_out_inputs: Sequence[str] = ()) -> dict[str, Any]:
    """Return the diagnostics of `run` and its fit to `held_out_inputs`, as in `diagnose --json`."""
    run = run.to_induced()
    manifest = run.require_stage("senses")
    map_held_out = partial(_map_held_out, engine, run, held_out_inputs) if held_out_inputs else None
    return {"run": str(run)} | get_model_kind(run).compute_diagnostics(
        load_model(run), Instances(engine, run), manifest, map_held_out
    )


def _map_held_out(
    engine: Engine, run: Run, inputs: Sequence[str], map_batch: Callable[[pa.RecordBatch], Any]
) -> list[Any]:
    """Read `inputs` with the extraction rules of `run`, and apply `map_batch` to each batch."""
    settings = CorpusSettings.from_mapping(run.get_extraction_rules())
    files = list_corpus(inputs)
    training_sources = {entry["source"] for entry in run.require_stage("extract")["inputs"]}
    for file in files:
        if file.source in training_sources:
            raise UsageError(f"{file.source} is not held out: {run} was trained on it")
    map_streams = partial(_map_streams, map_batch, settings)
    outputs = stream_corpus(engine, files, settings).map_partitions(map_streams).collect()
    check_rejections([report for report, _ in outputs], settings)
    return [result for _, results in outputs for result in results]


def _map_streams(
    map_batch: Callable[[pa.RecordBatch], Any],
    settings: CorpusSettings,
    _: int,
    streams: Iterator[ByteStream],
) -> Iterator[tuple[ReadReport, list[Any]]]:
    for stream in streams:
        report = ReadReport()
        batches = read_instances(stream, stream.source, settings, report, stream.split)
        yield report, list(map(map_batch, batches))
