"""Dice per image, without the background: python examples/dice.py"""

import numpy as np

import streameval as se

random = np.random.default_rng(0)
rows, columns = np.indices((64, 64))


def scan(size, shift):
    """A round liver, with a tumour in it if it is large."""
    distance = np.hypot(rows - 32, columns - 32 - shift)
    return (distance < size).astype(int) + (distance < size - 10)


def batch(number):
    """Four true masks, predictions that lie a little to the side, and the names of the images."""
    sizes, shifts = random.integers(4, 24, 4), random.integers(4, size=4)
    masks = np.stack([scan(size, 0) for size in sizes])
    predicted = np.stack([scan(size, shift) for size, shift in zip(sizes, shifts, strict=True)])
    return masks, predicted, [f"scan-{4 * number + at}" for at in range(4)]


dice = se.Grouped(se.Confusion({0: "air", 1: "liver", 2: "tumour"}, background=0))
for masks, predicted, names in map(batch, range(10)):
    dice.update(masks, predicted, flatten=True, group=names)
result = dice.compute()
print(result.to_dict(["groupwise_macro_f1", "groupwise_f1/tumour", "pooled_macro_f1"]))
print(result.interval("groupwise_macro_f1"))
