"""The state of each stage of a run, or of a directory of labels."""

from collections.abc import Iterator
from typing import Any

from verbspark.base.errors import DamagedFileError, VerbsparkError
from verbspark.base.options import format_flag
from verbspark.run.ledgers import list_ledgers, read_ledger
from verbspark.runtime.store import StageManifest, Store
from verbspark.senses.registry import list_unused_stages

# Sampling has converged if the last quarter of its sweeps gained at most this fraction.
_CONVERGENCE_TOLERANCE = 0.001
_COUNT_KEYS = ("sentences", "instances", "rejected", "verbs", "features", "senses", "classes")
_MAX_LISTED = 5


def get_status(store: Store, *, read_all: bool = False) -> dict[str, Any]:
    """Return each manifest in `store` with its `state`: finished, stale, damaged or unfinished.

    A stage that only another kind of sense model reads has just the state `unused`. `read_all` is
    as in `Store.find_damaged_files`.
    """
    manifests, sweep_counts = store.read_manifests(), store.list_unfinished_stages()
    stages = {name: _describe_stage(store, m, read_all) for name, m in manifests.items()}
    for name, sweeps in sweep_counts.items():
        stages.setdefault(name, {"state": "unfinished", "checkpoint_sweeps": sweeps})
    if "senses" in manifests and "senses" not in sweep_counts:
        unused_names = list_unused_stages(manifests["senses"]["settings"]["sense_model"])
        stages |= {name: {"state": "unused"} for name in unused_names & stages.keys()}
    if not stages:
        raise VerbsparkError(f"{store} holds no stage of a verbspark run")
    return {"run": str(store), "stages": stages}


def check_status(store: Store, status: dict[str, Any], *, require_finished: bool) -> None:
    """Raise if `store` is damaged or, with `require_finished`, `status` has any other defect."""
    for name in sorted({*list_ledgers(store), *status["stages"]}):
        read_ledger(store, name)  # verifies it
    for stage in status["stages"].values():
        for name in stage.get("damaged_files", []):
            raise DamagedFileError(f"{status['run']}/{name}", "missing or altered")
    defects = [
        f"'{name}' is {stage['state']}"
        for name, stage in status["stages"].items()
        if stage["state"] not in ("finished", "unused")
    ]
    if require_finished and defects:
        raise VerbsparkError(f"in {status['run']}, {'; '.join(defects)}")


def compute_convergence(trace: list[dict[str, Any]]) -> dict[str, Any]:
    """Return the last log likelihood in `trace`, and its gain in the last quarter of the sweeps."""
    last = trace[-1]
    earlier = [row for row in trace if row["sweeps"] <= 0.75 * last["sweeps"]][-1]
    gain = last["log_likelihood"] - earlier["log_likelihood"]
    max_gain = _CONVERGENCE_TOLERANCE * abs(last["log_likelihood"])
    return {
        "sweeps": last["sweeps"],
        "log_likelihood": last["log_likelihood"],
        "since_sweep": earlier["sweeps"],
        "gain": round(gain, 6),
        "levelled_off": earlier is not last and gain <= max_gain,
    }


def _describe_stage(store: Store, manifest: StageManifest, read_all: bool) -> dict[str, Any]:
    damaged_files = store.find_damaged_files(manifest, read_all=read_all)
    state = "stale" if store.is_stale(manifest) else "damaged" if damaged_files else "finished"
    description = {"state": state, **manifest, "damaged_files": damaged_files}
    if manifest.get("trace"):
        description["convergence"] = compute_convergence(manifest["trace"])
    rejected_table = manifest.get("rejected_table")  # the `words` stages store only a count
    if rejected_table and manifest.get("rejected") and rejected_table not in damaged_files:
        rows = store.directory.read_table(rejected_table)
        description["first_rejected"] = rows.slice(0, _MAX_LISTED).to_pylist()
    return description


def format_status(status: dict[str, Any]) -> Iterator[str]:
    """Yield lines for a `status` from `get_status`."""
    yield status["run"]
    for name, stage in status["stages"].items():
        yield ""
        if stage["state"] == "unused":
            yield f"{name}: unused by this run's sense model. Its directory can be deleted"
            continue
        if stage["state"] == "unfinished":
            sweeps = stage["checkpoint_sweeps"]
            checkpoint = f", with a checkpoint after {sweeps} sweeps" if sweeps else ""
            yield f"{name}: unfinished{checkpoint}. Unless its job is still running, run it again"
            continue
        yield f"{name}: {stage['state']}, {stage['finished'][:19]} UTC, {stage['seconds']:.1f} s"
        yield from (f"  {label:<12}{text}" for label, text in _format_details(stage) if text)


def _format_details(stage: dict[str, Any]) -> Iterator[tuple[str, str]]:
    count_keys = [key for key in _COUNT_KEYS if isinstance(stage.get(key), int)]
    yield "counts", ", ".join(f"{stage[key]:,} {key}" for key in count_keys)
    dropped = stage.get("dropped", {}).items()
    yield "cut off", ", ".join(f"{n:,} {name.replace('_', ' ')}" for name, n in dropped if n)
    settings = [item for item in stage["settings"].items() if item[1] not in (None, [], {})]
    yield "settings", " ".join(f"{format_flag(name)}={value}" for name, value in settings)
    yield "continues", stage.get("continues", {}).get("run", "")
    for number, reason in stage.get("unapplied_edits", {}).items():
        yield f"edit {number}", f"no longer applies: {reason}"
    inputs = stage.get("inputs", [])
    for entry in inputs[:_MAX_LISTED]:
        instances = f", {entry['instances']:,} instances" if "instances" in entry else ""
        details = f" ({entry['format']}{instances})" if "format" in entry else ""
        yield "input", entry["source"] + details
    if len(inputs) > _MAX_LISTED:
        yield "input", f"and {len(inputs) - _MAX_LISTED:,} more, which --json lists"
    for row in stage.get("first_rejected", []):
        yield "rejected", f"{row['source']}:{row['line']}: {row['reason']}"
    for name in stage["damaged_files"][:_MAX_LISTED]:
        yield "damaged", name
    if convergence := stage.get("convergence"):
        verdict = "levelled off" if convergence["levelled_off"] else "may gain from more --sweeps"
        yield (
            "sampling",
            f"log likelihood {convergence['log_likelihood']:.4f} after {convergence['sweeps']} "
            f"sweeps, {convergence['gain']:+.4f} since sweep {convergence['since_sweep']}: "
            f"{verdict}",
        )
