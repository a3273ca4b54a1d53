import json
from collections import Counter
from itertools import pairwise, product
from pathlib import Path

import numpy as np
import pyarrow as pa
import pycrfsuite
import pytest
from scipy.optimize import approx_fprime
from scipy.special import logsumexp

from verbspark.base.errors import InputError
from verbspark.names.columns import ColumnFile, Text
from verbspark.names.crf import compute_loss
from verbspark.names.features import FeatureExtractor
from verbspark.names.scores import score_spans, score_tagger
from verbspark.names.settings import ColumnSettings, TaggerSettings
from verbspark.names.tagger import NameTagger, decode_viterbi
from verbspark.names.training import train_tagger
from verbspark.words.paths import read_paths

TAGS = ("O", "B-PER", "B-LOC")


@pytest.fixture(scope="module")
def data_directory(tmp_path_factory):
    """Synthetic text in which only a word's cluster predicts its tag. Test words are unseen."""
    directory, rng = tmp_path_factory.mktemp("names"), np.random.default_rng(0)
    words = ["".join(rng.choice(list("abcdefghijklmnop"), 7)) for _ in range(600)]
    (directory / "paths").write_text("".join(f"{i % 3:02b}\t{w}\t9\n" for i, w in enumerate(words)))
    for name, first in (("train", 0), ("test", 300)):
        sentences = first + rng.integers(300, size=(120, 5))
        (directory / name).write_text(
            "\n".join("".join(f"{words[i]}\t{TAGS[i % 3]}\n" for i in row) for row in sentences)
        )
    return directory


def test_train_tag_and_evaluate(cli, data_directory, tmp_path):
    train = ("names", "train", data_directory / "train", "--out", tmp_path / "model")
    assert cli(*train, "--clusters", data_directory / "paths")[0] == 0
    scores = json.loads(
        cli("names", "evaluate", tmp_path / "model", data_directory / "test", "--json")[1]
    )
    assert scores["all"]["f1"] == 100
    tagged = cli("names", "tag", tmp_path / "model", data_directory / "test")[1].splitlines()
    lines = (data_directory / "test").read_text().splitlines()
    assert tagged == [line and f"{line}\t{line.split()[1]}" for line in lines]

    text = ColumnFile(data_directory / "test").labelled()
    entities = NameTagger.load(tmp_path / "model").predict_entity_types(
        text.words.dictionary_encode(), text.offsets
    )
    assert entities.to_pylist() == [tag[2:] or None for tag in text.tags]

    status, _, err = cli(*train)
    assert status == 1
    assert "clusters differs" in err


def test_the_curve_shows_the_gain_from_clusters(cli, data_directory, tmp_path):
    pytest.importorskip("matplotlib")
    options = (
        "--clusters",
        data_directory / "paths",
        "--sizes",
        "200",
        "9999",
        "--out",
        tmp_path / "c.png",
    )
    points = json.loads(
        cli(
            "names", "curve", data_directory / "train", data_directory / "test", *options, "--json"
        )[1]
    )
    assert [point["words"] for point in points] == [200, 600]
    assert all(point["f1"] < 60 and point["f1_with_clusters"] > 95 for point in points)
    assert (tmp_path / "c.png").read_bytes().startswith(b"\x89PNG")


def test_tags_match_crfsuite(data_directory, tmp_path):
    train, test = (ColumnFile(data_directory / name).labelled() for name in ("train", "test"))
    settings = TaggerSettings(name_bias=0)

    def list_sentences(text):
        rows = np.column_stack(
            list(FeatureExtractor(None).compute_features(text.words, text.offsets))
        )
        return [(rows[a:b].astype(str).tolist(), text.tags[a:b]) for a, b in pairwise(text.offsets)]

    tokens = [pair for sentence in list_sentences(train) for pair in zip(*sentence, strict=True)]
    total_counts = Counter(feature for row, _ in tokens for feature in row)
    name_counts = Counter(feature for row, tag in tokens if tag != "O" for feature in row)

    def weight_features(rows):
        return [
            {
                f: (1 + name_counts[f] / 10) ** -0.25
                for f in row
                if name_counts[f] or total_counts[f] >= 10
            }
            for row in rows
        ]

    parameters = {"c2": settings.l2, "max_iterations": settings.iterations}
    parameters |= {"feature.possible_states": True, "feature.possible_transitions": True}
    trainer = pycrfsuite.Trainer("lbfgs", parameters, verbose=False)
    for rows, tags in list_sentences(train):
        trainer.append(weight_features(rows), tags)
    trainer.train(str(tmp_path / "model"))
    reference_tagger = pycrfsuite.Tagger()
    reference_tagger.open(str(tmp_path / "model"))
    expected = [
        tag
        for rows, _ in list_sentences(test)
        for tag in reference_tagger.tag(weight_features(rows))
    ]
    actual = train_tagger(train, None, settings).tag(test.words, test.offsets)
    assert np.mean(np.array(actual) == expected) > 0.99


@pytest.mark.parametrize("seed", range(5))
def test_viterbi_agrees_with_enumeration(seed):
    rng = np.random.default_rng(seed)
    scores = rng.normal(size=(8, 3)).astype(np.float32)
    start_scores, transitions, offsets = (
        rng.normal(size=3),
        rng.normal(size=(3, 3)),
        np.array([0, 1, 1, 5, 8]),
    )

    def find_best_path(rows):
        def score_path(tags):
            return (
                start_scores[tags[0]]
                + rows[range(len(tags)), tags].sum()
                + transitions[tags[:-1], tags[1:]].sum()
            )

        return max(map(np.array, product(range(3), repeat=len(rows))), key=score_path)

    expected = np.concatenate([find_best_path(scores[a:b]) for a, b in pairwise(offsets) if a < b])
    assert (decode_viterbi(scores, offsets, start_scores, transitions) == expected).all()


@pytest.mark.parametrize("seed", range(3))
def test_the_loss_and_its_gradient_agree_with_enumeration(seed):
    rng, offsets = np.random.default_rng(seed), np.array([0, 1, 1, 5, 8])
    parameters, gold_tags = 3 * rng.normal(size=(8 + 3, 3)), rng.integers(3, size=8)

    def enumerate_loss(values):
        def score_path(start, tags):
            state_scores = values[start + np.arange(len(tags)), tags]
            return state_scores.sum() + values[8 + tags[:-1], tags[1:]].sum()

        return sum(
            logsumexp([score_path(a, np.array(tags)) for tags in product(range(3), repeat=b - a)])
            - score_path(a, gold_tags[a:b])
            for a, b in pairwise(offsets)
            if a < b
        )

    scores = parameters[:8].copy()
    loss, transition_gradient = compute_loss(scores, parameters[8:], gold_tags, offsets)
    assert loss == pytest.approx(enumerate_loss(parameters))
    expected = approx_fprime(parameters.ravel(), lambda flat: enumerate_loss(flat.reshape(-1, 3)))
    assert np.append(scores, transition_gradient) == pytest.approx(expected, abs=1e-4)


def test_tags_are_well_formed_and_sentences_independent():
    text = Text.of([["New", "York", "is", "big"]] * 5, [["B-LOC", "I-LOC", "O", "O"]] * 5)
    tagger = train_tagger(text)
    assert score_tagger(tagger, text)["all"].f1 == 100
    sentences = [["York"], ["is", "York", "New"], [], ["New", "York"]]
    batch = Text.of(sentences)
    separate_tags = [tagger.tag(pa.array(s, pa.string()), np.array([0, len(s)])) for s in sentences]
    assert tagger.tag(batch.words, batch.offsets) == [tag for tags in separate_tags for tag in tags]
    assert not any(
        b[0] == "I" and a == "O" for tags in separate_tags for a, b in pairwise(["O", *tags])
    )


def test_names_of_any_length_round_trip_as_iob2():
    sentences = [["Ann", "Bo", "Lee", "Rio", "de", "la", "Plata"], ["see", "Oslo"], ["Lima"]]
    tags = [["B-PER", "B-PER", "I-PER", "B-LOC", *["I-LOC"] * 3], ["O", "B-LOC"], ["B-LOC"]]
    text = Text.of(sentences * 9, tags * 9)
    assert train_tagger(text).tag(text.words, text.offsets) == text.tags


@pytest.mark.parametrize("seed", range(5))
def test_any_weights_give_well_formed_tags(seed):
    rng = np.random.default_rng(seed)
    text = Text.of(rng.choice(list("abcDEF"), (40, 6)).tolist())
    tags = [
        "O",
        *(f"{prefix}-{entity_type}" for prefix in "BIES" for entity_type in ("PER", "LOC")),
    ]
    hashes = np.unique(list(FeatureExtractor(None).compute_features(text.words, text.offsets)))
    weights, transitions = rng.normal(size=(len(hashes), 9)), rng.normal(size=(9, 9))
    actual = NameTagger(tags, hashes, weights, transitions, None).tag(text.words, text.offsets)
    assert {tag[0] for tag in actual} == set("BIO")
    for a, b in pairwise(text.offsets):
        assert all(y[0] != "I" or x[2:] == y[2:] for x, y in pairwise(["O", *actual[a:b]]))


def test_features_include_the_edges_of_the_capitalised_run():
    def get_features_by_position(sentence):
        text, extractor = (
            Text.of([["Far", "Off"], sentence.split(), ["Next"]]),
            FeatureExtractor(None),
        )
        values = extractor.compute_features(text.words, text.offsets)
        word = text.words.to_pylist().index("X")
        return {t[-1][1]: v[word] for t, v in zip(extractor.templates, values, strict=True)}

    baseline = get_features_by_position("at A B C X D E F on")
    for sentence, expected_changes in (
        ("so at A X F on it", set()),
        ("in A B C X D E F on", {"before"}),
        ("at Z B C X D E F on", {"first"}),
        ("at A B C X D E Z", {"last", "after"}),
    ):
        actual = get_features_by_position(sentence)
        assert {
            e for e in ("before", "first", "last", "after") if actual[e] != baseline[e]
        } == expected_changes


def test_a_stored_model_with_only_iob2_tags_reproduces_its_recorded_tags():
    fixture_directory = Path(__file__).parent / "stored"
    text = ColumnFile(fixture_directory / "tagged.iob2").labelled()
    assert (
        NameTagger.load(fixture_directory / "iob2-model").tag(text.words, text.offsets) == text.tags
    )


def test_only_exact_spans_count():
    gold = ["B-PER", "I-PER", "O", "B-LOC", "B-LOC", "B-ORG"]
    scores = score_spans(gold, ["B-PER", "O", "O", "B-LOC", "B-ORG", "O"])
    assert scores["all"] == (1, 3, 4)
    assert scores["all"].f1 == pytest.approx(200 / 7)
    assert scores["LOC"] == (1, 1, 2)


@pytest.mark.parametrize(
    "text",
    [
        "Ann\tB-PER\nLee\tI-PER\n\n#\tO\n7\tO",
        "\ufeff# id = 1\r\n1\tAnn\tB-PER\t-\tme\r\n2\tLee\tI-PER\t-\tme\r\n \r\n"
        "\r\n1\t#\tO\t-\t-\r\n2\t7\tO\t-\t-\r\n",
        "-DOCSTART- -X- O O\n\nAnn NNP B-NP I-PER\nLee NNP I-NP I-PER\n\n# # O O\n7 CD B-NP O\n",
        "Ann  b-per \nLee  i-per\n\n#  o\n7  o\n",
        "Token\tTag\nAnn\tB-PER\nLee\tI-PER\n\t\n#\tO\n7\tO\n",
    ],
)
def test_column_layout_variants_give_the_same_text(tmp_path, text):
    (tmp_path / "f").write_bytes(text.encode())
    actual = ColumnFile(tmp_path / "f").labelled()
    assert actual.words.to_pylist() == ["Ann", "Lee", "#", "7"]
    assert (actual.offsets.tolist(), actual.tags) == ([0, 2, 4], ["B-PER", "I-PER", "O", "O"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a\tO\nb\tPERSON\nc\tO\n", ":2: expected a tag"),
        ("a\tO\nb\nc\tO\n", ":2: expected 2 columns"),
        ("a,O\nb,B-PER\n", "no column holds tags"),
        ("\n", "no tokens"),
    ],
)
def test_invalid_columns_are_reported_by_line(tmp_path, text, message):
    (tmp_path / "f").write_text(text)
    with pytest.raises(InputError, match=message):
        ColumnFile(tmp_path / "f").labelled()


def test_invalid_paths_are_reported_by_line(tmp_path):
    (tmp_path / "paths").write_text("01\ta\t3\nb\t10\t2\n")
    with pytest.raises(InputError, match=":2: expected a bit string"):
        read_paths(tmp_path)


def test_types_keep_their_spelling_and_untokenised_text_is_rejected(cli, tmp_path):
    model, file = tmp_path / "model", tmp_path / "f"
    file.write_text("Ann\tB-person\nran\tO\n\n" * 9 + "Ann\tB-Person\n")
    assert cli("names", "train", file, "--out", model).status == 0
    assert cli("names", "tag", model, file).out.startswith("Ann\tB-person\tB-person\n")
    file.write_text("Ann\tB-PERSON\nran\tO\n")
    assert json.loads(cli("names", "evaluate", model, file, "--json").out)["all"]["f1"] == 100
    for text, message in (("Ann ran\nShe ran far\n", ":2: expected"), ("ran,O\n", "tabs or")):
        file.write_text(text)
        result = cli("names", "tag", model, file)
        assert (result.status, result.out) == (1, "")
        assert message in result.err


def test_comments_with_tabs_are_skipped_and_two_tag_columns_need_an_option(tmp_path):
    (path := tmp_path / "f").write_text(
        "#\tsource\t[2020]\n1\tFC\tB-ORG\tO\n2\tUlm\tI-ORG\tB-LOC\n\n" * 2
    )
    with pytest.raises(InputError, match=r"columns 3 and 4 hold tags.*--tag-column"):
        ColumnFile(path).labelled()
    text = ColumnFile(path, ColumnSettings(tag_column=3)).labelled()
    assert (text.words.to_pylist(), text.tags) == (["FC", "Ulm"] * 2, ["B-ORG", "I-ORG"] * 2)
    path.write_text("10\xa0000 O O\nAnn B-PER O\n")
    assert ColumnFile(path).labelled().tags == ["O", "B-PER"]


@pytest.mark.parametrize("cell", ["B-LOC,B-ORG", "B-LOC|I-ORG", "O;B-LOC"])
def test_a_cell_with_several_tags_is_an_error(tmp_path, cell):
    (path := tmp_path / "f").write_text(f"in\tO\nUlm\t{cell}\n.\tO\n")
    with pytest.raises(InputError, match="f:2: the cell holds several tags"):
        ColumnFile(path).labelled()
