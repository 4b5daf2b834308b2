"""Colours, axes and labels that all the plots share."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

# Okabe and Ito's palette, which survives the common kinds of colour blindness.
BLUE, ORANGE = "#0072B2", "#D55E00"
COLOURS = (BLUE, "#E69F00", "#009E73", "#CC79A7", ORANGE, "#56B4E9", "#000000")
INK, GREY = "#222222", "#888888"
MARKERS = "o^sDvPX*<>"
MAX_NAMED_ROWS = 30
MAX_DRAWN_ROWS = 5_000  # several to a pixel already
LEGEND_COLUMNS = 3

_detached = ContextVar("detached", default=False)


@contextmanager
def without_pyplot() -> Iterator[None]:
    """Make new figures that no window, notebook or list of open figures knows of.

    They have no layout engine; whoever saves them sets their margins.
    """
    token = _detached.set(True)
    try:
        yield
    finally:
        _detached.reset(token)


def colour(k: int) -> str:
    """The colour of the k-th series."""
    return COLOURS[k % len(COLOURS)]


def one_axes(ax: Axes | None, size: tuple[float, float] = (7, 4)) -> Axes:
    """The caller's axes, or those of a new figure."""
    return panels(ax, 1, size=size)[0]


def panels(
    ax: Any, n: int, *, columns: int = 3, size: tuple[float, float] = (3.1, 2.3)
) -> np.ndarray:
    """`n` of the caller's axes, or a new grid of panels, each `size` inches."""
    if ax is not None:
        axes = np.ravel(ax)
        if len(axes) < n:
            raise ValueError(
                f"This plot has {n} panels, but ax holds {len(axes)} axes."
            )
        return axes[:n]
    columns = min(n, columns)
    rows = math.ceil(n / columns)
    inches = (size[0] * columns, size[1] * rows)
    if _detached.get():
        figure = Figure(figsize=inches)
        figure.set_layout_engine("none")
    else:
        import matplotlib.pyplot as plt

        figure = plt.figure(figsize=inches, layout="constrained")
    axes = np.array([figure.add_subplot(rows, columns, k + 1) for k in range(n)])
    for panel in axes:
        panel.spines[["top", "right"]].set_visible(False)
    return axes


def labels(names: Iterable[Any], width: int = 44) -> np.ndarray:
    """Names as matplotlib shows them literally, cut to `width` characters.

    Pass all the names and index the result, so that a cut name still points to one.
    """
    texts = [
        text
        if text.isprintable()
        else "".join(c if c.isprintable() else " " for c in text)
        for text in map(str, names)
    ]
    short = [_shorten(text, width) for text in texts]
    alike = defaultdict(list)
    for k, text in enumerate(short):
        alike[text].append(k)
    for rows in alike.values():
        # Where names differ only in the middle, show that part.
        first, last = min(texts[k] for k in rows), max(texts[k] for k in rows)
        differ = (i for i, c in enumerate(last) if first[i : i + 1] != c)
        if (start := next(differ, 0) - width // 2) >= 0:
            for k in rows:
                short[k] = f"…{texts[k][start : start + width - 2]}…"
    # A pair of dollar signs would be read as mathematics.
    return np.array([text.replace("$", r"\$") for text in short], dtype=object)


def _shorten(text: str, width: int) -> str:
    if len(text) <= width:
        return text
    return f"{text[: width // 2]}…{text[-((width - 1) // 2) :]}"


def forest(
    ax: Axes | None,
    names: Iterable[Any],
    centre: np.ndarray,
    lower: np.ndarray,
    upper: np.ndarray,
) -> Axes:
    """A point and an interval per row, from the top; long lists name only some rows."""
    n = len(centre)
    ax = one_axes(ax, (8, 1.3 + 0.2 * min(n, MAX_NAMED_ROWS)))
    rows, crowded = spread_rows(n, MAX_DRAWN_ROWS), n > MAX_NAMED_ROWS
    ax.hlines(
        rows,
        lower[rows],
        upper[rows],
        color=BLUE,
        alpha=0.55,
        lw=np.clip(330 / n, 0.2, 2.5),
    )
    ax.plot(centre[rows], rows, "o", color=INK, ms=float(np.clip(250 / n, 1.2, 4.5)))
    if n > 1000:  # or a vector file would grow with every row
        for artist in (ax.collections[-1], ax.lines[-1]):
            artist.set_rasterized(True)
    named = spread_rows(n)
    shown = list(labels(names)[named])
    if crowded:
        shown = [f"{name}  ({k + 1})" for k, name in zip(named, shown, strict=True)]
        ax.set_ylabel(f"{len(named)} of {n:,} named (position)")
    ax.set_yticks(named, shown, fontsize=8)
    margin = max(0.7, 0.015 * n)
    ax.set_ylim(n - 1 + margin, -margin)
    ax.grid(axis="x", color="#e5e5e5")
    ax.set_axisbelow(True)
    return ax


def spread_rows(n: int, most: int = MAX_NAMED_ROWS) -> np.ndarray:
    """All of `n` positions, or `most` evenly spaced ones with the first and last."""
    return np.linspace(0, n - 1, min(n, most)).round().astype(int)


def note_subset(ax: Axes, subset: int | str) -> None:
    """Say beneath a plot that it shows one subset, counted from 1, and why."""
    note = f"Subset {subset} only: the others share no item with it, and so no scale"
    ax.set_xlabel(f"{ax.get_xlabel()}\n{note}")


def legend_above(ax: Axes, *entries: Any, columns: int = LEGEND_COLUMNS) -> None:
    """Put the legend, of handles and labels if given, where it covers no data."""
    ax.legend(
        *entries,
        loc="lower left",
        bbox_to_anchor=(0, 1),
        ncols=columns,
        frameon=False,
        fontsize=8,
        borderaxespad=0.2,
    )
