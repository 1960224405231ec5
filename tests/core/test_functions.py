"""The portable exp and log, and the sums that need no order."""

import hashlib
import math
from decimal import Decimal, localcontext
from fractions import Fraction

import numpy as np
import pytest

import streameval as se
from streameval import core
from streameval.core import Measure
from streameval.state.exact.run import Run, sort_rows
from streameval.state.segments import Segments

pytestmark = pytest.mark.usefixtures("each_processor")

EPSILON = 2.0**-52
RANDOM = np.random.default_rng(0)
PROBABILITIES = np.concatenate(
    [RANDOM.random(300), 10 ** -RANDOM.uniform(0, 15, 200), 1 - 10 ** -RANDOM.uniform(0, 15, 200)]
)
LOGITS = np.concatenate([RANDOM.normal(size=300), RANDOM.uniform(-36, 36, 300)])


@pytest.mark.parametrize(
    ("scores", "measure", "positive", "logits", "exact"),
    [
        (PROBABILITIES, Measure.LOG_LOSS, True, False, lambda p: -p.ln()),
        (PROBABILITIES, Measure.LOG_LOSS, False, False, lambda p: -(1 - p).ln()),
        (LOGITS, Measure.LOG_LOSS, True, True, lambda z: (1 + (-z).exp()).ln()),
        (LOGITS, Measure.LOG_LOSS, False, True, lambda z: (1 + z.exp()).ln()),
        (LOGITS * 19, Measure.PROBABILITY, True, True, lambda z: 1 / (1 + (-z).exp())),
    ],
)
def test_each_term_is_right_to_a_few_bits(scores, measure, positive, logits, exact):
    with localcontext(prec=50):
        expected = [float(exact(Decimal(score))) for score in scores.tolist()]
    assert core.terms_of(scores, measure, positive, logits) == pytest.approx(
        expected, rel=2 * EPSILON, abs=0
    )


def test_the_ends_of_the_scale():
    scores = np.array([-np.inf, -800, 0, 800, np.inf])
    assert core.terms_of(scores, Measure.PROBABILITY, True, True).tolist() == [0, 0, 0.5, 1, 1]
    losses = core.terms_of(np.array([0.0, 1.0]), Measure.LOG_LOSS, True, False)
    assert losses == pytest.approx([-math.log(EPSILON), EPSILON], rel=2 * EPSILON, abs=0)


@pytest.mark.parametrize("bins", [1, 3, 10, 15, 1000])
def test_a_bin_is_closed_on_the_left(bins):
    edges = np.arange(bins + 1) / bins
    scores = np.concatenate([edges, np.nextafter(edges, -1), np.nextafter(edges, 2)])
    assert (
        core.bins_of(scores, False, bins).tolist()
        == edges[1:-1].searchsorted(scores, "right").tolist()
    )


@pytest.mark.parametrize(
    ("measure", "bins"),
    [(Measure.LOG_LOSS, 1), (Measure.SQUARED_ERROR, 1), (Measure.PROBABILITY, 15)],
)
def test_a_sum_is_the_same_for_any_order_and_for_weights_as_for_copies(measure, bins):
    repeats = np.random.default_rng(0).integers(1, 9, len(PROBABILITIES))
    rows = np.random.default_rng(1).permutation(PROBABILITIES.repeat(repeats))
    terms, places = core.terms_of(rows, measure, False, False), core.bins_of(rows, False, bins)
    expected = [float(sum(map(Fraction, terms[places == own].tolist()))) for own in range(bins)]
    for run, scale in [
        (Run(Segments.single(len(rows)), rows), 1),
        (sort_rows(None, PROBABILITIES, repeats), 1),
        (sort_rows(None, PROBABILITIES, repeats << 50), 2**50),
    ]:
        sums, weights, lowest, highest = core.sum_terms([run], 1, measure, False, False, bins)
        assert (sums / scale).tolist() == expected
        assert (weights // scale).tolist() == np.bincount(places).tolist()
        assert (lowest.item(), highest.item()) == (rows.min(), rows.max())


@pytest.mark.parametrize("width", [2, 10, 100])
def test_softmax_is_right(width):
    logits = np.random.default_rng(0).normal(size=(50, width)) * 8
    total = se.Multiclass(width, from_logits=True)
    total.update(np.zeros(50, int), logits)
    with localcontext(prec=50):
        odds = [
            [Decimal(z).exp() for z in row]
            for row in (logits - logits.max(1, keepdims=True)).tolist()
        ]
        expected = sorted({float(row[0] / sum(row)) for row in odds}, reverse=True)
    assert total.compute()[0].pr_curve().thresholds == pytest.approx(expected, rel=1e-14, abs=0)


def test_logits_have_one_fingerprint_on_every_processor():
    """The bytes below must never change, or a stored shard would no longer match its retry."""
    logits = (np.arange(7000) * 2654435761 % 4099 / 128 - 16).reshape(-1, 7).astype(np.float32)
    total = se.Multiclass(7, from_logits=True, confidence=True)
    total.update(np.arange(1000) % 7, logits)
    assert hashlib.sha256(total.to_bytes()).hexdigest()[:16] == "ff7e6cba7c36f269"
