"""A spaCy component: `nlp.add_pipe("verbspark", config={"run": "runs/en"})`.

It sets `token._.sense`, `token._.verb_class` and `token._.sense_probability` on each verb.
"""

from collections.abc import Iterable, Iterator
from itertools import accumulate

from spacy.language import Language
from spacy.tokens import Doc, Token
from spacy.util import minibatch

from verbspark.lexicon.lexicon import Lexicon
from verbspark.senses.settings import InferenceSettings

# Token extension -> label column.
_ATTRIBUTES = {"sense": "sense", "verb_class": "verb_class", "sense_probability": "probability"}


class SenseTagger:
    """Labels verbs with the model of `run`. `classes` and `inference` are as in `Lexicon`."""

    def __init__(self, run: str, classes: str | None, inference: InferenceSettings) -> None:
        self.annotator = Lexicon(run, classes, inference).annotator
        for name in _ATTRIBUTES:
            if not Token.has_extension(name):
                Token.set_extension(name, default=None)

    def __call__(self, doc: Doc) -> Doc:
        return next(self.pipe([doc]))

    def pipe(self, stream: Iterable[Doc], batch_size: int = 256) -> Iterator[Doc]:
        """Label the documents of `stream` in place, `batch_size` at a time."""
        for docs in minibatch(stream, batch_size):
            instances, token_indices = self.annotator.label_docs(docs)
            rows = instances.select(list(_ATTRIBUTES.values())).to_pylist()
            doc_ends, doc_index = list(accumulate(map(len, docs))), 0
            for token_index, row in zip(token_indices.tolist(), rows, strict=True):
                while doc_ends[doc_index] <= token_index:
                    doc_index += 1
                token = docs[doc_index][token_index - doc_ends[doc_index]]
                for name, column in _ATTRIBUTES.items():
                    token._.set(name, row[column])
            yield from docs


@Language.factory(
    "verbspark",
    default_config={"classes": None} | InferenceSettings().to_dict(),
    requires=["token.dep"],
    assigns=[f"token._.{name}" for name in _ATTRIBUTES],
)
def make_component(
    nlp: Language,
    name: str,
    run: str,
    classes: str | None,
    device: str,
    encoder_path: str | None,
    fast: bool,
) -> SenseTagger:
    return SenseTagger(
        run, classes, InferenceSettings(device=device, encoder_path=encoder_path, fast=fast)
    )
