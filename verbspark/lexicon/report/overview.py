"""The data of the report's overview and changes pages. Paths are reduced to base names."""

from dataclasses import asdict
from typing import Any

import numpy as np
import pyarrow as pa

from verbspark import __version__
from verbspark.evaluation.formatting import SCORE_TITLES, format_score, format_seed_notes
from verbspark.lexicon.formatting import format_slot_title, get_base_name
from verbspark.lexicon.lexicon import Lexicon
from verbspark.run.changes import CHANGE_KINDS
from verbspark.run.status import compute_convergence

_MAX_LISTED_INPUTS = 40
_MAX_TRACE_POINTS = 200
_SENTENCE_KEYS = {"example", "examples", "counterexamples"}


def build_overview(lexicon: Lexicon) -> dict[str, Any]:
    """Return the counts, largest inputs, settings and convergence trace of `lexicon`."""
    stage_names = ("extract", "senses", lexicon.stage_name)
    manifests = {name: lexicon.run.require_stage(name) for name in stage_names}
    corpus, trace = manifests["extract"], manifests["senses"].get("trace") or []
    counts = {name: corpus[name] for name in ("sentences", "tokens", "instances", "rejected")}
    counts |= {"verbs": len(lexicon), "senses": len(lexicon.senses)}
    counts |= {"classes": len(lexicon.classes), "files": len(corpus["inputs"])}
    inputs = sorted(corpus["inputs"], key=lambda entry: -entry["instances"])
    slot_names = lexicon.sketches.counts.slot_names.to_pylist()
    point_count = min(len(trace), _MAX_TRACE_POINTS)
    trace_indices = np.unique(np.linspace(0, len(trace) - 1, point_count, dtype=int))
    return {
        "name": get_base_name(lexicon.run),
        "version": __version__,
        "model_id": lexicon.model_id,
        "counts": counts,
        "formats": sorted({entry["format"] for entry in inputs if entry["format"]}),
        "inputs": [
            [get_base_name(entry["source"]), entry["sentences"], entry["instances"]]
            for entry in inputs[:_MAX_LISTED_INPUTS]
        ],
        "stages": [
            {
                "stage": name,
                "seconds": manifest["seconds"],
                "settings": [
                    [key, _format_setting(value)] for key, value in manifest["settings"].items()
                ],
            }
            for name, manifest in manifests.items()
        ],
        "trace": [[trace[i]["sweeps"], trace[i]["log_likelihood"]] for i in trace_indices],
        "convergence": compute_convergence(trace) if len(trace) > 1 else None,
        "continues": _describe_predecessor(manifests["senses"]),
        "is_sample": (lexicon.run.read_manifest("lines") or {}).get("is_sample", False),
        "slot_titles": {slot: format_slot_title(slot) for slot in slot_names},
    }


def build_score_table(result: dict[str, Any]) -> dict[str, Any]:
    """Tabulate the scores and baselines in `result`, which `evaluate_run` returned."""
    systems = {"this model": result["scores"], **result["baselines"]}
    caption = (
        f"{result['tokens']:,} tokens of {result['verbs']:,} verbs. Sense F1 and class F1 reward "
        "doing nothing, so read each score against the baselines below it."
    )
    return {
        "title": f"Scores on {get_base_name(result['gold'])}",
        "caption": " ".join([caption, *format_seed_notes(result)]),
        "headings": ["", *SCORE_TITLES.values()],
        "rows": [
            [name, *(format_score(scores[key]) for key in SCORE_TITLES)]
            for name, scores in systems.items()
        ],
    }


def build_change_tables(changes: pa.Table, labels: dict[str, str]) -> list[dict[str, Any]]:
    """Return the `changes` of each kind since the run given to --from, with `labels` by sense."""
    rows = [row | {"label": labels.get(row["sense"])} for row in changes.to_pylist()]
    return [
        {"change": kind, "rows": [row for row in rows if row["change"] == kind]}
        for kind in CHANGE_KINDS
    ]


def describe_edits(lexicon: Lexicon, *, include_examples: bool) -> list[dict[str, Any]]:
    """Return the edits of `lexicon`. Without `include_examples`, they have no sentence."""
    edits = [asdict(edit) for edit in lexicon.edits]
    for edit in () if include_examples else edits:
        if sentence_keys := edit["entry"].keys() & _SENTENCE_KEYS:
            edit["entry"] |= dict.fromkeys(sentence_keys, "…")
            edit["reason"] = edit["reason"] and "see `verbspark status`"  # it may quote a sentence
    return edits


def _describe_predecessor(manifest: dict[str, Any]) -> dict[str, Any] | None:
    if not (predecessor := manifest.get("continues")):
        return None
    return {
        "name": get_base_name(predecessor["run"]),
        "instances_keeping_id": predecessor.get("instances_keeping_id"),
    }


def _format_setting(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(map(_format_setting, value))
    if isinstance(value, dict):
        return ", ".join(f"{key} → {item}" for key, item in value.items())
    if isinstance(value, str):
        return get_base_name(value)
    return "" if value is None else str(value).lower()
