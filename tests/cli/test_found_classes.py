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
