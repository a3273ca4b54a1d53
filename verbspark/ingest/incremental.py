"""Reuse the output of an earlier `extract` or `assign` for the input files that are unchanged."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from verbspark import __version__
from verbspark.corpus.annotator_ids import ANNOTATOR_OPTIONS, get_annotator_ids
from verbspark.corpus.settings import TABLE_FORMATS, CorpusSettings
from verbspark.ingest.input_changes import InputChange, compare_inputs
from verbspark.ingest.listing import CorpusFile
from verbspark.ingest.read_results import ReadResult
from verbspark.run.instance_files import read_instance_file, serialize_instances
from verbspark.run.instances import BYTES_PER_TASK
from verbspark.runtime.engine import Broadcast, Engine, OutputFile
from verbspark.runtime.storage import Directory
from verbspark.runtime.store import STAGING_SUFFIX, StageManifest, Store, compute_digest

log = logging.getLogger(__name__)


def find_reusable_results(
    engine: Engine,
    store: Store,
    stage: str,
    files: Sequence[CorpusFile],
    settings: CorpusSettings,
    *,
    keeps_keys: bool = False,
) -> list[ReadResult]:
    """Return the results that `stage` in `store` recorded for the unchanged `files`.

    There are none if `settings` invalidates its output. `keeps_keys` is as in `write_instances`.
    """
    manifest = store.require_stage(stage)
    reason, changes = _get_invalidation_reason(manifest, settings), {}
    if not reason:
        changes = compare_inputs(engine, manifest["inputs"], files, settings)
        has_tables = any(entry["format"] in TABLE_FORMATS for entry in manifest["inputs"])
        if keeps_keys and has_tables and set(changes.values()) - {InputChange.ADDED}:
            reason = "the `source` of an instance table's rows does not identify their input file"
    if reason:
        log.info("%s: reading every file again, since %s", stage, reason)
        return []
    unchanged_entries = [entry for entry in manifest["inputs"] if entry["source"] not in changes]
    log.info(
        "%s: %s files unchanged since %s, %s to read, %s dropped",
        stage,
        len(unchanged_entries),
        store,
        len(files) - len(unchanged_entries),
        sum(change is InputChange.REMOVED for change in changes.values()),
    )
    rejections = defaultdict(list)
    for row in store.directory.read_table(manifest["rejected_table"]).to_pylist():
        rejections[row["source"]].append(row)
    return [
        ReadResult.from_manifest_entry(entry, rejections[entry["source"]])
        for entry in unchanged_entries
    ]


def copy_instances(
    engine: Engine,
    store: Store,
    stage: str,
    results: Sequence[ReadResult],
    output_directory: Directory,
) -> None:
    """Stage the instances of `results`, from `stage` in `store`, in `output_directory`."""
    if not any(result.report.instances for result in results):
        return
    manifest = store.require_stage(stage)
    sizes = {n: size for n, size in manifest["files"].items() if n != manifest["rejected_table"]}
    dropped_sources = {entry["source"] for entry in manifest["inputs"]}
    dropped_sources -= {result.source for result in results}
    file_indices = {name: index for index, name in enumerate(sizes)}
    copy_plan = engine.broadcast((file_indices, pa.array(sorted(dropped_sources), pa.string())))
    name_groups = engine.group_into_tasks(list(sizes), list(sizes.values()), BYTES_PER_TASK)
    files = engine.read_files(store.directory, name_groups)
    engine.write_files(files.map_partitions(partial(_copy_files, copy_plan)), output_directory)


def _get_invalidation_reason(manifest: StageManifest, settings: CorpusSettings) -> str | None:
    if manifest["version"] != __version__:
        return f"verbspark {manifest['version']} extracted the previous instances"
    old_settings = manifest["settings"]
    if compute_digest(old_settings) != compute_digest(old_settings | settings.to_dict()):
        return "the corpus settings have changed"
    annotator_ids = get_annotator_ids(settings)
    for key, option in ANNOTATOR_OPTIONS.items():
        if manifest.get(key) != annotator_ids.get(key):
            return f"the model of {option} {'has' if key in manifest else 'may have'} changed"
    if settings.drop_repeats:
        return "--drop-repeats makes each file's instances depend on the others"
    return None


def _copy_files(
    copy_plan: Broadcast, _: int, files: Iterator[tuple[str, Any]]
) -> Iterator[OutputFile]:
    file_indices, dropped_sources = copy_plan.value
    for name, file in files:
        output_name = f"part-carried-{file_indices[name]:06d}.parquet{STAGING_SUFFIX}"
        sources = pq.ParquetFile(file, read_dictionary=["source"]).read(["source"])["source"]
        keep_mask = pc.invert(pc.is_in(sources, dropped_sources))
        if pc.all(keep_mask).as_py():
            file.seek(0)
            yield OutputFile(output_name, file.read_buffer())
        elif pc.any(keep_mask).as_py():
            table = pa.Table.from_batches(read_instance_file(file, None))
            yield OutputFile(output_name, serialize_instances(table.filter(keep_mask)))
