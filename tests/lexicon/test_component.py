"""The spaCy component and `label`, with a stub parser for subject-verb-object sentences."""

import json

import pytest

from verbspark.base.errors import UsageError

spacy = pytest.importorskip("spacy")
pytest.importorskip("verbspark.lexicon.component")


@pytest.fixture
def nlp():
    from tests.lexicon.stub_parser import create_pipeline

    return create_pipeline()


def assign_instance(lexicon, verb, noun):
    return lexicon.assign([{"verb": verb, "args": ["subj:farmer", f"dobj:{noun}"]}]).to_pylist()[0]


def test_the_component_labels_verbs_and_survives_serialization(nlp, run, lexicon, tmp_path):
    nlp.add_pipe("verbspark", config={"run": str(run)})
    nlp.to_disk(tmp_path)
    texts = ["Farmers run bakery farmers run miles", "", "Farmers blork soup", "Farmers eat soup"]
    expected_rows = [
        assign_instance(lexicon, *pair)
        for pair in (("run", "bakery"), ("run", "mile"), ("eat", "soup"))
    ]
    assert expected_rows[0]["sense"] != expected_rows[1]["sense"]
    for docs in (map(nlp, texts), spacy.load(tmp_path).pipe(texts)):
        tokens = [token for doc in docs for token in doc if token._.sense]
        assert [
            (token.text, token._.sense, token._.verb_class, token._.sense_probability)
            for token in tokens
        ] == [
            (row["verb"], row["sense"], row["verb_class"], row["probability"])
            for row in expected_rows
        ]


def test_the_component_needs_a_parse(run):
    nlp = spacy.blank("en")
    nlp.add_pipe("verbspark", config={"run": str(run)})
    with pytest.raises(UsageError, match="after the pipeline's parser"):
        nlp("Farmers eat soup")


def test_label_parses_and_labels_text(cli, nlp, run, lexicon, tmp_path):
    sense = lexicon.sense(assign_instance(lexicon, "run", "bakery")["sense"])
    table = lexicon.label(["", "Farmers run bakery"], nlp)
    assert table.select(["document", "sense"]).to_pylist() == [
        {"document": "1", "sense": sense.sense}
    ]
    assert len(lexicon.label([], nlp)) == 0
    nlp.to_disk(tmp_path)
    arguments = ("label", run, "Farmers run bakery farmers blork soup", "--parser", tmp_path)
    assert [row["label"] for row in json.loads(cli(*arguments, "--json").out)] == [
        sense.label,
        None,
    ]
    assert "no verb 'blork'" in cli(*arguments).out
    assert "no such spaCy model" in cli("label", run, "x", "--parser", "absent_model").err
