"""Lightning: a callback that logs metrics merged over all ranks."""

import math
import string
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from streameval.accumulators.base import Accumulator
from streameval.accumulators.tasks.base import TaskAccumulator
from streameval.accumulators.wrappers.nested import TASKS
from streameval.errors import InputError, warn
from streameval.extras import needs
from streameval.inputs.arrays import describe
from streameval.inputs.settings import bad_setting, read_flag
from streameval.integrations.callers import frames_of
from streameval.integrations.templates import ARGUMENTS, read_keys, read_template

with needs("lightning"):
    from lightning.pytorch import Callback, LightningModule, Trainer
    from lightning.pytorch.strategies import ModelParallelStrategy
    from lightning.pytorch.utilities import CombinedLoader

from streameval.integrations.torch.collectives import Group, is_distributed
from streameval.integrations.torch.padding import (
    KEEP_THE_BATCH_AXIS,
    Padding,
    batch_length,
    padding_of,
    without_last,
)
from streameval.integrations.torch.rows import RankRows

__all__ = ["MetricsCallback"]

_NAME = "{stage}_{key}"
_FROM_A_STEP = (*ARGUMENTS, "class_axis", "flatten")
_RESCUED = "the epoch was resumed from a rescue checkpoint, which could not hold every row"
_RESUMED = "the evaluation was resumed midway, so it covers only part of the rows"


class _Pass:
    """One pass over one dataloader, on this rank."""

    def __init__(self, template: Accumulator) -> None:
        self.rows = RankRows(template)
        self.padding: Padding | None = None  # looked up for the first rows
        self.share: int | None = None
        # On resuming, a loader with no state starts over while the batch numbers go on.
        self.first_batch: int | None = None
        self.why_undefined = ""

    def without_padding(self, batch: dict[str, Any], batch_idx: int) -> dict[str, Any]:
        """The arguments of `update` for a step's rows. Empty if the step has no rows that count."""
        padding = self.padding
        if padding is None or padding.batch is None or padding.rows is None:
            return batch
        length, number = batch_length(batch["y_true"]), batch_idx - (self.first_batch or 0)
        if length > padding.batch:  # the step may have gathered the rows of all ranks
            self.share = None
        if not padding.repeated or number != (padding.rows - 1) // padding.batch:
            return batch
        if padding.last == padding.repeated:
            return {}
        if length != padding.last:
            fault = f"the last batch has {padding.last} rows, but y_true has length {length}"
            self.rows.refuse(InputError(f"{fault}. {KEEP_THE_BATCH_AXIS}"))
            return {}
        return without_last(batch, padding.repeated)


def _each_loader(loaders: Any) -> list[Any]:
    return (loaders if isinstance(loaders, CombinedLoader) else CombinedLoader(loaders)).flattened


def _known_padding(loaders: list[Any]) -> Padding:
    """Of the loaders that make up a step's batch."""
    first, *others = map(padding_of, loaders)
    why = first.why_unknown
    if others and any(one.on_any_rank or one.why_unknown for one in (first, *others)):
        why = "a step has batches of several dataloaders"
    if why:
        raise InputError(
            f"the rows that the sampler repeats cannot be found, since {why}. Give the sampler "
            "drop_last=True, or pass drop_padding=False to count every row that a step returns"
        )
    return Padding(first.share) if others else first


def _data_parallel_group(trainer: Trainer) -> Group:
    """The ranks that see different rows. None stands for all ranks."""
    if trainer.world_size > 1 and not is_distributed():
        raise InputError("the ranks can only be merged by a strategy that uses torch.distributed")
    if isinstance(trainer.strategy, ModelParallelStrategy):
        return trainer.strategy.device_mesh["data_parallel"].get_group()
    return None


def _of_head(outputs: Any, output: str | Callable[[Any], Any] | None) -> dict[str, Any]:
    """The arguments of `update` in what a step returned. Empty if the step takes no part."""
    if callable(output):
        outputs = output(outputs)
    elif output is not None:
        if not isinstance(outputs, Mapping) or output not in outputs:
            return {}
        head = outputs[output]
        head = head if isinstance(head, Mapping) else {"y_score": head}
        shared = {name: outputs[name] for name in outputs if name not in ("y_score", "y_pred")}
        outputs = head if "y_true" in head else {**shared, **head}
    if not isinstance(outputs, Mapping) or "y_true" not in outputs:
        return {}
    return {name: outputs[name] for name in _FROM_A_STEP if name in outputs}


def _is_rescue(trainer: Trainer) -> bool:
    """Whether an exception or SLURM's signal caused this save. Other ranks may then never come."""
    # Lightning sets no flag and calls no hook for the signal. Only the name of its private module
    # on the stack tells, so pyproject.toml caps Lightning's version.
    modules = (frame.f_globals["__name__"] for frame in frames_of("lightning"))
    return trainer.interrupted or any(name.endswith(".signal_connector") for name in modules)


def _keep_training_at_nan(trainer: Trainer, logged: Mapping[str, float]) -> None:
    """`EarlyStopping` takes a NaN for a diverged model. Here it only means no improvement."""
    for stopper in trainer.early_stopping_callbacks:
        if trainer.state.fn == "fit" and math.isnan(logged.get(stopper.monitor, 0)):
            stopper.check_finite = False
            # Any number would be a first best, so the first epoch never uses up patience.
            if trainer.current_epoch == 0 and not stopper.best_score.isfinite():
                stopper.wait_count = -1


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

    `output` chooses one head of several. It is the key under which the step returns that head's
    scores or its own dict of arguments, or a function from what the step returns to such a dict.
    With `drop_padding=False`, the rows that a sampler repeats are not looked for.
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
        output: str | Callable[[Any], Any] | None = None,
        drop_padding: bool = True,
    ) -> None:
        self._template = read_template(template)
        self._keys = read_keys(self._template, keys)
        if on_step and not isinstance(template, TaskAccumulator):
            raise bad_setting("on_step", f"on_step needs a template that is a {TASKS}")
        self._prefix, self._name = prefix, _read_name(name)
        self._on_step, self._prog_bar = on_step, prog_bar
        if not (output is None or isinstance(output, str) or callable(output)):
            fault = f"output must be a key or a function, not {describe(output)}"
            raise bad_setting("output", fault)
        self._output, self._drop_padding = output, read_flag("drop_padding", drop_padding)
        self._number = 0  # among the callbacks with the same prefix and name
        self._training = self._new_pass()
        self._evaluation: list[_Pass] = []
        self._loaders: list[Any] = []
        self.results: dict[str, Any] = {}

    @property
    def state_key(self) -> str:
        """What tells this callback's rows from another's in a checkpoint."""
        name = "" if self._name == _NAME else self._name
        return f"streameval.MetricsCallback[{self._prefix}{name}]{self._number or ''}"

    @property
    def _lacks_rows_key(self) -> str:
        return f"{self.state_key}.lacks_rows"

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        self._number = 0
        for other in trainer.callbacks:  # type: ignore[attr-defined]
            if other is self:
                break
            if not isinstance(other, MetricsCallback):
                continue
            if names := sorted(self._names() & other._names()):  # noqa: SLF001
                raise InputError(f"two MetricsCallbacks log {names[0]}: give each its own prefix")
            self._number += other.state_key == self.state_key

    def _names(self) -> set[str]:
        return set(self._named_values(self._template.compute(), "val", ""))

    def _new_pass(self) -> _Pass:
        return _Pass(self._template)

    def _rows_of(
        self, one: _Pass, outputs: Any, loaders: list[Any], batch_idx: int
    ) -> dict[str, Any] | None:
        """None if the step takes no part, and empty if it has only padding."""
        if one.first_batch is None:
            one.first_batch = 0 if hasattr(loaders[0], "load_state_dict") else batch_idx
        if not (batch := _of_head(outputs, self._output)):
            return None
        if one.padding is None:
            one.padding = _known_padding(loaders) if self._drop_padding else Padding()
            one.share = one.padding.share
        return one.without_padding(batch, batch_idx)

    def _named_values(self, result: Any, stage: str, suffix: str) -> dict[str, float]:
        return {
            self._prefix + self._name.format(stage=stage, key=key) + suffix: float(value)
            for key, value in result.to_dict(self._keys).items()
        }

    def _log_step(self, module: LightningModule, rows: dict[str, Any]) -> None:
        # A batch of only padding logs an empty result, or Lightning would repeat the last values.
        try:
            result = self._training.rows.add_and_compute(rows)
        except InputError as error:
            self._training.rows.refuse(error)
            result = self._template.compute()
        named = self._named_values(result, "train", "_step")
        module.log_dict(named, prog_bar=self._prog_bar, on_step=True, on_epoch=False)

    def _log(self, module: LightningModule, stage: str, passes: list[_Pass]) -> None:
        group = _data_parallel_group(module.trainer)
        for index, one in enumerate(passes):
            total, why_undefined = one.rows.merged(one.share, one.why_undefined, group)
            result = total.compute()
            if stage == "train" and not result.count:
                continue  # the training step does not take part
            suffix = f"/dataloader_idx_{index}" if len(passes) > 1 else ""
            named = self._named_values(result, stage, suffix)
            self.results[stage + suffix] = result
            if why_undefined:
                warn(f"the {stage} metrics are undefined: {why_undefined}")
                named = dict.fromkeys(named, math.nan)
                del self.results[stage + suffix]
            elif not result.count:
                head = f" for the output {self._output!r}" if self._output else ""
                warn(f"no {stage} rows were counted: the step must return y_true and y_score{head}")
            # Every rank has the same values, so their maximum is the one reduction that is exact.
            module.log_dict(
                named, self._prog_bar, sync_dist=True, reduce_fx="max", add_dataloader_idx=False
            )
            _keep_training_at_nan(module.trainer, named)

    def on_train_batch_end(
        self, trainer: Trainer, pl_module: LightningModule, outputs: Any, batch: Any, batch_idx: int
    ) -> None:
        # Not at the epoch's start: whether that hook runs after a resume depends on the checkpoint.
        if batch_idx == 0:
            self._training = self._new_pass()
        loaders = _each_loader(trainer.train_dataloader)
        rows = self._rows_of(self._training, outputs, loaders, batch_idx)
        if self._on_step and rows is not None:
            self._log_step(pl_module, rows)
        elif rows:
            self._training.rows.add(rows)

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
        one = self._training
        lacks_rows = bool(one.why_undefined)
        if _is_rescue(trainer):
            try:
                one.rows.flush()
            except InputError:  # a bad batch must not cost the model's weights
                lacks_rows = True
            total = one.rows.with_restored(one.rows.own)
            lacks_rows = lacks_rows or trainer.world_size > 1
        else:
            total, _ = one.rows.merged(one.share, "", _data_parallel_group(trainer))
        checkpoint[self.state_key] = total.state_dict()
        checkpoint[self._lacks_rows_key] = lacks_rows

    def on_load_checkpoint(
        self, trainer: Trainer, pl_module: LightningModule, checkpoint: dict[str, Any]
    ) -> None:
        self._training = one = self._new_pass()
        if self.state_key in checkpoint and trainer.state.fn == "fit":
            one.rows.restored = self._template.copy()
            one.rows.restored.load_state_dict(checkpoint[self.state_key])
            one.why_undefined = _RESCUED if checkpoint.get(self._lacks_rows_key) else ""

    def _start(self, loaders: Any) -> None:
        self._loaders = _each_loader(loaders) if loaders is not None else []
        self._evaluation = [self._new_pass() for _ in self._loaders]

    def on_validation_epoch_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._start(trainer.val_dataloaders)
        # A resumed evaluation numbers its batches from 0, but leaves out as many as were done.
        progress = trainer.fit_loop.epoch_loop.val_loop.batch_progress
        if trainer.state.fn == "fit" and progress.current.ready:
            for one in self._evaluation:
                one.why_undefined = _RESUMED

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
        if rows := self._rows_of(one, outputs, [self._loaders[dataloader_idx]], batch_idx):
            one.rows.add(rows)

    on_test_batch_end = on_validation_batch_end

    def on_validation_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if not trainer.sanity_checking:
            self._log(pl_module, "val", self._evaluation)
        self._start(None)

    def on_test_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._log(pl_module, "test", self._evaluation)
        self._start(None)
