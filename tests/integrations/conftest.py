"""Tests against the real frameworks. Each file skips if its framework is not installed."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).parent
SUPPORT = HERE.parent / "support"
EXAMPLES = HERE.parents[1] / "examples"
sys.path.insert(0, str(EXAMPLES))

# Everything stays on loopback.
os.environ.update(
    GLOO_SOCKET_IFNAME="lo",
    MASTER_ADDR="127.0.0.1",
    SPARK_LOCAL_IP="127.0.0.1",
    PYSPARK_PYTHON=sys.executable,
    HF_HUB_OFFLINE="1",
)


@pytest.fixture
def run_example(tmp_path):
    def run(name):
        command = [sys.executable, EXAMPLES / name]
        return subprocess.check_output(command, text=True, cwd=tmp_path, timeout=300)

    return run


@pytest.fixture
def on_two_ranks(tmp_path):
    """Calls a module-level function with (rank, folder) in two processes of one gloo group."""

    def run(function):
        inherited = filter(None, [os.environ.get("PYTHONPATH")])
        path = os.pathsep.join(map(str, [HERE, SUPPORT, EXAMPLES, *inherited]))
        arguments = [function.__module__, function.__name__, tmp_path]
        ranks = [
            subprocess.Popen(
                [sys.executable, SUPPORT / "one_rank.py", *arguments],
                env=os.environ
                | {"PYTHONPATH": path, "OMP_NUM_THREADS": "1", "WORLD_SIZE": "2"}
                | dict.fromkeys(["RANK", "LOCAL_RANK"], str(rank)),
                cwd=tmp_path,
            )
            for rank in range(2)
        ]
        try:
            assert [rank.wait(timeout=150) for rank in ranks] == [0, 0]
        finally:
            for rank in ranks:
                rank.kill()

    return run
