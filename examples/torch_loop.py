"""A distributed training loop on two local processes: python examples/torch_loop.py"""

import tempfile
from pathlib import Path

import torch
import torch.distributed as dist
from digits import datasets, tiny_model
from torch.utils.data import DataLoader, DistributedSampler

import streameval as se
from streameval.integrations.torch import Metric

RANKS, BATCH = 2, 50


def train(model, rows):
    optimizer = torch.optim.Adam(model.parameters(), lr=0.02)
    loader = DataLoader(rows, BATCH, sampler=DistributedSampler(rows))
    metric = Metric(se.Multiclass(10, from_logits=True), ["accuracy"], loader=loader)
    for step, (pixels, labels) in enumerate(loader):
        logits = model(pixels)
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(logits, labels).backward()
        optimizer.step()

        batch = metric(labels, logits)
        if step % 4 == 3:
            so_far = metric.compute()
            if dist.get_rank() == 0:
                print(f"step {step}: this batch {batch}, all ranks so far {so_far}")


@torch.no_grad()
def evaluate(model, rows):
    loader = DataLoader(rows, BATCH, sampler=DistributedSampler(rows, shuffle=False))
    metric = Metric(se.Multiclass(10, from_logits=True), ["count", "macro_f1"], loader=loader)
    for pixels, labels in loader:
        metric.update(labels, model(pixels))
    values = metric.compute()  # of all ranks, with each row once
    metric.reset()
    return values


def main(rank, store):
    dist.init_process_group("gloo", init_method=store, rank=rank, world_size=RANKS)
    training, held_out = datasets()
    model = torch.nn.parallel.DistributedDataParallel(tiny_model())
    train(model, training)
    values = evaluate(model, held_out)
    if rank == 0:
        print(values)
    del model  # it holds the group, whose threads must end before Python does
    dist.barrier()
    dist.destroy_process_group()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        torch.multiprocessing.spawn(main, ((Path(folder) / "store").as_uri(),), RANKS)
