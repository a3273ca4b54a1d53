"""The stage `report`, which writes RUN/report."""

import logging
from collections.abc import Sequence
from typing import Any

from verbspark.base.errors import UsageError
from verbspark.corpus.verbnet import read_members
from verbspark.lexicon.derived_stages import (
    store_comparison,
    store_derived_stages,
    store_suggestions,
)
from verbspark.lexicon.lexicon import Lexicon
from verbspark.lexicon.report.overview import build_score_table
from verbspark.lexicon.report.site import read_assets, write_site
from verbspark.lexicon.slurs import SlurList
from verbspark.lexicon.verbnet import find_nearest_verbnet_classes
from verbspark.run.directory import Run
from verbspark.run.inheritance import load_report_settings, save_report_settings
from verbspark.runtime.engine import Engine
from verbspark.runtime.store import StageSpec, compute_digest

_DEFAULT_SETTINGS = {"examples": 6, "lines": 2}
_MAX_SENTENCES = 100
_OPTIONAL_DEPENDENCIES = ["examples", "neighbours", "lines", "forms"]
_OPTIONAL_DEPENDENCIES += ["comparison", "suggestions", "words"]

log = logging.getLogger(__name__)


def prepare_report(engine: Engine, run: Run, previous: Run | None = None) -> Lexicon:
    """Store the parts of the report that do not depend on the classes, for `build_report`.

    The caller must hold the lock of `run`, and may run step 2 meanwhile.
    """
    lexicon = Lexicon(run, include_classes=False)
    store_derived_stages(engine, lexicon, SlurList.from_run(run), _load_settings(run), previous)
    return lexicon


def build_report(
    engine: Engine,
    run: Run,
    *,
    scores: Sequence[dict[str, Any]] | None = None,
    verbnet: str | None = None,
    examples: int | None = None,
    lines: int | None = None,
    slurs: SlurList | None = None,
    classes: str | None = None,
    comparison: dict[str, Any] | None = None,
    suggestions: list[dict[str, Any]] | None = None,
    previous: Run | None = None,
    prepared: Lexicon | None = None,
) -> str:
    """Write the report of `run`, unless it is up to date, and return the path of its index.html.

    `scores` are results of `evaluate_run`, `verbnet` is the path of VerbNet, `examples` is the
    maximum per sense and `lines` per filler, `classes` selects a named result of step 2, and
    `comparison` is a result of `compare_corpora`. If omitted, `examples`, `lines` and `slurs` keep
    their last values in `run` or its ancestors. `previous` is the run that `run` continues.
    `scores`, `verbnet`, `comparison` and `suggestions` are kept while the model is unchanged.
    `prepared`, the result of `prepare_report`, excludes `examples`, `lines` and `slurs`.
    """
    given = {"examples": examples, "lines": lines}
    given_settings = {name: value for name, value in given.items() if value is not None}
    for name, value in given_settings.items():
        if not 0 <= value <= _MAX_SENTENCES:
            raise UsageError(f"--{name} must be from 0 to {_MAX_SENTENCES}, not {value}")
    lexicon = Lexicon(run, classes)
    matches = (
        find_nearest_verbnet_classes(lexicon.senses, read_members(verbnet)) if verbnet else None
    )
    with run.acquire_lock():
        manifest = run.read_manifest("report") or {}
        settings = _resolve_settings(run, given_settings, slurs)
        slurs = SlurList.from_run(run)
        defaults = manifest if manifest.get("model_id") == lexicon.model_id else {}
        metadata = {
            "model_id": lexicon.model_id,
            "scores": [*map(build_score_table, scores)] if scores else defaults.get("scores", []),
            "verbnet": defaults.get("verbnet", {}) if matches is None else matches,
            "slurs": compute_digest(slurs.words),
            "vanished_labels": _read_vanished_labels(previous, lexicon)
            if previous
            else manifest.get("vanished_labels", {}),
        }
        if prepared is None:
            store_derived_stages(engine, lexicon, slurs, settings, previous)
        else:
            lexicon.reuse_sketches(prepared)
        store_comparison(run, comparison)
        if suggestions is not None:
            store_suggestions(run, suggestions)
        digest = compute_digest([metadata, read_assets()])
        spec = StageSpec(
            "report",
            directories=("report",),
            settings=settings,
            dependencies=[lexicon.stage_name, *filter(run.has_stage, _OPTIONAL_DEPENDENCIES)],
            fingerprint=digest,
            find_changes=lambda old: ["its content digest changed"] * (old["content"] != digest),
            overwrite=True,
        )
        if not run.is_up_to_date(spec):
            with run.write_stage(spec) as writer:
                write_site(writer, lexicon, metadata, classes, slurs, settings)
                writer.metadata |= metadata | {"content": digest}
    return f"{run}/report/index.html"


def _load_settings(run: Run) -> dict[str, int]:
    stored = load_report_settings(run)
    return {name: stored.get(name, value) for name, value in _DEFAULT_SETTINGS.items()}


def _resolve_settings(run: Run, counts: dict[str, int], slurs: SlurList | None) -> dict[str, int]:
    """Save the given `counts` and `slurs`, and return every count: given, inherited or default."""
    settings = _load_settings(run) | counts
    inherited = {n: v for n, v in settings.items() if n not in counts and v != _DEFAULT_SETTINGS[n]}
    for name, value in inherited.items():
        log.info("report: inherited --%s %d", name, value)
    if values := inherited | counts | ({"slurs": slurs.words} if slurs else {}):
        save_report_settings(run, values)
    return settings


def _read_vanished_labels(previous: Run, lexicon: Lexicon) -> dict[str, str]:
    """Return the labels of the senses of `previous` that `lexicon` lacks, by id."""
    old_lexicon = Lexicon(previous)
    old_ids, new_ids = (set(each.senses["sense"].to_pylist()) for each in (old_lexicon, lexicon))
    vanished_ids = sorted(old_ids - new_ids)
    return dict(zip(vanished_ids, old_lexicon.get_labels(vanished_ids), strict=True))
