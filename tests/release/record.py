"""Records the installed release in tests/golden/release-VERSION, for the tests beside this file.

Run it once per release, with every extra installed: python tests/release/record.py
"""

import json
import pickle
import sys
import tempfile
from pathlib import Path

TESTS = Path(__file__).resolve().parents[1]
sys.path.append(str(TESTS / "support"))


def record():
    import golden_states
    import released_library
    import released_programs
    import released_training

    import streameval as se

    folder = TESTS / "golden" / f"release-{se.__version__}"
    if folder.exists():
        sys.exit(f"{folder} exists, and a release is never recorded again")
    with tempfile.TemporaryDirectory() as scratch:
        surface = released_library.snapshot() | released_programs.snapshot(Path(scratch))
    folder.mkdir()
    (folder / "surface.json").write_text(json.dumps(surface, indent=1) + "\n")
    states = golden_states.states()
    for name, stored in {
        "accumulators": states,
        "state-dicts": {name: state.state_dict() for name, state in states.items()},
        "incidents": [se.Incident(0), se.Incident("2024-03-01 10:00", "2024-03-01 11:00", "pump")],
    }.items():
        (folder / f"{name}.pickle").write_bytes(pickle.dumps(stored))
    released_training.write_checkpoint(folder / "mid-epoch.ckpt")
    print(f"recorded {Path(se.__file__).parent} in {folder}")


if __name__ == "__main__":
    record()
