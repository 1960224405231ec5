"""A description as a document that strict JSON can hold."""

import math
from datetime import datetime
from typing import Any

import numpy as np

from streameval.formatting.description import Description, Note
from streameval.metrics.keys import Key

_NUMPY = (np.ndarray, np.generic)
_PLAIN = frozenset({str, int, bool, type(None)})


def render(description: Description) -> dict[str, Any]:
    figures = list(description.figures())
    document: dict[str, Any] = {figure.key: figure.value for figure in figures}
    document |= {str(Key.parse(f.key).but(bounds=True)): f.bounds for f in figures if f.bounds}
    document["undefined"] = {figure.key: figure.reason for figure in figures if figure.reason}
    if chances := {figure.key: figure.chance for figure in figures if figure.chance is not None}:
        document["chance_levels"] = chances
    for block in description.blocks:
        document |= block.facts()
    notes = [block.text for block in description.blocks if isinstance(block, Note)]
    return document | {
        "summary": description.summary,
        "notes": "\n".join(filter(None, notes)).splitlines(),
    }


def strict(value: Any) -> Any:
    """With null for NaN, and strings for the infinities and for times."""
    if isinstance(value, _NUMPY):
        value = value.tolist()
    if isinstance(value, dict):
        # Most values need no change, and a call for each would be most of a large answer's time.
        return {
            key: item
            if type(item) in _PLAIN or (type(item) is float and math.isfinite(item))
            else strict(item)
            for key, item in value.items()
        }
    if isinstance(value, list | tuple):
        return [item if type(item) in _PLAIN else strict(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value)
    return value.isoformat() if isinstance(value, datetime) else value
