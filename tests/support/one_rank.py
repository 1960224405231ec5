"""one_rank.py MODULE FUNCTION FOLDER: join a gloo group of two, and call the function."""

import importlib
import os
import sys
from datetime import timedelta
from pathlib import Path

import torch.distributed as dist

module, function, folder = sys.argv[1:]
rank, store = int(os.environ["RANK"]), (Path(folder) / "store").as_uri()
dist.init_process_group("gloo", store, timedelta(seconds=90), world_size=2, rank=rank)
getattr(importlib.import_module(module), function)(rank, Path(folder))
dist.barrier()
dist.destroy_process_group()
