"""Each format, read by the library that owns it into batches of Arrow arrays.

A format is told by its first bytes, since standard input has no name to go by.
"""

import io
import lzma
import re
import zlib
from collections.abc import Generator, Iterator
from contextlib import contextmanager

import pyarrow as pa

from streameval.cli.reading import paths
from streameval.cli.reading.formats import binary, delimited, lines, streams, trec, workbook
from streameval.cli.reading.formats.source import FileBatch, FileBatches, Source
from streameval.errors import InputError

_READ_FROM_A_PATH = {
    rb"PAR1": binary.parquet,
    rb"ARROW1\0|\xff\xff\xff\xff": binary.feather,
    rb"\x93NUMPY": binary.numpy,
    rb"PK\x03\x04": binary.archive,
    rb"\xd0\xcf\x11\xe0": workbook.read,
}
_NOT_TEXT = (
    "this is not {} text, nor Parquet, Arrow, .npy, .npz or a workbook. For text in another "
    "encoding, pass --encoding, as in utf-16-le or cp1252"
)


def read_batches(source: Source) -> Generator[FileBatch, None, None]:
    """Raises `InputError`, with the file's name, for whatever is wrong with its content."""
    with naming_errors(source.name), streams.open_bytes(source.name) as stream:
        for batch in _of_stream(source, stream):
            yield source.completed(batch)


@contextmanager
def naming_errors(file: str) -> Iterator[None]:
    """Whatever is wrong with the file's content becomes an `InputError` that has its name."""
    name = paths.shown(file)
    try:
        yield
    except InputError as error:
        raise InputError(f"{name}: {error}") from error
    except (EOFError, zlib.error, lzma.LZMAError, pa.ArrowException, OSError) as error:
        if getattr(error, "errno", None) or isinstance(error, MemoryError):
            raise
        raise InputError(f"{name}: the file is damaged or truncated ({error})") from error


def _of_stream(source: Source, stream: io.BufferedReader) -> FileBatches:
    start = stream.peek(512)[:512]
    for magic, read in _READ_FROM_A_PATH.items():
        if re.match(magic, start):
            with streams.as_path(source.name, stream) as path:
                yield from read(source, path)
            return
    decoded = streams.decoded(stream, source.options.encoding)
    if not (source.options.encoding or decoded.encoding.startswith("utf")):
        source.remarks.add(f"read text as {decoded.encoding}; --encoding names another")
        source.remarks.encodings.add(decoded.encoding)
    try:
        yield from _of_text(source, streams.Text(decoded, source.options.skip))
    except UnicodeError as error:
        raise InputError(_NOT_TEXT.format(decoded.encoding)) from error


def _of_text(source: Source, text: streams.Text) -> FileBatches:
    if "\0" in text.ahead.partition("\n")[0]:
        raise UnicodeError  # UTF-16 can be valid UTF-8, with a NUL in every other byte
    found = re.match(rf'(?:\s*(?:{lines.COMMENT}).*\n)*\s*(\[\s*)?\{{\s*"', text.ahead)
    if source.wanted.fixed_header:
        return trec.nested(source, text) if found else trec.spaced(source, text)
    if found:
        return lines.json_array(source, text) if found[1] else lines.json_lines(source, text)
    return delimited.read(source, text)
