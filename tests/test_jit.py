import os
import subprocess
import sys

import pytest

MODULE = """
from verbspark.arrays.jit import jit_compile

@jit_compile
def double(value):
    return value + value
"""


def run_python(script, directory, *arguments):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(directory / "cache")}
    command = [sys.executable, "-c", f"import sys; sys.path.append({str(directory)!r})\n{script}"]
    return subprocess.check_output([*command, *arguments], env=environment, text=True).strip()


def test_workers_that_each_saw_an_empty_cache_keep_their_own_signatures(tmp_path):
    (tmp_path / "example.py").write_text(MODULE)
    # Hiding the files gives the second worker the view that a concurrent one has.
    run_python("from example import double; double(1)", tmp_path)
    first_files = {path: path.read_bytes() for path in tmp_path.glob("cache/*/*.nb?")}
    for path in first_files:
        path.unlink()
    run_python("from example import double; double(0.25)", tmp_path)
    for path, data in first_files.items():
        path.write_bytes(data)
    script = (
        "from example import *; print(double(1), double(0.25), double.stats.cache_hits.total())"
    )
    assert run_python(script, tmp_path) == "2 0.5 2"


@pytest.mark.slow
def test_precompiled_signatures_are_those_of_a_run(tmp_path, planted):
    run_python("import verbspark.stages.precompile as m; m.compile_functions()", tmp_path)
    script = """
from verbspark.arrays.linkage import _follow_chains
from verbspark.cli.main import main
from verbspark.senses.sampler.posterior import _predict_senses
from verbspark.senses.sampler.weighted import sample_weighted_groups

main(["run", *sys.argv[1:]])
for function in (_follow_chains, _predict_senses, sample_weighted_groups):
    print(function.stats.cache_hits.total(), function.stats.cache_misses.total())
"""
    output = run_python(script, tmp_path, planted, "--out", tmp_path / "run", "--master", "none")
    assert output.splitlines() == ["1 0"] * 3
