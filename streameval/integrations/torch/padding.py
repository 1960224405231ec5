"""The rows that a loader repeats, so that every rank gets the same number."""

import sys
from collections.abc import Mapping, Sized
from typing import Any, NamedTuple

import torch
from torch.utils.data import BatchSampler, DistributedSampler, IterableDataset

from streameval.errors import InputError
from streameval.inputs.settings import read_count

KEEP_THE_BATCH_AXIS = (
    "To let the padding be dropped, keep the batch as the first axis (further axes are rows too; "
    "Binary and Confusion then need flatten=True; a loss needs reduction='none'), and skip "
    "rows with mask="
)


class Padding(NamedTuple):
    """One pass of a loader on this rank. Repeated rows are always the end of the last batch."""

    share: int | None = None  # this rank's number among those that the loader divides rows over
    batch: int | None = None  # the rows in a full batch
    rows: int | None = None  # with the repeated ones
    last: int = 0  # the rows in the last batch
    repeated: int = 0
    on_any_rank: bool = False
    gathered: int = 0  # under Accelerate, the real rows in the last batches of all ranks
    why_unknown: str = ""


def padding_mask(sampler: Any, start: int = 0, size: int | None = None) -> torch.Tensor:
    """False for the rows that are repeated to give each rank the same number.

    `sampler` is a `DistributedSampler`, a loader that has one, or a loader that Accelerate
    prepared. The mask covers `size` of this rank's rows from position `start`, by default all.
    """
    padding = padding_of(sampler)
    if padding.why_unknown:
        raise InputError(f"the padding cannot be found, since {padding.why_unknown}")
    if padding.share is None and not is_prepared(sampler):
        raise InputError(
            "sampler must be a DistributedSampler, a loader that has one, or a loader that "
            f"Accelerate prepared, not {type(sampler).__name__}"
        )
    if padding.rows is None:
        raise InputError("the loader does not tell its number of rows: use Metric")
    start = read_count("start", start)
    end = padding.rows if size is None else start + read_count("size", size)
    if not start <= end <= padding.rows:
        raise InputError(f"the sampler gives this rank {padding.rows} rows, not {max(start, end)}")
    return torch.arange(start, end, device="cpu") < padding.rows - padding.repeated


def is_prepared(loader: object) -> bool:
    """Whether Accelerate made this loader."""
    module = sys.modules.get("accelerate.data_loader")
    return module is not None and isinstance(loader, module.DataLoaderStateMixin)


def padding_of(loader: Any) -> Padding:
    """Of a `DistributedSampler`, or of any loader. One that does not divide its rows has none."""
    if isinstance(loader, DistributedSampler):
        return _of_sampler(loader, None)
    batcher: Any = getattr(loader, "batch_sampler", None)
    sampler = getattr(loader, "sampler", None)
    if isinstance(sampler, BatchSampler):  # the dataset is indexed by whole batches
        batcher = sampler
    skipped = 0
    while hasattr(batcher, "skip_batches"):  # from Accelerate's skip_first_batches
        skipped, batcher = skipped + batcher.skip_batches, batcher.batch_sampler

    if is_prepared(loader):
        return _of_prepared(loader, batcher, skipped)
    sampler = sampler if batcher is None else getattr(batcher, "sampler", batcher)
    is_regular = batcher is None or getattr(type(batcher), "__iter__", 0) is BatchSampler.__iter__
    batch = getattr(batcher, "batch_size", 1) if is_regular else None
    if not isinstance(sampler, DistributedSampler) or sampler is batcher:
        # A sampler of another library divides rows in its own way, unless none is left over.
        ranks, total = getattr(sampler, "num_replicas", 1), _length(getattr(loader, "dataset", 0))
        if total and total % ranks and not getattr(sampler, "drop_last", False):
            return Padding(why_unknown=f"{type(sampler).__name__} is a custom sampler")
        return Padding(batch=batch)
    padding = _of_sampler(sampler, batch)
    if padding.on_any_rank and not is_regular:
        return Padding(padding.share, why_unknown="the loader has a custom batch sampler")
    if getattr(batcher, "drop_last", False) and padding.rows and batch and padding.last < batch:
        padding = Padding(padding.share, batch, padding.rows - padding.last)
    return _without_first(skipped, padding)


def _of_sampler(sampler: "DistributedSampler[Any]", batch: int | None) -> Padding:
    rows, total = len(sampler), len(sampler.dataset)  # type: ignore[arg-type]
    repeated = rows > 0 and sampler.rank + (rows - 1) * sampler.num_replicas >= total
    last = (rows % batch or batch) if batch else 0
    on_any_rank = rows * sampler.num_replicas > total
    return Padding(sampler.rank, batch, rows, last, int(repeated), on_any_rank)


def _without_first(batches: int, padding: Padding) -> Padding:
    if padding.rows is None or padding.batch is None:
        return padding
    return padding._replace(rows=max(0, padding.rows - batches * padding.batch))


def _of_prepared(loader: Any, batcher: Any, skipped: int) -> Padding:
    """Accelerate's own `remainder` is not used where it can be wrong, as with a subset sampler."""
    module = sys.modules["accelerate.data_loader"]
    is_iterable = isinstance(loader.dataset, IterableDataset)
    if isinstance(loader, module.DataLoaderDispatcher):
        return _of_dispatcher(loader, batcher, skipped)
    if isinstance(loader.dataset, module.IterableDatasetShard):
        shard, source = loader.dataset, loader.dataset.dataset
    elif isinstance(batcher, module.BatchSamplerShard):
        shard, source = batcher, getattr(batcher.batch_sampler, "sampler", loader.dataset)
    else:  # one process, or a dataset that divides itself
        source = loader.dataset if is_iterable else getattr(batcher, "sampler", loader.sampler)
        batch, total = getattr(batcher, "batch_size", 1), _length(source)
        if total is not None and getattr(batcher, "drop_last", False):
            total -= total % batch
        return _without_first(skipped + loader.skip_batches, Padding(None, batch, total))

    rank, ranks, total = shard.process_index, shard.num_processes, _length(source)
    fills = getattr(shard, "even_batches", True) and not shard.drop_last
    if shard.batch_size is None:
        if fills and (is_iterable or shard.total_length % ranks):
            why = "its batches have no fixed size (Accelerate repeats none with even_batches=False)"
            return Padding(rank, why_unknown=why)
        return Padding(rank)
    batch = shard.batch_size // ranks if shard.split_batches else shard.batch_size
    if total is None:
        why = "the dataset has no length (with dispatch_batches=True it needs none)"
        return Padding(rank, batch, why_unknown=why if fills else "")
    steps, rest = divmod(total, batch * ranks)
    padding = _last_step(rank, ranks, batch, 0 if shard.drop_last else rest)
    rows = steps * batch + padding.last
    if not fills:
        padding, rows = Padding(rank), rows - padding.repeated
    return _without_first(skipped + loader.skip_batches, padding._replace(batch=batch, rows=rows))


def _of_dispatcher(loader: Any, batcher: Any, skipped: int) -> Padding:
    """Rank 0 reads each step's rows and cuts them into equal parts."""
    rank, ranks = loader.state.process_index, loader.state.num_processes
    if loader.submesh_tp:  # every rank gets the whole batch
        rank, ranks = 0, 1
    size: Any = getattr(batcher, "batch_size", None)
    batch = size // ranks if size and loader.split_batches else size
    is_iterable = isinstance(loader.dataset, IterableDataset)
    total = _length(loader.dataset if is_iterable else getattr(batcher, "sampler", None))
    if total is None or not batch:
        # The rows of the last step are known once it has come.
        rest = loader.remainder if loader.end_of_dataloader else 0
        return _last_step(rank, ranks, -(-rest // ranks), rest)._replace(batch=batch)
    steps, rest = divmod(max(0, total - skipped * size), batch * ranks)
    rest = 0 if getattr(batcher, "drop_last", False) else rest
    padding = _last_step(rank, ranks, -(-rest // ranks), rest)
    padding = padding._replace(batch=batch, rows=steps * batch + padding.last)
    return _without_first(loader.skip_batches, padding)


def _last_step(rank: int, ranks: int, size: int, real: int) -> Padding:
    """A step in which each rank gets `size` rows, and the `real` ones go to the first ranks."""
    if not real:
        return Padding(rank)
    repeated = size - min(max(real - rank * size, 0), size)
    return Padding(rank, None, None, size, repeated, real < size * ranks, real)


def _length(source: object) -> int | None:
    try:
        return len(source) if isinstance(source, Sized) else None
    except TypeError:  # a wrapper around something without a length
        return None


def batch_length(column: Any) -> int:
    """The length of the first axis. A single label is one row."""
    return len(column) if has_rows(column) else 1


def without_last(batch: Mapping[str, Any], length: int, rows: int) -> dict[str, Any]:
    """The arguments of an `update` of this length, less their last rows. Empty if none is left."""
    if not rows:
        return dict(batch)
    if rows >= length:
        return {}
    return {name: value[:-rows] if has_rows(value) else value for name, value in batch.items()}


def has_rows(value: Any) -> bool:
    """False for one value that stands for the whole batch."""
    is_text = isinstance(value, str | bytes)
    return isinstance(value, Sized) and not is_text and getattr(value, "ndim", 1) > 0
