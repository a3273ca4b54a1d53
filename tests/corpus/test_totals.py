"""A spreadsheet's total row is dropped, and a row for the verb "total" is not."""

import pytest

from tests.corpus.samples import read_sample
from verbspark.base.errors import InputError
from verbspark.corpus.verbnet import read_members
from verbspark.text_io import streams

INSTANCES = "verb;args;count\neat;dobj:soup;5\ntotal;;5\ntotal;dobj:car;3\nrun;;4\n"
CLASSES = "verb,class,instances\neat,39.1,5\ntotal,44,3\nrun,51.3,4\n"


@pytest.fixture(params=[False, True], ids=["one block", "many blocks"])
def block_size(request, monkeypatch):
    if request.param:
        monkeypatch.setattr(streams, "HEAD_BYTES", 40)
        monkeypatch.setattr(streams, "BLOCK_BYTES", 20)


def read_counts(text):
    rows, report = read_sample(text)
    return [(row["verb"], row["count"]) for row in rows], report.rejections


@pytest.mark.parametrize("copy_count", [1, 2])
@pytest.mark.parametrize("last_rows", ["Total;;17", ";;\nGrand Total;;17.0\n;;", "SUM:;4;17"])
def test_instances_with_a_total_row_give_the_same_result(block_size, last_rows, copy_count):
    expected = [("eat", 5), ("total", 5), ("total", 3), ("run", 4)]
    assert read_counts(f"{INSTANCES}{last_rows}\n" * copy_count) == (expected * copy_count, [])


@pytest.mark.parametrize(
    ("last_rows", "expected_extra"),
    [
        ("total;;17", []),
        ("total;;4", [("total", 4)]),
        ("Total;dobj:car;17", [("total", 17)]),
        ("total;;17\nwalk;;1", [("total", 17), ("walk", 1)]),
        ("TOTAL;;2\nwalk;;1", [("total", 2), ("walk", 1)]),
    ],
)
def test_a_row_for_total_is_dropped_only_if_it_is_last_and_equals_the_sum(
    block_size, last_rows, expected_extra
):
    assert read_counts(INSTANCES + last_rows) == (read_counts(INSTANCES)[0] + expected_extra, [])


@pytest.mark.parametrize("text", [INSTANCES + "Total;;18", "verb;args\neat;dobj:soup\nTotal;"])
def test_an_ambiguous_instance_row_is_rejected_with_the_reason(text):
    (rejection,) = read_counts(text)[1]
    assert rejection["line"] == text.count("\n") + 1
    assert "row of totals" in rejection["reason"]


@pytest.fixture
def read_class_table(tmp_path):
    def read_text(text):
        (tmp_path / "classes.csv").write_text(text)
        members = read_members(tmp_path / "classes.csv")
        return [(member.verb, member.verb_class, member.instances) for member in members]

    return read_text


@pytest.mark.parametrize(
    "last_rows", ["Total,,12", "total,,12", "Total,3,12", "Sum,134.4,", "Total"]
)
def test_classes_with_a_total_row_give_the_same_result(read_class_table, last_rows):
    assert read_class_table(CLASSES + last_rows) == [
        ("eat", "39.1", 5),
        ("run", "51.3", 4),
        ("total", "44", 3),
    ]


def test_a_last_row_for_the_verb_total_is_read(read_class_table):
    assert ("total", "54.1", 12) in read_class_table(CLASSES + "total,54.1,12")
    assert ("total", "2", 1) in read_class_table("Eat,1\nWreck,2\nTotal,2")


@pytest.mark.parametrize("last_rows", ["Total,,13", "Total,all,12", "total,3,12"])
def test_an_ambiguous_class_row_raises_with_the_reason(read_class_table, last_rows):
    with pytest.raises(InputError, match=r":5: .*row of totals"):
        read_class_table(CLASSES + last_rows)
