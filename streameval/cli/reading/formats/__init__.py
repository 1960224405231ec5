"""Each format, read by the library that owns it into batches of Arrow arrays.

A format is told by its first bytes, since standard input has no name to go by.
"""

import io
import lzma
import re
import zlib
from collections.abc import Generator

import pyarrow as pa

from streameval.cli.reading import arrow, paths
from streameval.cli.reading.formats import binary, delimited, lines, streams
from streameval.cli.reading.formats.source import Batch, Batches, Source
from streameval.errors import InputError

_READ_FROM_A_PATH = {
    rb"PAR1": binary.parquet,
    rb"ARROW1\0|\xff\xff\xff\xff": binary.feather,
    rb"\x93NUMPY": binary.numpy,
    rb"PK\x03\x04": binary.archive,
    rb"\xd0\xcf\x11\xe0": binary.workbook,
}
_WIDE_ENCODINGS = {
    rb"\xff\xfe\0\0|\0\0\xfe\xff": "utf-32",
    rb"\xff\xfe|\xfe\xff": "utf-16",
    rb"([^\0]\0){4}": "utf-16-le",
    rb"(\0[^\0]){4}": "utf-16-be",
}


def read_batches(source: Source) -> Generator[Batch, None, None]:
    """Raises `InputError`, with the file's name, for whatever is wrong with its content."""
    name = paths.shown(source.name)
    try:
        with streams.open_bytes(source.name) as stream:
            for batch in _of_stream(source, stream):
                for column, value in source.constants.items():
                    batch.columns[column] = pa.repeat(arrow.scalar(value), batch.size)
                yield batch
    except InputError as error:
        raise InputError(f"{name}: {error}") from error
    except (EOFError, zlib.error, lzma.LZMAError, pa.ArrowException, OSError) as error:
        if getattr(error, "errno", None) or isinstance(error, MemoryError):
            raise
        raise InputError(f"{name}: the file is damaged or truncated ({error})") from error


def _of_stream(source: Source, stream: io.BufferedReader) -> Batches:
    start = stream.peek(512)[:512]
    for magic, read in _READ_FROM_A_PATH.items():
        if re.match(magic, start):
            with streams.as_path(source.name, stream) as path:
                yield from read(source, path)
            return
    try:
        decoded = io.TextIOWrapper(stream, source.options.encoding)
        yield from _of_text(source, streams.Text(decoded, source.options.skip), start)
    except UnicodeError as error:
        raise InputError(_why_not_text(start, source.options.encoding)) from error


def _of_text(source: Source, text: streams.Text, start: bytes) -> Batches:
    if "\0" in text.ahead.partition("\n")[0]:
        raise InputError(_why_not_text(start, source.options.encoding))
    if source.wanted.fixed_header:
        return lines.spaced(source, text, source.wanted.fixed_header)
    if found := re.match(r'\s*(\[\s*)?\{\s*"', text.ahead):
        return lines.json_array(source, text) if found[1] else lines.json_lines(source, text)
    return delimited.read(source, text)


def _why_not_text(start: bytes, encoding: str) -> str:
    wrong = f"the text is not {encoding.removesuffix('-sig')}"
    for pattern, name in _WIDE_ENCODINGS.items():
        if re.match(pattern, start):
            is_given = name == encoding
            return f"{wrong} throughout" if is_given else f"{wrong}: pass --encoding {name}"
    if re.search(rb"[\0-\x08]", start):
        return "this is neither text nor Parquet, Arrow, NumPy's .npy or .npz, or a workbook"
    example = "cp1252" if encoding.startswith("utf-8") else "utf-8"
    return f"{wrong}: name its encoding, as in --encoding {example}"
