import sys

from verbspark.cli.main import run_program

sys.exit(run_program())
