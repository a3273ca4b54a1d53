"""The jobs on real HDFS and S3 servers, and on older clusters: `make storage-test`."""

import gzip
import os
import re
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import psutil
import pyarrow.parquet as pq
import pytest

from tests.corpus.samples import build_conllu
from tests.operations.standalone import (
    CHECKOUT,
    DIST,
    INSTALLED_SPARK,
    TIMEOUT_SECONDS,
    Cluster,
    kill_process_tree,
    wait_for_job,
)
from tests.operations.storage_servers import (
    JAVA_8_HOME,
    TOOLS,
    HdfsServer,
    S3Server,
    write_hadoop_configuration,
)
from verbspark.corpus.settings import CorpusSettings
from verbspark.demo import generate_planted_corpus
from verbspark.ingest import transport
from verbspark.ingest.listing import list_corpus
from verbspark.runtime.backends import open_directory, open_engine
from verbspark.runtime.external_files import fetch_local_path
from verbspark.runtime.locations import resolve_location
from verbspark.runtime.spark import hadoop
from verbspark.runtime.spark.session import get_spark_context, open_session_scope
from verbspark.runtime.store import StageSpec, Store

pytestmark = [
    pytest.mark.spark,
    pytest.mark.slow,
    pytest.mark.skipif("VERBSPARK_TOOLS" not in os.environ, reason="run by `make storage-test`"),
]

SETTINGS = """
topics = 12
sweeps = 6
sweeps_per_round = 2
shards = 2
min_verb_count = 3
names = "type"
"""
TABLES = ("instances", "senses", "classes")
# As if verbspark were installed on every machine, so that Numba compiles once for all jobs.
INSTALLED_CONF = {
    "spark.archives": "",
    "spark.executorEnv.PYTHONPATH": DIST / "environment",
    "spark.dynamicAllocation.maxExecutors": 1,
}
OLD_PYTHON_ENV = {"PYSPARK_PYTHON": str(TOOLS / "old-packages/bin/python")}


@pytest.fixture(scope="module")
def stack():
    with ExitStack() as stack:
        yield stack


@pytest.fixture(scope="module")
def servers(tmp_path_factory, stack):
    return {
        "hdfs": HdfsServer(tmp_path_factory.mktemp("hdfs"), stack),
        "s3a": S3Server(tmp_path_factory.mktemp("s3a"), stack),
    }


@pytest.fixture(scope="module")
def hadoop_env(tmp_path_factory, servers, stack):
    """The environment of a client of `servers`. This process gets a local session with it."""
    directory = tmp_path_factory.mktemp("hadoop-conf")
    properties = servers["hdfs"].client_properties | servers["s3a"].client_properties
    write_hadoop_configuration(directory / "core-site.xml", properties)
    env = {"HADOOP_CONF_DIR": str(directory), "SPARK_DIST_CLASSPATH": f"{TOOLS}/s3a/*"}
    patch = stack.enter_context(pytest.MonkeyPatch.context())
    for name, value in (env | {"SPARK_LOCAL_IP": "127.0.0.1"}).items():
        patch.setenv(name, value)
    stack.enter_context(open_session_scope("local[1]"))
    get_spark_context()
    return env


@pytest.fixture(scope="module")
def cluster(tmp_path_factory, stack, hadoop_env):
    directory = tmp_path_factory.mktemp("cluster")
    return Cluster(directory, stack, INSTALLED_SPARK, env=hadoop_env, conf=INSTALLED_CONF)


@pytest.fixture(params=["hdfs", "s3a"])
def server(request, servers, hadoop_env):
    return servers[request.param]


@pytest.fixture(scope="module")
def local(tmp_path_factory):
    """A directory with the `inputs`, and the expected output of the jobs without Spark."""
    directory = tmp_path_factory.mktemp("local")
    inputs = directory / "inputs"
    named_sentence = build_conllu(
        "She/she/PRON/2/nsubj runs/run/VERB/0/root Lisbon/Lisbon/PROPN/2/obj"
    )
    for name, text in {
        "corpus/1/a.conllu": generate_planted_corpus(300, 1),
        "corpus/1/x/y/b.conllu": generate_planted_corpus(300, 2) + named_sentence,
        "corpus/2/c.conllu": generate_planted_corpus(300, 3),
        "settings.toml": SETTINGS,
        "seeds.tsv": "verb\tclass\nrun\tseeded\n",
        "names.iob2": "She O\nruns O\nLisbon B-LOC\n\n" * 20,
    }.items():
        open_directory(inputs).write_bytes(name, text.encode())
    no_spark = ("--master", "none")
    run_verbspark("names", "train", inputs / "names.iob2", "--out", inputs / "tagger")
    run_verbspark("run", *build_first_arguments(inputs, directory), *no_spark)
    run_verbspark("run", *build_second_arguments(inputs, directory), *no_spark)
    run_verbspark("assign", *build_assign_arguments(inputs, directory), *no_spark)
    assert "<location>" in str(pq.read_table(directory / "runs/1/instances")["args"].to_pylist())
    return directory


def run_verbspark(*args):
    """Run the code of `make dist`, which leaves Numba's cache for the cluster's jobs."""
    command = [DIST / "python/bin/python", "-m", "verbspark", *args]
    env = {"PYTHONPATH": str(DIST / "environment")}
    result = subprocess.run(command, env=env, cwd=DIST, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


def build_first_arguments(inputs, root):
    return [
        f"{inputs}/corpus/1/**/*.conllu",
        *("--out", f"{root}/runs/1", "--from", f"{root}/runs", "--checkpoint-seconds", "0"),
        *("--config", f"{inputs}/settings.toml", "--name-tagger", f"{inputs}/tagger"),
        *("--seeds", f"{inputs}/seeds.tsv"),
    ]


def build_second_arguments(inputs, root):
    gold = ("--gold", f"{inputs}/corpus/2/*.conllu", "--min-instances", "2")
    return [f"{inputs}/corpus", "--out", f"{root}/runs/2", "--from", f"{root}/runs", *gold]


def build_assign_arguments(inputs, root):
    return [f"{root}/runs/2", f"{inputs}/corpus", "--out", f"{root}/labels"]


def upload_inputs(local, root):
    source, target = open_directory(local / "inputs"), open_directory(f"{root}/inputs")
    for entry in source.list_files():
        target.write_bytes(entry.name, source.read_bytes(entry.name))
    return f"{root}/inputs"


def assert_equal_tables(rows, root, local, names):
    def read_rows(directory):
        # A model's id is a digest of, among others, the locations of its inputs.
        return [row | {"model_id": None} for row in rows(fetch_local_path(directory))]

    for name in names:
        assert read_rows(f"{root}/{name}") == read_rows(local / name) != [], name


def run_and_count_requests(cluster, server, job, *args):
    """Return the job's output, and the number of requests up to the commit of each stage.

    Those of `classes` count towards `report`, which overlaps it.
    """
    lines, counts, previous_total = [], {}, server.count_requests().total()
    process = cluster.start_job(job, *args)
    for line in process.stdout:
        lines.append(line)
        if match := re.match(r"(extract|senses|report|assign): finished in", line):
            total = server.count_requests().total()
            counts[match[1]], previous_total = total - previous_total, total
    assert process.wait() == 0, "".join(lines)[-6000:]
    return "".join(lines), counts


def test_all_names_of_the_namenode_are_one_filesystem(servers, hadoop_env):
    root = servers["hdfs"].root
    for seed, name in enumerate(["a.conllu", "run/b.conllu"]):
        open_directory("hdfs:///nested").write_bytes(
            name, generate_planted_corpus(5, seed).encode()
        )
    for prefix in (root.replace("127.0.0.1", "localhost"), root, "hdfs://", "hdfs:"):
        assert resolve_location(f"{prefix}/nested/") == f"{root}/nested"
        files = list_corpus([f"{root}/nested"], open_directory(f"{prefix}/nested/run"))
        assert [file.source for file in files] == [f"{root}/nested/a.conllu"]


def test_the_root_of_a_filesystem_is_a_directory(server):
    open_directory(server.root).write_bytes("top.conllu", generate_planted_corpus(5).encode())
    assert open_directory(f"{server.root}/").list_children()["top.conllu"].size
    sources = [file.source for file in list_corpus([f"{server.root}/*.conllu"])]
    assert sources == [f"{server.root}/top.conllu"]


def test_a_file_is_replaced_by_a_move(server):
    directory = open_directory(f"{server.root}/moves")
    for value in (1, 2):
        directory.write_json("a/value.json", value)
    with pytest.raises(FileNotFoundError):
        directory.move_file("missing", "a/value.json")
    assert directory.read_json("a/value.json") == 2
    assert [entry.name for entry in directory.list_files()] == ["a/value.json"]


def test_large_files_are_streamed_exactly(server, monkeypatch):
    monkeypatch.setattr(transport, "BYTES_PER_TASK", 20_000)
    directory = open_directory(f"{server.root}/large")
    name = "a b.conllu" if isinstance(server, HdfsServer) else "12:00/a b:1.conllu"
    files = {name: generate_planted_corpus(200).encode(), "b.gz": gzip.compress(os.urandom(50_000))}
    for name, data in files.items():
        directory.write_bytes(name, data)
    with open_engine() as engine:
        streams = transport.stream_corpus(engine, list_corpus([str(directory)]), CorpusSettings())
        splits = streams.map_partitions(
            lambda _, streams: [(s.source, s.split_index, b"".join(s)) for s in streams]
        ).collect()
    assert len(splits) > len(files)
    for name, data in files.items():
        assert b"".join(s[2] for s in sorted(splits) if s[0] == f"{directory}/{name}") == data


def test_a_commit_is_parallel_and_makes_few_requests_per_file(server, monkeypatch, capsys):
    def count_commit_requests(file_count):
        store = Store(f"{server.root}/commit-{file_count}")
        with store.write_stage(StageSpec("stage", directories=["table"], settings={})) as writer:
            for index in range(file_count):
                writer.write_bytes(f"table/{index}", b"data")
            previous_total = server.count_requests().total()
        request_count = server.count_requests().total() - previous_total
        assert len((store.directory / "table").list_files()) == file_count
        return request_count

    def wait_for_another_move(uri):
        if re.search(r"/commit-\d+/table/[01]$", uri):
            barrier.wait(TIMEOUT_SECONDS / 10)  # breaks if files are moved one at a time
        return create_hadoop_path(uri)

    barrier, create_hadoop_path = threading.Barrier(2), hadoop.create_hadoop_path
    monkeypatch.setattr(hadoop, "create_hadoop_path", wait_for_another_move)
    requests_per_file = (count_commit_requests(42) - count_commit_requests(2)) / 40
    with capsys.disabled():
        print(f"\n{server.root}: {requests_per_file:.1f} requests to commit each file")
    assert 0 < requests_per_file < {HdfsServer: 2, S3Server: 12}[type(server)]


def test_the_jobs_give_the_tables_of_a_local_run(cluster, server, local, rows, capsys):
    # HDFS itself allows no colon in a name.
    root = "hdfs:///jobs" if isinstance(server, HdfsServer) else f"{server.root}/2020-01-01T12:00"
    inputs = upload_inputs(local, root)
    arguments, first_run = build_first_arguments(inputs, root), Store(f"{root}/runs/1")

    process = cluster.start_job("run", *arguments)
    reader = threading.Thread(target=(lines := []).extend, args=[process.stdout])
    reader.start()
    checkpoint = first_run.directory / "_verbspark/work/senses/scratch"
    while not any(entry.name.endswith("checkpoint.json") for entry in checkpoint.list_files()):
        assert process.poll() is None, "".join(lines)[-6000:]
        time.sleep(0.3)
    kill_process_tree(process)
    result = cluster.submit_job("status", first_run, "--check")
    assert result.returncode == 1
    assert "senses: unfinished, with a checkpoint" in result.stdout

    processes = [cluster.start_job("run", *arguments) for _ in range(2)]
    with ThreadPoolExecutor(2) as pool:
        winner, loser = sorted(pool.map(wait_for_job, processes), key=lambda r: r.returncode)
    assert (winner.returncode, loser.returncode) == (0, 1), winner.stdout[-6000:]
    assert "resuming" in winner.stdout
    assert "another job is writing here" in loser.stdout
    assert_equal_tables(rows, root, local, [f"runs/1/{table}" for table in TABLES])

    arguments = build_second_arguments(inputs, root)
    output, counts = run_and_count_requests(cluster, server, "run", *arguments)
    assert f"2 files unchanged since {first_run}" in output
    assert "mPU" in output
    arguments = build_assign_arguments(inputs, root)
    counts |= run_and_count_requests(cluster, server, "assign", *arguments)[1]
    with capsys.disabled():
        print(f"\n{server.root}: requests by stage: {counts}")
    assert_equal_tables(rows, root, local, ["labels", *(f"runs/2/{table}" for table in TABLES)])
    cluster.run_job("status", f"{root}/runs/2", "--check")
    assert not list((cluster.directory / "driver").iterdir())


def test_spark_3_5_on_java_8_beside_older_packages(tmp_path, hadoop_env, local, rows):
    env = hadoop_env | OLD_PYTHON_ENV | {"JAVA_HOME": str(JAVA_8_HOME)}
    inputs = upload_inputs(local, root := "hdfs:///java-8")
    with ExitStack() as stack:
        spark_home = TOOLS / "spark-3.5/pyspark"
        cluster = Cluster(tmp_path, stack, spark_home, env=env, conf=INSTALLED_CONF)
        output = cluster.run_job("run", *build_first_arguments(inputs, root)).stdout
    assert "Running Spark version 3.5" in output
    assert "Java version 1.8" in output
    assert_equal_tables(rows, root, local, [f"runs/1/{table}" for table in TABLES])


def test_the_archive_hides_an_old_pandas_and_the_check_names_one(cluster, local, tmp_path):
    arguments = ("extract", local / "inputs/corpus/2", "--out", tmp_path / "run")
    (without_pandas := tmp_path / "environment").mkdir()
    for path in (DIST / "environment").iterdir():
        if not path.name.startswith("pandas"):
            (without_pandas / path.name).symlink_to(path)
    conf = {"spark.executorEnv.PYTHONPATH": without_pandas}
    result = cluster.submit_job(*arguments, conf=conf, env=OLD_PYTHON_ENV)
    assert result.returncode == 1
    assert "pandas is broken (numpy.dtype size changed" in result.stdout
    conf = {
        "spark.archives": f"{DIST}/environment.tar.gz#environment",
        "spark.executorEnv.PYTHONPATH": "environment",
    }
    cluster.run_job(*arguments, conf=conf, env=OLD_PYTHON_ENV)
    assert pq.read_table(tmp_path / "run/instances").num_rows == 300


def test_the_airflow_dag_runs_on_a_cluster_with_python_3_10(cluster, local, tmp_path):
    checkout, inputs = tmp_path / "checkout", upload_inputs(local, "hdfs:///airflow")
    conf = cluster.conf | {"spark.executorEnv.PYTHONPATH": "environment"}
    del conf["spark.archives"]  # the DAG must replace the relative path in standalone.conf
    properties = (CHECKOUT / "conf/standalone.conf").read_text()
    properties += "".join(f"{key} {value}\n" for key, value in conf.items())
    open_directory(checkout).write_bytes("conf/standalone.conf", properties.encode())
    (checkout / "dist").symlink_to(DIST)
    (checkout / "jobs").symlink_to(CHECKOUT / "jobs")
    dag = (CHECKOUT / "conf/airflow_dag.py").read_text()
    for name, value in {
        "CHECKOUT": checkout,
        "CLUSTER": "standalone",
        "CORPUS": f"{inputs}/corpus",
        "RUNS": "hdfs:///airflow/runs",
    }.items():
        dag = re.sub(rf"(?m)^{name} = .*", f'{name} = "{value}"', dag)
    # A retry would wait five minutes.
    open_directory(tmp_path).write_bytes("dags/dag.py", dag.replace("retries=3,", "").encode())
    env = cluster.env | {
        "PATH": f"{cluster.spark_home}/bin:{cluster.env['PATH']}",
        "PYSPARK_PYTHON": str(TOOLS / "python-3.10/bin/python"),
        "AIRFLOW_HOME": str(tmp_path),
        "AIRFLOW__CORE__LOAD_EXAMPLES": "false",
        "AIRFLOW_CONN_SPARK_DEFAULT": f'{{"conn_type": "spark", "host": "{cluster.url}"}}',
    }
    for args in (["db", "migrate"], ["dags", "test", "verbspark"]):
        result = subprocess.run(
            [TOOLS / "airflow/bin/airflow", *args],
            env=env,
            cwd=tmp_path,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=TIMEOUT_SECONDS,
        )
        (tmp_path / "airflow.log").write_text(result.stdout)
        assert result.returncode == 0, result.stdout[-6000:]
    assert "no earlier finished run" in result.stdout
    assert "report: finished, " in result.stdout  # from `status`
    (name,) = open_directory("hdfs:///airflow/runs").list_children()
    assert Store(f"hdfs:///airflow/runs/{name}").require_stage("extract")["instances"] == 901


def test_every_server_listens_on_loopback_only(cluster):
    addresses = {
        connection.laddr.ip.removeprefix("::ffff:")
        for process in psutil.Process().children(recursive=True)
        for connection in process.net_connections()
        if connection.status == psutil.CONN_LISTEN
    }
    assert addresses - {"::1"} == {"127.0.0.1"}
