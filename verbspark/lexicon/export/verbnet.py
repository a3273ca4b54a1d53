"""One XML file per class in VerbNet's schema, with slots as the thematic roles."""

import re
from collections.abc import Iterator
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

import pyarrow as pa
import pyarrow.compute as pc

from verbspark.base.schemas import ANNOTATIONS
from verbspark.lexicon.formatting import is_word
from verbspark.lexicon.lexicon import Lexicon

_FILLERS_PER_ROLE = 5
_INVALID_XML_PATTERN = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_PHRASE_TAGS = {"NP": "NP", "NP-dative": "NP", "REFL": "NP", "PRED": "ADJ", "S": "NP", "VP": "NP"}
_BY_COUNT = [("count", "descending")]

_ExampleTexts = dict[tuple[str, str], str]  # by class id and frame name


def generate_files(lexicon: Lexicon, senses: pa.Table) -> Iterator[tuple[str, bytes]]:
    """Yield a file for each class in the entry table `senses` of `lexicon`, with its examples."""
    examples: _ExampleTexts = {}
    for sense in senses.select(["count", "verb_class", "examples"]).sort_by(_BY_COUNT).to_pylist():
        for example in sense["examples"]:
            examples.setdefault((sense["verb_class"], example["frame"]), example["text"])
    edited_senses = senses.select(["sense", *ANNOTATIONS.names]).filter(
        pc.list_value_length(pc.field("edits")) > 0
    )
    attributes = {row["sense"]: _format_annotations(row) for row in edited_senses.to_pylist()}
    for rank, entry in enumerate(lexicon.select_classes(senses).sort_by(_BY_COUNT).to_pylist(), 1):
        # NLTK accepts only ASCII letters and underscores before the number.
        prefix = re.sub(r"[^A-Za-z_]", "", entry["members"][0]["verb"])[:40] or "class"
        root = _build_class_element(f"{prefix}-{rank}", entry, examples, attributes)
        ElementTree.indent(root)
        text = _INVALID_XML_PATTERN.sub("\ufffd", ElementTree.tostring(root, "unicode"))
        yield (
            f"verbnet/{prefix}-{rank}.xml",
            f'<?xml version="1.0" encoding="UTF-8"?>\n{text}\n'.encode(),
        )


def _format_annotations(entry: dict[str, Any]) -> dict[str, str]:
    """Return the XML attributes of an edited sense or class `entry`."""
    values = entry | {"edits": " ".join(entry["edits"])}
    return {name: values[name] for name in ANNOTATIONS.names if values[name]}


def _build_class_element(
    name: str,
    entry: dict[str, Any],
    examples: _ExampleTexts,
    sense_attributes: dict[str, dict[str, str]],
) -> Element:
    root = Element("VNCLASS", ID=name, verb_class=entry["verb_class"], label=entry["label"])
    root.attrib |= _format_annotations(entry)
    members, roles, frames, _ = (
        SubElement(root, tag) for tag in ("MEMBERS", "THEMROLES", "FRAMES", "SUBCLASSES")
    )
    sense_ids_by_verb: dict[str, list[str]] = {}
    for member in entry["members"]:
        sense_ids_by_verb.setdefault(member["verb"], []).append(member["sense"])
    for verb, sense_ids in sense_ids_by_verb.items():
        member = SubElement(members, "MEMBER", name=verb, wn="", grouping="")
        for sense_id in sense_ids:
            SubElement(member, "SENSE", sense_attributes.get(sense_id, {}), ID=sense_id)
    for slot in entry["slots"]:
        role = SubElement(SubElement(roles, "THEMROLE", type=slot["slot"]), "SELRESTRS", logic="or")
        words = [filler["filler"] for filler in slot["fillers"] if is_word(filler["filler"])]
        for word in words[:_FILLERS_PER_ROLE]:
            SubElement(role, "SELRESTR", Value="+", type=word)
    for frame in entry["frames"]:
        frames.append(
            _build_frame_element(frame, examples.get((entry["verb_class"], frame["frame"])))
        )
    return root


def _build_frame_element(frame: dict[str, Any], example_text: str | None) -> Element:
    element = Element("FRAME", count=str(frame["count"]))
    primary = frame["frame"].removesuffix(" (passive)")
    secondary = "" if primary == frame["frame"] else "Passive"
    SubElement(element, "DESCRIPTION", primary=primary, secondary=secondary)
    examples, syntax, _ = (SubElement(element, tag) for tag in ("EXAMPLES", "SYNTAX", "SEMANTICS"))
    if example_text:
        SubElement(examples, "EXAMPLE").text = example_text
    for constituent in primary.split():
        if constituent.partition("-")[0] == "V":
            SubElement(syntax, "VERB")
            if constituent != "V":
                SubElement(syntax, "LEX", value=constituent.removeprefix("V-"))
        else:
            SubElement(syntax, _PHRASE_TAGS.get(constituent, "PREP"), value=constituent)
    return element
