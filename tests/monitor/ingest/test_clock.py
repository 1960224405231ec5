"""Bad timestamps never roll up other rows, and a stream that truly resumes moves on."""

import random
from contextlib import closing
from datetime import datetime

import pytest
from serving import DAY, HOUR, START, row
from sizes import sized

from streameval.monitor.ingest.registry import Registry
from streameval.monitor.settings import Config

RUN = 16  # the manual's number of different timestamps that move the clock


def deliver(path, rows, chance):
    """Send the rows in random batches, with retries and restarts. Returns the progress."""
    size = chance.choice([3, 40, len(rows)])
    while rows:
        with closing(Registry(path, Config({"horizon": "7d", "retention": "30d"}))) as registry:
            while rows:
                cut = chance.randint(1, size)
                batch, rows = rows[:cut], rows[cut:]
                for _ in range(chance.choice([1, 1, 2])):
                    registry.change("s", lambda stream, batch=batch: stream.add_predictions(batch))
                progress = registry.streams["s"].progress
                if chance.random() < 0.1:
                    break
    return progress


@pytest.mark.parametrize("seed", range(sized(5, 20)))
def test_bad_stamps_roll_nothing_up_and_a_true_gap_is_crossed(tmp_path, seed):
    chance = random.Random(seed)
    # Each source sends the same day, so the later sources are always behind the clock.
    day = sorted(chance.choices(range(0, DAY, chance.choice([1, HOUR, DAY])), k=20))
    stamps = []
    for good in day * chance.randint(1, 3):
        ahead, spread = chance.choice([7, 30, 500]) * DAY, chance.choice([60, 90 * DAY])
        count = chance.choice([0, 0, 0, 1, 3, RUN - 1])
        bad = [DAY + ahead + chance.randrange(spread) for _ in range(count)]
        stamps += [*bad * chance.randint(1, 2), good]
    rows = [row(n, stamp, 0.5) for n, stamp in enumerate(stamps)]
    progress = deliver(tmp_path / "m.db", rows, chance)
    assert (progress.predictions, progress.expired) == (len(rows), 0)
    assert progress.clock is None or progress.clock <= (START + day[-1]) * 10**6

    pace = chance.choice([1, HOUR, 2 * DAY])
    resumed = [row(f"r{n}", 600 * DAY + n * pace, 0.5) for n in range(RUN)]
    progress = deliver(tmp_path / "m.db", resumed, chance)
    assert progress.clock == (START + 600 * DAY) * 10**6
    assert progress.expired == sum(stamp < 593 * DAY for stamp in stamps)


@pytest.mark.parametrize("age", [30, 500])
def test_a_second_source_with_a_few_bad_stamps_spares_the_history(monitor, age):
    api = monitor(horizon="7d")
    api.predict(*(row(f"a{n}", 60 * n, 0.9, source="a") for n in range(1440)))
    late = dict.fromkeys((200, 600, 1000), age * DAY)
    api.predict(*(row(f"b{n}", 60 * n + late.get(n, 0), 0.9, source="b") for n in range(1440)))
    api.predict(row("next day", DAY, 0.9))
    assert api.label(("a0", 1))["waiting"] == 0
    found = api.metrics()
    assert (found["predictions"], found["expired"]) == (2881, 0)
    assert "well ahead of the others" in found["notes"][-1]


def test_a_slow_stream_is_rolled_up_and_gets_no_warning(monitor):
    api = monitor(horizon="7d")
    api.predict(*(row(n, n * DAY, n % 2) for n in range(30)))
    watermark = datetime.fromisoformat(api.get("/v1/streams")[0]["mark"])
    assert watermark.timestamp() == START + (29 - 15 - 7) * DAY
    assert api.metrics(window="7d")["notes"] == []


@pytest.mark.parametrize("stuck", [[0], [-START], list(range(20))])
@pytest.mark.parametrize("size", [7, 1000])
def test_sources_with_stuck_stamps_do_not_hold_the_clock(monitor, stuck, size):
    rows = []
    for hour in range(RUN):
        rows += [row(f"{hour} {at}", at, 0.5, source=f"stuck at {at}") for at in stuck]
        rows.append(row(hour, 30 * DAY + hour * HOUR, 0.5, source="good"))
    api = monitor(horizon="7d")
    for at in range(0, len(rows), size):
        api.predict(*rows[at : at + size])
    progress = api.registry.streams["s"].progress
    assert (progress.clock, progress.expired) == ((START + 30 * DAY) * 10**6, RUN * len(stuck))
