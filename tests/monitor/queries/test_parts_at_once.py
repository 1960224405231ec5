"""What is read for many sources at once equals each one read alone."""

import math
import random
from itertools import product

import pytest
from prometheus_client.parser import text_string_to_metric_families
from serving import row

import streameval as se

RATES = "precision", "recall", "alarm_rate", "label_coverage"


@pytest.fixture(params=["rows", "verdicts"])
def api(request, monitor):
    api, chance = monitor(truth=request.param), random.Random(0)
    labels = chance.choices([0, 1, None], k=200)
    api.predict(
        *(
            row(n, 90 * n, round(chance.random(), 1), label=label, source=chance.choice("abc"))
            for n, label in enumerate(labels)
        )
    )
    return api


def test_the_parts_of_the_metrics(api):
    parts = api.metrics(by="source")["parts"]
    assert [part["source"] for part in parts] == ["a", "b", "c"]
    for part in parts:
        alone = api.metrics(source=part["source"])
        assert part.pop("what_if").items() <= alone["what_if"].items()
        assert part.pop("undefined").items() <= alone["undefined"].items()
        assert part.items() <= alone.items()


def test_the_gauges_of_sources(api):
    found = {
        (sample.labels["source"], sample.name.removeprefix("streameval_source_")): sample.value
        for family in text_string_to_metric_families(api.get("/metrics").decode())
        for sample in family.samples
        if "source" in sample.labels and sample.labels["window"] == "24h"
    }
    for source in "abc":
        alone = api.metrics(source=source, window="24h")
        assert found[source, "rows"] == alone["count"]
        for key in (*RATES, "f1"):
            value = found[source, key]
            assert (None if math.isnan(value) else value) == alone[key]


def test_each_of_many_parts_has_the_reasons_of_its_own_counts(monitor):
    api, outcomes = monitor(), [(1, 0.9), (0, 0.9), (1, 0.1), (0, 0.1)]
    expected, rows = {}, []
    for counts in product(range(3), repeat=4):
        total, source = se.Binary(), str(counts)
        rows.append(row(len(rows), 0, 0.5, source=source))
        for (label, score), count in zip(outcomes, counts, strict=True):
            for _ in range(count):
                total.update(label, score)
                rows.append(row(len(rows), 0, score, source=source, label=label))
        expected[source] = total.compute()
    api.predict(*rows)
    parts = api.metrics(by="source")["parts"]
    assert [part["source"] for part in parts] == list(expected)
    for part, result in zip(parts, expected.values(), strict=True):
        reasons = {key: why for key, why in part["undefined"].items() if key in result.to_dict()}
        assert reasons == dict(result.undefined)
