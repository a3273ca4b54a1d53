"""Code common to the kinds whose model is a matrix of topic counts."""
