"""Labelling instances that are already extracted."""

from dataclasses import replace

import pyarrow as pa
import pyarrow.parquet as pq


def test_assign_keeps_the_rows_and_keys_of_stored_instances(cli, run, labelled_rows, tmp_path):
    table = pq.read_table(run / "instances")
    punctuation_row = table.to_pylist()[0] | {"verb": "-", "source": "other", "position": 10**6}
    extended = pa.concat_tables([pa.Table.from_pylist([punctuation_row], table.schema), table])
    pq.write_table(extended, tmp_path / "in.parquet")
    result = cli(
        "assign", run, tmp_path / "in.parquet", "--out", tmp_path / "out", "--master", "none"
    )
    assert result.status == 0, result.err
    *rows, last_row = pq.read_table(tmp_path / "out").sort_by("position").to_pylist()
    names = ("position", "token", "verb", "args", "text", "sense", "probability")
    assert [[row[name] for name in names] for row in rows] == [
        [row[name] for name in names] for row in labelled_rows
    ]
    assert {row["source"] for row in rows} == {str(run.parent / "corpus.conllu")}
    assert (last_row["source"], last_row["verb"], last_row["sense"]) == ("other", "-", None)


def test_an_argument_in_an_unknown_slot_is_not_known(lexicon):
    rows = [{"verb": "eat", "args": [f"{slot}:bread"]} for slot in ("dobj", "obj")]
    assert lexicon.assign(rows)["known_args"].to_pylist() == [1, 0]


def test_a_model_receives_the_columns_that_it_requires(lexicon):
    annotator, batches = lexicon.annotator, []

    class RecordingModel:
        required_columns = ("verb", "args.slot", "count", "text", "start", "end", "form")

        def predict(self, batch):
            batches.append(batch)
            return annotator.labeller.model.predict(batch)

    row = {"verb": "eat", "form": "ate", "text": "We ate", "start": 3, "end": 6}
    labeller = replace(annotator.labeller, model=RecordingModel())
    replace(annotator, labeller=labeller).label_table([row | {"args": "subj:we", "count": "many"}])
    assert batches[0].select(list(row)).to_pylist() == [row]


def test_few_modelled_verbs_cause_a_warning_that_names_the_cutoff(cli, tmp_path):
    (table := tmp_path / "in.tsv").write_text(
        "verb\targs\tcount\neat\tdobj:a\t30\nrun\tsubj:b\t2\n"
    )
    assert cli("extract", table, "--out", tmp_path / "run", "--master", "none").status == 0
    result = cli("senses", tmp_path / "run", "--sweeps", 2, "--master", "none")
    assert "only 1 of 2 verbs; lower --min-verb-count" in result.err
