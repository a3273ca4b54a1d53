"""Run each Python code block of the README and the manual, in a new namespace."""

import re
from pathlib import Path

import pytest

from verbspark.cli.main import main
from verbspark.demo import CLASSES, generate_planted_corpus
from verbspark.runtime.spark.session import get_spark_session, open_session_scope
from verbspark.words.wordnet import DEFAULT_DIRECTORY as WORDNET_DIRECTORY

ROOT = Path(__file__).parents[1]
CODE_BLOCK = re.compile(r"^ *```(\w+)\n(.*?)^ *```", re.DOTALL | re.MULTILINE)
# Adds the words that the examples query.
EXAMPLE_CLASSES = CLASSES | {
    "cook": ("eat boil peel", "", "soup apple grape"),
    "drive": ("drive park tow", "", "car truck bus"),
}
TAGGED_SENTENCE = "She O\nflew O\nto O\nLisbon B-LOC\n\n"


def collect_examples():
    """Yield each Python block with its output: the next block, if its language is `text`."""
    for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]:
        page = path.read_text("utf-8")
        blocks = list(CODE_BLOCK.finditer(page))
        for block, next_block in zip(blocks, [*blocks[1:], None], strict=False):
            if block[1] == "python":
                line_number = page.count("\n", 0, block.start(2))
                code = "\n" * line_number + block[2]  # tracebacks show the page's line numbers
                output = next_block[2] if next_block and next_block[1] == "text" else None
                marks = [pytest.mark.spark] if "pyspark" in code else []
                yield pytest.param(path, code, output, id=f"{path.name}:{line_number}", marks=marks)


@pytest.fixture(scope="module")
def example_directory(tmp_path_factory):
    """A working directory with the corpus, runs and files that the examples open."""
    directory = tmp_path_factory.mktemp("docs")
    (corpus := directory / "corpus").mkdir()
    text = generate_planted_corpus(1000, classes=EXAMPLE_CLASSES)
    (corpus / "planted.conllu").write_text(text, "utf-8")
    (directory / "train.iob2").write_text(TAGGED_SENTENCE * 20, "utf-8")
    run = directory / "runs" / "en"
    for command in (
        ["run", corpus, "--out", run],
        ["assign", run, corpus, "--out", directory / "labels"],
        ["words", "build", corpus, "--out", directory / "RUN"],
        ["words", "brown", corpus, "--out", directory / "CLUSTERS", "--clusters", "8"],
    ):
        assert main([*map(str, command), "--master", "none"]) == 0
    (directory / "runs" / "gum").symlink_to(run)
    return directory


@pytest.fixture
def spark_session():
    """A local session, which the example's `getOrCreate` returns."""
    with open_session_scope("local[1]"):
        yield get_spark_session()


def skip_if_requirements_are_missing(code):
    if model := re.search(r'(?:spacy\.load\(|parser=)"(\w+)"', code):
        pytest.importorskip(model[1], reason=f"needs a download: spacy download {model[1]}")
    if "WordNet(" in code and not Path(WORDNET_DIRECTORY, "data.noun").exists():
        pytest.skip(f"needs WordNet in {WORDNET_DIRECTORY}: apt-get install wordnet-base")


def test_every_python_block_is_collected():
    pages = [ROOT / "README.md", *ROOT.glob("docs/**/*.md")]
    expected_count = sum(page.read_text("utf-8").count("```python") for page in pages)
    assert len(list(collect_examples())) == expected_count > 0


@pytest.mark.parametrize(("path", "code", "expected_output"), list(collect_examples()))
def test_the_example_runs(path, code, expected_output, request, monkeypatch, capsys):
    skip_if_requirements_are_missing(code)
    directory = request.getfixturevalue("example_directory")
    if request.node.get_closest_marker("spark"):
        request.getfixturevalue("spark_session")
        # The JVM is shared between tests, and its working directory cannot change.
        code = code.replace('"corpus/"', repr(str(directory / "corpus")))
    monkeypatch.chdir(directory)
    capsys.readouterr()  # discards the fixtures' output
    exec(compile(code, path, "exec"), {"__name__": "__main__"})
    if expected_output:
        assert capsys.readouterr().out == expected_output
