"""`streameval alarms`."""

import re
from pathlib import Path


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
