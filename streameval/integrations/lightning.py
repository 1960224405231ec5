"""Lightning: a callback that logs metrics merged over all ranks."""

import math
import string
import traceback
from collections.abc import Iterable, Mapping
from typing import Any

from streameval.accumulators.base import Accumulator
from streameval.accumulators.tasks.base import TaskAccumulator
from streameval.accumulators.wrappers.nested import TASKS
from streameval.errors import InputError, warn
from streameval.extras import needs
from streameval.inputs.arrays import describe
from streameval.inputs.settings import bad_setting
from streameval.integrations.templates import ARGUMENTS, read_keys, read_template

with needs("lightning"):
    from lightning.pytorch import Callback, LightningModule, Trainer
    from lightning.pytorch.utilities import CombinedLoader
    from torch.utils.data import BatchSampler, DistributedSampler

from streameval.integrations.torch import DeviceBuffer, padding_mask, sync

__all__ = ["MetricsCallback"]

_NAME = "{stage}_{key}"
_FROM_A_STEP = (*ARGUMENTS, "class_axis", "flatten")


class _Pass:
    """One pass over one dataloader, on this rank."""

    def __init__(self, accumulator: Accumulator) -> None:
        self.buffer = DeviceBuffer(accumulator)
        # On resuming, a loader with no state starts over while the batch numbers go on.
        self.first_batch: int | None = None
        self.lacks_rows = False  # those that a rescue checkpoint could not hold

    def rows_of(self, outputs: Any, loader: Any, batch_idx: int) -> dict[str, Any]:
        """The arguments of `update` for a step's rows. Empty if the step has no rows that count."""
        if self.first_batch is None:
            self.first_batch = 0 if hasattr(loader, "load_state_dict") else batch_idx
        if not _takes_part(outputs):
            return {}
        batch = {name: outputs[name] for name in _FROM_A_STEP if name in outputs}
        return _without_padding(batch, loader, batch_idx - self.first_batch)


def _takes_part(outputs: Any) -> bool:
    return isinstance(outputs, Mapping) and "y_true" in outputs


def _each_loader(loaders: Any) -> list[Any]:
    return (loaders if isinstance(loaders, CombinedLoader) else CombinedLoader(loaders)).flattened


def _without_padding(batch: dict[str, Any], loader: Any, number: int) -> dict[str, Any]:
    batcher = getattr(loader, "batch_sampler", None)
    sampler = getattr(batcher or loader, "sampler", None)
    if not isinstance(sampler, DistributedSampler) or not len(sampler):
        return batch
    # Only a rank's last row can be padding.
    if padding_mask(sampler, len(sampler) - 1).all():
        return batch
    if batcher is not None and type(batcher) is not BatchSampler:
        warn("with a custom batch sampler, the sampler's padding cannot be found and is counted")
        return batch
    size = 1 if batcher is None else batcher.batch_size
    rows = len(sampler) - number * size
    if not 0 < rows <= size:
        return batch
    if rows == 1:
        return {}
    if len(batch["y_true"]) != rows:
        raise InputError(
            f"the last batch has {rows} rows, but y_true has length {len(batch['y_true'])}. "
            "To let the sampler's padding be dropped, keep the batch as the first axis"
        )
    return {name: value[:-1] if _has_rows(value) else value for name, value in batch.items()}


def _has_rows(value: Any) -> bool:
    return isinstance(value, list | tuple) or getattr(value, "ndim", 0) > 0


def _is_rescue(trainer: Trainer) -> bool:
    """Whether an exception or SLURM's signal caused this save. Other ranks may then never come."""
    # Lightning sets no flag and calls no hook for the signal. Only the name of its private module
    # on the stack tells, so pyproject.toml caps Lightning's version.
    modules = (frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_stack(None))
    return trainer.interrupted or any(name.endswith(".signal_connector") for name in modules)


def _warn_of_early_stop(trainer: Trainer, logged: Mapping[str, float]) -> None:
    if trainer.state.fn != "fit":
        return
    for stopper in trainer.early_stopping_callbacks:
        if stopper.check_finite and math.isnan(logged.get(stopper.monitor, 0)):
            warn(
                f"{stopper.monitor} is undefined (NaN) in this epoch, and at a NaN EarlyStopping "
                "ends training whatever its patience. Give it check_finite=False, so that a NaN "
                "only counts as no improvement"
            )


def _read_name(name: str) -> str:
    """Without either field, different values would be logged under one name."""
    try:
        fields = {field for _, field, _, _ in string.Formatter().parse(name)} - {None}
    except (TypeError, ValueError):
        fields = set()
    if fields != {"stage", "key"}:
        fault = f"name must have the fields {{stage}} and {{key}} only, not {describe(name)}"
        raise bad_setting("name", fault)
    return name


class MetricsCallback(Callback):
    """Logs the metrics of each training, validation and test epoch, as `val_f1` and so on.

    A step takes part by returning a dict with the arguments of the template's `update`, such as
    `{"loss": loss, "y_true": y, "y_score": logits}`. `keys` are those of `to_dict`. Each is logged
    under `prefix` and `name`, and with `prog_bar` it is shown in the progress bar too. With
    `on_step`, each training batch also logs the values of its own rows on this rank, as
    `train_f1_step`. `results` holds the latest whole result under "train", "val" and "test", each
    followed by "/dataloader_idx_0" and so on if there are several dataloaders.
    """

    def __init__(
        self,
        template: Accumulator,
        keys: Iterable[str] | None = None,
        *,
        prefix: str = "",
        name: str = _NAME,
        on_step: bool = False,
        prog_bar: bool = False,
    ) -> None:
        self._template = read_template(template)
        self._keys = read_keys(self._template, keys)
        if on_step and not isinstance(template, TaskAccumulator):
            raise bad_setting("on_step", f"on_step needs a template that is a {TASKS}")
        self._prefix, self._name = prefix, _read_name(name)
        self._on_step, self._prog_bar = on_step, prog_bar
        self._training = self._new_pass()
        self._evaluation: list[_Pass] = []
        self._loaders: list[Any] = []
        self.results: dict[str, Any] = {}

    @property
    def state_key(self) -> str:
        """What tells this callback's rows from another's in a checkpoint."""
        name = "" if self._name == _NAME else self._name
        return f"streameval.MetricsCallback[{self._prefix}{name}]"

    @property
    def _lacks_rows_key(self) -> str:
        return f"{self.state_key}.lacks_rows"

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        callbacks = trainer.callbacks  # type: ignore[attr-defined]
        if sum(callback.state_key == self.state_key for callback in callbacks) > 1:
            warn(
                "two MetricsCallbacks have the same names, so one overwrites the other in the log "
                "and in checkpoints. Give each its own prefix"
            )

    def _new_pass(self) -> _Pass:
        return _Pass(self._template.copy())

    def _named_values(self, result: Any, stage: str, suffix: str) -> dict[str, float]:
        return {
            self._prefix + self._name.format(stage=stage, key=key) + suffix: float(value)
            for key, value in result.to_dict(self._keys).items()
        }

    def _log_step(self, module: LightningModule, rows: dict[str, Any]) -> None:
        # A batch of only padding logs an empty result, or Lightning would repeat the last values.
        total: Any = self._training.buffer.flush()
        result = total(**rows) if rows else self._template.compute()
        named = self._named_values(result, "train", "_step")
        module.log_dict(named, prog_bar=self._prog_bar, on_step=True, on_epoch=False)

    def _log(self, module: LightningModule, stage: str, passes: list[_Pass]) -> None:
        for index, one in enumerate(passes):
            result = sync(one.buffer.flush()).compute()
            if stage == "train" and not result.count:
                continue  # the training step does not take part
            if not result.count:
                warn(f"no {stage} rows were counted: the step must return y_true and y_score")
            if one.lacks_rows:
                warn(
                    "this epoch was resumed from a rescue checkpoint, which could not hold every "
                    "row, so its training metrics cover only part of the rows"
                )
            suffix = f"/dataloader_idx_{index}" if len(passes) > 1 else ""
            self.results[stage + suffix] = result
            named = self._named_values(result, stage, suffix)
            # Every rank has the same values, so their maximum is the one reduction that is exact.
            module.log_dict(
                named, self._prog_bar, sync_dist=True, reduce_fx="max", add_dataloader_idx=False
            )
            _warn_of_early_stop(module.trainer, named)

    def on_train_batch_end(
        self, trainer: Trainer, pl_module: LightningModule, outputs: Any, batch: Any, batch_idx: int
    ) -> None:
        # Not at the epoch's start: whether that hook runs after a resume depends on the checkpoint.
        if batch_idx == 0:
            self._training = self._new_pass()
        loader, *others = _each_loader(trainer.train_dataloader)
        if others and trainer.world_size > 1 and _takes_part(outputs):
            warn("with several training dataloaders, the sampler's padding is counted")
        rows = self._training.rows_of(outputs, None if others else loader, batch_idx)
        if self._on_step and _takes_part(outputs):
            self._log_step(pl_module, rows)
        elif rows:
            self._training.buffer.update(**rows)

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._log(pl_module, "train", [self._training])
        if trainer.is_last_batch:
            self._training = self._new_pass()

    def on_save_checkpoint(
        self, trainer: Trainer, pl_module: LightningModule, checkpoint: dict[str, Any]
    ) -> None:
        # This runs on every rank, but only what rank 0 holds is written.
        if "callbacks" not in checkpoint:
            return
        buffer, lacks_rows = self._training.buffer, self._training.lacks_rows
        if _is_rescue(trainer):
            try:
                buffer.flush()
            except InputError:  # a bad batch must not cost the model's weights
                lacks_rows = True
            total, lacks_rows = buffer.flush(), lacks_rows or trainer.world_size > 1
        else:
            total = sync(buffer.flush())
        checkpoint[self.state_key] = total.state_dict()
        checkpoint[self._lacks_rows_key] = lacks_rows

    def on_load_checkpoint(
        self, trainer: Trainer, pl_module: LightningModule, checkpoint: dict[str, Any]
    ) -> None:
        restored = self._template.copy()
        if self.state_key in checkpoint and trainer.state.fn == "fit":
            restored.load_state_dict(checkpoint[self.state_key])
        self._training = _Pass(restored) if trainer.is_global_zero else self._new_pass()
        self._training.lacks_rows = checkpoint.get(self._lacks_rows_key, False)

    def _start(self, loaders: Any) -> None:
        self._loaders = _each_loader(loaders) if loaders is not None else []
        self._evaluation = [self._new_pass() for _ in self._loaders]

    def on_validation_epoch_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._start(trainer.val_dataloaders)

    def on_test_epoch_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._start(trainer.test_dataloaders)

    def on_validation_batch_end(
        self,
        trainer: Trainer,
        pl_module: LightningModule,
        outputs: Any,
        batch: Any,
        batch_idx: int,
        dataloader_idx: int = 0,
    ) -> None:
        if trainer.sanity_checking:
            return
        one = self._evaluation[dataloader_idx]
        if one.first_batch is None and batch_idx:
            warn("this evaluation was resumed midway, so its metrics cover only part of the rows")
        if rows := one.rows_of(outputs, self._loaders[dataloader_idx], batch_idx):
            one.buffer.update(**rows)

    on_test_batch_end = on_validation_batch_end

    def on_validation_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if not trainer.sanity_checking:
            self._log(pl_module, "val", self._evaluation)
        self._start(None)

    def on_test_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._log(pl_module, "test", self._evaluation)
        self._start(None)
