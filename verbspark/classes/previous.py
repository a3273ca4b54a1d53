"""The classes from which step 2 continues, so that a sense moves only on clear evidence."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from verbspark.arrays.strings import encode_sorted


class PreviousClasses(NamedTuple):
    labels: np.ndarray  # (senses,) indices of `class_ids`; -1 for a new sense
    class_ids: list[str]
    metadata: Mapping[str, Any]  # of their `InducedClasses`

    @classmethod
    def from_table(cls, table: pa.Table, metadata: Mapping[str, Any]) -> "PreviousClasses | None":
        """Return None if most instances of `table` (`schemas.CLASSES`) have a null class."""
        labels, class_ids = encode_sorted(table["verb_class"])
        if np.average(labels >= 0, weights=table["count"].to_numpy()) < 0.5:
            return None
        return cls(labels, class_ids.to_pylist(), metadata)
