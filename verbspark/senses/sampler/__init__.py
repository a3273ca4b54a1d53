"""Distributed collapsed Gibbs sampling of the topic model in step 1."""
