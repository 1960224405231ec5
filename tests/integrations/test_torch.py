import pytest

torch = pytest.importorskip("torch")

import torch.distributed as dist
from digits import datasets, tiny_model
from torch.utils.data import DistributedSampler

import streameval as se
from streameval.integrations.torch import DeviceBuffer, padding_mask, sync

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


def fed(labels, logits, **keywords):
    total = se.Multiclass(10, from_logits=True)
    total.update(labels, logits, **keywords)
    return total


def digits():
    pixels, labels = datasets()[1].tensors
    return labels, tiny_model()(pixels)


def syncing(rank, folder):
    labels, logits = digits()
    whole = fed(labels, logits).to_bytes()

    sampler = DistributedSampler(labels, shuffle=True)
    own = list(sampler)
    local = fed(labels[own], logits[own], mask=padding_mask(sampler))
    before = local.to_bytes()
    assert sync(local).to_bytes() == whole
    assert sync(local, compress=rank == 0).to_bytes() == whole
    assert local.to_bytes() == before
    assert sync(fed(labels[own], logits[own])).compute().count == len(labels) + 1

    own = slice(None) if rank else slice(0)
    assert sync(fed(labels[own], logits[own])).to_bytes() == whole

    # Three rows: the wrong one comes first, so it is the one that is repeated.
    sampler, guesses = DistributedSampler(range(3), shuffle=False), torch.tensor([0, 1, 1])
    three = se.Confusion()
    three.update([1, 1], guesses[list(sampler)], mask=padding_mask(sampler))
    assert sync(three).compute().to_dict(["count", "accuracy"]) == {"count": 3, "accuracy": 2 / 3}

    with pytest.raises(se.MergeError, match="threshold"):
        sync(se.Binary(threshold=rank))
    alone = dist.new_group([0])
    if rank:
        with pytest.raises(se.InputError, match="not a member"):
            sync(local, alone)
    else:
        assert sync(local, alone) == local


def test_two_ranks_give_the_bytes_of_one_process(on_two_ranks):
    on_two_ranks(syncing)


def test_sync_outside_a_distributed_run_is_a_copy():
    total = fed(*digits())
    assert sync(total) == total
    assert sync(total) is not total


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


@needs_gpu
def test_the_buffer_does_not_stall_the_device():
    labels, logits = (tensor.cuda() for tensor in digits())
    buffer = DeviceBuffer(se.Multiclass(10, from_logits=True))
    counts = DeviceBuffer(se.Confusion(10))
    torch.cuda.set_sync_debug_mode("error")
    try:
        counts.update(labels, y_score=logits)
        buffer.update(labels, logits)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert buffer.compute().count == counts.compute().count == len(labels)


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
