import gzip
import random
import zlib

import pytest

from verbspark.corpus import splits
from verbspark.corpus.reading import read_instances
from verbspark.corpus.report import ReadReport
from verbspark.corpus.settings import CorpusSettings
from verbspark.demo import generate_planted_corpus
from verbspark.ingest import transport
from verbspark.ingest.input_changes import InputChange, compare_inputs
from verbspark.ingest.listing import list_corpus
from verbspark.runtime.engine import Engine
from verbspark.text_io.streams import read_file_chunks

SETTINGS = CorpusSettings()


def generate_irregular_conllu(rng):
    sentences = generate_planted_corpus(400, rng.randrange(100)).split("\n\n")[:-1]
    for index in rng.sample(range(len(sentences)), 6):
        sentences[index] = f"# newdoc id = d{index}\n{sentences[index]}"
    for index in rng.sample(range(len(sentences)), 6):
        sentences[index] = sentences[index].replace("\t4\tnsubj", "\t99\tnsubj")
    text = "".join(sentence + "\n" * rng.choice([1, 2, 2, 4]) for sentence in sentences)
    return text.replace("\n", rng.choice(["\n", "\r\n"]))


def read_rows(chunks, source, split=None):
    report = ReadReport()
    batches = read_instances(chunks, source, SETTINGS, report, split)
    return [row for batch in batches for row in batch.to_pylist()], report.rejections


def map_streams(paths, function):
    """Return, for each partition, the list of `function(stream)` for its streams."""
    dataset = transport.stream_corpus(Engine(2), list_corpus(paths), SETTINGS)
    return dataset.map_partitions(lambda _, streams: [list(map(function, streams))]).collect()


@pytest.mark.parametrize("seed", range(8))
def test_split_and_unsplit_reads_give_equal_instances_and_rejections(tmp_path, monkeypatch, seed):
    rng = random.Random(seed)
    path = tmp_path / "large.conllu"
    path.write_bytes(generate_irregular_conllu(rng).encode())
    monkeypatch.setattr(transport, "BYTES_PER_TASK", rng.randrange(3_000, 20_000))
    monkeypatch.setattr(splits, "_WINDOW_BYTES", rng.randrange(200, 3_000))
    partitions = map_streams([path], lambda stream: read_rows(stream, stream.source, stream.split))
    results = [result for partition in partitions for result in partition]
    expected_rows, expected_rejections = read_rows(read_file_chunks(path), str(path))
    assert len(partitions) > 2
    assert [row for rows, _ in results for row in rows] == expected_rows
    assert [row for _, rejections in results for row in rejections] == expected_rejections != []


def test_a_compressed_file_is_not_split(tmp_path, monkeypatch):
    path = tmp_path / "large.conllu.gz"
    path.write_bytes(gzip.compress(generate_planted_corpus(400).encode()))
    monkeypatch.setattr(transport, "BYTES_PER_TASK", 1_000)
    assert map_streams([path], b"".join) == [[path.read_bytes()]]


def test_small_files_share_partitions(tmp_path):
    for index in range(10_000):
        (tmp_path / f"{index}.conllu").touch()
    partitions = map_streams([tmp_path], lambda stream: stream.source)
    assert len(partitions) <= 4
    assert len({source for partition in partitions for source in partition}) == 10_000


def test_input_changes_are_classified_by_content(tmp_path):
    for name in ("added", "modified", "touched"):
        (tmp_path / name).write_text(name)
    entries = [
        {"source": str(tmp_path / name), "size": len(name), "stamp": "0", "crc": zlib.crc32(data)}
        for name, data in {"modified": b"MODIFIED", "removed": b"", "touched": b"touched"}.items()
    ]
    assert compare_inputs(Engine(1), entries, list_corpus([tmp_path]), SETTINGS) == {
        str(tmp_path / "added"): InputChange.ADDED,
        str(tmp_path / "modified"): InputChange.MODIFIED,
        str(tmp_path / "removed"): InputChange.REMOVED,
    }
