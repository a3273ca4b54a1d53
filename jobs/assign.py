"""`spark-submit jobs/assign.py ARGS` is `verbspark assign ARGS`."""

import sys

from verbspark.cli.main import main

sys.exit(main(["assign", *sys.argv[1:]]))
