"""Learned rules on an instance table, such as a DataFrame from `verbspark.extract`."""

import pyarrow.parquet as pq
import pytest

from tests.corpus.samples import read_sample
from tests.corpus.test_formats import format_parquet
from verbspark.stages import extract


def test_rules_apply_only_to_verbs_that_are_as_parsed():
    argument = {"slot": "prep_in", "filler": "cell", "features": "Case=Acc"}
    records = [
        {"verb": "transfecte", "parsed_verb": parsed_verb, "args": [argument]}
        for parsed_verb in ("transfecte", "insert", None)
    ]
    learned = {"lemmas": {"transfecte": "transfect"}, "slots": {"prep_in acc": "prep_in+acc"}}
    rows, _ = read_sample(format_parquet(records), learned=learned)
    assert [row["verb"] for row in rows] == ["transfect", "transfecte", "transfecte"]
    assert {row["args"][0]["slot"] for row in rows} == {"prep_in+acc"}


@pytest.mark.parametrize("buffered_bytes", [0, 2**20])  # tasks on Spark have no buffer
@pytest.mark.parametrize(
    ("slots_by_case", "expected_slots"),
    [
        ({"Acc": "prep_in+acc"}, ["prep_in+acc"]),  # no rule is learned
        ({"Acc": "prep_in", "Dat": "prep_in"}, ["prep_in+acc", "prep_in+dat"]),
    ],
)
def test_slots_do_not_depend_on_the_table_buffer(
    cli, tmp_path, monkeypatch, buffered_bytes, slots_by_case, expected_slots
):
    monkeypatch.setattr(extract, "MAX_BUFFERED_BYTES", buffered_bytes)
    records = [
        {"verb": "gehen", "args": [{"slot": slot, "filler": "wald", "features": f"Case={case}"}]}
        for case, slot in slots_by_case.items()
    ]
    (path := tmp_path / "instances.parquet").write_bytes(format_parquet(records))
    result = cli("extract", path, "--out", tmp_path / "run", "--master", "none")
    assert result.status == 0, result.err
    rows = pq.read_table(tmp_path / "run/instances").to_pylist()
    assert [row["args"][0]["slot"] for row in rows] == expected_slots
