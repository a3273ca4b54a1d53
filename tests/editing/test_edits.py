"""Every kind of edit, against the planted senses of synthetic corpora."""

import csv
import json
import shutil
from collections import Counter
from xml.etree import ElementTree

import pyarrow.parquet as pq
import pytest

import verbspark
from verbspark.demo import CLASSES
from verbspark.run.changes import load_changes
from verbspark.run.directory import Run
from verbspark.run.training_labels import LabelledInstances
from verbspark.runtime.engine import Engine


def read_files(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def texts(run, find_texts):
    hidden_text = verbspark.load(run)["eat"].senses[0].examples[0].text
    return {"moved": find_texts("play/perform")[0], "hidden": hidden_text}


@pytest.fixture(scope="module")
def edited(workspace, run, ids, texts):
    files = read_files(run)
    edited = workspace.edit_run(
        run,
        f"""
        [[merge]]
        senses = ["{ids["run/manage"]}", "{ids["run/travel"]}", "{ids["run/go"]}"]
        name = "all of run"

        [[sense]]
        id = "{ids["play/compete"]}"
        name = "take part"
        definition = "To take part in a game."

        [[move]]
        example = "{texts["moved"]}"
        to = "{ids["play/compete"]}"

        [[hide]]
        verb = "eat"
        example = "{texts["hidden"]}"

        [[drop]]
        verb = "hum"

        [[split]]
        verb = "cook"
        name = "make soup"
        fillers = ["dobj:soup"]
        exact = true

        [[class]]
        name = "heating"

        [[sense]]
        id = "cook:make soup"
        class = "heating"

        [[merge]]
        classes = ["{ids["write"]}", "{ids["speak"]}"]

        [[class]]
        id = "{ids["speak"]}"
        name = "communicate"
        """,
    )
    assert read_files(run) == files
    return edited


def test_assign_changes_exactly_the_edited_labels(workspace, edited, corpus, rows, ids, texts):
    lexicon = verbspark.load(edited)
    soup = next(sense for sense in lexicon["cook"].senses if sense.name == "make soup")
    classes = {row["sense"]: row["verb_class"] for row in rows} | {None: None}
    classes = {s: ids["write"] if c == ids["speak"] else c for s, c in classes.items()}
    classes[soup.sense] = soup.verb_class
    names = {ids["run/manage"]: "all of run", ids["play/compete"]: "take part"}
    names[soup.sense] = "make soup"
    edited_ids = {*names, ids["play/perform"], ids["cook/eat"], ids["eat/eat"]}
    labelled_rows = workspace.label_corpus(edited, corpus)
    for old, new in zip(rows, labelled_rows, strict=True):
        expected = {"run": ids["run/manage"], "hum": None}.get(old["verb"], old["sense"])
        if old["text"] == texts["moved"]:
            expected = ids["play/compete"]
        if old["verb"] == "cook" and old["text"].endswith("soup"):
            expected = soup.sense
        assert (new["sense"], new["verb_class"]) == (expected, classes[expected])
        assert new["sense_name"] == names.get(expected)
        assert new["sense_edited"] == (expected and expected in edited_ids)
    assert labelled_rows[0]["model_id"] != rows[0]["model_id"]

    counts = Counter(row["sense"] for row in labelled_rows if row["sense"])
    for table in ("senses", "classes"):
        stored = pq.read_table(edited / table).to_pylist()
        assert {row["sense"]: row["count"] for row in stored} == counts
    fillers = Counter(
        (row["sense"], arg["slot"], arg["filler"])
        for row in labelled_rows
        for arg in row["args"]
        if row["sense"]
    )
    assert fillers == {
        tuple(r.values())[:3]: r["count"] for r in lexicon.table("fillers").to_pylist()
    }


def test_entries_show_their_edits(cli, edited, ids, texts):
    lexicon = verbspark.load(edited)
    assert "hum" not in lexicon
    sense = lexicon.sense(ids["play/compete"])
    assert (sense.label, sense.definition) == ("take part", "To take part in a game.")
    assert sense.edits == ["move", "name", "definition"]
    assert lexicon.sense(ids["play/perform"]).edits == ["reduced"]
    assert lexicon["run"].senses[0].edits == ["merge", "name"]
    assert lexicon["sing"].senses[0].edits == []
    soup = lexicon["cook"].senses[1]
    assert soup.edits == ["split", "name", "class"]
    assert {example.text.split()[-1] for example in soup.examples} == {"soup"}
    assert lexicon.verb_class(soup.verb_class).label == "heating"
    merged = lexicon.verb_class(ids["write"])
    assert (merged.name, merged.edits) == ("communicate", ["merge", "name"])
    assert ids["speak"] not in lexicon.classes
    assert [edit.reason for edit in lexicon.edits] == [None] * 10

    output = cli("show", edited, "play").out
    assert "To take part in a game." in output
    assert "move, name, definition" in output
    assert '[[drop]]  verb = "hum"' in cli("show", edited, "--edits").out


def test_a_hidden_example_is_never_shown(cli, run, edited, texts):
    assert verbspark.load(edited)["eat"].senses[0].edits == ["hide"]
    for directory, is_shown in ((run, True), (edited, False)):
        for arguments in (("show", "eat"), ("examples", "eat", "--limit", 10_000)):
            result = cli(arguments[0], directory, *arguments[1:], "--json")
            assert (texts["hidden"] in result.out) == is_shown
    batches = LabelledInstances.from_run(Engine(), Run(edited)).to_dataset(["text"]).collect()
    assert texts["hidden"] not in [text for b in batches for text in b["text"].to_pylist()]


def test_reused_sentences_equal_newly_selected_ones(cli, workspace, run):
    edited = workspace.edit_run(run, '[[merge]]\nsenses = ["run.1", "run.2"]')
    reused = [pq.read_table(edited / name) for name in ("examples", "lines")]
    for options in (("--examples", 1, "--lines", 1), ("--examples", 6, "--lines", 2)):
        assert cli("report", edited, *options, "--master", "none").status == 0
    assert reused == [pq.read_table(edited / name) for name in ("examples", "lines")]


def test_exports_and_conllu_are_marked(cli, workspace, edited, corpus, ids, tmp_path):
    assert cli("export", edited, "--out", tmp_path).status == 0
    with (tmp_path / "senses.csv").open(encoding="utf-8-sig") as file:
        row = next(row for row in csv.DictReader(file) if row["verb"] == "run")
    assert (row["name"], row["edits"]) == ("all of run", "merge name")
    senses = list(map(json.loads, (tmp_path / "senses.jsonl").read_text("utf-8").splitlines()))
    assert sum(sense["name"] is not None for sense in senses) == 3
    roots = [ElementTree.parse(path).getroot() for path in tmp_path.glob("verbnet/*.xml")]
    assert {root.get("name") for root in roots} == {None, "heating", "communicate"}
    definitions = {e.get("ID"): e.get("definition") for root in roots for e in root.iter("SENSE")}
    assert definitions[ids["play/compete"]] == "To take part in a game."

    output = workspace.run_command("assign", edited, corpus, "--conllu") / corpus.name
    assert r"|VerbSenseName=take\spart|VerbSenseEdited=Yes" in output.read_text("utf-8")


def test_splits_generalise_to_another_corpus(workspace, edited, ids, find_texts):
    """`edited` has one sense of run, so the planted ones can only come from the splits."""
    held_out, rest = workspace.create_corpus(1500, 9), {"all of run"}
    by_fillers = workspace.edit_run(
        edited,
        """
        [[split]]
        verb = "run"
        name = "manage"
        fillers = ["dobj:company", "dobj:shop"]

        [[split]]
        sense = "run:all of run"
        name = "go"
        frame = "NP V to NP"
        """,
    )
    names = workspace.find_labels(by_fillers, held_out, "sense_name")
    assert [names[f"run/{key}"] for key in ("manage", "go", "travel")] == [{"manage"}, {"go"}, rest]

    def format_split(name, option=""):
        examples = json.dumps(find_texts(f"run/{name}")[:3])
        return f'[[split]]\nverb = "run"\nname = "{name}"\nexamples = {examples}\n{option}\n'

    by_examples = workspace.edit_run(edited, format_split("travel"))
    names = workspace.find_labels(by_examples, held_out, "sense_name")
    assert [names[f"run/{key}"] for key in ("manage", "go", "travel")] == [rest, rest, {"travel"}]
    labels = verbspark.load(by_examples).assign([{"verb": "run", "args": ["dobj:marathon"]}])
    assert labels["sense_name"].to_pylist() == ["travel"]

    keys = ("manage", "go", "travel")
    replaced = workspace.edit_run(
        edited, "".join(format_split(k, "keep_rest = false") for k in keys)
    )
    names = workspace.find_labels(replaced, held_out, "sense_name")
    assert [names[f"run/{key}"] for key in keys] == [{key} for key in keys]
    assert len(verbspark.load(replaced)["run"].senses) == 3


def test_revert_restores_the_induced_senses(workspace, run, edited):
    numbers = {(edit.kind, *edit.entry)[:2]: edit.number for edit in verbspark.load(edited).edits}
    reverted = verbspark.load(
        workspace.edit_run(
            edited,
            "".join(
                f"[[revert]]\nedit = {numbers[k]}\n"
                for k in (("drop", "verb"), ("merge", "senses"))
            ),
        )
    )
    for verb in ("run", "hum"):
        actual, expected = (lexicon[verb].senses for lexicon in (reverted, verbspark.load(run)))
        assert [(s.sense, s.count, s.edits) for s in actual] == [
            (s.sense, s.count, []) for s in expected
        ]
    assert [edit.number for edit in reverted.edits][-2:] == [11, 12]


def test_edits_outlive_three_runs_on_a_changing_corpus(
    cli, workspace, edited, corpus, ids, texts, find_texts
):
    examples = json.dumps(find_texts("run/go")[:3])
    run = workspace.edit_run(
        edited,
        '[[split]]\nverb = "run"\nname = "manage"\nfillers = ["dobj:company", "dobj:shop"]\n'
        f'[[split]]\nverb = "run"\nname = "go"\nexamples = {examples}',
    )
    run_ids = {sense.name: sense.sense for sense in verbspark.load(run)["run"].senses}
    run_ids["travel"] = ids["run/manage"]  # the rest of the merged sense
    verbs, _, nouns = CLASSES["manage"]
    with_garage = CLASSES | {"manage": (verbs, "", f"{nouns} garage")}
    without_games = {name: value for name, value in with_garage.items() if name != "compete"}
    nights = [
        [workspace.create_corpus(2000, 1, classes=with_garage), corpus],
        [workspace.create_corpus(5000, 2, classes=without_games)],
        [workspace.create_corpus(3000, 3, classes=with_garage), corpus],
    ]
    for night, inputs in enumerate(nights):
        old, run = run, workspace.create_path()
        options = ["--from", old, "--out", run, "--master", "none", "--allow-shrink"]
        result = cli("run", *inputs, *options)
        assert result.status == 0, result.err
        shutil.rmtree(old)
        lexicon, labelled_rows = verbspark.load(run), workspace.label_corpus(run, inputs[0])
        for row in labelled_rows:
            key = f"{row['verb']}/{row['planted']}"
            if row["verb"] == "run":
                assert row["sense"] == run_ids[row["planted"]]
            assert (row["sense"] is None) == (row["verb"] == "hum")
            is_moved = row["text"] == texts["moved"] and night != 1
            assert (row["sense_name"] == "take part") == (key == "play/compete" or is_moved)
            if row["verb"] in ("write", "speak", "eat", "sing"):
                assert (row["verb_class"] == ids["write"]) == (row["verb"] in ("write", "speak"))
        assert lexicon.verb_class(ids["write"]).name == "communicate"
        assert lexicon.verb_class(lexicon["cook"].senses[1].verb_class).name == "heating"
        assert len(lexicon.edits) == 12
        unapplied = {edit.kind: edit.reason for edit in lexicon.edits if edit.reason}
        if night == 1:
            reason = f"there is no longer a sense {ids['play/compete']}"
            assert unapplied.items() >= {"move": reason, "sense": reason}.items()
            assert unapplied.keys() <= {"move", "sense", "hide"}
            assert reason in result.err
            assert reason in cli("status", run).out
            assert reason in cli("show", run, "--edits").out
        else:
            assert not unapplied
        if night == 0:  # edits are not reported as changes again
            assert not any(
                row["change"] in ("appeared", "vanished")
                for row in load_changes(Run(run)).to_pylist()
            )


def test_replacing_the_senses_and_classes_keeps_the_edits(cli, edited, ids, tmp_path):
    copy = shutil.copytree(edited, tmp_path / "copy")
    for arguments in (
        ("senses", copy, "--seed", 5, "--overwrite", "--master", "none"),
        ("classes", copy, "--overwrite"),
        ("classes", copy, "--name", "other"),
        ("diagnose", copy),
        ("diff", edited, copy),
    ):
        result = cli(*arguments)
        assert result.status == 0, result.err
    lexicon = verbspark.load(copy)
    assert [edit.reason for edit in lexicon.edits] == [None] * 10
    assert lexicon.verb_class(ids["write"]).name == "communicate"
    assert [sense.name for sense in verbspark.load(copy, "other")["run"].senses] == ["all of run"]


def test_another_file_needs_overwrite_and_reuses_no_id(cli, workspace, run):
    def edit_run(filler, *options):
        text = f'[[split]]\nverb = "eat"\nname = "x"\nfillers = ["dobj:{filler}"]\nexact = true'
        return cli("edit", run, workspace.create_path(".toml", text), "--out", output, *options)

    output = workspace.create_path()
    assert edit_run("soup").status == 0
    first_id = verbspark.load(output)["eat"].senses[1].sense
    assert "already done" in edit_run("soup").err
    assert "--overwrite" in edit_run("pie").err
    assert edit_run("pie", "--overwrite").status == 0
    sense = verbspark.load(output)["eat"].senses[1]
    assert sense.sense != first_id
    assert sense.examples[0].text.endswith("pie")


@pytest.mark.spark
def test_spark_gives_the_same_run(cli, workspace, edited, find_texts):
    examples = json.dumps(find_texts("run/travel")[:3])
    path = workspace.create_path(
        ".toml", f'[[split]]\nverb = "run"\nname = "x"\nexamples = {examples}'
    )
    expected, actual = workspace.run_command("edit", edited, path), workspace.create_path()
    result = cli("edit", edited, path, "--out", actual, "--master", "local[2]")
    assert result.status == 0, result.err
    for table in ("classes", "training_labels", "edits/rules.parquet"):
        assert pq.read_table(actual / table) == pq.read_table(expected / table)
