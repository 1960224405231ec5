"""Benchmarks against the peers. Run `python -m bench` from the root of a checkout."""
