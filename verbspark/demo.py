"""A synthetic corpus with planted senses and classes: `python -m verbspark.demo FILE`."""

import random
import sys
from pathlib import Path

_SUBJECTS = "woman man teacher neighbour student farmer"

# For each class: its verbs, the preposition before the noun if there is one, and the nouns.
CLASSES = {
    "manage": ("run manage own lead head", "", "company shop bakery firm hotel school"),
    "travel": ("run walk hike drive cover", "", "mile lap marathon kilometre route trail"),
    "go": ("run walk drive hurry rush", "to", "station door river market harbour gate"),
    "eat": ("eat cook serve taste bake", "", "bread soup pie dinner cake fish"),
    "perform": ("play sing hum compose rehearse", "", "song tune melody anthem ballad waltz"),
    "compete": ("play win lose watch referee", "", "game match final tournament round contest"),
    "write": ("write read compose draft sign", "", "letter report essay memo note contract"),
    "speak": ("talk speak chat argue plead", "with", "friend doctor cousin lawyer guest clerk"),
}


def generate_planted_corpus(
    sentence_count: int = 6000, seed: int = 0, classes: dict[str, tuple[str, str, str]] = CLASSES
) -> str:
    """Return `sentence_count` sentences of CoNLL-U, drawn from `classes` with `seed`.

    Each verb's planted class is in the MISC column, as `VerbNet=`.
    """
    rng = random.Random(seed)
    blocks = []
    for sentence_number in range(1, sentence_count + 1):
        class_name = rng.choice(list(classes))
        verbs, preposition, nouns = classes[class_name]
        subject, verb, noun = (rng.choice(words.split()) for words in (_SUBJECTS, verbs, nouns))
        noun_id = 7 if preposition else 6
        tokens = [
            ("The", "DET", "DT", 2, "det"),
            (subject, "NOUN", "NN", 4, "nsubj"),
            (rng.choice(["will", "may", "might", "should"]), "AUX", "MD", 4, "aux"),
            (verb, "VERB", "VB", 0, "root"),
            *([(preposition, "ADP", "IN", noun_id, "case")] if preposition else []),
            ("the", "DET", "DT", noun_id, "det"),
            (noun, "NOUN", "NN", 4, "obl" if preposition else "obj"),
        ]
        text = " ".join(token[0] for token in tokens)
        lines = [f"# sent_id = {seed}-{sentence_number}", f"# text = {text}"]
        for token_id, (form, upos, xpos, head, label) in enumerate(tokens, 1):
            misc = f"VerbNet={class_name}" if label == "root" else "_"
            columns = (token_id, form, form.lower(), upos, xpos, "_", head, label, "_", misc)
            lines.append("\t".join(map(str, columns)))
        blocks.append("\n".join(lines) + "\n\n")
    return "".join(blocks)


if __name__ == "__main__":
    path = Path(sys.argv[1])
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(generate_planted_corpus(), "utf-8")
