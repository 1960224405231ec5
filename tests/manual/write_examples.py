"""Write the manual's `pycon` examples as one module per page, for mypy and pyright to check.

Each line keeps its number, so an error's line number is also that of the page.
"""

import re
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]

# Each fails if the type is another one, or is Any.
TYPES = """
from typing import assert_type

import streameval as se
from streameval.results import BinaryResult, MulticlassResult

a, b = se.Binary(), se.Binary()
assert_type(se.Grouped(a).compute().macro.f1, float)
assert_type(se.Grouped(a).compute().pooled, BinaryResult)
assert_type(se.Window(se.Multiclass(3), span="1d", step="1h").compute(), MulticlassResult)
assert_type(se.Recent(a, rows=9).compute(), BinaryResult)
assert_type(se.merge([a, b]).compute(), BinaryResult)
assert_type(sum([b], a).compute(), BinaryResult)
"""


def source_of(page: str) -> str:
    lines, inside = [], False
    for line in page.splitlines():
        if line.startswith("```"):
            inside = line == "```pycon"
        lines.append(line[4:] if inside and re.match(r"(>>>|\.\.\.) ", line) else "")
        if "refit=" in lines[-1]:  # scikit-learn has no types, and pyright guesses a bool
            lines[-1] += "  # pyright: ignore[reportArgumentType]"
    return "\n".join(lines).rstrip()


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir(exist_ok=True)
    (folder / "expected_types.py").write_text(TYPES)
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        if source := source_of(page.read_text()):
            (folder / f"page_{page.stem.lower()}.py").write_text(source + "\n")
