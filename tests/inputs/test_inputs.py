"""What `update` takes, and what it refuses."""

import gc
import math
import re
import weakref
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import streameval as se

Y, S = [1, 0, 1, 0], [0.75, 0.5, 0.25, 0.125]
nan = math.nan


def fed(accumulator, *columns, **keywords):
    accumulator.update(*columns, **keywords)
    return accumulator


@pytest.mark.parametrize(
    "convert",
    [
        tuple,
        pd.Series,
        pl.Series,
        pa.array,
        pd.array,
        lambda v: pd.Series(v, index=[3, 1, 2, 0], dtype="category"),
        lambda v: pd.DataFrame({"a": v}),
        lambda v: pa.chunked_array([v[:1], v[1:]]),
        lambda v: np.array(v)[:, None],
        lambda v: np.array(v, ">f8"),
        lambda v: np.array(v, np.float16),
        lambda v: np.array(v, np.longdouble),
        lambda v: np.array(v, object),
        lambda v: np.repeat(v, 2)[::2],
        lambda v: [Decimal(x) for x in v],
        np.ma.array,
    ],
)
def test_containers_and_dtypes_give_one_state(convert):
    assert fed(se.Binary(), convert(Y), convert(S)) == fed(se.Binary(), Y, S)
    assert fed(se.Confusion(), convert(Y), convert(Y)) == fed(se.Confusion(), Y, Y)


@pytest.mark.parametrize("dtype", [bool, np.int8, np.uint8, np.int32, np.uint64, np.float32])
def test_true_one_and_one_point_zero_are_one_label(dtype):
    labels = np.array(Y, dtype)
    assert fed(se.Binary(), labels, S) == fed(se.Binary(positive=True), Y, S)
    assert fed(se.Confusion(), labels, labels).compute().classes == (0, 1)
    assert fed(se.Confusion(2), labels, Y, sample_weight=labels).compute().count == 2


@pytest.mark.parametrize(
    "convert", [list, np.array, pd.Series, pl.Series, pa.array, pd.Categorical]
)
def test_string_labels(convert):
    labels = convert(["ok", "bad"])
    assert fed(se.Binary(positive="bad"), labels, [0.1, 0.9]).compute().average_precision == 1
    assert fed(se.Confusion(), labels, labels).compute().classes == ("bad", "ok")
    with pytest.raises(se.InputError, match="positive='ok' or positive='bad'"):
        se.Binary().update(labels, [0.1, 0.9])


@pytest.mark.parametrize(
    "convert", [pd.DataFrame, pl.DataFrame, pl.Series, pa.array, np.asfortranarray]
)
def test_matrices(convert):
    scores = [[0.25, 0.75], [0.5, 0.5], [1.0, 0.0]]
    given = convert(np.array(scores) if convert is pl.DataFrame else scores)
    assert fed(se.Multiclass(2), [1, 0, 1], given) == fed(se.Multiclass(2), [1, 0, 1], scores)


def test_tokens_of_sequences_are_rows():
    scores = np.random.default_rng(0).random((2, 3, 4))
    labels = np.array([[0, 1, -100], [3, 2, 2]])
    mask = np.array([[1, 1, 1], [1, 1, 0]])
    scores[0, 2] = scores[1, 2] = nan
    expected = fed(se.Multiclass(4, ignore=-100), [0, 1, 3, 2], scores[:, :2].reshape(4, 4))
    assert fed(se.Multiclass(4, ignore=-100), labels, scores, mask=mask) == expected
    with pytest.raises(se.InputError, match=re.escape("position (1, 2, 0)")):
        se.Multiclass(4, ignore=-100).update(labels, scores)


def test_torch_tensors_are_copied_and_their_graph_is_freed():
    torch = pytest.importorskip("torch")
    for dtype in (torch.bfloat16, torch.float16, torch.float64):
        scores = torch.tensor(S, dtype=dtype, requires_grad=True) * 1
        total, alive = fed(se.Binary(), torch.tensor(Y), scores), weakref.ref(scores)
        assert fed(se.Binary(), list(torch.tensor(Y)), list(scores)) == total
        scores.data.zero_()
        del scores
        gc.collect()
        assert alive() is None
        assert total == fed(se.Binary(), Y, S)
    halves = torch.full((3000,), 0.75, dtype=torch.bfloat16)
    assert fed(se.Binary(), torch.ones(3000), halves).compute().tp == 3000


def test_cuda_tensors():
    torch = pytest.importorskip("torch")
    if not torch.cuda.is_available():
        pytest.skip("needs a GPU")
    scores = torch.tensor(S, dtype=torch.bfloat16, device="cuda", requires_grad=True)
    assert fed(se.Binary(), torch.tensor(Y, device="cuda"), scores) == fed(se.Binary(), Y, S)


def test_jax_arrays():
    jnp = pytest.importorskip("jax.numpy")
    for dtype in (jnp.bfloat16, jnp.float32, jnp.float8_e5m2):
        assert fed(se.Binary(), jnp.array(Y), jnp.array(S, dtype)) == fed(se.Binary(), Y, S)


@pytest.mark.parametrize("rows", [4, 600_000])
def test_the_callers_arrays_are_neither_kept_nor_changed(rows):
    random = np.random.default_rng(0)
    labels, scores, weights = (
        random.integers(20, size=rows),
        random.random((rows, 1)),
        np.full(rows, 2),
    )
    for make, arrays in [
        (se.Binary, [labels == 0, scores[:, 0].astype(np.float32)]),
        (lambda: se.Confusion(20), [labels, labels[::-1].copy(), weights]),
        (lambda: se.Multilabel(1), [labels[:, None] == 0, scores]),
        (
            lambda: se.Multiclass(20),
            [labels[:30_000].copy(), random.random((min(rows, 30_000), 20))],
        ),
    ]:
        given = [array.copy() for array in arrays]
        total, expected = (
            fed(make(), *a[:2], sample_weight=a[2] if a[2:] else None) for a in (given, arrays)
        )
        assert all(map(np.array_equal, given, arrays))
        for array in given:
            array[:] = 0
        assert total == expected


def test_masked_rows_are_skipped_unchecked():
    labels = np.ma.array([1, 9, 0, 1], mask=[0, 1, 0, 0])
    scores = np.ma.masked_invalid([0.9, 0.8, 0.1, nan])
    assert fed(se.Binary(), labels, scores) == fed(se.Binary(), [1, 0], [0.9, 0.1])
    assert (
        fed(se.Binary(), [None, 1], ["x", 0.9], mask=[False, True], sample_weight=[-1, 1])
        .compute()
        .count
        == 1
    )
    rows = np.ma.masked_invalid([[nan, nan], [0.2, 0.8]])
    for given in (rows, list(rows)):
        assert fed(se.Multiclass(2), [5, 1], given).compute().count == 1


def test_single_events_equal_a_batch():
    total = se.Binary(positive="bad", max_bytes=4096)
    random = np.random.default_rng(0)
    labels, scores = random.choice(["ok", "bad"], 500), random.random(500)
    for label, score in zip(labels.tolist(), scores.tolist(), strict=True):
        total.update(label, score)
    assert total == fed(se.Binary(positive="bad", max_bytes=4096), labels, scores)
    with pytest.raises(se.InputError, match="NaN"):
        total.update("ok", nan)


# What makes the accumulator, the arguments of `update`, and what the message must say.
REFUSALS = [
    (se.Binary, ([0, 1, nan], [0.1] * 3), "y_true at position 2: nan"),
    (se.Confusion, ([0, 1, nan], [0] * 3), "y_true at position 2: nan"),
    (se.Confusion, (["a", "b"], pd.array(["a", None])), "y_pred at position 1"),
    (se.Confusion, (pd.array([True, None]), [0, 1]), "y_true at position 1"),
    (se.Confusion, ([1, "a"], [1, 1]), "position 1: 'a' cannot stand beside 1"),
    (se.Confusion, ([0, 1], [0.2, 0.7]), "0.2 is not whole"),
    (se.Confusion, ([0, 1], np.eye(2)), "y_pred.argmax(-1)"),
    (se.Confusion, ([b"a"], [b"a"]), "dtype"),
    (lambda: se.Confusion(3), ([0, 3], [0, 0]), "position 1: 3 is not one of the classes"),
    (lambda: se.Confusion(300), (np.int8([-1]), [0]), "-1 is not one of the classes"),
    (lambda: se.Confusion([-1, 1]), (np.uint64([2**64 - 1]), [1]), "is not one of the classes"),
    (lambda: se.Confusion(["a"]), ([0], [0]), "0 is not one of the classes ('a')"),
    (se.Binary, ([0, 1, 2], [0.1] * 3), "position 2: 2 is a third label"),
    (se.Binary, ([0, 1], [0.1, None]), "y_score at position 1: None"),
    (se.Binary, ([0, 1], pa.array([0.1, None])), "y_score at position 1"),
    (se.Binary, ([0, 1], ["0.1", "0.2"]), "y_score at position 0: '0.1'"),
    (se.Binary, ([0, 1], [0.1]), "y_true has length 2, but y_score has 1"),
    (se.Binary, (np.eye(2), np.eye(2)), "[:, 1]"),
    (se.Binary, ([0, 1], np.array([0, 2**53 + 1])), "position 1: 9007199254740993 cannot be held"),
    (se.Binary, ([0, 1], [0.5, 2**53 + 1]), "position 1: 9007199254740993 cannot be held"),
    (
        lambda: se.Multiclass(2),
        ([0], pd.DataFrame({"a": [0.5], "b": [2**53 + 1]})),
        "cannot be held",
    ),
    (se.Binary, ([0], [10**400]), "cannot be held"),
    (se.Binary, ([0], [1j]), "dtype"),
    (se.Binary, ([0, 1], [[0.1], [0.1, 0.2]]), "y_score cannot be read"),
    (se.Binary, (iter([0]), [0.1]), "not a sequence"),
    (se.Binary, (Y, S, [1, 1, -1, 1]), "sample_weight at position 2: -1"),
    (se.Binary, (Y, S, [1, nan, 1, 1]), "sample_weight at position 1: nan"),
    (se.Binary, (Y, S, [1, math.inf, 1, 1]), "sample_weight at position 1: inf"),
    (se.Binary, (Y, S, [1, 1, 1, 2**63]), "overflow"),
    (se.Binary, (Y, S, [2**62] * 4), "overflow"),
    (se.Binary, (Y, S, [1, 1]), "sample_weight has shape (2,)"),
    (se.Binary, (Y, S, None, [0, 2, 3, 1]), "mask at position 1: 2"),
    (se.Binary, ([0, 0, 1], [nan, 0.1, nan], None, [0, 1, 1]), "y_score at position 2"),
    (lambda: se.Multiclass(3), ([0, 1], np.eye(2)), "each of the 3 classes"),
    (lambda: se.Multiclass(3), (np.eye(3), np.eye(3)), "y_true.argmax(-1)"),
    (lambda: se.Multiclass(3), (np.zeros((2, 4)), np.zeros((2, 3, 4))), "class_axis=1"),
    (lambda: se.Multiclass(2), ([0], np.ma.array([[0.1, 0.9]], mask=[[0, 1]])), "position (0, 1)"),
    (lambda: se.Multiclass([1, 0]), ([0], pd.DataFrame([[0.1, 0.9]])), "order"),
    (lambda: se.Multilabel(2), ([[0, 2]], [[0.1, 0.9]]), "position (0, 1): 2 is neither 0 nor 1"),
    (lambda: se.Multilabel(2), (np.eye(2), [[0.1, 0.9]]), "y_true has shape (2, 2)"),
]


@pytest.mark.parametrize(("make", "arguments", "message"), REFUSALS)
def test_a_refusal_names_its_cause_and_changes_nothing(make, arguments, message):
    total = make()
    keywords = dict(zip(["sample_weight", "mask"], arguments[2:], strict=False))
    with pytest.raises(se.InputError, match=re.escape(message)):
        total.update(*arguments[:2], **keywords)
    assert total.to_bytes() == make().to_bytes()


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: se.Binary(threshold=nan), "threshold"),
        (lambda: se.Binary(positive=None), "positive"),
        (lambda: se.Binary(ignore=1), "ignore and positive"),
        (lambda: se.Confusion("abc"), "classes"),
        (lambda: se.Confusion([1, True]), "twice"),
        (lambda: se.Confusion([1, "a"]), "not both"),
        (lambda: se.Multiclass(1), "at least 2"),
        (lambda: se.Multiclass(3, top_k=[4]), "top_k"),
        (lambda: se.Multiclass(3, from_logits="no"), "from_logits"),
        (lambda: se.Multilabel(3, threshold=[0.1, 0.2]), "2 values"),
        (lambda: se.Binary().add_missed(-1), "at least 0"),
        (lambda: se.Binary().compute().precision_at_recall(90), "from 0 to 1"),
        (lambda: se.Binary().compute().interpolated_precision(0.5), "levels"),
        (lambda: se.Binary().compute().at_rank(0), "k must"),
        (lambda: se.Binary().compute().lowest_cost(fp=-1, fn=1), "fp must"),
    ],
)
def test_bad_settings(make, message):
    with pytest.raises(se.InputError, match=message):
        make()


def test_integer_arrays_take_a_shortcut_to_the_same_state():
    truth, predicted = np.array([0, 1, 2, 2]), np.array([0, 2, 2, 1])
    for settings in ({}, {"ignore": 2}, {"ignore": -100}):
        given = [truth.copy(), predicted.copy()]
        total = fed(se.Confusion(3, **settings), *given)
        given[0][:] = 0
        assert total == fed(se.Confusion(3, **settings), truth.tolist(), predicted.tolist())
    assert (
        fed(se.Confusion(3, ignore=-100), np.array([-100, 1]), np.array([9, 1])).compute().count
        == 1
    )
    with pytest.raises(se.InputError, match="y_pred at position 1: -1"):
        se.Confusion(3).update(np.array([0, 1]), np.array([0, -1]))
