"""`spark-submit jobs/parse.py ARGS` is `verbspark parse ARGS`."""

import sys

from verbspark.cli.main import main

sys.exit(main(["parse", *sys.argv[1:]]))
