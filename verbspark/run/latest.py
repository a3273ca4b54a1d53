"""Select the run that --from continues, when it names a directory of runs."""

import logging
import posixpath

from verbspark.base.errors import UsageError, VerbsparkError
from verbspark.run.directory import Run
from verbspark.runtime.external_files import is_directory
from verbspark.runtime.store import METADATA_DIRECTORY

log = logging.getLogger(__name__)


def find_previous_run(location: str, new_run: Run) -> Run | None:
    """Return the run at `location`, or else the latest finished run in it other than `new_run`.

    Return None if there is none. A `new_run` that has had senses keeps its own predecessor.
    """
    if not location:
        raise UsageError("--from is empty: expected a run, or a directory of runs")
    parent = Run(location)
    children = parent.directory.list_children()
    if METADATA_DIRECTORY in children or parent.directory.is_same(new_run.directory):
        return parent
    names = sorted(name for name in children if name[0] not in "._")
    runs = [Run(parent.directory / name) for name in names if children[name] is None]
    manifests = {
        run: manifest
        for run in runs
        if not run.directory.is_same(new_run.directory)
        and (manifest := run.read_manifest("senses"))
    }
    # A mistyped path must not silently give new ids. The first job creates its directory of runs.
    is_own_parent = (parent.directory / posixpath.basename(str(new_run))).is_same(new_run.directory)
    if not (manifests or is_own_parent):
        has_only_runs = len(runs) == len(names) and all(map(_has_metadata, runs))
        if not (has_only_runs and is_directory(location)):
            raise VerbsparkError(
                f"{parent} holds no finished stage of a verbspark run, and no runs. To start a "
                "directory of runs, --out must be directly in it"
            )
    runs = sorted(manifests, key=lambda run: manifests[run]["finished"], reverse=True)
    if own_manifest := new_run.read_manifest("senses"):  # stale if --overwrite was interrupted
        model_id = own_manifest.get("continues", {}).get("model_id")
        finished_runs = (run for run in runs if run.has_stage("classes"))
        return next(
            (r for r in finished_runs if r.require_stage("classes")["model_id"] == model_id), None
        )
    for run in runs:
        if run.has_stage("classes"):
            log.info("--from: continuing %s", run)
            return run
        log.warning("--from: skipped %s, whose classes are unfinished or stale", run)
    for run in runs:
        if "continues" in manifests[run] or run.read_manifest("classes"):
            raise VerbsparkError(
                f"{parent} has no finished run, and a cold start would lose the ids of {run}: "
                "finish that run, or omit --from"
            )
    log.warning("--from: %s has no earlier finished run, so all ids will be new", parent)
    return None


def _has_metadata(run: Run) -> bool:
    return METADATA_DIRECTORY in run.directory.list_children()
