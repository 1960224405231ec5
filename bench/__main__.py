"""python -m bench [SECTION...]"""

import os
import platform
import subprocess
import sys
import warnings
from importlib.metadata import version

import numpy as np

from bench import (
    bounded,
    client,
    cluster,
    coverage,
    detection,
    families,
    grouped,
    guarantees,
    kills,
    monitor,
    monitor_limits,
    paging,
    saving,
    scaling,
    segmentation,
    sizes,
    speed,
    tasks,
    training,
    windows,
)

SECTIONS = {
    "speed": speed.run,
    "scaling": scaling.run,
    "bounded": bounded.run,
    "billion": bounded.billion,
    "grouped": grouped.run,
    "tasks": tasks.run,
    "windows": windows.run,
    "saving": saving.run,
    # In a small process of its own, since a child's peak memory starts at its parent's.
    "reading": lambda: subprocess.run([sys.executable, "-m", "bench.reading"], check=True),
    "sizes": sizes.run,
    "training": training.run,
    "segmentation": segmentation.run,
    "detection": detection.run,
    "detection-coverage": detection.coverage,
    "spark": cluster.run,
    "monitor": monitor.run,
    "client": client.run,
    "client-kills": client.kills,
    "kills": kills.run,
    "year": monitor.year,
    "limits": monitor_limits.run,
    "paging": paging.run,
    "coverage": coverage.run,
    "families": families.coverage,
    "guarantees": guarantees.run,
    "readouts": families.speed,
    "decisions": coverage.speed,
}
PACKAGES = (
    "numpy torch torchmetrics torcheval scikit-learn scors rapidstats polars-ds river pyspark"
)

if unknown := set(sys.argv[1:]) - set(SECTIONS):
    sys.exit(f"unknown section {unknown.pop()!r}; there are {', '.join(SECTIONS)}")

warnings.simplefilter("ignore")
(kernels,) = np.lib.introspect.opt_func_info("^argmax$", "float32")["argmax"].values()
print(f"{platform.machine()}, {os.cpu_count()} cores, NumPy kernels {kernels['current']}")
print(
    f"Python {platform.python_version()},", ", ".join(f"{p} {version(p)}" for p in PACKAGES.split())
)
for name in sys.argv[1:] or SECTIONS:
    print(f"\n## {name}\n", flush=True)
    SECTIONS[name]()
