"""Checks that a wheel holds the core and every tracked file of the package but its C++."""

import subprocess
import sys
from zipfile import ZipFile

tracked = subprocess.check_output(["git", "ls-files", "streameval"], text=True).splitlines()
expected = {name for name in tracked if not name.endswith((".cpp", ".hpp"))}
with ZipFile(sys.argv[1]) as wheel:
    held = {name for name in wheel.namelist() if ".dist-info/" not in name}

assert not expected - held, f"missing: {sorted(expected - held)}"
others = sorted(held - expected)
assert [name.partition(".")[0] for name in others] == ["_streameval_core"], f"others: {others}"
