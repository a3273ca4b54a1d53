"""Read the rows of selected senses from a run's tables."""

from collections.abc import Sequence
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from verbspark.lexicon.counts import ProfileCounts
from verbspark.run.directory import Run


def read_sense_rows(run: Run, table_name: str, sense_ids: Sequence[str] | None) -> pa.Table:
    """Read the rows of `sense_ids` (None: all) from `table_name`, skipping other row groups."""
    if sense_ids is None:
        return run.read_table(table_name)
    select_row_groups = partial(_find_row_groups, sense_ids=sense_ids)
    names = run.list_files(table_name)
    table = pa.concat_tables(
        run.directory.read_table(name, select_row_groups=select_row_groups) for name in names
    )
    return table.filter(pc.is_in(table["sense"], pa.array(sense_ids, pa.string())))


def _find_row_groups(metadata: pq.FileMetaData, sense_ids: Sequence[str]) -> list[int]:
    """Return the row groups whose statistics for `sense`, column 0, do not exclude `sense_ids`."""
    statistics = (
        metadata.row_group(i).column(0).statistics for i in range(metadata.num_row_groups)
    )
    return [
        index
        for index, bounds in enumerate(statistics)
        if not (bounds and bounds.has_min_max)
        or any(bounds.min <= sense_id <= bounds.max for sense_id in sense_ids)
    ]


def read_profile_counts(
    run: Run, senses: pa.Table, sense_ids: Sequence[str] | None = None
) -> ProfileCounts:
    """Read the profiles of `senses`. `sense_ids` must list them, unless they are all of `run`'s."""
    return ProfileCounts.from_tables(
        senses,
        read_sense_rows(run, "profiles/patterns", sense_ids),
        read_sense_rows(run, "profiles/fillers", sense_ids),
        run.read_table("profiles/totals"),
    )
