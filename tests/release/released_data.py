"""What is in the golden files of a release, and how they are written."""

import json
import os
import pickle
import socket
import sys
from contextlib import contextmanager
from functools import cache
from unittest import mock

import golden_states
import numpy as np
from released_library import BINARY, CLASSES, HOT, LABELS, PREDICTED, SCORES, fed

import streameval as se

INCIDENTS = [
    se.Incident(0),
    se.Incident("2024-03-01 10:00", "2024-03-01 11:00", "pump"),
    se.Incident("2024-03-01 09:00", source="pump", title="Émeu at large"),
]
# A later release may build other last bits, or other cells, from the rows of these states.
MAY_DIFFER = "softmax", "adaptive"
SINK_COLUMNS = {"y_true": "label", "y_score": "score"}


@cache
def states():
    labels, scores, classes = LABELS[:90], SCORES[:90], HOT[:90].argmax(axis=1)
    truth, logits, rows = HOT[:90], 8 * scores - 3, np.arange(90)
    names, budget = {0: "cat", 1: "dog", 2: "émeu"}, {"max_bytes": 1024, "adaptive": True}
    softmax, hours = se.Multiclass(CLASSES, from_logits=True), {"span": "3h", "step": "1h"}
    return (
        golden_states.states()
        | golden_states.states_with_new_settings()
        | {
            "confusion-mapping": fed(se.Confusion(names, ignore=2), classes, y_score=scores),
            "multiclass-mapping": fed(se.Multiclass(names), classes, scores),
            "multilabel-mapping": fed(se.Multilabel(names), truth, scores),
            "grouped-confusion": fed(
                se.Grouped(se.Confusion()), LABELS, PREDICTED, group=HOT[:, 0]
            ),
            "softmax": fed(softmax.copy(), labels, logits),
            "softmax-grouped": fed(se.Grouped(softmax), labels, logits, group=rows % 2),
            "softmax-recent": fed(se.Recent(softmax, rows=25), labels, logits),
            "adaptive": fed(se.Binary(**budget), **BINARY),
            "adaptive-grouped": fed(
                se.Grouped(se.Multiclass(3, **budget)), classes, scores, group=rows % 2
            ),
            "adaptive-window": fed(
                se.Window(se.Multilabel(3, **budget), **hours), truth, scores, time=rows * 100
            ),
        }
    )


def figures(state):
    """Every default figure of a state, and the bounds of its areas."""
    result = state.compute()
    bounds = [
        f"{key}_bounds" for key in result.to_dict() if key.endswith(("roc_auc", "e_precision"))
    ]
    return result.to_dict() | result.to_dict(bounds)


def save_with_missed_rows(task, path):
    """Only a command can give missed rows to a Confusion or a Multiclass."""
    from released_programs import run

    table = path.with_suffix(".csv")
    table.write_text("label,pred,cat,dog\ncat,cat,0.75,0.25\ndog,cat,0.5,0.25\ndog,,,\n")
    columns = {"confusion": "--pred pred", "multiclass": "--score cat --score dog"}[task].split()
    flags = ["--count-missed", "--save", str(path), "--shard", path.stem]
    status, _, err = run("eval", str(table), *columns, *flags)
    table.unlink()
    assert status == 0, err


def scorers():
    import sklearn

    from streameval.integrations.sklearn import scorer

    with sklearn.config_context(enable_metadata_routing=True):
        routed = scorer("recall", positive="dog").set_score_request(sample_weight="weights")
    return [scorer("f2", positive="dog", threshold=0.25), scorer(["macro_f1", "brier"]), routed]


def booster_metrics(metric):
    named = metric("recall/a dog", classes={0: "cat", 1: "a dog"})
    return [metric("average_precision"), metric("brier", from_logits=True), named]


def queue_rows(client, of_firings):
    """A row of each kind, with every field."""
    start = 1_704_067_200
    if of_firings:
        client.firing("f", start, start + 90, "HighLoad", label=1, version="v1")
    else:
        client.prediction("a", 0.9, time=start, source="pump", version="v1", fired=False)
        client.prediction("a", 0.25, time=start, source="pump", version="v2", shadow=True)
        client.prediction(7, 0.75, time=start + 60, source="fan", version="v1", label=0)
        client.label("a", 1, revision=2)
        client.label("a", 0, revision=1)
    client.incident("leak", start, start + 30, "pump", title="Émeu at large")


@contextmanager
def spark_batches():
    """A session on loopback, and a function that gives a Sink a batch as one of that query."""
    from pyspark.sql import SparkSession

    def add(sink, query, number):
        session.sparkContext.setLocalProperty("sql.streaming.queryId", query)
        rows = zip(*(column[number::3].tolist() for column in BINARY.values()), strict=True)
        sink(session.createDataFrame(list(rows), "label int, score double").coalesce(1), number)

    with mock.patch.dict(os.environ, SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable):
        settings = {"spark.ui.enabled": "false", "spark.sql.shuffle.partitions": "1"}
        session = SparkSession.builder.master("local[1]").config(map=settings).getOrCreate()
        try:
            yield add
        finally:
            session.stop()


def write(folder):
    import released_programs
    import released_training
    from serving import in_thread

    from streameval.client import Client
    from streameval.integrations import lightgbm, xgboost
    from streameval.integrations.spark import Sink

    for name, stored in {
        "accumulators": states(),
        "state-dicts": {name: state.state_dict() for name, state in states().items()},
        "incidents": INCIDENTS,
        "sklearn": scorers(),
        "xgboost": booster_metrics(xgboost.metric),
        "lightgbm": booster_metrics(lightgbm.metric),
    }.items():
        (folder / f"{name}.pickle").write_bytes(pickle.dumps(stored))
    read = {name: figures(one) for name, one in states().items() if name.startswith(MAY_DIFFER)}
    (folder / "figures.json").write_text(json.dumps(read, indent=1) + "\n")

    (folder / "shards").mkdir()
    for name, state in states().items():
        state.save(folder / "shards" / f"{name}.sev", shard=name)
    for task in ("confusion", "multiclass"):
        save_with_missed_rows(task, folder / f"missed-{task}.sev")

    with socket.socket() as unheard:  # a port of ours that refuses connections
        unheard.bind(("127.0.0.1", 0))
        for stream in ("scores", "firings"):
            url = f"http://127.0.0.1:{unheard.getsockname()[1]}"
            client = Client(url, stream, spool=folder / "spool")
            queue_rows(client, stream == "firings")
            client.close(timeout=0)

    with in_thread(folder / "monitor.db", streams={"set": released_programs.SETTINGS}) as api:
        for stream, method, path, body, query in released_programs.WRITES:
            api.on(stream).ok(method, path, body, **query)
    for path in folder.glob("monitor.db?*"):
        path.unlink()

    released_training.write_checkpoint(folder / "mid-epoch.ckpt")
    with spark_batches() as add:
        # Spark Connect tells a Sink no id, and the file then has a hash of the last batch.
        for query in ("golden", None):
            sink = Sink(folder / f"sink-{query or 'query'}.sev", se.Binary(), **SINK_COLUMNS)
            for number in range(2):
                add(sink, query, number)
