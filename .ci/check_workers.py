"""Checks that Dask's and Spark's workers compute with the installed wheel, and not a checkout."""

import os
import sys
import sysconfig
from pathlib import Path

from distributed import Client, LocalCluster
from pyspark.sql import SparkSession


def report(_=None):
    import _streameval_core

    import streameval as se

    folders = {Path(_streameval_core.__file__).parent, Path(se.__file__).parents[1]}
    return folders, se.evaluate([1, 0, 1, 0], [0.9, 0.8, 0.2, 0.1]).roc_auc


if __name__ == "__main__":
    expected = {Path(sysconfig.get_path("platlib"))}, 0.75

    local = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, **local) as cluster, Client(cluster) as client:
        reports = list(client.run(report).values())
    assert reports == [expected] * 2, reports

    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable)
    builder = SparkSession.builder.master("local[2]").config("spark.ui.enabled", "false")
    with builder.getOrCreate() as spark:
        reports = spark.sparkContext.parallelize(range(2), 2).map(report).collect()
    assert reports == [expected] * 2, reports
