"""Which score column a label belongs to."""

import pytest


def run(cli, names, labels, *flags, status=0):
    rows = "".join(
        f"{label},{'0.8,0.2' if at == 0 else '0.3,0.7'}\n" for at, label in enumerate(labels)
    )
    scores = [flag for name in names for flag in ("--score", name)]
    table = f"label,{','.join(names)}\n{rows}"
    return cli(*scores, *flags, "--json", table=table, status=status)


@pytest.mark.parametrize(
    ("names", "labels", "classes", "rule"),
    [
        (["p_cow", "p_cat"], ["cow", "Cat"], ["cow", "cat"], "by name, after 'p_'"),
        ([".pred_TRUE", ".pred_FALSE"], ["TRUE", "FALSE"], [1, 0], "by name, after '.pred_'"),
        ([".pred_1", ".pred_0"], [1, 0], [".pred_1", ".pred_0"], "by name, after '.pred_'"),
        (["p2", "p1"], [0, 1], ["p2", "p1"], "as positions from 0"),
        (["old", "new"], [0, 1], ["old", "new"], "as positions from 0"),
        (["old", "new"], [0, 1], ["old", "new"], "two models, use `streameval compare`"),
    ],
)
def test_the_rule_is_told(cli, names, labels, classes, rule):
    found = run(cli, names, labels)
    assert (found["classes"], found["accuracy"]) == (classes, 1) and rule in cli.err


@pytest.mark.parametrize("flags", [[], ["--drop-missing"]])
def test_numbering_from_one_is_not_guessed(cli, flags):
    message = run(cli, ["p1", "p2"], [1, 2], *flags, status=2)
    assert "--classes" in message and "count from 1" in message
    assert run(cli, ["p1", "p2"], [1, 2], "--classes", "1,2")["accuracy"] == 1


@pytest.mark.parametrize("name", ["p_{}", "{}_score"])
def test_scores_in_another_order_than_their_labels_are_refused(cli, name):
    cat, dog = name.format("cat"), name.format("dog")
    table = f"is_cat,is_dog,{cat},{dog}\n1,0,0.9,0.1\n"
    labels = ["--label", "is_cat", "--label", "is_dog"]
    message = cli(*labels, "--score", dog, "--score", cat, table=table, status=2)
    advice = message.partition("pass ")[2].split()
    assert cli(*labels, *advice, "--json", table=table)["micro_f1"] == 1


def test_classes_in_another_order_than_their_columns(cli):
    run(cli, ["p_cow", "p_cat"], ["cow", "cat"], "--classes", "cat,cow")
    assert "pass --classes cow,cat" in cli.err
    run(cli, ["p_cow", "p_cat"], ["cow", "cat"], "--classes", "cow,cat")
    assert cli.err == ""


def test_lists_of_names_match_after_a_prefix(cli):
    found = run(cli, ["p_cow", "p_cat"], ["['cow']", "['cat']"])
    assert [part["class"] for part in found["parts"]] == ["cow", "cat"]
    assert found["micro_f1"] == 1 and "'p_'" in cli.err
