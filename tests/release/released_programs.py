"""What a script can see of the commands and of the monitor, as lines of the record."""

import io
import json
import runpy
import shlex
import shutil
from contextlib import chdir, redirect_stderr, redirect_stdout
from pathlib import Path
from unittest import mock

import numpy as np
from prometheus_client import generate_latest
from prometheus_client.parser import text_string_to_metric_families
from released_library import BINARY, HOT, LABELS, PREDICTED, SCORES, fed
from serving import DAY, HOUR, START, in_process, row

import streameval as se
from streameval.integrations.prometheus import Collector

EXAMPLES = Path(__file__).parents[2] / "examples"

# A flag counts as accepted if a command that has it succeeds, which asks nothing of the parser.
_TEXT = "--delimiter , --decimal . --encoding utf-8 --no-quotes --skip 0 --drop-missing"
_ROWS = f"{_TEXT} --where 'new > 0' --label label --positive 1 --ignore -100 --weight old"
_BUDGET = "--max-bytes 64KiB --adaptive --from-logits --count-missed"
_TRUTH = "--truth truth.csv --on id --min-relevance 1"
_BARE = "--no-header --label 1 --score 2"
_CLASSES = "classes.csv --score cat --score dog --score yak --classes cat,dog,yak"
_SLICES = "--metric log_loss --require 'count>0' --min-count 30"
_PICTURES = "--html page.html --plot picture.svg"
_INCIDENTS = "--incidents incidents.csv"
_FIRINGS = "--firings --start fired --end resolved --source rule"
# Those with a name have their JSON recorded under it. Later ones read what earlier ones save.
COMMANDS = [
    ("binary", "eval models.csv --score old --save old.sev --shard old --compress --jobs 1"),
    ("", "eval models.csv --score new --save new.sev --shard new --threshold 0.5"),
    ("", f"eval models.csv --score new {_ROWS} {_BUDGET}"),
    ("", f"eval submission.csv {_TRUTH} {_PICTURES} --save few.sev"),
    ("", f"eval bare.csv {_BARE}"),
    ("", "eval search.run --qrels search.qrels"),
    ("groups", "eval models.csv --score new --by site --max-groups 9 --save sites.sev"),
    ("", f"eval models.csv --score new --by site {_SLICES}"),
    ("multiclass", f"eval {_CLASSES}"),
    ("multilabel", "eval classes.csv --label is_cat --label is_dog --score cat --score dog"),
    ("confusion", "eval classes.csv --pred pred"),
    ("time", "eval pump.csv --time time --step 1d --span 2d --time-format '%Y-%m-%d %H:%M'"),
    ("all", "merge old.sev new.sev --expect 3 --allow-missing -o all.sev --compress gone.sev"),
    ("", "merge old.sev --expect-shard old --threshold 0 --from-logits"),
    ("", f"merge sites.sev {_SLICES}"),
    ("", f"merge few.sev {_PICTURES}"),
    ("all", "show all.sev"),
    ("", f"show few.sev --threshold 0 --from-logits {_PICTURES}"),
    ("", f"show sites.sev {_SLICES}"),
    ("all", "threshold new.sev --min-recall 0.9 --confidence 0.95"),
    ("", f"threshold models.csv --score new --cost-fp 1 --cost-fn 5 {_ROWS} {_BUDGET}"),
    ("", f"threshold {_CLASSES} --class dog --fbeta 2"),
    ("", f"threshold submission.csv {_TRUTH} --min-precision 0.5 {_PICTURES}"),
    ("", f"threshold bare.csv {_BARE} --max-fpr 0.5"),
    ("", "threshold new.sev --top 0.5%"),
    ("all", "compare models.csv --score old --score new --by site"),
    ("", "compare few.sev few.sev --threshold 0.3 --metric f2 --require 'delta_f1>=0'"),
    ("", f"compare models.csv models.csv --score new {_ROWS} {_BUDGET}"),
    ("", f"compare submission.csv submission.csv {_TRUTH} {_PICTURES}"),
    ("", f"compare bare.csv bare.csv {_BARE}"),
    ("", "compare classes.csv classes.csv --pred pred --classes cat,dog,yak"),
    ("", "compare search.run search.run --qrels search.qrels"),
    ("scores", f"alarms pump.csv {_INCIDENTS} {_TEXT} --where 'score > 0' {_PICTURES}"),
    ("point", f"alarms pump.csv {_INCIDENTS} --threshold 0.5 --source label --step 1h --rearm 2h"),
    ("", f"alarms bare.csv {_INCIDENTS} --no-header --time 1 --score 2 --time-format s"),
    ("firings", f"alarms firings.csv {_INCIDENTS} {_FIRINGS} --tolerance 1h --from 2024-03-01 "
     "--to 2024-03-05"),
    ("", f"send URL --stream a --predictions pump.csv --id time --time time {_INCIDENTS} {_TEXT} "
     "--where 'score > 0' --positive 1 --time-format '%Y-%m-%d %H:%M' --rejected bad.jsonl"),
    ("", f"send URL --stream b --predictions bare.csv {_BARE} --id 3 --time 3 --version 4"),
    ("", "send URL --stream a --predictions pump.csv --id time --as-version v2 --shadow"),
    ("", "send URL --stream c --labels truth.csv"),
    ("", f"send URL --stream d --predictions firings.csv {_FIRINGS}"),
]  # fmt: skip

# The monitor does not start if it does not know one of these.
SETTINGS = {
    "truth": "incidents",
    "signal": "scores",
    "source_label": "service",
    "threshold": 0.8,
    "horizon": "2d",
    "retention": "90d",
    "step": "2h",
    "alarm_step": "5m",
    "rearm": "3h",
    "tolerance": "30m",
    "max_future": "1h",
    "max_bytes": 512,
    "exact_rows": 9,
    "windows": ["12h"],
    "gauge_sources": 5,
}

_LIVE = [
    row(n, n * HOUR, n * 37 % 101 / 100, source=f"door {n % 2}", version="v1", fired=n % 3 == 0)
    for n in range(20)
]
_SHADOWS = [one | {"score": 1 - one["score"], "version": "v2", "shadow": True} for one in _LIVE]
_FIRING = {"id": 1, "start": START, "end": START + 60, "label": 1, "source": "a", "version": "v1"}
_ALERT = {"status": "resolved", "labels": {"alertname": "HighLoad", "site": "north"}}
_ALERT |= {"startsAt": "2024-01-01T09:00:00Z", "endsAt": "2024-01-01T10:00:00Z"}
_INCIDENT = {"start": START + HOUR, "end": START + HOUR + 9, "source": "door 1", "title": "Émeu"}
_PERIOD = {"from": START, "to": START + DAY, "source": "door 0"}
# Each is a stream, a method, a path, a body and parameters. A golden database holds these writes.
WRITES = [
    ("s", "POST", "predictions", _LIVE + _SHADOWS, {}),
    ("s", "POST", "predictions", [row("known", 9, 0.6, label=1, revision=1)], {}),
    ("s", "POST", "predictions", [row("bad", 0, "high")], {"on_error": "skip"}),
    ("s", "POST", "labels", [{"id": n, "label": n % 2, "revision": 1} for n in range(2, 22)], {}),
    ("s", "POST", "labels", [{"id": 0, "label": 1}], {"correct": "true", "on_error": "skip"}),
    ("s", "POST", "history", [row("old", -30 * DAY, 0.7, label=1)], {"split": "true"}),
    ("s", "PUT", "incidents/leak", _INCIDENT, {}),
    ("set", "POST", "predictions", _LIVE, {}),
    ("alerts", "POST", "alertmanager", {"alerts": [_ALERT]}, {}),
    ("alerts", "POST", "predictions", [_FIRING], {}),
]
READS = [
    ("s", "GET", "metrics", None, {"by": "source", "window": "24h", "threshold": 0.99}),
    ("s", "GET", "metrics", None, {"by": "version"}),
    ("s", "GET", "metrics", None, _PERIOD | {"version": "v1"}),
    ("set", "GET", "metrics", None, {"threshold": 0.33}),  # inside a cell
    ("alerts", "GET", "metrics", None, {"by": "source"}),
    ("s", "GET", "threshold", None, _PERIOD | {"version": "v1", "min_recall": 0.9}),
    ("s", "GET", "threshold", None, {"min_incident_recall": 1, "window": "24h"}),
    ("s", "GET", "threshold", None, {"max_false_alarms_per_day": 0}),
    ("s", "GET", "series", None, {"step": "1d", "window": "24h"}),
    ("s", "GET", "series", None, _PERIOD | {"version": "v1"}),
    ("s", "GET", "compare", None, {"a": "v1", "b": "v2", "window": "24h"}),
    ("s", "GET", "compare", None, _PERIOD | {"a": "v1", "b": "v2"}),
    ("s", "GET", "state", None, {"threshold": 0.3, "window": "24h"}),
    ("s", "GET", "state", None, _PERIOD | {"version": "v1"}),
    ("s", "GET", "incidents", None, {"source": "door 1"}),
    ("s", "GET", "/v1/streams", None, {}),
]
_OTHERS = [
    ("s", "GET", "metrics", None, {"window": "soon"}),
    ("s", "POST", "predictions", [_LIVE[0] | {"score": 1}], {}),
    *(("s", "GET", path, None, {}) for path in ("/", "/healthz", "/openapi.json", "/metrics")),
    ("s", "DELETE", "incidents/leak", None, {}),
    ("s", "DELETE", "/v1/streams/s", None, {}),
]


def shape(value, path=""):
    """The path to each leaf of a JSON value, alone and with its type."""
    if isinstance(value, dict) and path.endswith((".undefined", ".left_out", ".chance_levels")):
        yield path  # what is in them depends on the rows
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from shape(item, f"{path}.{key}")
    elif isinstance(value, list):
        yield f"{path}[]"
        for item in value:
            yield from shape(item, f"{path}[]")
    else:
        yield path
        if value is not None:
            kind = {bool: "boolean", str: "text"}.get(type(value), "number")
            yield f"{path}, of type {kind}"


def run(*arguments):
    """The exit status, standard output and standard error."""
    with (
        mock.patch("sys.argv", ["streameval", *arguments]),
        redirect_stdout(io.StringIO()) as out,
        redirect_stderr(io.StringIO()) as err,
    ):
        status = 0
        try:
            runpy.run_module("streameval", run_name="__main__")
        except SystemExit as stop:
            status = stop.code or 0
    return status, out.getvalue(), err.getvalue()


def _write_tables():
    shutil.copytree(EXAMPLES, ".", dirs_exist_ok=True)
    Path("bare.csv").write_text("1,0.9,1704067200,v1\n0,0.2,1704067260,v1\n")
    # The last incident is silent: it lies between two rows, and names a source that has none.
    Path("incidents.csv").write_text(
        "start,end,title,label\n2024-03-02 05:00,2024-03-02 08:00,Leak,\n"
        "2024-03-03 22:00,2024-03-04 01:00,Jam,\n2024-03-09 07:00,,Open,\n"
        "2024-03-03 12:10,2024-03-03 12:20,Brief,7\n"
    )
    rows = np.column_stack([LABELS, PREDICTED, HOT, SCORES])[:60]
    header = "label,pred,is_cat,is_dog,is_yak,cat,dog,yak"
    np.savetxt("classes.csv", rows, "%s", ",", header=header, comments="")


def _commands(url):
    _write_tables()
    for name, line in COMMANDS:
        command, *words = shlex.split(line.replace("URL", url) + " --json" * bool(name))
        status, out, err = run(command, *words)
        if status:
            print(f"status {status} from {line}: {err}")  # shown beside the lines that then fail
            continue
        flags = [word for word in words if word.startswith("--") or word == "-o"]
        yield from (f"command {command} takes {flag}" for flag in flags)
        if name:
            subject = command if name == "all" else f"{command} of {name}"
            yield from (f"command {subject} prints {path}" for path in shape(json.loads(out)))
    for command in {line.split()[0] for _, line in COMMANDS} | {"monitor"}:
        if run(command, "--help")[0] == 0:
            yield f"command {command} takes --help"
    for when, line in {
        "an unknown flag": "show new.sev --unheard-of",
        "a missing file": "eval gone.csv",
        "an unmet gate": "show new.sev --require recall>1",
        "an unmet goal": "threshold few.sev --min-recall 0.9 --confidence 0.95",
    }.items():
        yield f"command exits with {run(*line.split())[0]} for {when}"


def _samples(subject, text):
    for family in text_string_to_metric_families(text.decode()):
        for sample in family.samples:
            labels = ", ".join(sorted(sample.labels))
            yield f"gauges {subject} has the {family.type} {sample.name} by {labels}"


def _routes(api):
    for stream, method, path, body, query in WRITES + READS + _OTHERS:
        status, answer = (client := api.on(stream)).send(method, path, body, **query)
        route = f"route {method} {path}".replace("/leak", "/{id}").replace("ms/s", "ms/{name}")
        yield f"{route} answers {status} with {client.headers.get_content_type()}"
        if status == 200:
            yield from (f"{route} takes the parameter {name}" for name in query)
            # The monitor refuses a field that it does not know, so these were understood.
            items = body if isinstance(body, list) else [body or {}]
            if "on_error" not in query:
                yield from (f"{route} takes the field {name}" for item in items for name in item)
        if path == "/metrics":
            yield from _samples("monitor", answer)
        elif path == "/v1/streams":
            settings = {one["stream"]: one["settings"] for one in answer}
            for name, value in SETTINGS.items():
                yield f"setting {name} defaults to {json.dumps(settings['s'].get(name))}"
                if settings["set"].get(name) == value:
                    yield f"setting {name} can be set"
        elif not isinstance(answer, bytes) and path != "/openapi.json":
            yield from (f"{route} gives {inner}" for inner in shape(answer))


def facts(folder):
    collector = Collector({"doors": fed(se.Binary(), **BINARY)})
    found = [*_samples("Collector", generate_latest(collector))]
    lines = ["[streams.set]", *(f"{key} = {json.dumps(value)}" for key, value in SETTINGS.items())]
    lines += [f'[streams.{name}]\nretention = "20000d"' for name in "abcd"]  # for `send`
    (config := folder / "settings.toml").write_text("\n".join(lines))
    with in_process(folder / "monitor.db", "--config", config, "--host", "127.0.0.1") as api:
        found += [f"command monitor takes --{flag}" for flag in ("config", "db", "host", "port")]
        with chdir(folder):
            return dict.fromkeys([*found, *_routes(api), *_commands(api.url)])
