"""What `Detection` gives beyond COCO's 12 figures."""

import math
import pickle
from dataclasses import replace

import numpy as np
import pytest
from detection_sets import LABELS, detector, random_images

import streameval as se
from streameval.metrics.keys import Key
from streameval.metrics.units.base import Bundles


def result_of(y_true, y_pred, **settings):
    total = se.Detection(LABELS, box_format="xywh", **settings)
    total.update(y_true, y_pred)
    return total.compute()


def without_ids(y_true):
    return [one | {"image_id": None} for one in y_true]


@pytest.fixture(scope="module")
def images():
    y_true, _ = random_images(4, size=60)
    return y_true, detector(y_true)


def test_a_class_at_one_iou_is_the_binary_problem_of_its_detections():
    truth = {"boxes": [[0, 0, 10, 10], [20, 0, 10, 10], [40, 0, 10, 10], [0, 50, 99, 49]]}
    found = {"boxes": [[0, 0, 10, 9], [0, 0, 10, 10], [20, 0, 10, 6], [0, 50, 5, 5]]}
    result = result_of(
        [truth | {"labels": [1] * 4, "iscrowd": [0, 0, 0, 1]}],
        [found | {"labels": [1] * 4, "scores": [0.9, 0.8, 0.3, 0.95]}],
    )
    loose, strict = result[1].at_iou(0.5), result[1].at_iou(0.75)
    curve = loose.pr_curve()
    assert curve.thresholds.tolist() == [0.9, 0.8, 0.3]  # the one in the crowd is ignored
    assert curve.precision.tolist() == [1, 1 / 2, 2 / 3]
    assert curve.recall.tolist() == [1 / 3, 1 / 3, 2 / 3]
    assert (loose.tp, loose.fp, loose.fn, strict.tp) == (2, 1, 1, 1)
    assert loose.precision_at_recall(0.6).threshold == 0.3
    assert loose.recall_at_precision(0.9).threshold == 0.9
    assert strict.precision_at_recall(0.6) is None
    assert "true negatives" in loose.undefined["roc_auc"] and "log_loss" in loose.undefined
    with pytest.raises(se.InputError, match="not independent"):
        loose.precision_at_recall(0.5, confidence=0.9)
    with pytest.raises(se.InputError, match="add it to iou_thresholds"):
        result[1].at_iou(0.33)


def test_all_classes_at_one_iou(images):
    result = result_of(*images)
    each, pooled = [result[label].at_iou(0.9) for label in result], result.at_iou(0.9)
    assert pooled.counts[:3] == tuple(sum(one.counts[at] for one in each) for at in range(3))
    assert pickle.loads(pickle.dumps(pooled)).recall == pooled.recall


def test_keys_follow_the_settings(images):
    result = result_of(*images, max_detections=5, iou_thresholds=np.float32([0.3, 0.5]))
    assert [key for key in result.to_dict() if key[4:].isdigit()] == [
        "map_50",
        "map_75",
        "mar_1",
        "mar_5",
    ]
    assert result.map == pytest.approx((result.map_30 + result.map_50) / 2)
    assert result.mar_1 < result.mar_3 <= result.mar_5
    assert math.isnan(result.mar_100) and "max_detections=100" in result.undefined["mar_100"]
    assert math.isnan(result.map_75) and "iou_thresholds" in result.undefined["map_75"]
    assert result.undefined["map_small/9"] == "there is no small true box"
    columns = result.to_columns()
    np.testing.assert_array_equal(columns["map"], [result[label].map for label in LABELS])
    assert columns["true_boxes"].sum() == result.true_boxes
    assert "left out of the means: 9" in str(result)
    with pytest.raises(se.InputError, match="Detection has no such figure"):
        result.to_dict(["f1"])


def test_an_empty_result():
    result = se.Detection().compute()
    assert len(result.undefined) == 12 and result.classes == ()
    assert "0 images" in str(result) and math.isnan(result.interval("map")[0])


def test_a_draw_equals_the_images_repeated(images):
    y_true, y_pred = images
    result = result_of(without_ids(y_true + y_true[:9]), y_pred + y_pred[:9])
    data, random = result.data, np.random.default_rng(0)
    records = np.arange(len(data.copies)).repeat(data.copies)
    owners, times = random.integers(7, size=len(records)), random.integers(1, 4, (2, 7))
    bundles = Bundles(records, owners, np.ones_like(records), times + 0.0)
    units = replace(data.units, copies=np.bincount(records, times[1, owners]).astype(np.int64))
    repeated = type(result)(data.setup.datasets(type("State", (), {"units": units})))
    for key in "map", "map_75", "mar_1", "map_small":
        drawn = data.resampled_classes(Key.parse(key), bundles)[1]
        assert drawn == pytest.approx(repeated.to_columns(key)[key], abs=1e-12, nan_ok=True)


def test_intervals_resample_images(images):
    """Boxes that only repeat others in their image add no certainty."""

    def copied(image, times):
        columns = {k: np.tile(v, times) for k, v in image.items() if k not in ("boxes", "image_id")}
        boxes = np.vstack([image["boxes"] + [1000 * at, 0, 0, 0] for at in range(times)])
        return image | columns | {"boxes": boxes}

    def widths(result):
        rows = result[1].at_iou(0.5)
        ends = (
            result.interval("mar_100"),
            result[1].interval("mar_100"),
            rows.interval("recall"),
            rows.at_threshold(0.5).interval("precision"),
        )
        return np.diff(ends).ravel()

    plain = result_of(*images)
    crowded = result_of(*([copied(one, 8) for one in side] for side in images))
    assert widths(crowded) == pytest.approx(widths(plain), rel=0.1)
    assert plain.interval("map/1") == plain[1].interval("map")
    assert 0 < plain.interval("map")[0] < plain.map < plain.interval("map")[1] < 1


@pytest.mark.parametrize("has_ids", [True, False])
def test_comparisons_pair_the_images(images, has_ids):
    y_true, y_pred = images
    y_true = y_true if has_ids else without_ids(y_true)
    shifted = detector(y_true, 0.055)
    a, b = result_of(y_true, y_pred), result_of(y_true[::-1], shifted[::-1])
    compared = se.compare(a, b)
    assert compared.paired and compared.delta_map == b.map - a.map
    assert compared.delta_map_high < 0
    assert np.diff(compared.interval("delta_map")) < np.diff(a.interval("map")) / 2
    assert not se.compare(a, result_of(y_true[1:], shifted[1:])).paired
    with pytest.raises(se.InputError, match="max_detections differs"):
        se.compare(a, result_of(y_true, y_pred, max_detections=3))


def test_the_interval_allows_for_classes_that_are_in_one_image():
    """Each has one AP in all draws, so only the spread between them shows the uncertainty."""
    total = se.Detection()
    for label in range(100):
        box = {"boxes": [[0, 0, 10, 10]], "labels": [label]}
        total.update([box], [box | {"boxes": [[0, 0, 10, 10 * (label % 2)]], "scores": [1]}])
    assert total.compute().interval("map") == pytest.approx((0.5 - 0.1 - 0.08, 0.5 + 0.1), abs=0.02)


def test_other_tasks_say_what_they_call_map():
    result = se.Multiclass(3).compute()
    for key, advice in (
        ("map", "macro_average_precision"),
        ("mAP", "'macro_average_precision' or, for boxes, 'map'"),
        ("mAP@50", "'average_precision_at_50' or, for boxes, 'map_50'"),
    ):
        with pytest.raises(se.InputError, match=advice):
            result.to_dict([key])
