import pytest

from tests.corpus import samples
from tests.corpus.samples import EXPECTED, build_parses, read_sample, read_summaries
from verbspark.arrays import columns
from verbspark.base.errors import InputError
from verbspark.corpus import entities

GERMAN = """
1 Sie sie PRON PPER Case=Nom 2 nsubj
2 stellt stellen VERB VVFIN _ 0 root
3 sich sich PRON PRF Case=Acc|Reflex=Yes 2 obj
4 Gästen Gast NOUN NN Case=Dat|Number=Plur 2 obl:arg
5-6 im _ _ _ _ _ _
5 in in ADP APPR _ 7 case
6 dem der DET ART _ 7 det
7 Saal Saal NOUN NN Case=Dat 2 obl
8 vor vor ADP PTKVZ _ 2 compound:prt

1 Er er PRON PPER _ 2 nsubj
2 schämt schämen VERB VVFIN _ 0 root
3 sich sich PRON PRF Reflex=Yes 2 expl:pv
"""


def test_german_needs_no_language_specific_rules():
    lines = ("\t".join([*line.split(), "_", "_"]) for line in GERMAN.splitlines() if line)
    assert read_summaries("\n".join(lines)) == [
        "vorstellen subj:sie dobj:sich obl_dat:gast prep_in:saal",
        "schämen subj:er refl:sich",
    ]


def test_real_german_has_cases_prefixes_and_reflexives(shared):
    summaries = read_summaries((shared / "corpus/de-gold/pud.conllu.gz").read_bytes())
    for expected in (" obl_dat:", "stattfinden ", " dobj:sich", " prep_mit:", " passive "):
        assert any(expected in summary for summary in summaries), expected


def test_slot_rules_add_rename_and_remove():
    slots = {"obl:tmod": "time", "IOBJ": "recipient", "nsubj": "ignore"}
    summaries = read_summaries(samples.format_conllu(build_parses("ud2")[2:3]), slots=slots)
    assert summaries == ["give dobj:r&d recipient:he time:yesterday"]


def test_unknown_labels_are_rejected_until_they_are_mapped():
    sentences = [
        [word._replace(label=f"X{word.label}") for word in words] for words in build_parses()
    ]
    with pytest.raises(InputError, match=r'\(Xnsubj, .*\[slots\].* "Xnsubj" = "subj"'):
        read_sample(samples.format_conllu(sentences))
    assert (
        read_summaries(samples.format_conllu(sentences), slots={"xnsubj": "subj"})[0]
        == "pour subj:<name>"
    )


def test_lemmas_can_be_corrected():
    summaries = read_summaries(
        samples.format_conllu(build_parses()), lemmas={"Pour": "tip", "glass": "cup"}
    )
    assert summaries == ["tip subj:<name> dobj:rosé prep_into:cup", *EXPECTED[1:]]


@pytest.mark.parametrize(
    ("names", "filler"), [("placeholder", "<name>"), ("type", "<person>"), ("keep", "anna")]
)
def test_the_names_setting_selects_the_filler(names, filler):
    assert f"subj:{filler} " in read_summaries(samples.format_agiga(build_parses()), names=names)[0]


def test_a_name_tagger_fills_in_only_sentences_without_entities(monkeypatch):
    class ConstantTagger:
        def predict_entity_types(self, words, offsets):
            assert offsets[-1] == len(words)
            return columns.from_constant("LOC", len(words))

    monkeypatch.setattr(entities, "_load_tagger", lambda path: ConstantTagger())
    text = samples.format_conllu(build_parses()[:1] * 2).replace(
        "nsubj\t_\t_", "nsubj\t_\tNER=PER", 1
    )
    summaries = read_summaries(text, names="type", name_tagger="model")
    assert [summary.split()[1] for summary in summaries] == ["subj:<person>", "subj:<location>"]
