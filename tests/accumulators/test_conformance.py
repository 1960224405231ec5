"""The laws that every accumulator obeys."""

import copy
import math
import pickle
import re
from pathlib import Path

import pytest
from hypothesis import given, settings, stateful
from hypothesis import strategies as st
from sizes import sized
from subjects import SUBJECTS, WEIGHTS

import streameval as se
from streameval.accumulators.base import Accumulator
from streameval.accumulators.tasks.base import TaskAccumulator

pytestmark = [
    pytest.mark.usefixtures("small_stage"),
    pytest.mark.filterwarnings("ignore:.* is only known"),
]
every_subject = pytest.mark.parametrize("subject", SUBJECTS.values(), ids=SUBJECTS)


def fed(subject, rows):
    accumulator = subject.make()
    subject.feed(accumulator, rows)
    return accumulator


def is_adaptive(accumulator):
    return "max_bytes" in repr(accumulator) and "adaptive=False" not in repr(accumulator)


def values_of(accumulator):
    """Those that depend on the rows alone. Adaptive cells depend on their order too."""
    values = accumulator.compute().to_dict()
    if not is_adaptive(accumulator):
        return values
    return {k: v for k, v in values.items() if not re.search("average_precision|roc_auc|exact", k)}


def assert_same(one, other, rows):
    """Bit for bit, unless a weight is fractional."""
    values, others = values_of(one), values_of(other)
    if all(row["w"] == int(row["w"]) for row in rows):
        if not is_adaptive(one):
            assert one == other
            assert one.to_bytes() == other.to_bytes()
        assert repr(values) == repr(others)
    else:
        assert values == pytest.approx(others, rel=1e-12, abs=1e-12, nan_ok=True)


def test_every_accumulator_is_registered():
    # Recent depends on order and cannot merge, so it has tests of its own. The tasks that bring
    # their own formulas have theirs in tasks/, and `unit_laws` holds their laws of merging.
    own = {se.Recent, *(kind for kind in Accumulator._KINDS.values() if has_own_tests(kind))}
    subjects = {type(subject.make()) for subject in SUBJECTS.values()}
    assert own | subjects == set(Accumulator._KINDS.values())


def has_own_tests(kind):
    path = Path(__file__).parent / "tasks" / f"test_{kind.__name__.lower()}.py"
    return path.exists() and "check_merge_laws(" in path.read_text()


@pytest.mark.sampled(2)
@every_subject
def test_any_history_gives_the_result_of_the_rows(subject):
    slots = st.integers(0, 1)

    class History(stateful.RuleBasedStateMachine):
        @stateful.initialize(weights=st.sampled_from(["none", *WEIGHTS]))
        def start(self, weights):
            self.row = subject.rows(weights)
            self.accumulators, self.rows = [subject.make(), subject.make()], [[], []]
            self.snapshots = []

        @stateful.rule(i=slots, narrow=st.booleans(), read=st.booleans(), data=st.data())
        def update(self, i, narrow, read, data):
            for rows in data.draw(st.lists(st.lists(self.row, max_size=6), min_size=1, max_size=3)):
                subject.feed(self.accumulators[i], rows, narrow)
                self.rows[i] += rows
            if read:
                self.accumulators[i].compute().to_dict()

        @stateful.rule(i=slots, data=st.data())
        def update_one_event(self, i, data):
            row = data.draw(self.row)
            subject.feed_event(self.accumulators[i], row)
            self.rows[i].append(row)

        @stateful.rule(i=slots, data=st.data())
        def refused_update(self, i, data):
            *good, last = data.draw(st.lists(self.row, min_size=1, max_size=3))
            with pytest.raises(se.InputError, match=rf"position \(?{len(good)}\b"):
                subject.feed(self.accumulators[i], [*good, subject.spoil(last)])

        @stateful.precondition(lambda self: sum(map(len, self.rows)) < 40)
        @stateful.rule(i=slots, j=slots, in_place=st.booleans())
        def merge(self, i, j, in_place):
            if in_place:
                self.accumulators[i] += self.accumulators[j]
            else:
                self.accumulators[i] = self.accumulators[j] + self.accumulators[i]
            self.rows[i] = self.rows[i] + self.rows[j]

        @stateful.rule(i=slots, way=st.sampled_from(["bytes", "pickle", "checkpoint"]))
        def save_and_load(self, i, way):
            saved = self.accumulators[i]
            if way == "checkpoint":
                loaded = self.accumulators[1 - i].copy()
                loaded.load_state_dict(saved.state_dict())
            else:
                loaded = (
                    se.from_bytes(saved.to_bytes())
                    if way == "bytes"
                    else pickle.loads(pickle.dumps(saved))
                )
            assert loaded.to_bytes() == saved.to_bytes()
            self.accumulators[i] = loaded

        @stateful.rule(i=slots, way=st.sampled_from([copy.copy, copy.deepcopy]))
        def copy(self, i, way):
            self.accumulators[1 - i], self.rows[1 - i] = way(self.accumulators[i]), self.rows[i][:]

        @stateful.rule(i=slots)
        def snapshot(self, i):
            self.snapshots = [(subject.compute(self.accumulators[i]), self.rows[i][:])]

        def teardown(self):
            if not hasattr(self, "rows"):
                return
            for accumulator, rows in zip(self.accumulators, self.rows, strict=True):
                assert_same(accumulator, fed(subject, rows), rows)
            longest = max((0, 1), key=lambda i: len(self.rows[i]))
            for result, rows in [
                (subject.compute(self.accumulators[longest]), self.rows[longest]),
                *self.snapshots,
            ]:
                subject.check(result, rows)

    stateful.run_state_machine_as_test(
        History, settings=settings(max_examples=sized(4, 12), stateful_step_count=20)
    )


@pytest.mark.sampled(2, first=1)
@every_subject
@settings(max_examples=sized(4, 12))
@given(data=st.data(), weights=st.sampled_from(list(WEIGHTS)))
def test_merge_laws(subject, data, weights):
    parts = [data.draw(st.lists(subject.rows(weights), max_size=12)) for _ in range(3)]
    rows = [row for part in parts for row in part]
    a, b, c = shards = [fed(subject, part) for part in parts]
    before = [shard.to_bytes() for shard in shards]

    whole = fed(subject, data.draw(st.permutations(rows)))
    for total in (
        (a + b) + c,
        a + (c + b),
        sum(shards),
        se.merge([c, *before[:2], subject.make()]),
        se.merge(before),
    ):
        assert_same(total, whole, rows)
    assert [shard.to_bytes() for shard in shards] == before


@pytest.mark.sampled(2)
@every_subject
@settings(max_examples=sized(4, 10))
@given(data=st.data())
def test_a_weight_is_copies_and_a_mask_is_absence(subject, data):
    rows = data.draw(st.lists(subject.rows("none"), min_size=1, max_size=12))
    times = [data.draw(st.integers(0, 3)) for _ in rows]
    weighted = fed(subject, [row | {"w": k} for row, k in zip(rows, times, strict=True)])
    copies = fed(subject, [row for row, k in zip(rows, times, strict=True) for _ in range(k)])
    assert repr(values_of(weighted)) == repr(values_of(copies))

    masked = subject.make()
    spoiled = [row if k else subject.spoil(row) for row, k in zip(rows, times, strict=True)]
    masked.update(
        *subject.arguments(spoiled)[0], **subject.arguments(spoiled)[1], mask=[k > 0 for k in times]
    )
    assert masked == fed(subject, [row for row, k in zip(rows, times, strict=True) if k])


TASKS = {name: one for name, one in SUBJECTS.items() if isinstance(one.make(), TaskAccumulator)}


@pytest.mark.parametrize("subject", TASKS.values(), ids=TASKS)
@settings(max_examples=6)
@given(data=st.data(), weights=st.sampled_from(["none", "none", "whole"]))
def test_a_call_updates_and_gives_the_result_of_its_batch(subject, data, weights):
    batches = [data.draw(st.lists(subject.rows(weights), max_size=8)) for _ in range(2)]
    total, steps = subject.make(), []
    for rows in batches:
        (truth, output), keywords = subject.arguments(rows)
        steps.append(total(truth, output, **keywords))
        output[:] = output[::-1]  # the caller reuses its buffer
    assert total == fed(subject, [row for rows in batches for row in rows])
    step, alone = pickle.loads(pickle.dumps(steps[1])), fed(subject, batches[1]).compute()
    assert repr(step.to_dict()) == repr(alone.to_dict())


@every_subject
@settings(max_examples=sized(3, 5))
@given(data=st.data())
def test_results_print_and_reset_forgets(subject, data):
    accumulator = fed(subject, data.draw(st.lists(subject.rows("whole"), max_size=8)))
    result = accumulator.compute()
    values = result.to_dict(prefix="val/")
    assert {type(value) for value in values.values()} <= {int, float}
    assert {f"val/{key}" for key in result.undefined} == {
        k for k, v in values.items() if math.isnan(v)
    }
    assert re.search("row|step", str(result))
    assert type(accumulator).__name__ in repr(accumulator)
    assert repr(pickle.loads(pickle.dumps(result)).to_dict()) == repr(result.to_dict())
    with pytest.raises(AttributeError):
        result.count = 0
    accumulator.reset()
    assert accumulator == subject.make()
