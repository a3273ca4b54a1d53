"""`spark-submit jobs/classes.py ARGS` is `verbspark classes ARGS`."""

import sys

from verbspark.cli.main import main

sys.exit(main(["classes", *sys.argv[1:]]))
