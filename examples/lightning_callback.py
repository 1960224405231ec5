"""Early stopping on a streameval metric: python examples/lightning_callback.py"""

import lightning
import torch
from digits import datasets, tiny_model
from lightning.pytorch.callbacks import EarlyStopping
from torch.utils.data import DataLoader

import streameval as se
from streameval.integrations.lightning import MetricsCallback


class Classifier(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.model = tiny_model()

    def training_step(self, batch):
        pixels, labels = batch
        logits = self.model(pixels)
        loss = torch.nn.functional.cross_entropy(logits, labels)
        return {"loss": loss, "y_true": labels, "y_score": logits}

    def validation_step(self, batch):
        return self.training_step(batch)

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters(), lr=0.02)


if __name__ == "__main__":
    metrics = MetricsCallback(
        se.Multiclass(10, from_logits=True), ["macro_f1", "macro_average_precision"]
    )
    trainer = lightning.Trainer(
        max_epochs=10,
        callbacks=[metrics, EarlyStopping("val_macro_average_precision", mode="max", patience=1)],
        logger=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
    )
    trainer.fit(Classifier(), *(DataLoader(rows, 50) for rows in datasets()))
    print(metrics.results["val"])
