"""What a script can see of the commands and of the monitor."""

import io
import json
import re
import shlex
import shutil
from contextlib import chdir, redirect_stderr, redirect_stdout
from pathlib import Path
from unittest import mock

import numpy as np
from prometheus_client import generate_latest
from prometheus_client.parser import text_string_to_metric_families
from released_library import accumulators, batches
from serving import HOUR, START, in_process, row

from streameval.cli import main
from streameval.integrations.prometheus import Collector

EXAMPLES = Path(__file__).parents[2] / "examples"
COMMANDS = ["", "eval", "alarms", "merge", "show", "threshold", "compare", "monitor"]
# Later lines read the states that earlier ones save.
LINES = [
    "eval models.csv --score old --save old.sev --shard old",
    "eval models.csv --score new --save new.sev --shard new --require 'recall_low>=0.99'",
    "eval models.csv --score new --threshold 2 --max-bytes 64KiB --weight old",
    "eval models.csv --score new --by site --min-count 30 --require 'pooled_f1>0.1'",
    "eval classes.csv --score cat --score dog --score yak",
    "eval classes.csv --score cat --score dog --score yak --by pred --from-logits",
    "eval classes.csv --label is_cat --label is_dog --score cat --score dog",
    "eval classes.csv --pred pred --classes cat,dog,yak",
    "eval pump.csv --time time --step 1d --span 2d --save window.sev",
    "alarms pump.csv --incidents pump_incidents.csv",
    "alarms pump.csv --incidents pump_incidents.csv --threshold 0.5 --rearm 2h --tolerance 1h",
    "merge old.sev new.sev --expect 2 -o all.sev",
    "show all.sev",
    "show window.sev",
    "threshold new.sev --min-recall 0.9",
    "threshold models.csv --score new --cost-fp 1 --cost-fn 5",
    "threshold classes.csv --score cat --score dog --score yak --class dog --fbeta 2",
    "compare old.sev new.sev",
    "compare models.csv --score old --score new --by site",
]


def shape(value, path=""):
    """Each path into a JSON value, alone and with the type that is found there."""
    if isinstance(value, dict):
        inner = [shape(item, f"{path}.{key}") for key, item in value.items()]
    elif isinstance(value, list):
        inner = [shape(item, f"{path}[]") for item in value]
    elif value is None:
        inner = []
    else:
        inner = [{f"{path}: {({bool: 'boolean', str: 'text'}).get(type(value), 'number')}"}]
    return {path}.union(*inner)


def shortest(facts):
    """Without the paths that longer ones imply."""
    implied = {fact[: cut.start()] for fact in facts for cut in re.finditer(r"[.\[:]", fact)}
    return sorted(facts - implied)


def run(*arguments):
    """The exit status, standard output and standard error."""
    with (
        mock.patch("sys.argv", ["streameval", *filter(None, arguments)]),
        redirect_stdout(io.StringIO()) as out,
        redirect_stderr(io.StringIO()) as err,
    ):
        try:
            status = main()
        except SystemExit as stop:
            status = stop.code
    return status or 0, out.getvalue(), err.getvalue()


def flag_kind(command, flag):
    """Read from the parser's answer, so a flag that the help hides still counts."""
    message = run(command, flag)[2]
    if "No such" in message:
        return None
    return "takes a value" if "requires an argument" in message else "switch"


def flags(command):
    with mock.patch.dict("os.environ", COLUMNS="300"):
        mentioned = set(re.findall(r"(?<![\w-])--?[a-z][a-z-]*", run(command, "--help")[1]))
    return {flag: kind for flag in sorted(mentioned) if (kind := flag_kind(command, flag))}


def command_outputs(folder):
    for name in ("models.csv", "pump.csv", "pump_incidents.csv"):
        shutil.copy(EXAMPLES / name, folder)
    rows = batches("a")
    columns = [*rows["confusion"].values(), *rows["multilabel"].values()]
    header = "label,pred,is_cat,is_dog,is_yak,cat,dog,yak"
    np.savetxt(
        folder / "classes.csv", np.column_stack(columns), "%s", ",", header=header, comments=""
    )
    found = {}
    with chdir(folder):
        for line in LINES:
            status, out, _ = run(*shlex.split(line), "--json")
            found[line] = {f"status {status}"} | shape(json.loads(out or "null"))
    return found


def _samples(text):
    return {
        f"{family.type} {sample.name}{{{','.join(sorted(sample.labels))}}}"
        for family in text_string_to_metric_families(text.decode())
        for sample in family.samples
    }


def _routes(document):
    return {
        f"{method.upper()} {path} {parameter['name']}".strip()
        for path, methods in document["paths"].items()
        for method, route in methods.items()
        for parameter in [{"name": ""}, *route.get("parameters", [])]
    }


def _requests():
    scores = [0.9, 0.2, 0.7, 0.4, 0.8, 0.1]
    rows = [
        row(n, n * HOUR, score, source=f"door {n % 2}", version="v1", fired=score > 0.5)
        for n, score in enumerate(scores)
    ]
    # Enough different timestamps to start the stream's clock, which gives it a mark.
    rows += [row(f"tick {n}", 60 + n, 0.1, source="door 0", version="v1") for n in range(16)]
    labels = [{"id": n, "label": label, "revision": 1} for n, label in enumerate([1, 0, 0, 1])]
    incident = {"start": START, "end": START + HOUR, "source": "door 0"}
    yield "POST", "predictions", [*rows, row("known", 9, 0.6, label=1, source="door 0")], {}
    yield "POST", "labels", labels, {}
    yield "PUT", "incidents/leak", incident, {}
    for path, query in [
        ("metrics", {}),
        ("metrics", {"by": "source", "window": "24h", "threshold": 0.3}),
        ("metrics", {"by": "version", "from": START, "to": START + 9 * HOUR}),
        ("metrics", {"source": "door 1", "version": "v1"}),
        ("metrics", {"window": "soon"}),
        ("threshold", {"min_recall": 0.9}),
        ("threshold", {"min_incident_recall": 1}),
        ("threshold", {"max_false_alarms_per_day": 9}),
        ("state", {"threshold": 0.3}),
        *((path, {}) for path in ("incidents", "/v1/streams", "/healthz", "/", "/metrics")),
    ]:
        yield "GET", path, None, query
    yield "DELETE", "incidents/leak", None, {}
    yield "DELETE", "/v1/streams/s", None, {}


def monitor_answers(folder):
    collector = Collector({name: accumulators()[name] for name in ("binary", "multiclass")})
    found = {"Collector": _samples(generate_latest(collector))}
    with in_process(folder / "monitor.db") as client:
        found["routes"] = _routes(client.get("/openapi.json"))
        for method, path, body, query in _requests():
            status, answer = client.send(method, path, body, **query)
            facts = {f"status {status}", client.headers.get_content_type()}
            if path == "/metrics":
                facts |= _samples(answer)
            elif not isinstance(answer, bytes):
                facts |= shape(answer)
            found[" ".join([method, path, *query])] = facts
    return found


def snapshot(folder):
    return {
        "flags": {command: flags(command) for command in COMMANDS},
        "commands": {line: shortest(facts) for line, facts in command_outputs(folder).items()},
        "monitor": {name: shortest(facts) for name, facts in monitor_answers(folder).items()},
    }
