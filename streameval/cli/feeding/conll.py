"""conlleval's input: a line per token that ends in its true and its predicted tag."""

import io
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from streameval.accumulators.tasks.spans import Spans
from streameval.cli.feeding.request import Request
from streameval.cli.options import FileOptions, refuse_unused
from streameval.cli.reading.formats import naming_errors, streams
from streameval.errors import InputError, RowError

_SUITED = {"spans", "scheme", "ignore", "encoding", "skip"}
_BOUNDARY, _DOCUMENT = b"-X-", b"-DOCSTART-"
_TOKENS_PER_UPDATE = 1 << 18


class _TagColumns(NamedTuple):
    truth: list[list[str]]
    predicted: list[list[str]]
    lines: list[int]  # the number of each sentence's first one


def read_sentences(request: Request, files: Sequence[str]) -> Spans:
    """The accumulator of all the files' sentences. A file's end also ends a sentence."""
    flags = vars(request.task) | vars(request.file_options)
    unsuited = {name: value or None for name, value in flags.items() if name not in _SUITED}
    refuse_unused(
        "--spans", **unsuited, by=request.by, time=request.time, threshold=request.threshold
    )
    total = Spans(scheme=request.task.scheme, ignore=[-100, *(request.task.ignore or ())])
    for name in files:
        with naming_errors(name), streams.open_bytes(name) as stream:
            for batch in _batches(_lines(stream, request.file_options)):
                try:
                    total.update(batch.truth, batch.predicted)
                except RowError as error:
                    sentence, token = error.position
                    side = "true" if error.argument == "y_true" else "predicted"
                    line = batch.lines[sentence] + token
                    raise InputError(f"line {line}: the {side} tag {error.problem}") from error
    if not (request.may_be_empty or total.compute().count):
        raise InputError("there are no sentences")
    return total


def _lines(stream: io.BufferedReader, options: FileOptions) -> Iterator[tuple[int, list[bytes]]]:
    """The number and the fields of each. As bytes, a no-break space in a word parts nothing."""
    decoded = streams.decoded(stream, options.encoding)
    try:
        text = streams.Text(decoded, options.skip)
        number = text.skipped + 1
        while lines := text.piece().encode().split(b"\n")[:-1]:
            yield from enumerate(map(bytes.split, lines), number)
            number += len(lines)
    except UnicodeError as error:
        raise InputError(f"this is not {decoded.encoding} text: pass --encoding") from error


def _batches(lines: Iterator[tuple[int, list[bytes]]]) -> Iterator[_TagColumns]:
    batch, tokens, usual, is_new = _TagColumns([], [], []), 0, 0, True
    for number, fields in lines:
        if not fields or fields[0] == _BOUNDARY:
            is_new = True
            continue
        if len(fields) < 2:
            raise InputError(
                f"line {number} must end in a true and a predicted tag, with white space between"
            )
        if fields[0] != _DOCUMENT:
            usual = usual or len(fields)
            if len(fields) < usual:  # if its prediction is missing, another column may hold tags
                raise InputError(
                    f"line {number} has {len(fields)} fields, and the first has {usual}"
                )
        if is_new:
            if tokens >= _TOKENS_PER_UPDATE:
                yield batch
                batch, tokens = _TagColumns([], [], []), 0
            batch.truth.append([])
            batch.predicted.append([])
            batch.lines.append(number)
        batch.truth[-1].append(fields[-2].decode())
        batch.predicted[-1].append(fields[-1].decode())
        tokens, is_new = tokens + 1, False
    yield batch
