"""Rows that cannot be used."""

from pathlib import Path

import pytest

CLEAN = "label,score,site\n" + "".join(f"{n % 2},0.{n},a\n" for n in range(1, 10))
WORDS = CLEAN.replace("\n1,", "\nsick,").replace("\n0,", "\nwell,")


@pytest.mark.parametrize(
    "row",
    [
        "1,,a",
        "1,NA,a",
        "1,nan,a",
        "1,oops,a",
        ",0.5,a",
        "NA,0.5,a",
        "All,4.5,a",
        "5,4.5,a",
    ],
)
@pytest.mark.parametrize(("table", "flags"), [(CLEAN, []), (WORDS, ["--positive", "sick"])])
def test_an_unusable_row_is_named_or_dropped_and_counted(cli, row, table, flags):
    flags = [*flags, "--by", "site", "--json"]
    expected = cli(*flags, table=table)
    assert "t[1].csv: row 10 (line 11), column" in cli(*flags, table=f"{table}{row}\n", status=2)
    dirty = table.replace("site\n", f"site\n{row}\n") + row
    assert cli(*flags, "--drop-missing", table=dirty) == expected
    assert "skipped 2 rows" in cli.err and "row 1 (line 2)" in cli.err


def test_dropping_hides_no_misreading(cli):
    assert "every row" in cli("--drop-missing", table=WORDS, status=2)
    assert "--decimal" in cli("--drop-missing", table="label;score\n1;0.9\n0;0,5\n", status=2)
    table, flags = WORDS + "unknown,0.5,a\n" * 4, ["--drop-missing", "--positive", "sick"]
    assert "cannot tell" in cli(*flags, table=table, status=2) and "--ignore" in cli.err
    assert cli(*flags, "--ignore", "unknown", "--json", table=table)["count"] == 9


def test_the_unknown_rows_of_a_real_file_are_dropped(cli, data):
    flags = "--label", "Class", "--pred", "Predicted_0.42", "--classes", "gen,special"
    found = cli("eval", data / "saved" / "metab_SVM_scores.txt", *flags, "--drop-missing", "--json")
    assert found["matrix"] == [[1920, 398], [57, 475]] and "'unknown' (22)" in cli.err


def test_other_commands_drop_too(cli):
    Path("t.csv").write_text("label,a,b,time\n1,0.9,,1\n0,0.1,0.2,\n1,0.8,0.3,3\n")
    Path("i.csv").write_text("start,end\n")
    assert (
        cli("compare", "t.csv", "--score", "a", "--score", "b", "--drop-missing", "--json")["a_f1"]
        == 1
    )
    cli("alarms", "t.csv", "--score", "b", "--incidents", "i.csv", "--drop-missing")
    assert "skipped 2 rows" in cli.err


def test_rows_that_quotes_may_have_joined_are_refused(cli):
    table = 'text\tlabel\tscore\n"Great\t1\t0.9\nfoo\t0\t0.2\n\na 55"\t1\t0.8\nx\t0\t0.1\n'
    assert "line 2: quotes join lines" in cli(table=table, status=2)
    assert cli("--json", "--no-quotes", table=table)["count"] == 4 and cli.err == ""


def test_blank_groups_and_empty_rows(cli):
    table = CLEAN + "1,0.5,\n\n,,\n \n"
    assert cli("--by", "site", "--json", table=table)["count"] == 10
    assert "skipped 1 row in which every field is empty" in cli.err
    assert cli("--by", "site", "--drop-missing", "--json", table=table)["count"] == 9


def test_causes_are_named(cli):
    assert "--encoding" in cli(table=CLEAN.encode("utf-16-le"), status=2)
    assert "a list" in cli("--drop-missing", table='label,score\n1,"[0.1, 0.9]"\n0,0.5', status=2)
