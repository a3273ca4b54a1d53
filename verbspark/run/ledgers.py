"""Versioned state in `_verbspark/ledgers/NAME`, which outlives the stages that wrote it.

Replacing a stage deletes its manifest and files before the new ones exist, so state that a kill
must not lose cannot be part of a stage. A version is one file, `NUMBER-DIGEST`. It is written as
pending, and becomes current when it is renamed or when the manifest of the stage NAME names it.
"""

import hashlib
import json
from typing import Any, NamedTuple

import pyarrow as pa

from verbspark.base.errors import DamagedFileError
from verbspark.runtime.checksums import CHECKSUM_MISMATCH
from verbspark.runtime.storage import Directory
from verbspark.runtime.store import METADATA_DIRECTORY, StageWriter, Store

_ROOT = f"{METADATA_DIRECTORY}/ledgers"
_PENDING, _COMMITTED = ".pending", ".arrow"
_ADVICE = "write to a new directory, which has new ids and settings"


class LedgerContent(NamedTuple):
    metadata: dict[str, Any]  # JSON values
    table: pa.Table = pa.table({})


def list_ledgers(store: Store) -> list[str]:
    """Return the names of the ledgers in `store`, including those without a current version."""
    entries = (store.directory / _ROOT).list_files()
    return sorted({entry.name.partition("/")[0] for entry in entries})


def get_ledger_version(store: Store, name: str) -> str | None:
    """Return the current version of the ledger `name`, or None if there is none."""
    file_name = _find_current_file(store, name)
    return file_name and file_name.partition(".")[0]


def read_ledger(store: Store, name: str) -> LedgerContent | None:
    """Return the current content of the ledger `name`, or None if there is none."""
    if not (file_name := _find_current_file(store, name)):
        return None
    directory = _get_directory(store, name)
    data = directory.read_bytes(file_name)
    if _hash_content(data) not in file_name:
        raise DamagedFileError(f"{directory}/{file_name}", CHECKSUM_MISMATCH, _ADVICE)
    table = pa.ipc.open_stream(data).read_all()
    return LedgerContent(
        json.loads(table.schema.metadata[b"json"]), table.replace_schema_metadata()
    )


def write_ledger(store: Store, name: str, content: LedgerContent) -> None:
    """Atomically replace the ledger `name` by `content`. The caller holds the lock of `store`."""
    _keep_version(store, name, _write_pending(store, name, content))


def stage_ledger(store: Store, stage: str, content: LedgerContent, writer: StageWriter) -> None:
    """Make `content` the ledger `stage` if and when `writer` commits the stage of that name."""
    writer.metadata["ledger"] = _write_pending(store, stage, content)


def compact_ledger(store: Store, name: str) -> None:
    """Delete every version of the ledger `name` except the current one."""
    with store.acquire_lock():
        _keep_version(store, name, get_ledger_version(store, name))


def _get_directory(store: Store, name: str) -> Directory:
    return store.directory / f"{_ROOT}/{name}"


def _hash_content(data: Any) -> str:
    # Not a CRC: the digest also identifies a version, so a collision would drop a write.
    return hashlib.sha256(data).hexdigest()[:16]


def _find_current_file(store: Store, name: str) -> str | None:
    directory = _get_directory(store, name)
    stage_version = (store.read_manifest(name) or {}).get("ledger", "")
    file_names = [
        entry.name
        for entry in directory.list_files()
        if entry.name[0].isdigit()
        and (entry.name.endswith(_COMMITTED) or entry.name == stage_version + _PENDING)
    ]
    # Of two files of one version, the pending one sorts last: it is the source of a partial move.
    file_name = max(file_names, default="")
    if file_name < stage_version:
        raise DamagedFileError(f"{directory}/{stage_version}{_COMMITTED}", "missing", _ADVICE)
    return file_name or None


def _write_pending(store: Store, name: str, content: LedgerContent) -> str:
    """Return the version that has `content`, which is the current one if nothing has changed."""
    compact_ledger(store, name)  # the current version must not depend on a manifest from here on
    table = content.table.replace_schema_metadata({"json": json.dumps(content.metadata)})
    sink, options = pa.BufferOutputStream(), pa.ipc.IpcWriteOptions(compression="zstd")
    with pa.ipc.new_stream(sink, table.schema, options=options) as stream:
        stream.write_table(table.combine_chunks())
    data = sink.getvalue()
    digest, current_version = _hash_content(data), get_ledger_version(store, name) or "0-"
    if current_version.endswith(digest):
        return current_version
    version = f"{int(current_version.partition('-')[0]) + 1:08d}-{digest}"
    _get_directory(store, name).write_bytes(version + _PENDING, data)
    return version


def _keep_version(store: Store, name: str, version: str | None) -> None:
    directory = _get_directory(store, name)
    file_names = {entry.name for entry in directory.list_files()}
    pending_name, committed_name = f"{version}{_PENDING}", f"{version}{_COMMITTED}"
    if pending_name in file_names:
        if committed_name in file_names:  # Hadoop does not rename onto an existing file
            directory.delete_path(committed_name)
        directory.move_file(pending_name, committed_name)
    for file_name in sorted(file_names - {pending_name, committed_name}):
        directory.delete_path(file_name)
