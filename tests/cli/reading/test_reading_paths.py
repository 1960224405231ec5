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


def write(*names):
    for name in names:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(ROWS)


def test_each_row_counts_once(cli):
    write("out/a.csv", "out/_temporary/0/a.csv", "out/Thumbs.db", "out/desktop.ini", "out/~$a.csv")
    Path("link.csv").symlink_to("out/a.csv")
    for names in [
        ["out"],
        ["out/a.csv", "out/a.csv"],
        ["./out", "out/a.csv", "link.csv"],
        ["out/**/*.csv"],
        ["out/**"],
        list(Path("out").rglob("*")),
    ]:
        assert cli("eval", *names, "--json")["count"] == 3
    assert cli("eval", "out/_temporary/*/*.csv", "--json")["count"] == 3


@pytest.mark.parametrize(
    "log", ["_delta_log/0.json", ".hoodie/x", "metadata/v1.metadata.json", "_spark_metadata/0"]
)
def test_a_table_with_a_log_is_refused(cli, log):
    write("lake/t/data/a.csv", "lake/t/data/b.csv", f"lake/t/{log}")
    for names in (
        "lake",
        "lake/t",
        "lake/t/data",
        "lake/**/a.csv",
        "lake/t/data/a.csv lake/t/data/b.csv",
    ):
        assert "deleted rows" in cli("eval", *names.split(), status=2)
    assert cli("eval", "lake/t/data/a.csv", "--json")["count"] == 3


def test_a_row_is_named_in_its_own_file(cli):
    for name, last in ("a", ""), ("b", "1,x,7,1\n"), ("c", ""):
        Path(f"{name}.csv").write_text(ROWS + last)
    assert "b.csv: row 4 (line 5)" in cli("eval", "*.csv", status=2)


@pytest.mark.parametrize(
    ("condition", "count"),
    [
        ("score > 0.3", 2),
        ("zip = '007'", 1),
        ("n = 1 OR n = 10", 1),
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
