"""Word similarity, smoothing, word clusters and WordNet."""
