"""The extraction rules on synthetic sentences of many languages."""

import pyarrow.parquet as pq
import pytest

from tests.corpus.samples import build_conllu, read_sample, read_summaries, summarize_instances
from verbspark.base.errors import InputError
from verbspark.corpus.invented_lemmas import find_invented_lemmas

NO_SPARK = ("--master", "none")


CASES = {
    "a prefix that heads the parse": (
        "We//PRON.PRP/2/nsubj co//VERB.VBD/0/ROOT -//VERB.VBD/2/punct "
        "wrote/write/VERB.VBD/2/advcl it//PRON.PRP/4/dobj",
        ["co-write subj:we dobj:it"],
    ),
    "a hyphenated complement": (
        "Try//VERB.VB/0/ROOT to//PART.TO/3/aux re//VERB.VB/1/xcomp -//VERB.VB/1/xcomp "
        "open//ADJ.JJ/1/acomp it//PRON.PRP/3/dobj",
        ["try xcomp:<ccomp>", "re-open dobj:it"],
    ),
    "a compound verb": (
        "We//PRON.PRP/4/nsubj fine//ADJ.JJ/4/advmod~ -//PUNCT.HYPH/4/punct~ "
        "tuned/tune/VERB.VBD/0/root it//PRON.PRP/4/obj",
        ["fine-tune subj:we dobj:it"],
    ),
    "a dash": (
        "Run//VERB.VB/0/root -//PUNCT.:/1/punct hide//VERB.VB/1/parataxis",
        ["run", "hide"],
    ),
    "punctuation, a clitic and a stray prefix": (
        "•//VERB.VB/0/root ’m//VERB.VBP/1/dep re//VERB.VB/1/dep now//ADV.RB/1/advmod "
        "know--//VERB.VB/1/dep",
        ["know"],
    ),
    "a marked prefix, apart": (
        "Ik//PRON/2/nsubj bel/op_bellen/VERB/0/root op//ADP/2/compound:prt",
        ["opbellen subj:ik"],
    ),
    "a marked prefix, joined": ("elmondta/el+mond/VERB/0/root", ["elmond"]),
    "a preverb": ("mondta/mond/VERB/0/root el//ADV/1/compound:preverb", ["elmond"]),
    "a light verb as head": (
        "او//PRON/4/nsubj کلید//NOUN/4/obj پیدا//ADJ/4/compound:lvc کرد//VERB/0/root",
        ["پیدا کرد subj:او dobj:کلید"],
    ),
    "a light verb as dependent": (
        "Evi/ev/NOUN/2/obj terk//NOUN/0/root etti/et/VERB/2/compound:lvc",
        ["terk et dobj:ev"],
    ),
    "an unlabelled light verb": (
        "पुलिस//NOUN/3/nsubj विरोध//NOUN/3/compound किया/करना/VERB/0/root",
        ["विरोध करना subj:पुलिस"],
    ),
    "a vector verb": (
        "पत्र//NOUN/3/obj भेज/भेजना/VERB/3/compound दिया/देना/VERB/0/root",
        ["भेजना dobj:पत्र"],
    ),
    "a fixed auxiliary": ("見/見る/VERB/0/root て//SCONJ/1/mark いる/居る/VERB/2/fixed", ["見る"]),
    "a homograph of be": ("Vi//PRON/2/nsubj ber/be/VERB/0/root", ["be subj:vi"]),
    "a copula without a Penn tag": ("It//PRON/2/nsubj is/be/VERB/0/ROOT red//ADJ/2/acomp", []),
    "morphemes": (
        "집으로/집+으로/ADV.NNG+JKB/2/obl 출발했다/출발+하+았+다/VERB.NNG+XSV+EP+EF/0/root",
        ["출발하다 obl_로:집"],
    ),
    "a passive in features": (
        "Ekmek//NOUN/2/nsubj kesildi/kes/VERB/0/root/Voice=Pass",
        ["kes passive dobj:ekmek"],
    ),
    "a deponent": (
        "Bröd//NOUN/2/nsubj finns/finnas/VERB/0/root/Voice=Pass",
        ["finnas subj:bröd"],
    ),
    "an active verb with a passive auxiliary": (
        "वह//PRON/2/nsubj खाता/खाना/VERB/0/root/Voice=Act है//AUX/2/aux:pass",
        ["खाना subj:वह"],
    ),
    "a long adposition": (
        "Vive/vivir/VERB/0/root en//ADP/5/case las/el/DET/2/fixed afueras/afuera/NOUN/2/fixed "
        "Lima//PROPN/1/obl",
        ["vivir prep_en_las_afueras:<name>"],
    ),
    "a topic particle": (
        "家//NOUN/4/obl で//ADP/1/case は//ADP.助詞-係助詞/1/case 寝る//VERB/0/root",
        ["寝る prep_で:家"],
    ),
    "a bare oblique": ("Vino/venir/VERB/0/root lunes//NOUN/1/obl", ["venir obl:lunes"]),
    "a sole indirect object": (
        "Tell//VERB.VB/0/root them/they/PRON.PRP/1/iobj/Case=Acc",
        ["tell dobj:they"],
    ),
    "a sole dative": ("Hilf/helfen/VERB/0/root ihm/er/PRON/1/iobj/Case=Dat", ["helfen iobj:er"]),
    "a passive's indirect object": (
        "It//PRON.PRP/2/nsubj:pass given/give/VERB.VBN/0/root him/he/PRON.PRP/2/iobj",
        ["give passive dobj:it iobj:he"],
    ),
    "a TIGER perfect": (
        "Er//PRON.PPER/2/sb hat/haben/AUX.VAFIN/0/ROOT dem/der/DET.ART/4/nk Kind//NOUN.NN/6/da "
        "Tee//NOUN.NN/6/oa gegeben/geben/VERB.VVPP/2/oc",
        ["geben subj:er dobj:tee iobj:kind"],
    ),
    "a TIGER passive under a modal": (
        "Tee//NOUN.NN/2/sb muss/müssen/AUX.VMFIN/0/ROOT von//ADP.APPR/5/sbp "
        "Gästen/Gast/NOUN.NN/3/nk gekocht/kochen/VERB.VVPP/6/oc werden//AUX.VAINF/2/oc",
        ["kochen passive subj:gast dobj:tee"],
    ),
    "a TIGER clause": (
        "Er//PRON.PPER/2/sb sagt/sagen/VERB.VVFIN/0/ROOT dass//SCONJ.KOUS/6/cp "
        "sie//PRON.PPER/6/sb Zeit//NOUN.NN/6/oa hat/haben/AUX.VAFIN/2/oc",
        ["sagen subj:er ccomp:<ccomp>", "haben subj:sie dobj:zeit"],
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_a_sentence_gives_the_expected_instances(name):
    sentence, expected = CASES[name]
    assert read_summaries(build_conllu(sentence)) == expected


def test_instances_do_not_depend_on_the_other_sentences():
    sentences, expected_lists = zip(*CASES.values(), strict=True)
    rows, _ = read_sample(build_conllu(*sentences))
    assert summarize_instances(rows) == [item for items in expected_lists for item in items]
    assert all(row["text"][row["start"] : row["end"]] == row["form"] for row in rows)


def test_a_small_file_with_unknown_labels_is_rejected_with_a_rule():
    text = build_conllu("Pes//NOUN/2/Sub honí/honit/VERB/0/Pred kočku/kočka/NOUN/2/Pat")
    with pytest.raises(InputError, match=r'\[slots\].*"Sub" = "subj" and "Pat" = "dobj"'):
        read_sample(text)
    summaries = read_summaries(text, slots={"Sub": "subj", "Pat": "dobj"})
    assert summaries == ["honit subj:pes dobj:kočka"]


def test_verbs_with_only_adjuncts_are_accepted():
    assert read_summaries(build_conllu(*["Go//VERB/0/root Al//PROPN/1/vocative"] * 3)) == ["go"] * 3


@pytest.mark.parametrize(
    ("form_counts", "expected"),
    [
        ({"remixe": {"remixed": 5, "remixes": 1}, "remix": {"remix": 1}}, {"remixe": "remix"}),
        (
            {"upregulat": {"upregulated": 2}, "upregulate": {"upregulates": 1}},
            {"upregulat": "upregulate"},
        ),
        ({"cotransfecte": {"cotransfected": 3}}, {"cotransfecte": "cotransfect"}),
        ({"swam": {"swam": 2}, "swim": {"swims": 1}}, {"swam": "swim"}),
        ({"bekam": {"bekam": 1}, "bekommen": {"bekam": 3}}, {"bekam": "bekommen"}),
        ({"stripe": {"striped": 9}, "strip": {"strip": 9}}, {}),
        ({"found": {"found": 1}, "find": {"found": 90}}, {}),
        ({"leve": {"leves": 4}, "lev": {"lev": 1}}, {}),
    ],
)
def test_only_invented_lemmas_are_corrected(form_counts, expected):
    assert find_invented_lemmas(form_counts) == expected


# Each rule needs evidence from both halves.
FIRST_HALF = (
    "remixed/remixe/VERB/0/root",
    "Ik//PRON/2/nsubj bel/bellen/VERB/0/root op//ADP/2/compound:prt",
    "geht/gehen/VERB/0/root in//ADP/4/case den/der/DET/4/det/Case=Acc Wald//NOUN/1/obl",
    "We//PRON/2/nsubj took/take/VERB/0/root over//ADP/2/compound:prt",
)
SECOND_HALF = (
    "remix//VERB/0/root",
    "opbellen//VERB/0/root",
    "geht/gehen/VERB/0/root in//ADP/3/case Wald//NOUN/1/obl/Case=Dat "
    "mit//ADP/5/case Hut//NOUN/1/obl/Case=Dat",
    "overtake//VERB/0/root",
)
FIRST_ALONE = ["remixe", "bellen op subj:ik", "gehen prep_in:wald", "take over subj:we"]
FIRST_WITH_EVIDENCE = ["remix", "opbellen subj:ik", "gehen prep_in+acc:wald", "take over subj:we"]
SECOND_WITH_EVIDENCE = ["remix", "opbellen", "gehen prep_in+dat:wald prep_mit:hut", "overtake"]


def read_directory(directory):
    order = [("source", "ascending"), ("position", "ascending")]
    return summarize_instances(pq.read_table(directory).sort_by(order).to_pylist())


@pytest.fixture
def halves(tmp_path):
    paths = tmp_path / "a.conllu", tmp_path / "b.conllu"
    for path, sentences in zip(paths, (FIRST_HALF, SECOND_HALF), strict=True):
        path.write_text(build_conllu(*sentences))
    return paths


def test_learned_rules_do_not_depend_on_the_file_split(cli, halves, tmp_path):
    (combined_path := tmp_path / "combined.conllu").write_text(
        build_conllu(*FIRST_HALF, *SECOND_HALF)
    )
    for name, inputs in (("one", [combined_path]), ("two", halves)):
        result = cli("extract", *inputs, "--out", tmp_path / name, *NO_SPARK)
        assert result.status == 0, result.err
        summaries = read_directory(tmp_path / name / "instances")
        assert summaries == FIRST_WITH_EVIDENCE + SECOND_WITH_EVIDENCE
    assert "opbellen (subj:ik)" in cli("inspect", combined_path).out


def test_assign_applies_the_learned_rules_and_a_new_run_learns_again(cli, halves, tmp_path):
    def run_command(*args):
        result = cli(*args, *NO_SPARK)
        assert result.status == 0, result.err

    old_run, new_run, labels = (tmp_path / name for name in ("old", "new", "labels"))
    options = ("--min-verb-count", 1, "--min-feature-count", 1, "--topics", 2, "--sweeps", 2)
    run_command("run", *halves, "--out", old_run, *options)
    run_command("assign", old_run, halves[0], "--out", labels)
    assert read_directory(labels) == FIRST_WITH_EVIDENCE
    run_command("run", halves[0], "--out", new_run, "--from", old_run, "--allow-shrink")
    assert read_directory(new_run / "instances") == FIRST_ALONE


def test_particles_that_follow_infinitives_are_not_prefixes(cli, tmp_path):
    text = build_conllu("gå//VERB/0/root av//ADP/1/compound:prt", "avgår/avgå/VERB/0/root")
    (path := tmp_path / "sv.conllu").write_text(text)
    assert "gå av ()" in cli("inspect", path).out
