from contextlib import ExitStack

import pytest
from serving import in_thread


@pytest.fixture
def monitor(tmp_path):
    """Each call stops the last monitor, and starts one with these settings on the same file."""
    with ExitStack() as running:

        def start(**settings):
            running.close()
            return running.enter_context(in_thread(tmp_path / "monitor.db", **settings))

        yield start
