"""Classes that are found in the file, and not declared."""

import pytest

import streameval as se


@pytest.mark.parametrize("flags", [[], ["--by", "g"], ["--time", "t", "--step", "1d", "--by", "g"]])
def test_found_classes_that_differ_in_case_are_one(cli, flags):
    clean = "label,p,g,t\n" + "cat,cat,a,1\ncat,dog,b,1\ndog,dog,a,99999\n" * 2
    flags = "--pred", "p", *flags, "--save"
    cli(*flags, "clean.sev", table=clean)
    cli(*flags, "s.sev", table=clean.replace("cat,cat", "CAT,Cat", 1).replace(",dog", ",Dog"))
    assert se.load("s.sev") == se.load("clean.sev") and "in spelling" in cli.err


@pytest.mark.parametrize("true", [("1.0", "0.0"), ("yes", "No"), ("TRUE", "false")])
def test_truth_and_prediction_may_spell_a_label_differently(cli, true):
    table = "label,p\n{},1\n{},0\n".format(*true)
    for flags in ([], ["--classes", "0,1"]):
        found = cli("--pred", "p", *flags, "--drop-missing", "--json", table=table + "Total,\n")
        assert found["matrix"] == [[1, 0], [0, 1]]
    assert cli("--pred", "p", "--json", table=table + "Total,7\n")["accuracy"] == 2 / 3


def test_a_totals_row_among_found_classes_is_pointed_out(cli):
    table = "label,p\n" + "1,1\n0,1\n0,0\n" * 4
    cli("--pred", "p", table=table)
    assert cli.err == ""
    for totals in ("Total,8", "4,8"):
        cli("--pred", "p", table=table + totals)
        assert "row 13 (line 14)" in cli.err and "totals" in cli.err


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
    assert found["pooled_accuracy"] == 1 and "'North' and 'north'" in cli.err


@pytest.mark.parametrize(
    ("other", "count"), [("west\xa0end", 1), ("\uff57est end", 1), ("west end.", 2)]
)
def test_near_misses_are_one_or_are_warned_of(cli, other, count):
    table = f"label,p\nwest end,west end\n{other},west end\n"
    for flags in [], ["--by", "label"]:
        assert len(cli("--pred", "p", *flags, "--json", table=table)["parts"]) == count
        assert ("kept apart" in cli.err) == (count == 2)


def test_results_that_suggest_a_misreading_are_warned_of(cli):
    cli("--pred", "p", table="label,p\n1,tensor(1)\n0,tensor(0)\n")
    assert "share no label" in cli.err
    table = "label,score\n2,0.9\n1,0.2\n2,0.7\n1,0.4\n"
    cli("--positive", 1, table=table)
    assert "--positive" in cli.err and "reversed" in cli.err
    assert cli("--positive", 2, "--json", table=table)["roc_auc"] == 1 and cli.err == ""


@pytest.mark.parametrize("ignored", ["-100", "0", "void", "NA"])
def test_ignore(cli, ignored):
    table = f"label,p,score,b\n{ignored},9,,\n1,1,0.9,0.1\n2,2,0.1,0.9\n"
    both = ["--score", "score", "--score", "b", "--classes", "1,2"]
    for flags in ["--pred", "p"], ["--positive", "1"], both:
        found = cli(*flags, "--ignore", ignored, "--json", table=table)
        assert (found["count"], found["accuracy"]) == (2, 1) and "left out 1 row" in cli.err
