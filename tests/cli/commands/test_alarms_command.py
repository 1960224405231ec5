"""`streameval alarms`."""

import re
from pathlib import Path

import pandas as pd
from report_page import Report


def test_alarms(cli):
    Path("s.csv").write_text("time,score,unit\n0,0.9,a\n3600,0.2,a\n3600,0.6,b\n7200,0.7,b\n")
    Path("i.csv").write_text(
        "Start;End;Source\n1970-01-01 00:00;1970-01-01 00:10;a\n3000;4000;b\n9000;;\n"
    )
    command = "alarms", "s.csv", "--incidents", "i.csv", "--source", "unit"
    point = cli(*command, "--threshold", "0.6", "--json")
    assert [point[key] for key in ("caught", "missed", "false_alarms", "false_alarms_per_day")] == [
        2,
        0,
        1,
        6,
    ]
    assert point["unobserved"] == [
        {"start": "1970-01-01T02:30:00+00:00", "end": None, "source": None}
    ]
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


FIRED = """\
rule,began,ended
errors,2024-03-01 10:05,2024-03-01 10:35
load,2024-03-01 10:20,2024-03-01 12:30
load,2024-03-04 22:10,
"""
INCIDENTS = """\
start,end,title
2024-03-01 10:00,2024-03-01 10:59,<b>Checkout down
2024-03-07 02:00,2024-03-07 05:00,Memory leak
2023-01-01 00:00,2023-01-02 00:00,Long ago
"""
OBSERVED = "--from", "2024-03-01", "--to", "2024-03-11"


def firings(log=FIRED, name="f.csv"):
    Path("f.csv").write_text(log)
    Path("i.csv").write_text(INCIDENTS)
    flags = "--firings --start began --end ended --source rule --incidents i.csv"
    return "alarms", name, *flags.split()


def test_firings_say_which_rules_are_noisy_and_what_all_missed(cli):
    found = cli(*firings(), *OBSERVED, "--json")
    keys = "source", "firings", "caught", "false_alarms", "false_alarms_per_day", "time_in_alarm"
    assert [[source[key] for key in keys] for source in found["sources"]] == [
        ["load", 2, 1, 3, 0.3, None],
        ["errors", 1, 1, 0, 0, 30 / 14_400],
    ]
    assert found["sources"][0]["undefined"] == found["undefined"] != {}
    assert [(one["caught_at"], one["caught_by"]) for one in found["incidents"]] == [
        ("2024-03-01T10:05:00+00:00", ["errors", "load"]),
        (None, []),
    ]
    titles = [[one["title"] for one in found[key]] for key in ("missed_incidents", "unobserved")]
    assert titles == [["Memory leak"], ["Long ago"]]
    assert (found["incident_recall"], found["false_alarms_per_day"]) == (0.5, 0.15)

    pd.read_csv("f.csv", parse_dates=["began", "ended"]).to_parquet("f.parquet")
    assert cli(*firings(name="f.parquet"), *OBSERVED, "--json") == found
    assert cli(*firings(FIRED + "load,,\n"), *OBSERVED, "--drop-missing", "--json") == found
    assert cli(*firings("rule,began,ended\n"), *OBSERVED, "--json")["missed"] == 2
    assert cli(*firings(), "--json")["observed"] == {
        "from": "2024-03-01T10:00:00+00:00",
        "to": "2024-03-04T23:00:00+00:00",
    }


def test_firings_on_a_page_and_in_a_picture(cli):
    page = Report(cli, *firings(), *OBSERVED)
    assert [line["per day"] for line in page.table("source")] == ["0.3000", "0.0000"]
    assert [line["title"] for line in page.table("start")] == ["Memory leak", "<b>Checkout down"]
    cli(*firings(FIRED.replace("load", "$\\load$")), *OBSERVED, "--plot", "noise.svg")
    assert "load$: caught 1 of 2" in Path("noise.svg").read_text()


def test_the_page_of_a_threshold_has_all_that_the_terminal_says(cli):
    Path("s.csv").write_text("time,score,unit\n0,0.9,a\n3600,0.2,a\n3600,0.6,b\n7200,0.7,b\n")
    Path("i.csv").write_text("start,end,title\n600,700,early\n5000,5100,quiet\n")
    command = "alarms", "s.csv", "--incidents", "i.csv", "--source", "unit", "--tolerance", "20m"
    whole, chosen = Report(cli, *command), Report(cli, *command, "--threshold", "0.6")
    assert [line["time to detect"] for line in chosen.table("start")] == ["", "10m early"]
    assert [line["missed by"] for line in whole.table("start")] == [
        "every threshold",
        "thresholds above 0.9",
    ]
    for page in (whole, chosen):
        for words in ("steps of 1m", "1h (rearm)", "tolerance 20m", "per source and day"):
            assert words in page.words
        assert "false_alarms" not in page.words
    found = cli(*command, "--threshold", "0.6", "--from", "0", "--to", "86400", "--json")
    assert (found["false_alarms_per_day"], found["silent"], found["rearm"]) == (1, [], "1h")


def test_refusals_of_firings(cli):
    for log, flags, message in [
        (FIRED + "load,60,0\n", (), "row 4 (line 5), column 'ended': '0' ends the firing before"),
        (FIRED + "load,60,01/02/2024\n", (), "row 4 (line 5), column 'ended': '01/02/2024' has"),
        (FIRED + "load,60,20240301\n", (), "column 'ended': '20240301' could be a date"),
        (FIRED + "load,,\n", (), "column 'began': the field is empty"),
        (FIRED, ("--threshold", "0.5"), "--threshold does not apply to --firings"),
        (FIRED, ("--from", "2024-03-01"), "pass --to too"),
        (FIRED, ("--from", "monday", "--to", "0"), "--from takes ISO 8601"),
        (FIRED, ("--from", "60", "--to", "0"), "the observed time must end"),
    ]:
        assert message in cli(*firings(log), *flags, status=2)
    scored = "alarms", "f.csv", "--incidents", "i.csv", "--start", "began"
    assert "needs --firings" in cli(*scored, status=2)


def test_a_column_named_end_ends_the_firings(cli):
    Path("incidents.csv").write_text("start,end\n2024-03-02,2024-03-03\n")
    command = "alarms", "log.csv", "--firings", "--incidents", "incidents.csv", "--json"
    for last_column, false_alarms in (("end", 3), ("other", 1)):
        Path("log.csv").write_text(f"start,{last_column}\n2024-03-01 09:10,2024-03-01 11:10\n")
        assert cli(*command)["false_alarms"] == false_alarms


def incident_with(cli, end, *flags, start="2024-03-01 10:00", **options):
    Path("s.csv").write_text(f"time,score\n{start},0.9\n")
    Path("i.csv").write_text(f"start,end\n{start},{end}\n")
    return cli("alarms", "s.csv", "--incidents", "i.csv", *flags, **options)


def test_a_bare_date_ends_an_incident_with_its_day(cli):
    found = [
        incident_with(cli, "2024-03-01", "--json"),
        incident_with(cli, "1 Mar 2024", "--json"),
        incident_with(cli, "01/03/2024", "--json", "--time-format", "%d/%m/%Y", start="01/03/2024"),
    ]
    assert {one["incidents"][0]["end"] for one in found} == {"2024-03-01T23:59:59.999999+00:00"}


def test_in_a_workbook_midnight_among_other_times_is_no_bare_date(cli):
    Path("s.csv").write_text("time,score\n2024-03-01 10:00,0.9\n")
    for other, end in [("2024-03-01 12:00", "T00:00:00"), ("2024-03-03 00:00", "T23:59:59")]:
        ends = pd.to_datetime(["2024-03-02 00:00", other])
        pd.DataFrame({"start": "2024-03-01", "end": ends}).to_excel("i.xlsx", index=False)
        found = cli("alarms", "s.csv", "--incidents", "i.xlsx", "--json")
        assert found["incidents"][0]["end"].startswith(f"2024-03-02{end}")


def test_only_a_missing_end_leaves_an_incident_open(cli):
    for end in ("", "NA", "null", "9999-12-31"):
        found = incident_with(cli, end, "--json")
        assert found["incidents"][0]["end"] is found["pending"][0]["end"] is None
    for end in ("#N/A", "#REF!", "#VALUE!", "#DIV/0!", "########"):
        assert "is a spreadsheet's error" in incident_with(cli, end, status=2)
    for end in ("ongoing", "-", "Err:502"):
        assert "neither ISO 8601 nor epoch seconds" in incident_with(cli, end, status=2)


def test_a_log_given_as_scores_has_no_rate_per_day(cli):
    Path("s.csv").write_text("time,score\n0,1\n86400,1\n172800,1\n")
    Path("i.csv").write_text("start,end\n0,60\n")
    command = "alarms", "s.csv", "--incidents", "i.csv"
    found = cli(*command, "--threshold", "0.5", "--json")
    assert (found["false_alarms"], found["false_alarms_per_day"]) == (2, None)
    assert "--firings" in found["undefined"]["false_alarms_per_day"]
    for flags in ((), ("--threshold", "0.5")):
        assert "as in a log of firings" in Report(cli, *command, *flags).words


def test_incidents_with_other_columns_or_no_end(cli):
    Path("f.csv").write_text("start\n2025-01-01 09:00\n2025-01-02 09:30\n2025-01-04 00:00\n")
    days = [f"{day},2025-01-0{day} 09:00,2025-01-0{day} 10:00\n" for day in (1, 2, 3)]
    Path("i.csv").write_text("ticket,opened,closed\n" + "".join(days))
    Path("j.csv").write_text("ticket,opened\n" + "".join(row[:18] + "\n" for row in days))
    command = "alarms", "f.csv", "--firings", "--json", "--incident-start", "opened", "--incidents"
    found = cli(*command, "i.csv", "--incident-end", "closed")
    assert (found["caught"], found["missed"], found["false_alarms"]) == (2, 1, 1)
    assert "--incident-end" in cli(*command, "i.csv", status=2)
    found = cli(*command, "j.csv")
    assert (found["caught"], found["missed"], found["false_alarms"]) == (1, 2, 2)
