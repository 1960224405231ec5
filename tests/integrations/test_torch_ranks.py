"""Two real ranks against one process. Starting them is slow, so one launch runs every scenario."""

import pytest

torch = pytest.importorskip("torch")
accelerate = pytest.importorskip("accelerate")

from itertools import islice
from unittest import mock

import torch.distributed as dist
from accelerate.data_loader import prepare_data_loader
from task_columns import EVERY, ROWS, all_at_once, rows_of
from torch.utils.data import DataLoader, DistributedSampler, IterableDataset, TensorDataset

import streameval as se
from streameval.integrations.torch import DeviceBuffer, Metric, padding_mask, sync

GENERATOR = torch.Generator().manual_seed(0)
LABELS, LOGITS = (
    torch.randint(3, (101,), generator=GENERATOR),
    torch.randn(101, 3, generator=GENERATOR),
)


def template():
    return se.Multiclass(3, from_logits=True)


def fed(rows, **keywords):
    total = template()
    total.update(LABELS[rows], LOGITS[rows], **keywords)
    return total


def first(count):
    return TensorDataset(LABELS[:count], LOGITS[:count])


class Stream(IterableDataset):
    def __init__(self, count):
        self.count = count

    def __iter__(self):
        return iter(first(self.count))


def check(metric, count):
    values, expected = metric.compute(), fed(slice(count)).compute().to_dict()
    assert values == pytest.approx(expected, rel=0, abs=0, nan_ok=True), (values, expected)


def run(metric, batches):
    for labels, logits in batches:
        metric.update(labels, logits)
    return metric


def syncing(rank):
    whole = fed(slice(None))
    sampler = DistributedSampler(LABELS, shuffle=True)
    local = fed(list(sampler), mask=padding_mask(sampler))
    before = local.to_bytes()
    assert sync(local).to_bytes() == whole.to_bytes()
    assert sync(local, compress=rank == 0).to_bytes() == whole.to_bytes()
    assert local.to_bytes() == before
    assert sync(fed(slice(None) if rank else slice(0))).to_bytes() == whole.to_bytes()

    # Three rows: the wrong one comes first, so it is the one that is repeated.
    sampler, guesses = DistributedSampler(range(3), shuffle=False), torch.tensor([0, 1, 1])
    three = se.Confusion()
    three.update([1, 1], guesses[list(sampler)], mask=padding_mask(sampler))
    assert sync(three).compute().to_dict(["count", "accuracy"]) == {"count": 3, "accuracy": 2 / 3}

    named = [("local", local), (7, whole), ("buffer", DeviceBuffer(local))]
    with mock.patch("torch.distributed.all_gather", wraps=dist.all_gather) as collective:
        assert sync(dict(named[:: -1 if rank else 1])) == dict.fromkeys(dict(named), whole)
    assert collective.call_count == 2
    with pytest.raises(se.MergeError, match="same names"):
        sync({rank: local})

    with pytest.raises(se.MergeError, match="threshold"):
        sync(se.Binary(threshold=rank))
    alone = dist.new_group([0])
    if rank:
        with pytest.raises(se.InputError, match="not a member"):
            sync(local, alone)
    else:
        assert sync(local, alone) == local


def the_same_rows_count_once(rank):
    whole, local = fed(slice(100)), fed(slice(rank, 100, 2))
    assert sync(sync(local)) == sync(whole) == sync(whole, compress=rank == 0) == whole
    assert sync(whole, disjoint=True) == whole + whole

    continued = sync(local)
    continued.update(LABELS[rank : rank + 1], LOGITS[rank : rank + 1])
    for overlapping in (continued, local + sync(local)):
        with pytest.raises(se.MergeError, match="once per rank"):
            sync(overlapping)
    continued.reset()
    assert sync(continued + local) == sync(sync(template()) + local) == whole

    saved, resumed = sync(local).state_dict(), template()
    resumed.load_state_dict(saved)
    with pytest.raises(se.MergeError, match="on rank 0 only"):
        sync(resumed + local)
    assert sync(local if rank else resumed + local) == whole + whole
    resumed.load_state_dict(local.state_dict())
    assert sync(resumed) == whole

    # Equal counts from different rows, and then from the same rows.
    for labels, count in [([rank, 1 - rank], 4), ([0, 1], 2)]:
        metric = Metric(se.Confusion(2), "count", loader=False)
        metric.update(torch.tensor(labels), torch.tensor(labels))
        assert metric.compute() == {"count": count}
    ones = torch.ones(8, dtype=torch.long)
    loader = DataLoader(TensorDataset(ones, ones), 2, sampler=DistributedSampler(ones))
    assert run(Metric(se.Confusion(2), "count", loader=loader), loader).compute() == {"count": 8}
    # Replicas, as under tensor parallelism.
    loader = DataLoader(first(9), 2, sampler=DistributedSampler(first(9), 1, 0))
    check(run(Metric(template(), loader=loader), loader), 9)


def a_refusal_reaches_every_rank(rank):
    bad = LOGITS * torch.nan if rank else LOGITS
    buffer = DeviceBuffer(template())
    buffer.update(LABELS, bad)
    with pytest.raises(se.InputError, match="y_score at position"):
        sync(buffer)
    with pytest.raises(se.InputError, match="takes an accumulator"):
        sync(None if rank else template())

    metric = Metric(template(), loader=False)
    with mock.patch("streameval.integrations.torch.buffer._MOST_BATCHES", 1):
        metric.update(LABELS, bad)
    with pytest.raises(se.InputError, match="y_score at position"):
        metric.compute()
    check(metric, 101)


def plain_ddp(rank):
    for count, batch in [(101, 16), (101, 17), (101, 10), (101, 1), (100, 16), (1, 4)]:
        loader = DataLoader(first(count), batch, sampler=DistributedSampler(first(count)))
        metric = Metric(template(), loader=loader)
        for epoch in range(2):
            loader.sampler.set_epoch(epoch)
            metric.reset()
            check(run(metric, loader), count)
        metric.reset()
        assert sum(metric(*rows)["count"] for rows in loader) == len(range(rank, count, 2))
        check(metric, count)

    for method in (Metric(template()).update, Metric(template())):
        with pytest.raises(se.InputError, match=r"loader=val_loader, or loader=False"):
            method(LABELS, LOGITS)
    for cut in (0, 30, 101):
        own = slice(cut, None) if rank else slice(cut)
        loader = DataLoader(TensorDataset(LABELS[own], LOGITS[own]), 16)
        check(run(Metric(template(), loader=False), loader), 101)
        check(run(Metric(template(), loader=loader), loader), 101)

    model = torch.nn.Linear(3, 3)
    model.metric = Metric(template(), loader=False)
    assert len(torch.nn.parallel.DistributedDataParallel(model).state_dict()) == 2


def loops_that_stray_from_their_loader():
    """These fail if torch renames what `iterators.py` reads of its iterators."""

    def divided(count, batch):
        sampler = DistributedSampler(first(count), shuffle=False)
        return DataLoader(first(count), batch, sampler=sampler)

    loader, other = divided(100, 10), divided(101, 10)
    metric = Metric(template(), loader=loader)
    check(run(metric, loader), 100)
    metric.reset()
    with pytest.raises(se.InputError, match=r"set metric\.loader"):
        run(metric, other).result()
    metric.reset()
    metric.loader = other
    check(run(metric, other), 101)

    # The last of these batches is full, so only its place tells that it ends in padding.
    loader = divided(101, 17)
    metric = Metric(template(), "count", loader=loader)
    for _ in range(2):
        run(metric, (batch for step, batch in enumerate(loader) if step != 1))
        assert metric.compute() == {"count": 101 - 34}
        metric.reset()
    for _ in range(3):
        assert run(metric, islice(loader, 2)).compute() == {"count": 68}
        metric.reset()


def under_accelerate(accelerator):
    def prepared(rows, **options):
        return prepare_data_loader(DataLoader(rows, 16), put_on_device=True, **options)

    kinds = [{}, {"split_batches": True}, {"even_batches": False}, {"dispatch_batches": True}]
    kinds.append({"dispatch_batches": True, "split_batches": True})
    for count in (101, 96, 81, 48, 16, 1):
        for options in kinds:
            loader = prepared(first(count), **{"dispatch_batches": False} | options)
            check(run(Metric(template()), loader), count)
            check(run(Metric(template(), loader=loader), loader), count)
            if "even_batches" in options:
                continue  # a gather needs batches of one size
            gathered = Metric(template())
            check(run(gathered, map(accelerator.gather_for_metrics, loader)), count)
            labels, logits = map(torch.cat, zip(*loader, strict=True))
            check(run(Metric(template(), loader=loader), [(labels, logits)]), count)
            total = template()
            total.update(labels, logits, mask=padding_mask(loader))
            assert sync(total) == fed(slice(count))
        check(run(Metric(template()), prepared(Stream(count))), count)

    check(run(Metric(template(), loader=prepared(first(41))), prepared(first(100))), 100)
    given = DataLoader(first(101), 16)
    loader, total = accelerator.prepare(given), template()
    check(run(Metric(template(), loader=given), loader), 101)
    for batch in loader:
        total.update(*accelerator.gather_for_metrics(batch))
    assert sync(total) == fed(slice(None))

    # An evaluation that is broken off in the middle of an epoch.
    metric, other = Metric(template()), prepared(first(64))
    for step, batch in enumerate(loader):
        metric.update(*batch)
        if step == 1:
            next(iter(other))
    check(metric, 101)
    other.end()

    with pytest.raises(se.InputError, match="keep the batch as the first axis"):
        run(Metric(template()), ((y.repeat(3), s.repeat(3, 1)) for y, s in loader))
    loader.end()


def resuming_under_accelerate(folder):
    def resumed(make, registered, steps):
        for is_resumed in (False, True):
            accelerator, counter = accelerate.Accelerator(cpu=True), make()
            accelerator.register_for_checkpointing(registered(counter))
            loader = accelerator.prepare(DataLoader(first(101), 16))
            if is_resumed:
                accelerator.load_state(folder)
                return run(counter, accelerator.skip_first_batches(loader, steps))
            for _, batch in zip(range(steps), loader, strict=False):
                counter.update(*batch)
            loader.end()
            accelerator.save_state(folder)
            dist.barrier()
        return None

    check(resumed(lambda: Metric(template()), lambda metric: metric.checkpoint, 2), 101)
    check(resumed(lambda: Metric(template()), lambda metric: metric, 0), 101)
    with pytest.raises(se.MergeError, match="rows of only one"):
        resumed(lambda: Metric(template()), lambda metric: metric, 2).compute()
    for steps in (2, 4):
        with pytest.raises(se.MergeError, match="rows of only one"):
            sync(resumed(template, lambda total: total, steps))


def every_task():
    sampler = DistributedSampler(range(ROWS), shuffle=True)
    loader = DataLoader(range(ROWS), 4, sampler=sampler)
    for empty, columns in EVERY.values():
        metric, whole = Metric(empty, loader=loader), all_at_once(empty, columns)
        for indices in loader:
            metric.update(**rows_of(columns, indices.tolist(), torch.tensor))
        assert metric.compute() == whole.compute().to_dict()
        # An image that comes again has its id, and so needs no mask.
        mask = {} if isinstance(empty, se.Detection) else {"mask": padding_mask(sampler)}
        own = rows_of(columns, list(sampler)) | mask
        assert sync(all_at_once(empty, own)) == whole
    with pytest.raises(se.InputError, match="reduction='none'"):
        Metric(se.Mean(), loader=loader).update(torch.tensor(0.5))


def all_scenarios(rank, folder):
    every_task()
    syncing(rank)
    the_same_rows_count_once(rank)
    a_refusal_reaches_every_rank(rank)
    plain_ddp(rank)
    loops_that_stray_from_their_loader()
    under_accelerate(accelerate.Accelerator(cpu=True))
    resuming_under_accelerate(folder / "checkpoint")


def test_two_ranks_give_the_figures_of_one_process(on_two_ranks):
    on_two_ranks(all_scenarios)
