"""The stage `words`: from a corpus to the counts of each word's contexts, in RUN/words."""

import logging
from collections.abc import Sequence
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from verbspark.base.errors import VerbsparkError
from verbspark.corpus.settings import CorpusSettings
from verbspark.ingest.input_changes import describe_input_changes
from verbspark.ingest.listing import list_corpus
from verbspark.runtime.engine import Engine
from verbspark.runtime.store import StageSpec, Store
from verbspark.words.contexts import count_contexts
from verbspark.words.counting import count_corpus
from verbspark.words.counts import OTHER_POS, STAGE_NAME, WordCounts
from verbspark.words.settings import PARTS_OF_SPEECH, BuildSettings

log = logging.getLogger(__name__)


def build_words(
    engine: Engine,
    inputs: Sequence[str],
    run: Store,
    settings: BuildSettings | None = None,
    corpus: CorpusSettings | None = None,
    *,
    overwrite: bool = False,
) -> None:
    """Write the context counts of `inputs`, read with the settings `corpus`, to `run`/words."""
    settings, corpus = settings or BuildSettings(), corpus or CorpusSettings()
    files = list_corpus(inputs, run.directory, corpus)
    spec = StageSpec(
        STAGE_NAME,
        directories=(STAGE_NAME,),
        settings=corpus.to_dict() | settings.to_dict(),
        fingerprint=files,
        find_changes=partial(describe_input_changes, engine, files, corpus),
        overwrite=overwrite,
    )
    if run.is_up_to_date(spec):
        return
    with run.write_stage(spec) as writer:
        count_stream = partial(count_contexts, settings.window)
        matrix = count_corpus(engine, files, corpus, count_stream, settings.min_count, writer)
        sizes = {}
        for pos in (*PARTS_OF_SPEECH, OTHER_POS):
            submatrix = matrix.take_rows(
                np.flatnonzero(pc.starts_with(matrix.row_names, f"{pos}:"))
            )
            words = pc.utf8_slice_codeunits(submatrix.row_names, len(pos) + 1).cast(pa.string())
            counts = WordCounts.from_count_matrix(submatrix._replace(row_names=words))
            for name, table in counts.to_tables().items():
                if pos != OTHER_POS or name == "words":
                    writer.write_table(f"{STAGE_NAME}/{pos}-{name}.parquet", table)
            sizes[pos] = len(words)
        if not any(sizes[pos] for pos in PARTS_OF_SPEECH):
            raise VerbsparkError(
                f"no noun, verb or adjective occurs --min-count {settings.min_count} times in "
                f"{writer.metadata['tokens']:,} parsed tokens"
            )
        writer.metadata["words"] = sizes
        log.info("words: %s", ", ".join(f"{size:,} {pos}" for pos, size in sizes.items()))
