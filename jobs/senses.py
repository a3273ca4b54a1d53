"""`spark-submit jobs/senses.py ARGS` is `verbspark senses ARGS`."""

import sys

from verbspark.cli.main import main

sys.exit(main(["senses", *sys.argv[1:]]))
