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
LONGEST_RECORD = 2_000_000  # as DuckDB's own limit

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


def format_of(stream: io.BufferedReader | gzip.GzipFile) -> Format:
    """By the first bytes, since standard input has no name to go by."""
    start = stream.peek(64)
    if start.startswith(b"PAR1"):
        return "parquet"
    if start.startswith(b"PK\x03\x04"):
        raise InputError("this is a zip file (a saved state, or a workbook), not a table")
    return "json" if re.match(rb'(\xef\xbb\xbf)?[\s\[]*\{\s*"', start) else "csv"


def is_state(name: str) -> bool:
    """Whether it is a zip file that starts as a saved state does. A pipe is left unread."""
    if name == "-" or not Path(name).is_file():
        return False
    with Path(name).open("rb") as file:
        return bool(re.match(rb"(?s)PK\x03\x04.{26}header\.json", file.read(64)))


def seekable_path(name: str, stream: Any, scratch: Path) -> Path:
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
            # A lone quote, as in 5" disk, opens no field; DuckDB refuses one that really does.
            if quotes % 2 == 0 or extra >= LONGEST_RECORD:
                break
        text = "".join(parts)
        text += "\n" if text and not text.endswith("\n") else ""
        self.consumed += text.count("\n")
        return text
