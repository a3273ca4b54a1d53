"""Write and load the model and the profiles of the `senses` stage."""

import pyarrow as pa
import pyarrow.compute as pc

from verbspark.run.directory import Run
from verbspark.runtime.reducers import SumReducer
from verbspark.runtime.store import StageWriter
from verbspark.senses.interface import SenseModel, SenseModelKind
from verbspark.senses.profiles import SenseProfiles
from verbspark.senses.registry import build_sense_settings, load_kind
from verbspark.senses.settings import InferenceSettings

# Small enough that a query for one verb reads few other rows.
_PROFILE_ROWS_PER_GROUP = 50_000


def get_model_kind(run: Run) -> SenseModelKind:
    """Return the kind of `run`'s sense model."""
    return load_kind(run.require_stage("senses")["settings"]["sense_model"])


def load_model(run: Run, inference: InferenceSettings | None = None) -> SenseModel:
    """Load `run`'s sense model. A sense index is a row of `RUN/senses`."""
    sense_ids = run.read_table("senses", ["sense"])["sense"]
    if run.has_edits():
        from verbspark.senses.corrections.model import EditedModel

        induced_model = load_model(run.to_induced(), inference)
        return EditedModel.from_tables(induced_model, _read_tables(run, "edits"), sense_ids)
    return get_model_kind(run).load(
        _read_tables(run, "model"),
        sense_ids,
        build_sense_settings(run.require_stage("senses")["settings"]),
        inference or InferenceSettings(),
    )


def _read_tables(run: Run, directory: str) -> dict[str, pa.Table]:
    paths = run.list_files(directory)
    names = [path.removeprefix(f"{directory}/").removesuffix(".parquet") for path in paths]
    return dict(zip(names, map(run.directory.read_table, paths), strict=True))


def write_model(writer: StageWriter, model: SenseModel, profiles: SenseProfiles) -> None:
    """Stage `model`, whose sense indices are the rows of `profiles.senses`."""
    tables = model.to_tables(profiles.senses["sense"].combine_chunks())
    for name, table in tables.items():
        writer.write_table(f"model/{name}.parquet", table)
    writer.metadata |= model.compute_metadata(tables)


def load_profiles(run: Run) -> SenseProfiles:
    """Load the profiles of `run`'s senses."""
    return SenseProfiles(*map(run.read_table, ("senses", "profiles/patterns", "profiles/fillers")))


def write_profiles(writer: StageWriter, profiles: SenseProfiles, prefix: str = "") -> None:
    """Stage `profiles`, and the total count of each filler. `prefix` precedes each path."""
    writer.write_table(f"{prefix}senses/part-00000.parquet", profiles.senses)
    writer.write_table(
        f"{prefix}profiles/patterns.parquet", profiles.patterns, _PROFILE_ROWS_PER_GROUP
    )
    writer.write_table(
        f"{prefix}profiles/fillers.parquet", profiles.fillers, _PROFILE_ROWS_PER_GROUP
    )
    totals = SumReducer(("filler",)).sum_rows(profiles.fillers.select(["filler", "count"]))
    writer.write_table(f"{prefix}profiles/totals.parquet", totals)
    instance_count = pc.sum(profiles.senses["count"]).as_py()
    writer.metadata |= {"senses": len(profiles.senses), "instances": instance_count}
