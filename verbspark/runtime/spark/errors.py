"""Carry the message of a task's error to the driver, and report a failed job without its stack."""

from collections.abc import Iterator
from contextlib import contextmanager

from verbspark.base.errors import VerbsparkError

# Delimits a user-facing message within an executor's traceback. PySpark strips whitespace, which
# includes U+001E, from a traceback's end.
_MESSAGE_DELIMITER = "<verbspark\x1emessage>"
# The first lines name the failed task, and the last ones its exception.
_HEAD_LINES, _TAIL_LINES = 10, 30


def create_task_error(error: Exception) -> RuntimeError:
    """Return the error for a task to raise, so that the driver reports the message of `error`."""
    return RuntimeError(f"{_MESSAGE_DELIMITER}{error}{_MESSAGE_DELIMITER}")


@contextmanager
def translate_spark_errors() -> Iterator[None]:
    """Reraise a job failure as `VerbsparkError`, with the task's message if it raised one."""
    from py4j.protocol import Py4JJavaError
    from pyspark.errors import PySparkException

    try:
        yield
    except (Py4JJavaError, PySparkException) as error:
        raise VerbsparkError(format_failure(str(error))) from error


def format_failure(text: str) -> str:
    """Return the message for a job that failed with the exception `text`."""
    if text.count(_MESSAGE_DELIMITER) >= 2:
        return text.split(_MESSAGE_DELIMITER)[1]
    lines = [
        line
        for line in text.splitlines()
        if line.strip() and not line.startswith(("\tat ", "\t... "))  # Java's stack frames
    ]
    if len(lines) > _HEAD_LINES + _TAIL_LINES:
        lines[_HEAD_LINES:-_TAIL_LINES] = ["..."]
    return "\n".join(["a Spark job failed:", *lines])
