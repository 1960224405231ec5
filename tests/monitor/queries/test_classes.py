"""A stream of classes reads as the library's `Confusion` does."""

import csv
import io
import math

import numpy as np
import pytest
from prometheus_client.parser import text_string_to_metric_families
from serving import DAY, START, in_thread

import streameval as se

QUEUES = [*(f"queue {n}" for n in range(10)), 'a "quoted"\\\nname', "=SUM(A1)/x"]


def tickets(count=3000, seed=0):
    """Queues of very different sizes. The router is right for 3 in 4, and else often one off."""
    draw = np.random.default_rng(seed)
    truths = draw.choice(12, count, p=(shares := 0.75 ** np.arange(12)) / shares.sum())
    shifts = draw.choice([0, 1, 5], count, p=[0.75, 0.2, 0.05])
    return [
        {
            "id": n,
            "time": START + n * 4 * DAY // count,
            "predicted": QUEUES[(truth + shift) % 12],
            "label": QUEUES[truth],
            "source": "ab"[n % 2],
            "weight": n % 7 + 0.5,
            "tags": {"lang": ["de", "en", "fr"][n % 3]},
        }
        for n, (truth, shift) in enumerate(zip(truths.tolist(), shifts.tolist(), strict=True))
    ]


def library(rows, weighted=False):
    total = se.Confusion(QUEUES)
    truths, predicted, weights = (
        [one[k] for one in rows] for k in ("label", "predicted", "weight")
    )
    total.update(truths, predicted, sample_weight=weights if weighted else None)
    return total.compute()


def assert_same(answer, result):
    assert {key: answer[key] for key in result.to_dict()} == pytest.approx(result.to_dict())


ROWS = tickets()


@pytest.fixture(scope="module")
def router(tmp_path_factory):
    with in_thread(tmp_path_factory.mktemp("db") / "m.db", classes=QUEUES) as api:
        api.predict(*(one | {"label": None} for one in ROWS))
        api.metrics()  # so that the labels change summaries that are cached
        api.label(*((one["id"], one["label"]) for one in ROWS))
        yield api


def test_a_router_of_12_classes_reads_its_true_macro_f1(router):
    found, result = router.metrics(), library(ROWS)
    f1s = []
    for own, name in zip(found["classes"], QUEUES, strict=True):
        tp = sum(one["label"] == one["predicted"] == name for one in ROWS)
        f1s.append(2 * tp / sum((one["label"], one["predicted"]).count(name) for one in ROWS))
        assert (own["class"], own["tp"], own["f1"]) == (name, tp, pytest.approx(f1s[-1]))
        assert (own["recall_low"], own["recall_high"]) == result[name].interval("recall")
    assert found["macro_f1"] == pytest.approx(np.mean(f1s))
    assert_same(found, result)
    assert (found["accuracy_low"], found["accuracy_high"]) == result.interval("accuracy")
    assert (found["predictions"], found["pending"], found["notes"]) == (3000, 0, [])
    assert not {"what_if", "alarm_rate", "precision", "roc_auc"} & found.keys()


def test_the_most_confused_pairs_lead_to_their_rows(router):
    pairs, matrix = router.metrics()["confused"], library(ROWS).matrix
    mistakes = np.sort((matrix * (1 - np.eye(12, dtype=int))).ravel())[::-1]
    assert [pair["count"] for pair in pairs] == mistakes[:20].tolist()
    first = pairs[0]
    assert first == {
        "label": "queue 0",
        "predicted": "queue 1",
        "count": matrix[0, 1],
        "share": matrix[0, 1] / matrix[0].sum(),
    }
    rows = router.get("rows", label="queue 0", predicted="queue 1", limit=1000)["rows"]
    assert [(one["outcome"], one["score"]) for one in rows] == [("wrong", None)] * first["count"]
    text = router.get("rows", outcome="wrong", label=QUEUES[-1], format="csv").decode()
    labels = [line["label"] for line in csv.DictReader(io.StringIO(text))]
    assert labels == ["'=SUM(A1)/x"] * (matrix[-1].sum() - matrix[-1, -1])


def test_a_key_may_name_a_class_that_has_a_comma(tmp_path):
    with in_thread(tmp_path / "m.db", classes=["late", "late, lost", "late,r"]) as api:
        api.predict(
            {"id": 1, "time": START, "predicted": "late", "label": "late"},
            {"id": 2, "time": START, "predicted": "late", "label": "late, lost"},
        )
        expected = {"recall/late, lost": 0, "precision/late": 0.5, "recall/late": 1}
        keys = ",".join(expected)
        for found in (api.metrics(keys=keys), *api.get("series", keys=keys)["points"]):
            assert {key: found[key] for key in expected} == expected


def test_parts_points_weights_and_further_keys_are_the_library_s(router):
    for part in router.metrics(by="source")["parts"]:
        assert_same(part, library([one for one in ROWS if one["source"] == part["source"]]))
    for part in router.metrics(by="tag.lang", weighted="true")["parts"]:
        own = [one for one in ROWS if one["tags"]["lang"] == part["tag.lang"]]
        assert_same(part, library(own, weighted=True))
        assert part["accuracy_low"] is None and "weight" in part["undefined"]["accuracy_low"]
    keys = ["macro_iou", f"recall/{QUEUES[-1]}", "macro_f1_low"]
    found = router.metrics(keys=",".join(keys))
    assert {key: found[key] for key in keys} == library(ROWS).to_dict(keys)
    for tz, edge in (("UTC", 0), ("Asia/Kolkata", -19800)):
        points = router.get("series", step="1d", tz=tz, keys="f1/queue 0")["points"]
        assert len(points) == 4 + (edge < 0)
        for day, point in enumerate(points):
            result = library([one for one in ROWS if (one["time"] - START - edge) // DAY == day])
            assert_same(point, result)
            assert point["f1/queue 0"] == result["queue 0"].f1


@pytest.mark.parametrize(
    ("route", "query", "status", "reason"),
    [
        ("threshold", {"min_recall": 0.9}, 409, "has no threshold"),
        ("metrics", {"threshold": 0.5}, 409, "has no threshold"),
        ("state", {}, 409, "format=csv"),
        ("compare", {"a": 1, "b": 2}, 409, "by=version"),
        ("metrics", {"keys": "roc_auc"}, 422, "needs scores"),
        ("series", {"keys": "recall"}, 422, "macro_recall"),
        ("metrics", {"keys": "f1/absent"}, 422, "absent"),
        ("rows", {"outcome": "fn"}, 422, "outcome=wrong"),
        ("rows", {"label": "absent"}, 422, "must be one of"),
    ],
)
def test_a_read_that_needs_scores_is_refused_with_the_way_on(router, route, query, status, reason):
    found, refusal = router.send("GET", route, **query)
    assert found == status and reason in refusal["detail"]


def test_prometheus_has_the_whole_each_source_and_each_class(router):
    families = text_string_to_metric_families(router.get("/metrics").decode())
    gauges = {
        (
            one.name.removeprefix("streameval_"),
            one.labels.get("class", one.labels.get("source")),
        ): one.value
        for family in families
        for one in family.samples
        if one.labels.get("window", "7d") == "7d"
    }
    result = library(ROWS)
    assert (gauges["macro_f1", None], gauges["rows", None]) == (result.macro.f1, 3000)
    assert [gauges["class_recall", name] for name in QUEUES] == [result[n].recall for n in QUEUES]
    assert gauges["source_accuracy", "a"] == library(ROWS[::2]).accuracy
    assert (gauges["label_coverage", None], gauges["needs_setting", None]) == (1, 0)
    assert not {"recall", "alarm_rate", "threshold", "fired_total"} & {name for name, _ in gauges}


def test_corrections_withdrawals_erasure_and_folding_all_show(monitor):
    api, rows = monitor(classes=QUEUES, horizon="2d"), tickets(400)
    api.predict(*rows)
    assert api.metrics()["count"] == 400
    api.ok("POST", "erase", {"ids": [397]})
    api.label((399, None), (398, QUEUES[7], 1))
    found = api.metrics()
    assert_same(found, library([*rows[:397], rows[398] | {"label": QUEUES[7]}]))
    assert found["pending"] == 1 and api.get("rows/399")["outcome"] == "pending"
    empty = api.metrics(to=START)
    assert empty["accuracy"] is None and empty["undefined"]["macro_f1"] == "no row has a label"
    assert api.get("series", to=START)["points"] == empty["confused"] == []


def test_a_tag_s_value_with_more_wrong_classes_is_called_worse(monitor):
    api = monitor(classes=QUEUES)
    lost = {"predicted": "queue 9"}
    api.predict(*(one | lost if one["id"] % 6 == 0 else one for one in ROWS[:900]))
    assert [part["worse_in"] for part in api.metrics(by="tag.lang")["parts"]] == [
        ["accuracy"],
        [],
        [],
    ]
    assert api.get("/dashboard/s/tags")[0]["worse"] == ["de"]


def test_a_router_that_gets_stuck_pages(monitor):
    api = monitor(classes=QUEUES)
    rows = [one | {"time": START + one["id"] * 600} for one in ROWS]
    api.predict(*rows[:2700])
    assert api.metrics()["accuracy_dropped"] is False
    api.predict(*(one | {"predicted": "queue 1"} for one in rows[2700:]))
    assert api.metrics()["notes"][0].startswith("Accuracy has dropped from 0.7")
    assert 'accuracy_dropped{stream="s",window="24h"} 1' in api.get("/metrics").decode()


def labelled_only(flag):
    return [one if flag(one) else one | {"label": None} for one in ROWS]


def test_labels_that_cannot_stand_for_the_rest_give_no_accuracy(monitor):
    api = monitor(classes=QUEUES, streams={"sampled": {"unlabelled": "sampled"}})
    api.on("fair").predict(*labelled_only(lambda one: one["id"] % 5 == 0))
    assert_same(api.on("fair").metrics(), library(ROWS[::5]))

    api.on("reroutes").predict(*labelled_only(lambda one: one["label"] != one["predicted"]))
    found = api.on("reroutes").metrics(by="source")
    assert [one["accuracy"] for one in (found, *found["parts"])] == [None] * 3
    assert "only mistakes get labels" in found["undefined"]["macro_f1"]

    uneven = labelled_only(lambda one: one["predicted"] != "queue 0" or one["id"] % 10 == 0)
    api.on("uneven").predict(*uneven)
    found = api.on("uneven").metrics()
    assert (found["accuracy"], found["classes"][0]["recall"], found["confused"][0]["share"]) == (
        None,
    ) * 3
    assert found["classes"][1]["precision"] == library(ROWS)["queue 1"].precision
    assert 'needs_setting{stream="uneven",window="7d"} 1' in api.get("/metrics").decode()

    api.on("sampled").predict(*uneven)
    found, truth = api.on("sampled").metrics(), library(ROWS)
    assert math.isclose(found["classes"][0]["recall"], truth["queue 0"].recall, abs_tol=0.01)
    assert math.isclose(found["accuracy"], truth.accuracy, abs_tol=0.01)
    assert found["count"] == sum(one["label"] is not None for one in uneven)
    assert "scaled up" in found["undefined"]["accuracy_low"]
