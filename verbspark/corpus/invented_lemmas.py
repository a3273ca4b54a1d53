"""Find the lemmas that a lemmatizer invented, from the forms that a corpus has for each lemma."""

import re
from collections import Counter
from collections.abc import Collection, Mapping
from functools import cache

from verbspark.corpus.lemmas import get_english_verb_lemmas, get_english_verbs

_PARTICIPLE_SUFFIXES = ("ed", "ing")
# A form that is its own lemma belongs to another lemma if it has that one so many times as often.
_MIN_COUNT_RATIO = 3
# A spelling is regular if so many English verbs share its last letters.
_MIN_ANALOGY_COUNT, _ENDING_LENGTH = 5, 3
# Such a verb doubles its last consonant, so "striped" is no form of "strip".
_SHORT_SYLLABLE = re.compile(r"[^aeiou]*[aeiouy][^aeiouwxy]")


def find_invented_lemmas(form_counts: Mapping[str, Mapping[str, int]]) -> dict[str, str]:
    """Map each invented lemma to the real one. `form_counts` has each lemma's lower-case forms.

    A lemma is invented if it only copies or truncates its forms ("opened", "transfecte"), is no
    known English verb, and all its forms also belong to another lemma of the corpus, or to one
    that English spelling requires.
    """
    suspects = [lemma for lemma, forms in form_counts.items() if _is_truncation(lemma, forms)]
    if not suspects:
        return {}
    english_verbs = get_english_verbs()
    lemma_counts: dict[str, dict[str, int]] = {lemma: {} for lemma in suspects}
    for lemma, forms in form_counts.items():
        for form in forms.keys() & lemma_counts.keys():
            lemma_counts[form][lemma] = forms[form]

    def is_attested(lemma: str) -> bool:
        forms = form_counts.get(lemma, ())
        return bool(forms) and (lemma in forms or f"{lemma}s" in forms or lemma in english_verbs)

    def find_candidates(lemma: str, form: str) -> set[str]:
        stems = _list_stems(form)
        candidates = {*filter(is_attested, [*stems, *get_english_verb_lemmas(form)])}
        if form == lemma:  # in any language: an unlemmatized form
            min_count = _MIN_COUNT_RATIO * form_counts[lemma][form]
            others = (other for other, count in lemma_counts[form].items() if count >= min_count)
            candidates |= {other for other in others if not other.endswith(lemma)}  # not prefixed
        elif lemma[:-1] in stems and _has_spurious_e(lemma):
            candidates.add(lemma[:-1])
        return candidates - {lemma}

    corrections = {}
    for lemma in sorted(set(suspects) - english_verbs):
        candidates = set.intersection(*(find_candidates(lemma, f) for f in form_counts[lemma]))
        if candidates:
            totals = {other: sum(form_counts.get(other, {}).values()) for other in candidates}
            corrections[lemma] = max(sorted(totals), key=totals.__getitem__)
    return {old: new for old, new in corrections.items() if new not in corrections}


def _is_truncation(lemma: str, forms: Collection[str]) -> bool:
    """Return whether removing a suffix, with no dictionary, gives `lemma` for each of `forms`."""
    if lemma in forms:
        return len(forms) == 1
    stem = lemma.removesuffix("e")
    participles = {f"{stem}ed", f"{stem}ing"}
    return not participles.isdisjoint(forms) and participles.issuperset(set(forms) - {f"{lemma}s"})


def _has_spurious_e(lemma: str) -> bool:
    """Return whether English verbs end as `lemma` does only without its "e" ("transfecte")."""
    ending_counts = _count_verb_endings()
    is_regular = ending_counts[lemma[:-1][-_ENDING_LENGTH:]] >= _MIN_ANALOGY_COUNT
    return lemma.endswith("e") and is_regular and not ending_counts[lemma[-_ENDING_LENGTH:]]


@cache
def _count_verb_endings() -> Counter[str]:
    return Counter(verb[-_ENDING_LENGTH:] for verb in get_english_verbs())


def _list_stems(form: str) -> list[str]:
    """Return the lemmas of which `form` would be a regular English inflection."""
    stems = []
    for suffix in _PARTICIPLE_SUFFIXES:
        if form.endswith(suffix) and re.search("[aeiouy]", stem := form.removesuffix(suffix)):
            stems += [f"{stem}e"] if _SHORT_SYLLABLE.fullmatch(stem) else [f"{stem}e", stem]
            stems += [stem[:-1]] if stem[-1:] == stem[-2:-1] else []
    if re.search("(ch|sh|[sxzo])es$", form):
        stems.append(form[:-2])
    if form.endswith(("ied", "ies")):
        stems.append(f"{form[:-3]}y")
    return stems
