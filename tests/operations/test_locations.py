"""URIs, globs and the messages of failed jobs, without Spark."""

import glob
import random

import pytest

from verbspark.base.errors import InputError, UsageError
from verbspark.runtime.globs import match_glob
from verbspark.runtime.locations import is_within, iterate_ancestors, to_local_path
from verbspark.runtime.spark.errors import create_task_error, format_failure
from verbspark.runtime.storage import LocalDirectory


@pytest.mark.parametrize(
    ("location", "expected_path"),
    [
        ("corpus/a.conllu", "corpus/a.conllu"),
        ("2020-01-01T12:00/a", "2020-01-01T12:00/a"),
        ("runs/a:/b", "runs/a:/b"),
        ("file:///corpus/part-?.conllu", "/corpus/part-?.conllu"),
        ("file:/corpus/#1;a", "/corpus/#1;a"),
        ("FILE://localhost/my%20corpus", "/my corpus"),
        ("hdfs:///corpus", None),
        ("s3a://bucket", None),
    ],
)
def test_only_paths_and_file_uris_are_local(location, expected_path):
    assert to_local_path(location) == expected_path


def test_a_file_uri_with_two_slashes_does_not_lose_its_first_directory():
    with pytest.raises(UsageError, match="names the host 'data'"):
        to_local_path("file://data/corpus")


def test_containment_ignores_spelling(tmp_path):
    (tmp_path / "run").mkdir()
    (tmp_path / "link").symlink_to("run")
    for directory in ("run", "run/", "link", "other/../run"):
        assert is_within(tmp_path / "run/a", f"file://{tmp_path}/{directory}")
        assert not is_within(tmp_path / "run2/a", tmp_path / directory)
    assert not is_within("viewfs://test/a", "/")


def test_ancestors_start_at_the_root():
    assert list(iterate_ancestors("/a/b")) == ["/", "/a/"]
    assert list(iterate_ancestors("s3a://bucket/a:/b")) == ["s3a://bucket/", "s3a://bucket/a:/"]


def match_local_glob(root, pattern):
    return set(match_glob(pattern, lambda parent: LocalDirectory(root / parent).list_children()))


def test_globs_match_the_same_paths_as_the_standard_library(tmp_path):
    generator = random.Random(0)
    for _ in range(60):
        directories = generator.choices(["a", "b", "12:00", ".git"], k=generator.randrange(4))
        name = generator.choice(["1.conllu", "2.conllu", "a.txt", ".hidden"])
        LocalDirectory(tmp_path).write_bytes("/".join([*directories, name]), b"")
    parts, match_count = ["**", "**", "*", "a", "?", "[!a]", "12:*", ".g*", "*.conllu"], 0
    for _ in range(300):
        pattern = "/".join(generator.choices(parts, k=generator.randint(1, 4)))
        paths = glob.glob(pattern, root_dir=tmp_path, recursive=True)  # noqa: PTH207
        # `glob` also returns a file or missing path before a last `**`, with a trailing slash.
        expected = {p.rstrip("/") for p in paths if p[-1] != "/" or (tmp_path / p).is_dir()}
        actual = {
            path for path in match_local_glob(tmp_path, pattern) if (tmp_path / path).exists()
        }
        assert actual - {""} == expected, pattern
        match_count += len(expected)
    assert match_count > 1000


def test_globs_accept_hadoop_alternatives_and_negation(tmp_path):
    for name in ("a/1", "b/c/1", "b/c/2", "d/1"):
        LocalDirectory(tmp_path).write_bytes(name, b"")
    assert match_local_glob(tmp_path, "{a,b/{c,e}}/[^2]") == {"a/1", "b/c/1"}


def test_a_task_error_survives_a_stripped_traceback():
    error = InputError("a.conllu", 3, "first line\nlast line")
    text = f"Traceback (most recent call last):\nRuntimeError: {create_task_error(error)}\n"
    assert format_failure(text.strip()) == "a.conllu:3: first line\nlast line"


def test_another_failure_keeps_its_first_and_last_lines():
    python_frames = [f'  File "module_{index}.py"' for index in range(100)]
    java_frames = ["\tat org.apache.spark.Task.run(Task.scala:1)"] * 100 + ["\t... 1 more"]
    text = "\n".join(["Task 0 failed 4 times", *python_frames, "KeyError: 'verb'", *java_frames])
    lines = format_failure(text).splitlines()
    assert lines[:2] == ["a Spark job failed:", "Task 0 failed 4 times"]
    assert lines[-1] == "KeyError: 'verb'"
    assert len(lines) == 42
