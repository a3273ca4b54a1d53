"""Get or start the Spark session. A session that verbspark did not start is never stopped."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from verbspark.base.errors import VerbsparkError, import_extra
from verbspark.base.threads import count_cores
from verbspark.runtime.spark.internals import get_active_context, launch_jvm, stop_context

# Applied only to keys that the user's configuration does not set.
_DEFAULTS = {
    "spark.app.name": "verbspark",
    "spark.ui.showConsoleProgress": "false",
    "spark.python.worker.faulthandler.enabled": "true",
    # The driver collects one sparse count matrix, which can exceed Spark's default of 1 GB.
    "spark.driver.maxResultSize": "0",
}
_LOCAL_DEFAULTS = {
    "spark.ui.enabled": "false",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.driver.host": "127.0.0.1",
}
# Environment variables that put PySpark in Spark Connect mode.
_CONNECT_VARIABLES = {"SPARK_REMOTE", "SPARK_CONNECT_MODE_ENABLED"}
_HEAP_MIB_PER_CORE = 384  # a task's shard and rows, and their copies in a shuffle
_QUIET_LOGGING = Path(__file__).with_name("quiet.properties")

_master: str | None = None
_owned_context: Any = None


def is_local_master(master: str) -> bool:
    """Return whether `master` is `local` or `local[...]`."""
    return master.partition("[")[0] == "local"


@contextmanager
def open_session_scope(master: str | None) -> Iterator[None]:
    """Use `master` for a SparkContext started within the block, and stop that one on exit."""
    global _master, _owned_context
    outer_state = _master, _owned_context
    _master = master or _master
    try:
        yield
    finally:
        if _owned_context is not outer_state[1]:
            stop_context(_owned_context)
        _master, _owned_context = outer_state


def get_task_context() -> Any:
    """Return the TaskContext in a Spark task, or else None, without importing PySpark."""
    return sys.modules["pyspark"].TaskContext.get() if "pyspark" in sys.modules else None


def get_spark_context() -> Any:
    """Return the active SparkContext, starting one if there is none."""
    global _owned_context
    pyspark = import_extra("pyspark", "spark")
    if get_active_context() is None:
        if _CONNECT_VARIABLES & os.environ.keys() or (_master or "").startswith("sc://"):
            raise VerbsparkError(
                "this job needs Spark's RDDs, which Spark Connect does not offer. Run it on a "
                "classic cluster, or with --master none; over Connect, only labelling a "
                "DataFrame works (docs/cluster.md)"
            )
        if get_task_context():
            raise VerbsparkError("a Spark task cannot open a URI: give a path that executors mount")
        if "PYSPARK_GATEWAY_PORT" not in os.environ:  # not under spark-submit
            os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
        _owned_context = pyspark.SparkContext(conf=_launch_and_configure(pyspark))
    return get_active_context()


def get_spark_session() -> Any:
    """Return the SparkSession, which takes seconds longer to start than the context."""
    from pyspark.sql import SparkSession

    context = get_spark_context()
    return SparkSession.getActiveSession() or SparkSession(context)


def _launch_and_configure(pyspark: Any) -> Any:
    launch_conf = pyspark.SparkConf(loadDefaults=False)
    # Spark treats a JVM launched from Python as a shell, and would draw a second progress bar.
    launch_conf.set("spark.ui.showConsoleProgress", "false")
    if _master:
        launch_conf.setMaster(_master)
    if not {"SPARK_HOME", "SPARK_CONF_DIR", "PYSPARK_SUBMIT_ARGS"} & os.environ.keys():
        options = f"-Dlog4j2.configurationFile={_QUIET_LOGGING.as_uri()}"
        if is_local_master(_master or "local"):
            # This JVM only forwards bytes. Its C2 compiler would compete with Python for cores.
            options += " -XX:TieredStopAtLevel=1"
            heap_mib = max(3072, _HEAP_MIB_PER_CORE * count_cores())
            launch_conf.set("spark.driver.memory", f"{heap_mib}m")
            if os.environ.get("PYSPARK_PYTHON") == sys.executable:
                launch_conf.set("spark.python.daemon.module", "verbspark.runtime.spark.daemon")
        launch_conf.set("spark.driver.defaultJavaOptions", options)
    try:
        launch_jvm(launch_conf)
    except RuntimeError as error:
        raise VerbsparkError(
            f"Spark could not start ({error}). It needs Java 17 or later, on the PATH or at "
            "JAVA_HOME; --master none works without it"
        ) from error
    conf = pyspark.SparkConf()  # now holds spark-submit's options and spark-defaults.conf
    if _master:
        conf.setMaster(_master)
    is_local = is_local_master(conf.get("spark.master", "local"))
    for key, value in (_DEFAULTS | (_LOCAL_DEFAULTS if is_local else {})).items():
        conf.setIfMissing(key, value)
    return conf
