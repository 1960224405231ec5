"""Entity F1 in a Hugging Face Trainer: python examples/token_classification.py"""

import tempfile

import torch
from transformers import BertConfig, BertForTokenClassification, Trainer, TrainingArguments

import streameval as se
from streameval.integrations.transformers import ComputeMetrics

TAGS = ["O", "B-PER", "I-PER", "B-LOC", "I-LOC"]


def sentence():
    """Made-up words whose number tells their tag. A piece of a word has the label -100."""
    labels = []
    while len(labels) < 12:
        begin = 1 + 2 * int(torch.randint(2, ()))
        labels += [0, begin, -100, begin + 1][: int(torch.randint(1, 5, ()))]
    labels = torch.tensor(labels[:12])
    words = 10 * labels.where(labels >= 0, len(TAGS)) + torch.randint(1, 12, (12,))
    return {"input_ids": words, "labels": labels}


torch.manual_seed(0)
sizes = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 1}
config = BertConfig(vocab_size=64, num_hidden_layers=1, id2label=dict(enumerate(TAGS)), **sizes)
model = BertForTokenClassification(config)
training, held_out = ([sentence() for _ in range(size)] for size in (160, 50))
settings = {"learning_rate": 0.02, "num_train_epochs": 2, "disable_tqdm": True, "report_to": "none"}

with tempfile.TemporaryDirectory() as folder:
    metrics = ComputeMetrics(se.Spans(model.config.id2label), ["f1", "recall/PER"])
    arguments = TrainingArguments(folder, batch_eval_metrics=True, save_strategy="no", **settings)
    trainer = Trainer(model, arguments, train_dataset=training, compute_metrics=metrics)
    trainer.train()
    trainer.evaluate(held_out)
    print(metrics.result)
