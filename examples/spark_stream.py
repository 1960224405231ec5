"""A sliding window over a Spark stream of JSON files: python examples/spark_stream.py"""

import json
import os
import random
import tempfile
import time
from pathlib import Path

from pyspark.sql import SparkSession

import streameval as se
from streameval.integrations.spark import Sink

SCHEMA = "label int, score double, time double"


def write_events(path, count):
    with path.open("w") as file:
        for age in range(count):
            score = random.random()
            label = int(random.random() < score)
            print(
                json.dumps({"label": label, "score": score, "time": time.time() - age}), file=file
            )


def run(spark, folder):
    (folder / "events").mkdir()
    write_events(folder / "events" / "first.json", 600)

    template = se.Window(se.Binary(max_bytes=1 << 16), span="1h", step="1m")
    sink = Sink(folder / "metrics.sev", template, y_true="label", y_score="score", time="time")
    stream = spark.readStream.schema(SCHEMA).json(str(folder / "events"))
    # Without this trigger, the query goes on waiting for new files.
    writer = stream.writeStream.trigger(availableNow=True)
    query = sink.start(writer, checkpointLocation=str(folder / "checkpoint"))
    query.awaitTermination()
    return se.load(folder / "metrics.sev")


if __name__ == "__main__":
    os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
    builder = SparkSession.builder.master("local[2]").config("spark.ui.enabled", "false")
    with builder.getOrCreate() as spark, tempfile.TemporaryDirectory() as folder:
        print(run(spark, Path(folder)).compute())
