"""Settings for reading a corpus and extracting its instances."""

import codecs
import re
from dataclasses import dataclass

from verbspark.base.errors import UsageError
from verbspark.base.options import Options, define_option
from verbspark.corpus.schemes import SCHEMES

PARSED_FORMATS = (
    "conllu",
    "conllup",
    "conllx",
    "corenlp-conll",
    "verbargs",
    "agiga",
    "corenlp-xml",
    "corenlp-json",
    "docbin",
    "concrete",
)
TABLE_FORMATS = ("instances-parquet", "instances-tsv")
RECORD_FORMATS = ("jsonl", "parquet", "csv")  # documents in named columns
TEXT_FORMATS = ("text", *RECORD_FORMATS, "sgml", "vertical")

# The settings that determine instances. A run applies its own values to text that it labels.
EXTRACTION_RULE_SETTINGS = ("names", "slots", "lemmas", "name_tagger", "learned")

# By kind of rule (lemmas, prefixes or slots), a mapping from parsed values to their replacement.
LearnedRules = dict[str, dict[str, str]]


@dataclass(frozen=True, kw_only=True)
class CorpusSettings(Options):
    format: str = define_option(
        "auto",
        "format of the input; auto recognises each file's",
        choices=("auto", *PARSED_FORMATS, *TABLE_FORMATS, *TEXT_FORMATS),
    )
    scheme: str = define_option(
        "auto", "dependency labels; auto reads those of every scheme", choices=("auto", *SCHEMES)
    )
    encoding: str = define_option("utf-8", "text encoding of the input")
    max_rejected: float = define_option(
        0.05, "fail if more than this fraction of sentences is rejected", minimum=0, maximum=1
    )
    keep_text: bool = define_option(
        True, "store each instance's sentence; turn off for licensed text"
    )
    limit: int | None = define_option(None, "read only this many sentences of each file", minimum=1)
    drop_repeats: bool = define_option(False, "train on one copy of each repeated sentence")
    years: str | None = define_option(
        None, "n-grams: count only these years, as 1950-2000 or 1950-"
    )
    document_types: tuple[str, ...] = define_option(
        (), "Gigaword: read only documents of this type, such as story; may be repeated"
    )
    names: str = define_option(
        "placeholder",
        "filler of a proper name: <name>, its entity type, or the name itself",
        choices=("placeholder", "type", "keep"),
    )
    name_tagger: str | None = define_option(
        None, "a model from `names train`, to give entity types to sentences without any"
    )
    slots: dict[str, str] = define_option({}, "dependency label -> slot, over the built-in rules")
    lemmas: dict[str, str] = define_option({}, "incorrect lemma -> correct lemma")
    learned: LearnedRules = define_option({}, "the rules that `extract` learned from its corpus")
    parser: str | None = define_option(
        None, "spaCy model for unparsed text, such as en_core_web_sm"
    )
    sentence_per_line: bool = define_option(False, "parse each line of text as one sentence")
    text_column: str = define_option(
        "text", "JSON Lines, CSV and Parquet: the column that holds the text"
    )
    id_column: str | None = define_option(
        None, "JSON Lines, CSV and Parquet: the column for `document`"
    )
    keep: tuple[str, ...] = define_option(
        (), "copy this input column or CoNLL-U comment to the output, as text; may be repeated"
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        try:
            b"\n\n\n\n".decode(self.encoding, "ignore")
        except (LookupError, ValueError):
            raise UsageError(f"--encoding {self.encoding!r} is not a text encoding") from None
        learned_tables = [(f"learned.{name}", table) for name, table in self.learned.items()]
        for setting, table in [("slots", self.slots), ("lemmas", self.lemmas), *learned_tables]:
            if not isinstance(table, dict):
                raise UsageError(f"{setting} must be a table, not {table!r}")
            for key, value in table.items():
                if not isinstance(value, str) or not value:
                    raise UsageError(
                        f"{setting}: {key!r} must map to a non-empty string, not {value!r}"
                    )
        for slot in self.slots.values():
            if not re.fullmatch(r"[\w-]+", slot):
                raise UsageError(f"slots: {slot!r} may contain only letters, digits, _ and -")
        for name in self.keep:
            if not re.fullmatch(r"[^\s=]+( [^\s=]+)*", name):
                raise UsageError(f"--keep {name!r} is not a valid column name")
        _parse_years(self.years)

    @property
    def year_range(self) -> tuple[int, int] | None:
        """The inclusive range that `years` selects, or None for all years."""
        return _parse_years(self.years)

    @property
    def reads_utf8(self) -> bool:
        return codecs.lookup(self.encoding).name in ("utf-8", "utf-8-sig")


def _parse_years(years: str | None) -> tuple[int, int] | None:
    if years is None:
        return None
    if match := re.fullmatch(r"(\d{4})?(-)?(\d{4})?", years):
        first, dash, last = match.groups()
        if dash and (first or last) and int(first or 0) <= int(last or 9999):
            return int(first or 0), int(last or 9999)
        if first and not last:
            return int(first), int(first)
    raise UsageError(f"--years must be a year or a range such as 1950-2000, not {years!r}")
