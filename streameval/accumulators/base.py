"""What every accumulator can do, and the one way in which any accumulator changes.

`archive` is imported where it is used: zipfile and hashlib would be a third of the import time.
"""

import os
from abc import ABC, abstractmethod
from collections import ChainMap
from collections.abc import Callable, Mapping
from functools import partial
from operator import methodcaller
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeVar, TypeVarTuple, cast

import numpy as np

import streameval
from streameval.accumulators import inherited
from streameval.accumulators.call import Call
from streameval.accumulators.lock import ProcessLock
from streameval.accumulators.settings import as_json, require_mergeable
from streameval.accumulators.store import Store
from streameval.errors import IdConflict, InputError, MergeError, StateError
from streameval.inputs.arrays import describe
from streameval.inputs.labels import listing
from streameval.inputs.rows import Rows
from streameval.inputs.shapes import AmbiguousAxis, Columns
from streameval.state.saving.encoding import Arrays, Header, identifying

AnyStore = TypeVar("AnyStore", bound=Store)
Arguments = TypeVarTuple("Arguments")


class Accumulator(ABC):
    """Takes batches, merges with others of its settings, and gives a result at any time.

    One thread may update while others read, copy or save. A call that is refused or interrupted
    takes effect wholly or not at all.
    """

    _KINDS: ClassVar[dict[str, type["Accumulator"]]] = {}
    _KIND: ClassVar[str]
    _SETTINGS: ClassVar[tuple[str, ...]] = ()
    _inherited: frozenset[str] = frozenset()  # see the module `inherited`
    # Where the classes lay in the last batch of scores that had more than two axes.
    _class_axis: int | None = None

    def __init_subclass__(cls, saved_as: str | None = None) -> None:
        super().__init_subclass__()
        if saved_as:
            cls._KIND = saved_as
            cls._KINDS[saved_as] = cls

    def __init__(self, store: Store) -> None:
        # It is replaced by one assignment, which no interrupt, other thread or fork can split.
        self._store: Any = store
        # The store's, one step nearer to every update. While it lags behind, it is closed.
        self._stage = store.stage
        self._lock = ProcessLock()

    if not TYPE_CHECKING:  # or a type checker would allow any attribute

        def __setattr__(self, name: str, value: object) -> None:
            # Another class's setting, such as the template's, would be kept and have no effect.
            if name[0] != "_" and self._KINDS.get(self._KIND) is type(self):
                kinds = _kinds(*streameval.__all__)
                owners = [kind for kind, cls in kinds.items() if name in cls._SETTINGS]
                if owners and self._KIND not in owners:
                    raise AttributeError(
                        f"{self._KIND} has no setting {name}: it is given when "
                        f"{' or '.join(sorted(owners))} is created"
                    )
            super().__setattr__(name, value)

    def _change(
        self, change: Callable[[AnyStore, *Arguments], AnyStore], *arguments: *Arguments
    ) -> AnyStore:
        """Replace the store by what `change` makes of it, and return the new store."""
        # On one line, so that a debugger cannot stop between the block and the release.
        with self._lock.get(): return self._apply(change, arguments)  # fmt: skip # noqa: E701

    def _apply(self, change: Callable[..., AnyStore], arguments: tuple[Any, ...]) -> AnyStore:
        store = self._store
        # From now on an update waits for the lock, and so adds its rows to the new store.
        store.stage.close()
        changed = change(store, *arguments)
        vars(self).update(_store=changed, _stage=changed.stage)
        return changed

    def _columns(
        self, y_true: object, y_score: object, y_pred: object, class_axis: object, flatten: bool
    ) -> Columns:
        task = self._store.intake.task
        read = partial(task.columns_of_call, y_true, y_score, y_pred, flatten=flatten)
        return self._along_classes(read, class_axis)

    def _along_classes(self, read: Callable[[object], Columns], class_axis: object) -> Columns:
        """What `read` gives for the class axis, which an earlier batch settles if shapes cannot."""
        try:
            return read(class_axis)
        except AmbiguousAxis:
            if self._class_axis is None:
                raise
        return read(self._class_axis)

    def _update(self, call: Call) -> None:
        """For the rows that the stage did not take as they came. Most it takes as numbers."""
        store = self._store
        if store.stage.add_arrays(*store.intake.numbers(call)):
            self._change(methodcaller("updated", call))
        self._note_class_axis(call.rows)

    def _note_class_axis(self, rows: Rows) -> None:
        if len(rows.shape) > 1 and rows.output == "y_score":
            is_last = rows.class_axis in (None, len(rows.shape))
            vars(self)["_class_axis"] = -1 if is_last else rows.class_axis

    def _add_missed(self, y_true: object, *per_row: Any) -> None:
        """`per_row` are the arguments of a `Call`, after its columns."""
        if y_true is None:
            raise InputError("pass y_true, the labels of the rows that got no prediction")
        task = self._store.intake.task
        truth, output, rows = columns = task.columns_of_truth(y_true)
        every = counted = Call(columns, *per_row)
        if (skipped := task.cannot_be_missed(truth)).any():
            counted = Call((truth, np.ma.array(output, mask=skipped), rows), *per_row)
        self._change(methodcaller("with_missed_rows", every, counted))

    def _settled(self) -> Store:
        return cast(Store, self._change(methodcaller("settled")))

    def _with(self, store: Store) -> Self:
        """A twin of this accumulator that holds another store."""
        twin = object.__new__(type(self))
        vars(twin).update(vars(self), _store=store, _stage=store.stage, _lock=ProcessLock())
        return twin

    @abstractmethod
    def _setting(self, name: str) -> object:
        """The value of a `Setting`."""

    def _description(self) -> Header:
        """The class and the settings, as they are saved."""
        values = {name: self._setting(name) for name in self._SETTINGS}
        settings = {
            name: value._description() if isinstance(value, Accumulator) else as_json(value)
            for name, value in values.items()
            if getattr(self._KINDS[self._KIND], name).is_saved(value)
        }
        return {"class": self._KIND, "settings": settings}

    @abstractmethod
    def compute(self) -> Any:
        """An immutable snapshot of the metrics, each computed when it is first read."""

    @property
    def nbytes(self) -> int:
        """The bytes of data kept. The sums that a wrapper caches for reading are left out."""
        return self._settled().nbytes()

    @property
    def shards(self) -> frozenset[str]:
        """The names of the shards that this state was loaded or merged from."""
        return frozenset().union(*self._store.shards.maps)

    def copy(self) -> Self:
        """An independent copy. It is cheap, since the rows are immutable and so can be shared."""
        return self._with(self._settled())

    def reset(self) -> None:
        """Forget all rows and shard names, and keep the settings."""
        self._change(methodcaller("emptied"))
        vars(self).pop("_inherited", None)

    def __iadd__(self, other: Self) -> Self:
        if not isinstance(other, Accumulator):
            return NotImplemented
        if self._store.intake is not other._store.intake:  # if it is, they have the same settings
            require_mergeable(self._description(), other._description())
        try:
            self._change(_merged, other._settled())  # no two locks are ever held at once
        except IdConflict as conflict:
            raise MergeError(f"cannot merge: {conflict}") from None
        if other._inherited:
            self._inherited |= other._inherited
        return self

    def __add__(self, other: Self) -> Self:
        return self.copy().__iadd__(other)

    def __radd__(self, other: int) -> Self:
        # `sum` starts from 0.
        return self.copy() if isinstance(other, int) and other == 0 else NotImplemented

    def _encode(self) -> tuple[Header, Arrays]:
        """Call this on a copy, so that the settings and the rows are of one moment."""
        content, arrays = self._settled().content()
        return self._description() | {"content": content}, arrays

    def _fingerprint(self) -> str:
        from streameval.state.saving import archive

        return archive.fingerprint(*self.copy()._encode())

    def __eq__(self, other: object) -> bool:
        """Equal settings and equal rows, however they arrived. Shard names do not count."""
        if not isinstance(other, Accumulator):
            return NotImplemented
        (header, arrays), (other_header, others) = self.copy()._encode(), other.copy()._encode()
        arrays, others = identifying(arrays), identifying(others)
        same_names = header == other_header and arrays.keys() == others.keys()
        return same_names and all(np.array_equal(arrays[name], others[name]) for name in arrays)

    __hash__ = None  # type: ignore[assignment]

    def to_bytes(self, *, shard: str | None = None, compress: bool = False) -> bytes:
        """The saved state. A `shard` name lets merges notice if it is repeated or missing.

        `compress` packs the scores without loss.
        """
        from streameval.state.saving import archive

        if shard is not None and not (isinstance(shard, str) and shard):
            raise InputError(f"shard must be a string that is not empty, not {describe(shard)}")
        snapshot = self.copy()
        (header, arrays), shards = snapshot._encode(), dict(snapshot._settled().shards)
        if shard is not None:
            shards[shard] = archive.fingerprint(header, arrays)
        if given := snapshot._store.intake.task.given:
            header["given"] = sorted(given)
        return archive.pack(header | {"shards": shards}, arrays, compress=compress)

    def save(
        self, path: str | os.PathLike[str], *, shard: str | None = None, compress: bool = False
    ) -> None:
        """Write what `to_bytes` returns to a file, atomically."""
        from streameval.state.saving import archive

        archive.write_atomically(path, self.to_bytes(shard=shard, compress=compress))

    def state_dict(self) -> dict[str, bytes]:
        """For a checkpoint. It loads under `torch.load(weights_only=True)`."""
        return {"streameval": self.to_bytes()} | inherited.rank_entry(self)

    def load_state_dict(self, state_dict: Mapping[str, bytes]) -> None:
        """Replace the rows with those of a checkpoint that has the same settings."""
        if not isinstance(state_dict, Mapping) or "streameval" not in state_dict:
            raise StateError("this is not a dict that state_dict() made")
        restored = from_bytes(state_dict["streameval"])
        if restored._description() != self._description():
            # Merging names the setting that differs, or fits the rows into a smaller budget.
            restored = self._with(self._store.emptied()) + restored
        if restored._description() != self._description():
            raise MergeError(
                f"the checkpoint has a smaller max_bytes, is adaptive, or declares logits: "
                f"create {_call(restored._description())}"
            )
        given = self._store.intake.task.given | restored._store.intake.task.given
        self._change(lambda _: restored._store.with_given(given))
        inherited.mark(self, inherited.origin_of(state_dict))

    def __reduce__(self) -> tuple[Any, ...]:
        return from_bytes, (self.to_bytes(),)

    def __copy__(self) -> Self:
        return self.copy()

    def __deepcopy__(self, memo: object) -> Self:
        return self.copy()

    def __repr__(self) -> str:
        store = self._settled()
        shards = f", from shards {listing(sorted(store.shards), 3)}" if store.shards else ""
        return f"<{_call(self._description())}: {store.summary()}{shards}>"


def _kinds(*names: str) -> dict[str, type[Accumulator]]:
    """The saved classes, with those of these names loaded: each registers when it is defined."""
    for name in names:
        if name in streameval.__all__:
            getattr(streameval, name)
    return Accumulator._KINDS


def _merged(store: Store, other: Store) -> Store:
    names = {name: own[name] for own in other.shards.maps for name in own}
    if not names:
        return store.merged(other)
    if twice := sorted([name for own in store.shards.maps for name in names if name in own]):
        raise MergeError(f"merging would count shard {listing(twice)} twice")
    # Only dicts of similar size are joined, so that merging n shards is O(n log n).
    *earlier, last = *store.shards.maps, names
    while earlier and len(earlier[-1]) <= 2 * len(last):
        last = {**earlier.pop(), **last}
    return store.merged(other).but(shards=ChainMap(*earlier, last))


def _arguments(description: Header) -> dict[str, Any]:
    """The saved settings. They leave out flags that are off, of which one is on by default."""
    settings = {**description["settings"]}
    if settings.get("max_bytes") is not None:
        settings.setdefault("adaptive", False)
    return settings


def _call(description: Header) -> str:
    """The call that makes such an accumulator, without the arguments at their defaults."""
    defaults = Accumulator._KINDS[description["class"]].__init__.__kwdefaults__ or {}
    defaults = {**defaults, "threshold": 0 if description["settings"].get("from_logits") else 0.5}
    settings = _arguments(description)
    defaults["adaptive"] = settings.get("max_bytes") is not None
    arguments = [
        _call(value) if name == "template" else f"{name}={describe(value)}"
        for name, value in settings.items()
        if value not in ([], defaults.get(name))
    ]
    return f"{description['class']}({', '.join(arguments)})"


def _from_description(description: Header) -> Accumulator:
    kind, settings = description["class"], _arguments(description)
    if kind not in _kinds(kind):
        raise StateError(f"the state is a {describe(kind)}, unknown here: upgrade streameval")
    if "template" in settings:
        settings["template"] = _from_description(settings["template"])
    if "threshold" in settings:  # infinities are saved as text
        settings["threshold"] = np.asarray(settings["threshold"], object).astype(np.float64)
    return Accumulator._KINDS[kind](**settings)


def from_bytes(data: bytes | bytearray | memoryview) -> Any:
    """The accumulator that `to_bytes` saved. Only the bytes say which class it has.

    >>> import streameval as se
    >>> se.from_bytes(se.Binary(threshold=0.3).to_bytes())
    <Binary(threshold=0.3): 0 rows>
    """
    return Loader().from_bytes(data)


class Loader:
    """Loads states. Shards of a merge mostly differ only in their rows, and share the rest."""

    def __init__(self) -> None:
        self._last: tuple[Header, Accumulator] | None = None  # with its labels, and no rows

    def from_bytes(self, data: object) -> Accumulator:
        """The accumulator that was saved."""
        from streameval.state.saving import archive

        header, arrays = archive.unpack(data)
        try:
            shards = {str(name): str(digest) for name, digest in header.pop("shards").items()}
            if not self._last or self._last[0] != header:
                empty = _from_description(header)
                store = empty._store.with_given(frozenset(map(str, header.get("given", ()))))
                self._last = header, empty._with(store.with_names(header["content"]))
            empty = self._last[1]
            store = empty._store.restored(header["content"], arrays)
        except (*archive.SIGNS_OF_DAMAGE, MergeError) as error:
            raise StateError(f"the state is damaged ({type(error).__name__}: {error})") from error
        return empty._with(store.but(shards=ChainMap(shards)) if shards else store)

    def load(self, path: str | os.PathLike[str]) -> Accumulator:
        """The accumulator in a file."""
        from streameval.state.saving import archive

        data = archive.read(path)
        try:
            return self.from_bytes(data)
        except StateError as error:
            raise StateError(f"{os.fspath(path)}: {error}") from error


def load(path: str | os.PathLike[str]) -> Any:
    """The accumulator that `save` wrote. Only the file says which class it has.

    >>> import tempfile, streameval as se
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     se.Confusion(3).save(f"{folder}/state.sev", shard="host-1")
    ...     se.load(f"{folder}/state.sev")
    <Confusion(classes=3): 0 rows, from shards 'host-1'>
    """
    return Loader().load(path)


# Pickles name this function, so they name it by the path that is public.
from_bytes.__module__ = "streameval"
