"""`streameval compare`."""

from pathlib import Path

import numpy as np
import pandas as pd

EXAMPLES = Path(__file__).parents[3] / "examples"
RANKING, MODELS = EXAMPLES / "ranking.csv", EXAMPLES / "models.csv"
BOTH = "--score", "old", "--score", "new"


def test_two_columns_are_paired_and_two_files_only_by_their_groups(cli):
    paired = cli("compare", MODELS, *BOTH, "--json")
    rows = pd.read_csv(MODELS).assign(user=np.arange(600) // 6)
    for name in ("old", "new"):
        rows.assign(score=rows[name]).to_csv(f"{name}.csv")
        cli("eval", f"{name}.csv", "--by", "user", "--save", f"{name}.sev")
    files = cli("compare", "old.csv", "new.csv", "--json")
    states = cli("compare", "old.sev", "new.sev", "--json")
    assert [found["paired"] for found in (paired, files, states)] == [True, False, True]
    assert paired["delta_f1"] == files["delta_f1"] == states["delta_f1"] > 0
    assert files["delta_f1_low"] < min(paired["delta_f1_low"], states["delta_f1_low"]) - 0.01
    by_user = cli("compare", "old.csv", *BOTH, "--by", "user", "--json")
    assert by_user["delta_f1_low"] == states["delta_f1_low"]
    assert "--threshold" in cli("compare", "old.sev", "new.csv", "--threshold", 0.2, status=2)
    assert "two classes" in cli("compare", "old.csv", "new.csv", *BOTH, status=2)
    assert "two --score" in cli("compare", "old.csv", status=2)
    assert cli("compare", RANKING, "new.csv", "--json")["paired"] is False


def test_common_groups_are_paired(cli):
    rows = pd.read_csv(MODELS).assign(user=np.arange(600) // 6)
    rows.assign(score=rows["old"])[:540].to_csv("old.csv")
    rows.assign(score=rows["new"])[12:].to_csv("new.csv")
    found = cli("compare", "old.csv", "new.csv", "--by", "user", "--groups", "common", "--json")
    assert (found["paired"], found["groups_left_out"]) == (True, 12)
    assert "--by" in cli("compare", "old.csv", "new.csv", "--groups", "common", status=2)
