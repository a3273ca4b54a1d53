from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest
from scipy import sparse
from scipy.cluster.hierarchy import fcluster, linkage

from verbspark.arrays.embedding import compute_principal_axes, compute_smoothed_ppmi, normalize_rows
from verbspark.runtime.reducers import LocalBatches
from verbspark.senses.arguments import Arguments
from verbspark.senses.count_models.model import CountModel
from verbspark.senses.frames import compute_frames
from verbspark.senses.kinds.shared.frame_features import FrameFeatures
from verbspark.senses.kinds.shared.merging import cluster_ward, group_topics
from verbspark.senses.kinds.shared.settings import SharedSettings
from verbspark.senses.sampler.driver import sample_topics_in_memory
from verbspark.senses.sampler.priors import Priors
from verbspark.senses.vocabulary import count_vocabulary

ARGS = pa.list_(pa.struct([("slot", pa.string()), ("filler", pa.string())]))
SETTINGS = SharedSettings(topics=16, sweeps=40)
NOUNS = {"leiten": "firma laden hotel", "wandern": "meile runde weg", "essen": "brot suppe fisch"}


def build_batch(lines, scale=1):
    """From pairs such as ("give+up subj:i dobj:hope", count). `!` marks a passive."""
    rows = [(text.split(), count) for text, count in lines]
    heads = [words[0].rstrip("!").partition("+") for words, _ in rows]
    return pa.record_batch(
        {
            "verb": [head[0] for head in heads],
            "particle": pa.array([head[2] or None for head in heads], pa.string()),
            "voice": ["passive" if words[0].endswith("!") else "active" for words, _ in rows],
            "args": pa.array([[tuple(a.split(":")) for a in words[1:]] for words, _ in rows], ARGS),
            "count": [count * scale for _, count in rows],
        }
    )


def build_corpus(scale=1):
    lines = [(f"{v}{i} dobj:{n}", 20) for v in NOUNS for i in range(3) for n in NOUNS[v].split()]
    lines += [(f"{verb}{i} dobj:es", 20) for verb in NOUNS for i in range(3)]
    lines += [(f"laufen dobj:{noun}", 30) for noun in NOUNS["leiten"].split()]
    lines += [(f"laufen dobj:{noun}", 20) for noun in NOUNS["wandern"].split()]
    lines += [("laufen dobj:es", 40), ("laufen+ab subj:frist", 30), ("laufen subj:hund", 90)]
    return build_batch(lines, scale)


def fit_model(batch, settings=SETTINGS, previous=None):
    batches = LocalBatches([batch])
    features = FrameFeatures.fit(batches, count_vocabulary(batches, settings), settings, previous)
    bags = features.encode_batch(None, batch).bags
    priors = Priors.from_symmetric(settings.topics, 0.1, settings.beta, features.channel_sizes)
    topics = sample_topics_in_memory(bags, priors, settings)
    verbs = features.tables["documents"]["verb"].combine_chunks()
    return CountModel(verbs, features, topics, *group_topics(topics, features, settings))


def predict_senses(model, *texts):
    return model.predict(build_batch([(text, 1) for text in texts])).sense_indices.tolist()


@pytest.mark.parametrize(
    ("text", "frame", "head"),
    [
        ("v", "intransitive", None),
        ("v subj:a", "intransitive", "a"),
        ("v subj:a prep_at:b prep_in:c", "prep_at", "a"),
        ("v subj:a obl_dat:b", "obl_dat", "a"),
        ("v subj:a dobj:b prep_at:c", "transitive", "b"),
        ("v!", "transitive", None),
        ("v subj:a iobj:b ccomp:c", "clause", None),
        ("v subj:a dobj:b ccomp:c", "transitive", "b"),
        ("v subj:a dobj:b pred:c", "predicative", None),
        ("v subj:a refl:b", "reflexive", None),
        ("v+up subj:a dobj:b", "particle up", "b"),
    ],
)
def test_frame_and_head_filler(text, frame, head):
    batch = build_batch([("other subj:x dobj:y", 1), (text, 1)]).slice(1)
    arguments = Arguments.from_batch(batch)
    frames, _, heads, _ = compute_frames(batch, arguments)
    assert frames.to_pylist() == [frame]
    assert (arguments.fillers[heads[0]].as_py() if heads[0] >= 0 else None) == head


@pytest.mark.parametrize("scale", [1, 10**9])
def test_senses_follow_fillers_within_a_frame_at_any_weight(scale):
    model = fit_model(build_corpus(scale))
    objects = [f"laufen dobj:{noun}" for noun in ("firma", "hotel", "meile", "weg")]
    senses = predict_senses(model, *objects, "laufen+ab subj:frist", "laufen subj:hund")
    assert senses[0] == senses[1]
    assert senses[2] == senses[3]
    assert len(set(senses)) == 4


def test_a_pronoun_does_not_form_a_separate_sense():
    assert (
        len(set(predict_senses(fit_model(build_corpus()), "essen0 dobj:es", "essen0 dobj:brot")))
        == 1
    )


def test_unseen_frames_back_off_and_unknown_verbs_get_none():
    texts = ("subj:hund", "prep_neu:x", "dobj:firma", "ccomp:x")
    model = fit_model(build_corpus())
    intransitive, oblique, transitive, clause = predict_senses(
        model, *(f"laufen {text}" for text in texts)
    )
    assert (oblique, clause) in {
        (intransitive, transitive),
        (intransitive, predict_senses(model, "laufen dobj:weg")[0]),
    }
    assert predict_senses(model, "fliegen dobj:firma") == [-1]


def test_only_a_selected_preposition_forms_a_frame():
    lines = [(f"v{i} {slot}:x", 50) for i in range(12) for slot in ("subj", "prep_in")]
    model = fit_model(build_batch([*lines, ("v0 prep_for:x", 50)]))
    intransitive, unselected, selected = predict_senses(
        model, "v0 subj:x", "v0 prep_in:x", "v0 prep_for:x"
    )
    assert intransitive == unselected != selected


def build_clause_corpus(frame_counts):
    """Speakers fill every frame of `sagen`, but only the clause frame of `meinen`."""
    speakers, machines = ["autor", "zeuge", "arzt"], ["motor", "pumpe", "kran"]
    lines = [(f"reden{i} subj:{noun}", 20) for i in range(4) for noun in speakers]
    lines += [(f"brummen{i} subj:{noun}", 20) for i in range(4) for noun in machines]
    for verb, others in (("sagen", speakers), ("meinen", machines)):
        for argument, count in zip(("ccomp:x", "dobj:wort", ""), frame_counts, strict=True):
            subjects = speakers if argument == "ccomp:x" else others
            lines += [(f"{verb} subj:{noun} {argument}", count) for noun in subjects]
            lines += [(f"{verb} subj:es {argument}", 10 * count)]  # generic, so no evidence
    lines += [(f"{verb}{i} subj:es", 200) for verb in ("reden", "brummen") for i in range(4)]
    return build_batch(lines)


@pytest.mark.parametrize("frame_counts", [(30, 20, 15), (20, 30, 15), (30, 15, 20)])
def test_a_clause_frame_merges_only_with_frames_of_similar_subjects(frame_counts):
    model = fit_model(build_clause_corpus(frame_counts))
    arguments = ("subj:es ccomp:x", "subj:es dobj:wort", "subj:es")
    assert len(set(predict_senses(model, *(f"sagen {text}" for text in arguments)))) == 1
    assert len(set(predict_senses(model, *(f"meinen {text}" for text in arguments)))) == 3


def test_a_rare_clause_frame_does_not_join_the_transitive_to_the_intransitive():
    model = fit_model(build_clause_corpus((15, 20, 30)))
    clause, transitive, intransitive = predict_senses(model, "sagen ccomp:x", "sagen!", "sagen")
    assert clause == transitive != intransitive


def test_a_clause_cosine_of_one_keeps_frames_separate():
    model = fit_model(build_clause_corpus((30, 20, 15)), replace(SETTINGS, clause_cosine=1))
    assert len(set(predict_senses(model, "sagen ccomp:x", "sagen dobj:wort", "sagen"))) == 3


def test_the_subject_of_a_merged_intransitive_is_not_read_as_an_object():
    batch = pa.concat_batches([build_corpus(), build_batch([("essen0 subj:firma", 7)])])
    features = fit_model(batch).features
    bags = features.encode_batch(None, batch).bags
    assert features.table["filler"][bags.features[-2]].as_py() == "<unk>"
    totals = np.bincount(bags.features, bags.counts.repeat(2), len(features.table))
    assert features.table["count"].to_pylist() == totals.tolist()


def test_a_corpus_of_only_rare_fillers_still_gives_a_sense():
    model = fit_model(build_batch([(f"v dobj:n{i}", 1) for i in range(30)]))
    assert predict_senses(model, "v dobj:n1", "v") == [0, 0]


def test_a_continued_run_keeps_its_filler_classes():
    old = fit_model(build_corpus()).features
    extended = pa.concat_batches(
        [build_corpus(), build_batch([(f"essen{i} dobj:apfel", 20) for i in range(3)])]
    )
    new = fit_model(extended, replace(SETTINGS, seed=5), old).features
    before, after = (
        dict(zip(*f.tables["fillers"].to_pydict().values(), strict=True)) for f in (old, new)
    )
    assert before.items() <= after.items()
    assert after["apfel"] in {before[noun] for noun in NOUNS["essen"].split()}


@pytest.mark.parametrize("seed", range(5))
def test_merging_agrees_with_scipys_ward(seed):
    rng = np.random.default_rng(seed)
    points, copies = rng.normal(size=(12, 3)), rng.integers(1, 5, 12)
    sums = points * copies[:, None]
    costs = 4.0, 1.5, 9.0
    groupings = cluster_ward(copies.astype(float), sums @ sums.T, [(c, c, 0.0) for c in costs])
    tree = linkage(np.repeat(points, copies, axis=0), "ward")
    for cost, groups in zip(costs, groupings, strict=True):
        expected = fcluster(tree, np.sqrt(2 * cost), "distance")[copies.cumsum() - 1]
        assert np.array_equal(groups[:, None] == groups, expected[:, None] == expected)


def test_the_projection_agrees_with_a_full_svd():
    rng = np.random.default_rng(0)
    matrix = compute_smoothed_ppmi(sparse.csr_array(rng.poisson(1.0, (12, 40))))
    left, values, _ = np.linalg.svd(matrix.toarray(), full_matrices=False)
    actual, expected = (
        normalize_rows(matrix @ compute_principal_axes(matrix, 5, 0)),
        normalize_rows((left * values**0.5)[:, :5]),
    )
    np.testing.assert_allclose(actual @ actual.T, expected @ expected.T, atol=0.005)
