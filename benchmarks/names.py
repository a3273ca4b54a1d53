"""The name tagger on Universal NER: learning curves with and without clusters, against spaCy."""

import argparse
import random
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

import spacy
from spacy.tokens import Doc
from spacy.training import Example

from benchmarks.measure import (
    DATA_DIRECTORY,
    VERBSPARK,
    list_english_corpus,
    print_table,
    run_process,
)
from verbspark.names.columns import ColumnFile, Text
from verbspark.names.scores import score_spans


def score_spacy(train: Text, test: Text, epochs: int) -> float:
    """Train spaCy's default recogniser from a blank model on `train`; return its F1 on `test`."""
    spacy.util.fix_random_seed(0)
    nlp = spacy.blank("en")
    nlp.add_pipe("ner")

    def build_examples(text: Text) -> list[Example]:
        words = text.words.to_pylist()
        return [
            Example(Doc(nlp.vocab, words[a:b]), Doc(nlp.vocab, words[a:b], ents=text.tags[a:b]))
            for a, b in pairwise(text.offsets)
        ]

    train_examples = build_examples(train)
    optimizer = nlp.initialize(lambda: train_examples)
    for _ in range(epochs):
        random.shuffle(train_examples)
        for batch in spacy.util.minibatch(train_examples, 32):
            nlp.update(batch, drop=0.1, sgd=optimizer)
    tags = [
        f"{token.ent_iob_}-{token.ent_type_}" if token.ent_type_ else "O"
        for doc in nlp.pipe(example.predicted for example in build_examples(test))
        for token in doc
    ]
    return score_spans(test.tags, tags)["all"].f1


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clusters", metavar="PATHS", help="use these clusters; skip clustering")
    parser.add_argument("--epochs", type=int, default=8, help="spaCy's epochs; 0 skips spaCy")
    args = parser.parse_args()
    files = [min(DATA_DIRECTORY.glob(f"lexical/ner/*{split}*.iob2")) for split in ("train", "dev")]
    with TemporaryDirectory() as directory:
        if (clusters := args.clusters) is None:
            options = ("--out", clusters := Path(directory, "clusters"), "--master", "none")
            run_process([*VERBSPARK, "words", "brown", *list_english_corpus(), *options])
        curve = run_process([*VERBSPARK, "names", "curve", *files, "--clusters", clusters])
    header, *rows = (line.split("\t") for line in curve.output.splitlines())
    print_table("Names: span F1 on the development set", header, rows)
    if args.epochs:
        train, test = (ColumnFile(file).labelled() for file in files)
        baseline_name = f"spaCy {spacy.__version__}, blank model, {args.epochs} epochs"
        print_table(
            "Names: span F1 from the labelled words only",
            ("tagger", "F1"),
            [
                ("verbspark", rows[-1][1]),
                (baseline_name, f"{score_spacy(train, test, args.epochs):.2f}"),
            ],
        )


if __name__ == "__main__":
    main()
