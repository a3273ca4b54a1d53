"""Label in-memory data: instance tables, spaCy documents or text."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from verbspark.base.errors import InputError, UsageError
from verbspark.base.schemas import LABELS
from verbspark.corpus.extraction import build_instance_schema, extract_instances
from verbspark.corpus.formats import FileSplit, ReadContext, unparsed
from verbspark.corpus.formats.docbin import convert_docs
from verbspark.corpus.formats.instance_columns import KEY_COLUMNS, build_instances
from verbspark.corpus.reading import complete_sentences
from verbspark.corpus.report import ReadReport
from verbspark.corpus.settings import CorpusSettings
from verbspark.run.labeller import Labeller

_DEFAULT_PARSER = "en_core_web_sm"
_INPUT_COLUMNS = ("verb", "args", "particle", "voice", "parsed_verb")
_FORMAT_HINT = "expected a table, or a list of rows like {'verb': 'run', 'args': ['dobj:company']}"


def check_instance_columns(column_names: Sequence[str]) -> None:
    """Raise `UsageError` unless `column_names` includes `verb` and `args`, in any case."""
    if not {"verb", "args"} <= set(map(str.lower, column_names)):
        raise UsageError(
            f"instances need the columns verb and args, not only {', '.join(column_names)}"
        )


def _convert_to_table(instances: Any) -> pa.Table:
    try:
        if isinstance(instances, list) and instances:
            return pa.Table.from_struct_array(pa.array(instances))
        return pa.table({"verb": [], "args": []} if isinstance(instances, list) else instances)
    except (pa.ArrowException, TypeError) as error:
        raise UsageError(f"{_FORMAT_HINT} ({error})") from error


@dataclass(frozen=True)
class Annotator:
    """A labeller, with the extraction rules of its training corpus."""

    labeller: Labeller
    extraction_rules: dict[str, Any]

    @property
    def settings(self) -> CorpusSettings:
        return CorpusSettings.from_mapping(self.extraction_rules)

    def label_table(self, instances: Any) -> pa.Table:
        """Return `instances`, a table or list of dicts, with the `LABELS` added or replaced."""
        table = _convert_to_table(instances)
        check_instance_columns(table.column_names)
        table = table.drop_columns([name for name in LABELS.names if name in table.column_names])
        label_batches, row_count = [], 0
        for batch in filter(len, table.to_batches()):
            label_batches.append(self.compute_labels(batch, row_count + 1))
            row_count += len(batch)
        for field, column in zip(LABELS, pa.Table.from_batches(label_batches, LABELS), strict=True):
            table = table.append_column(field, column)
        return table

    def compute_labels(
        self, batch: pa.RecordBatch, first_row_number: int | None = None
    ) -> pa.RecordBatch:
        """Return the `LABELS` columns for `batch`, in any encoding that an instance file may use.

        Error messages number the rows from `first_row_number`, if it is given.
        """
        names = self._select_input_columns()
        columns = {
            name.lower(): batch[name] for name in batch.column_names if name.lower() in names
        }
        split = FileSplit("instances-parquet")
        context = ReadContext("the instances", self.settings, split, keeps_keys=True)
        try:
            instances, invalid_rows = build_instances(columns, np.arange(len(batch)), context)
        except pa.ArrowException as error:
            raise UsageError(f"{_FORMAT_HINT} ({error})") from error
        for reason, rows in invalid_rows.items():
            if len(rows):
                values = {name: column[rows[0]].as_py() for name, column in columns.items()}
                row_number = first_row_number and first_row_number + rows[0]
                raise InputError(context.source, row_number, f"{reason}: {values}")
        return self.labeller.label_batch(instances).select(LABELS.names)

    def _select_input_columns(self) -> set[str]:
        """Return the columns that determine the labels. Other columns may hold anything."""
        required = {name.partition(".")[0] for name in self.labeller.model.required_columns}
        key_columns = () if required.isdisjoint(KEY_COLUMNS) else KEY_COLUMNS
        return {*_INPUT_COLUMNS, *required, *key_columns} - {"count"}  # a weight, for training

    def label_docs(self, docs: Sequence[Any]) -> tuple[pa.RecordBatch, np.ndarray]:
        """Return the labelled verbs of the parsed `docs`, and their indices among all tokens."""
        if not all(doc.has_annotation("DEP") for doc in docs):
            raise UsageError("verbspark needs parsed text: put it after the pipeline's parser")
        sentences, settings = convert_docs(docs, "text"), self.settings
        instances = extract_instances(
            complete_sentences(sentences, settings, ReadReport()), settings
        )
        return self.labeller.label_batch(instances), sentences.find_verb_indices(instances)

    def label_texts(self, texts: Sequence[str], parser: Any) -> pa.Table:
        """Parse `texts` with `parser` and label the verbs. `document` is an index into `texts`."""
        if parser is None or isinstance(parser, str):
            parser = unparsed.load_pipeline(parser or _DEFAULT_PARSER)
        docs = list(parser.pipe(texts)) or [parser.make_doc("")]
        instances, token_indices = self.label_docs(docs)
        doc_indices = np.searchsorted(np.cumsum(list(map(len, docs))), token_indices, "right")
        schema = pa.schema([*build_instance_schema(self.settings), *LABELS])
        column_index = schema.get_field_index("document")
        instances = instances.set_column(column_index, "document", pa.array(doc_indices))
        return pa.table(instances).cast(schema)
