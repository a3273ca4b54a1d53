"""`spark-submit jobs/run.py ARGS` is `verbspark run ARGS`."""

import sys

from verbspark.cli.main import main

sys.exit(main(["run", *sys.argv[1:]]))
