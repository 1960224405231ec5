"""What keeps a page fit to pass on: it names no folder, and quotes no value from a row."""

import os
import re
import shlex
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path, PurePath

from streameval.formatting import spell
from streameval.formatting.description import Message, Note, TextTable
from streameval.report.blocks import Subject

_HIDDEN = "\u2026"
# Messages put the text of a field in quotes. A long one is cut short, and so loses its last quote.
_QUOTED = re.compile(
    r"""(?<!\w)(['"])(?:((?:\\.|(?!\1).){0,58})\1(?!\w)|.{56}\.\.\.|(?:\\.|(?!\1).)*\1)"""
)
# Counts have commas, and a row's place follows one of these words. Anything else may be an id.
_LONG_NUMBER = re.compile(r"(?<![\w.,-])(?<!row )(?<!line )-?\d{5,}(?![\w-]|\.[a-z])")
# In SQL, all but a name in double quotes: a text in either kind of quotes, or a number.
_SQL_VALUE = re.compile(r"""("[^"]*")|'(?:[^']|'')*'|(\$\w*\$).*?\2|(?<![\w.])\.?\d[\w.]*""", re.S)
_ABSOLUTE_FOLDER = re.compile(r"""(?<![^\s'"(])(?:~|[A-Za-z]:)?(?:[/\\][^\s/\\'"]+)+[/\\]""")
_READ_NO_ROWS = "show", "merge"


class Censor:
    """All that a command knows of its machine, and all its messages, reach a page through this."""

    def __init__(self, subject: Subject) -> None:
        self._words = [part for word in shlex.split(subject.command) for part in _parts(word)]
        paths = [*subject.files, *filter(_is_path, [*self._words, *subject.shards])]
        folders = {path.rstrip(os.sep).rpartition(os.sep)[0] for path in paths} - {""}
        self._folders = sorted(map(spell.printable, folders), key=len, reverse=True)

    def subject(self, subject: Subject) -> Subject:
        described = subject.description
        return replace(
            subject,
            description=described._replace(
                summary="\n".join(map(self._without_folders, described.summary.splitlines())),
                blocks=list(map(self._block, described.blocks)),
            ),
            command=shlex.join(self._command()),
            files=list(map(spell.file_name, subject.files)),
            shards=list(map(self._without_folders, subject.shards)),
        )

    def message(self, message: Message, is_shown: Callable[[str], bool]) -> Message:
        """A quoted text stays only if the page shows it anyway, as it does a column or a class."""
        if message.tone != "notice":  # a gate names only keys and slices
            return message
        text = _ABSOLUTE_FOLDER.sub("", self._without_folders(message.text))
        if any(name in self._words[1:2] for name in _READ_NO_ROWS):
            return Message(text)
        typed = set(self._command())

        def hide(found: re.Match[str]) -> str:
            is_public = found[2] is not None and (found[2] in typed or is_shown(found[2]))
            return found[0] if is_public else _HIDDEN

        text = _LONG_NUMBER.sub(_HIDDEN, _QUOTED.sub(hide, text))
        return Message(re.sub(f"{_HIDDEN}(, {_HIDDEN})+", _HIDDEN, text))

    def _command(self) -> Iterable[str]:
        for before, word in zip(["", *self._words], self._words, strict=False):
            if before == "--where":
                hidden = _SQL_VALUE.sub(lambda found: found[1] or _HIDDEN, word)
                yield _ABSOLUTE_FOLDER.sub("", hidden)
            else:
                yield spell.file_name(word) if _is_path(word) else word

    def _block(self, block: TextTable | Note) -> TextTable | Note:
        """A line across a whole table may list shards, which are often named by their files."""
        if isinstance(block, Note):
            return block
        lines = [
            [self._without_folders(line[0])] if len(line) == 1 else line for line in block.lines
        ]
        return replace(block, lines=lines)

    def _without_folders(self, text: str) -> str:
        text = spell.printable(text)
        for folder in (one for one in self._folders if one in text):
            text = re.sub(rf"(?<![\w/\\.]){re.escape(folder)}[/\\]+", "", text)
        return text


def _parts(word: str) -> list[str]:
    """A flag apart from its value."""
    return word.split("=", 1) if word.startswith("--") else [word]


def _is_path(word: str) -> bool:
    """Keys such as f1/cat, formats of dates and shards such as run/3 have slashes too."""
    path = PurePath(word)
    if len(path.parts) < 2:
        return False
    is_file = re.fullmatch(r"\.[A-Za-z]\w*", path.suffix)
    return bool(is_file) or word.startswith("~") or Path(path.parts[0]).is_dir()
