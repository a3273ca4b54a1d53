"""Numerical routines on NumPy, SciPy and Arrow arrays."""
