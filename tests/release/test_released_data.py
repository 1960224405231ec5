"""What users stored with a release opens whole. `released_data.write` shows what each file has."""

import json
import pickle
import shutil

import numpy as np
import pytest
import released_data as data
from released_library import BINARY, fed
from released_programs import READS, SETTINGS, WRITES
from releases import each
from serving import in_thread

import streameval as se
from streameval.client import Client
from streameval.monitor.queries.changes.alarm_rate import SCORES_LOST

pytestmark = pytest.mark.filterwarnings("ignore:.* is only known to lie")


def unpickled(path):
    return pickle.loads(path.read_bytes())


def assert_whole(state, name, folder):
    if name.startswith(data.MAY_DIFFER):
        expected = json.loads((folder / "figures.json").read_text())[name]
        found = data.figures(state)
        if name.startswith("adaptive"):
            # How the cells of steps and groups add up is no part of the format. Both releases'
            # bounds hold the exact value, so they overlap.
            for key in [key for key in expected if f"{key}_bounds_low" in expected]:
                ends = [f"{key}_bounds_{end}" for end in ("low", "high")]
                low, high, _ = map(expected.pop, (*ends, key))
                assert max(low, found[ends[0]]) <= min(high, found[ends[1]]), name
        assert {key: found[key] for key in expected} == pytest.approx(expected, abs=1e-12), name
        assert state == se.load(folder / "shards" / f"{name}.sev"), name
    else:
        assert state == data.states()[name], name


@each("accumulators.pickle")
def test_accumulators(path):
    stored = unpickled(path)
    assert len(stored) >= 14
    for name, state in stored.items():
        assert_whole(state, name, path.parent)


@each("state-dicts.pickle")
def test_state_dicts(path):
    stored = unpickled(path)
    assert len(stored) >= 14
    for name, state_dict in stored.items():
        restored = data.states()[name].copy()
        restored.reset()
        restored.load_state_dict(state_dict)
        assert_whole(restored, name, path.parent)


def assert_a_retry_counts_once(path, retry):
    """A merge refuses a name that comes again with another fingerprint."""
    (shard,) = (stored := se.load(path)).shards
    for compress in (False, True):
        again = retry.to_bytes(shard=shard, compress=compress)
        assert se.merge([path, again], expect=[shard]) == stored, path.name


@each("shards")
def test_the_retry_of_a_shard_counts_once(path):
    names = [file.stem for file in path.iterdir()]
    assert len(names) >= 31
    for name in names:
        stored = se.load(file := path / f"{name}.sev")
        assert stored.shards == {name}
        assert_whole(stored, name, path.parent)
        if not isinstance(stored, se.Recent):  # it cannot merge
            retry = stored if name.startswith(data.MAY_DIFFER) else data.states()[name]
            assert_a_retry_counts_once(file, retry)


@each("missed-*.sev")
def test_classes_with_missed_rows(path, tmp_path):
    result = se.load(path).compute()
    assert (result.count, result["dog"].fn, result.matrix.tolist()) == (3, 2, [[1, 0], [1, 0]])
    data.save_with_missed_rows(path.stem.removeprefix("missed-"), tmp_path / path.name)
    assert_a_retry_counts_once(path, se.load(tmp_path / path.name))


@each("incidents.pickle")
def test_incidents(path):
    stored = unpickled(path)
    assert stored == data.INCIDENTS[: max(len(stored), 2)]
    assert [one.title for one in stored] == [None, None, "Émeu at large"][: len(stored)]
    alarms = fed(se.Alarms(), 0.9, time="2024-03-01 10:00", source="pump")
    assert alarms.compute(stored).at_threshold(0.5).caught == len(stored)


@each("sklearn.pickle")
def test_scorers(path):
    pytest.importorskip("sklearn")
    from sklearn.dummy import DummyClassifier

    rows, labels = [[0]] * 4, ["cat", "cat", "cat", "dog"]
    model = DummyClassifier().fit(rows, labels)
    one, several, routed = unpickled(path)
    assert one(model, rows, labels) == pytest.approx(5 / 8)
    assert several(model, rows, labels) == pytest.approx({"macro_f1": 3 / 7, "neg_brier": -3 / 16})
    assert routed(model, rows, ["dog"] * 4) == 0
    assert routed.get_metadata_routing().score.requests == {"sample_weight": "weights"}


LABELS, SCORES = np.array([0, 1, 1]), np.array([0.8, 0.9, 0.2])
BRIER = np.mean((LABELS - 1 / (1 + np.exp(-SCORES))) ** 2)


@each("xgboost.pickle")
def test_xgboost_metrics(path):
    rows = pytest.importorskip("xgboost").DMatrix(np.zeros((3, 1)), label=LABELS)
    expected = {"neg_average_precision": -5 / 6, "brier": BRIER, "neg_recall/a_dog": -0.5}
    assert dict(metric(SCORES, rows) for metric in unpickled(path)) == pytest.approx(expected)
    assert [metric.__name__ for metric in unpickled(path)] == list(expected)


@each("lightgbm.pickle")
def test_lightgbm_metrics(path):
    pytest.importorskip("lightgbm")
    assert [metric(LABELS, SCORES) for metric in unpickled(path)] == [
        ("average_precision", pytest.approx(5 / 6), True),
        ("brier", pytest.approx(BRIER), False),
        ("recall/a dog", 0.5, True),
    ]


@pytest.mark.filterwarnings("ignore:all the logits lie within")
@each("mid-epoch.ckpt")
def test_a_mid_epoch_checkpoint_resumes(path):
    lightning = pytest.importorskip("lightning")
    from released_training import CALLBACKS, train

    class Counter(lightning.Callback):
        batches = 0

        def on_train_batch_start(self, *_):
            self.batches += 1

    results = train(counter := Counter(), ckpt_path=path, weights_only=True)
    assert counter.batches == 6
    saved = 1 if path.parent.name == "release-0.1.0" else len(CALLBACKS)
    for result, (template, _) in zip(results[:saved], CALLBACKS, strict=False):
        expected = fed(template.copy(), **BINARY).compute().to_dict()
        assert result.to_dict() == pytest.approx(expected, abs=1e-12, nan_ok=True)


@each("spool")
def test_the_next_client_sends_a_spool(path, tmp_path):
    spool = shutil.copytree(path, tmp_path / "spool")
    firings = {name: {"signal": "firings"} for name in ("firings", "new firings")}
    with in_thread(tmp_path / "monitor.db", streams=firings) as api:
        for stream, rows in [("scores", 2), ("firings", 1)]:
            with (
                Client(api.url, stream, spool=spool) as old,
                Client(api.url, f"new {stream}") as new,
            ):
                data.queue_rows(new, stream == "firings")
                assert old.flush(30) and new.flush(30)
            assert (old.rejected, old.dropped) == (0, 0)
            found, expected = (
                (one.metrics(by="version") | {"stream": ""}, one.get("incidents"))
                for one in (api.on(stream), api.on(f"new {stream}"))
            )
            assert found == expected
            assert (found[0]["predictions"], found[0]["count"], len(found[1])) == (rows, rows, 1)
    assert list(spool.rglob("*.jsonl")) == []


def without_lost_scores(expected, found):
    """Old releases folded unlabelled rows without their scores, which another threshold needs."""
    if not (isinstance(expected, dict) and isinstance(found, dict)):
        return expected
    lost = {key: why for key, why in found.get("undefined", {}).items() if why == SCORES_LOST}
    kept = {key: without_lost_scores(value, found.get(key)) for key, value in expected.items()}
    if lost:
        kept |= dict.fromkeys(lost) | {"alarm_rate_bounds": [None, None]}
        kept["undefined"] |= lost
    return kept


@each("monitor.db")
def test_a_database_answers_as_a_new_one_does_and_knows_each_retry(path, tmp_path):
    """Alerts are among the retries. Their ids are made by the monitor, so they are stored data."""

    def send(api, requests):
        return [api.on(name).ok(*request, **query) for name, *request, query in requests]

    # A horizon holds only while it is set, and history must lie within the retention.
    kept = {"s": {"horizon": "7d", "retention": "20000d"}, "set": {"horizon": SETTINGS["horizon"]}}
    with (
        in_thread(shutil.copy(path, tmp_path / "old.db"), streams=kept) as old,
        in_thread(tmp_path / "new.db", streams=kept | {"set": SETTINGS}) as new,
    ):
        send(new, WRITES)
        for found, expected in zip(send(old, READS), send(new, READS), strict=True):
            assert found == without_lost_scores(expected, found)
        assert not any(one.get("accepted") or one.get("changed") for one in send(old, WRITES))


def binary_without_the_last_batch():
    return fed(se.Binary(), **BINARY, mask=np.arange(len(BINARY["y_true"])) % 3 < 2)


@each("sink-*.sev")
def test_the_file_of_a_sink(path):
    stored = se.load(path)
    assert stored == binary_without_the_last_batch()
    assert stored.shards == {path.stem.replace("sink-", "spark/")}


@pytest.fixture(scope="module")
def add_batch():
    pytest.importorskip("pyspark")
    with data.spark_batches() as add:
        yield add


@pytest.mark.full_size_only
@each("sink-*.sev")
def test_a_sink_skips_its_last_batch_and_goes_on(path, tmp_path, add_batch):
    from streameval.integrations.spark import Sink

    sink = Sink(copy := shutil.copy(path, tmp_path), se.Binary(), **data.SINK_COLUMNS)
    query = "golden" if path.stem == "sink-golden" else None
    add_batch(sink, query, 1)
    assert se.load(copy) == binary_without_the_last_batch()
    add_batch(sink, query, 2)
    assert se.load(copy) == fed(se.Binary(), **BINARY)
