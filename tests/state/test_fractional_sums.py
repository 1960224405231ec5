"""Sums of fractional weights do not drift, however often they are merged or read."""

import math

import numpy as np
import pytest

import streameval as se

ROUNDS = 60
# One row of each of tn, fn, fp and tp.
TRUTH, SCORES = np.array([0, 1, 0, 1]), np.array([0.125, 0.25, 0.625, 0.75])
COUNTS = "tn", "fn", "fp", "tp"
# After the first round, each weight is below half of the last digit of its sum. A plain float
# would lose every one of them, and end some 20 such digits too low.
WEIGHTS = np.random.default_rng(0).uniform(0.3, 0.45, (ROUNDS, 4)) * math.ulp(1.0)
WEIGHTS[0] = 1.1, 1.3, 1.5, 1.7
SUMS = [math.fsum(column) for column in WEIGHTS.T]

KINDS = {
    "exact": se.Binary,
    "cells": lambda: se.Binary(max_bytes=2**14),
    "adaptive cells": lambda: se.Binary(max_bytes=2**14, adaptive=True),
}


def updated(total, columns, **keywords):
    total.update(*columns, **keywords)
    return total


def read_each_time(total, columns, **keywords):
    updated(total, columns, **keywords).compute().to_dict()
    return total


def merged(total, columns, **keywords):
    shard = total.copy()
    shard.reset()
    return total + updated(shard, columns, **keywords)


def merged_and_read(total, columns, **keywords):
    total = merged(total, columns, **keywords)
    total.compute().to_dict()
    return total


@pytest.fixture(params=[updated, read_each_time, merged, merged_and_read])
def after_all_rounds(request):
    def feed(total, columns=(TRUTH, SCORES), **keywords):
        for weights in WEIGHTS:
            total = request.param(total, columns, sample_weight=weights, **keywords)
        return total.compute()

    return feed


def assert_has_the_sums(result):
    assert [getattr(result, name) for name in COUNTS] == SUMS
    # These are read from the scores, which keep weights of their own.
    assert result.at_threshold(0.7).tp == SUMS[3]
    assert result.at_threshold(0.6).fp == SUMS[2]


@pytest.mark.parametrize("kind", KINDS)
def test_counts_and_scores_keep_the_smallest_weights(kind, after_all_rounds):
    assert_has_the_sums(after_all_rounds(KINDS[kind]()))


@pytest.mark.parametrize("kind", KINDS)
def test_a_group_keeps_the_smallest_weights(kind, after_all_rounds):
    assert_has_the_sums(after_all_rounds(se.Grouped(KINDS[kind]()), group="a")["a"])


def test_a_confusion_matrix_keeps_the_smallest_weights(after_all_rounds):
    result = after_all_rounds(se.Confusion(2), (TRUTH, [0, 0, 1, 1]))
    assert result.matrix.T.ravel().tolist() == SUMS
