"""Instance tables that stay in memory until the learned rules are known, to be written once."""

import pyarrow as pa

MAX_BUFFERED_BYTES = 384 * 2**20  # about 1.7M instances with their text


class TableBuffer:
    """Tables by file name, of about `capacity` bytes at most. Only in-process tasks can add any."""

    def __init__(self, capacity: int = 0) -> None:
        self.tables: dict[str, pa.Table] = {}
        self._free_bytes = capacity

    def try_add(self, name: str, table: pa.Table) -> bool:
        """Keep `table` as the content of the file `name` if it fits, and return whether it did."""
        if (size := table.get_total_buffer_size()) >= self._free_bytes:
            return False
        self._free_bytes -= size
        self.tables[name] = table
        return True
