import gzip
from itertools import combinations

import numpy as np
import pytest
from scipy import sparse
from sklearn.metrics import mutual_info_score

from verbspark.text_io import streams
from verbspark.words.brown import brown_merges, compute_bit_strings, compute_mutual_information
from verbspark.words.paths import read_paths


def generate_corpus(seed, word_count, length):
    """Bigram and word counts of Zipfian text in which 40% of tokens depend on the previous one."""
    rng = np.random.default_rng(seed)
    text = np.append(np.arange(word_count), rng.zipf(1.3, length) % word_count)
    successors = rng.integers(word_count, size=word_count)
    for index in word_count + 1 + np.flatnonzero(rng.random(length - 1) < 0.4):
        text[index] = successors[text[index - 1]]
    text = np.argsort(np.argsort(-np.bincount(text), kind="stable"))[text]
    bigrams = np.zeros((word_count, word_count), np.int64)
    np.add.at(bigrams, (text[:-1], text[1:]), 1)
    return text, bigrams, np.bincount(text)


def compute_objective(groups, bigrams, counts):
    membership = np.array([np.isin(np.arange(len(counts)), group) for group in groups], float)
    cells, sizes = membership @ bigrams @ membership.T, membership @ counts
    is_nonzero = cells > 0
    return (cells[is_nonzero] * np.log((cells / np.outer(sizes, sizes))[is_nonzero])).sum()


def merge_groups(groups, a, b):
    return {k: v + groups[b] if k == a else v for k, v in groups.items() if k != b}


@pytest.mark.parametrize("seed", range(24))
def test_every_merge_is_optimal_by_brute_force(seed):
    word_count, clusters = 8 + seed, (1, 3, 6, 9)[seed % 4]
    _, bigrams, counts = generate_corpus(seed, word_count, (40, 400, 4000)[seed % 3])
    if seed % 5 == 0:  # beyond _LOG_TABLE_SIZE
        bigrams, counts = bigrams * 10**5, counts * 10**5
    groups = {word: [word] for word in range(min(clusters, word_count))}
    for step, (target, source) in enumerate(
        brown_merges(sparse.csr_array(bigrams), counts, clusters)
    ):
        if clusters + step < word_count:
            groups[clusters + step] = [clusters + step]
        max_objective = max(
            compute_objective(merge_groups(groups, a, b).values(), bigrams, counts)
            for a, b in combinations(groups, 2)
        )
        groups = merge_groups(groups, target, source)
        assert compute_objective(groups.values(), bigrams, counts) == pytest.approx(
            max_objective, rel=1e-11
        )
    assert sorted(groups[0]) == list(range(word_count))


def test_bit_strings_are_the_leaves_of_a_full_tree():
    text, bigrams, counts = generate_corpus(0, 200, 5000)
    bits = compute_bit_strings(brown_merges(sparse.csr_array(bigrams), counts, 17), 17)
    leaves = set(bits)
    assert len(leaves) == 17
    assert sum(2.0 ** -len(leaf) for leaf in leaves) == 1
    labels = np.unique(bits, return_inverse=True)[1]
    assert compute_mutual_information(sparse.csr_array(bigrams), labels) == pytest.approx(
        mutual_info_score(labels[text[:-1]], labels[text[1:]]) / np.log(2)
    )


WORD_CLASSES = [["the", "a"], ["cat", "dog", "hen"], ["sees", "naïvely_bites"], [".", "!"]]


@pytest.fixture
def text():
    rng = np.random.default_rng(0)
    return "".join(
        " ".join(rng.choice(word_class) for word_class in WORD_CLASSES) + "\n" for _ in range(300)
    )


def run_brown(cli, directory, data, *options, name="in.txt"):
    directory.mkdir(exist_ok=True)
    (directory / name).write_bytes(data)
    out = directory / "out"
    return cli("words", "brown", directory / name, "--out", out, "--master", "none", *options)


def test_planted_classes_are_recovered_with_their_counts(cli, tmp_path, text):
    assert run_brown(cli, tmp_path, text.encode(), "--clusters", "4")[0] == 0
    rows = read_paths(tmp_path / "out").to_pylist()
    clusters = {frozenset(r["word"] for r in rows if r["bits"] == row["bits"]) for row in rows}
    assert clusters == set(map(frozenset, WORD_CLASSES))
    assert all(row["count"] == text.split().count(row["word"]) for row in rows)


def test_paths_are_independent_of_file_format_and_block_size(cli, tmp_path, text, monkeypatch):
    parsed = "".join(
        "".join(
            f"{i}\t{w}\t{w}\tX\tX\t_\t{i - 1}\tdep\t_\t_\n" for i, w in enumerate(line.split(), 1)
        )
        + "\n"
        for line in text.splitlines()
    )
    variants = [
        text.encode(),
        text.replace("\n", " \r\n\r\n").replace(" ", "\t").encode("utf-8-sig"),
        gzip.compress(text.replace("\n", " ").encode()),
        parsed.encode(),
    ]
    results = set()
    for index, data in enumerate(variants):
        assert run_brown(cli, tmp_path / str(index), data, "--clusters", "6")[0] == 0
        results.add((tmp_path / str(index) / "out/paths").read_bytes())
        monkeypatch.setattr(streams, "HEAD_BYTES", 256)
    assert len(results) == 1


def test_foreign_files_are_never_overwritten(cli, tmp_path, text):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/paths").write_text("user data")
    status, _, err = run_brown(cli, tmp_path, text.encode(), "--overwrite")
    assert (status, (tmp_path / "out/paths").read_text()) == (1, "user data")
    assert "in the way" in err


@pytest.mark.parametrize(("data", "message"), [(b"", "no word"), (b"a b\nc \xff d\n", "in.txt:2")])
def test_invalid_text_is_reported(cli, tmp_path, data, message):
    status, _, err = run_brown(cli, tmp_path, data)
    assert status == 1
    assert message in err


@pytest.mark.parametrize("data", [b"one", b"one two", b"one one one"])
def test_fewer_words_than_clusters(cli, tmp_path, data):
    assert run_brown(cli, tmp_path, data)[0] == 0
    assert len(set(read_paths(tmp_path / "out")["bits"].to_pylist())) == len(set(data.split()))


def test_only_the_words_of_a_vertical_file_are_clustered(cli, tmp_path):
    (path := tmp_path / "in.txt").write_text("Owls\tNNS\towl\nhunt\tVVP\thunt\n#\tSYM\t#\n" * 3)
    options = ("--clusters", 2, "--min-count", 1, "--master", "none")
    assert cli("words", "brown", path, "--out", tmp_path / "out", *options).status == 0
    lines = (tmp_path / "out" / "paths").read_text().splitlines()
    assert sorted(line.split("\t")[1] for line in lines) == ["#", "Owls", "hunt"]
