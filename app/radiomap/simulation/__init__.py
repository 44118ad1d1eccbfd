"""Synthetic survey and walk data for the demo, the tests and the benchmarks."""
