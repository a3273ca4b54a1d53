"""Write the files of the report's static site."""

import codecs
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from importlib import resources
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from verbspark.lexicon.derived_stages import load_comparison, load_suggestions
from verbspark.lexicon.lexicon import Lexicon
from verbspark.lexicon.report import entries, overview
from verbspark.lexicon.report.data_files import (
    SiteFile,
    build_data_file,
    build_index_file,
    generate_section_files,
)
from verbspark.lexicon.slurs import SlurList
from verbspark.run.changes import load_changes
from verbspark.runtime.store import StageWriter


def read_assets() -> dict[str, str]:
    """Return the HTML, CSS and JavaScript files by name."""
    files = (resources.files(__package__) / "assets").iterdir()
    return {file.name: file.read_text("utf-8") for file in files}


def write_site(
    writer: StageWriter,
    lexicon: Lexicon,
    metadata: dict[str, Any],
    classes: str | None,
    slurs: SlurList,
    settings: dict[str, int],
) -> None:
    """Write the site of `lexicon` through `writer`.

    `metadata` has the `scores`, `verbnet` and `vanished_labels` to show, and `classes` names the
    result of step 2. With `settings["examples"] == 0` the site has no sentence.
    """
    include_examples = settings["examples"] > 0 and lexicon.run.has_text()
    assets, senses = read_assets(), lexicon.build_entry_table(include_examples=include_examples)
    assets["index.html"] = assets["index.html"].replace("$build", writer.key)
    comparison = load_comparison(lexicon.run, slurs, include_examples=include_examples)
    summary = overview.build_overview(lexicon) | {"scores": metadata["scores"]}
    summary["edits"] = overview.describe_edits(lexicon, include_examples=include_examples)
    optional_files = {
        "lines": _generate_line_files(lexicon) if include_examples and settings["lines"] else None,
        "thesaurus": _generate_thesaurus_files(lexicon) if lexicon.run.has_stage("words") else None,
        "corpora": [build_data_file("corpora", comparison)] if comparison else None,
        "changes": _build_change_files(lexicon, classes, metadata["vanished_labels"]),
        "suggestions": _build_suggestion_files(lexicon, senses),
    }
    file_groups = {name: files for name, files in optional_files.items() if files is not None}
    summary["pages"] = ["verbs", "pair", *["classes"] * bool(lexicon.classes), *file_groups]
    required_files = [
        [(name, text.encode()) for name, text in assets.items()],
        [build_data_file("overview", summary)],
        _generate_verb_files(lexicon, senses),
        _generate_word_files(lexicon),
        _generate_other_sections(lexicon, metadata["verbnet"]),
    ]
    with ThreadPoolExecutor() as pool:
        list(pool.map(partial(_write_files, writer), [*required_files, *file_groups.values()]))


def _write_files(writer: StageWriter, files: Iterable[SiteFile]) -> None:
    for name, data in files:
        # A byte order mark overrides the charset in a web server's Content-Type header.
        writer.write_bytes(f"report/{name}", codecs.BOM_UTF8 + data)


def _generate_verb_files(lexicon: Lexicon, senses: pa.Table) -> Iterator[SiteFile]:
    verbs = entries.build_verb_entries(lexicon.sketches, senses)
    yield from generate_section_files("verbs", verbs, ["verb", "count"])


def _generate_word_files(lexicon: Lexicon) -> Iterator[SiteFile]:
    words = entries.build_word_entries(lexicon.sketches)
    yield from generate_section_files("words", words, ["word", "count"])


def _generate_other_sections(lexicon: Lexicon, verbnet: dict[str, Any]) -> Iterator[SiteFile]:
    class_entries = entries.build_class_entries(lexicon.class_table, verbnet)
    yield from generate_section_files(
        "classes", class_entries, ["verb_class", "count", "label", "name"]
    )
    yield build_index_file("phrasal", entries.build_phrasal_entries(lexicon.sketches))
    yield build_index_file("forms", lexicon.forms.filter(pc.field("form") != pc.field("verb")))


def _generate_line_files(lexicon: Lexicon) -> Iterator[SiteFile]:
    yield from generate_section_files("lines", lexicon.run.read_table("lines"), ["sense"])


def _generate_thesaurus_files(lexicon: Lexicon) -> Iterator[SiteFile]:
    from verbspark.words.thesaurus import build_thesaurus_table  # slow to import

    thesaurus = entries.build_thesaurus_entries(build_thesaurus_table(lexicon.run))
    yield from generate_section_files("thesaurus", thesaurus, ["word", "count"])


def _build_change_files(
    lexicon: Lexicon, classes: str | None, vanished_labels: dict[str, str]
) -> list[SiteFile] | None:
    if (changes := load_changes(lexicon.run, classes)) is None:
        return None
    labels = (lexicon.sense_table[name].to_pylist() for name in ("sense", "label"))
    all_labels = vanished_labels | dict(zip(*labels, strict=True))
    return [build_data_file("changes", overview.build_change_tables(changes, all_labels))]


def _build_suggestion_files(lexicon: Lexicon, senses: pa.Table) -> list[SiteFile] | None:
    if (suggestions := load_suggestions(lexicon.run)) is None:
        return None
    return [build_data_file("suggestions", entries.build_suggestion_entries(suggestions, senses))]
