"""User errors, which the command line reports as a message without a traceback."""

import importlib
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType


class VerbsparkError(Exception):
    """An error whose message names its cause. Exit status 1."""


class UsageError(VerbsparkError):
    """An unknown setting, an invalid value or conflicting options. Exit status 2."""


class InputError(VerbsparkError):
    """An error in an input file, formatted as `source:line: reason`."""

    def __init__(self, source: object, line: int | None, reason: str) -> None:
        super().__init__(str(source), line, reason)
        self.source, self.line, self.reason = str(source), line, reason

    def __str__(self) -> str:
        location = self.source if self.line is None else f"{self.source}:{self.line}"
        return f"{location}: {self.reason}"


class DamagedFileError(VerbsparkError):
    """The stored file `path` differs from what was written, as `reason` describes."""

    def __init__(self, path: str, reason: str, alternative: str = "recompute its stage") -> None:
        super().__init__(path, reason, alternative)

    def __str__(self) -> str:
        path, reason, alternative = self.args
        return f"{path}: damaged ({reason}): restore it from a backup, or {alternative}"


@contextmanager
def add_path_to_os_errors(path: object) -> Iterator[None]:
    """Make an `OSError` name `path`. Python names no file in errors from `read` or `write`."""
    try:
        yield
    except OSError as error:
        if error.errno is not None and error.filename is None:
            error.filename = str(path)
        raise


def import_extra(module: str, extra: str) -> ModuleType:
    """Import the optional `module`, or raise an error that names the `extra` to install."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise VerbsparkError(
            f"this needs {error.name}, which is not installed: install verbspark's '{extra}' "
            f"extra (in its checkout: pip install '.[{extra}]')"
        ) from error
