import random

import pytest

from verbspark.cli.main import main
from verbspark.demo import CLASSES, generate_planted_corpus

SPECIAL_TOKENS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]


def read_sentences(corpus):
    """Return the text and the planted class of each sentence in the CoNLL-U `corpus`."""
    return [
        (block.split("# text = ")[1].split("\n")[0], block.split("VerbNet=")[1].split("\n")[0])
        for block in corpus.strip().split("\n\n")
    ]


@pytest.fixture(scope="session")
def transformers():
    pytest.importorskip("torch", reason="needs the extra 'encoder'")
    return pytest.importorskip("transformers", reason="needs the extra 'encoder'")


@pytest.fixture(scope="session")
def tokenizer(transformers):
    words = {word for text, _ in read_sentences(generate_planted_corpus()) for word in text.split()}
    tokens = [*SPECIAL_TOKENS, ".", "[", "]", "mask", "##s", *sorted(set(map(str.lower, words)))]
    return transformers.BertTokenizer({token: index for index, token in enumerate(tokens)})


@pytest.fixture(scope="session")
def encoder(transformers, tokenizer, tmp_path_factory):
    """A tiny BERT, trained to predict at the verb some verb of the same planted class."""
    import torch

    torch.manual_seed(0)
    rng, sentences = random.Random(0), read_sentences(generate_planted_corpus(seed=1))
    config = transformers.BertConfig(
        vocab_size=len(tokenizer),
        hidden_size=32,
        num_hidden_layers=3,
        num_attention_heads=2,
        intermediate_size=64,
        max_position_embeddings=44,
        initializer_range=0.1,
        hidden_dropout_prob=0,
        attention_probs_dropout_prob=0,
    )
    model = transformers.BertForMaskedLM(config)
    optimizer = torch.optim.Adam(model.parameters(), 3e-3)
    for _ in range(200):
        texts, classes = zip(*rng.sample(sentences, 48), strict=True)
        inputs = tokenizer(list(texts), padding=True, return_tensors="pt")
        targets = [rng.choice(CLASSES[name][0].split()) for name in classes]
        logits = model(**inputs).logits[:, 4]
        target_ids = torch.tensor(tokenizer.convert_tokens_to_ids(targets))
        torch.nn.functional.cross_entropy(logits, target_ids).backward()
        optimizer.step()
        optimizer.zero_grad()
    directory = tmp_path_factory.mktemp("encoder") / "tiny-bert"
    model.save_pretrained(directory)
    tokenizer.save_pretrained(directory)
    return directory


@pytest.fixture(scope="session")
def corpus(tmp_path_factory):
    path = tmp_path_factory.mktemp("corpus") / "planted.conllu"
    path.write_text(generate_planted_corpus(3000), "utf-8")
    return path


@pytest.fixture(scope="session")
def run(encoder, corpus, tmp_path_factory):
    """A finished encoder run, which tests must not change."""
    path = tmp_path_factory.mktemp("encoder-run") / "run"
    arguments = ["run", corpus, "--out", path, "--encoder", encoder, "--master", "none"]
    arguments += ["--sample-scale", 2]
    assert main(list(map(str, arguments))) == 0
    return path
