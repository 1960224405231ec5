"""Values that strict JSON can hold."""

import math
from datetime import datetime
from typing import Any

import numpy as np


def strict(value: Any) -> Any:
    """With null for NaN, and strings for the infinities and for times."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: strict(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [strict(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value)
    return value.isoformat() if isinstance(value, datetime) else value
