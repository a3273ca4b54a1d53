"""Decide whether a job without a master is faster on threads than on a new local Spark session."""

import glob
import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from importlib.util import find_spec
from itertools import accumulate
from pathlib import Path

from verbspark.runtime.locations import PathOrUri, to_local_path

# Above this, Spark's worker processes and its shuffle files are worth its start-up.
MAX_THREADED_BYTES = 256 * 2**20
_OPEN_COST_BYTES = 2**16
# Set by spark-submit, or by a user who has configured Spark.
_SPARK_VARIABLES = {"PYSPARK_GATEWAY_PORT", "PYSPARK_SUBMIT_ARGS", "SPARK_HOME", "SPARK_CONF_DIR"}
_SPARK_VARIABLES |= {"MASTER", "SPARK_REMOTE", "SPARK_CONNECT_MODE_ENABLED"}


def is_small_local_job(
    inputs: Sequence[PathOrUri], other_locations: Iterable[PathOrUri | None], max_bytes: int
) -> bool:
    """Return whether Spark is not configured, all locations are local, and `inputs` are small."""
    locations = [*inputs, *filter(None, other_locations)]
    if _is_spark_configured() or None in map(to_local_path, locations):
        return False
    costs = (size + _OPEN_COST_BYTES for pattern in inputs for size in _iterate_sizes(pattern))
    return all(total <= max_bytes for total in accumulate(costs))


def _is_spark_configured() -> bool:
    if _SPARK_VARIABLES & os.environ.keys():
        return True
    if sys.modules.get("pyspark"):
        from verbspark.runtime.spark.internals import get_active_context

        if get_active_context() is not None:
            return True
    spec = find_spec("pyspark")
    return bool(
        spec and Path(str(spec.origin)).with_name("conf").joinpath("spark-defaults.conf").exists()
    )


def _iterate_sizes(pattern: PathOrUri) -> Iterator[int]:
    """Yield the size of each file that `pattern` names, or of each entry below it."""
    path = str(to_local_path(pattern))
    for match in [path] if Path(path).exists() else glob.iglob(path, recursive=True):  # noqa: PTH207
        paths = (Path(p, n) for p, ds, fs in os.walk(match, followlinks=True) for n in ds + fs)
        for entry in paths if Path(match).is_dir() else [Path(match)]:
            yield entry.stat().st_size if entry.is_file() else 0
