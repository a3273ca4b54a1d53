import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

from verbspark.runtime.backends import open_engine
from verbspark.runtime.storage import LocalDirectory
from verbspark.senses.sampler.bags import Bags
from verbspark.senses.sampler.checkpoints import CheckpointStore
from verbspark.senses.sampler.driver import CorpusStatistics, sample_topics
from verbspark.senses.sampler.priors import Priors
from verbspark.senses.sampler.settings import SamplerSettings


def list_shuffle_files_after_sampling(directory):
    rng = np.random.default_rng(0)
    bags = Bags.from_lists(rng.integers(3, size=200), rng.integers(9, size=(200, 2)).tolist())
    priors, settings = (
        Priors.from_symmetric(100, 0.1, 0.05, [9]),
        SamplerSettings(sweeps=4, shards=2),
    )
    statistics = CorpusStatistics(np.bincount(bags.verbs), 400)
    checkpoints = CheckpointStore(
        LocalDirectory(directory / "checkpoints"), "key", interval_seconds=0
    )
    with open_engine("local[1]") as engine:
        dataset = engine.parallelize([bags])
        sample_topics(engine, dataset, statistics, priors, settings, checkpoints=checkpoints)
        assert list(directory.glob("blockmgr-*"))
        for _ in range(100):  # Spark removes them in the background
            if shuffle_files := list(directory.glob("blockmgr-*/*/shuffle_*.data")):
                time.sleep(0.1)
        return shuffle_files


@pytest.mark.spark
def test_sampling_deletes_its_shuffle_files(tmp_path):
    environment = os.environ | {"SPARK_LOCAL_DIRS": str(tmp_path)}  # needs a JVM of its own
    subprocess.run([sys.executable, __file__, tmp_path], env=environment, check=True)


if __name__ == "__main__":
    assert list_shuffle_files_after_sampling(Path(sys.argv[1])) == []
