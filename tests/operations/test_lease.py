"""The lease-based lock, tested on a local directory."""

import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from verbspark.base.errors import VerbsparkError
from verbspark.runtime import lease
from verbspark.runtime.lease import acquire_lease
from verbspark.runtime.storage import LocalDirectory, LockHeldError
from verbspark.runtime.store import StageSpec, Store


def test_a_held_lease_excludes_other_jobs_until_released(tmp_path):
    directory = LocalDirectory(tmp_path)
    with acquire_lease(directory, 20) as check_lease:
        with pytest.raises(LockHeldError), acquire_lease(directory, 20):
            pass
        check_lease()
    with acquire_lease(directory, 20):
        pass
    assert directory.list_files() == []


def test_the_claim_of_a_killed_job_on_this_host_is_revoked_immediately(tmp_path):
    exited_process = subprocess.Popen([sys.executable, "-c", ""])
    exited_process.wait()
    (tmp_path / f"{lease._get_host_id()}-{exited_process.pid}-x.claim").touch()
    with acquire_lease(LocalDirectory(tmp_path), 100) as check_lease:
        check_lease()
        assert not list(tmp_path.glob("*-x.claim"))


def test_a_claim_without_heartbeats_expires_and_revocation_is_detected(tmp_path):
    directory = LocalDirectory(tmp_path)
    (tmp_path / "elsewhere-1-x.claim").touch()
    os.utime(tmp_path / "elsewhere-1-x.claim", (0, 0))
    with acquire_lease(directory, 20) as check_lease:
        (claim,) = tmp_path.glob("*.claim")
        claim.unlink()
        with pytest.raises(VerbsparkError, match="taken over"):
            check_lease()


def test_simultaneous_jobs_are_mutually_exclusive(tmp_path):
    barrier, critical_section = threading.Barrier(6), threading.Lock()

    def run_job(_):
        barrier.wait()
        try:
            with acquire_lease(LocalDirectory(tmp_path), 10):
                assert critical_section.acquire(blocking=False)
                (tmp_path / "work").write_bytes(bytes(100_000))
                critical_section.release()
                return True
        except LockHeldError:
            return False

    with ThreadPoolExecutor(6) as pool:
        assert any(list(pool.map(run_job, range(6))))


def test_a_job_that_lost_its_lease_does_not_corrupt_the_next_holders_output(tmp_path, monkeypatch):
    monkeypatch.setattr(LocalDirectory, "acquire_lock", acquire_lease)
    spec = StageSpec("table", directories=("table",), settings={})
    stalled = Store(tmp_path).write_stage(spec)
    stalled.__enter__().write_bytes("table/a", b"stalled")
    for claim in tmp_path.rglob("*.claim"):
        claim.unlink()
    with Store(tmp_path).write_stage(spec) as writer:
        writer.write_bytes("table/a", b"first")
        with pytest.raises(VerbsparkError, match="taken over"):
            stalled.__exit__(None, None, None)
        writer.write_bytes("table/b", b"second")
    assert [path.read_bytes() for path in sorted(tmp_path.glob("table/*"))] == [b"first", b"second"]


def test_a_stage_committed_after_the_check_is_not_overwritten(tmp_path):
    spec = StageSpec("table", directories=("table",), settings={})
    store = Store(tmp_path)
    assert not store.is_up_to_date(spec)
    with Store(tmp_path).write_stage(spec) as writer:
        writer.write_bytes("table/a", b"first")
    with pytest.raises(VerbsparkError, match="concurrently"), store.write_stage(spec):
        pass
    assert store.is_up_to_date(spec)
    assert (tmp_path / "table/a").read_bytes() == b"first"
