"""Rows for the cluster tests: forty partitions, some empty and some of one class."""

import numpy as np
import pandas as pd

import streameval as se

COUNT = 40
TEMPLATES = {
    "exact": (se.Binary(), {"y_true": "y", "y_score": "s"}),
    "grouped and bounded": (
        se.Grouped(se.Binary(max_bytes=2048, adaptive=False)),
        {"y_true": "y", "y_score": "s", "group": "site", "sample_weight": "w"},
    ),
    "window": (
        se.Window(se.Binary(), span="2s", step="1s"),
        {"y_true": "y", "y_score": "s", "time": "w"},
    ),
    "multiclass": (se.Multiclass(2), {"y_true": "y", "y_score": ["s", "t"]}),
}


def partition(number):
    random, size = np.random.default_rng(number), 0 if number % 7 == 0 else 300
    y = random.integers(2, size=size) if number % 3 else np.full(size, number % 2)
    scores = {"s": random.random(size).astype(np.float32), "t": random.random(size)}
    site = pd.array(random.choice(["north", "south", f"pop-up {number % 5}"], size), "string")
    return pd.DataFrame({"y": y, **scores, "w": random.integers(4, size=size), "site": site})


def in_one_process(template, columns):
    rows, total = pd.concat(map(partition, range(COUNT))), template.copy()
    total.update(**{name: rows[key] for name, key in columns.items()})
    return total.to_bytes()
