"""Compare the sampler with tomotopy on one core: same tokens, K and sweeps, excluding set-up.

Every sweep visits every instance. `benchmarks.mixing` measures the skipping of settled ones.
"""

import dataclasses
import sys
import time
from collections.abc import Iterator
from itertools import chain
from typing import Any

import numpy as np

from benchmarks import corpora
from benchmarks.baselines import build_tomotopy_model
from benchmarks.measure import print_table, run_process
from benchmarks.tokens import Tokens, build_shared_settings
from verbspark.senses.kinds.shared.settings import SharedSettings
from verbspark.senses.sampler.bags import Bags
from verbspark.senses.sampler.driver import sample_topics_in_memory

AVX2_ENV = {
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "+avx,+avx2,+fma,+bmi,+bmi2,+lzcnt,+popcnt",
    "TOMOTOPY_ISA": "avx2",
}
# (topic count, sweep count, environment variables that select the instruction set)
CASES = [(100, 200, {}), (200, 100, {}), (20, 100, {}), (1000, 20, {}), (100, 60, AVX2_ENV)]
DOCUMENTS_PATH = corpora.WORK_DIRECTORY / "documents.txt"
ARRAYS_PATH = corpora.WORK_DIRECTORY / "tokens.npz"


def time_verbspark(settings: SharedSettings) -> float:
    """Return the sampling time in seconds, including the merging of counts."""
    arrays, round_times = np.load(ARRAYS_PATH), []
    bags = Bags(*(arrays[name] for name in Bags._fields))
    priors = Tokens(bags, arrays["channel_sizes"]).build_priors(settings)
    sample_topics_in_memory(bags, priors, dataclasses.replace(settings, sweeps=1))  # compiles
    sample_topics_in_memory(
        bags, priors, settings, on_progress=lambda _: round_times.append(time.perf_counter())
    )
    return round_times[-1] - round_times[0]


def time_tomotopy(settings: SharedSettings) -> float:
    model = build_tomotopy_model(DOCUMENTS_PATH, settings.topics, settings.alpha, settings.beta)
    model.train(0, workers=1)
    start_time = time.perf_counter()
    model.train(settings.sweeps, workers=1)
    return time.perf_counter() - start_time


TIMERS = {"verbspark": time_verbspark, "tomotopy": time_tomotopy}


def measure_rows(preset: str) -> Iterator[list[Any]]:
    tokens = Tokens.from_run(corpora.extract_english(), build_shared_settings(preset))
    tokens.write_documents(DOCUMENTS_PATH)
    np.savez(ARRAYS_PATH, **tokens.bags._asdict(), channel_sizes=tokens.channel_sizes)
    for topic_count, sweep_count, env in CASES:
        command = [sys.executable, "-m", "benchmarks.sampler", preset, topic_count, sweep_count]
        results = [run_process([*command, program], env) for program in TIMERS]
        token_count = len(tokens.bags.features) * sweep_count
        rates = [token_count / float(result.output) / 1e6 for result in results]
        peaks = [result.peak_mib for result in results]
        name = preset + ", AVX2" * bool(env)
        yield [name, topic_count, sweep_count, *rates, rates[0] / rates[1], *peaks]


def main() -> None:
    header = ["model", "K", "sweeps", "verbspark, M tokens/s", "tomotopy", "ratio"]
    header += ["verbspark, peak MiB", "tomotopy"]
    print_table("Sampler, one core", header, chain(measure_rows("paper"), measure_rows("default")))


def time_case(preset: str, topic_count: str, sweep_count: str, program: str) -> float:
    options = {"topics": int(topic_count), "sweeps": int(sweep_count), "shards": 1}
    return TIMERS[program](build_shared_settings(preset, max_visit_interval=1, **options))


if __name__ == "__main__":
    if len(sys.argv) > 1:  # a subprocess of `measure_rows`
        print(time_case(*sys.argv[1:]))
    else:
        main()
