"""`python scripts/precompile.py DIRECTORY` fills the Numba cache of the verbspark installed there.

The machine code is for this CPU model. An executor with another one compiles its own.
"""

import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

environment = os.environ | {"PYTHONPATH": str(Path(sys.argv[1]).resolve())}
environment.pop("NUMBA_CACHE_DIR", None)
with TemporaryDirectory() as directory:
    commands = [["verbspark.demo", "corpus.conllu"]]
    for preset in ("default", "paper"):
        options = ["--out", preset, "--preset", preset, "--master", "none"]
        commands.append(["verbspark", "run", "corpus.conllu", *options])
    for command in commands:
        arguments = [sys.executable, "-m", *command]
        result = subprocess.run(arguments, cwd=directory, env=environment, stderr=subprocess.PIPE)
        if result.returncode:
            sys.exit(result.stderr.decode())
