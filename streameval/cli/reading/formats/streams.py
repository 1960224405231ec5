"""Files and standard input as bytes, and as text in pieces of a bounded size."""

import bz2
import codecs
import gzip
import io
import lzma
import re
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any

import pyarrow as pa

from streameval.cli.reading import paths
from streameval.errors import InputError

PIECE_CHARACTERS = 1 << 21
HEAD_CHARACTERS = 1 << 16  # enough to tell the format
CHARACTERS_PER_COLUMN = 400  # a batch has a cost for each column, so a wide table needs larger ones
LONGEST_LINE = 2_000_000
_BYTE_ORDER_MARK = "\ufeff"
_SAMPLE_BYTES = 1 << 20
# Given every encoding to choose from, a few accents are often taken for a rare one.
_ENCODINGS = "utf_16 utf_32 cp1252 cp1251 cp932 cp949 gb18030 big5"

_DECOMPRESSORS: dict[bytes, Callable[[Any], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh\d1AY": bz2.open,
    rb"\xfd7zXZ": lzma.open,
    rb"\x28\xb5\x2f\xfd": lambda file: pa.CompressedInputStream(file, "zstd"),
}


@contextmanager
def open_bytes(name: str) -> Iterator[io.BufferedReader]:
    """The content, decompressed."""
    with ExitStack() as stack:
        stream: Any = (
            sys.stdin.buffer if name == "-" else stack.enter_context(Path(name).open("rb"))
        )
        start = stream.peek(8)
        for magic, decompress in _DECOMPRESSORS.items():
            if re.match(magic, start):
                stream = stack.enter_context(io.BufferedReader(decompress(stream)))
        yield stream


@contextmanager
def as_path(name: str, stream: io.BufferedReader) -> Iterator[str]:
    """For formats that are read out of order. What is piped or compressed is copied first."""
    if isinstance(stream.raw, io.FileIO) and not paths.is_pipe(name):
        yield name
        return
    with scratch_folder() as folder:
        with (folder / "copy").open("wb") as copy:
            shutil.copyfileobj(stream, copy)
        yield str(folder / "copy")


@contextmanager
def scratch_folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="streameval-", ignore_cleanup_errors=True) as folder:
        yield Path(folder)


def decoded(stream: io.BufferedReader, encoding: str | None) -> io.TextIOWrapper:
    whole = io.BufferedReader(stream, _SAMPLE_BYTES)  # its `peek` is full, even from a pipe
    try:  # not left to charset-normalizer, which takes the UTF-8 of "São Paulo" for Korean
        codecs.getincrementaldecoder("utf-8")().decode(b"" if encoding else whole.peek())
    except UnicodeError:
        from charset_normalizer import from_bytes

        best = from_bytes(whole.peek(), threshold=1, cp_isolation=_ENCODINGS.split()).best()
        encoding = best.encoding if best else None
    return io.TextIOWrapper(whole, encoding or "utf-8")


class Text:
    """Decoded text, in which every line ends in a line feed."""

    def __init__(self, stream: IO[str], skip: int = 0) -> None:
        self._stream, self.skipped = stream, 0
        while self.skipped < skip and stream.readline(LONGEST_LINE):
            self.skipped += 1
        # What was read, and is not yet in a piece.
        self.ahead = stream.read(HEAD_CHARACTERS).removeprefix(_BYTE_ORDER_MARK)

    def piece(self, least: int = 0) -> str:
        """Some whole lines. Empty at the end."""
        piece, self.ahead = self.ahead + self._stream.read(max(least, PIECE_CHARACTERS)), ""
        piece += self._stream.readline(LONGEST_LINE)
        if len(piece) - piece.rfind("\n", 0, -1) > LONGEST_LINE:
            raise InputError(f"a line is longer than {LONGEST_LINE:,} characters")
        if len(piece) > LONGEST_LINE and piece.isspace():
            raise InputError(f"more than {LONGEST_LINE:,} characters in a row are blank")
        piece = piece.replace(_BYTE_ORDER_MARK, "")  # files that were joined each bring one
        return piece if not piece or piece.endswith("\n") else piece + "\n"

    def copy_to(self, file: IO[str]) -> None:
        file.write(self.ahead)
        shutil.copyfileobj(self._stream, file)
