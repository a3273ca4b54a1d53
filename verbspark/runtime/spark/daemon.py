"""A lower-latency PySpark worker daemon, for a local session on the installed PySpark."""

import socket
import sys
from collections.abc import Callable
from functools import partial
from typing import Any


def _serve_without_delay(serve: Callable[..., int], connection: socket.socket, *args: Any) -> int:
    """Call `serve` with Nagle's algorithm and delayed ACKs off: they cost 40 ms per task."""
    if connection.family != socket.AF_UNIX and sys.platform == "linux":
        for option in (socket.TCP_NODELAY, socket.TCP_QUICKACK):
            connection.setsockopt(socket.IPPROTO_TCP, option, 1)
    return serve(connection, *args)


if __name__ == "__main__":
    # Spark prepends a zipped PySpark, which has no bytecode and takes a second to compile.
    sys.path = [entry for entry in sys.path if not entry.endswith(("pyspark.zip", ".jar"))]
    from pyspark import daemon

    daemon.worker = partial(_serve_without_delay, daemon.worker)
    daemon.manager()
