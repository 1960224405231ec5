"""Rows without labels: each figure is right, or undefined with a reason that names the way on."""

import math
import tomllib
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
from prometheus_client.parser import text_string_to_metric_families
from serving import DAY, HOUR, START, row

import streameval as se
from streameval.metrics.keys import Key
from streameval.monitor.queries.labels import sampling

BOTH = ("recall", "f1", "accuracy", "specificity", "average_precision", "roc_auc")
SPAN = 7 * DAY


class Rows(NamedTuple):
    times: np.ndarray
    labels: np.ndarray
    scores: np.ndarray
    luck: np.ndarray  # uniform, and independent of the rest

    @property
    def fired(self):
        return self.scores >= 0.5

    def older_than(self, age):
        return self.times <= self.times[-1] - age

    def result(self, among=slice(None), **options):
        return se.evaluate(self.labels[among], self.scores[among], **options)

    def send(self, api, labelled, **fields):
        each = enumerate(zip(*(c.tolist() for c in (*self[:3], labelled)), strict=True))
        api.predict(
            *(
                row(n, at, score, label=label if known else None, source=n % 40, **fields)
                for n, (at, label, score, known) in each
            )
        )
        return api


def week(count=2000):
    """Recall is about 0.75, and precision about 0.6."""
    chance = np.random.default_rng(0)
    labels = (chance.random(count) < 0.15).astype(int)
    scores = (chance.normal(0.3, 0.15, count) + 0.3 * labels).clip(0, 1).round(3)
    return Rows(np.arange(count) * (SPAN // count), labels, scores, chance.random(count))


ROWS = week()


def gauge(api, name):
    families = text_string_to_metric_families(api.get("/metrics").decode())
    (family,) = (family for family in families if family.name == f"streameval_{name}")
    return [s.value for s in family.samples if s.labels.get("window", "7d") == "7d"]


def assert_no_recall(api, way_on):
    """In every read."""
    found = api.metrics(by="source", keys="log_loss")
    for key in (*BOTH, "recall_low", "log_loss"):
        assert found[key] is None and way_on in found["undefined"][key]
    assert way_on in found["notes"][0]
    assert found["what_if"]["recall"] is api.metrics(window="24h")["recall"] is None
    assert api.get("series", step="1d")["points"][-1]["recall"] is None
    assert way_on in api.get("threshold", min_recall=0.9)["undefined"]["threshold"]
    status, refusal = api.send("GET", "state")
    assert status == 409 and way_on in refusal["detail"]
    assert api.get("/dashboard/s")["curve"] is None
    assert math.isnan(gauge(api, "recall")[0])
    return found


@pytest.mark.parametrize("corrections", [0, 2])
def test_only_positives_get_labels(monitor, corrections):
    labelled = ROWS.labels == 1
    labelled[np.flatnonzero(ROWS.labels == 0)[:corrections]] = True
    api = ROWS.send(monitor(), labelled)
    found = assert_no_recall(api, 'unlabelled = "negative"')
    assert found["tp"] + found["fn"] == ROWS.labels.sum() and found["precision"] is None
    assert all(part["precision"] is None for part in found["parts"] if part["tp"] < part["fired"])
    assert api.metrics(source=3, window="2d")["recall"] is None
    assert not api.get("threshold", max_false_alarms_per_day=5)["met"]
    assert gauge(api, "needs_setting") == [1]


def test_unlabelled_rows_are_negative_once_the_delay_has_passed(monitor):
    ROWS.send(monitor(), (ROWS.labels == 1) & (ROWS.older_than(2 * DAY) | (ROWS.luck < 0.3)))
    api, due = monitor(unlabelled="negative", label_delay="2d"), ROWS.older_than(2 * DAY)
    found, expected = api.metrics(), ROWS.result(due).to_dict()
    assert {key: found[key] for key in expected} == pytest.approx(expected)
    assert (found["predictions"], found["label_coverage"], found["notes"]) == (2000, 1, [])
    assert found["pending"] == np.count_nonzero(~due & ~((ROWS.labels == 1) & (ROWS.luck < 0.3)))
    assert se.from_bytes(api.get("state")).compute().to_dict() == expected
    assert api.metrics(threshold=0.3)["what_if"]["fp"] == ROWS.result(due, threshold=0.3).fp
    assert gauge(api, "precision") == [expected["precision"]]

    late = int(np.flatnonzero(due & ROWS.fired & (ROWS.labels == 0))[0])
    api.label((late, 1))
    found = api.metrics()
    assert (found["fp"], found["count"]) == (expected["fp"] - 1, expected["count"])
    assert found["average_precision"] > expected["average_precision"]


def test_the_examples_fraud_stream_counts_chargebacks_that_take_months(monitor):
    written = tomllib.loads((Path(__file__).parents[3] / "examples" / "monitor.toml").read_text())
    payments = ROWS._replace(times=ROWS.times * 30, scores=(ROWS.scores + 0.47).clip(max=1))
    api = payments.send(monitor(**written).on("fraud"), ROWS.luck < 0)
    charged_back = (ROWS.labels == 1) & payments.older_than(90 * DAY * ROWS.luck)
    api.label(*((n, 1) for n in np.flatnonzero(charged_back).tolist()))
    found = api.metrics()
    expected = payments.result(payments.older_than(90 * DAY), threshold=0.97).to_dict()
    assert {key: found[key] for key in expected} == pytest.approx(expected) and found["fn"] > 20


def test_a_window_counts_back_from_labelled_to(monitor):
    api = ROWS.send(monitor(label_delay="3d"), ROWS.fired | ROWS.older_than(3 * DAY))
    found = api.metrics(window="2d")
    expected = ROWS.result(ROWS.older_than(3 * DAY) & ~ROWS.older_than(5 * DAY))
    assert (found["recall"], found["count"]) == (expected.recall, expected.count)
    assert found["predictions"] == np.count_nonzero(~ROWS.older_than(2 * DAY))
    days = [found[key][8:10] for key in ("labelled_from", "labelled_to", "from", "to")]
    assert days == ["02", "04", "05", "07"]
    points = api.get("series", window="2d", step="1d")["points"]
    assert sum(point["fn"] for point in points) == expected.fn
    assert points[-1]["alarm_rate"] and "label_delay" in points[-1]["undefined"]["precision"]
    assert "label_delay" in api.metrics(from_=START + 6 * DAY)["undefined"]["recall"]
    pinned = api.get("/dashboard/s", window="2d")["pinned"]
    assert api.metrics(**pinned)["count"] == expected.count


def test_only_alarms_get_labels(monitor):
    api = ROWS.send(monitor(), ROWS.fired)
    found = assert_no_recall(api, '"verdicts"')
    assert all(part["recall"] is None for part in found["parts"])
    assert found["precision"] == found["what_if"]["precision"] == ROWS.result().precision
    assert api.metrics(threshold=0.4)["what_if"]["precision"] is None
    assert api.get("threshold", max_false_alarms_per_day=99)["threshold"] >= 0.5


@pytest.mark.parametrize("late", ["all that did not fire", "misses alone"])
def test_misses_get_their_labels_later_than_alarms(monitor, late):
    is_prompt = ROWS.fired | ((ROWS.labels == 0) & (late == "misses alone"))
    api = ROWS.send(monitor(), is_prompt | ROWS.older_than(3 * DAY))
    assert assert_no_recall(api, "label_delay")["precision"] == ROWS.result().precision
    assert api.metrics(to=START + 3 * DAY)["recall"] == ROWS.result(ROWS.times < 3 * DAY).recall
    found = monitor(label_delay="3d").metrics()
    assert (found["recall"], found["notes"]) == (ROWS.result(ROWS.older_than(3 * DAY)).recall, [])


def test_misses_are_late_though_all_labels_take_time(monitor):
    is_miss = (ROWS.labels == 1) & ~ROWS.fired
    found = ROWS.send(monitor(), ROWS.older_than(np.where(is_miss, 4 * DAY, DAY))).metrics()
    assert "label_delay" in found["undefined"]["recall"]


BURST = ROWS._replace(scores=np.where(ROWS.older_than(DAY // 2), ROWS.scores, 0.9))
ORDINARY = {
    "a random tenth": (ROWS, ROWS.luck < 0.1),
    "all after two days": (ROWS, ROWS.older_than(2 * DAY)),
    "after a random wait": (ROWS, ROWS.older_than(-DAY * np.log(ROWS.luck))),
    "alarms a little sooner": (ROWS, ROWS.fired | ROWS.older_than(2 * HOUR)),
    "none yet in a burst of alarms": (BURST, ROWS.older_than(DAY // 2 + 1800)),
}


@pytest.mark.parametrize("case", ORDINARY)
def test_ordinary_streams_keep_their_figures(monitor, case):
    rows, labelled = ORDINARY[case]
    found, expected = rows.send(monitor(), labelled).metrics(), rows.result(labelled).to_dict()
    assert {key: found[key] for key in expected} == pytest.approx(expected)
    assert found["notes"] == []


def test_a_budget_allows_for_the_rows_without_a_label(monitor):
    api = monitor()
    api.predict(
        *(
            row(n, 60 * n, score, label=label if known else None)
            for n, (label, score, known) in enumerate(
                zip(ROWS.labels.tolist(), ROWS.scores, ROWS.luck < 0.5, strict=True)
            )
        )
    )
    found = api.get("threshold", max_false_alarms_per_day=100)
    true_rate = ROWS.result(threshold=found["threshold"]).fp / (2000 * 60 / DAY)
    assert found["fp_per_day"] <= 100 and true_rate == pytest.approx(found["fp_per_day"], rel=0.2)


def test_samples_are_scaled_up(monitor):
    labelled = ROWS.luck < np.where(ROWS.fired, 0.8, 0.2)
    assert ROWS.send(monitor(), labelled).metrics()["recall"] is None
    api = monitor(unlabelled="sampled")
    weights = np.empty(len(labelled))
    for side in (ROWS.fired, ~ROWS.fired):
        weights[side] = side.sum() / (side & labelled).sum()
    found = api.metrics(keys="log_loss,iou", threshold=0.4)
    for figures, threshold, more in (
        (found, 0.5, ["log_loss", *BOTH]),
        (found["what_if"], 0.4, []),
    ):
        result = ROWS.result(labelled, sample_weight=weights[labelled], threshold=threshold)
        expected = result.to_dict(["tp", "fn", "precision", "recall", "iou", *more])
        assert {key: figures[key] for key in expected} == pytest.approx(expected)
    assert found["recall_low"] < ROWS.result().recall < found["recall_high"]
    assert (found["count"], found["notes"]) == (labelled.sum(), [])
    assert gauge(api, "recall") == [found["recall"]] and gauge(api, "labels_sampled") == [1]
    best = api.get("threshold", min_recall=0.9)
    assert best["threshold"] == result.precision_at_recall(0.9).threshold
    assert api.send("GET", "state")[0] == 409
    api = monitor(exact_rows=0, max_bytes=8192)
    low, high = api.metrics()["average_precision_bounds"]
    assert low - 1e-9 <= found["average_precision"] <= high + 1e-9 and low < high
    api.predict(row("a", 0, 0.9, label=1, source="new"), row("b", 0, 0.1, source="new"))
    found = api.metrics(source="new")
    assert found["precision"] == 1 and "label a sample" in found["undefined"]["recall"]


@pytest.mark.parametrize("key", ["recall", "f1", "accuracy", "precision"])
def test_the_interval_of_a_sample_covers_the_truth(key):
    """Each sample of the rest holds three misses on average, and some hold none."""
    chance, counts = np.random.default_rng(0), np.zeros((4000, 3, 2, 1), np.int64)
    for fired, (rows, size, share) in enumerate([(100_000, 1000, 0.003), (1000, 200, 0.6)]):
        positives = chance.binomial(size, share, len(counts))
        counts[:, :, fired, 0] = np.array(
            [positives * 0 + rows - size, size - positives, positives]
        ).T
    truth = se.evaluate([1, 0, 1, 0], [1.0, 1, 0, 0], sample_weight=[600, 400, 300, 99_700])
    low, high = sampling.interval(counts, Key.parse(key))
    assert 0.93 < np.mean((low <= getattr(truth, key)) & (getattr(truth, key) <= high)) < 0.99


def test_logits_need_a_threshold(monitor):
    logits = ROWS._replace(scores=(ROWS.scores - 0.5) * 8)
    api, expected = logits.send(monitor(), ROWS.luck < 1, version="v"), ROWS.result()
    api.ok("PUT", "incidents/1", {"start": START, "end": START + HOUR})
    found = api.metrics(by="source")
    for key in ("recall", "fp", "fired", "alarm_rate", "caught", "missed_incidents"):
        assert found[key] is None and "threshold" in found["undefined"][key]
    assert found["what_if"]["recall"] is found["parts"][0]["recall"] is None
    assert api.get("series")["points"][0]["false_alarms"] is None
    assert math.isnan(gauge(api, "recall")[0])
    assert found["average_precision"] == pytest.approx(expected.average_precision)
    assert api.metrics(threshold=0)["what_if"]["recall"] == expected.recall
    assert "recall" in se.from_bytes(api.get("state")).compute().undefined

    api = monitor(threshold=0)
    found = api.metrics()
    assert (found["recall"], found["fired"]) == (expected.recall, ROWS.fired.sum())
    assert se.from_bytes(api.get("state")).compute().recall == expected.recall


def test_a_threshold_of_one_half_that_is_set_is_obeyed(monitor):
    api = monitor(threshold=0.5)
    api.predict(row(1, 0, 3, label=1), row(2, 1, -2, label=1))
    found, state = api.metrics(), se.from_bytes(api.get("state"))
    assert found["recall"] == found["what_if"]["recall"] == state.compute().recall == 0.5


def test_a_sender_that_says_which_rows_fired_needs_no_threshold(monitor):
    api = monitor()
    api.predict(row(1, 0, 80, fired=True, label=1), row(2, 1, 20, fired=False, label=1))
    found = api.metrics()
    assert (found["recall"], found["what_if"]["recall"]) == (0.5, None)


def test_a_stream_that_is_sent_only_its_alarms(monitor):
    alarms = Rows(*(column[ROWS.fired] for column in ROWS))
    api = alarms.send(monitor(), alarms.luck < 1)
    found = assert_no_recall(api, 'signal = "firings"')
    assert (found["precision"], found["fn"]) == (ROWS.result().precision, None)


def test_labels_under_other_ids_do_not_make_every_row_negative(monitor):
    api = ROWS.send(monitor(unlabelled="negative"), ROWS.luck < 0)
    api.label(*((f"row-{n}", 1) for n in range(50)))
    assert "same ids" in api.metrics()["undefined"]["precision"]


def test_labels_that_came_past_a_short_horizon(monitor):
    is_miss = (ROWS.labels == 1) & ~ROWS.fired
    api = ROWS.send(monitor(horizon="1h"), ~is_miss)
    api.label(*((n, 1) for n in np.flatnonzero(is_miss).tolist()))
    assert "longer horizon" in api.metrics()["undefined"]["recall"]


def test_rows_that_were_folded_without_their_scores(monitor):
    ROWS.send(monitor(horizon="1d"), ROWS.labels == 1)
    found, expected = monitor(horizon="1d", unlabelled="negative").metrics(), ROWS.result()
    assert found["precision"] == expected.precision and found["average_precision"] is None


def with_shadow(api, labelled):
    """The shadow drops some false alarms, and raises many more of its own."""
    is_negative = ROWS.labels == 0
    flipped = is_negative & (ROWS.luck < np.where(ROWS.fired, 0.5, 0.15))
    shadow = ROWS._replace(scores=np.where(flipped, 0.999 - ROWS.scores, ROWS.scores))
    ROWS.send(api, labelled, version="live")
    shadow.send(api, labelled & False, version="new", shadow=True)
    return shadow


@pytest.mark.parametrize("truth", ["verdicts", "rows"])
def test_a_shadow_has_no_precision_until_its_own_alarms_are_judged(monitor, truth):
    api = monitor(truth=truth)
    shadow = with_shadow(api, ROWS.fired)
    found = api.get("compare", a="live", b="new")
    assert found["a_precision"] == ROWS.result().precision and not any(found["verdicts"].values())
    assert "own alarms" in found["undefined"]["b_precision"]
    assert api.metrics(version="new")["precision"] is None
    assert [math.isnan(value) for value in gauge(api, "version_precision")] == [False, True]

    own = np.flatnonzero(shadow.fired & ~ROWS.fired).tolist()
    api.label(*((n, int(ROWS.labels[n])) for n in own))
    found = api.get("compare", a="live", b="new")
    assert found["b_precision"] == api.metrics(version="new")["precision"]
    assert found["b_precision"] == shadow.result().precision
    assert (found["verdicts"]["precision"], found["verdicts"]["recall"]) == ("a is better", None)


@pytest.mark.parametrize("unlabelled", ["negative", "sampled"])
def test_compare_follows_the_settings(monitor, unlabelled):
    api, due = monitor(unlabelled=unlabelled, label_delay="1d"), ROWS.older_than(DAY)
    is_sampled = ROWS.fired | (np.arange(len(due)) % 3 == 0)
    shadow = with_shadow(api, due & (is_sampled if unlabelled == "sampled" else ROWS.labels == 1))
    found, alone = api.get("compare", a="live", b="new"), api.metrics()
    assert found["predictions"] == due.sum() and found["labelled_to"] == alone["labelled_to"]
    for key in ("precision", "recall", "average_precision"):
        assert found[f"a_{key}"] == pytest.approx(alone[key])
    assert found["b_precision"] == pytest.approx(shadow.result(due).precision, abs=0.03)
    assert found["verdicts"]["precision"] == "a is better"


def test_versions_of_a_stream_of_incidents_are_judged_by_those(monitor):
    """One fires throughout 4 of 12 incidents. The other fires once in each, and twice in vain."""
    api = monitor(truth="incidents")
    for n in range(12):
        api.ok(
            "PUT", f"incidents/{n}", {"start": START + n * DAY, "end": START + n * DAY + 9 * HOUR}
        )
    hours = range(12 * 24)
    long = [float(hour < 4 * 24 and hour % 24 < 10) for hour in hours]
    brief = [float(hour % 24 == 3 or hour in (15, 40)) for hour in hours]
    api.predict(*(row(h, h * HOUR, long[h], version="long") for h in hours))
    api.predict(*(row(h, h * HOUR, brief[h], version="brief", shadow=True) for h in hours))
    found = api.get("compare", a="long", b="brief")
    assert (found["a_caught"], found["b_caught"], found["b_false_alarms"]) == (4, 12, 2)
    assert found["b_false_alarms_per_day"] == api.metrics(version="brief")["false_alarms_per_day"]
    assert {key: verdict for key, verdict in found["verdicts"].items() if verdict} == {
        "incident_recall": "b is better",
        "false_alarms_per_day": "unsure",
    }
    assert api.get("compare", a="long", b="brief", from_=START + 5 * HOUR)["b_caught"] == 12


def test_a_stream_can_follow_the_advice_to_use_verdicts(monitor):
    api = ROWS.send(monitor(), ROWS.fired | (ROWS.luck < 0.01))
    before = assert_no_recall(api, 'truth = "verdicts"')
    found = monitor(truth="verdicts").metrics()
    assert (found["precision"], found["count"]) == (ROWS.result().precision, ROWS.fired.sum())
    assert (found["pending"], found["label_coverage"], found["notes"]) == (0, 1, [])
    assert monitor(truth="rows").metrics(by="source", keys="log_loss") == before
    with pytest.raises(se.InputError, match='new stream with truth = "incidents"'):
        monitor(truth="incidents")


def test_rows_that_fired_by_another_threshold_are_pointed_out(monitor):
    ROWS.send(monitor(), ROWS.luck < 1)
    api = ROWS.send(monitor(threshold=0.7), ROWS.luck < 0, version="new", shadow=True)
    differing = np.count_nonzero(ROWS.fired & (ROWS.scores < 0.7))
    (note,) = api.metrics()["notes"]
    assert f"0.7 would decide {differing} rows otherwise" in note
    (note,) = api.get("compare", a="", b="new")["notes"]
    assert f"{differing} rows of the version ''" in note
    assert not any("would decide" in note for note in api.metrics(version="new")["notes"])


def test_negatives_without_a_delay_are_pointed_out(monitor):
    (note,) = ROWS.send(monitor(unlabelled="negative"), ROWS.labels == 1).metrics()["notes"]
    assert "Set label_delay" in note


def test_wide_bounds_name_the_setting_of_the_stream(monitor):
    api = ROWS.send(monitor(max_bytes=256, exact_rows=1), ROWS.luck < 1)
    assert "raise the stream's max_bytes" in api.metrics()["undefined"]["average_precision"]
