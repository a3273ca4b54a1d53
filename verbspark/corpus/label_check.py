"""Detect a file's label scheme, and reject labels that give almost no verb an argument."""

import json
from collections import Counter

import numpy as np

from verbspark.arrays import columns
from verbspark.base.errors import InputError
from verbspark.corpus import schemes
from verbspark.corpus.arguments import find_arguments
from verbspark.corpus.report import ReadReport
from verbspark.corpus.sentences import NAME, NOUN, PRONOUN, VERB, Sentences
from verbspark.corpus.settings import CorpusSettings

_SAMPLE_SENTENCES = 300
_MIN_ARGUMENT_FRACTION = 0.1  # of the verbs; UD treebanks have 0.75 or more
_MIN_UNKNOWN_FRACTION = 0.25  # nouns with an unknown label, per verb
_MAX_LISTED_LABELS = 8


class LabelCheck:
    """Accumulates the labels of `source`. Call `check_sample` after its last batch."""

    def __init__(self, source: str, settings: CorpusSettings, report: ReadReport) -> None:
        self._source, self._settings, self._report = source, settings, report
        self._label_counts = Counter[str]()
        self._unknown_counts = Counter[str]()  # of the nouns under verbs in the sample
        self._sentence_count = self._verb_count = self._verb_with_argument_count = 0

    def add_sentences(self, sentences: Sentences) -> None:
        """Update `report.scheme`, and call `check_sample` as soon as the sample is complete."""
        labels = sentences.labels.dictionary.to_pylist()
        counts = np.bincount(columns.get_codes(sentences.labels), minlength=len(labels)).tolist()
        self._label_counts.update({label: n for label, n in zip(labels, counts, strict=True) if n})
        scheme = self._settings.scheme
        self._report.scheme = (
            schemes.detect_scheme(self._label_counts) if scheme == "auto" else scheme
        )
        if (missing_count := _SAMPLE_SENTENCES - self._sentence_count) > 0:
            self._add_to_sample(
                sentences.filter_sentences(np.arange(len(sentences)) < missing_count)
            )
            if self._sentence_count == _SAMPLE_SENTENCES:
                self.check_sample()

    def _add_to_sample(self, sentences: Sentences) -> None:
        settings = self._settings
        is_verb = np.append(sentences.word_classes == VERB, False)
        is_noun = np.isin(sentences.word_classes, (NOUN, NAME, PRONOUN))
        labels = columns.take_values(
            sentences.labels, np.flatnonzero(is_noun & is_verb[sentences.parents])
        )
        unknown_counts = Counter[str]()
        for label, count in Counter(labels).items():
            if not schemes.is_known_label(label, settings.scheme, settings.slots):
                unknown_counts[label or "_"] += count
        verb_count = verb_with_argument_count = int(np.count_nonzero(is_verb))
        if unknown_counts.total() >= _MIN_UNKNOWN_FRACTION * verb_count:  # else skip the slow part
            verb_with_argument_count = len(np.unique(find_arguments(sentences, settings).governors))
        self._unknown_counts += unknown_counts
        self._sentence_count += len(sentences)
        self._verb_count += verb_count
        self._verb_with_argument_count += verb_with_argument_count

    def check_sample(self) -> None:
        """Raise `InputError` if the sample's verbs lack arguments because of unknown labels."""
        if self._verb_with_argument_count >= _MIN_ARGUMENT_FRACTION * self._verb_count:
            return
        if self._unknown_counts.total() < max(2, _MIN_UNKNOWN_FRACTION * self._verb_count):
            return
        labels = [label for label, _ in self._unknown_counts.most_common(_MAX_LISTED_LABELS)]
        rules = " and ".join(
            f'{json.dumps(label, ensure_ascii=False)} = "{slot}"'
            for label, slot in zip(labels, ("subj", "dobj"), strict=False)
        )
        scheme = self._settings.scheme
        reason = (
            f"{self._verb_with_argument_count} of the first {self._verb_count} verbs have an "
            f"argument, because the labels of their nouns ({', '.join(labels)}) are in "
            f"{'no supported scheme' if scheme == 'auto' else f'no rule of --scheme {scheme}'}. "
            f"Map each label to its slot under [slots] in a --config file, for example {rules}"
        )
        raise InputError(self._source, None, reason)
