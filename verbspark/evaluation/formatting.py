"""Format scores as text for a terminal."""

from typing import Any

from verbspark.base.plurals import format_count
from verbspark.base.text_tables import align_columns

SCORE_TITLES = {
    "sense_f1": "sense F1",
    "class_f1": "class F1",
    "sense_ami": "sense AMI",
    "cross_verb_f1": "cross-verb F1",
}
_DETAIL_ROWS = {
    "senses, micro: mPU / iPU / F1": ("sense_mpu", "sense_ipu", "sense_f1"),
    "senses, macro: mPU / iPU / F1": ("sense_macro_mpu", "sense_macro_ipu", "sense_macro_f1"),
    "classes: mPU / iPU / F1": ("class_mpu", "class_ipu", "class_f1"),
    **{
        f"{title}: P / R / F1": (f"{prefix}_precision", f"{prefix}_recall", f"{prefix}_f1")
        for title, prefix in [
            ("senses, B-cubed", "sense_bcubed"),
            ("classes, B-cubed", "class_bcubed"),
            ("cross-verb", "cross_verb"),
        ]
    },
}


def format_score(score: float | None) -> str:
    return "-" if score is None else f"{score:.1f}"


def format_scores(result: dict[str, Any]) -> str:
    """Format the `result` of `evaluate_run` or `score_tokens`."""
    tokens = format_count(result["tokens"], "token")
    senses = format_count(result["senses"], "sense")
    verbs, ambiguous = (format_count(result[key], "verb") for key in ("verbs", "ambiguous_verbs"))
    gold, induced = _format_class_counts(result)
    lines = [
        f"{result['gold']}: {tokens} of {verbs} with {result['min_instances']} or more, in {gold}",
        f"Coverage: {result['coverage']:.1f}% of them labelled, with {senses} and {induced}. "
        f"AMI rests on {ambiguous}.",
    ]
    lines += format_seed_notes(result)
    if result["gold_coverage"] is not None:
        lines.append(f"The gold holds {result['gold_coverage']:.1f}% of its source's labels.")
    scores_by_system = {"model": result["scores"], **result["baselines"]}
    summary_rows = [
        [system, *(format_score(scores[key]) for key in SCORE_TITLES)]
        for system, scores in scores_by_system.items()
    ]
    if intervals := result.get("intervals"):
        bounds = (" to ".join(map(format_score, intervals[key] or [None])) for key in SCORE_TITLES)
        summary_rows.insert(1, ["  95% interval over verbs", *bounds])
    compared = list(scores_by_system.values())[:2]
    detail_rows = [
        [title, *(" / ".join(f"{format_score(scores[k]):>5}" for k in keys) for scores in compared)]
        for title, keys in _DETAIL_ROWS.items()
    ]
    tables = [
        [["", *SCORE_TITLES.values()], *summary_rows],
        [["", "model", "first baseline"], *detail_rows],
    ]
    return "\n\n".join(["\n".join(lines), *map(align_columns, tables)])


def format_type_scores(result: dict[str, Any]) -> str:
    """Format the `result` of `evaluate_types`."""
    gold, induced = _format_class_counts(result)
    heading = (
        f"{result['gold']}: {format_count(result['verbs'], 'verb')} in {gold}, at type level\n"
        f"Coverage: the run knows {result['coverage']:.1f}% of the gold's verbs, "
        f"and puts them in {induced}."
    )
    heading = "\n".join([heading, *format_seed_notes(result)])
    scores_by_system = {"model": result["scores"], **result["baselines"]}
    rows = [
        [system, *map(format_score, scores.values())] for system, scores in scores_by_system.items()
    ]
    header = ["", "mPU", "iPU", "F1", "B-cubed P", "B-cubed R", "B-cubed F1"]
    return f"{heading}\n\n{align_columns([header, *rows])}"


def format_seed_notes(result: dict[str, Any]) -> list[str]:
    """Return a sentence on the seed verbs that `result` excludes, or none if there are none."""
    if not (verb_count := result.get("excluded_seed_verbs")):
        return []
    return [f"Not scored: {format_count(verb_count, 'verb')} in the run's seeds."]


def _format_class_counts(result: dict[str, Any]) -> tuple[str, str]:
    gold = format_count(result["gold_classes"], "gold class", "es")
    return gold, format_count(result["classes"], "class", "es")
