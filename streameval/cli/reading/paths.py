"""The files that a name on the command line stands for, and what their paths say."""

import glob
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from urllib.parse import unquote

from streameval.errors import InputError

_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


def expand(names: Iterable[str]) -> list[str]:
    """Each folder and each pattern replaced by its files, in sorted order."""
    names = list(names)
    # A shell that expands folder/* passes on the markers too.
    tables = [name for name in names if not _is_marker(Path(name))] or names
    return [file for name in tables for file in _files_of(name)]


def _is_marker(path: Path) -> bool:
    return bool(re.fullmatch(r"_(SUCCESS|(common_)?metadata|(started|committed)_\w+)", path.name))


def _files_of(name: str) -> list[str]:
    if name == "-" or not (Path(name).is_dir() or re.search(r"[*?[]", name)):
        return [name]
    if Path(name).exists():
        found = list(_walk(Path(name))) if Path(name).is_dir() else [name]
    else:
        is_meant = Path(name).name.startswith((".", "_"))
        matched = map(Path, glob.glob(name, recursive=True))  # noqa: PTH207 (it may be absolute)
        found = [
            file for path in matched if is_meant or not _is_hidden(path) for file in _walk(path)
        ]
    if not found:
        raise InputError(f"{name}: there is no file to read there")
    return sorted(set(found))


def _walk(path: Path) -> Iterator[str]:
    if not path.is_dir():
        yield str(path)
        return
    for entry in path.iterdir():
        if entry.name == "_delta_log":
            raise InputError(
                f"{path} is a Delta table, whose files may hold deleted rows: export it"
            )
        if not _is_hidden(entry):
            yield from _walk(entry)


def _is_hidden(path: Path) -> bool:
    """Hadoop hides names that start with . or _, unless they are partitions."""
    return path.name.startswith(".") or (path.name.startswith("_") and "=" not in path.name)


def partitions(name: str) -> dict[str, str]:
    """The values that Hive's folders, such as day=3, give to all the rows of a file."""
    folders = name.replace(os.sep, "/").split("/")[:-1]
    pairs = (folder.split("=", 1) for folder in folders if "=" in folder)
    return {unquote(key): "" if value == _HIVE_NULL else unquote(value) for key, value in pairs}


def is_pipe(name: str) -> bool:
    """Whether the name can be read only once, and only by this process."""
    return name == "-" or not Path(name).is_file()


def is_state(name: str) -> bool:
    """Whether the file starts as a saved state does. A pipe is never a state, and stays unread."""
    if is_pipe(name):
        return False
    with Path(name).open("rb") as file:
        return bool(re.match(rb"(?s)PK\x03\x04.{26}header\.json", file.read(64)))


def shown(name: str) -> str:
    """The file's name in a message."""
    return "standard input" if name == "-" else name
