"""Spark: evaluate a dataframe through `mapInArrow`, with a state per partition, or a stream."""

import hashlib
import os
import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from streameval.accumulators.base import Accumulator, from_bytes
from streameval.errors import InputError, MergeError, StateError, StreamevalError
from streameval.extras import needs
from streameval.inputs.arrays import Array, describe
from streameval.inputs.labels import listing
from streameval.inputs.numbers import SUM_TOLERANCE
from streameval.integrations.outputs import positive_column, score_of_class
from streameval.integrations.templates import Acc, add_rows, given_arguments, read_template, task_of
from streameval.state.saving import archive
from streameval.state.saving.encoding import identifying

with needs("spark"):
    import pyarrow as pa
    from pyspark import TaskContext
    from pyspark.errors import AnalysisException
    from pyspark.ml.functions import vector_to_array
    from pyspark.ml.linalg import VectorUDT
    from pyspark.sql import SparkSession, functions

__all__ = ["Sink", "evaluate"]

_FAN_IN = 32
_LARGEST_VALUE = 2**31 - 2**20
# A refusal travels as a row. Raised, it would be retried and come back wrapped in a Java error.
_SCHEMA = "branch long, state binary, refusal string"
_ARROW_SCHEMA = pa.schema(
    [("branch", pa.int64()), ("state", pa.binary()), ("refusal", pa.string())]
)


def evaluate(
    frame: Any,
    template: Acc,
    *,
    y_true: Any = None,
    values: Any = None,
    y_score: Any = None,
    y_pred: Any = None,
    ranked: Any = None,
    query: Any = None,
    sample_weight: Any = None,
    mask: Any = None,
    group: Any = None,
    time: Any = None,
    compress: bool = False,
) -> Acc:
    """The accumulator that one process would have after all rows.

    Each argument is a column or its name. Scores per class are a list of those, an array column,
    or a Spark ML vector, of which `Binary` takes the positive's entry. The workers merge the
    states, and only the last one reaches the driver. With `compress`, the states travel compressed,
    so that more rows fit under Spark's cap on a result.
    """
    empty = read_template(template)
    given = given_arguments(
        empty,
        y_true=y_true,
        values=values,
        y_score=y_score,
        y_pred=y_pred,
        ranked=ranked,
        query=query,
        sample_weight=sample_weight,
        mask=mask,
        group=group,
        time=time,
    )
    rows = frame.select([_column(frame, key).alias(name) for name, key in given.items()])
    stage = partial(_stage, empty.to_bytes(), _result_limit(frame.sparkSession), compress)
    leaves = rows.mapInArrow(partial(stage, partial(_add_batch, _list_widths(empty))), _SCHEMA)
    branches = leaves.repartition("branch").mapInArrow(partial(stage, _add_states), _SCHEMA)
    last = branches.repartition(1).mapInArrow(partial(stage, _add_states), _SCHEMA).collect()
    if last and last[0].refusal:
        raise InputError(last[0].refusal)
    total: Acc = from_bytes(last[0].state) if last else empty
    return total


class Sink:
    """Adds each micro-batch of a stream, exactly once, to the state in a file.

    The arguments after `path` are those of `evaluate`. The path is on the driver, and must last as
    long as the query's checkpoint. `streameval show` and `load` can read the file at any time.

    >>> import streameval as se
    >>> sink = Sink("metrics.sev", se.Binary(max_bytes=1 << 20), y_true="label", y_score="score")
    >>> query = sink.start(stream, checkpointLocation="checkpoint")  # doctest: +SKIP
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        template: Accumulator,
        *,
        y_true: Any = None,
        values: Any = None,
        y_score: Any = None,
        y_pred: Any = None,
        ranked: Any = None,
        query: Any = None,
        sample_weight: Any = None,
        mask: Any = None,
        group: Any = None,
        time: Any = None,
        compress: bool = False,
    ) -> None:
        self._path, self._compress = Path(path).absolute(), compress
        if self._path.is_dir() or not self._path.parent.is_dir():
            raise InputError(f"path must name a file in a folder on the driver, not {path}")
        empty = read_template(template)
        self._empty = empty + empty  # refuses a template that cannot merge
        self._columns = given_arguments(
            empty,
            y_true=y_true,
            values=values,
            y_score=y_score,
            y_pred=y_pred,
            ranked=ranked,
            query=query,
            sample_weight=sample_weight,
            mask=mask,
            group=group,
            time=time,
        )

    def start(self, stream: Any, **options: Any) -> Any:
        """Start a query in the output mode `append`, in which each row comes once, and return it.

        `stream` is a streaming dataframe, or its `writeStream` with a trigger. The `options` are
        those of Spark's `start`, such as `checkpointLocation`.
        """
        writer = getattr(stream, "writeStream", stream)
        return writer.foreachBatch(self).start(outputMode="append", **options)

    def __call__(self, frame: Any, batch_id: int) -> None:
        """For `foreachBatch`. The file's last batch, which a restart may repeat, is skipped."""
        query = _query_id(frame.sparkSession)
        mode = _output_mode(frame.sparkSession, query)
        if mode == "update":
            raise InputError(
                "in the output mode update this query gives a row again whenever it changes, so "
                "rows would count several times. Use Sink.start, or the mode append or complete"
            )
        # A repeated batch is read too: Spark commits a stateful query's state as its rows are read.
        batch = evaluate(frame, self._empty, **self._columns, compress=self._compress)
        # Without the query's id, only the rows can tell a repeat from another query's batch.
        rows = [None] if query else _hashes(batch.to_bytes())
        offset = {"query": query, "batch": batch_id, "rows": rows[0]}
        total, last = self._read()
        if any(offset | {"rows": one} == last for one in rows):
            return
        self._require_next(last, query, batch_id)
        if mode == "complete":  # each batch is the whole table
            total.reset()
        # The offset and the rows are in one atomic write, so no crash can come between them.
        data = (total + batch).to_bytes(shard=f"spark/{query or 'query'}", compress=self._compress)
        archive.write_atomically(self._path, archive.with_fields(data, sink=offset))

    def _read(self) -> tuple[Accumulator, dict[str, Any] | None]:
        """The file's state and its offset in the stream, which is None before the first batch."""
        try:
            data = archive.read(self._path)
            total, last = self._empty + from_bytes(data), archive.read_header(data).get("sink")
        except FileNotFoundError:
            return self._empty, None
        except (StateError, MergeError) as error:
            raise type(error)(f"{self._path}: {error}") from error
        if last is None:
            raise MergeError(
                f"{self._path} was not written by a Sink, or has been saved over. Restore the "
                "Sink's own file, or start over with a new path and a new checkpointLocation"
            )
        return total, last

    def _require_next(self, last: dict[str, Any] | None, query: str | None, batch_id: int) -> None:
        if last is None:
            if batch_id == 0:
                return
            fault = f"does not exist, but this query is at batch {batch_id}"
        elif last["query"] != query:
            fault = f"belongs to another query, {last['query']}, and this one is {query}"
        elif batch_id == last["batch"] + 1:
            return
        elif batch_id == last["batch"]:
            fault = f"has a batch {batch_id} with other rows, so it may belong to another query"
        else:
            gap = "a gap" if batch_id > last["batch"] else "a step back"
            fault = f"ends with batch {last['batch']}, and batch {batch_id} would be {gap}"
        raise MergeError(
            f"{self._path} {fault}. Use the file and the checkpointLocation that were written "
            "together, or start over with a new path and a new checkpointLocation"
        )


def _hashes(saved: bytes) -> list[str]:
    """The hash of a saved batch, and its hash in format 1, which an older Sink's file holds."""
    header, arrays = archive.unpack(saved)
    if len(kept := identifying(arrays)) < len(arrays):  # an older Sink did not count the others
        saved = archive.pack(header, kept)
    formats = saved, archive.with_fields(saved, format=1)
    return [hashlib.sha256(data).hexdigest() for data in formats]


def _query_id(session: Any) -> str | None:
    """The id that a query keeps in its checkpoint. None outside a query, and on Spark Connect."""
    if not isinstance(session, SparkSession):  # a Spark Connect session is of another class
        return None
    return session.sparkContext.getLocalProperty("sql.streaming.queryId")


def _output_mode(session: Any, query: str | None) -> str:
    """That of the running query, which PySpark does not show, so the JVM is asked."""
    if query is None:
        return "append"
    running = session._jsparkSession.sharedState().activeStreamingQueries()  # noqa: SLF001
    execution = next((running[key] for key in running if key.toString() == query), None)
    mode = str(execution.outputMode().toString()).lower() if execution else "append"
    if execution and mode == "update":
        # Only an aggregation or a user's stateful function changes a row that it gave before.
        plan = execution.lastExecution().executedPlan().toString()
        return mode if re.search("StateStoreSave|WithState", plan) else "append"
    return mode


def _column(frame: Any, key: Any) -> Any:
    if isinstance(key, list):
        return functions.array(*(_column(frame, one) for one in key))
    if isinstance(key, str) and key in frame.columns:
        key = "`" + key.replace("`", "``") + "`"  # a dot in it is no field access
    try:
        column = frame[key] if isinstance(key, str) else key
        kind = frame.select(column).schema[0].dataType
    except AnalysisException as error:
        raise InputError(
            f"cannot select {describe(key)}; the columns are {listing(frame.columns, 30)}"
        ) from error
    if isinstance(kind, VectorUDT):  # vector_to_array raises a Java error on a null
        return functions.when(column.isNotNull(), vector_to_array(column))
    return column


def _list_widths(template: Any) -> dict[str, int]:
    """The arguments that take a value per class, for batches that have no list to measure."""
    result = template.compute()
    task = getattr(result, "pooled", result)
    classes = len(getattr(task, "classes", ())) or 1
    has_one_label_per_row = hasattr(task, "accuracy")
    return {"y_true": 1 if has_one_label_per_row else classes, "y_score": classes}


def _result_limit(session: Any) -> int:
    """Spark caps what an action returns, and no one value may pass 2 GB."""
    setting = session.conf.get("spark.driver.maxResultSize", "1g").strip().lower()
    found = re.fullmatch(r"(\d+)\s*([kmgtp]?)b?", setting)
    limit = int(found[1]) * 1024 ** " kmgtp".index(found[2] or " ") if found else 0
    return min(limit * 99 // 100, _LARGEST_VALUE) if limit else _LARGEST_VALUE


def _stage(
    start: bytes,
    limit: int,
    compress: bool,
    add: Callable[[Any, Any], None],
    batches: Iterable[Any],
) -> Iterator[Any]:
    """One task: all that it is given becomes one row, or none if it is given nothing."""
    total, state, refusal, seen = from_bytes(start), None, None, False
    context = TaskContext.get()
    partition = context.partitionId() if context else 0
    # Saving seldom shrinks a state to a third. Past that size, a trial save can stop the job early.
    suspect_bytes = 3 * limit
    try:
        for batch in batches:
            seen = True
            add(total, batch)
            if add is _add_states and total.nbytes > suspect_bytes:
                _saved_within(limit, total, compress)
                suspect_bytes = 2 * total.nbytes
        state = _saved_within(limit, total, compress)
    except StreamevalError as error:
        where = "" if add is _add_states else f"partition {partition}: "
        state, refusal = None, f"{where}{error}"
    if seen:
        yield pa.record_batch([[partition // _FAN_IN], [state], [refusal]], schema=_ARROW_SCHEMA)


def _saved_within(limit: int, total: Accumulator, compress: bool) -> bytes:
    if len(state := total.to_bytes(compress=compress)) <= limit:
        return state
    raise InputError(
        f"the state is larger than the {limit:,} bytes that Spark can return to the driver. "
        f"Give the template max_bytes, {'' if compress else 'pass compress=True, '}"
        "or raise spark.driver.maxResultSize (which helps up to 2 GB)"
    )


def _add_batch(widths: dict[str, int], total: Any, batch: Any) -> None:
    arguments = {name: batch.column(name) for name in batch.schema.names}
    mask, masked = arguments.get("mask"), np.zeros(len(batch), bool)
    if mask is not None and pa.types.is_primitive(mask.type):
        masked = mask.to_numpy(zero_copy_only=False) == 0
    for name, values in arguments.items():
        is_list = pa.types.is_list(values.type) or pa.types.is_large_list(values.type)
        if pa.types.is_map(values.type):  # of ids to grades or scores
            arguments[name] = [None if row is None else dict(row) for row in values.to_pylist()]
        elif is_list and task_of(total).IS_RAGGED:
            arguments[name] = values.to_pylist()
        elif is_list:
            arguments[name] = _matrix(name, values, masked, widths.get(name, 1))
    scores, column = arguments.get("y_score"), positive_column(total)
    if column is not None and isinstance(scores, np.ndarray) and scores.shape[1] == 2:
        # Spark ML gives a margin m as the pair (-m, m), so one entry is the log-odds already.
        sums = scores.sum(axis=1)
        if ((abs(sums) > SUM_TOLERANCE) & (abs(sums - 1) > SUM_TOLERANCE)).any():
            raise InputError(
                "the pairs in y_score are neither probabilities nor margins (-m, m), so one entry "
                "cannot rank the rows. Pass the probabilities, or the difference of two logits"
            )
        arguments["y_score"] = score_of_class(scores, column, are_logits=False)
    add_rows(total, arguments)


def _matrix(name: str, lists: Any, masked: Array, default_width: int) -> Array:
    """A row per list. A null or empty list becomes NaN, and so does a masked one of any length."""
    lengths = lists.value_lengths().fill_null(0).to_numpy()
    present = (lengths > 0) & ~masked
    widths = np.unique(lengths[present]).tolist() or [default_width]
    if len(widths) > 1:
        raise InputError(f"the lists in {name} have different lengths: {listing(widths)}")
    kept = lists if present.all() else lists.filter(present)
    matrix: Array = kept.flatten().to_numpy(zero_copy_only=False).reshape(-1, widths[0])
    if kept is lists:
        return matrix
    filled = np.full((len(lists), widths[0]), np.nan, np.result_type(matrix, float))
    filled[present] = matrix
    return filled


def _add_states(total: Any, batch: Any) -> None:
    for state, refusal in zip(batch.column("state"), batch.column("refusal"), strict=True):
        if refusal.is_valid:
            raise InputError(refusal.as_py())
        total += from_bytes(state.as_py())
