import pyarrow.parquet as pq
import pytest


@pytest.fixture(scope="session")
def rows():
    """A function that returns a directory's Parquet rows, sorted, with `source` as a base name."""

    def read_sorted_rows(directory):
        table_rows = pq.read_table(directory).to_pylist()
        for row in table_rows:
            if "source" in row:
                row["source"] = row["source"].rpartition("/")[2]
        return sorted(table_rows, key=repr)

    return read_sorted_rows
