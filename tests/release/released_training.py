"""The Lightning run behind the golden checkpoints: ten batches, saved after the fourth."""

import lightning
import torch
from released_library import BINARY
from torch.utils.data import DataLoader, TensorDataset

import streameval as se
from streameval.integrations.lightning import MetricsCallback

# Each callback's template and keywords. The first release's checkpoint has only the first.
CALLBACKS = [
    (se.Binary(), {}),
    (se.Binary(from_logits=True), {"prefix": "logit_"}),
    (se.Binary(max_bytes=512), {"name": "{stage}/{key}"}),
]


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
    """Each callback's training result after one epoch."""
    metrics = [MetricsCallback(template, ["f1"], **keywords) for template, keywords in CALLBACKS]
    trainer = lightning.Trainer(
        accelerator="cpu",
        callbacks=[*metrics, *callbacks],
        max_epochs=1,
        logger=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
        enable_model_summary=False,
    )
    rows = TensorDataset(*map(torch.tensor, BINARY.values()))
    trainer.fit(Scorer(), ResumableLoader(rows, 60), **options)
    return [callback.results["train"] for callback in metrics]


def write_checkpoint(path):
    class Saver(lightning.Callback):
        def on_train_batch_end(self, trainer, module, outputs, batch, batch_idx):
            if batch_idx == 3:
                trainer.save_checkpoint(path)

    train(Saver())
