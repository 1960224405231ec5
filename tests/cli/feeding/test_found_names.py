"""Classes that are found in the file, and not declared."""

import json

import pytest

import streameval as se


@pytest.mark.parametrize("flags", [[], ["--by", "g"], ["--time", "t", "--step", "1d", "--by", "g"]])
def test_found_classes_that_differ_in_case_are_one(cli, flags):
    clean = "label,p,g,t\n" + "cat,cat,a,1\ncat,dog,b,1\ndog,dog,a,99999\n" * 2
    flags = "--pred", "p", *flags, "--save"
    cli(*flags, "clean.sev", table=clean)
    cli(*flags, "s.sev", table=clean.replace("cat,cat", "CAT,Cat", 1).replace(",dog", ",Dog"))
    assert se.load("s.sev") == se.load("clean.sev") and cli.err == ""


@pytest.mark.parametrize("true", [("1.0", "0.0"), ("yes", "No"), ("TRUE", "false")])
def test_truth_and_prediction_may_spell_a_label_differently(cli, true):
    table = "label,p\n{},1\n{},0\n".format(*true)
    for flags in ([], ["--classes", "0,1"]):
        found = cli("--pred", "p", *flags, "--drop-missing", "--json", table=table + "Total,\n")
        assert found["matrix"] == [[1, 0], [0, 1]]
    assert cli("--pred", "p", "--json", table=table + "other,7\n")["accuracy"] == 2 / 3


def test_a_row_of_totals_is_no_class(cli):
    assert (
        cli("--pred", "p", "--json", table="id,label,p\na,1,1\nb,1,0\nc,0,1\nTotal,2,2")["count"]
        == 3
    )
    assert cli("--pred", "p", "--json", table="word,label,p\nin,0,1\ntotal,1,1")["count"] == 2
    table = "label,p\n" + "1,1\n0,1\n0,0\n" * 4
    assert "8 is the sum of all the others" in cli("--pred", "p", table=table + "4,8", status=2)
    assert cli("--pred", "p", "--json", table=table + "4,7")["count"] == 13


@pytest.mark.parametrize("unknown", ["1:?", "?", "#DIV/0!", "\\N"])
def test_an_unknown_truth_is_no_class(cli, unknown):
    table = f"label,p\n1:up,1:up\n{unknown},1:up\n2:down,1:up\n"
    assert "row 2 (line 3), column 'label'" in cli("--pred", "p", table=table, status=2)
    assert cli("--pred", "p", "--drop-missing", "--json", table=table)["accuracy"] == 0.5
    classes = f"1:up,2:down,{unknown}"
    assert cli("--pred", "p", "--classes", classes, "--json", table=table)["count"] == 3


def test_a_list_of_one_label_is_that_label(cli):
    rows = [("x y", ["x y"]), ("z", [" z"]), ("z", ["x y"]), ("z", ["z"])]
    table = "".join(json.dumps({"label": y, "p": p}) + "\n" for y, p in rows)
    assert cli("--pred", "p", "--json", table=table)["accuracy"] == 0.75


@pytest.mark.parametrize(
    ("rows", "flags"),
    [
        (["1,1", "2.0,2", "x,1", "X,x", "x,2"], ["--pred", "score"]),
        (["ok,0.1", "OK,0.2", "OK,0.3", "bad,0.9"], ["--positive", "bad"]),
        (["5,0.1", "0,0.2", "0,0.3", "1,0.9"], ["--drop-missing"]),
    ],
)
def test_the_order_of_the_rows_changes_no_label(cli, row_by_row, rows, flags):
    for name, ordered in ("a.sev", rows), ("b.sev", rows[::-1]):
        cli(*flags, "--save", name, table="\n".join(["label,score", *ordered]))
    assert se.load("a.sev") == se.load("b.sev")


def test_unicode_forms_are_one_and_letter_cases_of_a_group_are_two(cli):
    table = "label,p,g\né,e\u0301,é\né,é,e\u0301\né,é,north\né,é,North\né,é,\n"
    found = cli("--pred", "p", "--by", "g", "--json", table=table)
    groups = {part["group"]: part["count"] for part in found["parts"]}
    assert groups == {"(blank)": 1, "North": 1, "north": 1, "é": 2}
    assert found["pooled_accuracy"] == 1 and cli.err == ""


@pytest.mark.parametrize("other", ["west\xa0end", "\uff57est end", "\x1b[1mwest end\x1b[0m\0"])
def test_what_cannot_be_seen_tells_no_names_apart(cli, other):
    table = f"label,p\nwest end,west end\n{other},west end\n"
    for flags in [], ["--by", "label"]:
        assert len(cli("--pred", "p", *flags, "--json", table=table)["parts"]) == 1


@pytest.mark.parametrize(
    ("rows", "doubt", "classes", "accuracy"),
    [
        ("yes,yes\nyes,yes.", "may be one class", "yes,yes.", 0.5),
        ("a,a\nA,A\na,A\nA,A", "may be one class", "a,A", 0.75),
        ("1,tensor(1)\n0,tensor(0)", "share no label", "0,1,tensor(0),tensor(1)", 0),
    ],
)
def test_classes_in_doubt_must_be_declared(cli, rows, doubt, classes, accuracy):
    message = cli("--pred", "p", table=f"label,p\n{rows}", status=2)
    assert doubt in message and "--classes" in message
    found = cli("--pred", "p", "--classes", classes, "--json", table=f"label,p\n{rows}")
    assert (found["accuracy"], cli.err) == (accuracy, "")


@pytest.mark.parametrize("ignored", ["-100", "0", "void", "NA"])
def test_ignore(cli, ignored):
    table = f"label,p,score,b\n{ignored},9,,\n1,1,0.9,0.1\n2,2,0.1,0.9\n"
    both = ["--score", "score", "--score", "b", "--classes", "1,2"]
    for flags in ["--pred", "p"], ["--positive", "1"], both:
        found = cli(*flags, "--ignore", ignored, "--json", table=table)
        assert (found["count"], found["accuracy"]) == (2, 1) and "left out 1 row" in cli.err
