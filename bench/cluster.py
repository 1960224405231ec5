"""Spark: `evaluate` against Spark's own evaluator, in one application."""

import os
import sys
import tempfile
import time

import pyarrow
import pyarrow.parquet
from pyspark.ml.evaluation import BinaryClassificationEvaluator
from pyspark.sql import SparkSession

import streameval as se
from bench import data
from bench.harness import OURS, duration, table
from streameval.integrations.spark import evaluate


def run():
    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable)
    settings = {
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.driver.memory": "8g",
    }
    spark = SparkSession.builder.master("local[2]").config(map=settings).getOrCreate()
    theirs = BinaryClassificationEvaluator(
        rawPredictionCol="score", metricName="areaUnderPR", numBins=0
    )
    contenders = {
        OURS: lambda frame: (
            evaluate(frame, se.Binary(), y_true="label", y_score="score")
            .compute()
            .average_precision
        ),
        "Spark": theirs.evaluate,
    }
    labels, scores = data.binary(10_000_000, 0.01)
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        # Spark's evaluator takes only doubles.
        for number, (y, s) in enumerate(data.batched(1_250_000, labels, scores.astype(float))):
            pyarrow.parquet.write_table(
                pyarrow.table({"label": y, "score": s}), f"{folder}/{number}.parquet"
            )
        frame = spark.read.parquet(folder)
        for name, contender in contenders.items():
            contender(frame.limit(100_000))  # warms up the JVM and the Python workers
            start = time.perf_counter()
            rows.append([name, contender(frame), time.perf_counter() - start])
    spark.stop()
    (_, ap, ours), (_, area, seconds) = rows
    if abs(ap - area) > 1e-3:  # Spark's area is a trapezoid
        raise SystemExit(f"AP is {ap}, but Spark's area is {area}")
    row = [
        "10M rows of Parquet",
        f"{duration(ours)}, AP {ap:.6f}",
        f"{duration(seconds)}, area {area:.6f}",
        f"**{seconds / ours:.1f}x**",
    ]
    table(["Workload", OURS, "`BinaryClassificationEvaluator`", "Ratio"], [row])
