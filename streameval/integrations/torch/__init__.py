"""PyTorch: a metric over all ranks, and the parts that it is made of."""

from streameval.extras import needs

with needs("torch"):
    import torch  # noqa: F401

from streameval.integrations.torch.buffer import DeviceBuffer
from streameval.integrations.torch.metric import Metric
from streameval.integrations.torch.padding import padding_mask
from streameval.integrations.torch.syncing import sync

__all__ = ["DeviceBuffer", "Metric", "padding_mask", "sync"]
