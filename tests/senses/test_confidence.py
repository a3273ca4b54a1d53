from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest

from tests.senses.test_frames import SETTINGS, build_batch, build_corpus, fit_model
from verbspark.arrays.lookup import Lookup
from verbspark.runtime.reducers import LocalBatches
from verbspark.senses.count_models.features import Features
from verbspark.senses.count_models.model import CountModel
from verbspark.senses.kinds.shared.merging import group_topics
from verbspark.senses.sampler.driver import sample_topics_in_memory
from verbspark.senses.sampler.priors import Priors
from verbspark.senses.vocabulary import count_vocabulary


def fit_paper_model(batch):
    vocabulary = count_vocabulary(LocalBatches([batch]), SETTINGS)
    features = Features.from_vocabulary(vocabulary, 3)
    verbs = vocabulary.verbs["verb"].combine_chunks()
    bags = features.encode_batch(Lookup(verbs), batch).bags
    priors = Priors.from_symmetric(SETTINGS.topics, 0.1, SETTINGS.beta, features.channel_sizes)
    topics = sample_topics_in_memory(bags, priors, SETTINGS)
    return CountModel(verbs, features, topics, *group_topics(topics, features, SETTINGS))


@pytest.fixture(scope="module", params=[fit_model, fit_paper_model])
def model(request):
    return request.param(build_corpus())


def predict_confidence(model, *texts):
    return model.predict(build_batch([(text, 1) for text in texts])).probabilities.tolist()


@pytest.mark.parametrize(
    ("familiar", "unfamiliar"),
    [
        ("laufen dobj:firma", "laufen dobj:zorblat"),
        ("essen0 dobj:brot", "essen0 dobj:zorblat"),
        ("essen0 dobj:brot", "essen0+auf dobj:brot"),
        ("essen0 dobj:brot", "essen0 dobj:brot pred:x"),
    ],
)
def test_an_unseen_frame_or_filler_lowers_the_confidence(model, familiar, unfamiliar):
    high, low = predict_confidence(model, familiar, unfamiliar)
    assert 0 < low < 0.9 * high <= 0.9


def test_an_unknown_verb_has_no_confidence(model):
    assert predict_confidence(model, "fliegen dobj:firma") == [0]


def test_the_confidence_survives_storage(model):
    sense_ids = pa.array(np.arange(model.cell_senses.max() + 1)).cast(pa.string())
    loaded = CountModel.from_tables(model.to_tables(sense_ids), sense_ids, type(model.features))
    expected = model.predict(build_corpus()).probabilities
    assert loaded.predict(build_corpus()).probabilities.tolist() == expected.tolist()


def test_the_only_sense_of_a_verb_is_certain():
    assert predict_confidence(fit_model(build_corpus()), "essen0 dobj:brot") == [1]


def test_a_pronoun_is_less_certain_than_a_noun_of_the_same_sense():
    model = fit_model(build_corpus())
    batch = build_batch([("laufen dobj:firma", 1), ("laufen dobj:es", 1)])
    senses, (noun, pronoun), _ = model.predict(batch)
    assert senses[0] == senses[1]
    assert pronoun < 0.95 * noun


def test_a_split_near_its_threshold_is_less_certain():
    batch = build_batch([("laufen dobj:meile", 1), ("laufen dobj:firma", 1)])
    confidences = []
    for gain in 0.02 * 1.4 ** np.arange(12):
        model = fit_model(build_corpus(), replace(SETTINGS, split_gain=gain))
        senses, probabilities, _ = model.predict(batch)
        if senses[0] == senses[1]:
            break
        confidences.append(probabilities[0])
    assert confidences[-1] < 0.9 * confidences[0]
