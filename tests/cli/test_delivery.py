"""Pictures and reports."""

from pathlib import Path

import pytest

import streameval as se

EXAMPLES = Path(__file__).parents[2] / "examples"
RANKING, MODELS = EXAMPLES / "ranking.csv", EXAMPLES / "models.csv"
BOTH = "--score", "old", "--score", "new"


def test_the_report_has_the_figures_and_the_worst_slice_first(cli):
    rows = "1,0.9,good\n" * 50 + "1,0.9,<bad>\n1,0.1,<bad>\n0,0.9,<bad>\n" * 30 + "1,0.1,tiny\n,,\n"
    cli("--by", "g", "--html", "r.html", "--plot", "p.png", table="label,score,g\n" + rows)
    page = Path("r.html").read_text()
    assert page.index("<td>&lt;bad&gt;") < page.index("<td>tiny") < page.index("<td>good")
    total = se.Binary()
    total.update([1] * 111, [1] * 80 + [0] * 31)
    assert "{:.3f} to {:.3f}".format(*total.compute().interval("recall")) in page
    assert "skipped 1 row" in page and "<bad>" not in page
    assert Path("p.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    "arguments",
    [
        ["eval", MODELS, *BOTH, "--weight", "old"],
        ["eval", MODELS, "--label", "site", "--pred", "label", "--by", "site"],
        ["eval", EXAMPLES / "pump.csv", "--time", "time", "--step", "1d"],
        ["alarms", EXAMPLES / "pump.csv", "--incidents", EXAMPLES / "pump_incidents.csv"],
        ["compare", MODELS, *BOTH],
        ["eval", "empty.csv", "--by", "score"],
    ],
    ids=["weighted classes", "confusion", "series", "alarms", "compare", "empty"],
)
def test_each_kind_of_result_has_a_report(cli, arguments):
    Path("empty.csv").write_text("label,score\n")
    cli(*arguments, "--html", "r.html")
    assert "<img" in Path("r.html").read_text()


def test_outputs_are_checked_first(cli):
    assert ".png" in cli("eval", RANKING, "--plot", "p.gif", status=2)
    assert "overwrite" in cli("--html", "t[1].csv", table="label,score\n", status=2)
    assert "same file" in cli("eval", RANKING, "--html", "x", "--save", "x", status=2)
