"""A Hugging Face Trainer that never holds all logits: python examples/transformers_trainer.py"""

import tempfile

import torch
from digits import datasets, tiny_model
from transformers import Trainer, TrainingArguments

import streameval as se
from streameval.integrations.transformers import ComputeMetrics


class Classifier(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.model = tiny_model()

    def forward(self, pixels, labels):
        logits = self.model(pixels)
        return {"loss": torch.nn.functional.cross_entropy(logits, labels), "logits": logits}


def as_dicts(rows):
    return [{"pixels": pixels, "labels": label} for pixels, label in rows]


if __name__ == "__main__":
    training, held_out = map(as_dicts, datasets())
    settings = {
        "learning_rate": 0.02,
        "num_train_epochs": 1,
        "disable_tqdm": True,
        "report_to": "none",
    }
    with tempfile.TemporaryDirectory() as folder:
        metrics = ComputeMetrics(se.Multiclass(10), ["count", "macro_f1"])
        arguments = TrainingArguments(folder, batch_eval_metrics=True, **settings)
        trainer = Trainer(Classifier(), arguments, train_dataset=training, compute_metrics=metrics)
        trainer.train()
        trainer.evaluate(held_out)
