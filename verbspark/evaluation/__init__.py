"""Gold labels, clustering scores, baselines and model diagnostics."""
