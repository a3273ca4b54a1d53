"""Convert instances to example sentences, and score their readability."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from verbspark.arrays.columns import get_string_buffers
from verbspark.arrays.lookup import GOLDEN_GAMMA, hash_rows
from verbspark.arrays.strings import decode_dictionary
from verbspark.base.schemas import ARGUMENT_COLUMNS
from verbspark.lexicon.arrow_columns import build_struct_lists, build_structs
from verbspark.lexicon.counts import encode_frames
from verbspark.lexicon.tables import EXAMPLE_TYPE, SPAN_TYPE
from verbspark.senses.arguments import Arguments

EXAMPLE_COLUMNS = [*ARGUMENT_COLUMNS, "args.start", "args.end", "text", "start", "end"]
EXAMPLE_COLUMNS += ["source", "position", "token", "sentence"]

_IDEAL_BYTE_RANGE = (40, 105)
_MAX_ARGUMENT_DISTANCE = 30  # characters from the verb
_HASH_BITS = 40


def compute_frame_names(batch: pa.RecordBatch) -> pa.Array:
    """Return the frame name of each instance in `batch`."""
    columns = [Arguments.from_batch(batch).compute_patterns(), batch["particle"], batch["voice"]]
    patterns = pa.table([*map(decode_dictionary, columns)], ["pattern", "particle", "voice"])
    frame_codes, frame_names = encode_frames(patterns)
    return frame_names.take(frame_codes)


def append_examples(candidates: pa.Table, batch: pa.RecordBatch) -> pa.Table:
    """Append to `candidates` the column `example`: the instance of `batch` at each one's `row`."""
    examples = build_examples(batch.take(candidates["row"].to_numpy()))
    return candidates.append_column("example", examples)


def build_examples(batch: pa.RecordBatch) -> pa.StructArray:
    """Return each instance of `batch` as `EXAMPLE_TYPE`."""
    arguments = batch["args"].flatten()
    has_span = arguments.field("start").is_valid()
    instance_indices = batch["args"].value_parent_indices().filter(has_span).to_numpy()
    spans = {
        name: decode_dictionary(arguments.field(name).filter(has_span)) for name in SPAN_TYPE.names
    }
    columns = {name: batch[name] for name in EXAMPLE_TYPE.names[:-1]}
    columns |= {name: batch[name].fill_null(0) for name in ("start", "end")}
    columns |= {
        "args": build_struct_lists(instance_indices, len(batch), spans),
        "source": get_base_names(batch),
        "frame": compute_frame_names(batch),
    }
    return build_structs(columns).cast(EXAMPLE_TYPE)


def compute_readability(batch: pa.RecordBatch) -> np.ndarray:
    """Return (instances,): a score for each sentence of `batch`, 0 for an ideal one of count 1.

    Extreme lengths, a lower-case initial and arguments far from the verb (often parse errors) are
    penalised. An n-gram's `count` adds a bonus.
    """
    texts = batch["text"]
    lengths = np.maximum(pc.binary_length(texts).fill_null(0).to_numpy(), 1)
    length_penalty = np.abs(np.log(lengths / np.clip(lengths, *_IDEAL_BYTE_RANGE)))
    is_fragment = _has_lower_case_initial(texts)
    log_counts = np.log10(np.maximum(batch["count"].to_numpy(), 1))
    arguments = Arguments.from_batch(batch)
    argument_starts = batch["args"].flatten().field("start").fill_null(0).to_numpy()
    verb_starts = arguments.repeat_per_argument(batch["start"].fill_null(0).to_numpy())
    is_distant = np.abs(argument_starts - verb_starts) > _MAX_ARGUMENT_DISTANCE
    distant_counts = arguments.count_per_instance(is_distant)
    return 0.2 * log_counts - length_penalty - 0.3 * is_fragment - 0.25 * distant_counts


def _has_lower_case_initial(texts: pa.StringArray) -> np.ndarray:
    # Arrow slices strings slowly, so it gets only those whose first byte is not ASCII.
    first_bytes = _sample_bytes(texts, 1).ravel()
    is_lower = (first_bytes >= ord("a")) & (first_bytes <= ord("z"))
    rows = np.flatnonzero(first_bytes > 127)
    initials = pc.utf8_slice_codeunits(texts.take(rows), 0, 1)
    is_lower[rows] = pc.utf8_is_lower(initials).fill_null(False)
    return is_lower


def compute_text_fingerprints(texts: pa.StringArray) -> np.ndarray:
    """Return a uint64 hash (texts,) of each one's length and 4 bytes, faster than of all bytes."""
    samples = _sample_bytes(texts, 4).view(np.uint32).ravel()
    return hash_rows(pa.array(samples), pc.binary_length(texts))


def _sample_bytes(texts: pa.StringArray, sample_size: int) -> np.ndarray:
    """Return (texts, sample_size): evenly spaced bytes of each text, or zeros for an empty one."""
    offsets, data = get_string_buffers(texts)
    lengths = np.diff(offsets)
    if not lengths.any():
        return np.zeros((len(texts), sample_size), np.uint8)
    indices = [offsets[:-1] + lengths // sample_size * index for index in range(sample_size)]
    samples = data.take(np.column_stack(indices), mode="clip")
    samples[lengths == 0] = 0
    return samples


def compute_sort_keys(scores: np.ndarray, batch: pa.RecordBatch, *salts: pa.Array) -> np.ndarray:
    """Return int64 (instances,): keys that sort `batch` by descending `scores` (instances,).

    Ties are broken by a hash of `salts` and the instance's key. The hash excludes the source's
    directory, so that moving a corpus changes no example.
    """
    keys = (get_base_names(batch), batch["position"], batch["token"], batch["end"], *salts)
    tie_breakers = hash_rows(*keys) * GOLDEN_GAMMA >> (64 - _HASH_BITS)
    return (np.rint(scores * -100).astype(np.int64) << _HASH_BITS) + tie_breakers.astype(np.int64)


def get_base_names(batch: pa.RecordBatch) -> pa.DictionaryArray:
    """Return `source` without directories, which a published report must not reveal."""
    sources = pc.dictionary_encode(batch["source"])
    base_names = pc.replace_substring_regex(sources.dictionary, r"(?s)^.*/", "")
    return pa.DictionaryArray.from_arrays(sources.indices, base_names)
