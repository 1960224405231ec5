"""Which column a name on the command line stands for."""

import json
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
from pyarrow import feather

# `score` ranks perfectly and `Score` in reverse. `score_1` is what DuckDB renames a twin to.
TWINS = {
    "nested": [{"score": [1]}] * 3,
    "Label": [0, 1, 1],
    "label": [1, 0, 0],
    "Score": [0.1, 0.8, 0.9],
    "score": [0.9, 0.2, 0.1],
    "score_1": [0.5, 0.9, 0.1],
    "time": [0, 7200, 14400],
}
COMMANDS = [["eval", "t"], ["threshold", "t", "--fbeta", 1], ["compare", "t", "t"]]


@pytest.fixture(params=["csv", "json", "parquet"])
def write(request, cli):
    def write(columns, name="t"):
        rows = list(zip(*columns.values(), strict=True))
        if request.param == "parquet":
            pq.write_table(pa.table(columns), name)
        elif request.param == "json":
            objects = [dict(zip(columns, row, strict=True)) for row in rows]
            Path(name).write_text("\n".join(map(json.dumps, objects)))
        else:
            Path(name).write_text("\n".join(",".join(map(str, row)) for row in [columns, *rows]))

    return write


def test_an_exact_name_wins(cli, write):
    write(TWINS)
    for flags, auc in [
        ([], 1),
        (["--score", "Score"], 0),
        (["--score", "score_1"], 0.5),
        (["--score", "SCORE_1"], 0.5),
        (["--label", "Label"], 0),
    ]:
        assert cli("eval", "t", *flags, "--json")["roc_auc"] == auc
    assert cli("eval", "t", "--pred", "Label", "--json")["accuracy"] == 0
    both = cli("compare", "t", "--score", "Score", "--score", "score", "--json")
    assert (both["a_f1"], both["b_f1"]) == (0, 1)
    assert cli("threshold", "t", "--fbeta", 1, "--json")["threshold"] == 0.9
    write({"Start": [7200], "start": [0], "end": [60]}, "incidents")
    point = cli("alarms", "t", "--incidents", "incidents", "--threshold", 0.5, "--json")
    assert (point["caught"], point["false_alarms"]) == (1, 0)


def test_an_ambiguous_name_is_refused(cli, write):
    write(TWINS)
    write({"start": [0], "end": [60]}, "incidents")
    for command in [*COMMANDS, ["alarms", "t", "--incidents", "incidents"]]:
        assert "could be 'Score', 'score'" in cli(*command, "--score", "SCORE", status=2)


@pytest.mark.parametrize("write", [pq.write_table, pyarrow.csv.write_csv, feather.write_feather])
def test_columns_with_one_name_must_be_equal(cli, write):
    names = ["score", "label", "score"]
    write(pa.table([[0.9, 0.1], [1, 0], [0.9, 0.1]], names=names), "t")
    assert cli("eval", "t", "--json")["roc_auc"] == 1
    write(pa.table([[0.9, 0.1], [1, 0], [0.2, 0.3]], names=names), "t")
    assert "two columns are named 'score', and they differ" in cli("eval", "t", status=2)


def test_nested_fields(cli):
    rows = [
        {"doc": {"gold": gold, "meta": {"site": site}}, "out.score": score}
        for gold, site, score in [(1, "a", 0.9), (0, "a", 0.2), (1, "b", 0.1)]
    ]
    pq.write_table(pa.Table.from_pylist(rows), "t.parquet")
    feather.write_feather(pa.Table.from_pylist(rows), "t.feather")
    Path("t.jsonl").write_text("\n".join(map(json.dumps, rows)))
    flags = "--label", "doc.gold", "--score", "out.score"
    for name in "t.parquet", "t.feather", "t.jsonl":
        assert cli("eval", name, *flags, "--json")["roc_auc"] == 0.5
        where = "--where", "\"doc.meta.site\" = 'a'"
        assert cli("eval", name, *flags, *where, "--json")["roc_auc"] == 1
        assert "'doc.gold'" in cli("eval", name, "--label", "doc.gilt", status=2)


@pytest.mark.parametrize("index", [pd.RangeIndex(10, 16, 2), pd.Index([10, 12, 14])])
def test_a_named_index_of_pandas(cli, index):
    pd.DataFrame({"score": [0.9, 0.2, 0.7]}, index.rename("id")).to_parquet("p", row_group_size=2)
    Path("t.csv").write_text("id,label\n12,0\n14,1\n10,1\n")
    assert cli("eval", "p", "--truth", "t.csv", "--on", "id", "--json")["accuracy"] == 1


def test_the_truth_is_never_compared_with_itself(cli, write):
    write({"label": [1, 0], "other": [0, 1], "score": [0.1, 0.9]})
    for command in [
        *([*command, "--score", name] for command in COMMANDS for name in ("label", " LABEL")),
        ["eval", "t", "t", "--pred", "label", "--jobs", 2],
        ["eval", "t", "--label", "Score"],
        [
            "eval",
            "t",
            "--label",
            "label",
            "--label",
            "other",
            "--score",
            "score",
            "--score",
            "Label",
        ],
        ["compare", "t", "t", "--pred", "Label"],
        ["compare", "t", "--score", "score", "--score", "Label"],
    ]:
        assert "compared with itself" in cli(*command, status=2)
    assert "'score' twice" in cli("eval", "t", "--score", "score", "--score", "Score", status=2)
