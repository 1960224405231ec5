"""What a model server sends to a monitor: python examples/serve.py URL SPOOL"""

import os
import sys

from streameval.client import Client

url, spool = sys.argv[1:]

with Client(url, "fraud", token=os.environ.get("STREAMEVAL_WRITE_TOKEN"), spool=spool) as client:
    client.prediction("order-1", 0.93, source="web", version="v1")
    client.prediction("order-1", 0.71, source="web", version="v2", shadow=True)
    client.prediction("order-2", 0.08, source="app", version="v1")
    client.label("order-1", 1)  # hours later, and from any process

print(f"{client.rejected} rejected, {client.dropped} dropped")
