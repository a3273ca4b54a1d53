"""Span precision, recall and F1. A name is correct only if its span and type match exactly."""

from collections.abc import Sequence
from typing import NamedTuple

from verbspark.names.columns import Text
from verbspark.names.tagger import NameTagger


class SpanScore(NamedTuple):
    """Counts of names. The derived scores are percentages."""

    correct_count: int
    predicted_count: int
    gold_count: int

    @property
    def precision(self) -> float:
        return 100 * self.correct_count / max(self.predicted_count, 1)

    @property
    def recall(self) -> float:
        return 100 * self.correct_count / max(self.gold_count, 1)

    @property
    def f1(self) -> float:
        return 200 * self.correct_count / max(self.predicted_count + self.gold_count, 1)

    def to_dict(self) -> dict[str, float]:
        """Return the fields of `names evaluate --json`."""
        return {
            "precision": self.precision,
            "recall": self.recall,
            "f1": self.f1,
            "right": self.correct_count,
            "found": self.predicted_count,
            "gold": self.gold_count,
        }


def score_tagger(tagger: NameTagger, text: Text) -> dict[str, SpanScore]:
    """Score the predictions of `tagger` against the tags of `text`; see `score_spans`."""
    return score_spans(text.tags, tagger.tag(text.words, text.offsets))


def score_spans(gold_tags: Sequence[str], predicted_tags: Sequence[str]) -> dict[str, SpanScore]:
    """Score `predicted_tags` against `gold_tags` (tokens,) by entity type, and last as `all`."""
    gold, predicted = _find_spans(gold_tags), _find_spans(predicted_tags)
    span_sets = (gold & predicted, predicted, gold)
    return {
        name: SpanScore(*(sum(span[2] == name for span in spans) for spans in span_sets))
        for name in sorted({entity_type for _, _, entity_type in gold | predicted})
    } | {"all": SpanScore(*map(len, span_sets))}


def _find_spans(tags: Sequence[str]) -> set[tuple[int, int, str]]:
    """Return the start, end and upper-case type of each name in well-formed IOB2 `tags`."""
    spans = set()
    for start, tag in enumerate(tags):
        if tag[0] == "B":
            end = start + 1
            while end < len(tags) and tags[end][0] == "I":
                end += 1
            spans.add((start, end, tag[2:].upper()))
    return spans
