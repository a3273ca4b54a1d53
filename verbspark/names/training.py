"""Train the name tagger, a conditional random field."""

from itertools import pairwise

import numpy as np
import pyarrow as pa

from verbspark.arrays.strings import find_indices
from verbspark.base.errors import VerbsparkError
from verbspark.names.columns import Text
from verbspark.names.crf import build_design_matrix, fit_crf
from verbspark.names.features import FeatureExtractor, is_capitalised
from verbspark.names.settings import TaggerSettings
from verbspark.names.tagger import STAGE, NameTagger
from verbspark.runtime.storage import Location
from verbspark.runtime.store import StageSpec, Store, compute_digest

_MIN_FEATURE_COUNT = 10  # for a feature that occurs on no name and no capitalised word


def train_and_store_tagger(
    location: Location,
    text: Text,
    paths: pa.Table | None = None,
    settings: TaggerSettings | None = None,
    *,
    overwrite: bool = False,
) -> None:
    """Store `train_tagger(text, paths, settings)` in the directory `location`, unless up to date.

    A stored model with other inputs or settings is replaced only if `overwrite` is set.
    """
    settings = settings or TaggerSettings()
    if set(text.tags) <= {"O"}:
        raise VerbsparkError("the training text has no names: check --tag-column")
    digests = {
        "training text": compute_digest([text.words.to_pylist(), text.offsets.tolist(), text.tags]),
        "set of clusters": compute_digest(None if paths is None else paths.to_pydict()),
    }
    spec = StageSpec(
        STAGE,
        directories=("tagger",),
        settings=settings.to_dict(),
        fingerprint=digests,
        find_changes=lambda manifest: [
            f"the {name} differs" for name in digests if manifest["digests"][name] != digests[name]
        ],
        overwrite=overwrite,
    )
    store = Store(location)
    if store.is_up_to_date(spec):
        return
    with store.write_stage(spec) as writer:
        for name, table in train_tagger(text, paths, settings).to_tables().items():
            writer.write_table(f"tagger/{name}.parquet", table)
        writer.metadata |= {"digests": digests, "words": len(text.words)}


def train_tagger(
    text: Text, paths: pa.Table | None = None, settings: TaggerSettings | None = None
) -> NameTagger:
    """Train on labelled `text` with `settings`. `paths` are Brown clusters from `read_paths`."""
    settings = settings or TaggerSettings()
    extractor = FeatureExtractor(paths)
    hashes, feature_indices, feature_values = _select_features(text, extractor)
    gold_tags = _convert_to_iobes(text.tags)
    tags = sorted({"O", *gold_tags}, key=lambda tag: (tag[2:], tag))
    weights, transitions = fit_crf(
        build_design_matrix(feature_indices, feature_values, extractor.group_templates()),
        find_indices(pa.array(gold_tags, pa.string()), pa.array(tags)),
        text.offsets.astype(np.int64),
        tag_count=len(tags),
        l2=settings.l2,
        max_iterations=settings.iterations,
    )
    weights = weights * feature_values[:, None]
    weights[0, 0] -= settings.name_bias  # the bias feature, for tag O
    return NameTagger(tags, hashes, weights, transitions, paths)


def _select_features(
    text: Text, extractor: FeatureExtractor
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return hashes (features,), indices (tokens, templates) and values (features,).

    The index of a pruned feature is -1.
    """
    token_hashes = np.column_stack(list(extractor.compute_features(text.words, text.offsets)))
    encoded = pa.array(token_hashes.ravel()).dictionary_encode()
    hashes, codes = encoded.dictionary.to_numpy(), encoded.indices.to_numpy()
    keep_mask = np.bincount(codes) >= _MIN_FEATURE_COUNT
    codes, is_name = codes.reshape(token_hashes.shape), np.array(text.tags) != "O"
    # Most features are rare and occur on other words. They cost time and barely affect F1.
    keep_mask[codes[is_name | is_capitalised(text.words)]] = True
    keep_mask[0] = True  # the bias feature
    # A smaller feature value is equivalent to stronger regularization. Features shared by many
    # names (shapes, short cluster prefixes) get it, which moves weight to more specific features.
    name_counts = np.bincount(codes[is_name].ravel(), minlength=len(hashes))[keep_mask]
    new_indices = np.where(keep_mask, np.cumsum(keep_mask) - 1, -1).astype(np.int32)
    return hashes[keep_mask], new_indices[codes], (1 + name_counts / 10) ** -0.25


def _convert_to_iobes(tags: list[str]) -> list[str]:
    """Retag the last word of each name in IOB2 `tags`: S- if it is also the first, else E-."""
    return [
        tag if tag == "O" or next_tag[0] == "I" else {"B": "S", "I": "E"}[tag[0]] + tag[1:]
        for tag, next_tag in pairwise([*tags, "O"])
    ]
