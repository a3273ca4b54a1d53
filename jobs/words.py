"""`spark-submit jobs/words.py ARGS` is `verbspark words ARGS`."""

import sys

from verbspark.cli.main import main

sys.exit(main(["words", *sys.argv[1:]]))
