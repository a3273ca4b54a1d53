"""Exclude from scoring the verbs whose classes a run received through `--seeds`."""

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from verbspark.base.errors import InputError
from verbspark.corpus.verbnet import Member


def exclude_seed_verbs(
    table: pa.Table, seeds: Sequence[Member], source: str
) -> tuple[pa.Table, int]:
    """Return the rows of `table` whose `verb` is not in `seeds`, and the number of excluded verbs.

    A phrase such as `give_up` also excludes `give`. Raise `InputError` for the gold file `source`
    if no row remains.
    """
    verbs = {verb for seed in seeds for verb in (seed.verb, seed.verb.partition("_")[0])}
    is_seed = pc.is_in(table["verb"], pa.array(verbs, pa.string()))
    excluded_count = len(pc.unique(table["verb"].filter(is_seed)))
    if pc.all(is_seed).as_py():
        reason = (
            f"every verb that could be scored ({excluded_count:,}) is in --seeds: remove some from "
            "the seeds, or pass --include-seeds to score verbs whose classes the run was given"
        )
        raise InputError(source, None, reason)
    return table.filter(pc.invert(is_seed)), excluded_count
