"""What the plots have in common."""

from collections.abc import Sequence
from typing import Any

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.transforms import offset_copy

from streameval.formatting.as_text import width

FAINT = "0.55"
# More parts than this are drawn faintly, with no names.
MOST_NAMED = 8
# In points: the room for an axis's ticks and label, and the widths of the parts of a legend.
_UNDER_AXIS, _HANDLE, _LETTER = 34, 36, 5.2
_LEGEND_OVER_AXES = 1.12  # in width: the legend may reach under the labels at the left


def label(ax: Axes, title: str, x: str, y: str) -> None:
    ax.set(title=title, xlabel=x, ylabel=y)
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(color="0.92")
    ax.set_axisbelow(True)


def unit_square(ax: Axes, title: str, x: str, y: str) -> None:
    label(ax, title, x, y)
    ax.set(xlim=(-0.01, 1.01), ylim=(-0.01, 1.03))


def legend(ax: Axes, entries: Sequence[tuple[Artist, str]]) -> None:
    """Adds to the legend that is there. A $ or a leading _ in a name stays text."""
    if old := ax.get_legend():
        names = [name.get_text() for name in old.get_texts()]
        entries = [*zip(old.legend_handles, names, strict=True), *entries]  # type: ignore[list-item]
    if entries:
        handles = [handle for handle, _ in entries]
        place = _below(ax, [name for _, name in entries]) if _can_make_room(ax) else {}
        new = ax.legend(handles, ["name"] * len(entries), fontsize=9.5, **place)
        for shown, (_, name) in zip(new.get_texts(), entries, strict=True):
            shown.set(text=name, parse_math=False)


def _can_make_room(ax: Axes) -> bool:
    """On a caller's own figure with no layout, a legend outside the axes would be cut off."""
    return isinstance(ax.figure, Figure) and ax.figure.get_layout_engine() is not None


def _below(ax: Axes, names: Sequence[str]) -> dict[str, Any]:
    """The legend's place under the label of the axis, where it can cover no curve."""
    assert isinstance(ax.figure, Figure)
    lowered = offset_copy(ax.transAxes, ax.figure, y=-_UNDER_AXIS, units="points")
    entry = _HANDLE + _LETTER * max(map(width, names))
    columns = max(1, int(_LEGEND_OVER_AXES * ax.bbox.width * 72 / ax.figure.dpi / entry))
    anchor = {"bbox_to_anchor": (0.5, 0), "bbox_transform": lowered}
    return {"loc": "upper center", "ncols": columns, "frameon": False, "columnspacing": 1, **anchor}


def remark(ax: Axes, words: str) -> None:
    """In place of what cannot be drawn."""
    ax.text(0.5, 0.5, words, color=FAINT, ha="center", transform=ax.transAxes, parse_math=False)
