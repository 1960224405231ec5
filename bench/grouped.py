"""`Grouped`: MAP over many groups, and the memory for very many."""

from itertools import compress, pairwise

import numpy as np
import scors

import streameval as se
from bench import data
from bench.data import batched
from bench.harness import OURS, duration, race, table
from bench.peers import collected
from bench.scaling import traced


def grouped(batches):
    accumulator = se.Grouped(se.Binary())
    for labels, scores, groups in batches:
        accumulator.update(labels, scores, group=groups)
    return accumulator


def argsort_and_scors(batches):
    labels, scores, groups = collected(batches)
    order = groups.argsort()
    labels, scores, groups = labels.astype(np.uint8)[order], scores[order], groups[order]
    edges = np.flatnonzero(np.diff(groups, prepend=-1, append=-1)).tolist()
    has_positives = np.maximum.reduceat(labels, edges[:-1]).tolist()
    spans = compress(pairwise(edges), has_positives)
    return np.mean([scors.average_precision(labels[a:b], scores[a:b]) for a, b in spans])


def run():
    random = np.random.default_rng(1)
    batches = batched(4096, *data.binary(1_000_000, 0.1), random.integers(10_000, size=1_000_000))
    times = race(
        {
            OURS: lambda: grouped(batches).compute().macro.average_precision,
            "scors": lambda: argsort_and_scors(batches),
        }
    )
    ours, theirs = (times[name].seconds for name in (OURS, "scors"))

    many = batched(4096, *data.binary(2_000_000, 0.1), random.permutation(2_000_000) % 100_000)

    def read():
        accumulator = grouped(many)
        assert accumulator.compute().macro.average_precision > 0
        return accumulator

    _, kept, peak = traced(read)
    speed = f"{duration(ours)}; argsort and scors {duration(theirs)}; **{theirs / ours:.1f}x**"
    table(
        ["Workload", "Measured"],
        [
            ["1M rows shuffled over 10,000 groups, MAP", speed],
            [
                "100,000 groups of 20 rows, MAP",
                f"{kept / 1e6:.0f} MB kept, {peak / 1e6:.0f} MB peak",
            ],
        ],
    )
