"""One table for each dependency scheme, from label to role.

A role is a slot's name or one of the constants below, which the extractor resolves from the
structure around the arc. No two tables conflict, so their union covers every scheme, and a
sentence's instances do not depend on the other sentences in its file.
"""

from collections.abc import Mapping
from functools import lru_cache

IGNORE = "ignore"
PASSIVE_SUBJECT = "passive_subj"
CLAUSAL_SUBJECT = "clausal_subj"
PASSIVE_CLAUSAL_SUBJECT = "passive_clausal_subj"
AGENT = "agent"
PARTICLE = "particle"
PREFIX = "prefix"  # a separated prefix, which is part of the verb's lemma
LIGHT_VERB = "light_verb"  # links a light verb and its noun, in either direction
COMPOUND = "compound"  # as LIGHT_VERB, if the word classes and the order fit
DATIVE = "dative"  # an indirect object even without a direct one
PREPOSITION = "preposition"  # governs its object, as in Stanford basic
PREPOSITION_OBJECT = "preposition_object"
PREPOSITION_CLAUSE = "preposition_clause"
OBLIQUE = "oblique"  # governs its preposition, as in UD
CASE = "case"
FIXED = "fixed"
ADVERBIAL_CLAUSE = "adverbial_clause"
MARKER = "marker"
AUXILIARY = "auxiliary"
PASSIVE_AUXILIARY = "passive_auxiliary"
COPULA = "copula"
EXPLETIVE = "expletive"
CONJUNCT = "conjunct"
# TIGER's relations, which depend on word classes.
MODIFIER = "modifier"
NOUN_KERNEL = "noun_kernel"
VERBAL_COMPLEMENT = "verbal_complement"

STRUCTURAL_ROLES = (
    *(IGNORE, PASSIVE_SUBJECT, CLAUSAL_SUBJECT, PASSIVE_CLAUSAL_SUBJECT, AGENT, PARTICLE),
    *(PREPOSITION, PREPOSITION_OBJECT, PREPOSITION_CLAUSE, OBLIQUE, CASE, FIXED, PREFIX, DATIVE),
    *(ADVERBIAL_CLAUSE, MARKER, AUXILIARY, PASSIVE_AUXILIARY, COPULA, EXPLETIVE, CONJUNCT),
    *(LIGHT_VERB, COMPOUND, MODIFIER, NOUN_KERNEL, VERBAL_COMPLEMENT),
)

# In the order in which an instance lists them. Other slots follow alphabetically.
CORE_SLOTS = ("subj", "dobj", "iobj", "pred", "ccomp", "xcomp")

_COMMON_ROLES = {
    "nsubj": "subj",
    "csubj": CLAUSAL_SUBJECT,
    "ccomp": "ccomp",
    "xcomp": "xcomp",
    "advcl": ADVERBIAL_CLAUSE,
    "mark": MARKER,
    "aux": AUXILIARY,
    "expl": EXPLETIVE,
    "conj": CONJUNCT,
}
_PRE_UD2_ROLES = _COMMON_ROLES | {
    "dobj": "dobj",
    "nsubjpass": PASSIVE_SUBJECT,
    "csubjpass": PASSIVE_CLAUSAL_SUBJECT,
    "auxpass": PASSIVE_AUXILIARY,
}
_HEAD_PREPOSITION_ROLES = {
    "prep": PREPOSITION,
    "pobj": PREPOSITION_OBJECT,
    "pcomp": PREPOSITION_CLAUSE,
    "prt": PARTICLE,
    "acomp": "pred",
    "attr": "pred",
}
_STANFORD_ROLES = _PRE_UD2_ROLES | _HEAD_PREPOSITION_ROLES
_STANFORD_ROLES |= {"iobj": "iobj", "cop": COPULA, "mwe": FIXED, "complm": MARKER}
_ADJUNCT_SUBTYPES = ("tmod", "npmod", "unmarked", "poss")
_UNIVERSAL_ROLES = {"iobj": "iobj", "cop": COPULA, "case": CASE, "compound:prt": PARTICLE}
_UNIVERSAL_ROLES |= {"nmod": OBLIQUE} | {f"nmod:{subtype}": IGNORE for subtype in _ADJUNCT_SUBTYPES}
# Labels that fill no slot, listed because they distinguish schemes.
_STANFORD_ROLES |= dict.fromkeys(("nn", "num", "rcmod", "partmod"), IGNORE)
_POST_STANFORD_ROLES = {"compound": COMPOUND} | dict.fromkeys(
    ("compound:*", "nummod", "acl"), IGNORE
)
_UNIVERSAL_ROLES |= _POST_STANFORD_ROLES | {"compound:lvc": LIGHT_VERB, "compound:preverb": PREFIX}

SCHEMES: dict[str, dict[str, str]] = {
    "ud2": _COMMON_ROLES
    | _UNIVERSAL_ROLES
    | {f"obl:{subtype}": IGNORE for subtype in _ADJUNCT_SUBTYPES}
    | {
        "obj": "dobj",
        "nsubj:pass": PASSIVE_SUBJECT,
        "csubj:pass": PASSIVE_CLAUSAL_SUBJECT,
        "nsubj:outer": IGNORE,
        "csubj:outer": IGNORE,
        "aux:pass": PASSIVE_AUXILIARY,
        "expl:pass": PASSIVE_AUXILIARY,
        "expl:pv": "refl",
        "obl": OBLIQUE,
        "obl:patient": "dobj",
        "obl:agent": AGENT,
        "fixed": FIXED,
        "flat": COMPOUND,
        "goeswith": FIXED,
    },
    "ud1": _PRE_UD2_ROLES | _UNIVERSAL_ROLES | {"nmod:agent": AGENT, "mwe": FIXED},
    "stanford": _STANFORD_ROLES,
    # `prep_*` stands for prep_in, prep_out_of and so on, as `compound:*` does for subtypes.
    "stanford-collapsed": _STANFORD_ROLES
    | {"xsubj": "subj", "agent": AGENT, "prep_*": "prep_*", "prepc_*": "prepc_*"}
    | {"conj_*": CONJUNCT},
    "spacy": _PRE_UD2_ROLES
    | _HEAD_PREPOSITION_ROLES
    | _POST_STANFORD_ROLES
    | {"dative": "iobj", "oprd": "pred", "agent": AGENT, "case": CASE, "relcl": IGNORE},
    "tiger": {
        "sb": "subj",
        "sbp": AGENT,
        "oa": "dobj",
        "oa2": "dobj",
        "da": DATIVE,
        "og": "obl_gen",
        "pd": "pred",
        "op": PREPOSITION,
        "cvc": PREPOSITION,
        "svp": PREFIX,
        "ep": EXPLETIVE,
        "cp": MARKER,
        "cj": CONJUNCT,
        "mo": MODIFIER,
        "nk": NOUN_KERNEL,
        "oc": VERBAL_COMPLEMENT,
    },
}

_MERGED_ROLES = {label: role for table in SCHEMES.values() for label, role in table.items()}


# Labels of nouns that depend on a verb in some scheme, and are no arguments.
_ADJUNCT_LABELS = (
    *("advmod", "appos", "discourse", "dislocated", "intj", "npadvmod", "parataxis"),
    *("reparandum", "tmod", "vocative"),
)


def get_role(label: str, scheme: str, overrides: Mapping[str, str]) -> str:
    """Return the role of `label` in `scheme`. The most specific rule wins; `overrides` win ties."""
    role = _look_up_role(label.lower(), _build_rules(scheme, overrides)) or IGNORE
    return label.lower() if role.endswith("*") else role


def is_known_label(label: str, scheme: str, overrides: Mapping[str, str]) -> bool:
    """Return whether `label` has a rule in `scheme` or `overrides`, or is a known adjunct."""
    rules = dict.fromkeys(_ADJUNCT_LABELS, IGNORE) | _build_rules(scheme, overrides)
    return _look_up_role(label.lower(), rules) is not None


def _build_rules(scheme: str, overrides: Mapping[str, str]) -> dict[str, str]:
    table = _MERGED_ROLES if scheme == "auto" else SCHEMES[scheme]
    return table | {key.lower(): role for key, role in overrides.items()} if overrides else table


def detect_scheme(label_counts: Mapping[str, int]) -> str | None:
    """Return the scheme that covers the most arcs in `label_counts`, or None if none matches."""
    arc_counts = dict.fromkeys(SCHEMES, 0)
    for label, count in label_counts.items():
        for scheme in _find_matching_schemes(label):
            arc_counts[scheme] += count
    best_scheme = max(arc_counts, key=arc_counts.__getitem__)
    return best_scheme if arc_counts[best_scheme] else None


@lru_cache(maxsize=4096)
def _find_matching_schemes(label: str) -> list[str]:
    return [scheme for scheme, table in SCHEMES.items() if _look_up_role(label.lower(), table)]


def _look_up_role(label: str, rules: Mapping[str, str]) -> str | None:
    base_label, colon, _ = label.partition(":")
    role = rules.get(label) or rules.get(f"{base_label}{colon}*") or rules.get(base_label)
    return role or (rules.get(label.partition("_")[0] + "_*") if "_" in label.strip("_") else None)
