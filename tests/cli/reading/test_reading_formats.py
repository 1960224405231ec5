"""Files as people save them."""

import gzip
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import streameval as se
from streameval.cli.reading import streams

RANKING = Path(__file__).parents[3] / "examples" / "ranking.csv"
CLEAN = RANKING.read_text()
FRAME = pd.read_csv(RANKING)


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
    monkeypatch.setattr(streams, "PIECE_CHARACTERS", 70)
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
        (CLEAN + "1,\n", [], "row 21 (line 22), column 'score': the field is empty"),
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
        ("label,score,g\n1,0.5,\n", ["--by", "g"], "column 'g': the field is empty"),
        (CLEAN, ["--by", "score", "--max-groups", "3"], "raise --max-groups"),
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
    monkeypatch.setattr(streams, "PIECE_CHARACTERS", 50)
    assert "row 21 (line 22)" in cli(table=CLEAN + "1,x\n", status=2)
    assert "line 22 has fewer" in cli(table=CLEAN + "1\n", status=2)


def test_late_decimals_and_float32_are_not_rounded(cli):
    assert cli("--json", table="label,score\n" + "0,0\n" * 100_000 + "1,0.4\n")["roc_auc"] == 1
    frame = FRAME.astype({"score": np.float32})
    total = se.Binary()
    total.update(frame.label, frame.score)
    cli("--save", "s.sev", table=frame.to_parquet())
    assert se.load("s.sev") == total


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
