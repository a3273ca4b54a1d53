"""An HDFS NameNode and DataNode, and a MinIO server, on loopback."""

import os
import re
from collections import Counter

from tests.operations.standalone import (
    CHECKOUT,
    JVM_OPTIONS,
    find_free_port,
    read_url,
    start_server,
    wait_until,
)

TOOLS = CHECKOUT / os.environ.get("VERBSPARK_TOOLS", ".tools")
JAVA_8_HOME = TOOLS / "java-8"
_DUMMY_KEY = "dummy-key"
_LOG4J_PROPERTIES = """
log4j.rootLogger=INFO,console
log4j.appender.console=org.apache.log4j.ConsoleAppender
log4j.appender.console.layout=org.apache.log4j.SimpleLayout
"""


class HdfsServer:
    def __init__(self, directory, stack):
        self.root = f"hdfs://127.0.0.1:{find_free_port()}"
        self.client_properties = {"fs.defaultFS": self.root, "dfs.replication": 1}
        addresses = ["namenode.http-address", "datanode.address"]
        addresses += ["datanode.ipc.address", "datanode.http.address"]
        properties = {f"dfs.{name}": "127.0.0.1:0" for name in addresses} | {
            "hadoop.tmp.dir": directory / "data",
            "dfs.webhdfs.enabled": "false",
            "dfs.namenode.safemode.extension": 0,
            "dfs.datanode.hostname": "127.0.0.1",
            "dfs.namenode.datanode.registration.ip-hostname-check": "false",
        }
        write_hadoop_configuration(directory / "hdfs-site.xml", self.client_properties | properties)
        (directory / "log4j.properties").write_text(_LOG4J_PROPERTIES)
        for name in ("hdfs", "datanode", "static"):
            (directory / "webapps" / name).mkdir(parents=True)

        def start_node(name, class_name, *args):
            class_path = f"{directory}:{TOOLS}/hadoop/*"
            command = [JAVA_8_HOME / "bin/java", JVM_OPTIONS, "-cp", class_path]
            command += [f"org.apache.hadoop.hdfs.server.{class_name}", *args]
            return start_server(stack, command, {"PATH": os.defpath}, directory / f"{name}.log")

        assert start_node("format", "namenode.NameNode", "-format").wait() == 0, directory
        start_node("namenode", "namenode.NameNode")
        start_node("datanode", "datanode.DataNode")
        self._log_path = directory / "namenode.log"
        wait_until(lambda: "processReport" in self._log_path.read_text(), self._log_path)

    def count_requests(self):
        """Return the number of operations of each kind in the NameNode's audit log."""
        return Counter(re.findall(r"\tcmd=(\w+)", self._log_path.read_text()))


class S3Server:
    root = "s3a://bucket"

    def __init__(self, directory, stack):
        address = f"127.0.0.1:{find_free_port()}"
        self._url = f"http://{address}"
        options = {
            "endpoint": self._url,
            "endpoint.region": "us-east-1",
            "path.style.access": "true",
            "connection.ssl.enabled": "false",
            # The default providers would also ask the instance metadata service.
            "aws.credentials.provider": "org.apache.hadoop.fs.s3a.SimpleAWSCredentialsProvider",
            "access.key": _DUMMY_KEY,
            "secret.key": _DUMMY_KEY,
            # This connector cannot parse the units in the defaults of a later Hadoop.
            "connection.timeout": 200_000,
            "connection.establish.timeout": 30_000,
            "threads.keepalivetime": 60,
            "multipart.purge.age": 86_400,
            "buffer.dir": directory / "buffers",
        }
        self.client_properties = {f"fs.s3a.{name}": value for name, value in options.items()}
        env = {
            "HOME": str(directory),
            "MINIO_UPDATE": "off",
            "MINIO_BROWSER": "off",
            "MINIO_ROOT_USER": _DUMMY_KEY,
            "MINIO_ROOT_PASSWORD": _DUMMY_KEY,
            "MINIO_PROMETHEUS_AUTH_TYPE": "public",
        }
        command = [TOOLS / "minio/bin/minio", "server", "--address", address, directory / "data"]
        start_server(stack, command, env, directory / "minio.log")
        wait_until(lambda: read_url(f"{self._url}/minio/health/cluster") == "", directory)
        (directory / "data/bucket").mkdir()

    def count_requests(self):
        """Return the number of S3 requests of each kind that the server has answered."""
        metrics = read_url(f"{self._url}/minio/metrics/v3/api/requests")
        matches = re.findall(r'(?m)^minio_api_requests_total\{name="(\w+)".* (\S+)$', metrics)
        return Counter({name: int(float(count)) for name, count in matches})


def write_hadoop_configuration(path, properties):
    elements = (
        f"<property><name>{name}</name><value>{value}</value></property>\n"
        for name, value in properties.items()
    )
    path.write_text(f"<configuration>\n{''.join(elements)}</configuration>\n")
