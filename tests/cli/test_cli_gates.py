"""Release gates."""

from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"
RANKING, MODELS = EXAMPLES / "ranking.csv", EXAMPLES / "models.csv"
BOTH = "--score", "old", "--score", "new"


@pytest.mark.parametrize(
    ("gate", "status"),
    [
        ("recall>=0.7", 0),
        ("recall > 0.7", 1),
        ("fp<=2", 0),
        ("fp<2", 1),
        ("count==20", 0),
        ("recall_low>=0.39", 0),
        ("recall_low>=0.4", 1),
        ("recal>=0.1", 2),
        ("recall", 2),
        ("recall>=90%", 2),
    ],
)
def test_gates(cli, gate, status):
    cli("eval", RANKING, "--save", "s.sev", "--require", gate, status=status)
    assert ("NOT MET" in cli.err) == (status == 1)
    for command in ("show", "merge") if status < 2 else ():
        assert cli(command, "s.sev", "--require", gate, "--json", status=status)["count"] == 20


def test_what_is_undefined_or_uncertain_fails_a_gate(cli):
    cli("--require", "recall<=1", table="label,score\n0,0.9\n", status=1)
    assert "there are no positives" in cli.err
    new = "eval", MODELS, "--score", "new"
    cli(*new, "--weight", "old", "--require", "recall_low>=0", status=1)
    low, high = cli(*new, "--max-bytes", 4096, "--json")["roc_auc_bounds"]
    for limit, status in [(low, 0), ((2 * low + high) / 3, 1)]:
        cli(*new, "--max-bytes", 4096, "--require", f"roc_auc>={limit}", status=status)
    cli(*new, "--max-bytes", 256, "--require", "roc_auc>=0", status=1)
    gate = "--require", "delta_average_precision_low>=-0.005"
    cli("compare", MODELS, *BOTH, *gate, "--max-bytes", "1MiB")
    for other, status in [
        ("delta_average_precision>0.1", 0),
        ("b_roc_auc<0.5", 1),
        ("a_roc_auc_bounds>0", 0),
    ]:
        cli("compare", MODELS, *BOTH, "--require", other, status=status)
    cli("compare", MODELS, *BOTH[2:], *BOTH[:2], *gate, status=1)


@pytest.mark.parametrize(("task", "key"), [([], "recall"), (["--pred", "p"], "accuracy")])
def test_gates_on_slices(cli, task, key):
    table = "label,score,p,g\n" + "1,0.9,1,big\n" * 9 + "1,0.1,0,small\n"
    flags = *task, "--by", "g", "--require"
    cli(*flags, f"{key}>=0.9", table=table, status=1)
    assert "in 1 of 2 slices. small: it is 0" in cli.err
    cli(*flags, f"pooled_{key}>=0.9", table=table)
    cli(*flags, f"{key}>=0.9", "--min-count", 9, table=table)
    cli(*flags, f"{key}>=0.9", "--min-count", 10, table=table, status=1)
    assert "needs --by" in cli("--min-count", 1, table=table, status=2)


def test_a_gate_says_if_its_interval_is_not_that_of_the_verdict(cli):
    gate = "--require", "delta_average_precision_low>=0.5"
    cli("compare", MODELS, *BOTH, "--by", "site", *gate, status=1)
    assert "by resampling the rows" in cli.out and "slices and not the rows" in cli.err
    cli("compare", MODELS, *BOTH, *gate, status=1)
    assert "not the rows" not in cli.err
