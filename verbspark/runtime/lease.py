"""A lock for storage that has consistent listings, but no locks and no atomic rename.

A job writes a claim file and then lists the claims. Of two jobs, at least one sees the other's.
"""

import hashlib
import logging
import os
import random
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from uuid import uuid4

import psutil

from verbspark.base.errors import VerbsparkError
from verbspark.runtime.storage import Directory, LockHeldError

# A lease expires after this long without a heartbeat.
LEASE_SECONDS = 60.0
_HEARTBEATS_PER_LEASE = 20
_MAX_ATTEMPTS = 4
# The heartbeat is a separate file, so that writing it never recreates a revoked claim.
_CLAIM_SUFFIX, _HEARTBEAT_SUFFIX = ".claim", ".beat"

log = logging.getLogger(__name__)


@contextmanager
def acquire_lease(
    directory: Directory, lease_seconds: float = LEASE_SECONDS
) -> Iterator[Callable[[], None]]:
    """Implement `Directory.acquire_lock` for `directory`, with a lease of `lease_seconds`."""
    holder_id = f"{_get_host_id()}-{os.getpid()}-{uuid4().hex}"
    stop_event = threading.Event()

    def send_heartbeats() -> None:
        while not stop_event.wait(lease_seconds / _HEARTBEATS_PER_LEASE):
            with suppress(OSError, VerbsparkError):  # `check_lease` detects a resulting expiry
                directory.write_bytes(holder_id + _HEARTBEAT_SUFFIX, b"")

    def check_lease() -> None:
        if holder_id + _CLAIM_SUFFIX not in (entry.name for entry in directory.list_files()):
            raise VerbsparkError(f"this job's lease on {directory} expired, and was taken over")

    heartbeat_thread = threading.Thread(target=send_heartbeats, daemon=True)
    heartbeat_thread.start()
    try:
        _write_claim(directory, holder_id, lease_seconds)
        yield check_lease
    finally:
        stop_event.set()
        heartbeat_thread.join()
        with suppress(OSError):  # an undeleted claim expires
            _delete_claim(directory, holder_id)


def _write_claim(directory: Directory, holder_id: str, lease_seconds: float) -> None:
    """Make `holder_id` the only claimant of `directory`, or raise `LockHeldError`."""
    for _ in range(_MAX_ATTEMPTS):
        directory.write_bytes(holder_id + _CLAIM_SUFFIX, b"")
        heartbeats = _read_heartbeats(directory)
        now_ns = heartbeats.pop(holder_id, None)
        if now_ns is not None and not heartbeats:
            return
        # Back off, so that two simultaneous claimants do not wait for each other.
        directory.delete_path(holder_id + _CLAIM_SUFFIX)
        for other_id, heartbeat_ns in heartbeats.items():
            # Both timestamps come from the storage's clock.
            timeout_seconds = lease_seconds - max((now_ns or heartbeat_ns) - heartbeat_ns, 0) / 1e9
            _wait_for_expiry(directory, other_id, heartbeat_ns, timeout_seconds, lease_seconds)
        time.sleep(random.random() * lease_seconds / 100)
    raise LockHeldError(directory)


def _wait_for_expiry(
    directory: Directory,
    holder_id: str,
    heartbeat_ns: int,
    timeout_seconds: float,
    lease_seconds: float,
) -> None:
    """Wait up to `timeout_seconds` for the lease of `holder_id` to expire, and delete its claim.

    Raise `LockHeldError` on a heartbeat later than `heartbeat_ns`.
    """
    host_id, pid, _ = holder_id.split("-")
    deadline = time.monotonic() + timeout_seconds
    is_remote = host_id != _get_host_id()
    if is_remote and timeout_seconds > 0:
        log.info("%s is locked; waiting up to %.0f s for a heartbeat", directory, timeout_seconds)
    while time.monotonic() < deadline and (is_remote or _is_running(int(pid))):
        time.sleep(lease_seconds / _HEARTBEATS_PER_LEASE / 10)
        latest_ns = _read_heartbeats(directory).get(holder_id)
        if latest_ns is None:
            return
        if latest_ns > heartbeat_ns:
            raise LockHeldError(directory)
    _delete_claim(directory, holder_id)


def _read_heartbeats(directory: Directory) -> dict[str, int]:
    """Return the time of each claimant's last write, in nanoseconds, by holder id."""
    times = {entry.name: entry.modified_ns for entry in directory.list_files()}
    ids = [name.removesuffix(_CLAIM_SUFFIX) for name in times if name.endswith(_CLAIM_SUFFIX)]
    return {
        holder_id: max(
            times[holder_id + _CLAIM_SUFFIX], times.get(holder_id + _HEARTBEAT_SUFFIX, 0)
        )
        for holder_id in ids
    }


def _delete_claim(directory: Directory, holder_id: str) -> None:
    directory.delete_path(holder_id + _CLAIM_SUFFIX)
    directory.delete_path(holder_id + _HEARTBEAT_SUFFIX)


def _get_host_id() -> str:
    """Return a digest of the host name and PID namespace: containers may share a host name."""
    namespace = Path("/proc/self/ns/pid")
    identity = socket.gethostname(), namespace.stat().st_ino if namespace.exists() else 0
    return hashlib.sha256(repr(identity).encode()).hexdigest()[:12]


def _is_running(pid: int) -> bool:
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
