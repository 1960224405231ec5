"""A real Prometheus scrapes the monitor, and promtool checks the rules. JSON is YAML too."""

import json
import shutil
import socket
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import pytest
from serving import Client, in_thread, row

pytestmark = pytest.mark.skipif(not shutil.which("promtool"), reason="needs Prometheus")

RULES = Path(__file__).parents[2] / "examples" / "alerts.yml"
NAME = 'a "pump"\\\n{é}'


def promtool(*arguments, text=None):
    done = subprocess.run(["promtool", *arguments], input=text, capture_output=True)
    assert done.returncode == 0, (done.stdout + done.stderr).decode()


@pytest.mark.full_size_only
def test_a_scrape_raises_the_example_alerts(tmp_path):
    with in_thread(tmp_path / "m.db") as api:
        rows = [row(n, n, n / 100, source=NAME, label=None if n % 3 else 1) for n in range(90)]
        rows += [row(n, n, 0.1, label=0) for n in range(90, 95)]
        api.on(NAME).predict(*rows)
        api.on("empty").predict()
        promtool("check", "metrics", text=api.get("/metrics"))
    with socket.create_server(("127.0.0.1", 0)) as free:
        prometheus = Client(free.getsockname()[1])

    def query(text):
        for _ in range(300):
            with suppress(OSError):
                status, answer = prometheus.send("GET", "/api/v1/query", query=text)
                if status == 200 and answer["data"]["result"]:
                    return answer["data"]["result"]
            time.sleep(0.1)
        raise TimeoutError(text)

    with in_thread(tmp_path / "m.db", token="secret") as api:
        job = {
            "job_name": "streameval",
            "authorization": {"credentials": "secret"},
            "static_configs": [{"targets": [f"127.0.0.1:{api.port}"]}],
        }
        config = {
            "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
            "rule_files": [str(RULES)],
            "scrape_configs": [job],
        }
        (tmp_path / "prometheus.yml").write_text(json.dumps(config))
        command = [
            "prometheus",
            f"--config.file={tmp_path}/prometheus.yml",
            f"--storage.tsdb.path={tmp_path}/data",
            f"--web.listen-address=127.0.0.1:{prometheus.port}",
        ]
        with subprocess.Popen(command) as process:
            try:
                recalls = query('streameval_recall{window="24h"}')
                alerts = [
                    query(f'ALERTS{{alertname="{n}"}}') for n in ("LowRecall", "MissingLabels")
                ]
            finally:
                process.kill()
    found = {one["metric"]["stream"]: one["value"][1] for one in recalls}
    assert found == {NAME: repr(13 / 30), "empty": "NaN"}
    assert [[one["metric"]["stream"] for one in alert] for alert in alerts] == [[NAME], [NAME]]


@pytest.mark.parametrize(
    ("up", "labels"),
    [
        ("1x20", None),
        ("1x18 0 0", None),
        ("1x9 0x10", {"job": "streameval", "instance": "a"}),
        ("1x5 stale", {"job": "streameval"}),
    ],
)
def test_an_alert_says_when_the_monitor_is_down(tmp_path, up, labels):
    summary = {"summary": "Prometheus cannot scrape the monitor, so no other rule can fire"}
    alerts = [{"exp_labels": labels, "exp_annotations": summary}] if labels else []
    case = {
        "interval": "1m",
        "input_series": [{"series": 'up{job="streameval", instance="a"}', "values": up}],
        "alert_rule_test": [{"eval_time": "20m", "alertname": "MonitorDown", "exp_alerts": alerts}],
    }
    (tmp_path / "test.yml").write_text(json.dumps({"rule_files": [str(RULES)], "tests": [case]}))
    promtool("test", "rules", tmp_path / "test.yml")


def test_the_rules_are_valid():
    promtool("check", "rules", RULES)


def test_only_a_recall_that_is_surely_low_or_a_fault_in_a_stream_of_scores_alerts(tmp_path):
    def series(name, stream, value, window=""):
        return {
            "series": f'streameval_{name}{{stream="{stream}"{window}}}',
            "values": f"{value}x90",
        }

    def expected(name, summary, **labels):
        alerts = [{"exp_labels": labels, "exp_annotations": {"summary": summary}}]
        return {"eval_time": "80m", "alertname": name, "exp_alerts": alerts}

    inputs = []
    for stream, recall_high, only_firings in (("unlucky", 0.89, 1), ("broken", 0.75, 0)):
        inputs += [
            series("recall", stream, 0.7, ',window="7d"'),
            series("recall_high", stream, recall_high, ',window="7d"'),
            series("label_coverage", stream, 0, ',window="7d"'),
            series("newest_event_timestamp_seconds", stream, 0),
            series("only_firings", stream, only_firings),
        ]
    inputs += [
        series("label_coverage", "sampled", 0.1, ',window="7d"'),
        series("labels_sampled", "sampled", 1),
        series("needs_setting", "broken", 1, ',window="7d"'),
    ]
    unknown = "Recall of broken is unknown: its dashboard names the setting it needs"
    low = "Recall of broken over 7 days is at most 75%"
    checks = [
        expected("LowRecall", low, stream="broken", window="7d"),
        expected("MissingLabels", "Only 0% of broken is labelled", stream="broken", window="7d"),
        expected("FiguresUndefined", unknown, stream="broken", window="7d"),
        expected("NoPredictions", "broken has sent nothing for over an hour", stream="broken"),
    ]
    case = {"interval": "1m", "input_series": inputs, "alert_rule_test": checks}
    (tmp_path / "test.yml").write_text(json.dumps({"rule_files": [str(RULES)], "tests": [case]}))
    promtool("test", "rules", tmp_path / "test.yml")


def test_changes_page_once_for_each_stream_or_source(tmp_path):
    inputs = {
        f'{name}{{stream="{stream}",window="{window}"}}': values
        for name in ("recall_dropped", "precision_dropped", "accuracy_dropped", "scores_shifted")
        for stream, values in (("well", "0x200"), ("new", "NaN"), ("ill", "1x170 stale"))
        for window in ("24h", "7d")
    } | {
        'source_silent{stream="ill",source="north"}': "1x200",
        'source_silent{stream="ill",source="south"}': "0x200",
        'waiting_labels{stream="ill"}': "0+1x200",
        'labels_total{stream="ill"}': "0+5x200",
        'waiting_labels{stream="busy"}': "0+1x200",
        'labels_total{stream="busy"}': "0+1000x200",
        'waiting_labels{stream="mended"}': "5000x200",
        'labels_total{stream="mended"}': "0+5x200",
    }
    summaries = {
        "RecallDropped": "Recall of ill has dropped below that of its reference",
        "PrecisionDropped": "Precision of ill has dropped below that of its reference",
        "AccuracyDropped": "Accuracy of ill has dropped below that of its reference",
        "ScoresShifted": "The scores of ill are unlike those of its reference",
        "LabelsFindNoRow": "180 labels of ill have found no prediction in the last day",
        "SourceSilent": "north has stopped sending to ill, while other sources go on",
    }
    checks = []
    for name, summary in summaries.items():
        labels = {"stream": "ill"} | ({"source": "north"} if name == "SourceSilent" else {})
        alerts = [{"exp_labels": labels, "exp_annotations": {"summary": summary}}]
        checks.append({"eval_time": "180m", "alertname": name, "exp_alerts": alerts})
    series = [{"series": f"streameval_{name}", "values": values} for name, values in inputs.items()]
    case = {"interval": "1m", "input_series": series, "alert_rule_test": checks}
    (tmp_path / "test.yml").write_text(json.dumps({"rule_files": [str(RULES)], "tests": [case]}))
    promtool("test", "rules", tmp_path / "test.yml")
