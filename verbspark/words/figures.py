"""Write a Matplotlib figure to a user-specified file."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from verbspark.base.errors import UsageError, VerbsparkError, add_path_to_os_errors, import_extra
from verbspark.text_io.lines import FilePath

_IMAGE_FORMATS = ("svg", "png", "pdf")


@contextmanager
def open_figure(path: FilePath | None, *, overwrite: bool = False) -> Iterator[Any]:
    """Yield axes that are saved to `path` on exit, or None if `path` is None.

    `path` is validated on entry, and must not exist unless `overwrite` is set.
    """
    if path is None:
        yield None
        return
    file = Path(path)
    if (image_format := file.suffix[1:].lower()) not in _IMAGE_FORMATS:
        raise UsageError(f"a plot's file name must end in .svg, .png or .pdf, not {file.name!r}")
    if file.exists() and not overwrite:
        raise VerbsparkError(f"{file} exists: choose another name, or pass --overwrite")
    # Otherwise a word between dollar signs would be rendered as mathtext.
    with import_extra("matplotlib", "plots").rc_context({"text.parse_math": False}):
        figure = import_extra("matplotlib.figure", "plots").Figure(layout="constrained")
        yield figure.subplots()
        figure.savefig(image := io.BytesIO(), format=image_format)
    file.parent.mkdir(parents=True, exist_ok=True)
    with add_path_to_os_errors(file):
        file.write_bytes(image.getvalue())
