"""Pictures and reports."""

from pathlib import Path

EXAMPLES = Path(__file__).parents[2] / "examples"
RANKING, MODELS = EXAMPLES / "ranking.csv", EXAMPLES / "models.csv"


def test_a_picture_is_saved(cli):
    cli("eval", MODELS, "--score", "new", "--by", "site", "--plot", "p.png")
    assert Path("p.png").read_bytes().startswith(b"\x89PNG")


def test_outputs_are_checked_first(cli):
    assert ".png" in cli("eval", RANKING, "--plot", "p.gif", status=2)
    assert "overwrite" in cli("--html", "t[1].csv", table="label,score\n", status=2)
    assert "same file" in cli("eval", RANKING, "--html", "x", "--save", "x", status=2)
