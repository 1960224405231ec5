"""`streameval send`, against a monitor in a thread."""

import json
import os
import random
import shlex
import signal
import socket
import tempfile
import threading
import time
import tomllib
from datetime import datetime
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from serving import DAY, HOUR, START, in_thread, manual_block, row

import streameval as se
from streameval.cli.reading import sql
from streameval.cli.sending import link, outbox
from streameval.monitor.queries.period import Period

ROOT = Path(__file__).parents[3]
NOW = 181 * DAY


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    streams = {"judged": {"truth": "incidents"}, "recent": {"retention": "400d"}}
    streams |= {f"short {name}": {"horizon": "7d"} for name in ("late", "alone", "rerun", "order")}
    streams["test_classes_are_sent_by_name"] = {"classes": ["7", "NA", "a,b"]}
    streams["test_times_without_an_offset_are_local"] = {"timezone": "Asia/Kolkata"}
    db = tmp_path_factory.mktemp("send") / "monitor.db"
    with in_thread(db, streams=streams, retention="30000d") as api:
        yield api


@pytest.fixture
def api(server, request):
    return server.on(request.node.name)


@pytest.fixture
def send(cli, api, monkeypatch):
    """Each keyword is a kind of table, and its value the lines of one file or a list of files."""
    for name in ("STREAMEVAL_TOKEN", "STREAMEVAL_WRITE_TOKEN"):
        monkeypatch.delenv(name, raising=False)

    def call(*flags, status=0, **tables):
        for kind, files in tables.items():
            for n, text in enumerate([files] if isinstance(files, str) else files):
                Path(f"{kind}{n}.csv").write_text(text)
                flags += f"--{kind}", f"{kind}{n}.csv"
        found = cli("send", api.url, "--stream", api.stream, "--json", *flags, status=status)
        return found if status == 2 else {kind: tuple(found[kind].values()) for kind in tables}

    return call


def table(heading, rows):
    return "\n".join([heading, *(",".join(map(str, one)) for one in rows)]) + "\n"


def history(count, gap):
    """Shuffled predictions and labels, and the state that they should give."""
    chance, total = random.Random(0), se.Binary()
    rows = [(f"r{n}", START + n * gap, chance.random(), chance.randrange(2)) for n in range(count)]
    chance.shuffle(rows)
    total.update([one[3] for one in rows], [one[2] for one in rows])
    predictions = [table("id,time,score", (one[:3] for one in rows[n::2])) for n in (0, 1)]
    return predictions, table("id,label", (one[::3] for one in rows)), total.to_bytes()


@pytest.mark.parametrize("live_rows", [3, 20])
def test_history_beside_live_traffic_and_again(send, api, live_rows, monkeypatch):
    monkeypatch.setattr(outbox, "_BATCH_ROWS", 100)
    api.predict(*(row(n, NOW + n, 0.1) for n in range(live_rows)))
    predictions, labels, state = history(270, 16 * HOUR)
    # The counts are: read, stored, unchanged, waiting and rejected.
    for expected in [(270, 270, 0, 0, 0), (270, 0, 270, 0, 0)]:
        assert set(send(predictions=predictions, labels=labels).values()) == {expected}
        found = api.metrics()
        assert api.get("state") == state and found["predictions"] == 270 + live_rows
        assert (found["waiting_labels"], found["notes"]) == (0, [])


def test_labels_of_any_age_may_come_alone(send, api, cli):
    predictions, labels, state = history(100, DAY)
    send(predictions=predictions)
    assert cli.err == ""
    assert send(labels=f"{labels}unknown,1\n") == {"labels": (101, 100, 0, 1, 0)}
    assert "1 label found no prediction" in cli.err and api.get("state") == state


def test_under_a_short_horizon_labels_that_come_too_late_are_rejected(send, api, cli):
    api.stream = "short late"
    predictions, labels, _ = history(100, DAY)
    send(predictions=predictions)
    assert "stored without labels" in cli.err
    assert send(labels=labels, status=1) == {"labels": (100, 23, 0, 0, 77)}
    assert "horizon" in cli.err
    assert send(predictions=predictions, labels=labels, status=1) == {
        "predictions": (100, 0, 100, 0, 0),
        "labels": (100, 0, 23, 0, 77),
    }


def test_only_rows_that_are_folded_without_labels_are_warned_of(send, api, cli):
    api.stream = "short alone"
    api.advance(NOW)
    old, recent = (f"id,time,score\n{at},{START + at},0.9\n" for at in (0, NOW))
    for tables, warns in [
        ({"predictions": recent}, False),
        ({"predictions": old, "labels": "id,label\n0,1\n"}, False),
        ({"predictions": old}, False),
        ({"predictions": old.replace("\n0,", "\nother,")}, True),
    ]:
        send(**tables)
        assert ("stored without labels" in cli.err) == warns


def test_labels_of_stored_rows_go_before_the_rows_that_pass_their_horizon(send, api):
    api.stream = "short order"
    send(predictions=f"id,time,score\nearly,{START},0.9\n")
    later = table("id,time,score", ((n, START + NOW + n, 0.1) for n in range(20)))
    assert send(predictions=later, labels="id,label\nearly,1\n")["labels"] == (1, 1, 0, 0, 0)
    assert api.metrics()["tp"] == 1


def test_a_rerun_under_a_short_horizon_changes_nothing(send, api, monkeypatch):
    """A step fills many requests, and the second export rounds a time into the next step."""
    monkeypatch.setattr(outbox, "_BATCH_ROWS", 8)
    api.stream = "short rerun"
    times = [0] * 20 + [n / 2 for n in range(9)] + [HOUR - 0.25] + [NOW + n for n in range(20)]
    for spelled, stored in [(float, 50), (float, 0), (round, 0)]:
        rows = (
            (n, START + spelled(at) if at < NOW else START + at, 0.5, 1)
            for n, at in enumerate(times)
        )
        found = send(predictions=table("id,time,score,label", rows))
        assert found == {"predictions": (50, stored, 50 - stored, 0, 0)}
    assert api.metrics()["tp"] == 50


def test_rows_that_live_traffic_would_push_past_the_retention_are_rejected(send, api, cli):
    api.stream, now = "recent", int(time.time())
    ages = [("old", 500 * DAY), ("young", 390 * DAY)]
    found = send(
        predictions=table("id,time,score,label", ((id, now - age, 0.9, 1) for id, age in ages)),
        incidents=table("id,start,end", ((id, now - age, now - age + 9) for id, age in ages)),
        status=1,
    )
    assert set(found.values()) == {(2, 1, 0, 0, 1)}
    assert [("retention" in line, "400d" in line) for line in cli.err.splitlines()] == [(1, 1)] * 2
    api.advance(now - START - 20)
    assert (api.metrics()["tp"], len(api.get("incidents"))) == (1, 1)


@pytest.mark.parametrize("in_one_file", [False, True])
def test_an_old_export_undoes_no_correction(send, api, cli, in_one_file):
    rows = f"id,time,score,label\n7,{START},0.9,0\n8,{START},0.9,0\n"
    old = {"predictions": rows} if in_one_file else {"labels": "id,label\n7,0\n8,0\n"}
    send(predictions=rows)
    send(labels="id,label\n7,1\n")
    api.label((8, 1, 3))
    send(**old, status=1)
    assert "rejected 2 labels" in cli.err and "revision" in cli.err and api.metrics()["tp"] == 2
    send("--revision", 2, **old)
    assert api.metrics()["tp"] == 1


def test_rejected_rows_are_listed_and_the_others_stored(send, api, cli):
    send(predictions=f"id,time,score\nc,{START},0.1\n")
    rows = [("c", START + 5, 0.3), ("d", START + DAY, 0.4), ("d", START + DAY, 0.4)]
    rows += [("e", START + 2 * DAY, score) for score in (0.5, 0.6)] + [("\x1b[2J", "2999-01-01", 1)]
    found = send("--rejected", "out.jsonl", predictions=table("id,time,score", rows), status=1)
    assert found == {"predictions": (6, 1, 1, 0, 4)} and api.metrics()["predictions"] == 2
    assert "predictions0.csv: row 1: prediction 'c' came before" in cli.err
    assert (
        "rejected 2 predictions, such as predictions0.csv: row 4: rows with the id 'e'" in cli.err
    )
    listed = [json.loads(line) for line in Path("out.jsonl").read_text().splitlines()]
    assert sorted(one["id"] for one in listed) == ["\x1b[2J", "c", "e", "e"]
    assert "would overwrite" in send("--rejected", "labels0.csv", labels="id,label\n", status=2)


def test_a_nightly_export_corrects_labels(send, api):
    send(predictions=f"id,time,score,label\n7,{START},0.9,1\n8,{START},0.9,\n")
    for label, stored, flags in [(0, 1, ()), (0, 0, ()), ("yes", 1, ("--revision", 2))]:
        assert send(*flags, labels=f"id,label\n7.0,{label}\n")["labels"][1] == stored
        assert (api.metrics()["tp"], api.metrics()["count"]) == (label == "yes", 1)
    assert send(labels=["id,label\n7,0\n8,0\n", "id,label\n7,1\n"], status=1) == {
        "labels": (2, 1, 0, 0, 1)
    }
    api.label((8, 0, 5))
    both = {"predictions": f"id,time,score\n8,{START},0.9\n"}
    for revisions, positives in [("8,0,3\n8,1,4\n", 1), ("8,1,6\n8,0,4\n", 2)]:
        send(labels=f"id,label,revision\n{revisions}", **both)
        assert api.metrics()["tp"] == positives


def test_other_columns_and_a_shadow(send, api):
    rows = "at;site;p;truth\n01/03/2024;a;0,9;Fraud\n01/03/2024;b;0,2;ok\n02/03/2024;b;x;ok\n"
    flags = shlex.split(
        "--id at --id site --time at --source site --score p --label truth --positive fraud "
        "--decimal , --time-format %d/%m/%Y --drop-missing --as-version"
    )
    send(*flags, "v1", predictions=rows, incidents="start\n2024-03-01\n")
    send(*flags, "v2", "--shadow", predictions=rows.replace("0,2", "0,8"))
    found = [(part["count"], part["precision"]) for part in api.metrics(by="version")["parts"]]
    assert found == [(2, 1), (2, 0.5)] and api.metrics()["count"] == 2
    assert api.label(("01/03/2024/a", 1))["ignored"] == api.metrics()["caught"] == 1


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("time,score\n1,1", "--id time"),
        ("rule,start\na,1", "pass --firings"),
        ("id,time,score\na,1,1\nb,1,nan", "row 2 (line 3), column 'score': 'nan' is not a finite"),
        ("id,time,score\n,1,1", "column 'id': the field is empty"),
        (f"id,time,score\n{'x' * 201},1,1", "has over 200 characters"),
        (f"id,time,score\na,{START}0000,1", "--time-format ms"),
        ("id,time,score,label\na,1,1,cat", "with --positive"),
    ],
    ids=range(7),
)
def test_nothing_is_sent_from_a_bad_file(send, api, rows, message):
    assert message in send(predictions=["id,time,score\ngood,1,1", rows], status=2)
    assert api.send("GET", "metrics")[0] == 404


def test_firings_and_incidents_need_no_ids(send, api):
    firings = "rule,start,end\nDisk,2024-03-01 09:00,{}\nLoad,2024-03-05 09:00,2024-03-05 09:10\n"
    incidents = "start,end,title\n2024-03-01 10:00,{},Full/disk\n2024-03-03,2024-03-04,Quiet\n"
    for end, changed in [("", 2), ("2024-03-01 11:00", 1)]:
        tables = {"predictions": firings.format(end), "incidents": incidents.format(end)}
        assert send("--firings", "--source", "rule", **tables)["incidents"][1] == changed
    found = api.metrics()
    # Disk is caught by its end, and its hour before the incident is a false alarm, as is Load.
    assert (found["predictions"], found["caught"], found["false_alarms"]) == (2, 1, 2)
    assert [one["title"] for one in found["missed_incidents"]] == ["Quiet"]
    assert send(incidents="start,end\n2024-03-02,2024-03-01\n", status=1)["incidents"][4] == 1


def test_a_column_that_a_flag_names_has_no_second_role(send, api):
    flags = "--firings", "--start", "fired", "--end", "resolved", "--source", "rule"
    assert send(*flags, predictions=(ROOT / "examples/firings.csv").read_text()) == {
        "predictions": (7, 7, 0, 0, 0)
    }
    api.stream = "two-models"
    rows = f"id,time,live,Shadow\na,{START},0.9,1\nb,{START},0.1,0.25\n"
    send("--score", "Shadow", predictions=rows)
    assert api.metrics()["predictions"] == 2


def test_a_bad_flag_field_is_refused_or_dropped(send):
    rows = "id,time,score,fired\na,1,1,noon\nb,1,1,true\n"
    assert "'noon' is not 0, 1, true or false. Nothing was sent" in send(predictions=rows, status=2)
    assert send("--drop-missing", predictions=rows)["predictions"][:2] == (1, 1)


def test_parquet_with_timestamps(send, api):
    times = pa.array([START * 10**9 + 1000, None], pa.timestamp("ns", "Europe/Paris"))
    pq.write_table(pa.table({"id": [1, 2], "time": times, "score": [0.5, 0.5]}), "p.parquet")
    assert "row 2, column 'time': the field is empty" in send(
        "--predictions", "p.parquet", status=2
    )
    send("--predictions", "p.parquet", "--drop-missing")
    assert api.predict(row(1, 1e-6, 0.5))["ignored"] == api.metrics()["predictions"] == 1


def test_a_stream_that_is_judged_by_incidents(send, api, cli):
    api.stream = "judged"
    api.advance(NOW)
    rows = table("id,time,score,label", ((n, START + n * HOUR, 0.9, 0) for n in range(5)))
    send(predictions=rows, incidents=f"id,start,end\nINC/1,{START},{START + HOUR}\n")
    assert "left out the labels" in cli.err
    assert (api.metrics()["tp"], api.metrics()["outdated"]) == (2, 0)
    assert "leave out --labels" in send(labels="id,label\n1,1\n", status=2)


def test_a_write_token_is_enough_and_an_outage_is_named(cli, tmp_path, monkeypatch):
    Path("l.csv").write_text("id,label\na,1\n")
    flags = "--stream", "s", "--labels", "l.csv"
    with in_thread(tmp_path / "m.db", write_token="secret") as api:
        monkeypatch.setenv("STREAMEVAL_WRITE_TOKEN", "wrong")
        assert "STREAMEVAL_WRITE_TOKEN" in cli("send", api.url, *flags, status=2)
        monkeypatch.setenv("STREAMEVAL_WRITE_TOKEN", "secret")
        assert cli("send", api.url, *flags, "--json")["labels"]["waiting"] == 1
    monkeypatch.setattr(link, "FIRST_PAUSES", (0,))
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        assert f"cannot send to {url}: " in cli("send", url, *flags, status=2)


@pytest.mark.parametrize("in_a_query", [False, True])
def test_an_interrupt_leaves_no_copy_of_the_rows(
    cli, api, tmp_path, monkeypatch, request, in_a_query
):
    def terminate(*_):
        assert list(folder.iterdir())
        if in_a_query:
            with sql.connect(threads="1") as db:
                threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGTERM)).start()
                db.execute("SELECT sum(hash(range)) FROM range(10_000_000_000)")
        signal.raise_signal(signal.SIGTERM)

    (folder := tmp_path / "temporary").mkdir()
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGTERM, before))
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    monkeypatch.setattr(outbox.Outbox, "settle", terminate)
    Path("l.csv").write_text("id,label\na,1\n")
    cli("send", api.url, "--stream", "s", "--labels", "l.csv", status=130)
    assert not list(folder.iterdir())


def test_a_redirect_is_named(cli, monkeypatch):
    class Moved(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_response(308)
            self.send_header("Location", "/moved/")
            self.end_headers()

        def log_message(self, *_):
            pass

    monkeypatch.setattr(link, "FIRST_PAUSES", (0, 0))
    Path("l.csv").write_text("id,label\na,1\n")
    with HTTPServer(("127.0.0.1", 0), Moved) as moved:
        threading.Thread(target=moved.serve_forever, args=(0.01,), daemon=True).start()
        url = f"http://127.0.0.1:{moved.server_port}"
        message = cli("send", url, "--stream", "s", "--labels", "l.csv", status=2)
        moved.shutdown()
    assert f"redirects to {url}/moved/" in message


def test_the_manuals_example(cli, tmp_path):
    command = manual_block("streameval send", "sending.md").replace("\\\n", "")
    settings = tomllib.loads((ROOT / "examples/monitor.toml").read_text())
    with in_thread(tmp_path / "m.db", **settings) as api:
        command = command.replace("http://127.0.0.1:8321", api.url)
        arguments = shlex.split(command.replace("examples/", f"{ROOT}/examples/"))
        assert cli(*arguments[1:]) == manual_block("Sent to the stream", "sending.md")


def test_tags_and_weights_are_sent_only_if_named(send, api):
    lines = [("a", START, 0.9, 1, 2.5, "NA", "7.0"), ("b", START, 0.1, 1, 7.5, "", 7)]
    rows = table("id,time,score,label,weight,country,tag.shop", lines)
    flags = "--weight", "weight", "--tag", "country", "--tag", "tag.shop"
    for stored in (2, 0):
        assert send(*flags, predictions=rows)["predictions"][1] == stored
    found = api.metrics(weighted=True, by="tag.country", **{"tag.shop": 7})
    assert (found["recall"], [part["tag.country"] for part in found["parts"]]) == (
        0.25,
        [None, "NA"],
    )
    assert "is not a weight" in str(send(*flags, predictions=rows.replace("2.5", "-1"), status=2))
    send(predictions=rows.replace("a,", "c,").replace("b,", "d,"))
    assert api.metrics(weighted=True)["count"] == 12


def test_classes_are_sent_by_name(send, api, server):
    rows = table("id,time,predicted,label", [(1, START, "7.0", 7), (2, START, "NA", "")])
    assert send(predictions=rows, labels='id,label\n2,"a,b"\n')["labels"][:2] == (2, 2)
    found = Period(server.registry.streams[api.stream]).confusions()
    assert found[["truth", "predicted"]].tolist() == [(0, 0), (2, 1)]
    assert "none of the stream's classes" in str(send(labels="id,label\n1,dog\n", status=2))


def test_a_bare_list_of_ids_can_give_the_positives(send, api):
    api.predict(row("a", 0, 0.9), row("b", 1, 0.1), row("c", 2, 0.9))
    assert "--all-positive" in send(labels="id\na\nb\n", status=2)
    send("--all-positive", labels=["id\na\nb\n", "id,label\nc,0\n"])
    found = api.metrics()
    assert (found["tp"], found["fn"], found["fp"]) == (1, 1, 1)


def test_withdrawn_labels_stay_so_when_their_old_export_is_sent_again(send, api):
    labels = table("id,label", [("a", 1), ("b", 1)])
    send(predictions=table("id,time,score", [(n, START, 0.9) for n in "ab"]), labels=labels)
    assert send("--withdraw", labels="id\na\n") == {"labels": (1, 1, 0, 0, 0)}
    assert send("--withdraw", labels="id,label\na,1\n") == {"labels": (1, 0, 1, 0, 0)}
    assert send(labels=labels, status=1) == {"labels": (2, 0, 1, 0, 1)}
    assert (api.metrics()["tp"], api.metrics()["pending"]) == (1, 1)
    assert "--labels alone" in send("--withdraw", predictions="id\na\n", status=2)


def test_an_export_of_rows_loads_into_another_stream(send, api):
    first = api.on("exported")
    first.predict(
        *(row(f"r{n}", n, n / 7, label=[0, 1, None][n % 3], source="a") for n in range(7))
    )
    send(predictions=first.get("rows", format="csv").decode())
    assert api.get("rows") == first.get("rows")


def test_times_without_an_offset_are_local(send, api):
    same = "2024-03-01 05:30", "2024-03-01T00:00Z", 1_709_251_200
    send(
        predictions=table("id,time,score", [(n, time, 0.9) for n, time in enumerate(same)]),
        incidents="id,start,end\nfile,2024-03-01 05:30,2024-03-01\n",
    )
    api.predict(*({"id": f"http {n}", "time": time, "score": 0.9} for n, time in enumerate(same)))
    api.ok("PUT", "incidents/http", {"start": same[0], "end": "2024-03-01"})

    def moments(items, field):
        return [datetime.fromisoformat(item[field]).timestamp() for item in items]

    assert moments(api.get("rows")["rows"], "time") == [same[2]] * 6
    incidents = api.get("incidents")
    assert moments(incidents, "start") == [same[2]] * 2
    assert moments(incidents, "end") == pytest.approx([same[2] + 18.5 * HOUR] * 2, abs=1e-3)
