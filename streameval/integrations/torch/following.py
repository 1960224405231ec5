"""Following a loader through the updates of a loop, to tell which rows of each are padding."""

import copy
import sys
from typing import Any

from torch.utils.data import DataLoader, DistributedSampler

from streameval.errors import InputError
from streameval.inputs.arrays import describe
from streameval.inputs.settings import bad_setting
from streameval.integrations.callers import method_call
from streameval.integrations.torch.collectives import has_several_ranks
from streameval.integrations.torch.iterators import IteratorWatch
from streameval.integrations.torch.padding import (
    KEEP_THE_BATCH_AXIS,
    Padding,
    is_prepared,
    padding_of,
)

_NO_PADDING = "loader=False if no rows are repeated"
_SET_THE_LOADER = "If the batches are another loader's, set metric.loader before its pass"
_LOADERS_OF_STAGE = {
    "train": "train_dataloader",
    "sanity_check": "val_dataloaders",
    "validate": "val_dataloaders",
    "test": "test_dataloaders",
    "predict": "predict_dataloaders",
}


class LoaderFollower:
    """Accelerate's loaders say when their last batch has come. For others, it is worked out."""

    def __init__(self, loader: Any) -> None:
        is_loader = isinstance(loader, DistributedSampler) or hasattr(loader, "sampler")
        if not (loader is None or loader is False or is_loader):
            fault = f"loader must be a DataLoader, or False, not {describe(loader)}"
            raise bad_setting("loader", fault)
        self.loader = loader
        self._epoch: int | None = None
        self._found: Any = None  # the loader of Accelerate's that gave the latest batch
        # The rows left in the pass if it went on through each restart. None at its beginning.
        self._left_without_restarts: int | None = None
        self._watch = IteratorWatch()
        self.restart()

    def restart(self) -> None:
        """The next update may be the first of a pass."""
        self.rows_left: int | None = None
        self._watch.restart()
        self._why_unplaced = self._why_of_another = ""
        self._followed: Any = None
        self._padding = Padding()
        self._is_gathered = False  # an update was longer than a batch, so it may be all ranks' rows

    def __deepcopy__(self, memo: object) -> "LoaderFollower":
        # A copy of a model must not copy the dataset.
        twin = copy.copy(self)
        vars(twin).update(_watch=IteratorWatch())
        return twin

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_followed": None, "_found": None}

    @property
    def share(self) -> int | None:
        """Which part of the data the updates held. None if other ranks may hold the same rows."""
        return None if self._is_gathered else self._padding.share

    @property
    def why_undefined(self) -> str:
        """Empty unless the updates since the restart may hold padding, or lack real rows."""
        return self._why_of_another or self._why_unplaced

    def padding_in(self, length: int) -> int:
        """How many rows at the end of the next update, of this length, are repeated ones."""
        if self.loader is False or (self.loader is None and not has_several_ranks()):
            return 0
        running = _running_in_accelerate()
        loader = self._find_loader(running)
        # A dispatcher of a stream only learns its padding at the last batch.
        if loader is not self._followed or (loader in running and loader.end_of_dataloader):
            padding = padding_of(loader)
            if padding.why_unknown:
                raise InputError(
                    f"the padding cannot be found, since {padding.why_unknown}. Pass "
                    f"{_NO_PADDING}, or if you drop them yourself with mask="
                )
            self._followed, self._padding = loader, padding
        padding = self._padding
        if loader in running:
            return self._by_last_step(length, loader.end_of_dataloader)
        if isinstance(loader, DataLoader) and padding.rows and has_several_ranks():
            self._allow_for_progress(loader)
        if padding.on_any_rank:
            return self._by_counting(length)
        if padding.batch and length > padding.batch:
            self._is_gathered = True
        return 0

    def _allow_for_progress(self, loader: Any) -> None:
        skipped, has_restarted, is_of_another = self._watch.progress(loader)
        if is_of_another:
            self._why_of_another = f"Metric's loader is not being read. {_SET_THE_LOADER}"
        if has_restarted:
            self.rows_left = self._left_without_restarts = None
        elif skipped and self._padding.batch and self._left_without_restarts:
            left = max(0, self._left_without_restarts - skipped * self._padding.batch)
            self.rows_left = self._left_without_restarts = left

    def _find_loader(self, running: list[Any]) -> Any:
        if self.loader is None:
            if not running:
                raise InputError(
                    "with several ranks, a sampler may repeat rows to even them out. Give Metric "
                    f"the loader, as in loader=val_loader, or {_NO_PADDING}"
                )
            # A loop that was left by `break` still looks innermost, so stay with the one found.
            is_current = self._found in running and not running[-1].end_of_dataloader
            loader = self._found if is_current else running[-1]
            self._found = None if loader.end_of_dataloader else loader
            return loader
        if self._followed is not None:
            return self._followed
        if is_prepared(self.loader):  # one metric may serve for validation and then for a test
            return running[-1] if running and self.loader not in running else self.loader
        if padding_of(self.loader).share is not None:
            return self.loader
        # Accelerate and Lightning iterate over their own copy of the loader that they are given.
        copies = [loader for loader in running if _dataset(loader) is self.loader.dataset]
        if copies:
            return copies[-1]
        return _in_lightning(self.loader) if has_several_ranks() else self.loader

    def _by_last_step(self, length: int, is_last: bool) -> int:
        padding = self._padding
        if padding.batch and length > padding.batch:
            self._is_gathered = True
        if not is_last:
            return 0
        if 0 < length == padding.gathered and (self._is_gathered or length != padding.last):
            self._is_gathered = True  # gather_for_metrics has dropped the padding
            return 0
        if not padding.on_any_rank:
            return 0
        if padding.batch == 1 and padding.last == 1 and not self._is_gathered:
            return length * padding.repeated
        if length not in (0, padding.last):
            raise InputError(
                f"the last batch has {padding.last} rows, but the update has length {length}. "
                + KEEP_THE_BATCH_AXIS
            )
        return padding.repeated

    def _by_counting(self, length: int) -> int:
        padding = self._padding
        if padding.batch == 1 and length != padding.rows:  # the row may have any shape
            return length * padding.repeated if self._ends_the_pass(1) else 0
        if padding.batch and length not in (padding.batch, padding.last, padding.rows):
            raise InputError(
                f"the loader's batches have {padding.batch} rows, but the update has length "
                f"{length}. {KEEP_THE_BATCH_AXIS}. Update once for each batch. {_SET_THE_LOADER}"
            )
        if padding.batch and padding.last != padding.batch:  # the last batch shows by its length
            return padding.repeated if length in (padding.last, padding.rows) else 0
        return padding.repeated if self._ends_the_pass(length) else 0

    def _ends_the_pass(self, length: int) -> bool:
        epoch = getattr(getattr(self._followed, "sampler", self._followed), "epoch", None)
        if self._epoch not in (None, epoch):
            self.rows_left = self._left_without_restarts = None
        self._epoch, rows = epoch, self._padding.rows or 0
        left = self.rows_left or rows
        if length > left:
            raise InputError(
                f"the sampler has {left} rows left, but the update has length {length}. "
                + KEEP_THE_BATCH_AXIS
            )
        self.rows_left = left - length
        self._left_without_restarts = max(0, (self._left_without_restarts or rows) - length)
        if not self.rows_left:
            self._left_without_restarts, self._why_unplaced = None, ""
        elif not self._left_without_restarts and self._padding.repeated:
            self._why_unplaced = (
                "after a reset() in the middle of a pass, Metric cannot tell whether the loader "
                "went on or started again, and so which row is padding. Call set_epoch on the "
                "sampler before each pass and reset() only between passes, or pass loader=False "
                "and mask=padding_mask(...)"
            )
        return not self.rows_left


def _running_in_accelerate() -> list[Any]:
    """The prepared loaders whose pass has begun and not ended, the innermost last."""
    state = sys.modules.get("accelerate.state")
    loaders = state.GradientState().dataloader_references if state else ()
    return [loader for loader in loaders if loader is not None]


def _dataset(prepared: Any) -> Any:
    """The one that Accelerate was given. It wraps a stream in order to divide it."""
    shard = sys.modules["accelerate.data_loader"].IterableDatasetShard
    return prepared.dataset.dataset if isinstance(prepared.dataset, shard) else prepared.dataset


def _in_lightning(loader: Any) -> Any:
    """The copy with a `DistributedSampler` that a running Trainer made. Otherwise the loader."""
    for package in ("lightning.pytorch", "pytorch_lightning"):
        if not (lightning := sys.modules.get(package)):
            continue
        # A module cannot reach the LightningModule that holds it, but the Trainer is its caller.
        if not (call := method_call(package.partition(".")[0], lightning.Trainer)):
            continue
        trainer = call["self"]
        name = _LOADERS_OF_STAGE[trainer.state.stage.value]
        for running in lightning.utilities.CombinedLoader(getattr(trainer, name)).flattened:
            if getattr(running, "dataset", None) is loader.dataset:
                return running
        raise InputError(
            f"the Trainer is not reading the dataset of this loader: set the metric's loader to "
            f"trainer.{name}"
        )
    return loader
