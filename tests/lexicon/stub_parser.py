"""A spaCy pipeline for subject-verb-object sentences, which needs no download."""

import spacy


@spacy.Language.component("subject_verb_object", assigns=["token.dep"])
def parse_triples(doc):
    for start in range(0, len(doc), 3):
        subject, verb, noun = doc[start : start + 3]
        for token, pos, label in (
            (subject, "NOUN", "nsubj"),
            (verb, "VERB", "ROOT"),
            (noun, "NOUN", "dobj"),
        ):
            token.head, token.pos_, token.dep_, token.lemma_ = (
                verb,
                pos,
                label,
                token.lower_.removesuffix("s"),
            )
    return doc


def create_pipeline():
    nlp = spacy.blank("en")
    nlp.add_pipe("subject_verb_object")
    return nlp
