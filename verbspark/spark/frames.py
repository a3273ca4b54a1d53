"""`extract`, `fit` and `assign` for DataFrames, without modifying the user's session.

DataFrame-to-DataFrame operations use only `mapInArrow`, so they work over Spark Connect.
"""

import logging
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from functools import partial
from typing import Any

import pyarrow as pa
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as sql
from pyspark.sql.pandas.types import from_arrow_schema
from pyspark.sql.types import BinaryType, StringType, StructType

from verbspark.base.errors import UsageError
from verbspark.base.schemas import LABELS
from verbspark.corpus.annotator_ids import distribute_annotators
from verbspark.corpus.extraction import build_instance_schema
from verbspark.corpus.rows import CONTENT_COLUMN, SOURCE_COLUMN, extract_rows
from verbspark.corpus.settings import CorpusSettings
from verbspark.lexicon.annotator import Annotator, check_instance_columns
from verbspark.lexicon.lexicon import Lexicon
from verbspark.run.directory import Run
from verbspark.run.inheritance import get_text_setting
from verbspark.run.settings import Settings
from verbspark.runtime.backends import open_engine
from verbspark.runtime.engine import Engine
from verbspark.runtime.spark.internals import is_connect_session
from verbspark.runtime.storage import Directory, LocalDirectory, Location
from verbspark.runtime.store import METADATA_DIRECTORY
from verbspark.stages.extract import run_extract_stage
from verbspark.stages.pipeline import run_stages

_CONTENT_COLUMNS = ("content", "value", "text")
_SOURCE_COLUMNS = ("source", "path")
_ROWS_PER_FILE = 1_000_000

log = logging.getLogger(__name__)

BatchFunction = Callable[[Iterator[pa.RecordBatch]], Iterator[pa.RecordBatch]]
Paths = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]


def extract(
    corpus: DataFrame | Paths,
    out: Location | None = None,
    *,
    column: str | None = None,
    overwrite: bool = False,
    **options: Any,
) -> DataFrame:
    """Return the instances of `corpus`. `options` are settings, such as `names="keep"`.

    A DataFrame has a file's or a document's content in each row, in `column`. Paths are read into
    the run `out`, as by `verbspark extract`, which `overwrite` lets replace other instances.
    """
    if hasattr(corpus, "mapInArrow"):
        if out is not None or overwrite:
            raise UsageError(
                "extract accepts `out` and `overwrite` only with paths: for a DataFrame, pass "
                "them to fit"
            )
        # A lazy DataFrame has no table of rejections, so `max_rejected` defaults to 0.
        settings = Settings.from_sources(inherited={"max_rejected": 0}, **options)
        reading_options = {"config", *settings.corpus.to_dict()}
        if ignored_options := sorted(options.keys() - reading_options):
            log.warning("extract: pass %s to fit; no effect here", ", ".join(ignored_options))
        return _extract_rows(corpus, column, settings.corpus)
    if out is None:
        raise UsageError("extract needs `out`, the run's directory, to read a corpus from paths")
    if column is not None:
        raise UsageError("`column` is for a DataFrame: with paths, pass `text_column`")
    spark, settings = _get_session(None), Settings.from_sources(**options)
    _require_classic_session(spark, "extract from paths")
    paths: Any = [corpus] if isinstance(corpus, str | os.PathLike) else corpus
    with _open_session_engine(spark, settings) as engine:
        run = Run(out)
        settings = Settings.from_sources(inherited=get_text_setting(run), **options)
        run_extract_stage(engine, list(map(os.fspath, paths)), run, settings, overwrite=overwrite)
    return spark.read.parquet(_to_uri(run.directory / "instances"))


def fit(instances: DataFrame, out: Location, *, overwrite: bool = False, **options: Any) -> Lexicon:
    """Train the run `out` on `instances`. `options` are settings, such as `topics=200`."""
    _require_classic_session(instances.sparkSession, "fit")
    check_instance_columns(instances.columns)
    settings = Settings.from_sources(**options)  # validates them before the directory is created
    run = Run(out)
    staging_directory = run.directory / METADATA_DIRECTORY / "dataframe"
    with _open_session_engine(instances.sparkSession, settings) as engine, run.acquire_lock():
        settings = Settings.from_sources(inherited=get_text_setting(run), **options)
        if settings.corpus.limit is not None:  # otherwise it would apply to each partition
            instances = instances.limit(settings.corpus.limit)
        try:
            writer = instances.write.option("maxRecordsPerFile", _ROWS_PER_FILE)
            writer.parquet(_to_uri(staging_directory), mode="overwrite")
            entries = staging_directory.list_files()
            spark_names = [entry.name for entry in entries if entry.name.startswith("part-")]
            # Spark's file names are random, so the inputs would differ on every call.
            names = [f"dataframe-{index:05d}.parquet" for index in range(len(spark_names))]
            staging_directory.move_files(dict(zip(spark_names, names, strict=True)))
            inputs = [f"{staging_directory}/{name}" for name in names]
            run_stages(engine, inputs, run, settings, overwrite=overwrite)
        finally:
            run.directory.delete_path(f"{METADATA_DIRECTORY}/dataframe")
    return Lexicon(run, inference=settings.inference)


def assign(lexicon: Lexicon | Location, instances: DataFrame) -> DataFrame:
    """Label `instances` with `lexicon`.

    Adds the columns `model_id`, `sense`, `verb_class`, `probability`, `known_args`,
    `sense_name` and `sense_edited`.
    """
    check_instance_columns(instances.columns)
    annotator = (lexicon if isinstance(lexicon, Lexicon) else Lexicon(lexicon)).annotator
    instances = instances.drop(*LABELS.names)
    schema = StructType([*instances.schema, *from_arrow_schema(LABELS)])
    return _map_in_arrow(instances, partial(_label_batches, annotator), schema)


def create_dataframe(table: pa.Table, spark: SparkSession | None) -> DataFrame:
    """Copy `table` into the session `spark`, or into the active session if that is None."""
    return _get_session(spark).createDataFrame(table.to_pylist(), from_arrow_schema(table.schema))


def _open_session_engine(spark: SparkSession, settings: Settings) -> AbstractContextManager[Engine]:
    """Open an engine on `spark`, or on the driver's threads if the master is `none`."""
    master, session_master = settings.job.master, spark.sparkContext.master
    if master not in (None, "none", session_master):
        log.warning("master=%r has no effect: the session runs on %s", master, session_master)
    return open_engine(master if master == "none" else None)


def _map_in_arrow(frame: DataFrame, function: BatchFunction, schema: StructType) -> DataFrame:
    """Call `frame.mapInArrow`, which cannot itself resolve a column name that contains a dot."""
    names = frame.columns

    def map_batches(batches: Any) -> Iterator[pa.RecordBatch]:
        return function(batch.rename_columns(names) for batch in batches)

    return frame.toDF(*(f"_{index}" for index in range(len(names)))).mapInArrow(map_batches, schema)


def _label_batches(
    annotator: Annotator, batches: Iterator[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    for batch in filter(len, batches):
        labels = annotator.compute_labels(batch)
        yield pa.record_batch([*batch, *labels], pa.schema([*batch.schema, *LABELS]))


def _extract_rows(corpus: Any, column: str | None, settings: CorpusSettings) -> DataFrame:
    if settings.drop_repeats:
        raise UsageError("drop_repeats needs a corpus read from paths")
    schema = from_arrow_schema(build_instance_schema(settings))
    candidates = [column] if column else _CONTENT_COLUMNS
    if not column and settings.text_column != "text":  # it may instead be a key in the content
        candidates = [settings.text_column, *candidates]
    if not (column := next(filter(None, (_find_name(corpus, n) for n in candidates)), None)):
        raise UsageError(
            f"`column` must name the corpus column, one of: {', '.join(corpus.columns)}"
        )
    holds_documents = _is_document_column(corpus, column, settings)
    if holds_documents and settings.limit is not None:
        raise UsageError("`limit` counts the sentences of a file: for documents, limit the frame")

    source_names = filter(None, (_find_name(corpus, name) for name in _SOURCE_COLUMNS))
    sources = [_get_column(name).cast("string") for name in source_names]
    source = sql.coalesce(*sources, sql.concat(sql.lit("row "), sql.monotonically_increasing_id()))
    selection = [source.alias(SOURCE_COLUMN), _get_column(column).alias(CONTENT_COLUMN)]
    copied_names = {"document": settings.id_column} | {name: name for name in settings.keep}
    for output_name, name in copied_names.items():
        if name and (frame_name := _find_name(corpus, name)):
            selection.append(_get_column(frame_name).alias(output_name))
        elif name and holds_documents:
            raise UsageError(
                f"there is no column {name!r}; the columns are {', '.join(corpus.columns)}"
            )
    distribute_annotators(settings)
    read_rows = partial(extract_rows, settings, holds_documents)
    return _map_in_arrow(corpus.select(*selection), read_rows, schema)


def _is_document_column(corpus: DataFrame, column: str, settings: CorpusSettings) -> bool:
    """Return whether `column` holds text for the parser, and not files of a detected format."""
    data_type = corpus.schema[column].dataType
    if not isinstance(data_type, StringType | BinaryType):
        raise UsageError(
            f"`column` must hold text or bytes, but {column!r} is {data_type.simpleString()}"
        )
    if not settings.parser or isinstance(data_type, BinaryType):
        return False
    # `spark.read.text` puts files, or lines of JSON, in `value`.
    return settings.format in ("text", "parquet") or (
        settings.format == "auto" and column != "value"
    )


def _find_name(frame: DataFrame, name: str) -> str | None:
    """Return the column of `frame` that is `name`, in any case, or None."""
    matches = (column for column in frame.columns if column.lower() == name.lower())
    return name if name in frame.columns else next(matches, None)


def _get_column(name: str) -> Column:
    """Return the top-level column `name`, which may contain dots."""
    return sql.col("`" + name.replace("`", "``") + "`")


def _get_session(spark: SparkSession | None) -> SparkSession:
    if spark := spark or SparkSession.getActiveSession():
        return spark
    raise UsageError("there is no active Spark session: start one first")


def _require_classic_session(spark: SparkSession, operation: str) -> None:
    if is_connect_session(spark):
        raise UsageError(
            f"{operation} needs Spark's RDDs, which Spark Connect does not offer: run it on a "
            "classic cluster. Over Connect, assign works, and so does extract from a DataFrame"
        )


def _to_uri(directory: Directory) -> str:
    """Prefix a local `directory` with `file://`; otherwise Spark uses its default filesystem."""
    return f"file://{directory}" if isinstance(directory, LocalDirectory) else str(directory)
