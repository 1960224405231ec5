"""Drift, drops and silent sources, through the API and in Prometheus."""

import re

import numpy as np
import pytest
from serving import DAY, HOUR, START, row

from streameval.errors import InputError
from streameval.monitor.settings import Settings


def send(api, first, last, scores, labels=None, per_day=96, **fields):
    """Rows from day `first` up to `last`. The functions take a generator and the times in days."""
    chance = np.random.default_rng(int(first * 24))
    days = np.arange(first * per_day, last * per_day) / per_day
    given = [None] * len(days) if labels is None else labels(chance, days).astype(int).tolist()
    each = zip(days.tolist(), scores(chance, days).tolist(), given, strict=True)
    api.predict(*(row(f"{fields}{d}", d * DAY, s, label=y, **fields) for d, s, y in each))


def healthy(chance, days):
    return chance.beta(2, 5, len(days))


def stuck(chance, days):
    return np.full(len(days), 0.3)


def cyclic(chance, days):
    return (healthy(chance, days) + (days % 7 >= 5) + 2 * (days % 1 < 0.25)) / 4


def positives(chance, days):
    return np.ones(len(days))


def firing(share):
    return lambda chance, days: np.where(chance.random(len(days)) < share, 0.9, 0.1)


def gauges(api, name):
    lines = re.findall(rf"^streameval_{name}{{(.*)}} (.*)$", api.get("/metrics").decode(), re.M)
    return dict(lines)


@pytest.mark.parametrize("horizon", ["400d", "2d"])
def test_a_stuck_model_shows_without_labels(monitor, horizon):
    api = monitor(horizon=horizon)
    send(api, 0, 30, healthy)
    well = api.get("drift")
    assert well["scores_shifted"] is False and well["score_psi"] < 0.2
    send(api, 30, 31, stuck)
    found = api.get("drift")
    assert found["scores_shifted"] is True and found["score_psi"] > 2
    assert set(found["score_quantiles"].values()) == {0.3}
    assert found["reference_score_quantiles"]["0.5"] == pytest.approx(0.264, abs=0.02)
    assert (found["alarm_rate"], found["predictions"]) == (0, 96)
    before = api.metrics(from_=found["reference_from"], to=found["reference_to"])
    assert found["reference_alarm_rate"] == before["alarm_rate"] > 0.08
    assert found["reference_predictions"] == pytest.approx(28 * 96, abs=4)
    assert max(found["histogram"]["shares"]) == 1
    assert sum(found["histogram"]["reference_shares"]) == pytest.approx(1)
    assert not any("precision" in key for key in found)
    assert gauges(api, "scores_shifted")['stream="s",window="24h"'] == "1.0"


def test_a_cycle_is_no_drift_even_a_week_after_an_outage(monitor):
    api = monitor()
    for first, last, scores in ((0, 26, cyclic), (26, 27, stuck), (27, 35, cyclic)):
        send(api, first, last, scores, per_day=300)
    for start, hours in ((33, 24), (34, 24), (30, 6), (30.5, 6), (28, 168)):
        begin = START + start * DAY
        found = api.get("drift", from_=begin, to=begin + hours * HOUR)
        assert found["scores_shifted"] is False
        assert (found["score_psi"] > 1) == bool(found["notes"]) == (hours < 168)
    assert api.get("drift", from_=START + 26 * DAY, to=START + 27 * DAY)["scores_shifted"] is True


def test_drift_says_what_it_cannot_know(monitor):
    api = monitor()
    api.predict()
    assert api.get("drift")["undefined"]["scores_shifted"] == "the reference has no scores"
    send(api, 0, 5, healthy, per_day=500)
    send(api, 5, 6, lambda chance, days: healthy(chance, days) + 0.08, per_day=500)
    assert "weekly cycle" in api.get("drift")["undefined"]["scores_shifted"]
    assert api.send("GET", "drift", to=START)[0] == 422
    api = monitor(reference={"from": "2024-01-01", "to": "2024-01-03"})
    found = api.get("drift")
    assert found["scores_shifted"] is True and found["reference_predictions"] == 1000


def test_scores_that_leave_a_constant_reference_have_shifted(monitor):
    api = monitor()
    send(api, 0, 9, stuck)
    assert api.get("drift")["score_psi"] == 0
    send(api, 9, 10, lambda chance, days: -1e300 * healthy(chance, days))
    assert api.get("drift")["scores_shifted"] is True


def test_what_if_has_the_alarm_rate_of_all_rows(monitor):
    api = monitor()
    rows = [
        row(n, n, n / 100, source="ab"[n >= 80], label=n % 2 if n < 9 else None) for n in range(100)
    ]
    api.predict(*rows)
    assert api.metrics()["what_if"]["alarm_rate"] == 0.5
    found = api.metrics(threshold=0.7, by="source")
    assert (found["what_if"]["fired"], found["what_if"]["alarm_rate"]) == (30, 0.3)
    assert [part["what_if"]["alarm_rate"] for part in found["parts"]] == [1 / 8, 1]


@pytest.mark.parametrize("horizon", ["400d", "2d"])
def test_a_lasting_drop_stays_through_a_restart_until_it_is_accepted(monitor, horizon):
    api = monitor(horizon=horizon)
    send(api, 0, 1, firing(0.9), positives)
    assert "2 earlier days" in api.metrics()["undefined"]["recall_dropped"]
    send(api, 1, 10, firing(0.9), positives)
    assert api.metrics()["recall_dropped"] is False
    send(api, 10, 75, firing(0.6), positives, per_day=24)
    found = api.metrics(window="24h")
    assert (found["recall_dropped"], found["precision_dropped"]) == (True, False)
    assert found["reference_recall"] == pytest.approx(0.9, abs=0.03)
    assert "2024-01-10" <= found["recall_dropped_since"] < "2024-01-13"
    assert found["notes"][0].startswith("Recall has dropped from 0.")
    assert api.metrics(to=START + 10 * DAY)["recall_dropped"] is False
    assert set(gauges(api, "recall_dropped").values()) == {"1.0"}
    assert monitor(horizon=horizon).metrics(window="24h") == found
    api = monitor(horizon=horizon, reference={"from": "2024-02-01", "to": "2024-03-01"})
    assert api.metrics()["recall_dropped"] is False
    assert monitor(horizon=horizon, reference="28d").metrics()["recall_dropped"] is True


def test_late_labels_count_and_shadows_and_other_sources_do_not(monitor):
    api = monitor()
    send(api, 0, 12, firing(0.9), positives, source="a")
    late = [row(n, 10 * DAY + n * 900, 0.9, source="b") for n in range(150)]
    api.predict(*late, *({**one, "score": 0.1, "version": "next", "shadow": True} for one in late))
    assert not api.metrics()["precision_dropped"]
    api.label(*((n, n % 2) for n in range(150)))
    assert [api.metrics()[f"{rate}_dropped"] for rate in ("precision", "recall")] == [True, False]
    assert api.metrics(source="a")["precision_dropped"] is False


def test_rows_that_still_await_their_chargebacks_are_no_drop(monitor):
    api = monitor(unlabelled="negative", label_delay="5d")
    send(api, 0, 10, firing(0.9), positives)
    send(api, 10, 15, firing(0.9))
    assert api.metrics(window="24h")["precision_dropped"] is False
    send(api, 15, 16, firing(0.9))
    assert api.metrics(window="24h")["precision_dropped"] is True


def test_a_denser_sample_of_the_rest_is_no_drop(monitor):
    api = monitor(unlabelled="sampled")
    rows = [
        row(
            n, n * 300, 0.9 if n % 2 else 0.1, label=1 if n % 2 or n % 10 == 0 or n > 3000 else None
        )
        for n in range(4500)
    ]
    api.predict(*rows)
    found = api.metrics()
    assert found["recall_dropped"] is False
    assert found["reference_recall"] == pytest.approx(0.5, abs=0.05)


def test_labels_that_cannot_give_a_recall_cannot_give_a_drop(monitor):
    api = monitor(truth="verdicts")
    send(api, 0, 5, firing(0.9), positives)
    found = api.metrics()
    assert found["undefined"]["recall_dropped"] == found["undefined"]["recall"]
    assert found["precision_dropped"] is False


def test_only_a_source_that_has_broken_its_habit_is_silent(monitor):
    api = monitor()
    sends = {
        "steady": lambda hour: True,
        "stopped": lambda hour: hour < 14 * 24 - 5,
        "weekdays": lambda hour: hour // 24 % 7 < 5,
        "rare": lambda hour: hour in (0, 50, 90),
    }
    api.predict(
        *(
            row(f"{s}{h}", h * HOUR, 0.1, source=s)
            for h in range(14 * 24)
            for s in sends
            if sends[s](h)
        )
    )
    expected = {
        f'source="{name}",stream="s",window="15d"': str(float(name == "stopped")) for name in sends
    }
    assert gauges(api, "source_silent") == expected


@pytest.mark.parametrize(
    "reference", [7, "soon", {"from": "2024-01-01"}, {"from": "2024-02-01", "to": "2024-01-01"}]
)
def test_a_bad_reference_is_refused(reference):
    with pytest.raises(InputError, match="reference"):
        Settings.read({"reference": reference})
