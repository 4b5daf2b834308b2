"""A figure as SVG, with its margins worked out in one pass.

matplotlib's layout engines measure every label several times over, which takes longer
than the drawing. The report's figures are plain grids, so a few sums do.
"""

import io
import threading
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.textpath import text_to_path

from diagnostics.plots.style import LEGEND_COLUMNS, without_pyplot

_SETTINGS: Any = {
    "svg.fonttype": "none",  # so that the browser's fonts cover every script
    "svg.hashsalt": "",
    "text.usetex": False,
    "savefig.bbox": None,
    "axes.titley": 1,
}
# Lengths are in points.
_GAP, _TICK, _LINE = 5, 7, 1.25
_COLOUR_BAR = 14
# matplotlib's settings and Python's warning filters belong to the whole process.
_ONE_AT_A_TIME = threading.RLock()


@contextmanager
def drawing_for_svg() -> Iterator[None]:
    """Make and save figures within this, apart from pyplot and from other threads."""
    with (
        _ONE_AT_A_TIME,
        without_pyplot(),
        matplotlib.rc_context(_SETTINGS),
        warnings.catch_warnings(),
    ):
        # matplotlib only measures the text here; the browser draws it.
        warnings.filterwarnings(
            "ignore", "Glyph .* missing from font|Matplotlib currently does not support"
        )
        yield


def to_svg(figure: Figure) -> bytes:
    """Lay out a grid of panels, or one panel with a colour bar, and save it."""
    _lay_out(figure)
    buffer = io.BytesIO()
    no_metadata = dict.fromkeys(("Date", "Creator", "Format", "Type"))
    figure.savefig(buffer, format="svg", dpi=100, metadata=no_metadata)
    return buffer.getvalue()


def _lay_out(figure: Figure) -> None:
    panels = [ax for ax in figure.axes if ax.get_label() != "<colorbar>"]
    bars = [ax for ax in figure.axes if ax not in panels]
    width, height = 72 * figure.get_size_inches()
    specs: list[Any] = [ax.get_subplotspec() for ax in panels]
    rows, columns = (1, 1) if bars else specs[0].get_geometry()[:2]
    names = _TICK + _width(t for ax in panels for t in ax.get_yticklabels()) + _GAP
    numbers = _TICK + _LINE * float(panels[0].xaxis.majorTicks[0].label1.get_fontsize())
    left = names + max(_height(ax.yaxis.label) for ax in panels) + _GAP
    bottom = numbers + max(_height(ax.xaxis.label) for ax in panels) + _GAP
    top = max(map(_headroom, panels)) + _GAP
    right = 3 * _GAP + sum(
        _COLOUR_BAR + _TICK + _width(b.get_yticklabels()) for b in bars
    )
    across, down = width / columns - left - right, height / rows - bottom - top
    for k, ax in enumerate(panels):
        row, column = divmod(k, columns)
        x, y = column / columns + left / width, 1 - (row + 1) / rows + bottom / height
        ax.set_position((x, y, across / width, down / height))
        ax.xaxis.set_label_coords(0.5, -numbers / down)
        ax.yaxis.set_label_coords(-names / across, 0.5)
        _shrink(ax.title, across + 2 * right)
    for bar in bars:
        x, y = (width - right + 2 * _GAP) / width, (bottom + down / 5) / height
        bar.set_box_aspect(None)
        bar.set_position((x, y, _COLOUR_BAR / width, 0.6 * down / height))


def _shrink(title: Text, room: float) -> None:
    """Make a title small enough to be seen whole."""
    if (needed := _width([title])) > room:
        title.set_fontsize(float(title.get_fontsize()) * room / needed)


def _width(texts: Iterable[Text]) -> float:
    """That of the widest text."""
    fonts = {
        line: text.get_fontproperties()
        for text in texts
        for line in text.get_text().splitlines()
    }
    measure = text_to_path.get_text_width_height_descent
    return max(
        (measure(text, font, False)[0] for text, font in fonts.items()), default=0
    )


def _height(text: Text) -> float:
    return _LINE * float(text.get_fontsize()) * len(text.get_text().splitlines())


def _headroom(ax: Axes) -> float:
    """The height of the title, or of the legend that stands in its place."""
    legend = ax.get_legend()
    if legend is None or ax.get_title():
        return _height(ax.title) + _GAP
    n_rows = -(-len(legend.get_texts()) // LEGEND_COLUMNS)
    return 1.3 * n_rows * _height(legend.get_texts()[0]) + _GAP
