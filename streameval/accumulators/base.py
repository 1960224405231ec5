"""What every accumulator can do, given the few things that each defines for itself.

`archive` is imported where it is used: zipfile and hashlib would be a third of the import time.
"""

import os
import threading
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar, Literal, Self

import numpy as np

from streameval.errors import InputError, MergeError, Problem, StateError
from streameval.inputs.arrays import describe
from streameval.inputs.labels import listing
from streameval.state.saving.encoding import Arrays, Header


class Accumulator(ABC):
    """Takes batches, merges with others of its settings, and gives a result at any time.

    One thread may update while others read, copy or save.
    """

    _KINDS: ClassVar[dict[str, type["Accumulator"]]] = {}
    _KIND: ClassVar[str]

    def __init_subclass__(cls, saved_as: str | None = None) -> None:
        if saved_as:
            cls._KIND = saved_as
            cls._KINDS[saved_as] = cls

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._shards: dict[str, str] = {}  # name to the fingerprint of what was saved under it

    @abstractmethod
    def compute(self) -> Any:
        """An immutable snapshot of the metrics, each computed when it is first read."""

    @property
    @abstractmethod
    def nbytes(self) -> int:
        """The bytes of data kept."""

    @abstractmethod
    def _settings(self) -> dict[str, Any]:
        """The constructor's arguments, as JSON values."""

    @abstractmethod
    def _clear(self) -> None:
        """Forget all rows. Called with the lock held."""

    @abstractmethod
    def _detach(self) -> None:
        """In a shallow copy, stop sharing whatever is mutable."""

    @abstractmethod
    def _absorb(self, other: Self) -> None:
        """Add the rows of a private copy, or raise and change nothing. The lock is held."""

    @abstractmethod
    def _content(self) -> tuple[Header, Arrays]:
        """The canonical encoding of the rows. Called on a private copy."""

    @abstractmethod
    def _restore(self, content: Header, arrays: Arrays) -> None:
        """The inverse of `_content`, on a new accumulator."""

    @abstractmethod
    def _summary(self) -> str:
        """How much it holds, for `repr`."""

    @classmethod
    def _from_settings(cls, settings: dict[str, Any]) -> Self:
        return cls(**settings)

    @property
    def shards(self) -> frozenset[str]:
        """The names of the shards that this state was loaded or merged from."""
        with self._lock:
            return frozenset(self._shards)

    def copy(self) -> Self:
        """An independent copy. The sorted scores are immutable, so they are shared."""
        twin = object.__new__(type(self))
        with self._lock:
            vars(twin).update(vars(self), _lock=threading.RLock(), _shards=dict(self._shards))
            twin._detach()
        return twin

    def reset(self) -> None:
        """Forget all rows and shard names, and keep the settings."""
        with self._lock:
            self._clear()
            self._shards = {}

    def _require_mergeable(self, other: "Accumulator") -> None:
        if self._KIND != other._KIND:
            raise MergeError(f"cannot merge {self._KIND} with {other._KIND}")
        mine, theirs = self._settings(), other._settings()
        for name in mine:
            if name not in ("max_bytes", "template") and mine[name] != theirs[name]:
                both = f"{describe(mine[name])} and {describe(theirs[name])}"
                fault = f"cannot merge states whose {name} differs: {both}"
                raise MergeError(Problem("different_setting", fault, setting=name))

    def __iadd__(self, other: Self) -> Self:
        if not isinstance(other, Accumulator):
            return NotImplemented
        self._require_mergeable(other)
        other = other.copy()  # so that no two locks are ever held at once
        with self._lock:
            if twice := sorted(name for name in other._shards if name in self._shards):
                raise MergeError(f"merging would count shard {listing(twice)} twice")
            self._absorb(other)
            self._shards.update(other._shards)
        return self

    def __add__(self, other: Self) -> Self:
        return self.copy().__iadd__(other)

    def __radd__(self, other: Literal[0]) -> Self:
        return self.copy() if isinstance(other, int) and other == 0 else NotImplemented

    def _encode(self) -> tuple[Header, Arrays]:
        content, arrays = self._content()
        return {"class": self._KIND, "settings": self._settings(), "content": content}, arrays

    def _fingerprint(self) -> str:
        from streameval.state.saving import archive

        return archive.fingerprint(*self.copy()._encode())

    def __eq__(self, other: object) -> bool:
        """Equal settings and equal rows, however they arrived. Shard names do not count."""
        if not isinstance(other, Accumulator):
            return NotImplemented
        (header, arrays), (other_header, others) = self.copy()._encode(), other.copy()._encode()
        same_names = header == other_header and arrays.keys() == others.keys()
        return same_names and all(np.array_equal(arrays[name], others[name]) for name in arrays)

    __hash__ = None  # type: ignore[assignment]

    def to_bytes(self, *, shard: str | None = None) -> bytes:
        """The saved state. A `shard` name lets merges notice if it is repeated or missing."""
        from streameval.state.saving import archive

        if shard is not None and not (isinstance(shard, str) and shard):
            raise InputError(f"shard must be a string that is not empty, not {describe(shard)}")
        snapshot = self.copy()
        header, arrays = snapshot._encode()
        if shard is not None:
            snapshot._shards[shard] = archive.fingerprint(header, arrays)
        return archive.pack(header | {"shards": snapshot._shards}, arrays)

    def save(self, path: str | os.PathLike[str], *, shard: str | None = None) -> None:
        """Write `to_bytes(shard=shard)` to a file, atomically."""
        from streameval.state.saving import archive

        archive.write_atomically(path, self.to_bytes(shard=shard))

    def state_dict(self) -> dict[str, bytes]:
        """For a checkpoint. It loads under `torch.load(weights_only=True)`."""
        return {"streameval": self.to_bytes()}

    def load_state_dict(self, state_dict: Mapping[str, bytes]) -> None:
        """Replace the rows with those of a checkpoint that has the same settings."""
        if not isinstance(state_dict, Mapping) or "streameval" not in state_dict:
            raise StateError("this is not a dict that state_dict() made")
        restored = from_bytes(state_dict["streameval"])
        if (restored._KIND, restored._settings()) != (self._KIND, self._settings()):
            # Merging names the setting that differs, or fits the rows into a smaller budget.
            empty = self.copy()
            empty.reset()
            restored = empty + restored
        if restored._settings() != self._settings():
            raise MergeError(
                "the checkpoint has a smaller max_bytes: create the accumulator with that"
            )
        with self._lock:
            vars(self).update(vars(restored), _lock=self._lock)

    def __reduce__(self) -> tuple[Any, ...]:
        return from_bytes, (self.to_bytes(),)

    def __copy__(self) -> Self:
        return self.copy()

    def __deepcopy__(self, memo: object) -> Self:
        return self.copy()

    def _arguments(self) -> list[str]:
        """Those of the constructor that are not at their default."""
        defaults = type(self).__init__.__kwdefaults__ or {}
        return [
            f"{name}={describe(value)}"
            for name, value in self._settings().items()
            if value not in ([], defaults.get(name))
        ]

    def _call(self) -> str:
        return f"{self._KIND}({', '.join(self._arguments())})"

    def __repr__(self) -> str:
        shards = f", from shards {listing(sorted(self.shards), 3)}" if self._shards else ""
        return f"<{self._call()}: {self._summary()}{shards}>"


def from_settings(kind: str, settings: dict[str, Any]) -> Accumulator:
    if kind not in Accumulator._KINDS:
        raise StateError(f"the state is a {describe(kind)}, unknown here: upgrade streameval")
    return Accumulator._KINDS[kind]._from_settings(settings)


def from_bytes(data: bytes | bytearray | memoryview) -> Any:
    """The accumulator that `to_bytes` saved."""
    from streameval.state.saving import archive

    if not isinstance(data, bytes | bytearray | memoryview):
        raise StateError(f"a saved state is bytes, not {type(data).__name__}")
    header, arrays = archive.unpack(bytes(data))
    try:
        accumulator = from_settings(header["class"], header["settings"])
        accumulator._restore(header["content"], arrays)
        accumulator._shards = {str(name): str(mark) for name, mark in header["shards"].items()}
    except (ValueError, LookupError, TypeError, AttributeError, MergeError) as error:
        raise StateError(f"the state is damaged ({type(error).__name__}: {error})") from error
    return accumulator


def load(path: str | os.PathLike[str]) -> Any:
    """The accumulator that `save` wrote."""
    from streameval.state.saving import archive

    data = archive.read(path)
    try:
        return from_bytes(data)
    except StateError as error:
        raise StateError(f"{os.fspath(path)}: {error}") from error


# Pickles name this function, so they name it by the path that is public.
from_bytes.__module__ = "streameval"
