"""Figures and pictures in TensorBoard: python examples/lightning_tensorboard.py"""

import lightning
from digits import datasets
from lightning.pytorch.loggers import TensorBoardLogger
from lightning_callback import Classifier
from torch.utils.data import DataLoader

import streameval as se
from streameval.integrations.lightning import MetricsCallback
from streameval.report import plot


class MetricsWithPictures(MetricsCallback):
    def on_validation_end(self, trainer, module):
        if trainer.is_global_zero and not trainer.sanity_checking:
            result, board = self.results["val"], trainer.logger.experiment
            board.add_figure("val/pr_curves", plot(result.macro).figure, trainer.global_step)
            board.add_figure("val/matrix", plot(result).figure, trainer.global_step)


if __name__ == "__main__":
    template = se.Multiclass(10, from_logits=True)
    metrics = MetricsWithPictures(
        template, ["macro_f1"], name="{stage}/{key}", on_step=True, prog_bar=True
    )
    trainer = lightning.Trainer(
        max_epochs=2,
        callbacks=[metrics],
        logger=TensorBoardLogger("."),
        log_every_n_steps=10,
        enable_checkpointing=False,
    )
    trainer.fit(Classifier(), *(DataLoader(rows, 50) for rows in datasets()))
