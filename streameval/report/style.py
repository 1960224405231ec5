"""What the plots have in common."""

from collections.abc import Sequence
from typing import Any

from matplotlib.artist import Artist
from matplotlib.axes import Axes

FAINT = "0.55"
# More parts than this are drawn faintly, with no names.
MOST_NAMED = 8


def label(ax: Axes, title: str, x: str, y: str) -> None:
    ax.set(title=title, xlabel=x, ylabel=y)
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(color="0.92")
    ax.set_axisbelow(True)


def unit_square(ax: Axes, title: str, x: str, y: str) -> None:
    label(ax, title, x, y)
    ax.set(xlim=(-0.01, 1.01), ylim=(-0.01, 1.03))


def legend(ax: Axes, entries: Sequence[tuple[Artist, str]], **keywords: Any) -> None:
    """Adds to the legend that is there. A $ or a leading _ in a name stays text."""
    if old := ax.get_legend():
        names = [name.get_text() for name in old.get_texts()]
        entries = [*zip(old.legend_handles, names, strict=True), *entries]  # type: ignore[list-item]
    if entries:
        handles = [handle for handle, _ in entries]
        new = ax.legend(handles, ["name"] * len(entries), fontsize="small", **keywords)
        for shown, (_, name) in zip(new.get_texts(), entries, strict=True):
            shown.set(text=name, parse_math=False)


def remark(ax: Axes, words: str) -> None:
    """In place of what cannot be drawn."""
    ax.text(0.5, 0.5, words, color=FAINT, ha="center", transform=ax.transAxes, parse_math=False)
