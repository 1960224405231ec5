"""`Metric` in one process. With several, it is tested in test_torch_ranks.py."""

import pytest

torch = pytest.importorskip("torch")

import copy
import io
import pickle
from unittest import mock

from task_columns import EVERY, ROWS, all_at_once, rows_of
from torch.utils.data import DataLoader

import streameval as se
from streameval.integrations.torch import Metric

LABELS, SCORES = torch.tensor([1, 0, 1, 0]), torch.tensor([0.9, 0.2, 0.4, 0.1])


def test_update_call_compute_result_and_reset():
    metric = Metric(se.Binary(), ["count", "recall"], prefix="val_")
    assert metric.update(LABELS[:2], SCORES[:2].clone().requires_grad_()) is None
    assert metric(LABELS[2:], SCORES[2:]) == {"val_count": 2, "val_recall": 0}
    assert metric.compute() == metric.compute() == {"val_count": 4, "val_recall": 0.5}
    assert metric.result().to_dict() == se.evaluate(LABELS, SCORES).to_dict()
    metric.update(LABELS, SCORES)
    metric.reset()
    assert metric.compute()["val_count"] == 0
    assert Metric(se.Binary())(LABELS, SCORES) == se.evaluate(LABELS, SCORES).to_dict()


@pytest.mark.parametrize("grouped", [False, True])
@pytest.mark.parametrize("method", ["update", "__call__"])
def test_confusion_takes_scores_or_labels_in_the_second_place(grouped, method):
    template = se.Grouped(se.Confusion(2)) if grouped else se.Confusion(2)
    others = {"group": "a"} if grouped else {}
    key = "pooled_accuracy" if grouped else "accuracy"
    metric, scores = Metric(template, ["count", key]), torch.stack([1 - SCORES, SCORES], 1)
    for output in (scores, scores.tolist(), scores.argmax(1), scores.argmax(1).tolist()):
        step = getattr(metric, method)(LABELS, output, **others)
        assert step == (None if method == "update" else {"count": 4, key: 0.75})
    getattr(metric, method)(LABELS, y_pred=scores.argmax(1), **others)
    assert metric.compute() == {"count": 20, key: 0.75}


def test_update_does_not_read_the_device():
    # A tensor on the meta device has no values, so any read of one raises an error.
    metric = Metric(se.Confusion(3))
    with mock.patch("streameval.integrations.torch.rows.has_several_ranks", return_value=True):
        metric.update(LABELS.to("meta"), torch.empty(4, 3, device="meta"))
    with pytest.raises(NotImplementedError, match="meta"):
        metric.compute()


def test_a_bad_batch_is_refused_once_and_the_others_count():
    metric = Metric(se.Binary(), "count")
    metric.update(LABELS, SCORES * torch.nan)
    metric.update(LABELS, SCORES)
    with pytest.raises(se.InputError, match="Batch 0: y_score"):
        metric.compute()
    with pytest.raises(se.InputError, match="y_score"):
        metric(LABELS, SCORES * torch.nan)
    assert metric.compute() == {"count": 4}


def test_it_adds_nothing_to_a_model():
    model, loader = torch.nn.Linear(2, 1), DataLoader(range(4))
    weights = model.state_dict()
    model.metric = Metric(se.Binary(), "count", loader=loader)
    model.metric.update(LABELS, SCORES)
    assert list(model.state_dict()) == list(weights)
    model.load_state_dict(weights)
    twin = copy.deepcopy(model.half())
    assert twin.metric.loader is loader
    twin.metric.update(LABELS, SCORES)
    assert twin.metric.compute() == {"count": 8}
    assert pickle.loads(pickle.dumps(model)).metric.compute() == {"count": 4}


@pytest.mark.parametrize("saver", [lambda metric: metric, lambda metric: metric.checkpoint])
def test_a_checkpoint_replaces_the_rows(saver):
    metric, resumed = Metric(se.Binary(), "count"), Metric(se.Binary(), "count")
    for count in (0, 4):
        torch.save(saver(metric).state_dict(), file := io.BytesIO())
        resumed.update(LABELS[:1], SCORES[:1])
        saver(resumed).load_state_dict(torch.load(io.BytesIO(file.getvalue()), weights_only=True))
        assert resumed.compute() == {"count": count}
        metric.update(LABELS, SCORES)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"keys": ["f_one"]}, "unknown key"),
        ({"loader": True}, "loader must be a DataLoader, or False"),
        ({"prefix": None}, "prefix must be a string"),
    ],
)
def test_bad_settings(settings, message):
    with pytest.raises(se.InputError, match=message):
        Metric(se.Binary(), **settings)


@pytest.mark.parametrize("name", EVERY)
@pytest.mark.parametrize("method", ["update", "__call__"])
def test_every_task_takes_the_arguments_of_its_update(name, method):
    template, columns = EVERY[name]
    metric = Metric(template)
    by_name, by_place = (rows_of(columns, at, torch.tensor) for at in (range(9), range(9, ROWS)))
    getattr(metric, method)(**by_name)
    leading = [by_place.pop(key) for key in columns if key[:2] in ("y_", "va")]
    getattr(metric, method)(*leading, **by_place)
    assert metric.compute() == all_at_once(template, columns).compute().to_dict()


def test_lists_are_copied_with_the_tensors_in_them():
    metric, logits = Metric(se.Spans(["O", "B-X"]), "f1"), torch.eye(2, requires_grad=True) * 1
    truth = [["O", "B-X"]]
    metric.update(truth, [logits])
    truth[0].reverse()
    logits.neg_()
    assert metric.compute() == {"f1": 1}


def test_only_the_fields_of_an_image_that_are_read_are_kept():
    box = {"boxes": torch.tensor([[0.0, 0, 4, 4]]), "labels": torch.tensor([1])}
    metric, masks = Metric(se.Detection(), "map"), mock.Mock(__deepcopy__=pytest.fail)
    metric.update((box | {"masks": masks},), (box | {"scores": torch.ones(1)},))
    assert metric.compute() == pytest.approx({"map": 1})


def test_a_weight_by_position_is_refused_at_once():
    with pytest.raises(TypeError, match="pass sample_weight="):
        Metric(se.Mean()).update(torch.tensor(2.0), 32)
