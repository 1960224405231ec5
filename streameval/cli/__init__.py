"""The `streameval` command."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from streameval.extras import needs


def main() -> None:
    gc.disable()  # what the imports make is never garbage, so looking through it only takes time
    try:
        with needs("cli"):
            from streameval.cli.commands import run
    except ModuleNotFoundError as error:
        print(f"streameval: {error}", file=sys.stderr)
        sys.exit(2)
    finally:
        gc.freeze()
        gc.enable()
    with without_pandas():
        sys.exit(run(sys.argv[1:]))


class _NoPandas:
    @staticmethod
    def find_spec(name: str, *_: object) -> None:
        if name == "pandas":
            raise ModuleNotFoundError("the command line does without pandas", name=name)


@contextmanager
def without_pandas() -> Iterator[None]:
    """Arrow and DuckDB import pandas if they can, which takes longer than a small file does."""
    finder: Any = _NoPandas()
    sys.meta_path.insert(0, finder)
    try:
        yield
    finally:
        sys.meta_path.remove(finder)
