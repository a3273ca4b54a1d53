"""`python -m benchmarks [NAME...]` runs the named benchmarks, or all, each in its own process."""

import subprocess
import sys

NAMES = (
    *("sampler", "senses", "mixing", "scale", "commands", "readers", "mixtures", "reprocessing"),
    *("class_stability", "report", "words", "brown", "names", "quality", "splits", "encoder"),
)

if unknown_names := set(sys.argv[1:]) - set(NAMES):
    sys.exit(f"unknown benchmark {', '.join(unknown_names)}; choose from {', '.join(NAMES)}")
failed_names = [
    name
    for name in sys.argv[1:] or NAMES
    if subprocess.run([sys.executable, "-m", f"benchmarks.{name}"]).returncode
]
sys.exit(f"failed: {', '.join(failed_names)}" if failed_names else 0)
