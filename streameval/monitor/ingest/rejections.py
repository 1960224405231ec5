"""What becomes of a bad item: it refuses its whole batch, or it is listed and left out."""

from collections.abc import Sequence
from http import HTTPStatus
from typing import Any

from streameval.errors import InputError
from streameval.monitor.limits import HttpRefusal


class Rejections:
    """The bad items of one batch. Unless `skip` is set, the first one raises.

    Items that fail validation are taken out of the batch. `positions` then maps the index of each
    remaining item to the position at which the client sent it.
    """

    def __init__(self, skip: bool = False) -> None:
        self.skip = skip
        self.positions: Sequence[int] | None = None
        self._found: dict[int, dict[str, Any]] = {}
        self.of_valid: set[int] = set()  # the indexes of the valid items that were rejected

    def add_invalid(self, position: int, id: str | int | None, reason: str) -> None:
        self._found[position] = {"position": position, "id": id, "reason": reason}

    def add(self, index: int, id: str | int, error: InputError) -> None:
        """Reject a valid item. An item keeps the first reason that it is given."""
        position = self._position(index)
        status = getattr(error, "status", HTTPStatus.UNPROCESSABLE_ENTITY)
        if not self.skip:
            raise HttpRefusal(status, f"item {position}: {error}")
        if index not in self.of_valid:
            self.of_valid.add(index)
            self.add_invalid(position, id, str(error))

    def report(self, index: int, id: str | int, reason: str, *, label_only: bool) -> None:
        """List a label that was not taken, which never refuses its batch.

        With `label_only`, the item is a prediction, and that itself was taken.
        """
        position = self._position(index)
        self.add_invalid(position, id, reason)
        if label_only:
            self._found[position]["label_only"] = True

    def _position(self, index: int) -> int:
        return index if self.positions is None else self.positions[index]

    def listed(self) -> list[dict[str, Any]]:
        return [self._found[position] for position in sorted(self._found)]
