"""Format entries as terminal lines. Control characters from the corpus are always replaced."""

import json
import os
import shutil
import sys
import textwrap
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import Any

from verbspark.base.plurals import format_count
from verbspark.base.terminal_text import BOLD_END, BOLD_START, sanitize_text
from verbspark.lexicon.entries import (
    Edit,
    Example,
    Frame,
    Sense,
    Slot,
    Use,
    Verb,
    VerbClass,
    build_entry,
)
from verbspark.lexicon.formatting import format_slot_title
from verbspark.lexicon.headwords import Headword
from verbspark.lexicon.lexicon import Lexicon
from verbspark.lexicon.tables import EXAMPLE_TYPE

_HEADING_WIDTH = 18


def format_bold(text: str) -> str:
    """Sanitise `text`, and mark it as bold for `print_text` if the terminal allows that."""
    is_plain = os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb"
    text = sanitize_text(text)
    return BOLD_START + text + BOLD_END if sys.stdout.isatty() and not is_plain else text


def format_percent(share: float) -> str:
    """Round `share` to a percentage, with `<1%` for a positive one that rounds to 0."""
    return "<1%" if 0 < share < 0.005 else f"{share:.0%}"


def format_field(heading: str, text: str) -> Iterator[str]:
    """Yield `heading` and `text`, wrapped to the terminal, or nothing if `text` is empty."""
    yield from textwrap.wrap(
        sanitize_text(text),
        max(shutil.get_terminal_size((110, 24)).columns, 60),
        initial_indent=f"  {sanitize_text(heading):<{_HEADING_WIDTH - 3}} ",
        subsequent_indent=" " * _HEADING_WIDTH,
        break_on_hyphens=False,
    )


def format_example(example: Example) -> str:
    """Return the text of `example` with its *verb* and [arguments] marked, and its source."""
    delimiters = {(span.start, span.end): ("[", "]") for span in example.args}
    delimiters[example.start, example.end] = ("*", "*")
    segments, offset = [], 0
    for (start, end), (opening, closing) in sorted(delimiters.items()):
        if offset <= start < end:
            segments += [example.text[offset:start], opening, example.text[start:end], closing]
            offset = end
    return f"{''.join(segments)}{example.text[offset:]}  ({_format_source(example)})"


def _format_source(example: Example) -> str:
    count_suffix = f", {example.count:,} times" if example.count > 1 else ""
    return f"{example.source}, {example.sentence or example.position}{count_suffix}"


def _format_sketch(
    frames: Sequence[Frame], slots: Sequence[Slot], instance_count: int, max_fillers: int
) -> Iterator[str]:
    frame_texts = (
        f"{frame.frame} {format_percent(frame.count / instance_count)}"
        for frame in frames[: max_fillers // 2]
    )
    yield from format_field("frames", "; ".join(frame_texts))
    # A slot whose only filler is <ccomp> duplicates the frames.
    slots = [slot for slot in slots if any(filler.filler != "<ccomp>" for filler in slot.fillers)]
    for slot in slots[: max_fillers // 2]:
        fillers = (f"{filler.filler} {filler.count:,}" for filler in slot.fillers[:max_fillers])
        yield from format_field(slot.title, ", ".join(fillers))


def _format_annotations(entry: Sense | VerbClass) -> Iterator[str]:
    yield from format_field("definition", entry.definition or "")
    yield from format_field("edited", ", ".join(entry.edits))


def format_sense(sense: Sense, *, max_fillers: int = 8) -> Iterator[str]:
    """Yield the lines of `sense`. Frames, slots and examples scale with `max_fillers` per slot."""
    size = f"{format_percent(sense.share)}, {format_count(sense.count, 'instance')}"
    yield f"{format_bold(sense.sense)}  {format_bold(sense.label)}  ({size})"
    yield from _format_annotations(sense)
    yield from _format_sketch(sense.frames, sense.slots, sense.count, max_fillers)
    if sense.verb_class is not None:
        class_mates = ", ".join(sense.class_mates) or "no other verb"
        yield from format_field("class", f"{sense.verb_class}: {class_mates}")
    yield from format_field("nearest", ", ".join(neighbour.sense for neighbour in sense.neighbours))
    for index, example in enumerate(sense.examples[: max_fillers // 3]):
        yield from format_field("" if index else "examples", format_example(example))


def format_verb(verb: Verb, max_senses: int | None) -> Iterator[str]:
    """Yield the lines of `verb`, with up to `max_senses` senses (None: all)."""
    size = f"{format_count(verb.count, 'instance')}, {format_count(len(verb.senses), 'sense')}"
    yield f"{format_bold(verb.verb)}: {size}"
    for sense in verb.senses[:max_senses]:
        yield ""
        yield from format_sense(sense)
    if omitted := verb.senses[len(verb.senses[:max_senses]) :]:
        share = format_percent(sum(sense.count for sense in omitted) / verb.count)
        omitted_size = format_count(len(omitted), "more sense")
        yield f"\n{omitted_size} with {share} of the instances: see --all"


def format_class(
    entry: VerbClass, verbnet_class: str | None, max_members: int | None
) -> Iterator[str]:
    """Yield the lines of `entry`, with its nearest `verbnet_class` and up to `max_members`."""
    size = f"{format_count(len(entry.members), 'sense')}, {format_count(entry.count, 'instance')}"
    yield f"{format_bold(entry.verb_class)}  {format_bold(entry.label)}  ({size})"
    yield from _format_annotations(entry)
    yield from _format_sketch(entry.frames, entry.slots, entry.count, 12)
    yield from format_field("near in VerbNet", verbnet_class or "")
    yield ""
    for member in entry.members[:max_members]:
        yield from format_field(member.sense, f"{member.label}  ({member.count:,})")
    if omitted_count := len(entry.members) - len(entry.members[:max_members]):
        yield f"\n{format_count(omitted_count, 'more sense')}: see --all"


def format_uses(filler: str, uses: Iterable[Use], max_count: int | None) -> Iterator[str]:
    """Yield the `uses` of `filler`: up to `max_count` slots and senses per slot (None: all)."""
    yield f"Senses that take {format_bold(filler)}"
    slots = [(slot, list(group)) for slot, group in groupby(uses, lambda use: use.slot)]
    for slot, slot_uses in slots[:max_count]:
        texts = [f"{use.sense} {use.count:,}" for use in slot_uses[:max_count]]
        if omitted_count := len(slot_uses) - len(texts):
            texts.append(f"and {omitted_count:,} more: see --all")
        yield from format_field(format_slot_title(slot), ", ".join(texts))
    if omitted_count := len(slots) - len(slots[:max_count]):
        yield f"\n{format_count(omitted_count, 'more slot')}: see --all"


def format_other_headwords(text: str, headwords: Sequence[Headword]) -> Iterator[str]:
    """Yield a line with the further `headwords` that `text` can mean, if there are any."""
    if names := ", ".join(headword.name for headword in headwords):
        yield "\n" + sanitize_text(f"{text.strip()!r} can also mean: {names}")


def format_edits(edits: Sequence[Edit]) -> Iterator[str]:
    """Yield each of `edits` with its number, and the reason if it no longer applies."""
    if not edits:
        yield "no edits"
    for edit in edits:
        values = (f"{key} = {json.dumps(v, ensure_ascii=False)}" for key, v in edit.entry.items())
        yield sanitize_text(f"{edit.number:>4}  [[{edit.kind}]]  {', '.join(values)}")
        if edit.reason:
            yield sanitize_text(f"      no longer applies: {edit.reason}")


def format_summary(lexicon: Lexicon) -> str:
    """Return the line that precedes the overview of `lexicon`."""
    size = f"{format_count(len(lexicon), 'verb')}, {format_count(len(lexicon.senses), 'sense')}"
    return f"{size}, {format_count(len(lexicon.classes), 'class', 'es')}. The commonest verbs:"


def format_overview(verbs: Iterable[Verb], max_senses: int | None) -> Iterator[str]:
    """Yield a line for each of the first `max_senses` senses (None: all) of each of `verbs`."""
    for verb in verbs:
        yield f"\n{format_bold(verb.verb)} ({verb.count:,})"
        for sense in verb.senses[:max_senses]:
            class_mates = f"; like {', '.join(sense.class_mates[:3])}" if sense.class_mates else ""
            yield sanitize_text(f"  {format_percent(sense.share):>4}  {sense.label}{class_mates}")


def format_comparison(comparison: dict[str, Any]) -> Iterator[str]:
    """Yield the lines of `comparison`, a result of `compare_corpora`."""
    names, verb = comparison["names"], comparison["verb"]
    first_count, second_count = comparison["instances"]
    first_size = format_count(first_count, "instance") + (f" of {verb}" if verb else "")
    yield sanitize_text(f"{names[0]} has {first_size}, and {names[1]} {second_count:,}.")
    for category in ("verbs", "senses", "frames", "fillers")[bool(verb) :]:
        for side, items in enumerate(comparison[category]):
            yield "\n" + format_bold(f"{category.capitalize()} distinctive of {names[side]}")
            yield from format_field("", "" if items else "none")
            for item in items:
                shares = [f"{100 * share:.3g}%" for share in item["shares"]]
                name = f"{item['name']}  {item['label']}" if "label" in item else item["name"]
                yield sanitize_text(f"  {name}  ({shares[side]} against {shares[1 - side]})")
                for example in item["examples"]:
                    yield from format_field("", format_example(build_entry(Example, example)))


def format_labelled_instances(rows: Sequence[dict[str, Any]]) -> Iterator[str]:
    """Yield the lines of `rows`: labelled instances, each with its sense's `label`."""
    if not rows:
        yield "no verbs"
    for row in rows:
        arguments = ", ".join(f"{arg['slot']}:{arg['filler']}" for arg in row["args"])
        yield f"{format_bold(row['form'])}  {sanitize_text(arguments)}".rstrip()
        if row["sense"] is None:
            yield from format_field("sense", f"none: the lexicon has no verb {row['verb']!r}")
        else:
            probability = f"probability {row['probability']:.2f}"
            yield from format_field("sense", f"{row['sense']}  {row['label']}  ({probability})")
            yield from format_field("class", row["verb_class"] or "")


def format_concordance(senses: Sequence[dict[str, Any]], omitted_count: int) -> Iterator[str]:
    """Yield the lines of `senses`, from `Concordance.nest_lines`, and note `omitted_count` more."""
    if not senses:
        yield "no line matches"
    for index, sense in enumerate(senses):
        title = f"{format_bold(sense['sense'])}  {format_bold(sense['label'])}"
        size = f"{len(sense['examples']):,} of {format_count(sense['matches'], 'matching line')}"
        yield "\n" * bool(index) + f"{title}  ({format_count(sense['count'], 'instance')}; {size})"
        rows = ({name: row[name] for name in EXAMPLE_TYPE.names} for row in sense["examples"])
        yield from _align_examples(build_entry(Example, row) for row in rows)
    if omitted_count:
        yield f"\n{format_count(omitted_count, 'more sense')}: see --all"


def _align_examples(examples: Iterable[Example]) -> Iterator[str]:
    """Yield a keyword-in-context line for each of `examples`, aligned on the verb."""
    context_width = max(shutil.get_terminal_size((140, 24)).columns - 50, 50) // 2
    for example in examples:
        text = sanitize_text(example.text)
        verb = text[example.start : example.end]
        left_context = _fit_to_width(text[: example.start][::-1], context_width)[::-1]
        right_context = _fit_to_width(text[example.end :], context_width + 8 - len(verb))
        source = sanitize_text(_format_source(example))
        yield f"{left_context} {format_bold(verb)} {right_context}  {source}"


def _fit_to_width(text: str, width: int) -> str:
    """Truncate or pad `text` to `width` terminal columns."""
    for index, character in enumerate(text):
        is_wide = unicodedata.east_asian_width(character) in "WF"
        character_width = 0 if unicodedata.combining(character) else 1 + is_wide
        if character_width > width:
            return text[:index] + " " * width
        width -= character_width
    return text + " " * width
