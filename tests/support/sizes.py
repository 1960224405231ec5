"""Tests whose point is their size run at full size in CI, and smaller by default."""

import os


def sized(quick, full):
    return full if os.environ.get("STREAMEVAL_FULL_SIZE") else quick
