"""Which score column a label belongs to."""

import numpy as np
import pandas as pd
import pytest

import streameval as se


def run(cli, names, labels, *flags, status=0):
    rows = "".join(
        f"{label},{'0.8,0.2' if at == 0 else '0.3,0.7'}\n" for at, label in enumerate(labels)
    )
    scores = [flag for name in names for flag in ("--score", name)]
    table = f"label,{','.join(names)}\n{rows}"
    return cli(*scores, *flags, "--json", table=table, status=status)


@pytest.mark.parametrize(
    ("names", "labels", "classes"),
    [
        (["p_cow", "p_cat"], ["cow", "Cat"], ["cow", "cat"]),
        (["P(cow)", "P(cat)"], ["cow", "cat"], ["cow", "cat"]),
        (["cow_prob", "sow_prob"], ["cow", "sow"], ["cow", "sow"]),
        ([".pred_TRUE", ".pred_FALSE"], ["TRUE", "FALSE"], [1, 0]),
        ([".pred_1", ".pred_0"], [1, 0], [".pred_1", ".pred_0"]),
        (["P(1)", "P(0)"], [1, 0], ["P(1)", "P(0)"]),
        (["p2", "p1"], [2, 1], ["p2", "p1"]),
        (["p1", "p2"], [0, 1], ["p1", "p2"]),
        (["low", "high"], [0, 1], ["low", "high"]),
    ],
)
def test_labels_find_their_columns(cli, names, labels, classes):
    found = run(cli, names, labels)
    assert (found["classes"], found["accuracy"], cli.err) == (classes, 1, "")


@pytest.mark.parametrize("flags", [[], ["--drop-missing"]])
def test_numbering_from_one_is_not_guessed(cli, flags):
    assert "--classes" in run(cli, ["p1", "p2"], [1], *flags, status=2)
    assert run(cli, ["p1", "p2"], [1], "--classes", "1,2")["accuracy"] == 1


def test_two_models_are_no_two_classes(cli):
    table, flags = "label,a,b\n1,0.7,0.8\n0,0.4,0.1\n", ["--score", "a", "--score", "b"]
    message = cli(*flags, table=table, status=2)
    assert "streameval compare" in message and "--classes 0,1" in message
    assert cli(*flags, "--classes", "0,1", "--json", table=table)["accuracy"] == 1


@pytest.mark.parametrize("name", ["p_{}", "{}_score"])
def test_scores_go_with_labels_by_name(cli, name):
    cat, dog = name.format("cat"), name.format("dog")
    table = f"is_cat,is_dog,{cat},{dog}\n1,0,0.9,0.2\n"
    flags = ["--label", "is_cat", "--label", "is_dog", "--score", dog, "--score", cat]
    assert cli(*flags, "--json", table=table)["micro_f1"] == 1


@pytest.mark.parametrize("classes", [["cat", "cow"], ["cow", "cat"]])
def test_scores_go_with_classes_by_name(cli, classes):
    found = run(cli, ["p_cow", "p_cat"], ["cow", "cat"], "--classes", ",".join(classes))
    assert (found["classes"], found["accuracy"], cli.err) == (classes, 1, "")


def test_a_pattern_of_columns_in_any_order(cli):
    order = sorted(map(str, range(12)))
    frame = pd.DataFrame(np.eye(12)[:, list(map(int, order))], columns=order)
    assert se.evaluate(range(12), frame).accuracy == 1
    table = frame.add_prefix("p_").assign(p_true=range(12), other=1).to_csv()
    assert cli("--label", "p_true", "--score", "p_*", "--json", table=table)["accuracy"] == 1
    assert "no column is named 'q*'" in cli(
        "--label", "p_true", "--score", "q*", table=table, status=2
    )


ONE_HOT = "is_x,is_y,is_z,p_x,p_y,p_z\n1,0,0,{},0.3,0.3\n0,0,1,0.2,0.3,0.5\n0,1,0,0.6,0.4,0\n"
COLUMNS = "--label", "is_*", "--score", "p_*", "--json"


def test_one_hot_truth_with_probabilities_is_multiclass(cli, row_by_row):
    table = ONE_HOT.format(0.4)
    assert cli(*COLUMNS, table=table)["matrix"] == [[1, 0, 0], [1, 0, 0], [0, 0, 1]]
    assert cli(*COLUMNS, "--threshold", 0.5, table=table)["micro_recall"] == 1 / 3
    assert "--no-one-hot" in cli(*COLUMNS, table=table + "1,0,0,1,0,0\n1,1,0,1,0,0\n", status=2)
    assert "matrix" not in cli(*COLUMNS, table=ONE_HOT.format(0.9))


@pytest.mark.parametrize(("score", "flags"), [(3, []), (0.4, ["--from-logits"])])
def test_one_hot_truth_with_logits_has_two_readings(cli, score, flags):
    table = ONE_HOT.format(score)
    assert "--one-hot" in cli(*COLUMNS, *flags, table=table, status=2)
    assert cli(*COLUMNS, *flags, "--one-hot", table=table)["accuracy"] == 2 / 3
    assert "matrix" not in cli(*COLUMNS, *flags, "--no-one-hot", table=table)


def test_lists_of_names_match_after_a_prefix(cli):
    found = run(cli, ["p_cow", "p_cat"], ["['cow']", "['cat']"])
    assert [part["class"] for part in found["parts"]] == ["cow", "cat"]
    assert found["micro_f1"] == 1
