"""Query the packages, task slots and memory limits of the cluster's executors."""

import re
from collections.abc import Callable
from typing import Any

from verbspark.base.errors import VerbsparkError
from verbspark.runtime.spark.internals import get_jvm
from verbspark.runtime.spark.session import is_local_master

_INSTALL_HINT = (
    "Ship the archive that `make dist` builds with --archives, or install the driver's "
    "packages on every executor (docs/cluster.md)"
)


def _create_version_probe() -> Callable[[Any], dict[str, str]]:
    """Return a closure that lists package versions. It is pickled by value, without verbspark."""

    def probe_versions(_: Any) -> dict[str, str]:
        import hashlib
        import importlib.resources
        import importlib.util

        def read_sources(directory: Any) -> list[bytes]:
            items = sorted(directory.iterdir(), key=lambda item: item.name)
            texts = [item.read_bytes() for item in items if item.name.endswith(".py")]
            return texts + [text for item in items if item.is_dir() for text in read_sources(item)]

        versions = {}
        for name in ("numpy", "scipy", "pyarrow", "numba", "isal", "verbspark"):
            try:
                version = importlib.import_module(name).__version__
            except Exception as error:
                versions[name] = f"missing ({error})"
                continue
            if name == "verbspark":  # an archive that was not rebuilt has the same version
                digest = hashlib.sha256(b"".join(read_sources(importlib.resources.files(name))))
                versions[name] = f"{version} (code {digest.hexdigest()[:8]})"
            else:
                versions[name] = ".".join(version.split(".")[:2])
        for name in ("lemminflect", "psutil", "sklearn", "tqdm"):
            versions[name] = "installed" if importlib.util.find_spec(name) else "missing"
        # PyArrow imports pandas if there is one, and fails if it was built for another NumPy.
        try:
            if importlib.util.find_spec("pandas"):
                importlib.import_module("pandas")
            versions["pandas"] = "usable or absent"
        except Exception as error:
            versions["pandas"] = f"broken ({error})"
        return versions

    return probe_versions


def check_packages(context: Any) -> None:
    """Raise `VerbsparkError` if package versions differ between the driver and an executor."""
    probe_versions, task_count = _create_version_probe(), context.defaultParallelism
    driver_versions = probe_versions(None)
    probe_results = context.parallelize(range(task_count), task_count).map(probe_versions).collect()
    mismatches = {
        f"{name} is {version} there, and {driver_versions[name]} on the driver"
        for executor_versions in probe_results
        for name, version in executor_versions.items()
        if version != driver_versions[name] or version.startswith("broken")
    }
    if mismatches:
        raise VerbsparkError(
            f"an executor's packages differ: {'; '.join(sorted(mismatches))}. {_INSTALL_HINT}"
        )


def count_task_slots(context: Any) -> int:
    """Return the number of concurrent tasks in `context`, at the limit of dynamic allocation."""
    conf = context.getConf()
    max_executors = conf.get("spark.dynamicAllocation.maxExecutors", None)
    if (
        is_local_master(context.master)
        or max_executors is None
        or conf.contains("spark.default.parallelism")
    ):
        return context.defaultParallelism
    return max(
        min(int(max_executors) * _count_slots_per_executor(conf), 1024), context.defaultParallelism
    )


def get_python_memory_limit(context: Any) -> tuple[float, str] | None:
    """Return a Python task's memory limit in bytes in `context`, and its setting, if any."""
    conf = context.getConf()
    parse_bytes = get_jvm(context).org.apache.spark.network.util.JavaUtils.byteStringAsBytes

    def get_bytes(key: str, default: str = "0") -> int:
        text = conf.get(key, default)
        return parse_bytes(text + "m" if re.fullmatch(r"\d+", text) else text)

    if python_bytes := get_bytes("spark.executor.pyspark.memory"):
        return python_bytes / _count_slots_per_executor(conf), "spark.executor.pyspark.memory"
    if not context.master.startswith(("yarn", "k8s")):
        return None  # only containers are killed for off-heap memory use
    default_factor = 0.1 if context.master.startswith("yarn") else 0.4
    factor = float(conf.get("spark.executor.memoryOverheadFactor", str(default_factor)))
    heap = get_bytes("spark.executor.memory", "1g")
    overhead = get_bytes("spark.executor.memoryOverhead") or max(factor * heap, 384 * 2**20)
    # Python can also use the JVM's unused heap, so the hard limit is the sum.
    return (heap + overhead) / _count_slots_per_executor(conf), "spark.executor.memoryOverhead"


def _count_slots_per_executor(conf: Any) -> int:
    cores, task_cpus = (
        float(conf.get(f"spark.{key}", "1")) for key in ("executor.cores", "task.cpus")
    )
    return max(int(cores / task_cpus), 1)
