"""The files that a name on the command line stands for, and what their paths say."""

import glob
import os
import re
from collections.abc import Iterable, Iterator
from fnmatch import fnmatch
from functools import cache
from pathlib import Path
from urllib.parse import unquote

from streameval.errors import InputError

_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"
# What Spark, Windows and Office leave among tables.
_LITTER = re.compile(
    r"(?i)(^|/)(_temporary(/.*)?|_(SUCCESS|(common_)?metadata|(started|committed)_\w+)"
    r"|Thumbs\.db|desktop\.ini|~\$[^/]*)$"
)
# Only these logs tell which of the files beside them hold a table's present rows.
_LOGS = {
    "_delta_log": "a Delta table",
    ".hoodie": "a Hudi table",
    "metadata/[v0-9]*.metadata.json": "an Iceberg table",
    "_spark_metadata": "the sink of a Spark stream",
}


def expand(names: Iterable[str]) -> list[str]:
    """Each folder and each pattern replaced by its files, in sorted order. Each file comes once."""
    names = list(names)
    # A shell that expands folder/* passes on the litter too.
    tables = [name for name in names if not _LITTER.search(Path(name).as_posix())] or names
    files: dict[tuple[Path, str], str] = {}
    real = cache(lambda folder: Path(folder).resolve())  # resolving each file takes long
    for file in (file for name in tables for file in _files_of(name)):
        is_link = os.path.islink(file)  # noqa: PTH114
        folder, own = os.path.split(os.path.realpath(file) if is_link else file)
        files.setdefault((real(folder), own), file)
    if names[1:] or list(files.values()) != names:
        _refuse_logged({folder for folder, _ in files})
    return list(files.values())


def _refuse_logged(folders: set[Path]) -> None:
    for folder in folders.union(*(one.parents for one in folders)):
        for kind in (kind for log, kind in _LOGS.items() if any(folder.glob(log))):
            fault = "whose files may hold deleted rows, or a row twice: export it"
            raise InputError(f"{folder} is {kind}, {fault}")


def _files_of(name: str) -> list[str]:
    if name == "-" or not (Path(name).is_dir() or re.search(r"[*?[]", name)):
        return [name]
    if Path(name).exists():
        found = list(_walk(Path(name)))
    else:
        meant = [part for part in Path(name).parts if _is_hidden(part)]
        found = [
            file
            for path in map(Path, glob.glob(name, recursive=True))  # noqa: PTH207 (may be absolute)
            if all(any(fnmatch(part, m) for m in meant) for part in filter(_is_hidden, path.parts))
            for file in _walk(path)
        ]
    if not found:
        raise InputError(f"{name}: there is no file to read there")
    return sorted(set(found))


def _walk(path: Path) -> Iterator[str]:
    if not path.is_dir():
        yield str(path)
        return
    for entry in path.iterdir():
        if not _is_hidden(entry.name):
            yield from _walk(entry)


def _is_hidden(name: str) -> bool:
    """Hadoop hides names that start with . or _, unless they are partitions."""
    return name[0] == "." or (name[0] == "_" and "=" not in name) or bool(_LITTER.match(name))


def partitions(name: str) -> dict[str, str]:
    """The values that Hive's folders, such as day=3, give to all the rows of a file."""
    folders = name.replace(os.sep, "/").split("/")[:-1]
    pairs = (folder.split("=", 1) for folder in folders if "=" in folder)
    return {unquote(key): "" if value == _HIVE_NULL else unquote(value) for key, value in pairs}


def is_pipe(name: str) -> bool:
    """Whether the name can be read only once, and only by this process."""
    return name == "-" or not os.path.isfile(name)  # noqa: PTH113 (asked often, and Path is slow)


def is_state(name: str) -> bool:
    """Whether the file starts as a saved state does. A pipe is never a state, and stays unread."""
    if is_pipe(name):
        return False
    with Path(name).open("rb") as file:
        return bool(re.match(rb"(?s)PK\x03\x04.{26}header\.json", file.read(64)))


def shown(name: str) -> str:
    """The file's name in a message."""
    return "standard input" if name == "-" else name
