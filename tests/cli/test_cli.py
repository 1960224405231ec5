"""The command line, on files as people save them."""

import gzip
import json
import os
import re
import subprocess
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import streameval as se
from streameval.cli import files

RANKING = Path(__file__).parents[2] / "examples" / "ranking.csv"
CLEAN = RANKING.read_text()
FRAME = pd.read_csv(RANKING)


def test_the_default_output(cli):
    printed = cli("eval", RANKING)
    assert "20 rows, 10 positive (50%), threshold 0.5" in printed
    assert "true \\ predicted  1  0\n1                 7  3\n0                 2  8" in printed
    assert "average precision   0.7555  chance level 0.5000" in printed
    assert "   0.7  0.7778" in printed
    assert cli.err == ""


def test_json_has_the_keys_of_to_dict_and_the_state_is_the_librarys(cli):
    total = se.Binary()
    total.update(FRAME.label, FRAME.score)
    assert (
        cli("eval", RANKING, "--json", "--save", "s.sev").items()
        >= total.compute().to_dict().items()
    )
    assert Path("s.sev").read_bytes() == total.to_bytes()
    empty = cli("--json", table="label,score\n")
    assert (empty["count"], empty["f1"], empty["undefined"]["f1"]) == (0, None, "there are no rows")


def labelled(yes, no):
    return CLEAN.replace("\n1,", f"\n{yes},").replace("\n0,", f"\n{no},")


VARIANTS = {
    "tabs": (CLEAN.replace(",", "\t"),),
    "semicolons and decimal commas": (CLEAN.replace(",", ";").replace(".", ","), "--decimal", ","),
    "mixed line ends and a mark": ("\ufeff" + CLEAN.replace("\n", "\r\n", 7).rstrip(),),
    "blank lines": ("\n" + CLEAN.replace("\n0,", "\n  \n\n0,") + ",\n",),
    "spaces and case": (CLEAN.replace("label,score", " Label , SCORE").replace(",0", " , 0"),),
    "index column": (FRAME.to_csv(),),
    "quoted line breaks": (FRAME.assign(note='a "b"\n\nc').to_csv(index=False),),
    "lone quote": (FRAME.assign(note="x").to_csv(index=False).replace(",x", ',5" disk', 1),),
    "truth words": (labelled("TRUE", "no"),),
    "float labels": (labelled("1.0", "0.0"),),
    "named labels": (labelled("Bad", "ok").replace("ok", "OK", 2), "--positive", "bad"),
    "title": ("My report\n\n" + CLEAN, "--skip", "1"),
    "utf-16": (CLEAN.encode("utf-16"), "--encoding", "utf-16"),
    "gzip": (gzip.compress(CLEAN.encode()),),
    "json lines": (FRAME.to_json(orient="records", lines=True),),
    "gzipped json lines": (
        gzip.compress(FRAME.astype({"label": bool}).to_json(orient="records", lines=True).encode()),
    ),
    "parquet": (FRAME.to_parquet(),),
    "gzipped parquet": (gzip.compress(FRAME.to_parquet()),),
}


@pytest.mark.parametrize("variant", VARIANTS.values(), ids=VARIANTS)
def test_variants_give_the_clean_result(cli, monkeypatch, variant):
    clean = cli("--json", table=CLEAN)
    monkeypatch.setattr(files, "PIECE_CHARACTERS", 70)
    assert cli("--json", *variant[1:], table=variant[0]) == clean


@pytest.mark.parametrize("variant", ["tabs", "gzipped json lines", "parquet"])
def test_standard_input(variant):
    (table,) = VARIANTS[variant]
    command = [sys.executable, "-m", "streameval", "eval", "-", "--json"]
    printed = subprocess.check_output(
        command, input=table if isinstance(table, bytes) else table.encode()
    )
    assert json.loads(printed)["tp"] == 7


@pytest.mark.parametrize(
    ("table", "flags", "message"),
    [
        ("a,b\n1,2\n", [], "no column is named 'label'; there are 'a', 'b'"),
        ("My report\n" + CLEAN, [], "--skip"),
        ("label,score,score\n1,2,3\n", [], "2 columns are named 'score'"),
        ("", [], "empty"),
        (CLEAN + "1,\n", [], "row 21 (line 22), column 'score': the cell is empty"),
        (CLEAN + "1,high\n", [], "row 21 (line 22), column 'score': 'high'"),
        (CLEAN + "NA,0.5\n", [], "column 'label': 'NA' is missing"),
        (CLEAN + "Total,8.4\n", [], "row 21 (line 22), column 'label': 'Total'"),
        (CLEAN + "1,0,5\n", [], "line 22 has more fields"),
        (CLEAN + '1,"0.5\n0,0.1\n', [], "quote is not closed"),
        (CLEAN + "1,9007199254740993\n", [], "cannot be held exactly"),
        ("label;score\n1;0,5\n", [], "--decimal"),
        ("label;score\n1;1.234\n", ["--decimal", ","], "'1.234'"),
        ("label,score\nbad,0.5\n", [], "--positive 'bad'"),
        ("label,score\né,0.5\n".encode("cp1252"), [], "--encoding"),
        (gzip.compress(CLEAN.encode())[:-12], [], "truncated"),
        (FRAME.to_parquet()[:-20], [], "t[1].csv"),
        ('{"label": 1, "score": 0.5}\n{"label": 0}\n', [], "row 2 (line 2), column 'score'"),
        ('{"label": 1, "score": 0.5}\n{"label": 0,\n', [], "JSON"),
        ("label,score,g\n1,0.5,\n", ["--by", "g"], "column 'g': the cell is empty"),
        (CLEAN, ["--by", "score", "--max-groups", "3"], "--max-groups 3"),
        (CLEAN, ["--pred", "score"], "looks like a score"),
        (CLEAN, ["--pred", "label", "--threshold", "0.2"], "--threshold does not apply"),
        (CLEAN, ["--threshold", "high"], "--threshold"),
        (CLEAN, ["--max-bytes", "lots"], "1MiB"),
        (CLEAN, ["--max-bytes", "10"], "at least 256"),
        (CLEAN, ["--shard", "a"], "--save"),
        (CLEAN, ["--save", "t[1].csv"], "overwrite"),
        (CLEAN, ["--save", "absent/s.sev"], "No such file"),
        (CLEAN, ["absent.csv"], "absent.csv: No such file"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_bad_input_gives_one_line(cli, table, flags, message):
    assert message in cli(*flags, table=table, status=2)


def test_rows_are_numbered_across_pieces(cli, monkeypatch):
    monkeypatch.setattr(files, "PIECE_CHARACTERS", 50)
    assert "row 21 (line 22)" in cli(table=CLEAN + "1,x\n", status=2)
    assert "line 22 has fewer" in cli(table=CLEAN + "1\n", status=2)


def test_late_decimals_and_float32_are_not_rounded(cli):
    assert cli("--json", table="label,score\n" + "0,0\n" * 100_000 + "1,0.4\n")["roc_auc"] == 1
    frame = FRAME.astype({"score": np.float32})
    total = se.Binary()
    total.update(frame.label, frame.score)
    cli("--save", "s.sev", table=frame.to_parquet())
    assert se.load("s.sev") == total


def test_the_tasks(cli):
    table = "label,cat,dog,guess,w,a,b\ncat,2,1,cat,1,1,0\ndog,3,-1,cat,3,0,1\n1,0,4,dog,1,1,1\n"
    scores = ["--score", "cat", "--score", "dog"]
    multiclass = cli(*scores, "--from-logits", "--weight", "w", "--json", table=table)
    assert "0 is column 'cat'" in cli.err
    assert (multiclass["classes"], multiclass["matrix"]) == (["cat", "dog"], [[1, 0], [3, 1]])
    assert cli(*scores, "--label", "a", "--classes", "1,0", "--json", table=table)["matrix"] == [
        [1, 1],
        [1, 0],
    ]
    assert cli.err.count("--from-logits") == 1
    multilabel = cli(
        *scores, "--label", "a", "--label", "b", "--from-logits", "--json", table=table
    )
    assert [(p["class"], p["tp"], p["fp"]) for p in multilabel["parts"]] == [
        ("a", 2, 1),
        ("b", 1, 1),
    ]
    confusion = cli("--pred", "guess", "--json", table=table)
    assert (confusion["classes"], confusion["accuracy"]) == (["1", "cat", "dog"], 1 / 3)


def test_groups_and_budgets(cli):
    table = FRAME.assign(
        n=[10, 2] * 10, m=["1", "1.0"] * 10, zip=["007"] * 10 + ["7"] * 10
    ).to_csv()
    for flags, names in [
        (["--by", "n"], [2, 10]),
        (["--by", "m"], [1]),
        (["--by", "zip"], ["007", "7"]),
        (
            ["--by", "zip", "--by", "n"],
            ["zip=007, n=10", "zip=007, n=2", "zip=7, n=10", "zip=7, n=2"],
        ),
    ]:
        document = cli(*flags, "--json", table=table)
        assert [part["group"] for part in document["parts"]] == names
        assert round(document["pooled_average_precision"], 4) == 0.7555
    document = cli("--max-bytes", "0.25KiB", "--json", table=table)
    assert (
        document["average_precision_bounds"][0] < 0.7555 < document["average_precision_bounds"][1]
    )
    assert not document["exact"]
    assert "warning: average precision is only known" in cli.err


def test_names_stay_text(cli):
    printed = cli("--pred", "p", table='label,p\n"\x1b[2J[bold]x",y\n')
    assert "\x1b" not in printed
    assert "\\x1b[2J[bold]x" in printed


def test_merge_and_show(cli):
    for name, rows in ("a", FRAME[:7]), ("b", FRAME[7:]):
        cli("--save", f"{name}.sev", "--shard", name, table=rows.to_csv())
    merged = cli("merge", "a.sev", "b.sev", "a.sev", "--expect", "2", "-o", "all.sev", "--json")
    assert (
        merged
        == cli("show", "all.sev", "--json")
        == cli("eval", RANKING, "--json") | {"shards": ["a", "b"]}
    )
    assert "1 missing" in cli(
        "merge", "a.sev", "a.sev", "--expect", "2", "-o", "part.sev", status=2
    )
    assert not Path("part.sev").exists()
    assert "not a streameval state" in cli("show", RANKING, status=2)


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_progress_shows_on_a_terminal():
    screen, terminal = os.openpty()
    command = [sys.executable, "-m", "streameval", "eval", RANKING, "--json"]
    printed = subprocess.check_output(command, stderr=terminal, env=os.environ | {"TERM": "xterm"})
    os.close(terminal)
    assert b"rows read" in os.read(screen, 4096)
    os.close(screen)
    assert json.loads(printed)["count"] == 20


def test_a_missing_extra_is_named():
    code = "import sys; sys.modules['duckdb'] = None; from streameval.cli import main; main()"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert "streameval[cli]" in done.stderr


def test_files_as_their_authors_saved_them(cli, data):
    flags = "--label", "target", "--score", "prediction", "--threshold", "0.382176", "--json"
    income = cli("eval", data / "saved/income_xgboost_predictions_validation.csv", *flags)
    assert [income[key] for key in ("tp", "tn", "fp", "fn")] == [1184, 4491, 453, 384]
    metab = cli(
        "eval",
        data / "saved/metab_SVM_scores.txt",
        "--label",
        "Class",
        "--pred",
        "Predicted_0.42",
        "--json",
    )
    assert metab["matrix"] == [[1920, 398, 0], [57, 475, 0], [10, 12, 0]]


def test_jobs_give_the_bytes_of_one_process(cli):
    names = [f"{number}.csv" for number in range(4)]
    named = FRAME.assign(label=FRAME.label.map({1: "bad", 0: "ok"}), site=range(20))
    for number, name in enumerate(names):
        named[number::4].to_csv(name)
    for jobs in ("1", "2"):
        cli(
            "eval",
            *names,
            "--positive",
            "bad",
            "--by",
            "site",
            "--jobs",
            jobs,
            "--save",
            f"{jobs}.sev",
        )
    assert Path("1.sev").read_bytes() == Path("2.sev").read_bytes()
    assert se.load("2.sev").compute().count == 20
    Path("3.csv").write_text("label,score\nok,high\n")
    assert "3.csv: row 1" in cli("eval", *names, "--positive", "bad", "--jobs", "2", status=2)


def test_merging_a_thousand_shards(cli):
    shard = se.Binary(max_bytes=8192)
    shard.update(np.arange(250) % 2, np.linspace(0, 1, 250))
    names = [f"{number}.sev" for number in range(1000)]
    for number, name in enumerate(names):
        Path(name).write_bytes(shard.to_bytes(shard=f"run/{number:03}"))
    tracemalloc.start()
    assert cli("merge", *names, "7.sev", "--expect", "1000", "--json")["count"] == 250_000
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1000 * shard.nbytes / 3

    def refusal(*arguments):
        return cli("merge", *arguments, "-o", "total.sev", status=2)

    assert "lacks 'run/002', 'run/005'" in refusal(
        "0.sev", "1.sev", "3.sev", "4.sev", "--expect", "6"
    )
    assert "missing shards: 'x'" in refusal(
        "0.sev", "--expect-shard", "run/000", "--expect-shard", "x"
    )
    assert "no such file: 'a.sev', 'b.sev'" in refusal("a.sev", "0.sev", "b.sev")
    for name in ("3.sev", "8.sev"):
        Path(name).write_bytes(Path(name).read_bytes()[:-1])
    assert re.search(r"3\.sev: .*damaged.*8\.sev: .*damaged", refusal(*names[:10]))
    assert not Path("total.sev").exists()


def timed(stamps):
    return FRAME.assign(when=stamps, site=[1, 2] * 10).to_csv(index=False)


DAYS = pd.to_datetime([f"2024-03-0{day} 12:00" for day in (4, 1, 1, 2, 2)] * 4)
PER_DAY = "--time", "when", "--step", "1d", "--json"


def test_a_row_per_step_or_per_trailing_window(cli):
    document = cli(*PER_DAY, "--save", "w.sev", table=timed(DAYS))
    assert [(step["start"][:10], step["count"]) for step in document["series"]] == [
        ("2024-03-01", 8),
        ("2024-03-02", 8),
        ("2024-03-04", 4),
    ]
    assert round(document["average_precision"], 4) == 0.7555
    assert cli("show", "w.sev", "--json") == document
    trailing = cli(*PER_DAY, "--span", "3d", "--by", "site", table=timed(DAYS))
    assert [step["count"] for step in trailing["series"]] == [8, 16, 12]
    assert [part["group"] for part in trailing["series"][0]["parts"]] == [1, 2]
    assert re.search(
        r"2024-03-02 00:00 +2 +4 ", cli(*PER_DAY[:-1], "--by", "site", table=timed(DAYS))
    )


def test_times_as_people_write_them(cli):
    clean = cli(*PER_DAY, table=timed(DAYS))
    zoned = DAYS.tz_localize("UTC").tz_convert("Pacific/Auckland")
    for table, *flags in [
        (timed(zoned),),
        (FRAME.assign(when=zoned).to_parquet(),),
        (timed([day.timestamp() for day in DAYS]),),
        (timed([int(day.timestamp()) for day in DAYS]), "--time-format", "%s"),
        (timed(DAYS.strftime("%Y/%m/%d %H:%M")),),
        (timed(DAYS.strftime("%d/%m/%Y")), "--time-format", "%d/%m/%Y"),
    ]:
        assert cli(*PER_DAY, *flags, table=table) == clean
    for stamps, flags, message in [
        (DAYS.strftime("%d/%m/%Y %H:%M"), [], "--time-format '%d/%m/%Y %H:%M' or '%m/%d/%Y %H:%M'"),
        *(
            (DAYS.strftime(f), [], "date or epoch seconds")
            for f in ("%Y%m%d", "%d%m%Y", "%Y%m%d%H")
        ),
        (["2024-03-04", "2024-03-25"] * 10, ["--time-format", "%Y-%d-%m"], "row 2"),
        (DAYS, ["--time-format", "%Y-%m-%d %H:%m"], "no strptime format"),
        (DAYS.strftime("%d/%m/%Y"), ["--time-format", "%d.%m.%Y"], "does not match"),
        ([1000 * int(day.timestamp()) for day in DAYS], [], "milliseconds"),
        (DAYS, ["--span", "36h"], "whole number of steps"),
    ]:
        assert message in cli(*PER_DAY, *flags, table=timed(stamps), status=2)
    cli(*PER_DAY, table=timed([45_352.5] * 20))
    assert "spreadsheet's day numbers" in cli.err
    assert "go together" in cli("--time", "when", table=timed(DAYS), status=2)


def test_alarms(cli):
    Path("s.csv").write_text("time,score,unit\n0,0.9,a\n3600,0.2,a\n3600,0.6,b\n7200,0.7,b\n")
    Path("i.csv").write_text(
        "Start;End;Source\n1970-01-01 00:00;1970-01-01 00:10;a\n3000;4000;b\n9000;;\n"
    )
    command = "alarms", "s.csv", "--incidents", "i.csv", "--source", "unit"
    point = cli(*command, "--threshold", "0.6", "--json")
    assert [point[key] for key in ("caught", "missed", "false_alarms", "false_alarms_per_day")] == [
        2,
        1,
        1,
        6,
    ]
    assert point["silent"] == [{"start": "1970-01-01T02:30:00+00:00", "end": None, "source": None}]
    assert [p["threshold"] for p in cli(*command, "--json")["trade_off"]] == [0.9, 0.6]
    assert re.search(r"false alarms per day +0\.0000", cli(*command, "--threshold", "inf"))
    assert cli(*command, "--threshold", "inf", "--json")["threshold"] == "inf"
    Path("n.csv").write_text("time,score,unit\n0,0.9,7\n0,0.1,8\n")
    Path("j.csv").write_text("start,end,unit\n0,60,8.0\n")
    point = cli(
        "alarms",
        "n.csv",
        "--incidents",
        "j.csv",
        "--source",
        "unit",
        "--threshold",
        "0.5",
        "--json",
    )
    assert (point["caught"], point["false_alarms"], point["silent"]) == (0, 1, [])
    assert "pass --source" in cli(*command[:4], status=2)
    for incident, message in [
        ("01/02/1970,", "column 'start': '01/02/1970' has a day"),
        ("60,0", "before it starts"),
    ]:
        Path("i.csv").write_text(f"start,end\n{incident}\n")
        assert message in cli(*command, status=2)
