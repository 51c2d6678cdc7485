"""Shared code of the speed benchmarks: synthetic homes, systems under test, load and tables."""
