"""The main job, after installation into an empty environment outside the checkout."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

CHECKOUT = Path(__file__).parents[2]
UV = Path(sys.executable).with_name("uv")


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_installed_package_runs_the_main_job(tmp_path, planted, source):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}

    def run_command(*command):
        result = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert result.returncode == 0, result.stderr
        return result.stdout

    package = f"verbspark @ git+{CHECKOUT.as_uri()}"
    if source == "wheel":
        run_command(UV, "build", "--wheel", "--out-dir", tmp_path, CHECKOUT)
        (package,) = tmp_path.glob("*.whl")
    run_command(UV, "venv", "--python", sys.executable, "empty")
    run_command(UV, "pip", "install", "--python", "empty/bin/python", package)
    assert "pyspark" not in run_command(UV, "pip", "list", "--python", "empty/bin/python")

    (site_packages,) = tmp_path.glob("empty/lib/*/site-packages")
    tracked_files = run_command(
        "git", "-C", CHECKOUT, "ls-tree", "-r", "--name-only", "HEAD", "verbspark"
    )
    assert not [name for name in tracked_files.splitlines() if not (site_packages / name).is_file()]
    for preset in ("default", "paper"):
        options = ("--out", preset, "--preset", preset, "--master", "none")
        run_command("empty/bin/verbspark", "run", planted, *options)
        assert (tmp_path / preset / "report/index.html").is_file()
        assert "run.1" in run_command("empty/bin/verbspark", "show", preset, "run")
