"""The description of any result. Results import this module when they are first printed."""

from collections.abc import Sequence

from streameval.formatting import as_html, as_text, classifiers
from streameval.formatting.description import Description
from streameval.results.base import Result
from streameval.results.classifier import ClassifierResult
from streameval.results.comparison import Comparison


def description_of(result: Result, keys: Sequence[str] = ()) -> Description:
    """All that it tells a reader, with these keys besides."""
    if isinstance(result, ClassifierResult):
        if result.data.setup.has_own_formulas:
            from streameval.formatting.units import common

            return common.description_of(result, keys)
        return classifiers.description_of(result, keys)
    # Imported here, so that printing a classifier loads neither the bootstrap nor alarms.
    if isinstance(result, Comparison):
        from streameval.formatting import comparison

        return comparison.description_of(result, keys)
    from streameval.formatting import alarms

    return alarms.description_of(result)


def text(result: Result) -> str:
    return as_text.render(description_of(result))


def html(result: Result) -> str:
    return as_html.render(description_of(result))
