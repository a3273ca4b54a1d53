"""Baseline topic models: `python -m benchmarks.baselines NAME DOCUMENTS K ALPHA BETA SWEEPS`.

All are standard LDA with a verb as a document: each token has its own topic, whereas verbspark
assigns one topic to all tokens of an instance. Priors are fixed, as they are in verbspark.
"""

import os
import subprocess
import sys
from collections import Counter
from pathlib import Path
from typing import Any

CORE_COUNT = 2


def build_tomotopy_model(documents: Path, topics: int, alpha: float, beta: float) -> Any:
    import tomotopy

    model = tomotopy.LDAModel(k=topics, alpha=alpha, eta=beta, seed=0)
    model.optim_interval = 0
    with documents.open() as lines:
        for line in lines:
            model.add_doc(line.split())
    return model


def train_tomotopy(documents: Path, topics: int, alpha: float, beta: float, sweeps: int) -> None:
    build_tomotopy_model(documents, topics, alpha, beta).train(sweeps, workers=CORE_COUNT)


def train_mallet(documents: Path, topics: int, alpha: float, beta: float, sweeps: int) -> None:
    mallet_path = documents.with_suffix(".mallet")
    commands = [
        f"import-file --keep-sequence --token-regex \\d+ --line-regex (.*) --name 0 --label 0 "
        f"--data 1 --input {documents} --output {mallet_path}",
        f"train-topics --input {mallet_path} --num-topics {topics} --alpha {alpha * topics} "
        f"--beta {beta} --num-iterations {sweeps} --num-threads {CORE_COUNT} "
        "--show-topics-interval 0",
    ]
    for command in commands:
        env = os.environ | {"MALLET_MEMORY": "4g"}
        subprocess.run(["mallet", *command.split()], check=True, env=env)


def train_mllib(documents: Path, topics: int, alpha: float, beta: float, sweeps: int) -> None:
    """Use MLlib's EM optimiser, whose concentrations are `alpha` + 1 and `beta` + 1."""
    os.environ["PYSPARK_PYTHON"] = sys.executable
    from pyspark.ml.clustering import LDA
    from pyspark.ml.linalg import Vectors
    from pyspark.sql import SparkSession

    counts = [Counter(map(int, line.split())) for line in documents.read_text().splitlines()]
    feature_count = 1 + max(max(row) for row in counts)
    builder = SparkSession.builder.master(f"local[{CORE_COUNT}]")
    builder = builder.config("spark.driver.memory", "8g")
    spark = builder.config("spark.driver.host", "127.0.0.1").getOrCreate()
    spark.sparkContext.setCheckpointDir(str(documents.with_suffix(".checkpoints")))
    rows = [(Vectors.sparse(feature_count, dict(row)),) for row in counts]
    LDA(
        k=topics,
        maxIter=sweeps,
        optimizer="em",
        docConcentration=[1 + alpha],
        topicConcentration=1 + beta,
    ).fit(spark.createDataFrame(rows, ["features"]))


if __name__ == "__main__":
    name, path, topics, alpha, beta, sweeps = sys.argv[1:]
    train_model = {"tomotopy": train_tomotopy, "mallet": train_mallet, "mllib": train_mllib}[name]
    train_model(Path(path), int(topics), float(alpha), float(beta), int(sweeps))
