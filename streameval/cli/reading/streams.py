"""Table files and standard input, as pieces of a bounded size that DuckDB can read."""

import gzip
import io
import re
import shutil
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any, Literal, TypeAlias

from streameval.errors import InputError

Format: TypeAlias = Literal["csv", "json", "parquet"]

PIECE_CHARACTERS = 1 << 23
LONGEST_RECORD = 2_000_000  # the same as DuckDB's limit

# How NumPy, Arrow, zstd, bzip2, xz and xls files start. No --encoding makes text of them.
_UNREAD_FORMATS = rb"\x93NUMPY|ARROW1\0|\x28\xb5\x2f\xfd|BZh\d1AY|\xfd7zXZ|\xd0\xcf\x11\xe0"
_BLANK_LINE = re.compile(r"\n[ \t]+(?=\n)")


@contextmanager
def open_bytes(name: str) -> Iterator[io.BufferedReader | gzip.GzipFile]:
    with ExitStack() as stack:
        stream: Any = (
            sys.stdin.buffer if name == "-" else stack.enter_context(Path(name).open("rb"))
        )
        if stream.peek(2).startswith(b"\x1f\x8b"):
            stream = stack.enter_context(gzip.GzipFile(fileobj=stream))
        yield stream


def format_of(stream: io.BufferedReader | gzip.GzipFile, encoding: str) -> Format:
    """The format is told by the first bytes, since standard input has no name to go by."""
    start = stream.peek(64)
    if start.startswith(b"PAR1"):
        return "parquet"
    if start.startswith(b"PK\x03\x04"):
        raise InputError("this is a zip file (a saved state, or a workbook), not a table")
    if re.match(_UNREAD_FORMATS, start):
        raise InputError("this is not CSV, TSV, JSON Lines or Parquet, whether gzipped or not")
    return "json" if re.match(r'\ufeff?[\s\[]*\{\s*"', start.decode(encoding, "ignore")) else "csv"


def is_state(name: str) -> bool:
    """Whether the file starts as a saved state does. A pipe is never a state, and stays unread."""
    if name == "-" or not Path(name).is_file():
        return False
    with Path(name).open("rb") as file:
        return bool(re.match(rb"(?s)PK\x03\x04.{26}header\.json", file.read(64)))


def seekable_path(name: str, stream: io.BufferedIOBase, scratch: Path) -> Path:
    """Parquet is read from its end, so a pipe or a gzipped file is copied out first."""
    if name != "-" and Path(name).is_file() and not isinstance(stream, gzip.GzipFile):
        return Path(name).resolve()
    with scratch.open("wb") as copy:
        shutil.copyfileobj(stream, copy)
    return scratch


class Lines:
    """Text in whole records, with every kind of line end read as one."""

    def __init__(self, text: IO[str], *, quoted: bool) -> None:
        self._text, self._quoted = text, quoted
        self.consumed = 0

    def skip(self, count: int) -> None:
        while self.consumed < count and self._text.readline(LONGEST_RECORD):
            self.consumed += 1

    def first_record(self) -> str:
        while (record := self._finish("")) and not record.strip(" \t\n,;"):
            pass
        return record

    def piece(self) -> str:
        text = self._finish(self._text.read(PIECE_CHARACTERS))
        return _BLANK_LINE.sub("\n", "\n" + text)[1:]

    def _finish(self, start: str) -> str:
        """Read on to a line end that is not within quotes."""
        parts, extra = [start], 0
        quotes = start.count('"') if self._quoted else 0
        while line := self._text.readline(LONGEST_RECORD):
            parts.append(line)
            extra += len(line)
            quotes += line.count('"') if self._quoted else 0
            if len(line) == LONGEST_RECORD:
                raise InputError(f"a line is longer than {LONGEST_RECORD:,} characters")
            # A lone quote, as in 5" disk, never closes, so the search for its partner has a limit.
            # If that quote really opened a field, DuckDB refuses the piece.
            if quotes % 2 == 0 or extra >= LONGEST_RECORD:
                break
        text = "".join(parts)
        text += "\n" if text and not text.endswith("\n") else ""
        self.consumed += text.count("\n")
        return text
