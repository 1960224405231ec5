import pytest

torch = pytest.importorskip("torch")

from types import SimpleNamespace
from unittest import mock

import torch.distributed as dist
from digits import datasets, tiny_model
from torch.utils.data import DistributedSampler

import streameval as se
from streameval.integrations.torch import DeviceBuffer, Metric, padding_mask, sync
from streameval.integrations.torch.collectives import device_of

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


def fed(labels, logits, **keywords):
    total = se.Multiclass(10, from_logits=True)
    total.update(labels, logits, **keywords)
    return total


def digits():
    pixels, labels = datasets()[1].tensors
    return labels, tiny_model()(pixels)


def test_sync_outside_a_distributed_run_is_a_copy():
    total = fed(*digits())
    assert sync(total) == total
    assert sync(total) is not total
    assert sync({"a": total, "b": DeviceBuffer(total)}) == {"a": total, "b": total}


@pytest.mark.parametrize(
    ("backend", "bound", "current", "used", "local_rank", "expected"),
    [
        ("cpu:gloo,cuda:nccl", None, 2, [], None, "cpu"),
        ("cuda:nccl", "cuda:3", 2, [1], "1", "cuda:3"),
        ("cuda:nccl", None, 2, [1], "1", "cuda:2"),
        ("cuda:nccl", None, 0, [3], "1", "cuda:3"),
        ("cuda:nccl", None, 0, [0], "1", "cuda:0"),
        ("cuda:nccl", None, 0, [0, 1], "1", "cuda:1"),
        ("cuda:nccl", None, 0, [], None, "cuda:2"),
    ],
)
def test_the_device_that_sends(backend, bound, current, used, local_rank, expected, monkeypatch):
    """With mocks, as rank 6 on a machine with four GPUs."""
    monkeypatch.setattr(dist, "get_backend_config", lambda group: backend)
    monkeypatch.setattr(dist, "get_rank", lambda: 6)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 4)
    monkeypatch.setattr(torch.cuda, "current_device", lambda: current)
    monkeypatch.setattr(torch.cuda, "memory_reserved", lambda index: 512 * (index in used))
    monkeypatch.delenv("LOCAL_RANK", raising=False)
    if local_rank:
        monkeypatch.setenv("LOCAL_RANK", local_rank)
    group = SimpleNamespace(bound_device_id=bound and torch.device(bound))
    assert device_of(group) == torch.device(expected)


@pytest.mark.parametrize("rows", [1, 2, 7, 8])
@pytest.mark.parametrize("drop_last", [False, True])
def test_the_mask_keeps_each_row_once(rows, drop_last):
    kept = []
    for rank in range(4):
        sampler = DistributedSampler(range(rows), 4, rank, drop_last=drop_last)
        mask = padding_mask(sampler).tolist()
        assert [bool(padding_mask(sampler, at, 1)) for at in range(len(sampler))] == mask
        kept += [row for row, real in zip(sampler, mask, strict=True) if real]
    assert len(kept) == len(set(kept)) == (rows // 4 * 4 if drop_last else rows)
    with pytest.raises(se.InputError, match="rows"):
        padding_mask(sampler, 0, rows + 1)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_gpu)])
@pytest.mark.parametrize("max_bytes", [5000, 10**9])
def test_the_buffer_gives_what_direct_updates_give(device, max_bytes):
    labels, logits = digits()
    buffer = DeviceBuffer(se.Multiclass(10, from_logits=True), max_bytes=max_bytes)
    for y, s in zip(labels.split(50), logits.bfloat16().split(50), strict=True):
        y, s, weights = y.to(device, copy=True), s.to(device, copy=True), [2] * len(y)
        buffer.update(y, y_score=s, sample_weight=weights)
        y[:], weights[0] = 0, 0
    assert buffer.flush() == fed(labels, logits.bfloat16(), sample_weight=2)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_gpu)])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("axis", [1, -1])
def test_confusion_takes_the_first_highest_score_and_refuses_nan(device, dtype, axis):
    torch.manual_seed(0)
    labels, ties = torch.randint(70, (2, 130, 140)), torch.randint(3, (2, 130, 140, 70))
    expected = se.Confusion(70)
    expected.update(labels, ties.numpy().argmax(-1), flatten=True)
    scores = ties.movedim(-1, axis).contiguous().to(device, dtype).requires_grad_()
    total = se.Confusion(70)
    total.update(labels.to(device), y_score=scores, class_axis=axis)
    assert total == expected
    scores.data.movedim(axis, -1)[1, 2, 3, 69] = torch.nan
    with pytest.raises(se.InputError, match=r"y_score at position \(1, 2, 3\): nan"):
        total.update(labels, y_score=scores, class_axis=axis)
    assert total == expected


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_gpu)])
@pytest.mark.parametrize("grouped", [False, True])
def test_the_buffer_holds_only_the_argmax_for_confusion(device, grouped):
    labels = torch.randint(50, (2, 4, 5), device=device)
    scores = torch.randn(2, 50, 4, 5, device=device)
    direct = se.Grouped(se.Confusion(50)) if grouped else se.Confusion(50)
    keywords = {"class_axis": 1} | ({"group": ["a", "b"]} if grouped else {})
    total = direct.copy()
    buffer = DeviceBuffer(total, max_bytes=scores.nbytes)
    for _ in range(3):
        buffer.update(labels, y_score=scores, **keywords)
        direct.update(labels, y_score=scores, **keywords)
    assert total.compute().count == 0  # one batch of scores would have filled the buffer
    buffer.update(labels, y_score=scores * torch.nan, **keywords)
    with pytest.raises(se.InputError, match="Batch 3: y_score"):
        buffer.flush()
    assert total == direct


def test_a_bad_batch_is_reported_at_the_flush_and_the_others_count():
    buffer = DeviceBuffer(se.Binary())
    for labels, scores in [(2, 2), (3, 2), (2, 3), (4, 4)]:
        buffer.update(torch.ones(labels), torch.ones(scores))
    with pytest.raises(se.InputError, match=r"2 of 4 .* Batch 1: y_true has length 3"):
        buffer.flush()
    assert buffer.compute().count == 6


@pytest.mark.parametrize("failing", ["torch.Tensor.cpu", "streameval.Multiclass.update"])
def test_a_failed_flush_keeps_the_batches_that_it_did_not_count(failing):
    labels, logits = digits()
    buffer = DeviceBuffer(se.Multiclass(10, from_logits=True))
    for batch in zip(labels.split(200), logits.split(200), strict=True):
        buffer.update(*batch)
    real, calls = {"cpu": torch.Tensor.cpu, "update": se.Multiclass.update}, []

    def fails_the_second_time(*arguments):
        calls.append(arguments)
        if len(calls) == 2:
            raise MemoryError
        return real[failing.rpartition(".")[2]](*arguments)

    with mock.patch(failing, fails_the_second_time), pytest.raises(MemoryError):
        buffer.flush()
    assert buffer.flush() == fed(labels, logits)


@needs_gpu
def test_the_buffer_does_not_stall_the_device():
    labels, logits = (tensor.cuda() for tensor in digits())
    buffer = DeviceBuffer(se.Multiclass(10, from_logits=True))
    counts, metric = DeviceBuffer(se.Confusion(10)), Metric(se.Confusion(10))
    torch.cuda.set_sync_debug_mode("error")
    try:
        counts.update(labels, y_score=logits)
        buffer.update(labels, logits)
        metric.update(labels, logits)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert buffer.compute().count == counts.compute().count == metric.result().count == len(labels)


@needs_gpu
def test_nccl(tmp_path):
    dist.init_process_group("nccl", (tmp_path / "store").as_uri(), rank=0, world_size=1)
    try:
        assert sync(fed(*digits())) == fed(*digits())
    finally:
        dist.destroy_process_group()


def test_example(run_example):
    assert "'count': 597" in run_example("torch_loop.py")


def test_segmentation_example(run_example):
    assert float(run_example("segmentation.py").split("mean IoU ")[1].split()[0]) > 0.9
