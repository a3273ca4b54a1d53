"""Gold files: CoNLL-U in which a labelled verb has its class in MISC, as `VerbNet=13.1`."""

import logging
import os
import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from verbspark.arrays import columns
from verbspark.arrays.strings import encode_sorted
from verbspark.base.errors import InputError
from verbspark.corpus.extraction import extract_instances
from verbspark.corpus.files import list_sources
from verbspark.corpus.reading import read_sentences
from verbspark.corpus.report import ReadReport, check_rejections
from verbspark.corpus.sentences import Sentences
from verbspark.corpus.settings import EXTRACTION_RULE_SETTINGS, CorpusSettings
from verbspark.text_io.streams import read_file_chunks

DEFAULT_LABEL_KEY = "VerbNet"
# The key of a CoNLL-U comment that holds the number of stand-off labels the file was built from.
SOURCE_LABELS_KEY = "source_labels"

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Gold:
    source: str
    label: str  # the MISC key
    # One row per labelled token: source, position, token, document, sentence, verb, gold, and
    # `instance`, its row index in the concatenated `instances`, or null if it is no instance.
    tokens: pa.Table
    instances: list[pa.RecordBatch]  # without the gold labels
    source_label_count: int | None

    def select_frequent_tokens(self, min_instances: int) -> pa.Table:
        """Return the rows of `tokens` whose verb has at least `min_instances` rows."""
        verb_codes = encode_sorted(self.tokens["verb"])[0]
        counts = np.bincount(verb_codes)
        if counts.max() < min_instances:
            reason = (
                f"no verb has {min_instances} labelled tokens (the maximum is {counts.max()}): "
                "lower --min-instances"
            )
            raise InputError(self.source, None, reason)
        return self.tokens.filter(counts[verb_codes] >= min_instances)


def read_gold(
    path: str | os.PathLike[str],
    rules: Mapping[str, Any] | None = None,
    label: str = DEFAULT_LABEL_KEY,
) -> Gold:
    """Read the file, directory or glob `path`, whose classes are under the MISC key `label`.

    `rules` holds the extraction settings of the run to be scored.
    """
    rules = {name: rules[name] for name in EXTRACTION_RULE_SETTINGS if rules and name in rules}
    settings = CorpusSettings(**rules, keep=(SOURCE_LABELS_KEY,))
    tables, reports, misc_key_counts = [], [], Counter[str]()
    instances: list[pa.RecordBatch] = []
    source_label_count = 0
    for file in list_sources(path):
        reports.append(ReadReport())
        for sentences in read_sentences(read_file_chunks(file), file, settings, reports[-1]):
            misc_text = "|".join(sentences.misc.dictionary.tolist())
            misc_key_counts.update(re.findall(r"(?:^|\|)([^|=]+)=", misc_text))
            if (comments := sentences.extra_columns.get(SOURCE_LABELS_KEY)) is not None:
                values = comments.drop_null().tolist()
                source_label_count += sum(int(value) for value in values if value.isdecimal())
            instance_offset = sum(map(len, instances))
            table, batch = _extract_labelled_tokens(sentences, settings, label, instance_offset)
            tables.append(table)
            instances += [batch] if len(batch) else []
    check_rejections(reports, settings)
    for rejection in (rejection for report in reports for rejection in report.rejections):
        log.warning("%(source)s:%(line)s: gold sentence skipped: %(reason)s", rejection)
    if not sum(map(len, tables)):
        other_keys = ", ".join(key for key, _ in misc_key_counts.most_common(8))
        hint = f"; --label selects another key, such as {other_keys}" if other_keys else ""
        raise InputError(path, None, f"no token has {label}=CLASS in CoNLL-U's MISC column{hint}")
    return Gold(str(path), label, pa.concat_tables(tables), instances, source_label_count or None)


def _extract_labelled_tokens(
    sentences: Sentences, settings: CorpusSettings, label: str, instance_offset: int
) -> tuple[pa.Table, pa.RecordBatch]:
    """Return the rows of `Gold.tokens` in `sentences`, and the instances of those tokens."""
    key_pattern, null_pattern = rf"(?:^|\|)\s*{re.escape(label)}\s*=", r"\s*_\s*(?:\||$)"
    pattern = re.compile(rf"{key_pattern}(?!{null_pattern})\s*([^|]*[^|\s])", re.IGNORECASE)
    classes = columns.map_values(sentences.misc, lambda misc: (m := pattern.search(misc)) and m[1])
    token_indices = np.flatnonzero(columns.get_codes(classes) >= 0)
    sentence_indices = sentences.sentence_indices[token_indices]
    positions = sentences.positions[sentence_indices].astype(np.int64)
    token_ids = sentences.token_ids[token_indices]
    batch = extract_instances(sentences, replace(settings, keep=()))
    instance_keys = batch["position"].to_numpy() << 32 | batch["token"].to_numpy()
    labelled_keys = positions << 32 | token_ids
    is_instance = np.isin(labelled_keys, instance_keys)
    string_columns = {
        "source": columns.from_constant(sentences.source, len(token_indices)),
        "document": columns.take_rows(sentences.documents, sentence_indices),
        "sentence": columns.take_rows(sentences.ids, sentence_indices),
        "verb": columns.to_lowercase(columns.take_rows(sentences.lemmas, token_indices)),
        "gold": columns.take_rows(classes, token_indices),
    }
    table = {name: column.dictionary_decode() for name, column in string_columns.items()} | {
        "position": positions,
        "token": token_ids,
        "instance": pa.array(instance_offset + is_instance.cumsum() - 1, mask=~is_instance),
    }
    return pa.table(table), batch.filter(np.isin(instance_keys, labelled_keys))
