"""The Lightning run behind the golden checkpoints: ten batches, saved after the fourth."""

import lightning
import torch
from released_library import batches
from torch.utils.data import DataLoader, TensorDataset

import streameval as se
from streameval.integrations.lightning import MetricsCallback

ROWS = batches("a")["binary"]


class Scorer(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.zeros(1))

    def training_step(self, batch):
        return {"loss": self.weight.sum(), "y_true": batch[0], "y_score": batch[1]}

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0.1)


class ResumableLoader(DataLoader):
    served = 0

    def __iter__(self):
        for batch in list(super().__iter__())[self.served :]:
            self.served += 1
            yield batch

    def state_dict(self):
        return {"served": self.served}

    def load_state_dict(self, state):
        self.served = state["served"]


def train(*callbacks, **options):
    """The training result after one epoch."""
    metrics = MetricsCallback(se.Binary())
    trainer = lightning.Trainer(
        accelerator="cpu",
        callbacks=[metrics, *callbacks],
        max_epochs=1,
        logger=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
        enable_model_summary=False,
    )
    rows = TensorDataset(*map(torch.tensor, ROWS.values()))
    trainer.fit(Scorer(), ResumableLoader(rows, 60), **options)
    return metrics.results["train"]


def write_checkpoint(path):
    class Saver(lightning.Callback):
        def on_train_batch_end(self, trainer, module, outputs, batch, batch_idx):
            if batch_idx == 3:
                trainer.save_checkpoint(path)

    train(Saver())
