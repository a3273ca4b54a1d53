"""A standalone Spark cluster on loopback, and the processes of other test servers."""

import json
import os
import socket
import subprocess
import time
import venv
from contextlib import suppress
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import psutil
import pyspark
import pytest

CHECKOUT = Path(__file__).parents[2]
DIST = CHECKOUT / os.environ.get("VERBSPARK_DIST", "dist")
INSTALLED_SPARK = Path(pyspark.__file__).parent
JVM_OPTIONS = "-XX:TieredStopAtLevel=1"  # these jobs end before C2 compilation would pay off
TIMEOUT_SECONDS = 1200
_CONF = {
    "spark.archives": f"{DIST}/environment.tar.gz#environment",
    "spark.driver.extraJavaOptions": JVM_OPTIONS,
    "spark.driver.host": "127.0.0.1",
    "spark.driver.memory": "1g",
    "spark.dynamicAllocation.initialExecutors": 1,
    "spark.dynamicAllocation.maxExecutors": 2,
    "spark.executor.cores": 1,
    "spark.executor.extraJavaOptions": JVM_OPTIONS,
    "spark.executor.memory": "1g",
    "spark.ui.enabled": "false",
}


class Cluster:
    """A master and two workers of one core, until `stack` closes. Its Python has no packages.

    `env` applies to all its processes, and `conf` to all jobs, over conf/standalone.conf.
    """

    def __init__(self, directory, stack, spark_home, *, env=None, conf=None):
        self.directory, self.stack, self.spark_home = directory, stack, spark_home
        self.conf, self.completed_jobs = _CONF | (conf or {}), set()
        (directory / "driver").mkdir()
        venv.create(directory / "python")
        self.env = {n: os.environ[n] for n in ("PATH", "JAVA_HOME") if n in os.environ} | {
            "SPARK_HOME": str(spark_home),
            "SPARK_LOCAL_IP": "127.0.0.1",
            "SPARK_LOCAL_DIRS": str(directory / "scratch"),
            "SPARK_DAEMON_JAVA_OPTS": JVM_OPTIONS,
            "SPARK_MASTER_OPTS": "-Dspark.master.rest.enabled=false",
            "PYSPARK_PYTHON": str(directory / "python/bin/python"),
            **(env or {}),
        }
        port, ui_port = find_free_port(), find_free_port()
        self.url, state_url = f"spark://127.0.0.1:{port}", f"http://127.0.0.1:{ui_port}/json/"
        self._start_daemon("master", "master.Master", "--port", port, "--webui-port", ui_port)
        wait_until(lambda: read_url(state_url), directory / "master.log")
        for name in ("worker-1", "worker-2"):
            resources = ("--cores", 1, "--memory", "2g", "--work-dir", directory / name)
            self._start_daemon(name, "worker.Worker", *resources, "--webui-port", 0, self.url)
        wait_until(lambda: json.loads(read_url(state_url))["aliveworkers"] == 2, directory)

    def start_job(self, job, *args, conf=None, env=None):
        """Return the spark-submit process of jobs/`job`.py. Its `stdout` has both streams."""
        options = [f"--conf={key}={value}" for key, value in (self.conf | (conf or {})).items()]
        command = [
            self.spark_home / "bin/spark-submit",
            *("--properties-file", CHECKOUT / "conf/standalone.conf", "--master", self.url),
            *options,
            CHECKOUT / f"jobs/{job}.py",
            *args,
        ]
        process = psutil.Popen(
            list(map(str, command)),
            env=self.env | {"PYTHONPATH": str(DIST / "environment")} | (env or {}),
            cwd=self.directory / "driver",
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        self.stack.callback(kill_process_tree, process)
        return process

    def submit_job(self, job, *args, **options):
        return wait_for_job(self.start_job(job, *args, **options))

    def run_job(self, job, *args, **options):
        result = self.submit_job(job, *args, **options)
        assert result.returncode == 0, result.stdout[-6000:]
        self.completed_jobs.add(job)
        return result

    def _start_daemon(self, name, class_name, *args):
        command = [self.spark_home / "bin/spark-class", f"org.apache.spark.deploy.{class_name}"]
        command += ["--host", "127.0.0.1", *args]
        start_server(self.stack, command, self.env, self.directory / f"{name}.log")


def wait_for_job(process):
    output, _ = process.communicate(timeout=TIMEOUT_SECONDS)
    return subprocess.CompletedProcess(process.args, process.wait(), output)


def start_server(stack, command, env, log_path):
    """Run `command` in the directory of `log_path`, until `stack` closes."""
    log = stack.enter_context(log_path.open("w"))
    process = psutil.Popen(
        list(map(str, command)), env=env, cwd=log_path.parent, stdout=log, stderr=log
    )
    stack.callback(kill_process_tree, process)
    return process


def kill_process_tree(process):
    if process.poll() is None:
        for member in [process, *process.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                member.kill()
    process.wait()


def wait_until(condition, log_path):
    for _ in range(600):
        with suppress(OSError, ValueError):
            if condition():
                return
        time.sleep(0.5)
    pytest.fail(f"a server did not start: see {log_path}")


def read_url(url):
    with build_opener(ProxyHandler({})).open(url) as response:
        return response.read().decode()


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]
