"""Format-independent checks on the sentences that a reader returns."""

import numpy as np

from verbspark.arrays import columns
from verbspark.base.errors import InputError
from verbspark.corpus import limits, schemes
from verbspark.corpus.formats import ParsedBatch
from verbspark.corpus.report import ReadReport, RecordError, build_record_errors
from verbspark.corpus.sentences import VERB, Sentences
from verbspark.corpus.settings import CorpusSettings

_NO_WORDS_REASON = "the sentence has no words: every form and lemma is _"


def drop_invalid_sentences(
    batch: ParsedBatch, max_count: int | None, report: ReadReport
) -> Sentences:
    """Return the valid sentences among the first `max_count` of `batch`.

    Add one rejection to `report` for each invalid sentence among them.
    """
    sentences = batch.sentences
    errors: dict[tuple[int, int], RecordError] = {}
    for error in [*batch.errors, *_find_tree_errors(sentences)]:
        errors.setdefault((error.position, 0 if error.position else error.line), error)
    error_positions = np.array([error.position for error in errors.values()], np.int64)
    keep_mask = ~np.isin(sentences.positions, error_positions) & (np.diff(sentences.offsets) > 0)
    last_position = last_line = np.inf
    if max_count is not None:
        positions = np.union1d(sentences.positions, error_positions[error_positions > 0])
        if len(positions) > max_count:
            last_position = positions[max_count - 1]
            keep_mask &= sentences.positions <= last_position
            last_line = sentences.lines[keep_mask[sentences.sentence_indices]].max(initial=0)
    for position, line, reason in sorted(errors.values(), key=lambda error: error.line):
        if position <= last_position if position else line <= last_line:
            report.add_rejection(sentences.source, line, reason)
    return sentences.filter_sentences(keep_mask)


def _find_tree_errors(sentences: Sentences) -> list[RecordError]:
    lengths = sentences.repeat_per_token(np.diff(sentences.offsets).astype(np.int32))
    is_out_of_range = (sentences.heads < 0) | (sentences.heads > lengths)
    # Pointer jumping: every token reaches the sentinel -1, unless it leads into a cycle.
    ancestors = np.append(np.where(is_out_of_range, -1, sentences.parents), -1)
    for _ in range(int(lengths.max(initial=0)).bit_length()):
        ancestors = ancestors.take(ancestors)
        if ancestors.max() < 0:
            break
    max_tokens = limits.MAX_SENTENCE_TOKENS
    masks_by_reason = {
        f"the sentence has over {max_tokens:,} words": lengths > max_tokens,
        "the head is outside the sentence": is_out_of_range,
        "the heads form a cycle": ancestors[:-1] >= 0,
    }
    if columns.is_in(sentences.forms, ["", "_"]).any():
        masks_by_reason["the word is empty"] = columns.is_in(sentences.forms, [""])
        masks_by_reason[_NO_WORDS_REASON] = _find_redacted_tokens(sentences)
    errors = []
    for reason, is_invalid in masks_by_reason.items():
        if is_invalid.any():
            positions = sentences.positions[sentences.sentence_indices[is_invalid]]
            errors += build_record_errors(positions, sentences.lines[is_invalid], reason)
    return errors


def _find_redacted_tokens(sentences: Sentences) -> np.ndarray:
    """Return a mask of the sentences whose words were replaced by `_`, of shape (tokens,).

    A batch with no such verb has only real underscores, which are valid.
    """
    is_word = ~(columns.is_in(sentences.forms, ["_"]) & columns.is_in(sentences.lemmas, ["", "_"]))
    word_counts = np.bincount(sentences.sentence_indices[is_word], minlength=len(sentences))
    is_redacted = sentences.repeat_per_token(word_counts == 0)
    return is_redacted & (is_redacted & (sentences.word_classes == VERB)).any()


def check_words(source: str, report: ReadReport) -> None:
    """Raise `InputError` if `report`, of the whole file `source`, has only redacted sentences."""
    if not report.sentences and {row["reason"] for row in report.rejections} == {_NO_WORDS_REASON}:
        reason = "the file has no words: every form and lemma is _. Restore the licensed text"
        raise InputError(source, None, reason)


def check_heads(sentences: Sentences, settings: CorpusSettings, report: ReadReport) -> None:
    """Raise `InputError` if `sentences` have labels of arguments, but not one arc."""
    if sentences.heads.any() or sentences.is_fragment:
        return
    labels = sentences.labels.to_pylist()
    roles = {schemes.get_role(label, settings.scheme, settings.slots) for label in set(labels)}
    if not roles.isdisjoint(schemes.CORE_SLOTS):
        noun = "DocBin" if report.format == "docbin" else "file"
        reason = f"the {noun} has no heads: its words have dependency labels, but each is a root"
        raise InputError(sentences.source, None, reason)
