"""`spark-submit jobs/status.py ARGS` is `verbspark status ARGS`."""

import sys

from verbspark.cli.main import main

sys.exit(main(["status", *sys.argv[1:]]))
