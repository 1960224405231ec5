"""Reading files on several processes."""

from pathlib import Path

import pandas as pd
import pytest

import streameval as se

RANKING = Path(__file__).parents[3] / "examples" / "ranking.csv"
FRAME = pd.read_csv(RANKING)


@pytest.mark.full_size_only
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
            "--metric",
            "pooled_iou",
            "--jobs",
            jobs,
            "--save",
            f"{jobs}.sev",
        )
    assert Path("1.sev").read_bytes() == Path("2.sev").read_bytes()
    assert se.load("2.sev").compute().count == 20
    Path("3.csv").write_text("label,score\nok,high\n")
    assert "3.csv: row 1" in cli("eval", *names, "--positive", "bad", "--jobs", "2", status=2)


@pytest.mark.sampled(2)
@pytest.mark.parametrize(
    "flags", ["--pred p --by site --count-missed", "--positive bad --drop-missing"]
)
def test_workers_read_fields_as_one_process_does(cli, row_by_row, flags):
    files = ["bad,Bad,0.9,7\nbad,,0.8,7\n", "odd,ok,0.1,8\n", "ok,ok,0.2,x\nOK,bad,0.3,7\n" * 2]
    for number, rows in enumerate(files):
        Path(f"{number}.csv").write_text(f"label,p,score,site\n{rows}")
    for jobs in 1, 2:
        cli("eval", "?.csv", *flags.split(), "--jobs", jobs, "--save", f"{jobs}.sev")
    assert Path("1.sev").read_bytes() == Path("2.sev").read_bytes()
