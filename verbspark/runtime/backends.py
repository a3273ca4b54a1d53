"""Select the engine for a master and the storage back end for a location.

The Spark back ends are imported lazily, since they import PyArrow and slow down `--help`.
"""

import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager

from verbspark.base.errors import UsageError
from verbspark.base.threads import count_cores
from verbspark.runtime.engine import Engine
from verbspark.runtime.local_jobs import MAX_THREADED_BYTES, is_small_local_job
from verbspark.runtime.locations import PathOrUri, resolve_location, to_local_path
from verbspark.runtime.storage import Directory, LocalDirectory, Location

# A parser takes this many times as long per byte as a reader, and holds the GIL.
_PARSER_COST = 100

log = logging.getLogger(__name__)


@contextmanager
def open_engine(
    master: str | None = None,
    inputs: Sequence[PathOrUri] = (),
    other_locations: Iterable[PathOrUri | None] = (),
    *,
    uses_parser: bool = False,
) -> Iterator[Engine]:
    """Yield a Spark engine on the active session or else on `master`; threads if it is "none".

    Without `master`, a job with small, local `inputs` and local `other_locations` also gets
    threads, unless Spark is configured.
    """
    max_bytes = MAX_THREADED_BYTES // (_PARSER_COST if uses_parser else 1)
    if not master and inputs and is_small_local_job(inputs, other_locations, max_bytes):
        log.info("running on threads, since the input is small; --master 'local[*]' uses Spark")
        master = "none"
    if master == "none":
        yield Engine(count_cores())
        return
    if master and "://" not in master and not master.startswith(("local", "yarn")):
        raise UsageError(f"--master must be none, local[N], yarn or a URL, not {master!r}")
    from verbspark.runtime.spark.engine import SparkEngine
    from verbspark.runtime.spark.session import open_session_scope

    with open_session_scope(master), closing(SparkEngine()) as engine:
        yield engine


def open_directory(location: Location) -> Directory:
    """Return the directory at `location`. Accessing any URI other than `file:` starts Spark."""
    if isinstance(location, Directory):
        return location
    if (path := to_local_path(location)) is not None:
        return LocalDirectory(path)
    from verbspark.runtime.spark.hadoop import HadoopDirectory

    return HadoopDirectory(resolve_location(location))
