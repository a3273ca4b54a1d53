"""`spark-submit jobs/extract.py ARGS` is `verbspark extract ARGS`."""

import sys

from verbspark.cli.main import main

sys.exit(main(["extract", *sys.argv[1:]]))
