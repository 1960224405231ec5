"""What the accumulators with a template have in common."""

from typing import Any, Self

from streameval.accumulators.base import Accumulator, from_settings
from streameval.errors import InputError
from streameval.inputs.arrays import describe

TASKS = "Confusion, Binary, Multiclass or Multilabel"


def empty_copy(template: Any, kinds: Any, description: str) -> Any:
    """A private copy of a template, which must hold no rows: nothing says where they would go."""
    if not isinstance(template, kinds):
        raise InputError(f"the template must be {description}, not {describe(template)}")
    empty = template.copy()
    empty.reset()
    if empty != template:
        raise InputError("the template holds rows: pass an empty one")
    return empty


def one_output(y_score: Any, y_pred: Any) -> Any:
    if (y_score is None) == (y_pred is None):
        raise InputError("pass y_score or, for Confusion, y_pred")
    return y_pred if y_score is None else y_score


class Nested(Accumulator):
    """Subclasses keep their own copy of the template in `_template`."""

    _template: Any

    def _template_setting(self) -> dict[str, Any]:
        return {"template": {"class": self._template._KIND, "settings": self._template._settings()}}

    @classmethod
    def _from_settings(cls, settings: dict[str, Any]) -> Self:
        template = from_settings(settings["template"]["class"], settings["template"]["settings"])
        return super()._from_settings(settings | {"template": template})

    def _require_mergeable(self, other: Accumulator) -> None:
        super()._require_mergeable(other)
        assert isinstance(other, Nested)
        self._template._require_mergeable(other._template)

    def _arguments(self) -> list[str]:
        return [self._template._call(), *super()._arguments()[1:]]
