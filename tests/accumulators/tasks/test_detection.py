"""`Detection` against pycocotools, on every form of input, and in any split."""

import itertools
import json
import math
import pickle
from pathlib import Path

import numpy as np
import pytest
from detection_sets import LABELS, as_coco, by_pycocotools, random_images
from sizes import sized
from unit_laws import check_merge_laws

import streameval as se
from streameval.state.saving import archive

GOLDEN = Path(__file__).parents[2] / "golden" / "format-2"
TRUTH = {"boxes": [[0, 0, 10, 10]], "labels": [1]}
FOUND = {"boxes": [[0, 0, 10, 8]], "labels": [1], "scores": [0.9]}


def fed(y_true, y_pred, classes=LABELS, **settings):
    total = se.Detection(classes, **{"box_format": "xywh"} | settings)
    for first in range(0, len(y_true), 5):
        total.update(y_true[first : first + 5], y_pred[first : first + 5])
    return total


def changed(images, **functions):
    return [one | {k: f(one[k]) for k, f in functions.items() if k in one} for one in images]


def without(field, images):
    return [{k: v for k, v in one.items() if k != field} for one in images]


def assert_as_pycocotools(y_true, y_pred, **settings):
    expected = by_pycocotools(*as_coco(y_true, y_pred), **settings)
    result = fed(y_true, y_pred, **settings).compute()
    assert result.to_dict(expected) == pytest.approx(expected, abs=1e-12, rel=0, nan_ok=True)
    for key, value in expected.items():
        assert (key in result.undefined) == math.isnan(value)


@pytest.mark.parametrize("seed", range(sized(12, 300)))
def test_random_sets_equal_pycocotools(seed):
    assert_as_pycocotools(*random_images(seed))


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"max_detections": 300},
        {"max_detections": 12, "iou_thresholds": [0, 0.1, 1 / 3, 0.75, 1]},
        {"iou_thresholds": [0.5]},
    ],
)
def test_many_detections_and_other_settings(settings):
    assert_as_pycocotools(*random_images(7, size=3, most=400), **settings)


def test_recall_levels_are_compared_with_no_tolerance():
    """A recall of 35/100 falls short of the level 0.35000000000000003."""
    boxes = np.array([[20.0 * place, 0, 10, 10] for place in range(100)])
    truth = {"boxes": boxes, "labels": np.ones(100, int), "area": np.full(100, 100), "image_id": 1}
    found = {"boxes": boxes[:35], "labels": np.ones(35, int), "scores": np.ones(35)}
    assert_as_pycocotools([truth | {"iscrowd": np.zeros(100, int)}], [found])
    assert fed([truth], [found]).compute().map == pytest.approx(35 / 101)


def test_the_public_set(data):
    instances, results = (
        json.loads((data / "coco" / f"{name}.json").read_text())
        for name in ("instances", "results")
    )
    total = se.Detection([one["id"] for one in instances["categories"]], box_format="xywh")

    def columns(items, image, **more):
        own = [one for one in items if one["image_id"] == image["id"]]
        names = {"boxes": "bbox", "labels": "category_id", **more}
        return {column: [one[name] for one in own] for column, name in names.items()}

    for image in instances["images"]:
        truth = columns(instances["annotations"], image, area="area") | {"image_id": image["id"]}
        total.update([truth], [columns(results, image, scores="score")])
    expected = by_pycocotools(instances, results)
    assert total.compute().map == pytest.approx(0.503647, abs=1e-6)
    found = total.compute().to_dict(expected)
    assert found == pytest.approx(expected, abs=1e-12, rel=0, nan_ok=True)


@pytest.mark.parametrize("has_ids", [True, False])
@pytest.mark.parametrize("classes", [None, LABELS])
def test_merge_laws(has_ids, classes):
    y_true, y_pred = random_images(1, size=8)
    y_true = y_true if has_ids else without("image_id", y_true)
    batches = [((y_true[at : at + 2], y_pred[at : at + 2]), {}) for at in range(0, 8, 2)]
    check_merge_laws(lambda: se.Detection(classes, box_format="xywh"), batches)


def test_a_repeated_id_counts_once_and_must_have_the_same_boxes():
    y_true, y_pred = random_images(1)
    total = fed(y_true, y_pred)
    saved = total.to_bytes()
    total.update(y_true[:3] * 2, y_pred[:3] * 2)
    assert (total + fed(y_true[4:], y_pred[4:])).to_bytes() == saved
    moved = changed(y_pred, boxes=lambda boxes: boxes + 1e-9)
    with pytest.raises(se.InputError, match="came before with other content"):
        total.update(y_true, moved)
    with pytest.raises(se.MergeError, match="came before with other content"):
        total + fed(y_true, moved)
    assert total.to_bytes() == saved


def test_without_ids_equal_images_all_count():
    y_true, y_pred = random_images(4)
    order = [*range(12), 0, 1, 1, 2, 3, 3, 3]
    y_true, y_pred = [y_true[at] for at in order], [y_pred[at] for at in order]
    result = fed(without("image_id", y_true), y_pred).compute()
    numbered = fed([one | {"image_id": at} for at, one in enumerate(y_true)], y_pred).compute()
    assert result.count == 19
    assert result.to_dict() == pytest.approx(numbered.to_dict(), abs=1e-12)
    assert result[1].at_iou(0.5).to_dict() == numbered[1].at_iou(0.5).to_dict()


def test_every_box_format_and_dtype_gives_the_same_figures():
    y_true, y_pred = random_images(3)
    y_pred = changed(y_pred, scores=lambda scores: (scores * 16).round() / 16)
    expected = fed(y_true, y_pred)
    forms = {
        "xyxy": lambda b: np.hstack([b[:, :2], b[:, :2] + b[:, 2:]]),
        "cxcywh": lambda b: np.hstack([b[:, :2] + b[:, 2:] / 2, b[:, 2:]]),
    }
    for name, form in forms.items():
        total = fed(changed(y_true, boxes=form), changed(y_pred, boxes=form), box_format=name)
        assert total.compute().to_dict() == expected.compute().to_dict()
    for form in np.ndarray.tolist, np.float32, lambda a: np.asfortranarray(a, ">f8"), np.ma.array:
        fields = dict.fromkeys(["boxes", "labels", "scores", "area", "iscrowd"], form)
        total = fed(changed(y_true, **fields), changed(y_pred, **fields))
        assert total.to_bytes() == expected.to_bytes()


def test_tensors():
    torch = pytest.importorskip("torch")
    y_true, y_pred = random_images(3)
    rounded = changed(y_pred, scores=lambda s: torch.tensor(s).bfloat16().double().numpy())
    fields = dict.fromkeys(["boxes", "labels", "area"], torch.tensor)
    total = fed(
        changed(y_true, **fields, iscrowd=torch.BoolTensor, image_id=lambda n: torch.tensor([n])),
        changed(y_pred, **fields, scores=lambda s: torch.tensor(s, requires_grad=True).bfloat16()),
    )
    assert total.to_bytes() == fed(y_true, rounded).to_bytes()
    lazily_negated = changed(rounded, boxes=lambda boxes: torch._neg_view(torch.tensor(-boxes)))
    assert fed(y_true, lazily_negated) == total


def test_optional_fields_may_be_absent_from_some_images():
    y_true, y_pred = random_images(3)
    plain = [
        one | {"area": one["boxes"][:, 2] * one["boxes"][:, 3], "iscrowd": 0 * one["iscrowd"]}
        for one in y_true[:7]
    ]
    absent = without("area", without("iscrowd", plain))
    assert fed(absent + y_true[7:], y_pred) == fed(plain + y_true[7:], y_pred)


def test_classes_by_name_by_number_and_found():
    y_true, y_pred = random_images(3)
    expected = fed(y_true, y_pred).compute()
    names = {label: f"c{label}" for label in LABELS}
    as_text = {"labels": lambda labels: [names[label] for label in labels]}
    as_places = {"labels": lambda labels: np.searchsorted(LABELS, labels)}
    for classes, form in (
        (names, {}),
        (names, as_text),
        (None, as_text),
        (list(names.values()), as_text),
        (list(names.values()), as_places),
    ):
        result = fed(changed(y_true, **form), changed(y_pred, **form), classes).compute()
        assert result.classes == ("c1", "c2", "c5", "c9")
        assert (result.map, result["c2"].map) == (expected.map, expected[2].map)
        assert result.to_dict(["map/c2"]) == {"map/c2": expected[2].map}


@pytest.mark.parametrize(
    ("y_true", "y_pred", "message"),
    [
        (TRUTH, FOUND, "put a single image in a list"),
        ([TRUTH], [], "y_true has length 1, but y_pred has 0"),
        ([FOUND], [TRUTH], "the truth comes first"),
        ([[1]], [FOUND], r"y_true\[0\] must be a dict"),
        ([{"boxes": []}], [FOUND], r"y_true\[0\] has no 'labels'; it has 'boxes'"),
        ([TRUTH | {"boxes": [0, 0, 1, 1]}], [FOUND], r"has shape \(4,\), and not \(n, 4\)"),
        ([TRUTH | {"boxes": [[5, 5, 2, 9]]}], [FOUND], "negative side if box_format is 'xyxy'"),
        ([TRUTH | {"area": [-1]}], [FOUND], "area at position .0, 0.: -1 is negative"),
        ([TRUTH | {"iscrowd": [2]}], [FOUND], "2 is neither 0 nor 1"),
        ([TRUTH | {"labels": [3]}], [FOUND], "3 is not one of the classes"),
        ([TRUTH], [FOUND | {"labels": [1.5]}], "y_pred's labels .*1.5 is not one of"),
        ([TRUTH], [FOUND | {"labels": ["cat"]}], "'cat' is not one of the classes"),
        ([TRUTH], [FOUND | {"scores": [0.1, 0.2]}], "has length 2, but its 'boxes' has 1"),
        ([TRUTH], [FOUND | {"scores": [None]}], "None is missing or not a number"),
        ([TRUTH], [FOUND | {"scores": np.ma.array([0.5], mask=True)}], "is missing"),
        ([TRUTH], [FOUND | {"boxes": [[0, 0, np.inf, 1]]}], "is not four finite numbers"),
        ([TRUTH | {"image_id": 1}], [FOUND | {"image_id": 2}], "in one order"),
        ([TRUTH | {"image_id": [1, 2]}], [FOUND], "must be one id"),
        ([TRUTH | {"image_id": 1}, TRUTH], [FOUND] * 2, r"y_true\[1\] has no 'image_id'"),
        ([TRUTH | {"image_id": 1}], [FOUND], "an id to every image or to none"),
        ([TRUTH], None, "y_pred must be a list"),
    ],
)
def test_bad_input_is_refused_and_changes_nothing(y_true, y_pred, message):
    total = se.Detection({1: "person", 2: "car"})
    total.update([TRUTH], [FOUND])
    before = total.to_bytes()
    with pytest.raises(se.InputError, match=message):
        total.update(y_true, y_pred)
    assert total.to_bytes() == before


@pytest.mark.parametrize(
    "setting",
    [
        {"box_format": "xy"},
        {"max_detections": 0},
        {"max_detections": [1, 10, 100]},
        {"iou_thresholds": []},
        {"iou_thresholds": [50]},
        {"iou_thresholds": [0.5, 0.5]},
    ],
)
def test_bad_settings(setting):
    with pytest.raises(se.InputError, match=next(iter(setting))):
        se.Detection(**setting)


def test_it_is_no_template():
    with pytest.raises(se.InputError, match="Detection"):
        se.Grouped(se.Detection())


def test_the_state_is_small():
    y_true, y_pred = random_images(2, size=20, most=200)
    total, detections = fed(y_true, y_pred), sum(len(one["scores"]) for one in y_pred)
    assert max(total.nbytes, len(total.to_bytes())) < 30 * detections


def golden_states():
    y_true, y_pred = random_images(5, size=6)
    names = {label: f"c{label}" for label in LABELS}
    return {
        "detection": fed(y_true, y_pred, names),
        "detection-without-ids": fed(
            without("image_id", y_true), y_pred, None, max_detections=3, iou_thresholds=[0.3, 0.5]
        ),
    }


def test_stored_states_still_open_and_match_their_images():
    for name, total in golden_states().items():
        assert total.to_bytes() == (GOLDEN / f"{name}.sev").read_bytes()
        stored = se.load(GOLDEN / f"{name}.sev")
        assert stored == total == pickle.loads(pickle.dumps(total))
        assert stored.compute().map == total.compute().map > 0


@pytest.mark.parametrize(
    ("name", "forge"),
    [
        ("units.detections.outcome", lambda a: np.full_like(a, 0x11)),
        ("units.detections.outcome", np.ones_like),
        ("units.detections.score", np.negative),
        ("units.boxes.ranges", lambda a: a | 16),
    ],
)
def test_a_state_that_no_images_give_is_refused(name, forge):
    header, arrays = archive.unpack(golden_states()["detection"].to_bytes())
    with pytest.raises(se.StateError, match="damaged"):
        se.from_bytes(archive.pack(header, dict(arrays) | {name: forge(arrays[name])}))


CORNERS = np.array([[100.0 + 70 * i, 200, 150 + 70 * i, 260] for i in range(6)])
SIDES = CORNERS[:, 2:] - CORNERS[:, :2]
WRITTEN = {
    "xyxy": CORNERS,
    "xywh": np.hstack([CORNERS[:, :2], SIDES]),
    "cxcywh": np.hstack([CORNERS[:, :2] + SIDES / 2, SIDES]),
}


def one_image(true, found, box_format="xyxy"):
    y_true = [{"boxes": true, "labels": [1] * 6}]
    y_pred = [{"boxes": found, "labels": [1] * 6, "scores": [0.5] * 6}]
    return fed(y_true, y_pred, None, box_format=box_format).compute()


@pytest.mark.parametrize(("declared", "other"), list(itertools.permutations(WRITTEN, 2)))
def test_one_side_in_another_format_is_refused(declared, other):
    with pytest.raises(se.InputError, match=f"y_pred's boxes.*seems to be '{other}'"):
        one_image(WRITTEN[declared], WRITTEN[other], declared)
    with pytest.raises(se.InputError, match=f"y_true's boxes.*'{other}'"):
        one_image(WRITTEN[other], WRITTEN[declared], declared)


def test_fractions_against_pixels_are_refused():
    with pytest.raises(se.InputError, match=r"y_pred's boxes.*fractions of the image"):
        one_image(CORNERS, CORNERS / 640)
    with pytest.raises(se.InputError, match=r"y_true's boxes.*fractions of the image"):
        one_image(CORNERS / 640, CORNERS)
    assert one_image(CORNERS / 640, CORNERS / 640 + 0.2).map == 0


@pytest.mark.parametrize("spread", [0, 0.3, 300])
def test_an_untrained_model_is_not_refused(spread):
    assert one_image(CORNERS, np.random.default_rng(0).normal(0, spread, (6, 4))).map == 0


def test_slips_in_reading_name_the_way_on():
    result = one_image(CORNERS, CORNERS)
    with pytest.raises(se.InputError, match="in percent, as in map_50"):
        result.to_dict(["map_0.5"])
    with pytest.raises(AttributeError, match=r"at_iou\(0.5\).pr_curve"):
        result[1].pr_curve()
