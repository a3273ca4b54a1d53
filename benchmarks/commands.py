"""Time each command as a process, on a small synthetic corpus and on the English corpus.

`python -m benchmarks.commands [REVISION]` also times the main commands of that git revision, each
directly after the present one. By default it is release 0.2.0.
"""

import io
import shutil
import subprocess
import sys
import tarfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks.corpora import WORK_DIRECTORY
from benchmarks.measure import (
    DATA_DIRECTORY,
    VERBSPARK,
    ProcessResult,
    list_english_corpus,
    print_table,
    run_process,
)
from verbspark.demo import generate_planted_corpus

REPOSITORY = Path(__file__).parents[1]
DIRECTORY = WORK_DIRECTORY.resolve() / "commands"
DEFAULT_REVISION = "25a49ac"
SPARK_SUBMIT = (Path(sys.executable).with_name("spark-submit"), "--master", "local[2]")
EDITS = '[[split]]\nverb = "run"\nname = "operate"\nfillers = ["dobj:company"]\n'

Commands = dict[str, list[Any]]


def build_main_commands(inputs: list[Path], gold: Path, directory: Path) -> Commands:
    run, staged_run = directory / "run", directory / "staged"
    arguments_by_name: Commands = {
        "--help": ["--help"],
        "run": ["run", *inputs, "--out", run],
        "run, every stage finished": ["run", *inputs, "--out", run],
        "extract": ["extract", *inputs, "--out", staged_run],
        "senses": ["senses", staged_run],
        "classes": ["classes", staged_run],
        "report": ["report", staged_run],
        "assign": ["assign", run, *inputs, "--out", directory / "labels"],
        "evaluate": ["evaluate", run, "--gold", gold, "--min-instances", 20],
        "examples": ["examples", run, "run"],
        "show": ["show", run, "run"],
        "status": ["status", run],
        "inspect": ["inspect", inputs[0]],
    }
    load_script = f"import verbspark; verbspark.load({str(run)!r}).verb('run')"
    commands = {name: [*VERBSPARK, *arguments] for name, arguments in arguments_by_name.items()}
    return commands | {"Python: load, one verb": [sys.executable, "-c", load_script]}


def build_other_commands(inputs: list[Path], added_file: Path, directory: Path) -> Commands:
    run, edited_run, labels = directory / "run", directory / "edited", directory / "labels"
    (edits := directory / "edits.toml").write_text(EDITS)
    more_inputs, verbnet = [*inputs, added_file], DATA_DIRECTORY / "verbnet/verbnet3.4.tar.gz"
    arguments_by_name: Commands = {
        "run --master none": ["run", *inputs, "--out", directory / "threads", "--master", "none"],
        "run --from, one more file": [
            "run",
            *more_inputs,
            "--from",
            run,
            "--out",
            directory / "new",
        ],
        "assign, one more file": ["assign", run, *more_inputs, "--out", labels, "--overwrite"],
        "edit": ["edit", run, edits, "--out", edited_run],
        "diff": ["diff", run, edited_run],
        "compare": ["compare", run, directory / "new"],
        "export": ["export", edited_run, "--out", directory / "export"],
        "suggest": ["suggest", run, "--verbnet", verbnet],
        "status --check": ["status", run, "--check"],
    }
    edit_script = f"import verbspark; verbspark.load({str(edited_run)!r}).concordance('run')"
    jobs = REPOSITORY / "jobs"
    return {name: [*VERBSPARK, *arguments] for name, arguments in arguments_by_name.items()} | {
        "spark-submit run.py": [
            *SPARK_SUBMIT,
            jobs / "run.py",
            *inputs,
            "--out",
            directory / "job",
        ],
        "spark-submit assign.py": [
            *(*SPARK_SUBMIT, jobs / "assign.py", edited_run, *inputs),
            *("--out", directory / "job-labels"),
        ],
        "Python: concordance": [sys.executable, "-c", edit_script],
    }


def install_sources(revision: str) -> list[Path]:
    """Copy the present package and that of `revision`, with bytecode but no compiled functions."""
    present, old = DIRECTORY / "present", DIRECTORY / "revision"
    ignore = shutil.ignore_patterns("__pycache__")
    shutil.copytree(REPOSITORY / "verbspark", present / "verbspark", ignore=ignore)
    archive = subprocess.check_output(["git", "-C", REPOSITORY, "archive", revision, "verbspark"])
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(old, filter="data")
    subprocess.run([sys.executable, "-m", "compileall", "-q", present, old], check=True)
    return [present, old]


def time_command(command: list[Any], source: Path) -> ProcessResult:
    """Run `command` on the package in `source`."""
    env = {"PYTHONPATH": str(source), "PYSPARK_PYTHON": sys.executable}
    return run_process(command, env, source)


def measure_first_runs(sources: list[Path]) -> Iterator[list[Any]]:
    treebank = sorted(DATA_DIRECTORY.glob("corpus/en-gold*/gum*"))
    options = ["--min-verb-count", 10, "--master", "none", "--overwrite"]
    for name, source in zip(("present", "revision"), sources, strict=True):
        first, second = (
            time_command([*VERBSPARK, "run", *treebank, *options, "--out", output], source).seconds
            for output in (DIRECTORY / f"{name}-first", DIRECTORY / f"{name}-second")
        )
        yield [name, first, second, first - second]


def measure_commands(
    name: str, inputs: list[Path], gold: Path, added_file: Path, sources: list[Path]
) -> Iterator[list[Any]]:
    directories = [DIRECTORY / f"{name}-{index}" for index in range(len(sources))]
    commands, old_commands = (build_main_commands(inputs, gold, path) for path in directories)
    for title, command in commands.items():
        new, old = map(time_command, (command, old_commands[title]), sources)
        yield [
            title,
            new.seconds,
            new.peak_mib,
            old.seconds,
            old.peak_mib,
            old.seconds / new.seconds,
        ]
    for title, command in build_other_commands(inputs, added_file, directories[0]).items():
        new = time_command(command, sources[0])
        yield [title, new.seconds, new.peak_mib, "", "", ""]


def main(revision: str = DEFAULT_REVISION) -> None:
    shutil.rmtree(DIRECTORY, ignore_errors=True)
    sources = install_sources(revision)
    header = ["source", "first, s", "second, s", "difference"]
    print_table("`run` on GUM after installing", header, measure_first_runs(sources))
    (planted := DIRECTORY / "planted.conllu").write_text(generate_planted_corpus())
    gold = DATA_DIRECTORY / "gold/ewt-dev.conllu.gz"
    (added_file := DIRECTORY / "added.conllu").write_text(generate_planted_corpus(500, seed=1))
    header = ["command", "s", "peak MiB", f"{revision}, s", "peak MiB", "speed-up"]
    for name, inputs, gold_file in [
        ("synthetic", [planted], planted),
        ("English", list_english_corpus(), gold),
    ]:
        rows = measure_commands(name, inputs, gold_file, added_file, sources)
        print_table(f"Commands with default settings, {name}", header, rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
