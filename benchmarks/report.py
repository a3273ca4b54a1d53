"""Time the building of the report against step 1, its loading in Chromium, and `show`.

`python -m benchmarks.report [INSTANCES]` sets the size of the synthetic corpus.
"""

import shutil
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from playwright.sync_api import sync_playwright

import verbspark
from benchmarks import corpora
from benchmarks.measure import VERBSPARK, print_table, run_process
from verbspark.run.directory import Run
from verbspark.run.settings import Settings
from verbspark.runtime.backends import open_engine
from verbspark.stages.classes import run_classes_stage
from verbspark.stages.report import build_report
from verbspark.stages.senses import run_senses_stage

VERB_COUNT = 20_000
BUILD_HEADER = (
    *("corpus", "verbs", "senses", "step 1, s", "report, s", "report / step 1", "site, MB"),
    "sampling kernel, s summed over shards",
)
READ_HEADER = ("corpus", "first page, s", "largest verb, s", "first search, s", "show, s")


def time_stages(extracted_run: Path, **options: Any) -> tuple[Run, float, float]:
    """Return the run and the seconds of step 1 and the report, in one process as in `run`."""
    run, settings = Run(corpora.create_timed_run(extracted_run)), Settings.from_sources(**options)
    with open_engine("none") as engine:
        run_senses_stage(engine, run, settings)
        run_classes_stage(run, settings)
        start_time = time.perf_counter()
        build_report(engine, run)
    return run, run.require_stage("senses")["seconds"], time.perf_counter() - start_time


def time_views(run: Run, verb: str) -> Iterator[float]:
    """Yield the seconds until each view is painted, from disk, in a new tab with an empty cache."""
    url = Path(str(run), "report", "index.html").as_uri()
    await_paint = "new Promise((done) => requestAnimationFrame(() => setTimeout(done)))"
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for view, selector in (("", ".tiles"), (f"verb/{verb}", "article")):
            page = browser.new_page()
            start_time = time.perf_counter()
            page.goto(f"{url}#/{view}")
            page.wait_for_selector(selector)
            page.evaluate(await_paint)
            yield time.perf_counter() - start_time
        start_time = time.perf_counter()
        page.fill("#query", verb[0])
        page.wait_for_selector("[role=option]")
        yield time.perf_counter() - start_time


def main(instance_count: int = 2_000_000) -> None:
    cases: dict[str, tuple[Path, dict[str, Any]]] = {
        "English": (corpora.extract_english(), {}),
        f"synthetic, {instance_count:,} instances": (
            corpora.extract_synthetic_with_text(instance_count, VERB_COUNT),
            {"min_verb_count": 1},
        ),
    }
    time_stages(corpora.extract_synthetic_with_text(5000, 50))  # loads the compiled code
    build_rows, read_rows = [], []
    for name, (extracted_run, options) in cases.items():
        run, senses_seconds, report_seconds = time_stages(extracted_run, **options)
        lexicon = verbspark.load(run.directory)
        megabytes = sum(run.require_stage("report")["files"].values()) / 1e6
        kernel_seconds = run.require_stage("senses")["kernel_seconds"]
        sizes = (len(lexicon), len(lexicon.senses))
        timings = senses_seconds, report_seconds, report_seconds / senses_seconds
        build_rows.append((name, *sizes, *timings, megabytes, kernel_seconds))
        verb = lexicon.commonest(1)[0].verb
        show_seconds = min(run_process([*VERBSPARK, "show", run, verb]).seconds for _ in range(3))
        read_rows.append((name, *time_views(run, verb), show_seconds))
    print_table("Building the report, with its examples and neighbours", BUILD_HEADER, build_rows)
    print_table("Reading the lexicon", READ_HEADER, read_rows)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
