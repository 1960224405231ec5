"""Rows in any dtype and layout reach the same state, or are refused with their position."""

import re
import warnings

import numpy as np
import pytest

import streameval as se

pytestmark = pytest.mark.usefixtures("each_processor")

RANDOM, SIZE = np.random.default_rng(0), 2500
TRUTH, SCORES = RANDOM.integers(2, size=SIZE), RANDOM.integers(65, size=SIZE) / 64
NUMBERS = [*"bBhHiIlLqQefd"]


def fed(total, *arguments, **keywords):
    """Twice, since the first call finds the labels and the second needs no Python."""
    for _ in range(2):
        total.update(*arguments, **keywords)
    return total


def unaligned(array):
    moved = np.empty(array.nbytes + 1, np.uint8)[1:].view(array.dtype).reshape(array.shape)
    moved[...] = array
    return moved


LAYOUTS = {
    "plain": lambda array: array,
    "strided": lambda array: array.repeat(3, axis=-1)[..., ::3],
    "backwards": lambda array: array[::-1].copy()[::-1],
    "by column": np.asfortranarray,
    "unaligned": unaligned,
    "big-endian": lambda array: array.astype(array.dtype.newbyteorder(">")),
}


@pytest.mark.sampled(3)
@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_any_dtype_and_layout(layout):
    whole = (SCORES * 64).astype(int)
    columns = {
        "y_true": TRUTH,
        "y_score": whole,
        "sample_weight": whole % 3,
        "mask": whole > 9,
        "group": whole % 5,
    }
    matrix = {
        "y_true": np.stack([TRUTH, 1 - TRUTH], 1),
        "y_score": np.stack([whole, 64 - whole], 1),
    }
    for make, given in (
        (lambda: se.Grouped(se.Binary(threshold=9)), columns),
        (lambda: se.Multilabel(2, threshold=9), matrix),
    ):
        expected = fed(make(), **{name: array.astype(object) for name, array in given.items()})
        for dtype in NUMBERS:
            assert (
                fed(make(), **{name: layout(array.astype(dtype)) for name, array in given.items()})
                == expected
            )


def test_every_half_precision_number():
    scores = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    kept = ~np.isnan(scores)
    expected = fed(se.Binary(threshold=0), kept, scores.astype(np.float64), mask=kept)
    assert fed(se.Binary(threshold=0), kept, scores, mask=kept) == expected
    with pytest.raises(se.InputError, match="y_score at position 31745"):
        expected.update(kept, scores)


def test_any_byte_but_0_is_true():
    truth = np.array([0, 1, 2, 255], np.uint8).view(bool)
    assert fed(se.Binary(), truth, SCORES[:4]) == fed(se.Binary(), [0, 1, 1, 1], SCORES[:4])


@pytest.mark.sampled(7)
@pytest.mark.parametrize("place", [0, 1023, 1024, SIZE - 1])
@pytest.mark.parametrize(
    ("argument", "bad", "fault"),
    [
        ("y_true", 7, "third label"),
        ("y_true", 0.5, "not whole"),
        ("y_score", np.nan, "not a number"),
        ("sample_weight", -1, "negative"),
        ("sample_weight", 2.0**63, "overflow"),
        ("mask", 2, "neither True nor False"),
        ("group", 0.5, "neither an integer"),
        ("time", np.nan, "missing"),
        ("time", 1e15, "years 1 to 9999"),
        ("time", 1e11, "max_future"),
    ],
)
def test_a_refusal_names_the_row_whatever_was_skipped_before_it(argument, bad, fault, place):
    rows = np.arange(SIZE, dtype=float)
    given = {"y_true": TRUTH + 0.0, "y_score": SCORES.copy(), "group": rows % 3, "time": rows}
    given |= {"sample_weight": rows % 4 / 2, "mask": (rows % 5 > 0) + 0.0}
    total = fed(se.Window(se.Grouped(se.Binary()), span="1h", step="1m"), **given)
    before = total.copy()
    total.update(**given)
    before.update(**given)
    given["sample_weight"][place] = given["mask"][place] = 1
    given[argument][place] = bad
    with pytest.raises(
        se.InputError, match=f"{argument} at position {place}: .*{re.escape(fault)}"
    ):
        total.update(**given)
    assert total == before


@pytest.mark.parametrize("label", [2**63 - 1, -(2**63), 2**63, 2**64 - 1, 10**30, 0.5, "text"])
def test_labels_that_the_core_cannot_hold(label):
    other = "more" if isinstance(label, str) else 3
    labels = np.array(
        [label, other, other],
        None if label != 10**30 and label not in (2**63, 2**64 - 1) else object,
    )
    assert fed(se.Binary(positive=label), labels, [0.9, 0.1, 0.6]).compute().counts == (2, 2, 0, 2)
    assert fed(se.Confusion([label, other], ignore=label), labels, labels).compute().count == 4
    events = se.Confusion([label, other], ignore=label)
    for one in labels.tolist() * 2:
        events.update(one, one)
    assert events.compute().count == 4


def test_a_weight_that_a_float_would_round_follows_fractional_ones():
    total = fed(se.Binary(), [0], [0.1], sample_weight=[0.5])
    total.update(np.array([1]), np.array([0.9]), sample_weight=np.array([2**53 + 1]))
    assert total.compute().tp == 2.0**53


def test_tensors_of_any_kind():
    torch = pytest.importorskip("torch")
    truth, scores = torch.tensor(TRUTH), torch.tensor(SCORES)
    expected = fed(se.Binary(), TRUTH, SCORES)
    negated = torch.complex(scores, -scores).conj().imag
    assert negated.is_neg()
    for dtype in torch.bool, torch.uint8, torch.int16, torch.uint32, torch.bfloat16:
        assert fed(se.Binary(), truth.to(dtype), scores) == expected
    for same in (
        *(scores.to(dtype) for dtype in (torch.float16, torch.bfloat16, torch.float32)),
        negated,
        scores[:, None],
        scores.repeat_interleave(2)[1::2],
        scores.clone().requires_grad_(),
        torch.nn.Parameter(scores),
    ):
        assert fed(se.Binary(), truth, same) == expected
    assert fed(se.Binary(), truth[0].expand(9), scores[0].expand(9)).compute().count == 18
    with warnings.catch_warnings(action="ignore"):
        nested = torch.nested.nested_tensor([scores[:2], scores[:3]])
        quantised = torch.quantize_per_tensor(scores.float(), 0.1, 0, torch.quint8)
    total = fed(se.Binary(), truth, scores)
    for bad in scores.to("meta"), scores.to_sparse(), scores.to(torch.complex64), nested, quantised:
        with pytest.raises(se.InputError, match="y_score"):
            total.update(truth, bad)
    assert total == expected


@pytest.mark.parametrize("classes", [None, 3, 50_000])
def test_an_ignored_pair_of_labels_counts_nowhere(classes):
    truth, predicted = np.tile([255, 0, 255, 2], 600), np.tile([7**9, 1, -1, 2], 600)
    for wrap in lambda task: task, lambda task: se.Recent(task, rows=1500):
        total = fed(wrap(se.Confusion(classes, ignore=255)), truth[::2], predicted[::2])
        assert total.compute().count == 0
        expected = fed(total.copy(), truth[1::2], predicted[1::2])
        assert fed(total, truth, predicted) == expected
    total = fed(se.Confusion(classes, ignore=255), truth, predicted)
    assert total(truth[:1], predicted[:1]).count == 0
    total.update(truth[:2], predicted[:2], sample_weight=2**63 - 1 - 2400)
    assert total.compute().count == 2**63 - 1
