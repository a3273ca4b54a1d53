"""The network's batching, windows and int8 arithmetic, against transformers' plain forward pass."""

import random
import re

import numpy as np
import pyarrow as pa
import pytest

from verbspark.base.errors import VerbsparkError
from verbspark.senses.kinds.encoder.loading import EncoderReference

SIZES = {"hidden_size": 64, "num_hidden_layers": 3, "num_attention_heads": 2}
ARCHITECTURES = {
    "bert": {"intermediate_size": 64},
    "roberta": {"intermediate_size": 64, "pad_token_id": 0},
    "distilbert": {"hidden_dim": 64},
    "albert": {"intermediate_size": 64, "embedding_size": 16},
    "electra": {"intermediate_size": 64, "embedding_size": 16},
}


@pytest.fixture(params=["cpu", "cuda"])
def device(request, transformers):
    import torch

    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs a GPU")
    return request.param


def generate_instances(tokenizer, sentence_count, max_words=20):
    """Random sentences, each with up to three words marked as verbs. Some words have two tokens."""
    rng, rows = random.Random(0), []
    words = sorted(word for word in tokenizer.vocab if word.isalpha())
    for _ in range(sentence_count):
        length = rng.randint(1, max_words)
        text = " ".join(rng.choice(words) + "s" * (rng.random() < 0.2) for _ in range(length))
        matches = rng.sample(list(re.finditer(r"\w+", text)), min(3, length))
        rows += [{"text": text, "start": match.start(), "end": match.end()} for match in matches]
    rng.shuffle(rows)
    return pa.Table.from_pylist(rows)


def compute_cosines(first, second):
    first, second = np.asarray(first, float), np.asarray(second, float)
    norms = np.linalg.norm(first, axis=1) * np.linalg.norm(second, axis=1)
    return (first * second).sum(axis=1) / norms


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_vectors_match_a_float32_pass_over_each_sentence(
    transformers, tokenizer, device, architecture, tmp_path
):
    import torch

    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(
        architecture,
        vocab_size=len(tokenizer),
        initializer_range=0.1,
        **SIZES | ARCHITECTURES[architecture],
    )
    model = transformers.AutoModelForMaskedLM.from_config(config).eval()
    model.save_pretrained(tmp_path)
    tokenizer.save_pretrained(tmp_path)
    instances, expected, top_tokens = generate_instances(tokenizer, 15), [], []
    for row in instances.to_pylist():
        inputs = tokenizer(row["text"], return_tensors="pt")
        positions = [inputs.char_to_token(row["start"]), inputs.char_to_token(row["end"] - 1)]
        with torch.no_grad():
            outputs = model(inputs.input_ids, output_hidden_states=True)
        states = torch.cat(outputs.hidden_states)[:, positions].mean(1).numpy()
        expected.append([states[2:].mean(axis=0), states[1]])
        top_token = outputs.logits[0, positions[0]].argmax().item()
        top_tokens.append(top_token if positions[0] == positions[1] else -1)

    network = EncoderReference(str(tmp_path), device).load_network()
    encodings = network.encode_verbs(instances)
    assert compute_cosines(encodings.vectors, np.array(expected)[:, 0]).min() > 0.995
    assert compute_cosines(encodings.early_vectors, np.array(expected)[:, 1]).min() > 0.995
    assert -1 in top_tokens
    assert (encodings.substitute_ids[:, :4] == np.array(top_tokens)[:, None]).any(axis=1).all()
    (early_vectors,) = network.compute_vectors(instances, network.early_layers)
    assert np.array_equal(early_vectors, encodings.early_vectors)


def test_a_vector_does_not_depend_on_its_batch(encoder, tokenizer, device):
    network = EncoderReference(str(encoder), device).load_network()
    instances = generate_instances(tokenizer, 300, max_words=60)
    (vectors,) = network.compute_vectors(instances, network.vector_layers)
    for rows in ([5], [700, 3], list(range(0, len(instances), 7))):
        (alone,) = network.compute_vectors(instances.take(rows), network.vector_layers)
        assert np.array_equal(alone, vectors[rows])


def test_the_gpu_s_padded_batches_give_the_same_encodings(encoder, tokenizer, monkeypatch):
    from verbspark.senses.kinds.encoder.network import _BATCH_SHAPES

    network = EncoderReference(str(encoder), "cpu").load_network()
    instances = generate_instances(tokenizer, 60, max_words=60)
    expected = network.encode_verbs(instances)
    monkeypatch.setitem(_BATCH_SHAPES, "cpu", _BATCH_SHAPES["cuda"]._replace(token_count=256))
    actual = network.encode_verbs(instances)
    assert compute_cosines(actual.vectors, expected.vectors).min() > 0.999
    assert (actual.substitute_ids[:, 0] == expected.substitute_ids[:, 0]).mean() > 0.95


def test_a_verb_in_a_long_sentence_has_context_on_both_sides(encoder, tokenizer):
    segmenter = EncoderReference(str(encoder), "cpu").load_network().segmenter
    instances = generate_instances(tokenizer, 40, max_words=200)
    segments = segmenter.build_segments(instances)
    assert segments.lengths.max() == segmenter.max_tokens
    for row, segment, (first, _) in zip(
        instances.to_pylist(), segments.segment_indices, segments.verb_positions, strict=True
    ):
        before, after = (
            tokenizer(text, add_special_tokens=False).input_ids
            for text in (row["text"][: row["start"]], row["text"][row["start"] :])
        )
        ids = segments.token_ids[segments.starts[segment] :][: segments.lengths[segment]].tolist()
        assert ids == before[len(before) - first :] + after[: len(ids) - first]
        margin = segmenter.max_tokens // 4
        assert first >= min(len(before), margin)
        assert len(ids) - first >= min(len(after), margin)


def test_special_tokens_in_a_corpus_are_text(encoder, tokenizer):
    network = EncoderReference(str(encoder), "cpu").load_network()
    instances = pa.table({"text": ["run [MASK]", "\u200b"], "start": [0, 0], "end": [3, 1]})
    assert tokenizer.mask_token_id not in network.segmenter.build_segments(instances).token_ids
    assert np.isfinite(network.encode_verbs(instances).vectors).all()


@pytest.mark.parametrize(
    "name", ["bert.encoder.layer.1.output.dense.weight", "cls.predictions.transform.dense.bias"]
)
def test_an_encoder_with_the_same_embeddings_and_another_weight_is_refused(
    transformers, encoder, tokenizer, name, tmp_path
):
    fingerprint = EncoderReference(str(encoder), "cpu").load_network().fingerprint
    model = transformers.AutoModelForMaskedLM.from_pretrained(encoder)
    model.get_parameter(name).data.view(-1)[-1] += 0.01
    model.save_pretrained(tmp_path)
    tokenizer.save_pretrained(tmp_path)
    with pytest.raises(VerbsparkError, match="other weights"):
        EncoderReference(str(tmp_path), "cpu", fingerprint).load_network()


def test_a_model_without_its_language_model_head_is_refused(
    transformers, encoder, tokenizer, tmp_path
):
    transformers.AutoModel.from_pretrained(encoder).save_pretrained(tmp_path)
    tokenizer.save_pretrained(tmp_path)
    with pytest.raises(VerbsparkError, match="not a complete masked language model"):
        EncoderReference(str(tmp_path), "cpu").load_network()
