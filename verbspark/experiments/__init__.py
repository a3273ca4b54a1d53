"""Run a grid of corpora, models and seeds, and tabulate the scores as in the paper."""
