"""Lightning: a callback that logs metrics merged over all ranks."""

import math
import string
from collections.abc import Mapping
from typing import Any

from streameval.accumulators.tasks.base import TaskAccumulator
from streameval.accumulators.wrappers.nested import TASKS
from streameval.errors import InputError, warn
from streameval.extras import needs
from streameval.inputs.arrays import describe
from streameval.inputs.settings import bad_setting, read_flag
from streameval.integrations.callers import frames_of
from streameval.integrations.templates import (
    Keys,
    NamedTemplate,
    Templates,
    judges_outputs,
    read_templates,
)

with needs("lightning"):
    from lightning.pytorch import Callback, LightningModule, Trainer
    from lightning.pytorch.strategies import ModelParallelStrategy
    from lightning.pytorch.utilities import CombinedLoader
    from lightning.pytorch.utilities.data import extract_batch_size

from streameval.integrations.torch.collectives import Group, is_distributed
from streameval.integrations.torch.padding import (
    Padding,
    has_rows,
    padding_of,
)
from streameval.integrations.torch.steps import LoaderPass, Output, arguments_of_step

__all__ = ["MetricsCallback"]

_NAME = "{stage}_{key}"
_RESCUED = "the epoch was resumed from a rescue checkpoint, which could not hold every row"
_RESUMED = "the evaluation was resumed midway, so it covers only part of the rows"


class _TemplateRows:
    """The passes of one template that are under way."""

    def __init__(self, named: NamedTemplate) -> None:
        self.named = named
        self.training = self.new_pass()
        self.evaluation: list[LoaderPass] = []

    def new_pass(self) -> LoaderPass:
        return LoaderPass(self.named.template)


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


def _with_whole_loss(outputs: Any, module: LightningModule) -> Any:
    """Lightning has divided a training step's loss by the number of batches that accumulate."""
    batches = module.trainer.accumulate_grad_batches
    is_divided = batches > 1 and module.automatic_optimization
    if is_divided and isinstance(outputs, Mapping) and outputs.get("loss") is not None:
        return {**outputs, "loss": outputs["loss"] * batches}
    return outputs


def _batch_size(outputs: Any, batch: Any) -> int:
    """The rows that one value, such as a mean loss, stands for."""
    if isinstance(outputs, Mapping) and has_rows(outputs.get("y_true")):
        return len(outputs["y_true"])
    return extract_batch_size(batch)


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

    With a dict of templates, each one's name goes before its keys, and `results` holds dicts. A
    template reads what the step returns under its name, if anything, so `{"loss": se.Mean()}` logs
    `val_loss_mean`. One value for a whole batch is weighted by the batch's size.

    `output` chooses one head of several. It is the key under which the step returns that head's
    scores or its own dict of arguments, or a function from what the step returns to such a dict.
    With `drop_padding=False`, the rows that a sampler repeats are not looked for.
    """

    def __init__(
        self,
        template: Templates,
        keys: Keys = None,
        *,
        prefix: str = "",
        name: str = _NAME,
        on_step: bool = False,
        prog_bar: bool = False,
        output: Output = None,
        drop_padding: bool = True,
    ) -> None:
        self._each = list(map(_TemplateRows, read_templates(template, keys)))
        self._is_dict = isinstance(template, Mapping)
        templates = (own.named.template for own in self._each)
        if on_step and not all(isinstance(one, TaskAccumulator) for one in templates):
            raise bad_setting("on_step", f"on_step needs a template that is a {TASKS}")
        self._prefix, self._name = prefix, _read_name(name)
        self._on_step, self._prog_bar = on_step, prog_bar
        if not (output is None or isinstance(output, str) or callable(output)):
            fault = f"output must be a key or a function, not {describe(output)}"
            raise bad_setting("output", fault)
        self._output, self._drop_padding = output, read_flag("drop_padding", drop_padding)
        self._number = 0  # among the callbacks with the same prefix and name
        self._loaders: list[Any] = []
        self.results: dict[str, Any] = {}

    @property
    def state_key(self) -> str:
        """What tells this callback's rows from another's in a checkpoint."""
        name = "" if self._name == _NAME else self._name
        return f"streameval.MetricsCallback[{self._prefix}{name}]{self._number or ''}"

    def _checkpoint_keys(self, named: NamedTemplate) -> tuple[str, str]:
        """Of a template's rows, and of the flag that some are missing."""
        key = f"{self.state_key}/{named.name}" if named.name else self.state_key
        return key, f"{key}.lacks_rows"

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
        each = (own.named for own in self._each)
        return set().union(*(self._named_values(n, n.template.compute(), "val", "") for n in each))

    def _rows_of(
        self,
        named: NamedTemplate,
        one: LoaderPass,
        outputs: Any,
        batch: Any,
        loaders: list[Any],
        batch_idx: int,
    ) -> dict[str, Any] | None:
        """None if the step takes no part, and empty if it has only padding."""
        if one.first_batch is None:
            one.first_batch = 0 if hasattr(loaders[0], "load_state_dict") else batch_idx
        if not (rows := arguments_of_step(outputs, self._output, named)):
            return None
        if "values" in rows and not has_rows(rows["values"]) and "sample_weight" not in rows:
            rows["sample_weight"] = _batch_size(outputs, batch)
        if one.padding is None:
            one.padding = _known_padding(loaders) if self._drop_padding else Padding()
            one.share = one.padding.share
        return one.without_padding(rows, batch_idx)

    def _named_values(
        self, named: NamedTemplate, result: Any, stage: str, suffix: str
    ) -> dict[str, float]:
        return {
            self._prefix + self._name.format(stage=stage, key=named.logged_as(key)) + suffix: float(
                value
            )
            for key, value in result.to_dict(named.keys).items()
        }

    def _log_step(self, module: LightningModule, own: _TemplateRows, rows: dict[str, Any]) -> None:
        # A batch of only padding logs an empty result, or Lightning would repeat the last values.
        try:
            result = own.training.rows.add_and_compute(rows)
        except InputError as error:
            own.training.rows.refuse(error)
            result = own.named.template.compute()
        logged = self._named_values(own.named, result, "train", "_step")
        module.log_dict(logged, prog_bar=self._prog_bar, on_step=True, on_epoch=False)

    def _keep_result(self, key: str, named: NamedTemplate, result: Any) -> None:
        """None forgets the earlier one."""
        place, key = (
            (self.results.setdefault(key, {}), named.name) if self._is_dict else (self.results, key)
        )
        place[key] = result
        if result is None:
            del place[key]

    def _log(
        self, module: LightningModule, stage: str, named: NamedTemplate, passes: list[LoaderPass]
    ) -> None:
        group = _data_parallel_group(module.trainer)
        for index, one in enumerate(passes):
            total, why_undefined = one.rows.merged(one.share, one.why_undefined, group)
            result = total.compute()
            if stage == "train" and not result.count:
                continue  # the training step does not take part
            suffix = f"/dataloader_idx_{index}" if len(passes) > 1 else ""
            logged = self._named_values(named, result, stage, suffix)
            self._keep_result(stage + suffix, named, None if why_undefined else result)
            if why_undefined:
                whose = f" of {named.name}" if named.name else ""
                warn(f"the {stage} metrics{whose} are undefined: {why_undefined}")
                logged = dict.fromkeys(logged, math.nan)
            elif not result.count:
                head = f" for the output {self._output!r}" if self._output else ""
                has_outputs = judges_outputs(named.template)
                needed = "y_true and y_score" if has_outputs else named.name or "loss"
                warn(f"no {stage} rows were counted: the step must return {needed}{head}")
            # Every rank has the same values, so their maximum is the one reduction that is exact.
            module.log_dict(
                logged, self._prog_bar, sync_dist=True, reduce_fx="max", add_dataloader_idx=False
            )
            _keep_training_at_nan(module.trainer, logged)

    def on_train_batch_end(
        self, trainer: Trainer, pl_module: LightningModule, outputs: Any, batch: Any, batch_idx: int
    ) -> None:
        loaders, outputs = (
            _each_loader(trainer.train_dataloader),
            _with_whole_loss(outputs, pl_module),
        )
        for own in self._each:
            # Not at the epoch's start: whether that hook runs after a resume depends on the
            # checkpoint.
            if batch_idx == 0:
                own.training = own.new_pass()
            rows = self._rows_of(own.named, own.training, outputs, batch, loaders, batch_idx)
            if self._on_step and rows is not None:
                self._log_step(pl_module, own, rows)
            elif rows:
                own.training.rows.add(rows)

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        for own in self._each:
            self._log(pl_module, "train", own.named, [own.training])
            if trainer.is_last_batch:
                own.training = own.new_pass()

    def on_save_checkpoint(
        self, trainer: Trainer, pl_module: LightningModule, checkpoint: dict[str, Any]
    ) -> None:
        # This runs on every rank, but only what rank 0 holds is written.
        if "callbacks" not in checkpoint:
            return
        for own in self._each:
            one, (rows_key, flag_key) = own.training, self._checkpoint_keys(own.named)
            if _is_rescue(trainer):
                lacks_rows = bool(one.why_undefined) or trainer.world_size > 1
                try:
                    one.rows.flush()
                except InputError:  # a bad batch must not cost the model's weights
                    lacks_rows = True
                total = one.rows.with_restored(one.rows.own)
            else:
                group = _data_parallel_group(trainer)
                total, why_undefined = one.rows.merged(one.share, one.why_undefined, group)
                lacks_rows = bool(why_undefined)
            checkpoint[rows_key], checkpoint[flag_key] = total.state_dict(), lacks_rows

    def on_load_checkpoint(
        self, trainer: Trainer, pl_module: LightningModule, checkpoint: dict[str, Any]
    ) -> None:
        for own in self._each:
            own.training = one = own.new_pass()
            rows_key, flag_key = self._checkpoint_keys(own.named)
            if rows_key in checkpoint and trainer.state.fn == "fit":
                one.rows.restored = restored = own.named.template.copy()
                restored.load_state_dict(checkpoint[rows_key])
                one.why_undefined = _RESCUED if checkpoint.get(flag_key) else ""

    def _start(self, loaders: Any, why_undefined: str = "") -> None:
        self._loaders = _each_loader(loaders) if loaders is not None else []
        for own in self._each:
            own.evaluation = [own.new_pass() for _ in self._loaders]
            for one in own.evaluation:
                one.why_undefined = why_undefined

    def on_validation_epoch_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        # A resumed evaluation numbers its batches from 0, but leaves out as many as were done.
        progress = trainer.fit_loop.epoch_loop.val_loop.batch_progress
        is_resumed = trainer.state.fn == "fit" and progress.current.ready
        self._start(trainer.val_dataloaders, _RESUMED if is_resumed else "")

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
        for own in self._each:
            one, loaders = own.evaluation[dataloader_idx], [self._loaders[dataloader_idx]]
            if rows := self._rows_of(own.named, one, outputs, batch, loaders, batch_idx):
                one.rows.add(rows)

    on_test_batch_end = on_validation_batch_end

    def on_validation_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if not trainer.sanity_checking:
            for own in self._each:
                self._log(pl_module, "val", own.named, own.evaluation)
        self._start(None)

    def on_test_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        for own in self._each:
            self._log(pl_module, "test", own.named, own.evaluation)
        self._start(None)
