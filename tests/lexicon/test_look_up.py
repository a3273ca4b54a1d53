"""Look-up of inflected forms, phrasal verbs and sense ids, in the terminal and in Python."""

import json
import shutil

import pytest

import verbspark


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Ran", "run"),
        (" TAKING ", "take"),
        ("went", "go"),
        ("ging", "gehen"),
        ("found", "found"),
        ("give up", "give up"),
        ("Gave  up", "give up"),
        ("give_up", "give up"),
        ("ging aus", "gehen aus"),
    ],
)
def test_a_form_leads_to_its_headword(cli, inflected_run, text, expected):
    assert cli("show", inflected_run, text).out.startswith(f"{expected}: ")
    assert verbspark.load(inflected_run).look_up(text).verb == expected


def test_a_lemma_that_is_also_a_form_names_the_other_verb(cli, inflected_run):
    assert cli("show", inflected_run, "found").out.endswith("can also mean: find\n")
    assert "can also mean" not in cli("show", inflected_run, "ran").out


def test_a_phrasal_verb_has_only_the_instances_with_its_particle(cli, inflected_run):
    entry = json.loads(cli("show", inflected_run, "gave up", "--json").out)
    assert entry["count"] == 24
    lines = verbspark.load(inflected_run).concordance("gave up").lines
    assert len(lines) == 24
    assert all(" up " in text for text in lines["text"].to_pylist())
    assert {sense["sense"] for sense in entry["senses"]} <= set(lines["sense"].to_pylist())


def test_an_unknown_phrase_or_sense_gets_suggestions(cli, inflected_run):
    assert "did you mean 'give'" in cli("show", inflected_run, "gave over").err
    assert "no sense 'run.99'; did you mean 'run.1'" in cli("show", inflected_run, "run.99").err


@pytest.mark.parametrize("deleted_path", ["instances", "_verbspark/stages/forms.json"])
def test_forms_come_from_their_stage_or_else_from_the_instances(
    inflected_run, tmp_path, deleted_path
):
    path = shutil.copytree(inflected_run, tmp_path / "run") / deleted_path
    shutil.rmtree(path) if path.is_dir() else path.unlink()
    assert verbspark.load(tmp_path / "run").look_up("went").verb == "go"
