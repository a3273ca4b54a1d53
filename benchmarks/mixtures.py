"""Step 2 at the paper's scale, against scikit-learn's KMeans: `python -m benchmarks.mixtures`.

The counts are synthetic: 60,000 senses in 500 planted classes over 15,000 patterns, with Zipfian
patterns and log-normal sizes. Each method runs on one core in its own process, and is timed
by that process's CPU clock. A mixture's time includes its set-up; KMeans's does not.
"""

import argparse
import json
import sys
import time

import numpy as np
from scipy import sparse

from benchmarks.measure import print_table, run_process
from verbspark.arrays.ppmi import compute_ppmi
from verbspark.classes.mixtures import fit_mixture
from verbspark.classes.settings import ClassSettings

SENSE_COUNT, PATTERN_COUNT, CLUSTER_COUNT = 60_000, 15_000, 500
METHODS = {
    "kmeans": "scikit-learn KMeans, on the same PPMI matrix",
    "ppmi": "PPMI mixture",
    "dm": "Dirichlet-multinomial mixture",
}


def generate_counts() -> sparse.csr_array:
    rng = np.random.default_rng(0)
    rows = np.repeat(
        np.arange(SENSE_COUNT), np.ceil(rng.lognormal(3.8, 1, SENSE_COUNT)).astype(int)
    )
    zipf_cdf = np.cumsum(1 / np.arange(1, PATTERN_COUNT + 1) ** 1.2)
    columns = np.searchsorted(zipf_cdf, rng.random(len(rows)) * zipf_cdf[-1])
    class_patterns = (PATTERN_COUNT ** rng.random((CLUSTER_COUNT, 20))).astype(int)
    is_planted = rng.random(len(rows)) < 0.5
    columns[is_planted] = class_patterns[
        rows[is_planted] % CLUSTER_COUNT, rng.integers(20, size=is_planted.sum())
    ]
    cells = np.ones(len(rows), np.int64), (rows.astype(np.int32), columns.astype(np.int32))
    return sparse.csr_array(cells, (SENSE_COUNT, PATTERN_COUNT))


def time_mixture(counts: sparse.csr_array, model: str, iterations: int) -> float:
    settings = ClassSettings(
        class_model=model, max_classes=CLUSTER_COUNT, class_iterations=iterations
    )
    fit_mixture(counts[:10, :10], settings)  # compiles
    start_time = time.process_time()
    fit_mixture(counts, settings)
    return (time.process_time() - start_time) / iterations


def time_kmeans(counts: sparse.csr_array) -> float:
    """Return seconds per iteration, from the difference of two fits, which excludes set-up."""
    from sklearn.cluster import KMeans

    vectors, fits = compute_ppmi(counts), []
    for iterations in (1, 4):
        kmeans = KMeans(
            CLUSTER_COUNT, init="random", n_init=1, max_iter=iterations, tol=0, random_state=0
        )
        start_time = time.process_time()
        kmeans.fit(vectors)
        fits.append((time.process_time() - start_time, kmeans.n_iter_))
    seconds, iterations = np.subtract(fits[1], fits[0])
    return seconds / iterations


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--iterations", type=int, default=100)
    parser.add_argument(
        "--only", choices=list(METHODS), help="print the seconds of this method only"
    )
    args = parser.parse_args()
    counts = generate_counts()
    if args.only == "kmeans":
        print(time_kmeans(counts))
    elif args.only:
        print(time_mixture(counts, args.only, args.iterations))
    else:
        command = sys.executable, "-m", "benchmarks.mixtures", "--iterations", args.iterations
        env = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
        results = {name: run_process([*command, "--only", name], env) for name in METHODS}
        seconds = {name: json.loads(result.output) for name, result in results.items()}
        print_table(
            f"Step 2: {SENSE_COUNT:,} synthetic senses, {PATTERN_COUNT:,} patterns, "
            f"{counts.nnz:,} non-zero counts, {CLUSTER_COUNT} clusters, "
            f"{args.iterations} iterations, one core",
            ["method", "CPU seconds per iteration", "÷ KMeans", "÷ PPMI", "peak MiB"],
            [
                [
                    METHODS[name],
                    t,
                    t / seconds["kmeans"],
                    t / seconds["ppmi"],
                    results[name].peak_mib,
                ]
                for name, t in seconds.items()
            ],
        )


if __name__ == "__main__":
    main()
