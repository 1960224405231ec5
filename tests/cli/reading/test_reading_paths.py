"""Folders, patterns, Hive's partitions and --where."""

from pathlib import Path

import pandas as pd
import pytest

ROWS = "label,score,zip,n\n1,0.9,007,1.4\n0,0.2,7,10\n1,0.4,7,NA\n"


def test_folders_patterns_and_partitions(cli):
    for folder, suffix in ("day=1/site=a%20b", "csv"), ("day=2/site=c", "parquet"):
        Path("out", folder).mkdir(parents=True)
        Path("out", folder, ".part.crc").write_bytes(b"\0")
        frame = pd.DataFrame({"label": [1, 0], "score": [0.9, 0.2]})
        getattr(frame, f"to_{suffix}")(f"out/{folder}/part.{suffix}")
    Path("out/_SUCCESS").touch()
    for names in ["out"], ["out/*"], ["out/**/part.*"], ["out/_SUCCESS", "out/day=1", "out/day=2"]:
        found = cli("eval", *names, "--by", "site", "--json")
        assert [(part["group"], part["count"]) for part in found["parts"]] == [("a b", 2), ("c", 2)]
    assert cli("eval", "out", "--where", "day > 1", "--json")["count"] == 2
    assert cli("compare", "out/day=1", "out/day=2", "--json")["delta_f1"] == 0
    assert "no file" in cli("eval", "out/*.tsv", status=2)
    Path("out/_delta_log").mkdir()
    assert "deleted rows" in cli("eval", "out", status=2)


def test_a_row_is_named_in_its_own_file(cli):
    for name, last in ("a", ""), ("b", "1,x,7,1\n"), ("c", ""):
        Path(f"{name}.csv").write_text(ROWS + last)
    assert "b.csv: row 4 (line 5)" in cli("eval", "*.csv", status=2)


@pytest.mark.parametrize(
    ("condition", "count"),
    [
        ("score > 0.3", 2),
        ("zip = '007'", 1),
        ("n = 1", 0),
        ("N > 2 OR n IS NULL", 2),
        ("\"n\" > score AND zip LIKE '7%'", 1),
    ],
)
def test_where(cli, condition, count):
    assert cli("--where", condition, "--json", table=ROWS)["count"] == count
    assert "--where left out" in cli.err


def test_where_reaches_no_other_file(cli):
    Path("other.csv").write_text("n\n10\n")
    for condition, cause in [
        ("n IN (SELECT n FROM read_csv('other.csv'))", "disabled"),
        ("absent = 1", "absent"),
        ("score >", "syntax"),
    ]:
        assert cause in cli("--where", condition, table=ROWS, status=2)
