"""Export a lexicon in the file formats of other tools."""

import importlib
import logging
from collections.abc import Sequence

import pyarrow.compute as pc

from verbspark.lexicon.lexicon import Lexicon, NotInLexiconError
from verbspark.runtime.storage import Location
from verbspark.runtime.store import StageManifest, StageSpec, Store, compute_digest

# Each module has `generate_files(lexicon, senses)`, which yields file names and contents.
_FORMAT_MODULES = {
    "csv": "csv_files",
    "jsonl": "json_lines",
    "verbnet": "verbnet",
    "word2vec": "vectors",
}


def export_lexicon(
    lexicon: Lexicon,
    output_directory: Location,
    formats: Sequence[str],
    *,
    verbs: Sequence[str] | None = None,
    include_examples: bool = True,
    overwrite: bool = False,
) -> list[str]:
    """Atomically write `lexicon` in `formats` to `output_directory`, and return the file names.

    `verbs` selects headwords (None: all), and `include_examples` adds sentences. A different
    export there is an error unless `overwrite`.
    """
    store, run = Store(output_directory), lexicon.run
    stage_names = filter(run.has_stage, ("examples", "neighbours"))
    source_ids = [lexicon.model_id, *(run.require_stage(name)["key"] for name in stage_names)]
    sense_ids = None if verbs is None else _find_sense_ids(lexicon, verbs)
    if sense_ids is not None:
        source_ids.append(compute_digest(sense_ids))

    def find_changes(manifest: StageManifest) -> list[str]:
        message = f"the lexicon or its selection changed from {manifest['source']} to {source_ids}"
        return [message] if manifest["source"] != source_ids else []

    spec = StageSpec(
        "export",
        directories=("",),
        settings={"format": sorted(set(formats)), "examples": include_examples},
        find_changes=find_changes,
        overwrite=overwrite,
    )
    if not store.is_up_to_date(spec):
        with store.write_stage(spec) as writer:
            senses = lexicon.build_entry_table(include_examples=include_examples)
            if sense_ids is not None:
                senses = senses.filter(pc.field("sense").isin(sense_ids))
            for format_name in dict.fromkeys(formats):
                module = importlib.import_module(f"{__name__}.{_FORMAT_MODULES[format_name]}")
                for name, data in module.generate_files(lexicon, senses):
                    writer.write_bytes(name, data)
            writer.metadata["source"] = source_ids
    return list(store.require_stage("export")["files"])


def _find_sense_ids(lexicon: Lexicon, verbs: Sequence[str]) -> list[str]:
    """Return the sorted senses of the headwords `verbs`, and log the unknown ones."""
    headwords = {verb: next(lexicon.iterate_headwords(verb), None) for verb in verbs}
    unknown = ", ".join(repr(verb) for verb, headword in headwords.items() if headword is None)
    if not any(headwords.values()):
        raise NotInLexiconError(f"{lexicon.run} has none of the listed verbs: {unknown or 'none'}")
    if unknown:
        logging.getLogger(__name__).warning("export: not in %s: %s", lexicon.run, unknown)
    tables = map(lexicon.select_headword_senses, filter(None, headwords.values()))
    return sorted({sense_id for table in tables for sense_id in table["sense"].to_pylist()})
