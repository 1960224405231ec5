"""--coco, in `eval`, `compare` and `threshold`."""

import gzip
import json
from pathlib import Path

import pytest
from detection_sets import KEYS, as_coco, by_pycocotools, detector, random_images

import streameval as se

EVAL = "eval", "results.json", "--coco", "instances.json"


def write(**files):
    for name, content in files.items():
        Path(f"{name}.json").write_text(json.dumps(content))


@pytest.fixture
def files(cli):
    y_true, _ = random_images(4, size=30)
    instances, results = as_coco(y_true, detector(y_true))
    write(instances=instances, results=results)
    return instances, results


def figures(printed, keys=KEYS):
    return pytest.approx({key: printed[key] for key in keys}, abs=1e-12, rel=0)


def test_the_public_set(cli, data):
    paths = [data / "coco" / name for name in ("instances.json", "results.json")]
    expected = by_pycocotools(*(json.loads(path.read_text()) for path in paths))
    printed = cli("eval", paths[1], "--coco", paths[0], "--json", "--metric", "map/person")
    assert {key: expected[key] for key in KEYS} == figures(printed)
    assert printed["map/person"] == pytest.approx(expected["map/1"], abs=1e-12)
    assert len(printed["parts"]) == 80


def test_an_image_without_detections_counts_its_misses(cli, files):
    instances, results = files
    kept = [one for one in results if one["image_id"] % 2]
    write(results=kept, nothing=[])
    expected = by_pycocotools(instances, kept)
    assert {key: expected[key] for key in KEYS} == figures(cli(*EVAL, "--json"))
    assert cli("eval", "nothing.json", *EVAL[2:], "--json")["map"] == 0


def test_settings_gates_and_saved_states(cli, files):
    expected = by_pycocotools(*files, max_detections=300, iou_thresholds=[0.3, 0.5])
    flags = "--iou", 0.3, "--iou", 0.5, "--max-detections", 300, "--json", "--save", "s.sev"
    printed = cli(*EVAL, *flags, "--require", "map/c1>0.01")
    keys = "map", "map_50", "mar_300"
    assert {key: expected[key] for key in keys} == figures(printed, keys)
    assert se.load("s.sev").compute().map == cli("show", "s.sev", "--json")["map"] == printed["map"]
    cli(*EVAL, "--require", "map_low>0.99", status=1)
    cli("show", "s.sev", "--require", "map_75>0", status=1)
    assert "not matched at an IoU of 0.75" in cli.err
    assert "needs --coco" in cli("--iou", 0.5, table="label,score\n1,1\n", status=2)
    assert "--by does not apply to --coco" in cli(*EVAL, "--by", "x", status=2)


def test_results_may_be_split_compressed_and_wrapped(cli, files):
    whole = cli(*EVAL, "--json")
    write(first={"annotations": files[1][:40]})
    Path("rest.json.gz").write_bytes(gzip.compress(json.dumps(files[1][40:]).encode()))
    assert cli("eval", "first.json", "rest.json.gz", *EVAL[2:], "--json") == whole


def test_annotations_of_unlisted_images_are_left_out_and_names_may_repeat(cli, files):
    instances, results = files
    listed = instances["images"][:20]
    instances |= {"images": listed, "categories": [{"id": n, "name": "x"} for n in (1, 2, 5, 9)]}
    results = [one for one in results if {"id": one["image_id"]} in listed]
    write(instances=instances, results=results)
    printed = cli(*EVAL, "--json")
    assert "left out" in cli.err and printed["parts"][0]["class"] == "x (1)"
    assert printed["map"] == pytest.approx(by_pycocotools(instances, results)["map"], abs=1e-12)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"image_id": 999}, "results.json, detection 3: instances.json has no image_id 999"),
        ({"category_id": 0}, "detection 3: instances.json has no category_id 0"),
        ({"bbox": [1, 2, 3]}, "detection 3: it has no bbox of four numbers"),
        ({"score": None}, "detection 3: it has no score"),
        ({"score": float("nan")}, "detection 3: the score nan is missing or not a number"),
    ],
)
def test_a_bad_detection_is_named(cli, files, change, message):
    files[1][2] |= change
    write(results=files[1])
    assert message in cli(*EVAL, status=2)


def test_bad_files(cli, files):
    swapped = "eval", "instances.json", "--coco", "results.json"
    assert "The results come first" in cli(*swapped, status=2)
    files[0]["annotations"][1]["bbox"] = [5, 5, -1, 2]
    write(instances=files[0])
    assert "annotation 2: the bbox [5, 5, -1, 2] has a negative side" in cli(*EVAL, status=2)
    Path("results.json").write_text("[{")
    assert "results.json is not the JSON" in cli(*EVAL, status=2)
    files[0]["images"][0]["neg_category_ids"] = []
    write(instances=files[0])
    assert "LVIS" in cli(*EVAL, status=2)


def test_compare_pairs_files_and_states(cli, files):
    write(worse=[one for one in files[1] if one["category_id"] != 1])
    gate = "--require", "delta_map_high<0"
    printed = cli("compare", "results.json", "worse.json", *EVAL[2:], "--json", *gate)
    assert printed["paired"] and printed["verdicts"]["map"] == "a is better"
    cli(*EVAL, "--save", "a.sev")
    mixed = cli("compare", "a.sev", "worse.json", *EVAL[2:], "--json")
    assert mixed["delta_map_low"] == printed["delta_map_low"]


def test_threshold(cli, files):
    cli(*EVAL, "--save", "s.sev")
    result, goal = se.load("s.sev").compute(), ("--min-recall", 0.3, "--json")
    of_class = cli("threshold", "s.sev", "--class", "c1", "--iou", 0.6, *goal)
    assert of_class["threshold"] == result["c1"].at_iou(0.6).precision_at_recall(0.3).threshold
    of_all = cli("threshold", *EVAL[1:], *goal)
    assert of_all["threshold"] == result.at_iou(0.5).precision_at_recall(0.3).threshold
