"""Columns that hold a list of scores in each row."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import streameval as se

CLEAN = "label,score,site\n" + "".join(f"{n % 2},0.{n},a\n" for n in range(1, 10))
SCORES = np.random.default_rng(0).dirichlet([1, 1, 1], 30).astype(np.float32)
LABELS = np.arange(30) % 3


def json_lines(labels, scores):
    return "".join(
        json.dumps({"label": y, "score": s}) + "\n" for y, s in zip(labels, scores, strict=True)
    )


@pytest.mark.parametrize("names", [None, ["x", "y", "z"]])
def test_a_list_of_scores_is_multiclass(cli, names):
    labels = np.array(names or range(3))[LABELS].tolist()
    total = se.Multiclass(names or 3)
    total.update(labels, SCORES)
    pd.DataFrame({"label": labels, "score": list(SCORES)}).to_parquet("t.parquet")
    Path("t.jsonl").write_text(json_lines(labels, SCORES.tolist()))
    flags = ["--classes", ",".join(names)] if names else []
    for name in ("t.parquet", "t.jsonl"):
        cli("eval", name, *flags, "--save", "s.sev")
        assert se.load("s.sev") == total and cli.err == ""


def test_bad_lists(cli):
    good = [0.2, 0.3, 0.5]
    for bad in ([0.5, 0.5], [0.1, None, 0.2], None, []):
        table = json_lines([0, 1], [good, bad])
        assert "row 2 (line 2), column 'score'" in cli(table=table, status=2)
        if bad != [0.5, 0.5]:
            assert cli("--drop-missing", "--json", table=table)["count"] == 1
    assert "--classes" in cli(table=json_lines(["x"], [good]), status=2)
    assert "2 names for 3" in cli("--classes", "a,b", table=json_lines([0], [good]), status=2)
    assert "--classes does not apply" in cli("--classes", "a,b", table=CLEAN, status=2)
