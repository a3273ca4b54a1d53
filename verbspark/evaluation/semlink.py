"""Build a gold file by joining SemLink's labels, through treebank trees, to dependency parses."""

import gzip
import logging
import os
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, groupby, pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

from verbspark.base.errors import InputError, VerbsparkError, add_path_to_os_errors
from verbspark.corpus.files import list_local_files
from verbspark.corpus.reading import read_sentences
from verbspark.corpus.report import ReadReport
from verbspark.corpus.sentences import Sentences
from verbspark.corpus.settings import CorpusSettings
from verbspark.evaluation.alignment import align_labels, align_words
from verbspark.evaluation.gold import DEFAULT_LABEL_KEY, SOURCE_LABELS_KEY
from verbspark.evaluation.semlink_labels import Label, get_document_name, read_labels
from verbspark.evaluation.treebank import Leaf, read_leaves
from verbspark.text_io.streams import read_file_chunks

OUTCOME_DESCRIPTIONS = {
    "exact": "at the leaf that the label names",
    "realigned": "at another leaf of that tree, by lemma",
    "no_trees": "lost: no file of trees for the document",
    "no_parse": "lost: no parse of the document",
    "no_verb": "lost: the tree has no such verb, or two equally near",
    "no_token": "lost: the parse lacks the word",
}
# A parse that matches a smaller fraction of a document's words belongs to a different text.
_MIN_MATCHED_FRACTION = 0.5

log = logging.getLogger(__name__)


@dataclass
class _Token:
    """The columns of a CoNLL-U line, in order, without DEPS."""

    token_id: int
    form: str
    lemma: str
    upos: str
    tag: str
    features: str
    head: int
    relation: str
    misc: list[str] = field(default_factory=list)


def build_gold(
    labels_path: str,
    trees_directory: str,
    output_path: Path,
    *,
    parses_directory: str | None,
    parser: str | None,
    overwrite: bool,
) -> Counter[str]:
    """Align the labels at `labels_path` via `trees_directory`, and write CoNLL-U to `output_path`.

    The parses come from either `parses_directory` or the spaCy model `parser`. Return the number
    of labels for each key of `OUTCOME_DESCRIPTIONS`.
    """
    if output_path.exists() and not overwrite:
        raise VerbsparkError(f"{output_path} exists: write to a new file, or pass --overwrite")
    labels = read_labels(labels_path)
    documents = {name: list(group) for name, group in groupby(labels, lambda label: label.document)}
    tree_files = _find_document_files(trees_directory, documents, (".mrg", ".parse"))
    parse_files = _find_document_files(parses_directory, documents, ()) if parses_directory else {}
    outcome_counts, lines = Counter[str](), [f"# {SOURCE_LABELS_KEY} = {len(labels)}\n"]
    for name, document_labels in documents.items():
        if name not in tree_files or (parses_directory and name not in parse_files):
            outcome_counts["no_parse" if name in tree_files else "no_trees"] += len(document_labels)
            continue
        trees = read_leaves(tree_files[name])
        if not trees:
            raise InputError(tree_files[name], None, "contains no bracketed tree")
        batches = _parse_trees(trees, parser) if parser else _read_parses(parse_files[name])
        sentences = [sentence for batch in batches for sentence in _split_sentences(batch)]
        tokens = [token for sentence in sentences for token in sentence]
        source = parse_files.get(name, name)
        outcome_counts.update(_attach_labels(document_labels, trees, tokens, source))
        lines += _format_conllu(name, sentences)
    if not outcome_counts["exact"] + outcome_counts["realigned"]:
        outcome, count = outcome_counts.most_common(1)[0]
        raise VerbsparkError(
            f"no label was aligned with a verb; {count:,} were {OUTCOME_DESCRIPTIONS[outcome]}"
        )
    _write_atomically(output_path, "".join(lines).encode())
    return outcome_counts


def _write_atomically(path: Path, data: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with add_path_to_os_errors(path), TemporaryDirectory(dir=path.parent, prefix=".") as directory:
        temporary_path = Path(directory, path.name)
        temporary_path.write_bytes(gzip.compress(data, mtime=0) if path.suffix == ".gz" else data)
        temporary_path.replace(path)


def _find_document_files(
    directory: str, documents: Collection[str], preferred_suffixes: tuple[str, ...]
) -> dict[str, Path]:
    """Return the file in `directory` of each of `documents`; `preferred_suffixes` breaks ties."""
    candidates: dict[str, list[Path]] = {}
    for path in list_local_files([directory]):
        candidates.setdefault(get_document_name(path.name), []).append(path)
    files = {}
    for name in sorted(candidates.keys() & documents):
        preferred = [
            path
            for path in candidates[name]
            if path.name.lower().removesuffix(".gz").endswith(preferred_suffixes)
        ]
        files[name], *duplicates = preferred or candidates[name]
        if duplicates:
            reason = f"{duplicates[0]} also matches the document {name}: keep one file per document"
            raise InputError(files[name], None, reason)
    if not files:
        reason = f"no file name matches a labelled document, such as {min(documents)}"
        raise InputError(directory, None, reason)
    return files


def _read_parses(path: Path) -> Iterator[Sentences]:
    report = ReadReport()
    yield from read_sentences(read_file_chunks(path), str(path), CorpusSettings(), report)
    for rejection in report.rejections:
        log.warning("%(source)s:%(line)s: sentence skipped: %(reason)s", rejection)


def _parse_trees(trees: Sequence[Sequence[Leaf]], parser: str) -> Iterator[Sentences]:
    """Parse the words of each of `trees` as one sentence, with the spaCy model `parser`."""
    from verbspark.corpus.formats.docbin import convert_docs
    from verbspark.corpus.formats.unparsed import load_pipeline

    nlp = load_pipeline(parser)  # first, since it reports a missing spaCy
    from spacy.tokens import Doc

    sentences = filter(None, ([leaf.word for leaf in tree if not leaf.is_empty] for tree in trees))
    docs = (
        Doc(nlp.vocab, words, sent_starts=[index == 0 for index in range(len(words))])
        for words in sentences
    )
    yield convert_docs(list(nlp.pipe(docs)), parser)


def _split_sentences(batch: Sentences) -> Iterator[list[_Token]]:
    encoded_columns = (batch.forms, batch.lemmas, batch.upos, batch.tags, batch.features)
    string_columns = (column.dictionary_decode() for column in encoded_columns)
    columns = [batch.token_ids, *string_columns, batch.heads, batch.labels]
    tokens = list(map(_Token, *(column.tolist() for column in columns)))
    for token, entity in zip(tokens, batch.entities.tolist(), strict=True):
        token.misc += [f"NER={entity}"] if entity else []
    for start, end in pairwise(batch.offsets):
        yield tokens[start:end]


def _attach_labels(
    labels: list[Label],
    trees: list[list[Leaf]],
    tokens: list[_Token],
    source: os.PathLike[str] | str,
) -> Iterator[str]:
    """Write one document's `labels` into its `tokens`, and yield the outcome of each label."""
    leaves = [leaf for tree in trees for leaf in tree]
    word_indices = [index for index, leaf in enumerate(leaves) if not leaf.is_empty]
    words = [leaves[index].word for index in word_indices]
    matches = align_words(words, [token.form for token in tokens])
    if len(matches) < _MIN_MATCHED_FRACTION * len(words):
        reason = f"only {len(matches)} of the trees' {len(words)} words are in this parse"
        raise InputError(source, None, reason)
    token_by_leaf = {word_indices[word]: tokens[token] for word, token in matches.items()}
    lemmas = [token_by_leaf[i].lemma if i in token_by_leaf else "" for i in range(len(leaves))]
    offsets = [0, *accumulate(map(len, trees))]
    groups: dict[tuple[int, str], list[Label]] = {}
    for label in labels:
        groups.setdefault((label.tree_index, label.verb), []).append(label)
    for (tree_index, verb), group in groups.items():
        alignment = {}
        if tree_index < len(trees):
            label_indices = [label.leaf_index for label in group]
            tree_lemmas = lemmas[offsets[tree_index] : offsets[tree_index + 1]]
            alignment = align_labels(label_indices, verb, trees[tree_index], tree_lemmas)
        for label in group:
            if (leaf_index := alignment.get(label.leaf_index)) is None:
                yield "no_verb"
            elif token := token_by_leaf.pop(offsets[tree_index] + leaf_index, None):
                token.lemma, token.upos = verb, "VERB"
                token.misc += [
                    f"{DEFAULT_LABEL_KEY}={label.verb_class}",
                    f"VerbNetSubclass={label.subclass}",
                ]
                token.misc += [f"Roleset={label.roleset}"] if label.roleset else []
                yield "exact" if leaf_index == label.leaf_index else "realigned"
            else:
                yield "no_token"


def _format_conllu(document: str, sentences: list[list[_Token]]) -> Iterator[str]:
    yield f"# newdoc id = {document}\n"
    for index, sentence in enumerate(sentences):
        yield f"# sent_id = {document}-{index}\n"
        for token in sentence:
            *cells, misc = vars(token).values()
            yield "\t".join(str(cell) or "_" for cell in [*cells, "", "|".join(misc)]) + "\n"
        yield "\n"
