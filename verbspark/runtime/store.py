"""A directory of stages. Each is committed atomically, by a manifest that is written last."""

import hashlib
import json
import logging
import posixpath
import time
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import KW_ONLY, dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any
from uuid import uuid4

from isal.isal_zlib import crc32

from verbspark import __version__
from verbspark.base.errors import DamagedFileError, VerbsparkError
from verbspark.base.options import format_flag
from verbspark.runtime.backends import open_directory
from verbspark.runtime.checksums import CHECKSUM_MISMATCH
from verbspark.runtime.storage import Directory, LocalDirectory, Location, serialize_parquet

FORMAT_VERSION = 1
# Parquet readers skip names that start with an underscore.
METADATA_DIRECTORY = "_verbspark"
# Exists in a table's directory during a commit. It is invalid Parquet, so that readers fail.
BARRIER_FILE = "UNFINISHED.parquet"
# Prevents a staged file from matching a reader's `**/*.parquet`.
STAGING_SUFFIX = ".draft"
_PARQUET_SUFFIXES = (".parquet", ".pq")
_CHUNK_BYTES = 8 * 2**20

log = logging.getLogger(__name__)

StageManifest = dict[str, Any]


@dataclass(frozen=True)
class StageSpec:
    """The outputs and inputs of a stage."""

    name: str
    _: KW_ONLY
    directories: Sequence[str]  # that it writes; "" is the store's root
    settings: dict[str, Any]
    # The values of the settings that a manifest lacks because an earlier release wrote it.
    defaults: dict[str, Any] = field(default_factory=dict)
    dependencies: Sequence[str] = ()  # the stages that it reads
    fingerprint: Any = None  # a JSON value that identifies its other inputs
    # Describes how those inputs differ from the ones in a stored manifest.
    find_changes: Callable[[StageManifest], list[str]] | None = None
    overwrite: bool = False  # whether it may replace a finished stage that differs


@dataclass
class StageWriter:
    """Writes the files of a stage to a staging directory, where they remain until the commit."""

    key: str  # a digest of the stage's name, settings and inputs
    directory: Directory
    scratch_directory: Directory  # persists after a failed attempt, for checkpoints
    metadata: dict[str, Any] = field(default_factory=dict)  # added to the manifest
    # CRC-32 by file name. The Parquet files that tasks write have only their internal checksums.
    checksums: dict[str, int] = field(default_factory=dict)

    def write_bytes(self, name: str, data: Any) -> None:
        """Stage `data` as the file `name`, relative to the store's root."""
        self.checksums[name] = crc32(data)
        self.directory.write_bytes(name + STAGING_SUFFIX, data)

    def write_chunks(self, name: str, chunks: Iterable[bytes]) -> None:
        """As `write_bytes`, for the concatenation of `chunks`."""

        def update_checksum(chunk: bytes) -> bytes:
            self.checksums[name] = crc32(chunk, self.checksums[name])
            return chunk

        self.checksums[name] = 0
        self.directory.write_chunks(name + STAGING_SUFFIX, map(update_checksum, chunks))

    def write_table(self, name: str, table: Any, rows_per_group: int | None = None) -> None:
        """Stage `table` as the Parquet file `name`, with row groups of `rows_per_group`."""
        self.write_bytes(name, serialize_parquet(table, rows_per_group))


class Store:
    """The stages at `location`, each with a manifest of its settings, files and metadata."""

    def __init__(self, location: Location) -> None:
        self.directory = open_directory(location)
        if isinstance(self.directory, LocalDirectory):
            for path in filter(Path.is_file, (self.directory.path, *self.directory.path.parents)):
                raise VerbsparkError(f"{path} is a file, but must be a directory")
        self._metadata_directory = self.directory / METADATA_DIRECTORY
        self._check_lock: Callable[[], None] | None = None

    def __str__(self) -> str:
        return str(self.directory)

    def read_manifest(self, stage: str) -> StageManifest | None:
        """Return the manifest of `stage`, even if stale, or None if it is not finished."""
        manifest = self._metadata_directory.read_json(f"stages/{stage}.json")
        if manifest and manifest["format"] > FORMAT_VERSION:
            raise VerbsparkError(
                f"{self} was written by verbspark {manifest['version']} in format "
                f"{manifest['format']}, and this release reads up to format {FORMAT_VERSION}: "
                "upgrade it"
            )
        return manifest

    def read_manifests(self) -> dict[str, StageManifest]:
        """Return the manifests of the finished stages by name, oldest first."""
        entries = (self._metadata_directory / "stages").list_files()
        names = [entry.name.removesuffix(".json") for entry in entries]
        manifests = [(name, manifest) for name in names if (manifest := self.read_manifest(name))]
        return dict(sorted(manifests, key=lambda item: item[1]["finished"]))

    def list_unfinished_stages(self) -> dict[str, int]:
        """Return the checkpointed sweep count of each stage that is pending or incomplete."""
        work_directory = self._metadata_directory / "work"
        sweep_counts: dict[str, int] = {}
        for entry in work_directory.list_files():
            stage, sweep_count = entry.name.partition("/")[0], 0
            if entry.name.endswith("/checkpoint.json"):
                sweep_count = (work_directory.read_json(entry.name) or {}).get("sweeps", 0)
            sweep_counts[stage] = max(sweep_counts.get(stage, 0), sweep_count)
        return sweep_counts

    def list_output_files(self) -> dict[str, str]:
        """Return the stage that wrote each file, by name, including those of a partial commit."""
        work_directory = self._metadata_directory / "work"
        names_by_stage = {
            stage: work_directory.read_json(f"{stage}/moving.json") or []
            for stage in self.list_unfinished_stages()
        }
        for stage, manifest in self.read_manifests().items():
            names_by_stage[stage] = [*names_by_stage.get(stage, []), *manifest["files"]]
        return {name: stage for stage, names in names_by_stage.items() for name in names}

    def find_damaged_files(self, manifest: StageManifest, *, read_all: bool = False) -> list[str]:
        """Return the files in `manifest` that are missing, or have another size or checksum.

        The driver reads Hadoop storage slowly, so checksums there are verified only if `read_all`.
        """
        sizes = self.directory.read_file_sizes(set(map(posixpath.dirname, manifest["files"])))
        read_all = read_all or isinstance(self.directory, LocalDirectory)
        return [
            name
            for name, size in manifest["files"].items()
            if sizes.get(name) != size or (read_all and not self._is_intact(manifest, name))
        ]

    def read_file(self, manifest: StageManifest, name: str) -> bytes:
        """Return the file `name` of `manifest`, verified against any checksum recorded there."""
        data = self.directory.read_bytes(name)
        if manifest.get("checksums", {}).get(name) not in (None, crc32(data)):
            raise DamagedFileError(f"{self}/{name}", CHECKSUM_MISMATCH)
        return data

    def is_stale(self, manifest: StageManifest) -> bool:
        """Return whether a direct or transitive dependency of `manifest` has been replaced."""
        for stage, key in manifest["after"].items():
            dependency = self.read_manifest(stage)
            if not dependency or dependency["key"] != key or self.is_stale(dependency):
                return True
        return False

    def has_stage(self, stage: str) -> bool:
        """Return whether `stage` is finished and not stale."""
        manifest = self.read_manifest(stage)
        return manifest is not None and not self.is_stale(manifest)

    def require_stage(self, stage: str) -> StageManifest:
        """Return the manifest of `stage`. Raise `VerbsparkError` if it is unfinished or stale."""
        manifest = self.read_manifest(stage)
        if manifest is None and not self.read_manifests():
            raise VerbsparkError(f"{self} holds no finished stage of a verbspark run")
        if manifest is None:
            raise VerbsparkError(f"{self} has no finished '{stage}' stage: run that first")
        if self.is_stale(manifest):
            raise VerbsparkError(
                f"'{stage}' in {self} depends on a stage that has since been replaced: "
                "run it again with --overwrite"
            )
        return manifest

    @contextmanager
    def acquire_lock(self) -> Iterator[None]:
        """Exclude other jobs from writing to the store. The lock is reentrant."""
        if self._check_lock:
            yield
            return
        with (self._metadata_directory / "locks").acquire_lock() as self._check_lock:
            try:
                yield
            finally:
                self._check_lock = None

    def is_up_to_date(self, spec: StageSpec) -> bool:
        """Return whether the stage is finished with the settings and inputs of `spec`.

        Raise `VerbsparkError` if it is finished with others, unless `spec.overwrite` is set.
        """
        self._read_dependency_keys(spec)
        if not self.read_manifest(spec.name):
            return False
        with self.acquire_lock():
            if not (manifest := self.read_manifest(spec.name)):
                return False
            differences = self._find_differences(spec, manifest)
            if not differences:
                log.info("%s: already done in %s; nothing to do", spec.name, self)
                self._metadata_directory.delete_path(f"work/{spec.name}")
            elif not spec.overwrite:
                raise self._create_conflict_error(spec, differences)
            return not differences

    @contextmanager
    def write_stage(self, spec: StageSpec) -> Iterator[StageWriter]:
        """Yield a writer for the stage of `spec`, and commit its files if the block succeeds.

        Callers test `is_up_to_date` first.
        """
        self._read_dependency_keys(spec)  # before the lock creates a mistyped directory
        with self.acquire_lock():
            dependency_keys = self._read_dependency_keys(spec)
            old_manifest = self.read_manifest(spec.name)
            if old_manifest and not spec.overwrite:
                raise self._create_conflict_error(spec, ["another job wrote it concurrently"])
            work_directory = self._metadata_directory / "work" / spec.name
            owned_files = set(old_manifest["files"] if old_manifest else [])
            owned_files.update(work_directory.read_json("moving.json") or [])
            self._reject_foreign_files(spec.directories, owned_files)
            work_directory.delete_path("drafts")
            work_directory.write_bytes("begun", b"")
            inputs = [spec.name, spec.settings, dependency_keys, spec.fingerprint]
            key = compute_digest([FORMAT_VERSION, __version__, *inputs])
            staging_name = f"drafts/{uuid4().hex}"
            writer = StageWriter(key, work_directory / staging_name, work_directory / "scratch")
            start_time = time.monotonic()
            try:
                yield writer
                file_sizes = self._commit_files(spec, writer, owned_files)
            except BaseException:
                with suppress(Exception):  # the original error takes precedence
                    # If this job lost the lock, `drafts` also has another job's staged files.
                    work_directory.delete_path(staging_name)
                raise
            manifest = {
                "format": FORMAT_VERSION,
                "version": __version__,
                "key": key,
                "after": dependency_keys,
                "settings": spec.settings,
                **writer.metadata,
                "files": file_sizes,
                "checksums": dict(sorted(writer.checksums.items())),
                "seconds": round(time.monotonic() - start_time, 3),
                "finished": datetime.now(UTC).isoformat(timespec="milliseconds"),
            }
            self._metadata_directory.write_json(f"stages/{spec.name}.json", manifest)
            self._metadata_directory.delete_path(f"work/{spec.name}")
            log.info("%s: finished in %.1f s", spec.name, manifest["seconds"])

    def mark_pending(self, stages: Iterable[str]) -> None:
        """List as unfinished those of `stages` that have no manifest, before they start."""
        for stage in stages:
            if not self.read_manifest(stage):
                self._metadata_directory.write_bytes(f"work/{stage}/pending", b"")

    def discard_if_stale(self, stage: str) -> None:
        """If `stage` is stale, delete its manifest and exactly the files listed there."""
        with self.acquire_lock():
            if (manifest := self.read_manifest(stage)) and self.is_stale(manifest):
                self.directory.delete_paths(manifest["files"])
                # Deleted last, so that a retry can still identify the stage's files.
                self._metadata_directory.delete_path(f"stages/{stage}.json")
                log.info("%s: removed, since it depends on a replaced stage", stage)

    def _read_dependency_keys(self, spec: StageSpec) -> dict[str, str]:
        return {stage: self.require_stage(stage)["key"] for stage in spec.dependencies}

    def _find_differences(self, spec: StageSpec, manifest: StageManifest) -> list[str]:
        stored_settings = spec.defaults | manifest["settings"]
        differences = [
            f"{format_flag(name)} was {stored_settings[name]!r} and is now {value!r}"
            for name, value in spec.settings.items()
            if stored_settings.get(name, value) != value
        ]
        if manifest["after"] != self._read_dependency_keys(spec):
            differences.append("a stage that it depends on has been replaced")
        differences += spec.find_changes(manifest) if spec.find_changes else []
        # --overwrite must repair any damage, and so reads every file of a stage that it would keep.
        damaged_files = self.find_damaged_files(
            manifest, read_all=spec.overwrite and not differences
        )
        return [f"its file {name} is missing or altered" for name in damaged_files] + differences

    def _is_intact(self, manifest: StageManifest, name: str) -> bool:
        from verbspark.runtime.parquet_files import check_parquet_file

        with self.directory.open_unverified(name) as file:
            if (expected_crc := manifest.get("checksums", {}).get(name)) is not None:
                crc = 0
                while chunk := file.read(_CHUNK_BYTES):
                    crc = crc32(chunk, crc)
                return crc == expected_crc
            try:
                if name.endswith(_PARQUET_SUFFIXES):
                    check_parquet_file(file, name)
            except DamagedFileError:
                return False
        return True

    def _create_conflict_error(self, spec: StageSpec, differences: list[str]) -> VerbsparkError:
        return VerbsparkError(
            f"'{spec.name}' in {self} is finished, but {'; '.join(differences[:8])}. Write to "
            "a new directory, or pass --overwrite to replace it"
        )

    def _reject_foreign_files(
        self, directories: Sequence[str], owned_files: set[str], new_files: Container[str] = ()
    ) -> None:
        """Raise on a file outside `owned_files`, unless it is hidden and not in `new_files`."""
        for name in self.directory.read_file_sizes(directories):
            is_hidden = any(part[0] in "._" for part in name.split("/"))
            if name not in owned_files and (name in new_files or not is_hidden):
                raise VerbsparkError(
                    f"{self}/{name} is in the way, and verbspark did not write it for this "
                    "stage: move it, or choose another directory"
                )

    def _commit_files(
        self, spec: StageSpec, writer: StageWriter, old_files: set[str]
    ) -> dict[str, int]:
        """Replace `old_files` by the files staged in `writer`, and return their sizes by name."""
        file_sizes = {
            entry.name.removesuffix(STAGING_SUFFIX): entry.size
            for entry in writer.directory.list_files()
            if entry.name.endswith(STAGING_SUFFIX)
        }
        self._reject_foreign_files(spec.directories, old_files, file_sizes)
        barriers = [posixpath.join(directory, BARRIER_FILE) for directory in spec.directories]
        assert self._check_lock
        self._check_lock()
        # Journal every output path, so that a retry can distinguish partial output from user files.
        work_directory = self._metadata_directory / "work" / spec.name
        work_directory.write_json("moving.json", sorted({*old_files, *file_sizes, *barriers}))
        self._metadata_directory.delete_path(f"stages/{spec.name}.json")
        for barrier in barriers:
            self.directory.write_bytes(barrier, b"verbspark has not committed this directory.\n")
        self.directory.delete_paths(old_files.difference(barriers))
        staging_path = str(writer.directory).removeprefix(str(self.directory)).lstrip("/")
        self.directory.move_files({f"{staging_path}/{n}{STAGING_SUFFIX}": n for n in file_sizes})
        self.directory.delete_paths(barriers)
        self._check_lock()
        return file_sizes


def compute_digest(value: Any) -> str:
    """Return a 16-character hash of the JSON-serialisable `value`."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]
