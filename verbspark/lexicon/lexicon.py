"""The Python interface to a finished run."""

import difflib
import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from verbspark.arrays.strings import encode_sorted, find_indices
from verbspark.base.errors import VerbsparkError
from verbspark.base.schemas import ANNOTATIONS, CLASSES
from verbspark.lexicon.arrow_columns import build_empty_lists, to_array
from verbspark.lexicon.counts import ProfileCounts
from verbspark.lexicon.entries import Edit, Neighbour, Sense, Use, Verb, VerbClass, build_entry
from verbspark.lexicon.formatting import normalize_user_input
from verbspark.lexicon.headwords import Headword, build_phrasal_table
from verbspark.lexicon.reading import read_profile_counts, read_sense_rows
from verbspark.lexicon.sketches import Sketches
from verbspark.lexicon.sparse_counts import sum_counts
from verbspark.lexicon.tables import (
    EXAMPLE_TYPE,
    NEIGHBOUR_TYPE,
    build_class_table,
    build_sense_table,
    replace_classes,
)
from verbspark.run.directory import Run, get_classes_stage
from verbspark.run.edits import CLASS_PREFIX, get_annotations, load_edits, read_unapplied_reasons
from verbspark.runtime.backends import open_engine
from verbspark.runtime.storage import Location
from verbspark.senses.settings import InferenceSettings

if TYPE_CHECKING:
    from verbspark.lexicon.annotator import Annotator
    from verbspark.lexicon.concordance import Concordance
    from verbspark.run.labeller import Labeller

_KEY_COLUMN_TITLES = {"verb": "verb", "sense": "sense", "verb_class": "class"}
_MAX_SUGGESTIONS = 5
_MAX_PHRASE_WORDS = 5

log = logging.getLogger(__name__)


class NotInLexiconError(VerbsparkError, LookupError):
    """An unknown verb, sense, class or filler. The message suggests similar spellings."""


def _build_verb(senses: Iterable[Sense]) -> Verb:
    sorted_senses = sorted(senses, key=lambda sense: -sense.count)
    return Verb(sorted_senses[0].verb, sum(sense.count for sense in sorted_senses), sorted_senses)


class Lexicon:
    """The verbs, senses and classes of `run`. Each query reads only the rows that it needs.

    `classes` selects a named result of step 2. Before step 2 has run, classes are None. Before the
    report has been built, entries have no examples or neighbours. `inference` says how an encoder
    is run. Without `include_classes`, the lexicon is as before step 2.
    """

    def __init__(
        self,
        run: Location | Run,
        classes: str | None = None,
        inference: InferenceSettings | None = None,
        *,
        include_classes: bool = True,
    ) -> None:
        self.run = run if isinstance(run, Run) else Run(run)
        self._classes_name, self._inference = classes, inference
        self.stage_name = get_classes_stage(classes) if include_classes else "senses"
        if classes is None and not self.run.has_stage(self.stage_name):
            self.stage_name = "senses"
            if self.run.has_stage("senses") and self.run.read_manifest("classes"):
                log.warning(
                    "the classes are left out, since the senses have been replaced: "
                    "run `verbspark classes %s --overwrite`",
                    self.run,
                )
        self.model_id: str = self.run.require_stage(self.stage_name)["model_id"]
        senses = self.run.read_table(self.stage_name).combine_chunks()
        if self.stage_name == "senses":
            senses = senses.append_column("verb_class", pa.nulls(len(senses), pa.string()))
        annotation_names = [
            name
            for name in senses.column_names
            if name.removeprefix(CLASS_PREFIX) in ANNOTATIONS.names
        ]
        self.senses: pa.Table = senses.select([*CLASSES.names, *annotation_names])
        attributes = self.run.read_table("senses", ["substitutes"])  # ignored if absent
        for name in attributes.column_names:
            self.senses = self.senses.append_column(name, attributes[name])

    def __repr__(self) -> str:
        return f"<Lexicon of {len(self):,} verbs and {len(self.senses):,} senses in {self.run}>"

    def __len__(self) -> int:
        return len(self.verbs)

    def __iter__(self) -> Iterator[str]:
        return iter(self.verbs)

    def __contains__(self, verb: object) -> bool:
        return isinstance(verb, str) and len(self._filter_senses("verb", verb)) > 0

    def __getitem__(self, verb: str) -> Verb:
        return self.verb(verb)

    # The members that docs/python.md documents.

    @cached_property
    def verbs(self) -> list[str]:
        return pc.unique(self.senses["verb"]).to_pylist()

    @cached_property
    def classes(self) -> list[str]:
        return sorted(pc.unique(self.senses["verb_class"]).drop_null().to_pylist())

    @cached_property
    def edits(self) -> list[Edit]:
        reasons = read_unapplied_reasons(self.run, self.stage_name)
        return [
            Edit(edit.number, edit.kind, edit.entry, reasons.get(edit.number))
            for edit in load_edits(self.run)
        ]

    def verb(self, verb: str) -> Verb:
        """Return the entry of the lemma `verb`, with its senses by descending count."""
        return _build_verb(self._read_entries(self.select_senses("verb", verb)))

    def commonest(self, n: int) -> list[Verb]:
        """Return the `n` most frequent verbs."""
        verb_codes, verbs = encode_sorted(self.senses["verb"])
        counts = sum_counts(verb_codes, self.senses["count"].to_numpy(), len(verbs))
        top_codes = np.argsort(-counts, kind="stable")[:n]
        senses = self._read_entries(self.senses.filter(np.isin(verb_codes, top_codes)))
        return [
            _build_verb(sense for sense in senses if sense.verb == verb)
            for verb in verbs.take(top_codes).to_pylist()
        ]

    def sense(self, sense: str) -> Sense:
        """Return the entry of the sense id `sense`."""
        return self._read_entries(self.select_senses("sense", sense))[0]

    def verb_class(self, verb_class: str) -> VerbClass:
        """Return the entry of the class id `verb_class`."""
        counts = self.read_counts(self.select_senses("verb_class", verb_class))
        table = build_class_table(counts, Sketches(counts).build_sense_labels())
        return build_entry(VerbClass, table.to_pylist()[0])

    def look_up(self, text: str) -> Verb | Sense | VerbClass:
        """Return the entry of `text`: a (phrasal) verb in any form, or a sense or class id."""
        column, key, particle = self.find_headword(text)
        if particle is None:
            return getattr(self, column)(key)
        rows = self._read_phrasal_senses(key, particle).to_pylist()
        senses = self.get_senses([row["sense"] for row in rows])
        return Verb(rows[0]["name"], rows[0]["count"], senses)

    def concordance(
        self,
        headword: str,
        *,
        filler: str | Sequence[str] = (),
        slot: str | Sequence[str] = (),
        frame: str | Sequence[str] = (),
        source: str | Sequence[str] = (),
        document: str | Sequence[str] = (),
        sort: str = "typical",
        sample: int | None = None,
        seed: int = 0,
        limit: int | None = None,
        slurs: str | None = None,
        master: str | None = "none",
    ) -> "Concordance":
        """Return the lines of `headword`, which is as in `look_up`, in one pass over the instances.

        The keywords are the options of `verbspark examples`, but `limit` defaults to all lines.
        """
        from verbspark.lexicon.concordance import ConcordanceQuery, build_concordance
        from verbspark.lexicon.line_filter import LineFilter
        from verbspark.lexicon.slurs import SlurList

        column, key, particle = self.find_headword(headword)
        fillers, slots, frames, sources, documents = (
            (values,) if isinstance(values, str) else tuple(values)
            for values in (filler, slot, frame, source, document)
        )
        line_filter = LineFilter(fillers, slots, frames, sources, documents, particle)
        slur_list = SlurList.from_run(self.run, slurs)
        query = ConcordanceQuery(line_filter, slur_list, sort, limit, sample, seed)
        with open_engine(master) as engine:
            return build_concordance(engine, self, self.select_senses(column, key), query)

    def neighbours(self, sense: str) -> list[Neighbour]:
        """Return the senses of other verbs nearest to `sense`.

        Without a report, the first call computes the neighbours of every sense.
        """
        if self.run.has_stage("neighbours"):
            return self.sense(sense).neighbours
        sense_id = self.select_senses("sense", sense)["sense"][0]
        sense_index = pc.index(self.senses["sense"], sense_id).as_py()
        return [Neighbour(**row) for row in self._neighbour_lists[sense_index].as_py()]

    def uses(self, filler: str) -> list[Use]:
        """Return the senses that take `filler`, by descending slot count and then typicality."""
        filler_names = self.sketches.counts.filler_names
        filler_index = pc.index(filler_names, normalize_user_input(filler).lower()).as_py()
        if filler_index < 0:
            raise self._build_lookup_error("filler", filler, filler_names)
        slots = self.sketches.build_use_lists(np.array([filler_index]))[0].as_py()
        return [Use(slot["slot"], **use) for slot in slots for use in slot["senses"]]

    def nearest_verbnet(self, verb_class: str) -> str | None:
        """Return the VerbNet class nearest to `verb_class`, as stored by `report --verbnet`."""
        manifest = self.run.read_manifest("report")
        matches = manifest["verbnet"] if manifest and manifest["model_id"] == self.model_id else {}
        class_id = self.select_senses("verb_class", verb_class)["verb_class"][0].as_py()
        return matches.get(class_id, {}).get("name")

    def table(self, name: str) -> pa.Table:
        """Return the table `name`: `senses`, `classes`, `patterns`, `fillers` or `entries`."""
        if name == "entries":
            return self.build_entry_table()
        if name in ("patterns", "fillers"):
            return self.run.read_table(f"profiles/{name}")
        if name in ("senses", "classes"):
            return self.senses.drop_columns(["verb_class"] if name == "senses" else [])
        raise NotInLexiconError(
            f"name must be senses, classes, patterns, fillers or entries, not {name!r}"
        )

    def assign(self, instances: Any) -> Any:
        """Label `instances`: an Arrow table or batch, a list of dicts, or a Spark DataFrame.

        Return the same rows with the label columns: a DataFrame for a DataFrame, else a table.
        """
        if hasattr(instances, "mapInArrow"):
            from verbspark.spark.frames import assign

            return assign(self, instances)
        return self.annotator.label_table(instances)

    def label(self, text: str | Sequence[str], parser: Any = None) -> pa.Table:
        """Parse `text` with `parser`, a spaCy pipeline or its name, and label the verbs."""
        parser = parser or self.run.require_stage("extract")["settings"].get("parser")
        return self.annotator.label_texts([text] if isinstance(text, str) else text, parser)

    def to_spark(self, name: str = "classes", spark: Any = None) -> Any:
        """Return `table(name)` as a DataFrame of the session `spark`, or of the active one."""
        from verbspark.spark.frames import create_dataframe

        return create_dataframe(self.table(name), spark)

    # The members that commands, exports and the report use. Some imports are local because they
    # load Numba or SciPy, which `show` does not need.

    @cached_property
    def labeller(self) -> "Labeller":
        from verbspark.run.labeller import Labeller

        return Labeller.from_run(self.run, self._classes_name, self._inference)

    @cached_property
    def annotator(self) -> "Annotator":
        from verbspark.lexicon.annotator import Annotator

        return Annotator(self.labeller, self.run.get_extraction_rules())

    @cached_property
    def sketches(self) -> Sketches:
        """The sketches of all senses."""
        return Sketches(read_profile_counts(self.run, self.senses))

    @cached_property
    def sense_table(self) -> pa.Table:
        return build_sense_table(self.sketches, self.senses)

    @cached_property
    def class_table(self) -> pa.Table:
        table = build_class_table(self.sketches.counts, self.sense_table["label"])
        return table.filter(table["verb_class"].is_valid())

    def reuse_sketches(self, other: "Lexicon") -> None:
        """Take over the sketches of `other`, a lexicon of the same senses, if it has built them."""
        if "sense_table" in vars(other):
            self.sketches = copy(other.sketches)
            self.sketches.counts = replace(other.sketches.counts, senses=self.senses)
            self.sense_table = replace_classes(other.sense_table, self.senses)

    def select_classes(self, senses: pa.Table) -> pa.Table:
        """Return the rows of `class_table` that have one of `senses` as a member."""
        classes = self.class_table
        return classes.filter(pc.is_in(classes["verb_class"], senses["verb_class"]))

    def build_entry_table(self, *, include_examples: bool = True) -> pa.Table:
        """Return every `Sense` as a nested row. `examples` is empty without `include_examples`."""
        return self._append_stored_columns(self.sense_table, None, include_examples)

    def get_senses(self, sense_ids: Sequence[str]) -> list[Sense]:
        """Return the entries of `sense_ids`, which must be exact, reading the run once."""
        senses = self.senses.filter(pc.field("sense").isin(pa.array(sense_ids, pa.string())))
        entries = {entry.sense: entry for entry in self._read_entries(senses)} if sense_ids else {}
        return [entries[sense_id] for sense_id in sense_ids]

    def get_labels(self, sense_ids: Sequence[str]) -> list[str]:
        """Return the `label` of each of `sense_ids`, which must be exact."""
        if not sense_ids:
            return []
        senses = self.senses.filter(pc.is_in(self.senses["sense"], pa.array(sense_ids)))
        labels = Sketches(self.read_counts(senses)).build_sense_labels()
        return labels.take(find_indices(pa.array(sense_ids), senses["sense"])).to_pylist()

    def read_counts(self, senses: pa.Table) -> ProfileCounts:
        """Read the profiles of `senses`, rows of `self.senses`."""
        return read_profile_counts(self.run, senses, senses["sense"].to_pylist())

    def select_senses(self, column: str, name: str) -> pa.Table:
        """Return the rows of `senses` whose `column` is `name`, or raise `NotInLexiconError`."""
        if len(matches := self._filter_senses(column, name)):
            return matches
        vocabulary = pc.unique(self.senses[column])
        raise self._build_lookup_error(_KEY_COLUMN_TITLES[column], name, vocabulary)

    def iterate_headwords(self, text: str) -> Iterator[Headword]:
        """Yield the headwords that `text` can mean, best first.

        These are a lemma or id, then the verbs with that form, then phrasal verbs in any form.
        """
        text = " ".join(normalize_user_input(text).split())
        for column in _KEY_COLUMN_TITLES:
            if len(matches := self._filter_senses(column, text)):
                yield Headword(column, matches[column][0].as_py())
        text = text.lower()
        yield from (Headword("verb", verb) for verb in self._find_lemmas(text) if verb != text)
        for separator in islice(re.finditer(r"[ _-]", text), _MAX_PHRASE_WORDS):
            particle = text[separator.end() :]
            for verb in self._find_lemmas(text[: separator.start()]):
                if len(self._read_phrasal_senses(verb, particle)):
                    yield Headword("verb", verb, particle)

    def find_headword(self, text: str) -> Headword:
        """Return the first of `iterate_headwords(text)`, or raise `NotInLexiconError`."""
        for headword in self.iterate_headwords(text):
            return headword
        column = "sense" if text.rpartition(".")[0] in self else "verb"
        raise self._build_lookup_error(column, text, pc.unique(self.senses[column]))

    def select_headword_senses(self, headword: Headword) -> pa.Table:
        """Return the rows of `senses` that the entry of `headword` has."""
        senses = self.select_senses(headword.column, headword.key)
        if headword.particle is None:
            return senses
        sense_ids = self._read_phrasal_senses(headword.key, headword.particle)["sense"]
        return senses.filter(pc.is_in(senses["sense"], sense_ids))

    @cached_property
    def forms(self) -> pa.Table:
        """Each lower-case `form` of each `verb`, by descending `count`."""
        from verbspark.lexicon.forms import read_verb_forms

        return read_verb_forms(self.run, self.senses["verb"])

    @cached_property
    def _neighbour_lists(self) -> pa.ListArray:
        from verbspark.lexicon.neighbours import find_nearest_senses

        return find_nearest_senses(self.sketches.counts, self.sense_table["label"])

    def _find_lemmas(self, form: str) -> list[str]:
        """Return `form` if it is a lemma, and then the verbs that have it, by descending count."""
        form = form.lower()
        lemmas = self.forms["verb"].filter(pc.equal(self.forms["form"], form)).to_pylist()
        return list(dict.fromkeys([form] * (form in self) + lemmas))

    def _read_phrasal_senses(self, verb: str, particle: str) -> pa.Table:
        table = build_phrasal_table(self.read_counts(self.select_senses("verb", verb)))
        return table.filter(pc.equal(table["particle"], particle))

    def _build_lookup_error(self, title: str, name: str, vocabulary: pa.Array) -> NotInLexiconError:
        known_names = vocabulary.drop_null().to_pylist()
        suggestions = difflib.get_close_matches(name.lower()[:100], known_names, _MAX_SUGGESTIONS)
        if title == "verb":
            first_word = normalize_user_input(name).partition(" ")[0]
            lemmas = self._find_lemmas(first_word)
            suggestions = list(dict.fromkeys(lemmas + suggestions))[:_MAX_SUGGESTIONS]
        hint = f"; did you mean {', '.join(map(repr, suggestions))}?" if suggestions else ""
        return NotInLexiconError(f"{self.run} has no {title} {name!r}{hint}")

    def _filter_senses(self, column: str, name: str) -> pa.Table:
        name = normalize_user_input(name)
        for spelling in (name, name.lower()):
            if len(matches := self.senses.filter(pc.equal(self.senses[column], spelling))):
                break
        return matches

    def _read_entries(self, senses: pa.Table) -> list[Sense]:
        table = build_sense_table(Sketches(self.read_counts(senses)), self.senses)
        table = self._append_stored_columns(table, senses["sense"].to_pylist())
        return [build_entry(Sense, row) for row in table.to_pylist()]

    def _append_stored_columns(
        self, table: pa.Table, sense_ids: list[str] | None, include_examples: bool = True
    ) -> pa.Table:
        for name, value_type in (("examples", EXAMPLE_TYPE), ("neighbours", NEIGHBOUR_TYPE)):
            if self.run.has_stage(name) and (include_examples or name != "examples"):
                column = to_array(read_sense_rows(self.run, name, sense_ids)[name])
            else:
                column = build_empty_lists(value_type, len(table))
            table = table.append_column(name, column)
        senses = self.senses.take(find_indices(table["sense"], self.senses["sense"]))
        for name, column in get_annotations(senses).items():
            table = table.append_column(name, column)
        return table
