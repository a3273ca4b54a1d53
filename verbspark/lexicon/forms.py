"""The inflected forms of the verbs, from the `form` column of a run's instances."""

from contextlib import suppress
from itertools import islice

import pyarrow as pa
import pyarrow.compute as pc

from verbspark.run.directory import Run
from verbspark.run.instances import Instances
from verbspark.runtime.engine import Engine
from verbspark.runtime.reducers import SumReducer

_SCHEMA = pa.schema({"form": pa.string(), "verb": pa.string(), "count": pa.int64()})
FORM_COLUMNS = _SCHEMA.names
FORM_REDUCER = SumReducer(("form", "verb"), limit=1_000_000)
_MAX_UNINDEXED_BATCHES = 10  # bounds the look-up time in a run without the stage `forms`


def count_verb_forms(engine: Engine, run: Run) -> pa.Table:
    """Return each lower-case `form` and `verb` in the instances of `run`, with its `count`."""
    reducers = {"forms": FORM_REDUCER}
    batches = Instances(engine, run).to_batches(FORM_COLUMNS)
    return batches.aggregate(lambda batch: {"forms": count_batch_forms(batch)}, reducers)["forms"]


def read_verb_forms(run: Run, verbs: pa.ChunkedArray) -> pa.Table:
    """Return the rows of `count_verb_forms` for `verbs`, by descending `count`."""
    tables = [_SCHEMA.empty_table()]
    if run.has_stage("forms"):
        tables = [run.read_table("forms")]
    else:
        with suppress(OSError):  # the instance files may have been deleted
            batches = islice(run.read_instances(FORM_COLUMNS), _MAX_UNINDEXED_BATCHES)
            tables += map(count_batch_forms, batches)
    forms = _sum_counts(pa.concat_tables(tables))
    forms = forms.filter(pc.is_in(forms["verb"], verbs))
    return forms.sort_by([("count", "descending"), ("verb", "ascending"), ("form", "ascending")])


def count_batch_forms(batch: pa.RecordBatch) -> pa.Table:
    """Return the rows of `batch` for `FORM_REDUCER`."""
    forms = _sum_counts(pa.table(batch).select(FORM_COLUMNS)).cast(_SCHEMA).drop_null()
    return forms.set_column(0, "form", pc.utf8_lower(forms["form"]))


def _sum_counts(forms: pa.Table) -> pa.Table:
    # `SumReducer` would import Numba, which takes longer than a look-up.
    sums = forms.group_by(["form", "verb"], use_threads=False).aggregate([("count", "sum")])
    return sums.select(["form", "verb", "count_sum"]).rename_columns(FORM_COLUMNS)
