"""Sends rows to a monitor from a model server. It needs the extra `client`, and no more."""

from streameval.extras import needs

with needs("client"):
    from streameval.client.client import Client

__all__ = ["Client"]
