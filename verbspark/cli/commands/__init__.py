"""One module per command, with `add_arguments` and `run_command`. Its docstring is its help.

Import heavy libraries inside `run_command`, so that --help stays fast.
"""
