"""Random histories of updates, reads, merges and saves, and the fingerprint that each ends with.

It uses only the manual's names, so that a release can run it and record what it must keep giving:

    PYTHONPATH=RELEASE python tests/support/histories.py 1000 > histories.txt
"""

import io
import json
import sys
import warnings

import numpy as np

import streameval as se

START = 1_700_000_000


def _pick(random, *choices):
    return choices[random.randint(len(choices))]


class History:
    """Adaptive cells and the softmax of logits are left out: they may differ between releases."""

    def __init__(self, seed):
        # NumPy promises that RandomState, unlike Generator, draws the same in every version.
        self.random = random = np.random.RandomState(seed)
        self.task = _pick(random, "Binary", "Confusion", "Multiclass", "Multilabel")
        self.wrapper = _pick(random, *["none"] * 3, "Grouped", "Window", "both", "Recent", "Alarms")
        self.width = 2 if self.task == "Binary" else _pick(random, 2, 3, 11, 40)
        names = _pick(random, range(self.width), range(-3, 97, 2), [f"c{n}" for n in range(40)])
        self.names = np.array(names[: self.width])
        self.ignore = _pick(random, None, "void" if self.names.dtype.kind == "U" else -100)
        self.settings = {
            "ignore": self.ignore and (-100 if self.task == "Multilabel" else self.ignore)
        }
        if self.task != "Confusion" and self.wrapper != "Recent":
            self.settings["max_bytes"] = _pick(random, None, None, 300 * (self.width + 1), 1 << 16)
            self.settings["adaptive"] = False
        if self.task == "Binary":
            self.settings |= {
                "positive": self.names[1].item(),
                "threshold": _pick(random, 0.5, 0.3),
            }
        elif self.task != "Confusion" or random.random() < 0.5:
            self.settings["classes"] = (
                self.width if isinstance(names, range) and not names[0] else self.names.tolist()
            )
        if self.task == "Multiclass":
            self.settings |= {
                "top_k": _pick(random, (), (1, 2)),
                "confidence": _pick(random, False, True),
            }
        if self.task == "Multilabel":
            self.settings["threshold"] = _pick(random, 0.5, random.random(self.width).round(1))
            self.settings["per_row"] = _pick(random, False, True)

    def empty(self):
        total = getattr(se, self.task)(**self.settings)
        total = se.Grouped(total) if self.wrapper in ("Grouped", "both") else total
        if self.wrapper in ("Window", "both"):
            return se.Window(total, span="9m", step="90s")
        if self.wrapper == "Recent":
            return se.Recent(total, rows=3000)
        return se.Alarms() if self.wrapper == "Alarms" else total

    def _scores(self, shape):
        random = self.random
        scores = _pick(random, random.random(shape), 9 * random.random(shape) - 4)
        scores = _pick(
            random,
            scores,
            scores.round(1),
            np.where(scores > 0.9, np.inf, -0.0),
            np.square(np.square(np.square(scores))),
        )
        return scores.astype(_pick(random, np.float32, np.float32, np.float64))

    def _labels(self, size):
        return self.names[self.random.randint(self.width, size=size)]

    def update(self, total):
        random = self.random
        size = _pick(random, 0, 1, 7, 64, 64, 1500, _pick(random, 1500, 600_000 // self.width**2))
        given = {"mask": _pick(random, None, None, random.random(size) < 0.7)}
        if self.wrapper in ("Grouped", "both", "Alarms"):
            name = "source" if self.wrapper == "Alarms" else "group"
            given[name] = _pick(random, 5, random.randint(_pick(random, 3, 200), size=size))
        if self.wrapper in ("Window", "both", "Alarms"):
            times = START + random.random(size) * _pick(random, 50, 1000)
            given["time"] = _pick(
                random, times, np.sort(times), times.astype(int), times.astype("M8[s]")
            )
        if self.wrapper == "Alarms":
            return total.update(self._scores(size), **given)
        if self.wrapper != "Recent":  # eighths add up exactly, in any order
            whole = random.randint(4, size=size)
            given["sample_weight"] = _pick(random, None, None, None, whole, whole / 1, whole / 8, 1)
        is_matrix = self.task.startswith("Multi")
        output = self._scores((size, self.width) if is_matrix else size)
        truth = (
            random.randint(2, size=output.shape)
            if self.task == "Multilabel"
            else self._labels(size)
        )
        if ignore := self.settings["ignore"]:
            truth = np.where(random.random(truth.shape) < 0.2, ignore, truth)
        output = self._labels(size) if self.task == "Confusion" else output
        if size == 1 and not is_matrix:
            truth, output = truth.item(), output.item()
        return total.update(truth, output, **given)

    def fingerprint(self):
        total = self.empty()
        for _ in range(self.random.randint(1, 9)):
            self.update(total)
            action = self.random.randint(7)
            if action == 0:
                total.compute().to_dict()
            elif action == 1:
                total = se.from_bytes(total.to_bytes(compress=True))
            elif action == 2 and self.wrapper != "Recent":
                self.update(other := self.empty())
                total = _pick(self.random, total + other, se.merge([other.to_bytes(), total]))
        with np.load(io.BytesIO(total.to_bytes(shard="it"))) as saved:
            return json.loads(saved["header.json"])["shards"]["it"]


def fingerprint(seed):
    with warnings.catch_warnings(action="ignore", category=se.StreamevalWarning):
        return History(seed).fingerprint()


if __name__ == "__main__":
    for seed in range(int(sys.argv[1])):
        print(fingerprint(seed))
