"""Accuracy, speed and memory, beside the peers. See docs/benchmarks.md."""
