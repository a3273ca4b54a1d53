"""Align a stand-off label with a leaf of a tree, and the leaves with the tokens of a parse."""

from collections.abc import Sequence
from difflib import SequenceMatcher

from verbspark.corpus.lemmas import infer_lemma
from verbspark.evaluation.treebank import Leaf, unescape_word

_INFLECTED_TAGS = ("VBD", "VBG", "VBN", "VBP", "VBZ")


def align_words(source_words: Sequence[str], target_words: Sequence[str]) -> dict[int, int]:
    """Map indices of `source_words` to the indices of the matching `target_words`."""
    source, target = (
        [unescape_word(word).lower() for word in words] for words in (source_words, target_words)
    )
    if source == target:
        return {index: index for index in range(len(source))}
    blocks = SequenceMatcher(None, source, target, autojunk=False).get_matching_blocks()
    return {block.a + offset: block.b + offset for block in blocks for offset in range(block.size)}


def align_labels(
    label_indices: Sequence[int], verb: str, leaves: Sequence[Leaf], lemmas: Sequence[str]
) -> dict[int, int]:
    """Map the leaf index in each label of `verb` to an index of `leaves`; omit ambiguous labels.

    `label_indices` are ascending, and `lemmas` holds the parse's lemma for each leaf. Treebank
    releases differ slightly in their leaf indices, but not in the order of the leaves.
    """
    lemma_matches = [
        index
        for index, (leaf, lemma) in enumerate(zip(leaves, lemmas, strict=True))
        if not leaf.is_empty and verb in (lemma.lower(), *_list_candidate_lemmas(leaf))
    ]
    verb_indices = [index for index in lemma_matches if leaves[index].tag.startswith("VB")]
    alignment = {index: index for index in label_indices if index in lemma_matches}
    if len(alignment) < len(label_indices) == len(verb_indices):
        return dict(zip(label_indices, verb_indices, strict=True))
    # Each candidate is (distance, label index, leaf index).
    candidates = [(abs(i - j), i, j) for i in label_indices for j in verb_indices]
    while candidates := [
        (d, i, j) for d, i, j in candidates if i not in alignment and j not in alignment.values()
    ]:
        distance, label_index, leaf_index = nearest = min(candidates)
        ties = [
            (d, i, j)
            for d, i, j in candidates
            if d == distance and (i == label_index or j == leaf_index)
        ]
        if ties == [nearest]:
            alignment[label_index] = leaf_index
        else:
            candidates = [
                (d, i, j) for d, i, j in candidates if all(i != t[1] and j != t[2] for t in ties)
            ]
    return alignment


def _list_candidate_lemmas(leaf: Leaf) -> tuple[str, str]:
    """Return the word and its lemma as a verb, since a participle may have a non-verb tag."""
    word = leaf.word.lower()
    return word, infer_lemma(word, leaf.tag if leaf.tag in _INFLECTED_TAGS else "VERB")
