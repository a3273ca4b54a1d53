"""Synthetic sentences, parsed in every scheme and serialized in every format."""

import io
import json
import tarfile
from collections import namedtuple
from xml.sax.saxutils import escape

import pytest

from verbspark.corpus.reading import read_instances
from verbspark.corpus.report import ReadReport
from verbspark.corpus.settings import CorpusSettings

Word = namedtuple("Word", "form lemma tag head label")
SCHEMES = ("stanford", "stanford-collapsed", "spacy", "ud1", "ud2")

# Each word's form, lemma and tag, then its head and label in each of SCHEMES, where " repeats the
# previous column and - is no arc. Lines that start with -> are the expected instances.
_TABLE = """
Anna Anna NNP 2:nsubj " " " "
poured pour VBD 0:root " " " "
rosé rosé NN 2:dobj " " " 2:obj
into into IN 2:prep - 2:prep 6:case "
wine wine NN 6:nn " 6:compound " "
glasses glass NNS 4:pobj 2:prep_into 4:pobj 2:nmod 2:obl
-> pour subj:<name> dobj:rosé prep_into:glass

Mice mouse NNS 3:nsubjpass " " " 3:nsubj:pass
were be VBD 3:auxpass " " " 3:aux:pass
chased chase VBN 0:root " " " "
by by IN 3:prep - 3:agent 5:case "
owls owl NNS 4:pobj 3:agent 4:pobj 3:nmod 3:obl:agent
-> chase passive subj:owl dobj:mouse

She she PRP 2:nsubj " " " "
gave give VBD 0:root " " " "
him he PRP 2:iobj " 2:dative 2:iobj "
R&D R&D NN 2:dobj " " " 2:obj
yesterday yesterday NN 2:tmod " 2:npadvmod 2:nmod:tmod 2:obl:tmod
-> give subj:she dobj:r&d iobj:he

We we PRP 2:nsubj " " " "
think think VBP 0:root " " " "
they they PRP 4:nsubj " " " "
tried try VBD 2:ccomp " " " "
to to TO 6:aux " " 6:mark "
give give VB 4:xcomp " " " "
up up RP 6:prt " " 6:compound:prt "
-> think subj:we ccomp:<ccomp>
-> try subj:they xcomp:<ccomp>
-> give up

Bees bee NNS 2:nsubj " " " "
flew fly VBD 0:root " " " "
out out IN 2:prep - 2:prep 5:case "
of of IN 3:pcomp - 3:prep 3:mwe 3:fixed
hives hive NNS 4:pobj 2:prep_out_of 4:pobj 2:nmod 2:obl
-> fly subj:bee prep_out_of:hive

He he PRP 2:nsubj " " " "
insists insist VBZ 0:root " " " "
on on IN 2:prep - 2:prep 4:mark "
paying pay VBG 3:pcomp 2:prepc_on 3:pcomp 2:advcl "
-> insist subj:he prep_on:<ccomp>
-> pay

Soup soup NN 3:nsubj " 2:nsubj 3:nsubj "
is be VBZ 3:cop " 0:root 3:cop "
cheap cheap JJ 0:root " 2:acomp 0:root "

Music music NN 2:nsubj " " " "
made make VBD 0:root " " " "
them they PRP 4:nsubj " " 2:dobj 2:obj
happy happy JJ 2:xcomp " 2:ccomp 2:xcomp "
-> make subj:music dobj:they pred:happy

Milk milk NN 2:nsubj " " " "
turned turn VBD 0:root " " " "
sour sour JJ 2:acomp " " 2:xcomp "
-> turn subj:milk pred:sour
"""
EXPECTED = [line[3:] for line in _TABLE.splitlines() if line.startswith("->")]
_UPOS = {"NNP": "PROPN", "NN": "NOUN", "VB": "VERB", "PRP": "PRON", "JJ": "ADJ", "": "ADP"}


def build_parses(scheme="stanford"):
    def parse_word(line):
        form, lemma, tag, *arcs = line.split()
        arc = [arc for arc in arcs[: SCHEMES.index(scheme) + 1] if arc != '"'][-1]
        head, _, label = arc.partition(":")
        return Word(form, lemma, tag, *((int(head), label) if label else (None, None)))

    blocks = _TABLE.strip().split("\n\n")
    return [
        [parse_word(line) for line in block.split("\n") if line[:2] != "->"] for block in blocks
    ]


def get_upos(word):
    return (
        "AUX" if word.lemma == "be" else next(u for p, u in _UPOS.items() if word.tag.startswith(p))
    )


def _format_columns(sentences, get_cells):
    def format_line(number, word):
        return "\t".join("_" if cell is None else str(cell) for cell in (number, *get_cells(word)))

    return "".join(
        "".join(format_line(n, w) + "\n" for n, w in enumerate(s, 1)) + "\n" for s in sentences
    )


def format_conllu(sentences):
    return _format_columns(sentences, lambda w: (*w[:2], get_upos(w), w.tag, "_", *w[3:], "_", "_"))


def build_conllu(*sentences):
    """Words are `form/lemma/UPOS[.XPOS]/head/label[/features]`. A final `~` is no space after."""
    lines = []
    for sentence in sentences:
        for token_id, word in enumerate(sentence.split(), 1):
            form, lemma, tags, head, label, *features = word.removesuffix("~").split("/")
            upos, _, tag = tags.partition(".")
            cells = [token_id, form, lemma or form, upos, tag or "_", "".join(features) or "_"]
            cells += [head, label, "_", "SpaceAfter=No" if word.endswith("~") else "_"]
            lines.append("\t".join(map(str, cells)))
        lines.append("")
    return "\n".join(lines) + "\n"


def format_conllx(sentences):
    return _format_columns(sentences, lambda w: (*w[:2], w.tag[:2], w.tag, "_", *w[3:], "_", "_"))


def format_corenlp_conll(sentences):
    return _format_columns(sentences, lambda w: (*w[:3], "O", *w[3:]))


def format_verbargs(sentences):
    """Return an n-gram line for the subtree of each verb in `sentences`."""
    lines = []
    for words in sentences:
        for root in (n for n, word in enumerate(words, 1) if get_upos(word) == "VERB"):
            subtree = {root}
            for _ in words:
                subtree |= {n for n, word in enumerate(words, 1) if word.head in subtree}
            ids = {old: new for new, old in enumerate(sorted(subtree), 1)}
            tokens = (
                f"{w.form.lower()}/{w.tag}/{w.label}/{ids.get(w.head, 0)}"
                for w in (words[old - 1] for old in ids)
            )
            lines.append(f"{words[root - 1].form}\t{' '.join(tokens)}\t14\t1921,3\t1987,11\n")
    return "".join(lines)


def _list_arcs(words):
    return [(w.label, w.head, number) for number, w in enumerate(words, 1) if w.label]


def _get_layer_name(words):
    return "basic" if all(word.label for word in words) else "collapsed-ccprocessed"


def _format_xml_sentences(sentences, format_layer, format_endpoint):
    text = "<sentences>\n"
    for number, words in enumerate(sentences, 1):
        text += f'<sentence id="{number}">\n<tokens>\n'
        for n, w in enumerate(words, 1):
            entity = "PERSON" if w.tag == "NNP" else "O"
            fields = zip(("word", "lemma", "POS", "NER"), (*w[:3], entity), strict=True)
            children = "".join(f"<{name}>{escape(value)}</{name}>\n" for name, value in fields)
            text += f'<token id="{n}">\n{children}</token>\n'
        arcs = "".join(
            f'<dep type="{label}">\n{format_endpoint("governor", head)}\n'
            f"{format_endpoint('dependent', n)}\n</dep>\n"
            for label, head, n in _list_arcs(words)
        )
        text += f"</tokens>\n{format_layer(_get_layer_name(words), arcs)}\n</sentence>\n"
    mention = "<coreference><mention>\n<sentence>1</sentence>\n</mention></coreference>"
    return f"{text}</sentences>\n<coreferences>{mention}</coreferences>\n"


def format_agiga_document(sentences, document_id="D1", document_type="story"):
    body = _format_xml_sentences(
        sentences,
        lambda layer, arcs: f"<{layer}-dependencies>\n{arcs}</{layer}-dependencies>",
        lambda end, number: f"<{end}>{number}</{end}>",
    )
    text = "<TEXT>\n<P>\n( (S (NN x)))\n</P>\n</TEXT>\n"
    return f'<DOC id="{document_id}" type="{document_type}">\n{text}{body}</DOC>\n'


def format_agiga(sentences):
    return f'<FILE id="f">\n{format_agiga_document(sentences)}</FILE>\n'


def format_corenlp_xml(sentences):
    body = _format_xml_sentences(
        sentences,
        lambda layer, arcs: f'<dependencies type="{layer}-dependencies">\n{arcs}</dependencies>',
        lambda end, number: f'<{end} idx="{number}">word</{end}>',
    )
    document = f"<document>\n<docId>D1</docId>\n{body}</document>\n"
    return f'<?xml version="1.0"?>\n<root>\n{document}</root>\n'


def format_corenlp_json(sentences, indent=2):
    def build_sentence(words):
        key = "basicDependencies" if _get_layer_name(words) == "basic" else "enhancedDependencies"
        arcs = [
            dict(zip(("dep", "governor", "dependent"), a, strict=True)) for a in _list_arcs(words)
        ]
        return {
            key: arcs,
            "tokens": [{"word": w.form, "lemma": w.lemma, "pos": w.tag} for w in words],
        }

    document = {"docId": "D1", "sentences": list(map(build_sentence, sentences))}
    return json.dumps(document, indent=indent, ensure_ascii=False) + "\n"


def format_docbin(sentences):
    spacy = pytest.importorskip("spacy")
    words, heads = [], []
    for sentence in sentences:
        heads += [len(words) + (w.head or n) - 1 for n, w in enumerate(sentence, 1)]
        words += sentence
    forms, lemmas, tags, _, labels = map(list, zip(*words, strict=True))
    doc = spacy.tokens.Doc(
        spacy.vocab.Vocab(), forms, lemmas=lemmas, tags=tags, heads=heads, deps=labels
    )
    return spacy.tokens.DocBin(docs=[doc]).to_bytes()


def format_communication(sentences, document_type="story"):
    schema = pytest.importorskip("concrete")
    from thrift.protocol.TCompactProtocol import TCompactProtocolFactory
    from thrift.TSerialization import serialize

    def build_struct(struct, tool="test", **fields):
        return struct(uuid=schema.UUID("0"), metadata=schema.AnnotationMetadata(tool, 0), **fields)

    def build_sentence(words):
        taggings = [
            build_struct(
                schema.TokenTagging,
                taggingType=name,
                taggedTokenList=[
                    schema.TaggedToken(i, word[field]) for i, word in enumerate(words)
                ],
            )
            for name, field in (("LEMMA", 1), ("POS", 2))
        ]
        arcs = [schema.Dependency(head - 1, n - 1, label) for label, head, n in _list_arcs(words)]
        tokenization = build_struct(
            schema.Tokenization,
            kind=schema.TokenizationKind.TOKEN_LIST,
            tokenList=schema.TokenList(
                [schema.Token(i, word.form) for i, word in enumerate(words)]
            ),
            tokenTaggingList=taggings,
            dependencyParseList=[
                build_struct(schema.DependencyParse, "col-deps", dependencyList=arcs[:1]),
                build_struct(schema.DependencyParse, "basic-deps", dependencyList=arcs),
            ],
        )
        return schema.Sentence(schema.UUID("0"), tokenization)

    section = schema.Section(schema.UUID("0"), list(map(build_sentence, sentences)), kind="passage")
    document = build_struct(
        schema.Communication, id="D1", type=document_type, sectionList=[section]
    )
    return serialize(document, TCompactProtocolFactory())


def format_concrete(sentences):
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode="w") as archive:
        members = {"README": b"notes", "a.comm": format_communication(sentences[:2])}
        for name, content in (members | {"b.comm": format_communication(sentences[2:])}).items():
            member = tarfile.TarInfo(f"./data/{name}")
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return data.getvalue()


def format_instances_tsv(_):
    rows = ["verb\tparticle\tvoice\targs"]
    for verb, *rest in map(str.split, EXPECTED):
        args = " ".join(word for word in rest if ":" in word)
        rows.append(f"{verb}\t{'up' * ('up' in rest)}\t{'passive' * ('passive' in rest)}\t{args}")
    return "\n".join(rows) + "\n"


TEXT_WRITERS = {
    "conllu": format_conllu,
    "conllx": format_conllx,
    "corenlp-conll": format_corenlp_conll,
    "verbargs": format_verbargs,
    "agiga": format_agiga,
    "corenlp-xml": format_corenlp_xml,
    "corenlp-json": format_corenlp_json,
    "instances-tsv": format_instances_tsv,
}
WRITERS = TEXT_WRITERS | {"docbin": format_docbin, "concrete": format_concrete}


def read_sample(data, **settings):
    """Return the instance rows and the `ReadReport` for `data`, a string or bytes."""
    data, report = data.encode() if isinstance(data, str) else data, ReadReport()
    chunks = [data[:3], data[3:]]
    batches = list(read_instances(chunks, "sample", CorpusSettings(**settings), report))
    for batch in batches:
        batch.validate(full=True)
    return [row for batch in batches for row in batch.to_pylist()], report


def summarize_instances(rows):
    """Format each of `rows` as in `EXPECTED`."""

    def iterate_fields(row):
        yield from filter(None, (row["verb"], row["particle"], row["voice"].replace("active", "")))
        yield from (f"{arg['slot']}:{arg['filler']}" for arg in row["args"])

    return [" ".join(iterate_fields(row)) for row in rows]


def read_summaries(data, **settings):
    """Return the summarized instances of `data`, asserting that nothing was rejected."""
    rows, report = read_sample(data, **settings)
    assert report.rejections == []
    return summarize_instances(rows)
