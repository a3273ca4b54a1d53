"""Benchmarks of speed, memory and quality. Each measures its baseline in the same run."""
