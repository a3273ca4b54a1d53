from collections import Counter

import numpy as np
import pyarrow as pa
import pytest

from verbspark.arrays.lookup import Lookup
from verbspark.runtime.engine import Engine
from verbspark.runtime.reducers import DatasetBatches, SumReducer


def generate_table(rng, row_count):
    words = pa.array(["a", "b", "ab", "", None, "é", "ba"]).take(rng.integers(7, size=row_count))
    return pa.table(
        {
            "word": words.dictionary_encode() if rng.random() < 0.5 else words,
            "number": rng.integers(5, size=row_count),
            "count": rng.integers(1, 2**55 // 1000, row_count),
        }
    )


@pytest.mark.parametrize("keys", [("word",), ("number",), ("number", "word")])
@pytest.mark.parametrize("thread_count", [1, 3])
def test_sums_are_exact_for_any_partitioning(keys, thread_count):
    rng = np.random.default_rng(thread_count)
    tables = [generate_table(rng, size).select([*keys, "count"]) for size in (0, 1, 300, 2000)]
    expected = Counter()
    for row in (row for table in tables for row in table.to_pylist()):
        expected[tuple(row[key] for key in keys)] += row["count"]
    engine = Engine(thread_count)
    batches = DatasetBatches(engine, engine.parallelize(tables))
    rows = batches.aggregate(lambda table: {"all": table}, {"all": SumReducer(keys)})[
        "all"
    ].to_pylist()
    assert {tuple(row[key] for key in keys): row["count"] for row in rows} == expected
    assert len(rows) == len(expected)


@pytest.mark.parametrize(
    ("values", "key_type"),
    [
        (["b", None, "a"], pa.large_string()),
        (["b", None, "a"], pa.dictionary(pa.int8(), pa.string())),
        (["b", None, "a"], pa.dictionary(pa.int64(), pa.large_string())),
        ([5, None, 3], pa.dictionary(pa.int32(), pa.int64())),
        ([0.5, 0.75, 0.25], pa.float64()),
    ],
)
def test_sums_do_not_depend_on_the_type_of_the_key(values, key_type):
    table = pa.table({"key": pa.array(values, key_type), "count": [1, 2, 10**12]})
    result = SumReducer(("key",)).sum_rows(pa.concat_tables([table, table[1:]]))
    assert result["key"].to_pylist() == [values[2], values[0], values[1]]
    assert result["count"].to_pylist() == [2 * 10**12, 1, 4]


def test_a_null_in_a_dictionary_is_a_null_key():
    chunks = [pa.DictionaryArray.from_arrays(pa.array([0, 1], "int32"), [w, None]) for w in "ba"]
    table = pa.table({"key": pa.chunked_array(chunks), "count": [1, 2, 4, 8]})
    expected = {"key": ["a", "b", None], "count": [4, 1, 10]}
    assert SumReducer(("key",)).sum_rows(table).to_pydict() == expected


def test_a_limit_keeps_the_highest_counts_and_breaks_ties_by_key():
    table = pa.table({"word": list("dcbae"), "count": [2, 2, 1, 2, 9]})
    assert SumReducer(("word",), limit=3).finalize_rows(table)["word"].to_pylist() == [
        "a",
        "c",
        "e",
    ]


def test_a_lookup_distinguishes_rows_with_equal_concatenations():
    lookup = Lookup(pa.array(["a", "ab", "", None]), pa.array(["bc", "c", "abc", "abc"]))
    queries = pa.array([None, "", "ab", "a", "abc"]), pa.array(["abc", "abc", "c", "bc", ""])
    assert lookup.find_indices(*queries).tolist() == [3, 2, 1, 0, -1]


def test_tasks_send_only_their_share_of_a_limit_and_the_result_is_exact(monkeypatch):
    rng, reducer = np.random.default_rng(0), SumReducer(("number",), limit=20_000)
    table = pa.table({"number": rng.permutation(400_000), "count": rng.zipf(2, 400_000)})
    expected, sizes, finalize_rows = reducer.finalize_rows(table), [], SumReducer.finalize_rows
    monkeypatch.setattr(
        SumReducer,
        "finalize_rows",
        lambda *args: sizes.append(len(args[1])) or finalize_rows(*args),
    )
    batches = DatasetBatches(Engine(), Engine().parallelize([table]), row_count=80_000_000)
    assert batches.aggregate(lambda part: {"all": part}, {"all": reducer})["all"] == expected
    assert max(sizes) < 30_000
