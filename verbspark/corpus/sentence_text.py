"""Reconstruct the text of sentences from their tokens, and hash it."""

import hashlib
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from verbspark.arrays import columns
from verbspark.arrays.offsets import compute_offsets
from verbspark.corpus.sentences import Sentences


class SentenceText(NamedTuple):
    """The text of each sentence, and the character offsets of each token within that text."""

    texts: pa.DictionaryArray  # (sentences,)
    starts: np.ndarray  # (tokens,)
    ends: np.ndarray  # (tokens,)

    @classmethod
    def from_sentences(cls, sentences: Sentences) -> Self:
        forms, offsets = sentences.forms.dictionary, sentences.offsets
        has_space = sentences.space_after.copy()
        has_space[offsets[1:] - 1] = False
        variants = pa.concat_arrays([forms, pc.binary_join_element_wise(forms, "", " ")])
        variant_codes = columns.get_codes(sentences.forms) + has_space * np.int32(len(forms))
        byte_offsets, data = columns.get_string_buffers(variants.take(variant_codes))
        texts = pa.StringArray.from_buffers(
            len(sentences), pa.py_buffer(byte_offsets[offsets]), pa.py_buffer(data)
        )
        lengths = columns.expand_to_rows(sentences.forms, pc.utf8_length(forms))
        char_offsets = compute_offsets(lengths + has_space)
        starts = char_offsets[:-1] - sentences.repeat_per_token(char_offsets.take(offsets[:-1]))
        return cls(texts.dictionary_encode(), starts, starts + lengths)


def build_sentence_texts(sentences: Sentences) -> pa.DictionaryArray:
    return SentenceText.from_sentences(sentences).texts


def hash_sentences(texts: pa.DictionaryArray) -> pa.Array:
    """Return an int64 hash of each of `texts`, ignoring spaces. Null gives null."""

    def hash_text(text: str) -> int:
        hasher = hashlib.blake2b(text.replace(" ", "").encode(), digest_size=8)
        return int.from_bytes(hasher.digest(), signed=True)

    return pa.array(map(hash_text, texts.dictionary.to_pylist()), pa.int64()).take(texts.indices)
