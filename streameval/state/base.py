"""What stores and windows need of a state, whatever it keeps of the rows."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar, Self

from streameval.inputs.arrays import Array


class BaseState(ABC):
    """Immutable. It holds the rows of one group or many, which are numbered from 0."""

    __slots__ = ()

    max_bytes: int | None
    adaptive: bool
    # Whether joining may drop or refuse rows, and so can neither wait nor be done a second time.
    DROPS_REPEATS: ClassVar[bool] = False

    def __add__(self, other: Self) -> Self:
        return self.joined([other])

    @abstractmethod
    def joined(self, others: Sequence[Self]) -> Self:
        """The rows of all."""

    def viewed(self, others: Sequence[Self]) -> Self:
        """The rows of states that are kept apart, such as the steps of a window, for reading."""
        return self.joined(others)

    def beside(self, other: Self) -> Self:
        """`viewed`, for a sum that others are built on. It leaves no work for a later read."""
        return self.viewed([other]) if self.DROPS_REPEATS else self + other

    def sorted(self) -> Self:
        """The same state, in the form that is quickest to join again and again."""
        return self

    @property
    @abstractmethod
    def nbytes(self) -> int: ...

    @abstractmethod
    def total_weight(self) -> int | float: ...

    @abstractmethod
    def emptied(self) -> Self: ...

    @abstractmethod
    def groups(self) -> Array:
        """The groups that have rows, ascending."""

    @abstractmethod
    def group(self, first: int, count: int = 1) -> Self:
        """The rows of `count` groups, numbered from 0."""

    @abstractmethod
    def regrouped(self, new_groups: Array, offset: int = 0) -> Self:
        """Group g becomes `new_groups[g] + offset`. Groups that get one number are pooled."""
