"""A distributed training loop on two local processes: python examples/torch_loop.py"""

import tempfile
from pathlib import Path

import torch
import torch.distributed as dist
from digits import datasets, tiny_model
from torch.utils.data import DataLoader, DistributedSampler

import streameval as se
from streameval.integrations.torch import padding_mask, sync

RANKS, BATCH = 2, 50


def train(model, rows):
    optimizer = torch.optim.Adam(model.parameters(), lr=0.02)
    epoch = se.Multiclass(10, from_logits=True)
    for step, (pixels, labels) in enumerate(
        DataLoader(rows, BATCH, sampler=DistributedSampler(rows))
    ):
        logits = model(pixels)
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(logits, labels).backward()
        optimizer.step()

        batch = epoch(labels, logits)
        if dist.get_rank() == 0 and step % 4 == 3:
            now, so_far = batch.accuracy, epoch.compute().accuracy
            print(f"step {step}: accuracy {now:.2f}, so far {so_far:.2f}")


@torch.no_grad()
def evaluate(model, rows):
    sampler = DistributedSampler(rows, shuffle=False)
    total = se.Multiclass(10, from_logits=True)
    masks = padding_mask(sampler).split(BATCH)
    for (pixels, labels), mask in zip(DataLoader(rows, BATCH, sampler=sampler), masks, strict=True):
        total.update(labels, model(pixels), mask=mask)
    return sync(total).compute()


def main(rank, store):
    dist.init_process_group("gloo", init_method=store, rank=rank, world_size=RANKS)
    training, held_out = datasets()
    model = torch.nn.parallel.DistributedDataParallel(tiny_model())
    train(model, training)
    result = evaluate(model, held_out)
    if rank == 0:
        print(result.to_dict(["count", "accuracy", "macro_average_precision"]))
    del model  # it holds the group, whose threads must end before Python does
    dist.barrier()
    dist.destroy_process_group()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        torch.multiprocessing.spawn(main, ((Path(folder) / "store").as_uri(),), RANKS)
