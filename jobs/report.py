"""`spark-submit jobs/report.py ARGS` is `verbspark report ARGS`."""

import sys

from verbspark.cli.main import main

sys.exit(main(["report", *sys.argv[1:]]))
