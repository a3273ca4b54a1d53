"""The stage `brown`: from a corpus to DIR/paths."""

import logging
from collections.abc import Sequence
from functools import partial

import numpy as np
import pyarrow as pa
from scipy import sparse

from verbspark.arrays.strings import find_indices
from verbspark.base.errors import VerbsparkError
from verbspark.corpus.settings import CorpusSettings
from verbspark.ingest.input_changes import describe_input_changes
from verbspark.ingest.listing import list_corpus
from verbspark.runtime.engine import Engine
from verbspark.runtime.store import StageSpec, Store
from verbspark.words.bigrams import count_bigrams
from verbspark.words.brown import brown_merges, compute_bit_strings, compute_mutual_information
from verbspark.words.count_matrix import CountMatrix
from verbspark.words.counting import count_corpus
from verbspark.words.paths import PATHS_SCHEMA, format_paths
from verbspark.words.settings import BrownSettings

log = logging.getLogger(__name__)


def cluster_corpus(
    engine: Engine,
    inputs: Sequence[str],
    out: Store,
    settings: BrownSettings | None = None,
    corpus: CorpusSettings | None = None,
    *,
    overwrite: bool = False,
) -> None:
    """Write the Brown clusters of `inputs`, read with the settings `corpus`, to `out`/paths."""
    settings, corpus = settings or BrownSettings(), corpus or CorpusSettings()
    files = list_corpus(inputs, out.directory, corpus)
    spec = StageSpec(
        "brown",
        directories=("",),
        settings=corpus.to_dict() | settings.to_dict(),
        fingerprint=files,
        find_changes=partial(describe_input_changes, engine, files, corpus),
        overwrite=overwrite,
    )
    if out.is_up_to_date(spec):
        return
    with out.write_stage(spec) as writer:
        matrix = count_corpus(engine, files, corpus, count_bigrams, settings.min_count, writer)
        if not len(matrix.row_names):
            raise VerbsparkError(f"no word of the input reaches --min-count {settings.min_count}")
        if len(matrix.row_names) < settings.clusters:
            log.warning("brown: only %s words, so each is a cluster", len(matrix.row_names))
        counts, bigrams = matrix.occurrences, _to_square_matrix(matrix)
        merges = brown_merges(bigrams, counts, settings.clusters)
        bits = compute_bit_strings(merges, settings.clusters)
        paths = pa.table([bits, matrix.row_names.cast(pa.string()), counts], PATHS_SCHEMA)
        writer.write_bytes("paths", format_paths(paths.sort_by("bits")).encode())
        information = compute_mutual_information(bigrams, np.unique(bits, return_inverse=True)[1])
        writer.metadata |= {"words": len(bits), "mutual_information": information}
        log.info("brown: %s words, mutual information %.4f bits", f"{len(bits):,}", information)


def _to_square_matrix(matrix: CountMatrix) -> sparse.csr_array:
    """Order the columns of `matrix` like its rows, and drop the columns that have no row."""
    cells = matrix.counts.tocoo()
    # int32 keeps the index arrays of the result at half the size.
    columns = find_indices(matrix.column_names, matrix.row_names).astype(np.int32)[cells.col]
    has_row, shape = columns >= 0, (len(matrix.row_names),) * 2
    return sparse.csr_array((cells.data[has_row], (cells.row[has_row], columns[has_row])), shape)
