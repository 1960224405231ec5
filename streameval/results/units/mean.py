"""The result of `Mean`."""

from streameval.results.classifier import from_catalogue
from streameval.results.units.base import UnitsResult


class MeanResult(UnitsResult):
    """An immutable snapshot. Each figure is the exact one, rounded to a float.

    >>> import streameval as se
    >>> acc = se.Mean()
    >>> acc.update([1e100, 1.0, -1e100, 3.0])
    >>> acc.compute().to_dict(["sum", "mean"])
    {'sum': 4.0, 'mean': 1.0}
    """

    mean: float = from_catalogue()
    sum: float = from_catalogue()
    std: float = from_catalogue()
    min: float = from_catalogue()
    max: float = from_catalogue()
    perplexity: float = from_catalogue()

    @property
    def default_keys(self) -> list[str]:
        """Those of `to_dict()`."""
        return ["count", "mean", "sum", "std", "min", "max"]
