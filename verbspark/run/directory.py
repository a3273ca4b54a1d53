"""Read access to a run directory. `docs/tables.md` describes the layout."""

import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from verbspark.base.errors import UsageError, VerbsparkError
from verbspark.runtime.store import StageManifest, Store

if TYPE_CHECKING:
    import pyarrow as pa

EXTRACT_DIRECTORIES = ("instances", "rejected")
SENSES_DIRECTORIES = ("senses", "model", "profiles", "training_labels", "history")
# An edited run keeps the induced versions of these, and of its classes, under `INDUCED_PREFIX`.
_EDITED_DIRECTORIES = ("senses", "profiles", "training_labels")
INDUCED_PREFIX = "induced/"
EDITS_DIRECTORIES = ("edits", *(INDUCED_PREFIX + name for name in _EDITED_DIRECTORIES))
# Any other directory has the name of the stage that writes it.
_STAGES_BY_DIRECTORY = dict.fromkeys(EXTRACT_DIRECTORIES, "extract") | dict.fromkeys(
    (*SENSES_DIRECTORIES, "edits"), "senses"
)


class Run(Store):
    """The stages `extract`, `senses`, `classes`, any `classes-NAME`, and their dependents."""

    def get_extraction_rules(self) -> dict[str, Any]:
        """Return the settings with which another corpus must be read to match this run's model."""
        from verbspark.corpus.settings import EXTRACTION_RULE_SETTINGS

        manifest = self.require_stage("extract")
        settings = manifest["settings"] | {"learned": manifest.get("learned", {})}
        return {name: settings[name] for name in EXTRACTION_RULE_SETTINGS if name in settings}

    def has_text(self) -> bool:
        return bool(self.require_stage("extract")["settings"]["keep_text"])

    def has_edits(self) -> bool:
        return "edits" in (self.read_manifest("senses") or {})

    def to_induced(self) -> "Run":
        """Return this run as it would be without its edits."""
        return _InducedRun(self.directory) if self.has_edits() else self

    def resolve_table(self, table: str) -> str:
        """Return the path of `table` in `directory`, without a suffix."""
        return table

    def get_labelling_stage(self, classes: str | None = None) -> str:
        """Return the stage of the result named `classes`, or `senses` if step 2 has not run."""
        stage = get_classes_stage(classes)
        return "senses" if classes is None and self.read_manifest(stage) is None else stage

    def list_files(self, table: str) -> list[str]:
        """List the files of a finished `table`, such as `senses` or `profiles/fillers`."""
        directory = table.partition("/")[0]
        names = self.require_stage(_STAGES_BY_DIRECTORY.get(directory, directory))["files"]
        path = self.resolve_table(table)
        return [n for n in names if n.startswith(f"{path}/") or n == f"{path}.parquet"]

    def read_table(self, table: str, columns: list[str] | None = None) -> "pa.Table":
        """Read `columns` (default: all) of the files that `list_files(table)` returns."""
        import pyarrow as pa

        names = self.list_files(table)
        return pa.concat_tables(self.directory.read_table(name, columns) for name in names)

    def read_instances(self, columns: Sequence[str] | None = None) -> Iterator["pa.RecordBatch"]:
        """Read the instances on the driver. `columns` is as in `read_instance_file`."""
        from verbspark.run.instance_files import read_instance_file  # imports pyarrow

        for name in self.list_files("instances"):
            yield from read_instance_file(self.directory.open_file(name), columns)


class StaleRun(Run):
    """A run whose stale stages can still be read, to preserve their ids before --overwrite."""

    def is_stale(self, manifest: StageManifest) -> bool:
        return False

    def require_intact_stage(self, stage: str) -> StageManifest:
        manifest = self.require_stage(stage)
        for name in self.find_damaged_files(manifest):
            raise VerbsparkError(
                f"cannot keep the ids of {self}: its {name} is missing or altered. Restore it, "
                "or write to a new directory"
            )
        return manifest


class _InducedRun(Run):
    """A read-only view of an edited run."""

    def has_edits(self) -> bool:
        return False

    def read_manifest(self, stage: str) -> StageManifest | None:
        manifest = super().read_manifest(stage)
        return manifest and manifest | manifest.get("induced", {})

    def resolve_table(self, table: str) -> str:
        directory = table.partition("/")[0]
        is_edited = directory in _EDITED_DIRECTORIES or directory.startswith("classes")
        return INDUCED_PREFIX * is_edited + table


def get_classes_stage(name: str | None) -> str:
    """Return the stage and directory name of the step 2 result `name`, or of the default one."""
    if name is not None and not re.fullmatch(r"\w[\w.-]{0,99}", name):
        raise UsageError(f"--name may contain only letters, digits, '.', '-' and '_', not {name!r}")
    return "classes" if name is None else f"classes-{name}"


def get_seeds_directory(classes_stage: str) -> str:
    """Return the directory in which `classes_stage` stores its seeds."""
    return classes_stage.replace("classes", "seeds", 1)
