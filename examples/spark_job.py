"""Metrics of a Spark ML model, from its vector of logits: python examples/spark_job.py"""

import os

from pyspark.ml.classification import LogisticRegression
from pyspark.ml.linalg import Vectors
from pyspark.sql import SparkSession
from sklearn.datasets import load_digits

import streameval as se
from streameval.integrations.spark import evaluate

if __name__ == "__main__":
    os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
    spark = (
        SparkSession.builder.master("local[2]").config("spark.ui.enabled", "false").getOrCreate()
    )
    rows = [
        (Vectors.dense(x), float(y)) for x, y in zip(*load_digits(return_X_y=True), strict=True)
    ]
    training, held_out = (
        spark.createDataFrame(part, ["features", "label"]) for part in (rows[:1200], rows[1200:])
    )
    predictions = LogisticRegression(maxIter=5).fit(training).transform(held_out)

    template = se.Multiclass(10, from_logits=True)  # for "probability", leave from_logits out
    print(evaluate(predictions, template, y_true="label", y_score="rawPrediction").compute())
    spark.stop()
