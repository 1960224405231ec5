"""Each format, read by the library that owns it into batches of Arrow arrays.

A format is told by its first bytes, since standard input has no name to go by.
"""

import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from typing import Any

import pyarrow as pa

from streameval.cli.reading import paths
from streameval.cli.reading.formats import binary, delimited, lines, streams, trec, workbook
from streameval.cli.reading.formats.source import FileBatch, FileBatches, Source
from streameval.errors import InputError

_ZIP = b"PK\x03\x04"
_DAMAGE = EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, pa.ArrowException, OSError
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
    except _DAMAGE as error:
        if getattr(error, "errno", None) or isinstance(error, MemoryError):
            raise
        raise InputError(f"{name}: the file is damaged or truncated ({error})") from error


def _of_stream(source: Source, stream: io.BufferedReader) -> FileBatches:
    start = stream.peek(512)[:512]
    read_from_a_path: dict[bytes, Callable[[Source, str], FileBatches]] = {
        rb"PAR1": binary.parquet,
        rb"ARROW1\0|\xff\xff\xff\xff": binary.feather,
        rb"\x93NUMPY": binary.numpy,
        _ZIP: _of_archive,
        rb"\xd0\xcf\x11\xe0": workbook.read,
    }
    for magic, read in read_from_a_path.items():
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


def _of_archive(source: Source, path: str) -> FileBatches:
    with zipfile.ZipFile(path) as file:
        members = [name for name in file.namelist() if not re.search("^__MACOSX/|/$", name)]
        if all(member.endswith(".npy") for member in members):
            yield from binary.numpy(source, path)
        elif "[Content_Types].xml" in members or "content.xml" in members:
            yield from workbook.read(source, path, tells_merges="content.xml" not in members)
        elif "header.json" in members:
            raise InputError("this is a saved state, not a table: `streameval show` prints it")
        else:
            try:
                only: Any = file.open(members[0])
            except RuntimeError as error:  # a password, or a rare method of compression
                raise InputError(f"unpack this zip file ({error})") from None
            with io.BufferedReader(only) as stream:
                if members[1:] or stream.peek().startswith(_ZIP):
                    raise InputError("this zip file holds more than one plain table: unpack it")
                yield from _of_stream(source, stream)


def _of_text(source: Source, text: streams.Text) -> FileBatches:
    if "\0" in text.ahead.partition("\n")[0]:
        raise UnicodeError  # UTF-16 can be valid UTF-8, with a NUL in every other byte
    found = re.match(rf'(?:\s*(?:{lines.COMMENT}).*\n)*\s*(\[\s*)?\{{\s*"', text.ahead)
    if source.wanted.fixed_header:
        return trec.nested(source, text) if found else trec.spaced(source, text)
    if found:
        return lines.json_array(source, text) if found[1] else lines.json_lines(source, text)
    return delimited.read(source, text)
