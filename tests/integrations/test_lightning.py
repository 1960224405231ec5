import pytest

lightning = pytest.importorskip("lightning")

import os
import runpy
import signal
import time
from contextlib import nullcontext
from unittest import mock

import numpy as np
import torch
from digits import datasets, tiny_model
from lightning.pytorch.callbacks import (
    Checkpoint,
    EarlyStopping,
    ModelCheckpoint,
    OnExceptionCheckpoint,
)
from lightning.pytorch.plugins.environments import LightningEnvironment, SLURMEnvironment
from lightning.pytorch.strategies import DDPStrategy, ModelParallelStrategy
from task_columns import EVERY, LOSSES, ROWS, all_at_once, rows_of
from torch.utils.data import BatchSampler, DataLoader, DistributedSampler, TensorDataset

import streameval as se
from streameval.integrations.lightning import MetricsCallback
from streameval.integrations.torch import Metric

pytestmark = pytest.mark.filterwarnings(
    "ignore::lightning.fabric.utilities.warnings.PossibleUserWarning"
)

PIXELS, LABELS = datasets()[1].tensors
LOGITS = tiny_model()(PIXELS).detach()


def template():
    return se.Multiclass(10, from_logits=True)


def rows(count):
    return TensorDataset(LOGITS[:count], LABELS[:count])


def expected(indices):
    total = template()
    total.update(LABELS[indices], LOGITS[indices])
    return total.compute().to_dict()


class Fixed(lightning.LightningModule):
    """Its logits are its input, so that the right answer does not depend on the training."""

    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.zeros(1))

    def training_step(self, batch, batch_idx):
        return {"loss": self.weight.sum(), "y_true": batch[1], "y_score": batch[0]}

    def validation_step(self, batch, batch_idx, dataloader_idx=0):
        return {"y_true": batch[1], "y_score": batch[0]}

    test_step = validation_step

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0.1)


class Resumable(DataLoader):
    """Takes up an epoch where its checkpoint left it."""

    served = skip = 0

    def __iter__(self):
        skip, self.skip, self.served = self.skip, 0, 0
        for batch in super().__iter__():
            self.served += 1
            if self.served > skip:
                yield batch

    def state_dict(self):
        return {"served": self.served % len(self)}

    def load_state_dict(self, state):
        self.skip = state["served"]


def trainer(*callbacks, ranks=1, **options):
    if ranks > 1 and "strategy" not in options:
        options["strategy"] = DDPStrategy(
            cluster_environment=LightningEnvironment(), process_group_backend="gloo"
        )
    return lightning.Trainer(
        accelerator="cpu",
        devices=ranks,
        callbacks=list(callbacks),
        logger=False,
        enable_progress_bar=False,
        enable_model_summary=False,
        enable_checkpointing=any(isinstance(callback, Checkpoint) for callback in callbacks),
        **options,
    )


def monitoring(rank, folder, ranks=2):
    metrics = MetricsCallback(template())
    key = "val_macro_f1/dataloader_idx_1"
    best = ModelCheckpoint(folder, monitor=key, mode="max")
    stop = EarlyStopping("train_accuracy", mode="max", patience=1, check_on_train_epoch_end=True)
    run = trainer(stop, best, metrics, ranks=ranks, max_epochs=9, num_sanity_val_steps=2)
    # With two ranks, the padding is once the end of a batch and once a whole batch.
    run.fit(
        Fixed(),
        DataLoader(rows(597), 64, shuffle=True),
        [DataLoader(rows(n), 25) for n in (333, 101)],
    )

    assert run.current_epoch == 2
    assert best.best_model_score == pytest.approx(expected(slice(101))["macro_f1"])
    assert {name: result.to_dict() for name, result in metrics.results.items()} == {
        "train": expected(slice(597)),
        "val/dataloader_idx_0": expected(slice(333)),
        "val/dataloader_idx_1": expected(slice(101)),
    }
    (logged,) = run.test(Fixed(), DataLoader(rows(1), 8), verbose=False)
    assert logged["test_count"] == 1  # so one of two ranks has only padding


def resuming(rank, folder, ranks=2):
    def loader(kind):
        return kind(
            rows(597), 64, sampler=DistributedSampler(rows(597), ranks, rank, shuffle=False)
        )

    def resume(kind, step, epochs):
        metrics = MetricsCallback(template())
        path = folder / kind.__name__ / f"step={step}.ckpt"
        trainer(metrics, ranks=ranks, max_epochs=epochs).fit(
            Fixed(), loader(kind), ckpt_path=path, weights_only=True
        )
        return metrics.results["train"].to_dict()

    for kind in (Resumable, DataLoader):
        saver = ModelCheckpoint(
            folder / kind.__name__, "{step}", every_n_train_steps=1, save_top_k=-1
        )
        trainer(MetricsCallback(template()), saver, ranks=ranks, max_epochs=2).fit(
            Fixed(), loader(kind)
        )
    other = MetricsCallback(se.Multiclass(10, from_logits=False))  # only training is resumed
    trainer(other, ranks=ranks).validate(
        Fixed(), loader(DataLoader), folder / "Resumable/step=2.ckpt", verbose=False
    )
    assert other.results["val"].count == 597
    steps = len(loader(DataLoader))
    for step, epochs in [(2, 1), (2, 2), (steps, 2), (steps + 3, 2)]:
        assert resume(Resumable, step, epochs) == expected(slice(597)), (step, epochs)
    # Lightning starts a plain loader over. The metrics are those of the rows that it trained on.
    assert resume(DataLoader, 2, 1) == expected(
        [*range(2 * 64 * ranks), *range((steps - 2) * 64 * ranks)]
    )


class Struck(Fixed):
    """Meets trouble in its third step. Rank 1 is stuck there until rank 0 has written `path`."""

    def __init__(self, trouble, path):
        super().__init__()
        self.trouble, self.path = trouble, path

    def training_step(self, batch, batch_idx):
        if batch_idx == 2:
            deadline = time.monotonic() + 30
            while self.global_rank and not self.path.exists():
                assert time.monotonic() < deadline, "the checkpoint waited for this rank"
                time.sleep(0.01)
            self.trouble(self.trainer)
        return super().training_step(batch, batch_idx)


def crash(trainer):
    raise MemoryError


def slurm_signal(trainer):
    with (
        mock.patch("lightning.pytorch.trainer.connectors.signal_connector.call", return_value=0),
        mock.patch.dict(os.environ, SLURM_JOB_ID="1"),
    ):
        trainer._signal_connector._slurm_sigusr_handler_fn(0, None)


def rescuing(rank, folder, ranks=2):
    def loader():
        sampler = DistributedSampler(rows(400), ranks, rank, shuffle=False)
        return DataLoader(rows(400), 50, sampler=sampler)

    def check_resumed(path, *callbacks):
        """One rank's checkpoint cannot hold the rows of two."""
        metrics = MetricsCallback(template())
        run = trainer(metrics, *callbacks, ranks=ranks, max_epochs=1)
        with pytest.warns(se.StreamevalWarning, match="rescue") if ranks > 1 else nullcontext():
            run.fit(Fixed(), loader(), ckpt_path=path, weights_only=True)
        if ranks > 1:
            assert run.callback_metrics["train_accuracy"].isnan() and not metrics.results
        else:
            assert metrics.results["train"].count == run.global_step * 50

    rescue = OnExceptionCheckpoint(folder)
    path = folder / "on_exception.ckpt"
    with pytest.raises(MemoryError):
        trainer(MetricsCallback(template()), rescue, ranks=ranks, max_epochs=1).fit(
            Struck(crash, path), loader()
        )
    saver = ModelCheckpoint(folder / "later", "{step}", every_n_train_steps=1, save_top_k=-1)
    check_resumed(path, saver)
    check_resumed(folder / "later/step=3.ckpt")
    metrics = MetricsCallback(template())
    with pytest.warns(se.StreamevalWarning, match="rescue") if ranks > 1 else nullcontext():
        trainer(metrics, ranks=ranks, max_epochs=2).fit(Fixed(), loader(), ckpt_path=path)
    assert metrics.results["train"].count == 400

    path = folder / "slurm/hpc_ckpt_1.ckpt"
    trainer(
        MetricsCallback(template()), ranks=ranks, max_epochs=1, default_root_dir=path.parent
    ).fit(Struck(slurm_signal, path), loader())
    check_resumed(path)


class Watcher(lightning.Callback):
    """Notes what the loggers are given at each training step, and the collectives so far."""

    def __init__(self, collectives):
        self.collectives, self.steps, self.calls = collectives, [], []

    def on_train_batch_end(self, trainer, *_):
        self.steps.append({name: float(value) for name, value in trainer.logged_metrics.items()})
        self.calls.append(sum(spy.call_count for spy in self.collectives))


def stepping(rank, folder, ranks=2):
    # With two ranks, the padding is once the end of a batch and once a whole batch.
    for count in (45, 41):
        keys = ["count", "macro_f1"]
        metrics = MetricsCallback(template(), keys, name="{key}/{stage}", on_step=True)
        sampler = DistributedSampler(rows(count), ranks, rank, shuffle=False)
        with (
            mock.patch("torch.distributed.all_gather", wraps=torch.distributed.all_gather) as one,
            mock.patch("torch.distributed.all_reduce", wraps=torch.distributed.all_reduce) as other,
        ):
            watcher = Watcher([one, other])
            run = trainer(metrics, watcher, ranks=ranks, max_epochs=1)
            run.fit(Fixed(), DataLoader(rows(count), 10, sampler=sampler))

        own = torch.arange(rank, count, ranks)
        batches = [own[start : start + 10] for start in range(0, len(sampler), 10)]
        for key in keys:
            logged = [step[f"{key}/train_step"] for step in watcher.steps]
            np.testing.assert_allclose(logged, [expected(batch)[key] for batch in batches], 1e-6)
        assert watcher.calls[0] == watcher.calls[-1]
        assert one.called == (ranks > 1)  # at the epoch's end
        assert metrics.results["train"].to_dict() == expected(slice(count))
        assert run.callback_metrics["count/train"] == count


class WithMetrics(Fixed):
    """As it would be written for torchmetrics."""

    def __init__(self, training, held_out):
        super().__init__()
        self.train_metric = Metric(template(), loader=training, prefix="train_")
        self.val_metric = Metric(template(), loader=held_out)
        self.epochs = []

    def training_step(self, batch, batch_idx):
        self.train_metric(batch[1], batch[0])
        return self.weight.sum()

    def on_train_epoch_end(self):
        self.log_dict(self.train_metric.compute())
        self.train_metric.reset()

    def validation_step(self, batch, batch_idx):
        self.val_metric.update(batch[1], batch[0])

    def on_validation_epoch_end(self):
        self.epochs.append(self.val_metric.compute())
        self.val_metric.reset()


def metric_in_a_module(rank, folder, ranks=2):
    training, held_out = DataLoader(rows(75), 16, shuffle=True), DataLoader(rows(101), 17)
    module, run = WithMetrics(training, held_out), trainer(ranks=ranks, max_epochs=2)
    run.fit(module, training, held_out)
    assert module.epochs[1:] == [expected(slice(101))] * 2  # after the sanity check
    assert run.callback_metrics["train_count"] == 75
    assert list(module.state_dict()) == ["weight"]

    module.on_validation_start = lambda: setattr(module.val_metric, "loader", run.val_dataloaders)
    run.validate(module, DataLoader(rows(1), 8), verbose=False)
    assert module.epochs[-1]["count"] == 1  # so one of two ranks has only padding
    if ranks > 1:
        for loader, message in [(None, "loader=False"), (training, "trainer.val_dataloaders")]:
            with pytest.raises(se.InputError, match=message):
                trainer(ranks=2).validate(WithMetrics(None, loader), held_out, verbose=False)


def replicas_count_once(rank):
    class Replicated(Fixed):
        def configure_model(self):
            pass

        def validation_step(self, batch, batch_idx):
            # The replicas of a real model may differ a little.
            return {"y_true": batch[1], "y_score": batch[0] * (1 + 1e-3 * rank)}

    for sizes in [(1, 2), (2, 1)]:
        metrics = MetricsCallback(template())
        options = {"strategy": ModelParallelStrategy(*sizes), "plugins": LightningEnvironment()}
        trainer(metrics, ranks=2, **options).validate(
            Replicated(), DataLoader(rows(101), 25), verbose=False
        )
        assert metrics.results["val"].count == 101

    run = trainer(metrics, ranks=2, use_distributed_sampler=False)
    run.validate(Fixed(), DataLoader(rows(101), 25), verbose=False)
    assert metrics.results["val"].to_dict() == expected(slice(101))


def refusing(rank):
    logits = LOGITS[:40].clone()
    logits[1] = torch.nan  # a row of rank 1
    for on_step in (False, True):
        run = trainer(MetricsCallback(template(), on_step=on_step), ranks=2, max_epochs=1)
        with pytest.raises(se.InputError, match="y_score at position"):
            run.fit(Fixed(), DataLoader(TensorDataset(logits, LABELS[:40]), 10))

    class Flattening(Fixed):
        def validation_step(self, batch, batch_idx):
            return {"y_true": batch[1].repeat(3), "y_score": batch[0].repeat(3, 1)}

    with pytest.raises(se.InputError, match="keep the batch as the first axis"):
        trainer(MetricsCallback(template()), ranks=2).validate(Flattening(), DataLoader(rows(7), 4))

    class Reversed(BatchSampler):
        def __iter__(self):
            return reversed(list(super().__iter__()))

    class OnFirstLoader(Fixed):
        def training_step(self, batch, batch_idx):
            return super().training_step(batch[0], batch_idx)

    def custom(count):
        sampler = DistributedSampler(rows(count), 2, rank)
        return DataLoader(rows(count), batch_sampler=Reversed(sampler, 2, False))

    def count(module, loaders, **settings):
        metrics = MetricsCallback(template(), **settings)
        options = {"use_distributed_sampler": isinstance(loaders, list), "max_epochs": 1}
        trainer(metrics, ranks=2, **options).fit(module(), loaders)
        return metrics.results["train"].count

    for module, loaders in [
        (Fixed, custom),
        (OnFirstLoader, lambda n: [DataLoader(rows(n), 2)] * 2),
    ]:
        assert count(module, loaders(8)) == count(module, loaders(7), drop_padding=False) == 8
        with pytest.raises(se.InputError, match="drop_padding=False"):
            count(module, loaders(7))


class ManyTasks(Fixed):
    def validation_step(self, batch, batch_idx):
        tasks = EVERY.items()
        heads = {
            name: rows_of(columns, batch.tolist(), torch.tensor) for name, (_, columns) in tasks
        }
        losses = heads.pop("mean")["values"]
        labelled = {"y_true": LABELS[batch], "y_score": LOGITS[batch], "group": batch % 2}
        return {"loss": losses.mean() + 0 * self.weight.sum(), "mean": losses, **labelled, **heads}

    training_step = validation_step


def several_templates(rank, folder, ranks=2):
    tasks = EVERY
    templates = {"": template(), "half": se.Grouped(template()), "loss": se.Mean()}
    metrics = MetricsCallback(templates | {name: empty for name, (empty, _) in tasks.items()})
    run = trainer(metrics, ranks=ranks, max_epochs=1, accumulate_grad_batches=3)
    loader = DataLoader(range(ROWS), 4)
    # Only the first rank has a repeated row, but every rank is told.
    with (
        pytest.warns(se.StreamevalWarning, match="a value for each row")
        if ranks > 1
        else nullcontext()
    ):
        run.fit(ManyTasks(), loader, loader)
    for stage in "train", "val":
        results, logged = metrics.results[stage], run.callback_metrics
        for name, task in tasks.items():
            assert results[name].to_dict() == all_at_once(*task).compute().to_dict()
        assert logged[f"{stage}_macro_f1"] == pytest.approx(expected(slice(ROWS))["macro_f1"])
        assert logged[f"{stage}_half_pooled_macro_f1"] == logged[f"{stage}_macro_f1"]
        loss = LOSSES.mean() if ranks == 1 else np.nan
        assert float(logged[f"{stage}_loss_mean"]) == pytest.approx(loss, nan_ok=True)


def test_keys_go_to_the_templates_that_read_them(tmp_path):
    def logged(keys, templates, **options):
        run = trainer(MetricsCallback(templates, keys, **options), max_epochs=1)
        run.fit(ManyTasks(), DataLoader(range(ROWS), 8))
        return set(run.callback_metrics)

    both = {"digit": template(), "loss": se.Mean()}
    assert logged(["macro_f1", "mean"], both) == {"train_digit_macro_f1", "train_loss_mean"}
    assert logged({"digit": "count", "loss": ["max"]}, both) == {
        "train_digit_count",
        "train_loss_max",
    }
    assert logged("mean", se.Mean(), on_step=True) == {"train_mean", "train_mean_step"}
    for keys, message in (["mean", "ndcg"], "ndcg"), ({"digits": "count"}, "no template has"):
        with pytest.raises(se.InputError, match=message):
            MetricsCallback(both, keys)


def test_each_template_has_its_own_rows_in_a_checkpoint(tmp_path):
    def fit(**options):
        metrics = MetricsCallback({"": template(), "loss": se.Mean()})
        saver = ModelCheckpoint(tmp_path, "{step}", every_n_train_steps=2, save_top_k=-1)
        trainer(metrics, saver, max_epochs=1).fit(ManyTasks(), Resumable(range(ROWS), 4), **options)
        return {name: result.to_dict() for name, result in metrics.results["train"].items()}

    assert fit() == fit(ckpt_path=tmp_path / "step=2.ckpt")


def all_scenarios(rank, folder):
    several_templates(rank, folder)
    metric_in_a_module(rank, folder)
    replicas_count_once(rank)
    refusing(rank)
    stepping(rank, folder)
    monitoring(rank, folder)
    resuming(rank, folder)
    rescuing(rank, folder)


@pytest.mark.parametrize(
    "scenario", [metric_in_a_module, monitoring, stepping, resuming, rescuing, several_templates]
)
def test_one_process(scenario, tmp_path):
    scenario(0, tmp_path, ranks=1)


def test_two_ranks(on_two_ranks):
    on_two_ranks(all_scenarios)


def fit_until_an_exception(folder, loader):
    path = folder / "on_exception.ckpt"
    with pytest.raises(MemoryError):
        trainer(MetricsCallback(template()), OnExceptionCheckpoint(folder), max_epochs=1).fit(
            Struck(crash, path), loader
        )
    return path


def fit_until_slurm_requeues(folder, loader):
    """With the real signal. This fails if Lightning moves its handler, which is found by name."""

    def requeue(_):
        signal.raise_signal(signal.SIGUSR1)
        raise MemoryError  # in place of SLURM ending the job

    scontrol, path = folder / "scontrol", folder / "hpc_ckpt_1.ckpt"
    scontrol.write_text("#!/bin/sh\n")
    scontrol.chmod(0o755)
    with mock.patch.dict(os.environ, SLURM_JOB_ID="1", PATH=str(folder)):
        options = {"plugins": SLURMEnvironment(), "default_root_dir": folder, "max_epochs": 1}
        with pytest.raises(MemoryError):
            trainer(MetricsCallback(template()), **options).fit(Struck(requeue, path), loader)
    return path


@pytest.mark.parametrize("fit", [fit_until_an_exception, fit_until_slurm_requeues])
def test_a_bad_batch_does_not_prevent_a_rescue(fit, tmp_path):
    logits = LOGITS[:40].clone()
    logits[0] = torch.nan
    path = fit(tmp_path, DataLoader(TensorDataset(logits, LABELS[:40]), 10))
    metrics = MetricsCallback(template())
    run = trainer(metrics, max_epochs=1)
    with pytest.warns(se.StreamevalWarning, match="undefined.*could not hold every row"):
        run.fit(Fixed(), DataLoader(rows(40), 10), ckpt_path=path)
    assert run.callback_metrics["train_accuracy"].isnan() and not metrics.results


def test_an_evaluation_that_is_resumed_midway_is_undefined(tmp_path):
    class Saving(Fixed):
        def validation_step(self, batch, batch_idx):
            if batch_idx == 1 and self.global_step == 2:
                self.trainer.save_checkpoint(tmp_path / "midway.ckpt")
            return super().validation_step(batch, batch_idx)

        def on_validation_end(self):
            counts.append(self.trainer.callback_metrics["val_count"])
            if len(counts) == 1 and self.global_step == 2:
                self.trainer.save_checkpoint(tmp_path / "after.ckpt")

    def fit(**resuming):
        options = {"max_epochs": 1, "num_sanity_val_steps": 0, "val_check_interval": 2}
        run = trainer(MetricsCallback(template()), **options)
        run.fit(Saving(), DataLoader(rows(40), 10), DataLoader(rows(40), 10), **resuming)

    counts = []
    fit()
    with pytest.warns(se.StreamevalWarning, match="undefined.*resumed midway"):
        fit(ckpt_path=tmp_path / "midway.ckpt")
    np.testing.assert_equal(np.array(counts), [40, 40, np.nan, 40])
    counts.clear()
    fit(ckpt_path=tmp_path / "after.ckpt")
    assert counts == [40]


@pytest.mark.parametrize("key", ["val_precision", "train_precision"])
@pytest.mark.parametrize(
    ("defined", "patience", "epochs", "best"),
    [([1, 2], 1, 3, 1), ([0, 3], 3, 4, 0), ([], 2, 3, 0)],
)
def test_an_undefined_value_is_only_no_improvement(key, defined, patience, epochs, best, tmp_path):
    class Learner(Fixed):
        """Its precision is 1 in the `defined` epochs. In the others it predicts no positive."""

        def training_step(self, batch, batch_idx):
            scores = torch.tensor([0.0, self.current_epoch in defined])
            return {"loss": self.weight.sum(), "y_true": [0, 1], "y_score": scores}

        validation_step = training_step

    stop = EarlyStopping(key, mode="max", patience=patience)
    saver = ModelCheckpoint(tmp_path, "{epoch}", monitor=key, mode="max")
    run = trainer(stop, saver, MetricsCallback(se.Binary()), max_epochs=9)
    run.fit(Learner(), DataLoader(rows(1)), DataLoader(rows(1)))
    assert run.current_epoch == epochs
    assert saver.best_model_path.endswith(f"epoch={best}.ckpt")


def test_each_callback_chooses_its_head():
    class Heads(Fixed):
        def validation_step(self, batch, batch_idx):
            return {
                "y_true": [0, 1, 1, 1],
                "y_score": [0.1, 0.9, 0.9, 0.9],
                "scores": torch.tensor([0.1, 0.1, 0.9, 0.9]),
                "labels": torch.tensor([0, 0, 0, 1]),
                "masked": {"y_score": [0.9] * 4, "mask": [True, False, False, False]},
                "whole": {"y_true": [0, 1, 2, 3], "y_pred": [0, 0, 0, 0]},
            }

    callbacks = [
        MetricsCallback(se.Binary(), "accuracy"),
        MetricsCallback(se.Binary(), "accuracy", prefix="1", output="scores"),
        MetricsCallback(se.Confusion(), "accuracy", prefix="2", output="labels"),
        MetricsCallback(se.Binary(), "accuracy", prefix="3", output="masked"),
        MetricsCallback(se.Confusion(), "accuracy", prefix="4", output="whole"),
        MetricsCallback(se.Confusion(), "accuracy", prefix="5", output=lambda step: step["whole"]),
    ]
    (logged,) = trainer(*callbacks).validate(Heads(), DataLoader(rows(4), 4), verbose=False)
    assert [logged[name] for name in sorted(logged)] == [0.75, 0.5, 0, 0.25, 0.25, 1]
    with pytest.warns(se.StreamevalWarning, match="for the output 'absent'"):
        trainer(MetricsCallback(se.Binary(), output="absent")).validate(
            Heads(), DataLoader(rows(1))
        )
    with pytest.raises(se.InputError, match="output must be a key or a function"):
        MetricsCallback(se.Binary(), output=1)


def test_a_step_that_returns_nothing_is_noticed():
    class Silent(Fixed):
        def validation_step(self, batch, batch_idx):
            pass

    with pytest.warns(se.StreamevalWarning, match="must return y_true"):
        trainer(MetricsCallback(template())).validate(Silent(), DataLoader(rows(9)), verbose=False)
    with pytest.raises(se.InputError, match="unknown key"):
        MetricsCallback(template(), ["f_one"])


def test_two_callbacks_keep_their_names_and_checkpoints_apart(tmp_path):
    def callbacks():
        return (
            MetricsCallback(template(), "count", name="{stage}/{key}", on_step=True, prog_bar=True),
            MetricsCallback(se.Multiclass(10, from_logits=True, ignore=0), "count"),
            MetricsCallback(template(), "accuracy"),
        )

    saver = ModelCheckpoint(tmp_path, "{step}", every_n_train_steps=1, save_top_k=-1)
    run = trainer(*callbacks(), saver, max_epochs=1)
    run.fit(Fixed(), Resumable(rows(45), 10), DataLoader(rows(7)))
    assert run.progress_bar_metrics == {"train/count_step": 5, "train/count": 45, "val/count": 7}

    run = trainer(*callbacks(), max_epochs=1)
    run.fit(Fixed(), Resumable(rows(45), 10), ckpt_path=tmp_path / "step=2.ckpt")
    assert run.callback_metrics["train/count"] == 45
    assert run.callback_metrics["train_count"] == (LABELS[:45] != 0).sum() < 45
    assert run.callback_metrics["train_accuracy"] == pytest.approx(expected(slice(45))["accuracy"])


@pytest.mark.parametrize("name", ["val_{key}", "{stage}", "{stage}{key}{epoch}", "{stage", None])
def test_a_name_needs_both_fields(name):
    with pytest.raises(se.InputError, match=r"the fields \{stage\} and \{key\}"):
        MetricsCallback(template(), name=name)


def test_on_step_needs_a_task():
    with pytest.raises(se.InputError, match="on_step needs a template that is a Confusion"):
        MetricsCallback(se.Grouped(template()), on_step=True)


def test_the_tensorboard_example(tmp_path, monkeypatch):
    events = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")
    monkeypatch.chdir(tmp_path)
    runpy.run_module("lightning_tensorboard", run_name="__main__")
    board = events.EventAccumulator("lightning_logs/version_0").Reload()
    for picture in ("val/pr_curves", "val/matrix"):
        assert [image.step for image in board.Images(picture)] == [24, 48]
    assert [scalar.step for scalar in board.Scalars("train/macro_f1_step")] == [9, 19, 29, 39]
    assert len(board.Scalars("val/macro_f1")) == 2


def test_example(run_example):
    assert "597 rows, 10 classes" in run_example("lightning_callback.py")


def test_a_step_can_say_where_the_classes_lie():
    class Segmenter(Fixed):
        def validation_step(self, batch, batch_idx):
            return {"y_true": batch[1], "y_score": batch[0], "class_axis": 1}

    generator = torch.Generator().manual_seed(0)
    logits = torch.randn(3, 3, 3, 3, generator=generator)
    masks = torch.randint(3, (3, 3, 3), generator=generator)
    callback, loader = MetricsCallback(se.Confusion(3)), DataLoader(TensorDataset(logits, masks), 3)
    trainer(callback).validate(Segmenter(), loader)
    assert callback.results["val"].accuracy == (logits.argmax(1) == masks).sum().item() / 27


def test_callbacks_that_would_overwrite_each_other_are_refused():
    with pytest.raises(se.InputError, match="its own prefix"):
        both = trainer(MetricsCallback(template()), MetricsCallback(template()))
        both.validate(Fixed(), DataLoader(rows(8), 8))
