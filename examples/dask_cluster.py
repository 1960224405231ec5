"""Metrics per site on a local Dask cluster: python examples/dask_cluster.py"""

import dask.dataframe
import numpy as np
import pandas as pd
from dask.distributed import Client, LocalCluster

import streameval as se
from streameval.integrations.dask import evaluate


def partition(seed):
    random = np.random.default_rng(seed)
    fraud = random.random(50_000) < 0.02
    logit = random.normal(size=len(fraud)) + 2.5 * fraud - 2
    return pd.DataFrame(
        {"fraud": fraud, "logit": logit, "site": random.integers(3, size=len(fraud))}
    )


if __name__ == "__main__":
    local = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, **local) as cluster, Client(cluster):
        frame = dask.dataframe.from_map(partition, range(12))
        template = se.Grouped(se.Binary(threshold=0))  # the scores are logits
        print(evaluate(frame, template, y_true="fraud", y_score="logit", group="site").compute())
