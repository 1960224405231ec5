"""Cached summaries follow every label, and their bounds hold the exact values."""

import numpy as np
import pytest
from serving import START, row

import streameval as se
from streameval.monitor.ingest import stream
from streameval.monitor.queries.incidents.alarms import INCIDENT_KEYS
from streameval.monitor.storage.chunks import Chunks
from streameval.monitor.storage.summaries import pages


@pytest.mark.parametrize("unlabelled", ["unknown", "negative"])
@pytest.mark.parametrize("exact_rows", [0, 10_000])
def test_late_and_corrected_labels_need_no_rows_to_be_read(
    monitor, monkeypatch, unlabelled, exact_rows
):
    monkeypatch.setattr(pages, "PAGE_CHUNKS", 1)
    monkeypatch.setattr(pages, "_MANY_CHANGES", 200)
    monkeypatch.setattr(stream, "_ITEMS_FOR_A_PAGE", 1)
    api, rng = (
        monitor(unlabelled=unlabelled, exact_rows=exact_rows, max_bytes=1024),
        np.random.default_rng(1),
    )
    scores, labels = rng.random(768), np.full(768, -1)
    scores[300::5] = 0.3  # a popular score, which first comes within the second page
    labels[::2] = rng.random(384) < scores[::2]
    api.predict(
        *(
            row(n, n, score, source=n % 3, label=None if label < 0 else label)
            for n, (score, label) in enumerate(zip(scores.tolist(), labels.tolist(), strict=True))
        )
    )
    api = monitor()  # the start summarises the full pages
    sources = np.arange(768) % 3
    for revision in range(1, 6):
        found = api.metrics(by="source")
        monkeypatch.setattr(Chunks, "between", None)
        known = labels.clip(min=0) if unlabelled == "negative" else labels
        for part in [found, *found["parts"]]:
            own = (known >= 0) & (sources == int(part["source"]) if "source" in part else True)
            exact = se.evaluate(known[own], scores[own])
            assert (part["tp"], part["fp"], part["fn"]) == (exact.tp, exact.fp, exact.fn)
            assert unlabelled == "negative" or part["pending"] == part["predictions"] - own.sum()
            for key in ("average_precision", "roc_auc"):
                low, high = part[f"{key}_bounds"]
                assert low - 1e-12 <= getattr(exact, key) <= high + 1e-12
                assert high - low < (1e-12 if exact_rows else 0.4)
        for again in (0, 1):  # two batches, which share some rows
            some = rng.choice(768, 150, replace=False)
            labels[some] = rng.random(150) < scores[some]
            api.label(*((n, int(labels[n]), 2 * revision + again) for n in some.tolist()))


def test_a_popular_score_that_comes_late_leaves_the_bounds_narrow(monitor, monkeypatch):
    monkeypatch.setattr(pages, "PAGE_CHUNKS", 8)
    api, rng = monitor(exact_rows=0, max_bytes=8192, horizon="2h"), np.random.default_rng(0)
    scores = rng.random(12_000)
    labels = rng.random(12_000) < scores**4
    scores[6000::3] = 0.7
    each = enumerate(zip(scores.tolist(), labels.tolist(), strict=True))
    api.predict(*(row(n, 2 * n, score, label=label) for n, (score, label) in each))
    low, high = api.metrics()["average_precision_bounds"]
    assert low <= se.evaluate(labels, scores).average_precision <= high < low + 0.015


def test_stretches_give_the_incident_figures_of_all_peaks(monitor):
    rng, settings = np.random.default_rng(0), {"truth": "incidents", "horizon": "4h"}
    api, times = monitor(threshold=0.9, **settings), np.sort(rng.integers(36_000, size=900))
    for n, start in enumerate(range(START + 500, START + 36_000, 3000)):
        api.ok(
            "PUT", f"incidents/{n}", {"start": start, "end": start + 400, "source": n % 3 or None}
        )
    api.predict(
        *(
            row(n, at, rng.random(), source=n % 2 + 1, version=n // 500, fired=n % 13 == 0)
            for n, at in enumerate(times.tolist())
        )
    )

    def answers(api):
        found = [api.get("threshold", min_incident_recall=1), api.get("series")]
        for by, threshold in [("source", 0.9), ("version", 0.97), ("source", 0.6)]:
            whole = api.metrics(by=by, threshold=threshold, from_=START + 4000)
            found += [one for part in (whole, *whole["parts"]) for one in (part, part["what_if"])]
        keys = *INCIDENT_KEYS, "missed_incidents", "observed_days", "threshold", "points"
        return [{key: one.get(key) for key in keys} for one in found]

    expected = answers(api)
    assert expected[2]["caught"] and expected[2]["missed"] and expected[3]["false_alarms"]
    assert answers(monitor(exact_rows=0, **settings)) == expected
