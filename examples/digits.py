"""scikit-learn's bundled digits and a tiny model, shared by the training examples."""

import torch
from sklearn.datasets import load_digits
from torch.utils.data import TensorDataset


def datasets():
    """1,200 training rows and 597 others: an odd count, so that two ranks need padding."""
    pixels, labels = load_digits(return_X_y=True)
    pixels, labels = torch.tensor(pixels / 16, dtype=torch.float32), torch.tensor(labels)
    return TensorDataset(pixels[:1200], labels[:1200]), TensorDataset(pixels[1200:], labels[1200:])


def tiny_model():
    torch.manual_seed(0)
    return torch.nn.Sequential(torch.nn.Linear(64, 32), torch.nn.ReLU(), torch.nn.Linear(32, 10))
