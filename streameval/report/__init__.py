"""Pictures of results."""

from streameval.extras import needs

with needs("plot"):
    from streameval.report.plots import plot

__all__ = ["plot"]
