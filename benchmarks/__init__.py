"""Benchmarks and their baselines. They run from a checkout and are not installed."""
