"""The accumulators under the conformance suite. A new one is registered in `SUBJECTS`.

A subject makes an accumulator, draws rows for it, feeds them, and checks a result against them.
"""

import math
from fractions import Fraction

import numpy as np
from checks import check_averages, check_binary, check_classes, check_columns
from hypothesis import strategies as st
from oracle import Problem, close, judge_alarms, ratio

import streameval as se

SCORES = st.one_of(
    st.sampled_from(
        [0.0, -0.0, 0.25, 0.5, 0.5 + 1e-9, 0.1, 1.0, 1 - 2**-53, 5e-324, math.inf, -math.inf]
    ),
    st.integers(0, 40).map(lambda i: i / 32),
    st.floats(allow_nan=False, width=32),
    st.floats(allow_nan=False),
)
WEIGHTS = {
    "none": st.just(1),
    "whole": st.sampled_from([1, 1, 0, 2, 7, 1000]),
    "fractional": st.sampled_from([1, 1, 0, 3, 0.5, 0.1, 1 / 3, 250.75]),
}
IGNORE = -100


def in_some_dtype(values, narrow):
    scores = np.array(values, np.float64)
    with np.errstate(over="ignore"):
        small = scores.astype(np.float32)
    return small if narrow and (small == scores).all() else scores


class Subject:
    """Rows are dicts with the keys y, s and w."""

    def __init__(self, **settings):
        self.settings = settings

    def rows(self, weights):
        return st.fixed_dictionaries({"y": self.truths, "s": self.outputs, "w": WEIGHTS[weights]})

    def arguments(self, rows, narrow=False):
        weights = [row["w"] for row in rows]
        return (
            [[row["y"] for row in rows], self.as_output([row["s"] for row in rows], narrow)],
            {"sample_weight": None if set(weights) <= {1} else weights},
        )

    def as_output(self, values, narrow):
        return in_some_dtype(values, narrow)

    def feed(self, accumulator, rows, narrow=False):
        positional, keywords = self.arguments(rows, narrow)
        accumulator.update(*positional, **keywords)

    def feed_event(self, accumulator, row, **keywords):
        weight = None if row["w"] == 1 else row["w"]
        accumulator.update(row["y"], row["s"], sample_weight=weight, **keywords)

    def compute(self, accumulator):
        return accumulator.compute()

    def spoil(self, row):
        return row | {"y": self.good_truth, "s": self.bad_output, "w": 1}

    def counted(self, rows):
        return [row for row in rows if row["w"] and row["y"] != IGNORE]


class Binary(Subject):
    truths, outputs = st.sampled_from([0, 1, 0, 1, IGNORE]), SCORES
    good_truth, bad_output = 0, math.nan

    def make(self):
        return se.Binary(threshold=0.25, ignore=IGNORE, **self.settings)

    def problem(self, rows):
        return Problem([(r["y"] == 1, r["s"] >= 0.25, r["s"], r["w"]) for r in self.counted(rows)])

    def check(self, result, rows):
        check_binary(result, self.problem(rows))


class Confusion(Subject):
    def __init__(self, names, **settings):
        super().__init__(**settings)
        self.truths, self.outputs = st.sampled_from([*names, IGNORE]), st.sampled_from(names)
        self.good_truth, self.bad_output = names[0], None

    def make(self):
        return se.Confusion(ignore=IGNORE, **self.settings)

    def as_output(self, values, narrow):
        return values

    def check(self, result, rows):
        rows = self.counted(rows)
        found = sorted({row[key] for row in rows for key in "ys"})
        names = range(self.settings["classes"]) if self.settings else found
        check_single_label(
            result, names, [(r["y"], r["s"], None, r["w"]) for r in rows], ranked=False
        )


class ConfusionOfScores(Subject):
    """The keys are out of order and have gaps, and so are not the numbers of the columns."""

    id2label = ((7, "c"), (-1, "a"), (2, "b"))
    truths, outputs = st.sampled_from([7, -1, 2, IGNORE]), st.lists(SCORES, min_size=3, max_size=3)
    good_truth, bad_output = 2, (0.0, math.nan, 0.0)

    def make(self):
        return se.Confusion(dict(self.id2label), ignore=IGNORE)

    def check(self, result, rows):
        names = dict(self.id2label)
        judged = [
            (names[r["y"]], "abc"[r["s"].index(max(r["s"]))], None, r["w"])
            for r in self.counted(rows)
        ]
        check_single_label(result, "abc", judged, ranked=False)


def check_single_label(result, names, rows, *, ranked):
    """Rows are (truth, prediction, scores, weight)."""
    problems = {
        name: Problem([(y == name, p == name, s and s[i], w) for y, p, s, w in rows])
        for i, name in enumerate(names)
    }
    occurs = [any(name in row[:2] for row in rows) for name in names]
    check_classes(result, problems, occurs, ranked=ranked)
    total = sum(Fraction(row[3]) for row in rows)
    assert close(result.count, total)
    assert close(result.accuracy, ratio(sum(Fraction(w) for y, p, _, w in rows if y == p), total))
    for (i, j), value in np.ndenumerate(result.matrix):
        assert close(value, sum(w for y, p, _, w in rows if (y, p) == (names[i], names[j])))


class Multiclass(Subject):
    names = ("c", "a", "b")
    truths, outputs = st.sampled_from([*names, IGNORE]), st.lists(SCORES, min_size=3, max_size=3)
    good_truth, bad_output = "a", (0.0, math.nan, 0.0)

    def make(self):
        return se.Multiclass(
            self.names, from_logits=False, top_k=[2], ignore=IGNORE, **self.settings
        )

    def check(self, result, rows):
        rows = self.counted(rows)
        ranked = [sorted(self.names, key=lambda n: -r["s"][self.names.index(n)]) for r in rows]
        pairs = list(zip(rows, ranked, strict=True))
        check_single_label(
            result, self.names, [(r["y"], top[0], r["s"], r["w"]) for r, top in pairs], ranked=True
        )
        hits = sum(Fraction(r["w"]) for r, top in pairs if r["y"] in top[:2])
        assert close(result.top_k_accuracy(2), ratio(hits, sum(Fraction(r["w"]) for r in rows)))


class Multilabel(Subject):
    thresholds = (0.25, 0.75)
    truths = st.lists(Binary.truths, min_size=2, max_size=2)
    outputs = st.lists(SCORES, min_size=2, max_size=2)
    good_truth, bad_output = (0, 1), (0.0, math.nan)

    def make(self):
        return se.Multilabel(2, threshold=self.thresholds, ignore=IGNORE, **self.settings)

    def counted(self, rows):
        return [row for row in rows if row["w"] and set(row["y"]) != {IGNORE}]

    def check(self, result, rows):
        rows = self.counted(rows)
        problems = {
            i: Problem(
                [
                    (r["y"][i] == 1, r["s"][i] >= t, r["s"][i], r["w"])
                    for r in rows
                    if r["y"][i] != IGNORE
                ]
            )
            for i, t in enumerate(self.thresholds)
        }
        check_classes(result, problems, [bool(p.rows) for p in problems.values()], ranked=True)
        assert close(result.count, sum(Fraction(row["w"]) for row in rows))


class Grouped(Subject):
    def __init__(self, inner, names):
        self.inner, self.names = inner, names

    def make(self):
        return se.Grouped(self.inner.make())

    def rows(self, weights):
        pairs = st.tuples(self.inner.rows(weights), st.sampled_from(self.names))
        return pairs.map(lambda pair: pair[0] | {"g": pair[1]})

    def arguments(self, rows, narrow=False):
        positional, keywords = self.inner.arguments(rows, narrow)
        return positional, keywords | {"group": [row["g"] for row in rows]}

    def feed_event(self, accumulator, row, **keywords):
        self.inner.feed_event(accumulator, row, group=row["g"], **keywords)

    def counted(self, rows):
        return self.inner.counted(rows)

    def spoil(self, row):
        return self.inner.spoil(row)

    def check(self, result, rows):
        rows = self.inner.counted(rows)
        groups = {g: [r for r in rows if r["g"] == g] for g in sorted({row["g"] for row in rows})}
        assert list(result.groups) == list(groups)
        for name, own in groups.items():
            self.inner.check(result[name], own)
        self.inner.check(result.pooled, rows)
        check_columns(result, "group", groups)
        if isinstance(self.inner, Binary):
            problems = [self.inner.problem(own) for own in groups.values()]
            check_averages(result, problems, [True] * len(problems), of_classes=False, ranked=True)


class Window(Subject):
    """Three steps of 10 s, and times over eight steps, so that rows expire and come late."""

    def __init__(self, inner):
        self.inner, self.spoil = inner, inner.spoil

    def make(self):
        return se.Window(self.inner.make(), span="30s", step="10s")

    def rows(self, weights):
        pairs = st.tuples(self.inner.rows(weights), st.integers(-20, 59))
        return pairs.map(lambda pair: pair[0] | {"t": pair[1]})

    def arguments(self, rows, narrow=False):
        positional, keywords = self.inner.arguments(rows, narrow)
        return positional, keywords | {"time": [row["t"] for row in rows]}

    def feed_event(self, accumulator, row):
        self.inner.feed_event(accumulator, row, time=row["t"])

    def check(self, result, rows):
        rows = self.inner.counted(rows)
        newest = max((row["t"] // 10 for row in rows), default=0)
        self.inner.check(result, [row for row in rows if row["t"] // 10 > newest - 3])


class Alarms(Subject):
    """It takes no weights, and copies of a row change nothing, so a weight is only a mask."""

    incidents = ((5, 25, "a"), (20, 20, "b"), (100, 130, None), (150, None, "b"), (0, 50, "mute"))

    def make(self):
        return se.Alarms(step="10s")

    def rows(self, weights):
        columns = {"s": SCORES, "t": st.integers(-40, 200), "g": st.sampled_from("ba")}
        return st.fixed_dictionaries(columns | {"w": st.just(1)})

    def arguments(self, rows, narrow=False):
        rows = [row for row in rows if row["w"]]
        keywords = {"time": [row["t"] for row in rows], "source": [row["g"] for row in rows]}
        return [in_some_dtype([row["s"] for row in rows], narrow)], keywords

    def feed_event(self, accumulator, row):
        accumulator.update(row["s"], time=row["t"], source=row["g"])

    def spoil(self, row):
        return row | {"s": math.nan}

    def compute(self, accumulator):
        incidents = [se.Incident(*incident) for incident in self.incidents]
        return accumulator.compute(incidents, rearm="30s", tolerance="12s")

    def check(self, result, rows):
        curve, rows = result.curve(), [(row["g"], row["t"], row["s"]) for row in rows]
        for point in [*curve, result.at_threshold(0.3)]:
            for name, value in judge_alarms(
                rows, self.incidents, point.threshold, 10, 30, 12
            ).items():
                assert close(getattr(point, name), value), name


SUBJECTS = {
    "window-binary": Window(Binary()),
    "window-bounded": Window(Binary(max_bytes=256, adaptive=False)),
    "window-confusion": Window(Confusion(["b", "c", "a"])),
    "window-grouped": Window(Grouped(Multilabel(), ["y", "x", "z"])),
    "alarms": Alarms(),
    "binary": Binary(),
    "binary-bounded": Binary(max_bytes=256, adaptive=False),
    "binary-adaptive": Binary(max_bytes=256),
    "window-adaptive": Window(Grouped(Binary(max_bytes=256), ["y", "x"])),
    "confusion-declared": Confusion([0, 1, 3], classes=5),
    "confusion-found": Confusion(["b", "c", "a"]),
    "multiclass": Multiclass(),
    "multiclass-bounded": Multiclass(max_bytes=768, adaptive=False),
    "multiclass-confidence": Multiclass(confidence=True),
    "multilabel": Multilabel(),
    "multilabel-rows": Multilabel(per_row=True, from_logits=True),
    "multilabel-adaptive": Multilabel(max_bytes=512),
    "multilabel-bounded": Multilabel(max_bytes=512, adaptive=False),
    "grouped-binary": Grouped(Binary(), [7, -1, 2**40]),
    "grouped-bounded": Grouped(Binary(max_bytes=256, adaptive=False), ["y", "x"]),
    "grouped-confusion": Grouped(Confusion([5, -2, 3000]), ["y", "x", "z"]),
    "grouped-argmax": Grouped(ConfusionOfScores(), ["y", "x"]),
    "grouped-multiclass": Grouped(Multiclass(max_bytes=768, adaptive=False), [1, 0]),
    "grouped-multilabel": Grouped(Multilabel(), ["y", "x"]),
}
