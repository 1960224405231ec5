"""A missing optional dependency gives one line that says what to install."""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def needs(extra: str) -> Iterator[None]:
    """Wraps the imports that an extra provides."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"{error.name} is missing: install the extra streameval[{extra}] "
            f'(in a checkout: pip install ".[{extra}]")',
            name=error.name,
        ) from None
