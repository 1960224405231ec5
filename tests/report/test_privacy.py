"""Reports, plots and saved states are passed on, so they hold no folder and no row's value."""

import base64
import re
import shlex
import shutil
import zipfile
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from report_page import words_of

from streameval.formatting.description import Description, Message
from streameval.report.blocks import Subject
from streameval.report.privacy import Censor

EXAMPLES = Path(__file__).parents[2] / "examples"
HOME = "home/jane doe/secret-project"
PRIVATE = "jane", "secret", "example.org", "8675309", "pytest-"
JOINED = "--truth @truth.csv --on email --drop-missing"
COMMANDS = {
    "binary": f"eval @old/p.csv {JOINED} --where=email!='x@example.org'"
    " --save @s.sev --shard @old/p.csv",
    "slices": "eval @old/ --by site --drop-missing --save @s.sev",
    "classes": "eval @old/*.csv --pred guess --label site --save @s.sev",
    "time": "eval @old/p.csv --time time --step 1d --drop-missing --save @s.sev",
    "threshold": f"threshold @old/p.csv {JOINED} --min-recall 0.5",
    "files": f"compare @old/p.csv @new/p.csv {JOINED} --by site",
    "columns": "compare @old/p.csv --score score --score other --drop-missing",
    "states": "compare @old/p.sev @new/q.sev",
    "show": "show @old/p.sev",
    "merge": "merge @old/p.sev @gone/r.sev --expect 2 --allow-missing -o @s.sev",
    "search": "eval @run.txt --qrels @qrels.txt --save @s.sev",
    "searches": "compare @run.txt @new/run.txt --qrels @qrels.txt",
    "spans": "eval @tags.txt --spans --save @s.sev",
    "taggers": "compare @tags.txt @new/tags.txt --spans",
    "boxes": "eval @coco/new.json --coco @coco/instances.json --save @s.sev",
    "detectors": "compare @coco/old.json @coco/new.json --coco @coco/instances.json",
    "mean": "eval @old/p.csv --mean score --by site --save @s.sev",
    "means": "compare @old/p.csv @new/p.csv --mean score --by site",
    "alarms": "alarms @pump.csv --incidents @pump_incidents.csv",
    "firings": "alarms @firings.csv --incidents @pump_incidents.csv --firings"
    " --start fired --end resolved",
}


@pytest.fixture
def home(cli):
    folder, n = Path(HOME).resolve(), np.arange(40)
    rows = pd.DataFrame({"email": [f"u{at}@example.org" for at in n], "label": n % 2})
    rows = rows.assign(
        score=n % 7 / 7, other=n % 5 / 5, site=n % 3, guess=n % 4, time=1.7e9 + n * 9000
    )
    rows = rows.astype({"label": str})
    rows.loc[[3, 4], "label"] = "stray@example.org", "8675309"
    for side in "old", "new":
        (folder / side).mkdir(parents=True)
        rows.to_csv(folder / side / "p.csv", index=False)
    rows[5:].to_csv(folder / "truth.csv", index=False, columns=["email", "label"])
    run = "1 Q0 doc@example.org 1 2 r\n1 Q0 d2 2 1 r\n2 Q0 d2 1 1 r\nq@example.org Q0 d2 1 1 r\n"
    for name in "run.txt", "new/run.txt":
        (folder / name).write_text(run)
    for name in "tags.txt", "new/tags.txt":
        (folder / name).write_text("jane B-PER B-PER\n8675309 O B-LOC\n\nsecret B-LOC B-LOC\n")
    (folder / "qrels.txt").write_text("1 0 d2 1\n2 0 d2 1\n")
    for name in "pump.csv", "pump_incidents.csv", "firings.csv":
        (folder / name).write_bytes((EXAMPLES / name).read_bytes())
    shutil.copytree(EXAMPLES / "coco", folder / "coco")
    return folder


def leaks(text):
    return [word for word in PRIVATE if word in text]


@pytest.mark.sampled(5)
@pytest.mark.parametrize("name", COMMANDS)
def test_no_report_plot_or_state_leaks(cli, home, name):
    if ".sev" in COMMANDS[name].split()[1]:
        for side, state in ("old", "p.sev"), ("new", "q.sev"):
            shard = [] if name == "merge" else ["--shard", home / side / "p.csv"]
            cli(
                "eval",
                home / side / "p.csv",
                "--drop-missing",
                "--save",
                home / side / state,
                *shard,
            )
    # Half of the commands get whole paths, and the others relative ones.
    folder = home if list(COMMANDS).index(name) % 2 else HOME
    words = [re.sub("^@", f"{folder}/", word) for word in COMMANDS[name].split()]
    # The pictures are drawn only once: those of the page have no title, and are tested below.
    with mock.patch("streameval.report.page._image", return_value=""):
        cli(*words, f"--html={folder}/r.html", "--plot", f"{folder}/p.svg")
    page = words_of((home / "r.html").read_text("utf-8"))
    assert leaks(page) == leaks((home / "p.svg").read_text("utf-8")) == []
    assert "--html r.html" in page
    if (home / "s.sev").exists() and name != "binary":  # a state keeps its shard's name as given
        with zipfile.ZipFile(home / "s.sev") as archive:
            assert leaks(repr([(one, archive.read(one)) for one in archive.namelist()])) == []


def test_the_terminal_keeps_what_the_page_leaves_out(cli, home):
    truth = "--truth", home / "truth.csv", "--on", "email", "--drop-missing"
    cli("compare", home / "old/p.csv", home / "new/p.csv", *truth, "--html", "r.html")
    assert "u0@example.org" in cli.err and str(home) in cli.err and str(home) in cli.out
    markup = Path("r.html").read_text("utf-8")
    assert "The second p.csv (b) against the first (a)" in markup
    assert "skipped 5 rows with no truth" in markup and "p.csv: row 1" in markup
    pictures = [base64.b64decode(one).decode() for one in re.findall('base64,([^"]+)', markup)]
    assert pictures and leaks(markup + "".join(pictures)) == []


@pytest.mark.parametrize(
    ("told", "shown"),
    [
        ("the labels 'cat' and 'Cat ' were kept apart", "the labels 'cat' and … were kept apart"),
        ("""the file's key "o'neil@x", 'a\\'"b', 'c' differs""", "the file's key … differs"),
        (f"as '{'x' * 56}... in column 'id'", "as … in column 'id'"),
        (f"as '{'y' * 90}'.", "as …."),
        ("t.csv: row 123456 (line 123457): 5550123, 12,345 rows", None),
        ("in /tmp/spill/part-00001.csv and C:\\Users\\j\\u.csv", "in part-00001.csv and u.csv"),
        ("f1/cat of run/3 at %d/%m/%Y", "f1/cat of run/3 at %d/%m/%Y"),
    ],
)
def test_a_message_keeps_only_what_the_page_has_anyway(told, shown):
    censor = Censor(Subject(None, Description("", list, ()), "", "streameval eval t.csv --on id"))
    found = censor.message(Message(told), is_shown="cat".__eq__).text
    assert found == (shown or told.replace("5550123", "…"))


@pytest.mark.parametrize(
    ("condition", "shown"),
    [
        ("id != 1234 AND pay > 85000.5", "id != … AND pay > …"),
        ("""x2 IN (7, .5, 1e3) OR "day 3" = 'it''s "9"'""", 'x2 IN (…, …, …) OR "day 3" = …'),
        ("name = $$jane$$", "name = …"),
    ],
)
def test_no_value_of_a_condition_is_shown(condition, shown):
    command = shlex.join(["streameval", "eval", "t.csv", "--where", condition])
    subject = Subject(None, Description("", list, ()), "", command)
    assert shlex.split(Censor(subject).subject(subject).command)[-1] == shown


def test_a_short_number_in_a_row_is_left_out_too(cli):
    Path("t.csv").write_text("label,score\n1,0.9\n0,0.2\n0,0.6\n4711,0.3\n")
    with mock.patch("streameval.report.page._image", return_value=""):
        cli("eval", "t.csv", "--drop-missing", "--html", "r.html")
    assert "4711" in cli.err and "4711" not in Path("r.html").read_text("utf-8")
