"""A label of null withdraws the label."""

from serving import row


def counts(api, **query):
    found = api.metrics(**query)
    return found["tp"], found["fn"], found["pending"], found["average_precision"]


def test_a_withdrawn_label_leaves_every_figure_and_the_row_takes_another(monitor):
    api = monitor()
    api.predict(row("a", 0, 0.9, label=1), row("b", 1, 0.1, label=1), row("c", 2, 0.3, label=0))
    api.predict(row("b", 1, 0.2, version="v2", shadow=True))
    before = counts(api)
    assert api.label(("b", None))["accepted"] == 1
    assert api.label(("b", None), ("unknown", None))["ignored"] == 2
    assert counts(api) == (1, 0, 1, 1.0) and counts(api, version="v2")[:3] == (0, 0, 1)
    api.label(("b", 1))
    assert counts(api) == before


def test_with_a_revision_no_retry_brings_the_label_back_in_any_order(monitor):
    api = monitor()
    api.predict(row("a", 0, 0.9, label=1))
    api.label(("a", None, 1), ("late", None, 1), ("late", 1))
    api = monitor()
    api.predict(row("a", 0, 0.9, label=1), row("late", 1, 0.9, label=1))
    assert api.label(("a", 1), ("late", 1), ("a", None, 1))["ignored"] == 3
    assert counts(api)[:3] == (0, 0, 2) and api.metrics()["waiting_labels"] == 0
    status, refusal = api.send("POST", "labels", [{"id": "a", "label": 1, "revision": 1}])
    assert status == 409 and "withdrawn at revision 1" in refusal["detail"]
    api.label(("a", 1, 2))
    assert counts(api)[:3] == (1, 0, 1)


def test_a_corrected_label_and_one_that_waits_can_be_withdrawn_without_a_revision(monitor):
    api = monitor()
    api.predict(row("a", 0, 0.9))
    api.label(("a", 1, 4), ("waits", 1))
    api.label(("a", None), ("waits", None))
    assert api.metrics()["waiting_labels"] == 0
    api.predict(row("waits", 1, 0.9))
    assert counts(api)[:3] == (0, 0, 2) and api.get("rows/a")["revision"] == 5


def test_where_only_positives_get_labels_the_row_is_a_negative_again(monitor):
    api = monitor(unlabelled="negative")
    api.predict(row("a", 0, 0.9, label=1), row("b", 1, 0.8, label=1))
    assert api.metrics()["average_precision"] == 1
    api.label(("a", None))
    assert (api.metrics()["fp"], api.metrics()["average_precision"]) == (1, 0.5)
