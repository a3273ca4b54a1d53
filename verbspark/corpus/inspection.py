"""Read a sample from the start of a file and describe the result, for `verbspark inspect`."""

import dataclasses
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa

from verbspark.arrays import columns
from verbspark.base.terminal_text import sanitize_text
from verbspark.corpus import schemes
from verbspark.corpus.arguments import find_arguments
from verbspark.corpus.detection import describe_unparsed
from verbspark.corpus.extraction import extract_instances
from verbspark.corpus.files import list_sources
from verbspark.corpus.learned_rules import Evidence, apply_learned_rules
from verbspark.corpus.reading import iterate_instances, iterate_sentences, open_file
from verbspark.corpus.report import ReadReport, check_rejections
from verbspark.corpus.sentence_text import build_sentence_texts
from verbspark.corpus.sentences import Sentences
from verbspark.corpus.settings import TABLE_FORMATS, TEXT_FORMATS, CorpusSettings
from verbspark.runtime.locations import to_local_path
from verbspark.text_io.streams import read_file_chunks

_SAMPLE_SENTENCES = 200
_MAX_PRINTED_REJECTIONS = 10
# For larger samples, these readers load a model or a compiled function, which is slow.
_SLOW_START_FORMATS = (*TEXT_FORMATS, "verbargs", "agiga", "corenlp-xml")
# These roles fill no slot, but determine a verb's lemma, particle or voice.
_VERB_FEATURE_ROLES = (
    schemes.PARTICLE,
    schemes.PREFIX,
    schemes.LIGHT_VERB,
    schemes.PASSIVE_AUXILIARY,
)


@dataclass
class Inspection:
    """The result of `inspect_file`. The field names are the keys of `inspect --json`."""

    source: str
    report: ReadReport = field(default_factory=ReadReport)
    sentences: list[dict[str, Any]] = field(default_factory=list)
    ignored: dict[str, int] = field(default_factory=dict)  # unused dependents of verbs, by label

    def check_readable(self, settings: CorpusSettings) -> None:
        """Apply `settings.max_rejected` if no sentence was accepted."""
        if not self.report.sentences:
            check_rejections([self.report], settings)


def inspect_file(path: str, settings: CorpusSettings, sentence_count: int) -> Inspection:
    """Read a sample of the first file at `path`, and list its first `sentence_count` sentences."""
    source = list_sources(path)[0]
    inspection, ignored_counts = Inspection(source), Counter[str]()
    report = inspection.report
    chunks, is_local = read_file_chunks(source), to_local_path(source) is not None
    chunks, context = open_file(chunks, source, settings, report, is_local=is_local)
    file_format = context.split.format
    if file_format in TEXT_FORMATS and settings.parser is None:
        return inspection
    sample_size = sentence_count
    if file_format not in _SLOW_START_FORMATS:
        sample_size = max(sentence_count, _SAMPLE_SENTENCES)
    context = context._replace(
        settings=dataclasses.replace(settings, limit=settings.limit or sample_size)
    )
    if file_format in TABLE_FORMATS:
        for batch in iterate_instances(chunks, context, report):
            inspection.sentences += [
                {
                    "position": row["position"],
                    "text": row["text"] or "",
                    "instances": [_summarize_instance(row)],
                }
                for row in batch[:sentence_count].to_pylist()
            ]
    else:
        evidence, batches = Evidence(), []
        for sentences in iterate_sentences(chunks, context, report):
            batches.append((sentences, batch := extract_instances(sentences, settings)))
            evidence.add_batch(batch)
        rules = evidence.learn_rules(settings.lemmas.values())
        for sentences, parsed_batch in batches:
            batch = apply_learned_rules(parsed_batch, rules)
            report.instances += len(batch)
            inspection.sentences += _summarize_sentences(sentences, batch, sentence_count)
            ignored_counts.update(_list_ignored_labels(sentences, settings))
    del inspection.sentences[sentence_count:]
    inspection.ignored = dict(ignored_counts.most_common())
    return inspection


def _summarize_sentences(
    sentences: Sentences, instances: pa.RecordBatch, sentence_count: int
) -> list[dict[str, Any]]:
    positions = sentences.positions[:sentence_count].tolist()
    texts = build_sentence_texts(sentences).to_pylist()
    summaries = {
        position: {"position": position, "text": text, "instances": []}
        for position, text in zip(positions, texts, strict=False)
    }
    for row in instances.filter(instances["position"].to_numpy() <= positions[-1]).to_pylist():
        summaries[row["position"]]["instances"].append(_summarize_instance(row))
    return list(summaries.values())


def _summarize_instance(row: dict[str, Any]) -> dict[str, Any]:
    args = [f"{argument['slot']}:{argument['filler']}" for argument in row["args"]]
    return {name: row[name] for name in ("verb", "particle", "voice", "count")} | {"args": args}


def _list_ignored_labels(sentences: Sentences, settings: CorpusSettings) -> list[str]:
    arguments = find_arguments(sentences, settings)
    is_used = columns.map_to_numpy(
        sentences.labels,
        lambda label: (
            schemes.get_role(label, settings.scheme, settings.slots) in _VERB_FEATURE_ROLES
        ),
        bool,
    )
    is_used[arguments.dependents] = is_used[arguments.nouns[arguments.nouns >= 0]] = True
    is_verb_child = np.isin(sentences.parents, arguments.verbs)
    return sentences.labels.filter(is_verb_child & ~is_used).to_pylist()


def format_inspection(inspection: Inspection) -> Iterator[str]:
    """Return the lines that describe `inspection`, sanitized for a terminal."""
    return map(sanitize_text, _format_lines(inspection))


def _format_lines(inspection: Inspection) -> Iterator[str]:
    report = inspection.report
    yield f"file     {inspection.source}"
    yield f"format   {report.format}"
    if report.format in TEXT_FORMATS and not report.sentences + report.rejected:
        yield (
            f"This is {describe_unparsed(report.format)}. "
            "To see its instances, name a spaCy model with --parser."
        )
        return
    yield f"scheme   {report.scheme or 'none'}"
    counts = (f"{name}: {getattr(report, name)}" for name in ("sentences", "instances", "rejected"))
    yield f"sample   {', '.join(counts)}"
    if report.guessed_lemmas:
        yield f"lemmas   {report.guessed_lemmas} of {report.tokens} were missing, and are guessed"
    for sentence in inspection.sentences:
        yield ""
        yield f"{sentence['position']}. {sentence['text']}"
        for row in sentence["instances"]:
            verb = " ".join(filter(None, [row["verb"], row["particle"]]))
            voice = " passive" if row["voice"] == "passive" else ""
            count = f" ×{row['count']}" if row["count"] > 1 else ""
            yield f"   {verb} ({', '.join(row['args'])}){voice}{count}"
    yield ""
    ignored = ", ".join(f"{label} {count}" for label, count in inspection.ignored.items())
    yield f"ignored under verbs: {ignored or 'nothing'}"
    for row in report.rejections[:_MAX_PRINTED_REJECTIONS]:
        yield f"rejected at line {row['line']}: {row['reason']}"
