"""Figures by tag and by weight are the library's on the same rows, however those are kept."""

import numpy as np
import pytest
from prometheus_client.parser import text_string_to_metric_families
from serving import DAY, HOUR, START, in_thread, row

import streameval as se
from streameval.monitor import limits
from streameval.monitor.queries.period import Period
from streameval.monitor.queries.tags import period as tag_period
from streameval.monitor.storage.summaries import confusions, pages

KEYS = ["count", "tp", "fp", "fn", "tn", "precision", "recall", "average_precision", "roc_auc"]
COUNTRIES = ["DE", "FR", '<b>"\n', None]


def make_rows(size=1200, seed=0):
    """The model misses most positives in FR, and those are the heavy ones."""
    random, rows = np.random.default_rng(seed), []
    for n in range(size):
        country, label = COUNTRIES[random.integers(4)], int(random.random() < 0.3)
        score = random.normal(0.3 + label * (0.1 if country == "FR" else 0.4), 0.12)
        fields = {"label": label, "source": n % 3, "version": f"v{n // 700}"}
        fields["weight"] = round(random.random() * (90 if country == "FR" else 9), 1)
        # A tag that comes late widens some chunks only.
        fields["tags"] = {"country": country} | ({"late": n % 2 == 0} if n > 400 else {})
        rows.append(row(n, n * 300, round(float(np.clip(score, 0, 1)), 3), **fields))
    return rows


def expected(rows, weighted=False, missing=None):
    labels = [missing if one["label"] is None else one["label"] for one in rows]
    scores, weights = ([one[key] for one in rows] for key in ("score", "weight"))
    result = se.evaluate(labels, scores, sample_weight=weights if weighted else None)
    return pytest.approx(result.to_dict(KEYS), rel=1e-9, abs=1e-9)


def figures(answer):
    return {key: answer[key] for key in KEYS}


def of_country(rows, country):
    return [one for one in rows if one["tags"]["country"] == country]


def check(api, rows, missing=None, **query):
    for weighted in (False, True):
        whole = api.metrics(by="tag.country", weighted=weighted, **query)
        assert figures(whole) == expected(rows, weighted, missing)
        assert len(whole["parts"]) == len(COUNTRIES)
        for part in whole["parts"]:
            own = of_country(rows, country := part["tag.country"])
            alone = api.metrics(weighted=weighted, **query, **{"tag.country": country or ""})
            assert figures(part) == expected(own, weighted, missing)
            assert figures(alone) == expected(own, weighted, missing)
            assert part["predictions"] == alone["predictions"] == len(own)


@pytest.mark.parametrize("unlabelled", ["unknown", "negative"])
def test_late_and_corrected_labels_reach_the_cached_summaries(monitor, monkeypatch, unlabelled):
    monkeypatch.setattr(pages, "PAGE_CHUNKS", 1)
    api, rows = monitor(unlabelled=unlabelled), make_rows()
    api.predict(*(one | {"label": None} if one["id"] % 4 == 0 else one for one in rows))
    for query in ({"by": "tag.country"}, {"tag.country": "FR"}):
        api.metrics(weighted=True, **query)
    api.label(*((one["id"], one["label"]) for one in rows[::4]))
    for one in rows[::7]:
        one["label"] = 1 - one["label"]
    api.label(*((one["id"], one["label"], 1) for one in rows[::7]))
    check(api, rows)
    chosen = [one for one in rows[100:1000] if one["source"] == 1]
    check(monitor(), chosen, source=1, from_=rows[100]["time"], to=rows[1000]["time"])


def test_every_read_takes_a_tag_and_weights(monitor):
    api, rows = monitor(), make_rows()
    bare = [{key: one[key] for key in ("id", "time", "source")} for one in rows]
    api.predict(*rows, *(one | {"score": 0.9, "version": "all", "shadow": 1} for one in bare))
    api.ok("PUT", "incidents/1", {"start": START + HOUR, "end": START + 2 * HOUR})
    only, own = {"tag.country": "FR"}, of_country(rows, "FR")
    both = [one for one in own if one["tags"].get("late") is True]
    assert figures(api.metrics(**only, **{"tag.late": "true"})) == expected(both)
    by_version = api.metrics(by="version", **only)["parts"]
    assert figures(by_version[0]) == expected([one for one in own if one["version"] == "v0"])
    state = se.from_bytes(api.get("state", **only)).compute()
    assert state.to_dict(KEYS) == expected(own)
    whole = api.metrics(weighted=True, **only)
    assert whole["recall_low"] is None and "weights" in whole["undefined"]["recall_low"]
    assert whole["caught"] is None and "no tags" in whole["undefined"]["caught"]
    points = api.get("series", step="1d", weighted=True, **only)["points"]
    assert sum(point["fn"] for point in points) == pytest.approx(whole["fn"])
    labels, scores, weights = ([one[k] for one in own] for k in ("label", "score", "weight"))
    best = se.evaluate(labels, scores, sample_weight=weights).precision_at_recall(0.8)
    found = api.get("threshold", min_recall=0.8, weighted=True, **only)
    assert (found["threshold"], found["recall"]) == pytest.approx((best.threshold, best.recall))
    compared = api.get("compare", a="all", b="v0", weighted=True, **only)
    old = api.metrics(version="v0", weighted=True, **only)
    assert (compared["a_recall"], compared["b_recall"]) == pytest.approx((1, old["recall"]))
    assert compared["verdicts"]["recall"] == "a is better"
    assert api.send("GET", "metrics", by="tag.county")[0] == 422
    assert "There are 'country'" in api.metrics(**{"tag.county": "FR"})["notes"][0]


def test_the_values_that_are_surely_worse(monitor):
    api = monitor()
    api.predict(*make_rows(), row("x", 0, 0.1, label=1, tags={"country": "IT"}))
    found = {
        part["tag.country"]: part["worse_in"] for part in api.metrics(by="tag.country")["parts"]
    }
    assert found == dict.fromkeys(COUNTRIES, []) | {"FR": ["recall"], "IT": None}  # noqa: RUF024
    assert all(not part["worse_in"] for part in api.metrics(by="tag.late")["parts"])


def test_gauges_of_tags_and_weights_stay_within_their_limits(monitor, monkeypatch):
    monkeypatch.setattr(limits, "GAUGE_TAGS", 3)
    monkeypatch.setattr(limits, "GAUGE_TAG_VALUES", 2)
    streams = {"a": {"classes": [0, 1]}, "s": {"horizon": "2d"}}
    api, rows = monitor(streams=streams), make_rows()
    api.predict(*rows)
    api.on("a").predict(*(one | {"predicted": int(one["score"] >= 0.5)} for one in rows))
    gauges = {}
    for family in text_string_to_metric_families(api.get("/metrics").decode()):
        for name, labels, value, *_ in family.samples:
            own = (labels.get(key) for key in ("stream", "window", "tag", "value"))
            gauges[name.removeprefix("streameval_"), *filter(None, own)] = value
    day = api.metrics(window="24h", by="tag.country")["parts"]
    busiest = sorted(day[1:], key=lambda part: -part["predictions"])[:2]
    assert {key[1:]: value for key, value in gauges.items() if key[0] == "tag_recall"} == {
        ("s", "24h", "country", part["tag.country"]): part["recall"] for part in (*busiest, day[-1])
    }
    assert gauges["tags_without_gauges", "s"] == 1
    for stream, window, key in (("s", "24h", "recall"), ("a", "7d", "accuracy")):
        assert gauges["tag_surely_worse", stream, window, "country", "FR"] == 1
        assert gauges["tag_worse_values", stream, window, "country"] == 1
        weighted = api.on(stream).metrics(window=window, weighted=True)
        assert gauges[f"by_weight_{key}", stream, window] == weighted[key]


def test_sampled_labels_are_scaled_within_each_value_and_by_weight(monitor):
    api, rows = monitor(unlabelled="sampled"), make_rows()
    sent = [
        one if one["score"] >= 0.5 or one["id"] % 3 == 0 else one | {"label": None} for one in rows
    ]
    api.predict(*sent)
    own = of_country(sent, "FR")
    rest = [one for one in own if one["score"] < 0.5]
    scale = len(rest) / sum(one["label"] is not None for one in rest)
    scaled = [one | {"weight": one["weight"] * scale} if one in rest else one for one in own]
    part = api.metrics(by="tag.country", weighted=True)["parts"][-1]
    wanted = expected([one for one in scaled if one["label"] is not None], True)
    assert figures(part) | {"count": wanted.expected["count"]} == wanted
    assert part["worse_in"] is None


def test_a_delay_and_missing_labels_are_judged_for_each_value(monitor):
    api, rows = monitor(label_delay="1d"), make_rows()
    api.predict(*rows[:912], *(one | {"label": None} for one in rows[912:]))
    parts = api.metrics(window="2d", by="tag.country", weighted=True)["parts"]
    assert figures(parts[-1]) == expected(of_country(rows[336:912], "FR"), True)
    assert parts[-1]["pending"] == len(of_country(rows[912:], "FR"))
    unjudged = [one["id"] for one in of_country(rows[:912], "FR") if one["score"] < 0.5]
    api.label(*((id, None, 1) for id in unjudged))
    *_, germany, france = api.metrics(by="tag.country")["parts"]
    assert (france["recall"], france["worse_in"], germany["worse_in"]) == (None, None, [])


def test_firings_have_a_precision_by_tag_and_weight(monitor):
    api = monitor(signal="firings")
    api.predict(*(row(n, n, 1, label=n % 2, weight=n, tags={"team": n // 2}) for n in range(4)))
    found = api.metrics(by="tag.team", weighted=True)
    assert [part["precision"] for part in (found, *found["parts"])] == [4 / 6, 1, 3 / 5]


def test_many_rows_share_their_cells_and_keep_true_bounds(monitor, monkeypatch):
    monkeypatch.setattr(tag_period, "_FEW_ROWS", 0)
    api, rows = monitor(exact_rows=0, max_bytes=256), make_rows()
    api.predict(*rows)
    for part in api.metrics(by="tag.country")["parts"]:
        exact = expected(of_country(rows, part["tag.country"])).expected
        low, high = part["average_precision_bounds"]
        assert part["recall"] == exact["recall"] and low <= exact["average_precision"] <= high
        if part["tag.country"] == "FR":
            assert "this value alone" in part["undefined"]["average_precision"]


def test_folded_rows_keep_their_weights_and_lose_their_tags(monitor):
    api, rows = monitor(horizon="1d"), make_rows()
    api.predict(*(one | {"weight": None} for one in rows[:400]))
    api.predict(*rows[400:])
    rows = [one | {"weight": 1} for one in rows[:400]] + rows[400:]
    whole = api.metrics(weighted=True)
    assert figures(whole) == expected(rows, True) and "400 rows had no weight" in whole["notes"][0]
    check(api, [one for one in rows if one["time"] >= START + 3 * DAY + 2 * HOUR])
    cut = api.metrics(by="tag.country")
    assert cut["from"].startswith("2024-01-04T02") and "lost their tags" in cut["notes"][-1]
    scores = Period(api.registry.streams["s"], only={"source": "1"}).scores()
    assert scores.negatives.sum() == 400


def test_values_past_the_limit_are_pooled_until_old_ones_make_room(monitor):
    api, size = monitor(retention="3d"), limits.TAG_VALUES + 5
    rows = [row(n, n, 0.9, tags={"shop": n}) for n in range(size)]
    assert api.predict(*rows)["accepted"] == size == api.predict(*rows)["ignored"]
    parts = api.metrics(by="tag.shop")["parts"]
    assert (len(parts), parts[0]["tag.shop"], parts[0]["predictions"]) == (1001, "(other)", 5)
    api.advance(5 * DAY)
    assert api.get("/v1/streams")[0]["tags"] == []
    api.predict(row("new", 5 * DAY, 0.9, tags={"shop": "new"}))
    assert [part["tag.shop"] for part in monitor().metrics(by="tag.shop")["parts"]] == [None, "new"]


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"weight": -1}, "weight must be a number from 0"),
        ({"tags": {"a": 0.5}}, "tags must be an object"),
        ({"tags": {"ninth": 1}}, "limit of 8 tags"),
        ({"predicted": "cat"}, "the setting classes"),
        ({"id": 0, "weight": 3}, "another weight"),
        ({"id": 0, "tags": {"a": "y"}}, "another value of a tag"),
    ],
)
def test_bad_items_are_rejected_alone(monitor, fields, reason):
    api, first = monitor(), row(0, 0, 0.5, weight=2, tags=dict.fromkeys("abcdefgh", "x"))
    for accepted in (2, 0):  # against a row of the same batch, and then a stored one
        batch = [first, row(1, 0, 0.5) | fields, row(0, 0, 0.5), row(2, 0, 0.5, tags={"z": None})]
        answer = api.ok("POST", "predictions", batch, on_error="skip")
        (rejected,) = answer["rejected"]
        assert answer["accepted"] == accepted and reason in rejected["reason"]


@pytest.mark.parametrize("horizon", ["400d", "2d"])
def test_classes_reach_the_confusion_table(monitor, monkeypatch, horizon):
    monkeypatch.setattr(pages, "PAGE_CHUNKS", 1)
    names = [f"c{n}" for n in range(199)] + ["7"]
    api, random = monitor(classes=names, horizon=horizon), np.random.default_rng(0)
    truth, predicted = np.array(names)[random.choice([0, 1, 150, 199], (2, 900))].tolist()
    rows = [row(n, n * 300, None, predicted=name, weight=n) for n, name in enumerate(predicted)]

    def table(field):
        found = Period(api.registry.streams["s"]).confusions()
        state = confusions.state_of(found, 0 * found["step"], weighted=field == "weight")
        entries = state.table().own()
        return {(names[a], names[b]): n for _, a, b, n in zip(*entries, strict=True)}

    api.label((899, truth[899]))
    api.predict(*(one | {"label": truth[one["id"]]} for one in rows[:600]), *rows[600:])
    table("rows")
    api.label(*((n, truth[n]) for n in range(600, 900)), (500, 7, 1))
    truth[500] = "7"
    assert api.predict(*rows)["accepted"] == 0
    for field in ("rows", "weight"):
        wanted = dict.fromkeys(zip(truth, predicted, strict=True), 0)
        for n, pair in enumerate(zip(truth, predicted, strict=True)):
            wanted[pair] += n if field == "weight" else 1
        assert table(field) == wanted
    for label, reason in [("dog", "one of the setting classes"), ("c1", "has the label '7'")]:
        refusal = api.send("POST", "labels", [{"id": 500, "label": label, "revision": 1}])[1]
        assert reason in str(refusal).replace("\\'", "'")
    monitor(classes=[*names, "more"], horizon=horizon)
    with pytest.raises(se.InputError, match="add new ones at the end"):
        monitor(classes=names[::-1], horizon=horizon)


def test_a_tag_of_417_point_0_is_417_as_in_the_client_and_in_files(tmp_path):
    def tagged(value):
        return {"id": repr(value), "time": START, "score": 0.9, "tags": {"merchant": value}}

    with in_thread(tmp_path / "m.db") as api:
        api.predict(*map(tagged, (417, 417.0, "417", True)))
        parts = api.metrics(by="tag.merchant")["parts"]
        assert {one["tag.merchant"]: one["predictions"] for one in parts} == {"417": 3, "true": 1}
        for inexact in (417.5, 1e17):
            assert api.send("POST", "predictions", [tagged(inexact)])[0] == 422
