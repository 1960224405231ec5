"""The same rows give the state that a release gave, so a stored shard matches its retry."""

from pathlib import Path

import pytest
from histories import fingerprint
from sizes import sized

RECORDS = sorted((Path(__file__).parents[1] / "golden").glob("release-*/histories.txt"))
assert RECORDS


@pytest.mark.parametrize("record", RECORDS, ids=lambda path: path.parent.name)
def test_random_histories_end_with_the_recorded_fingerprints(record):
    recorded = record.read_text().split()[: sized(120, None)]
    assert [seed for seed, one in enumerate(recorded) if fingerprint(seed) != one] == []
