"""The tables and pictures that a page is made of, as text."""

import base64
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from diagnostics.report.svg import to_svg

N_OPEN_ROWS = 10
MAX_ROWS = 2_000

_HEADINGS = {
    **dict.fromkeys(("ability_lower", "score_lower"), "lower"),
    **dict.fromkeys(("ability_upper", "score_upper"), "upper"),
    "ability_p_best": "P(ablest)",
    "score_p_best": "P(best)",
    "p_best": "P(best)",
    "rank_lower": "from",
    "rank_upper": "to",
    "rest_correlation": "rest correlation",
    "fit_p_value": "fit p",
    "p_value": "p",
    "item_1": "item",
    "item_2": "other item",
    "rhat": "R-hat",
    "ess_bulk": "bulk ESS",
    "ess_tail": "tail ESS",
    "mcse": "MCSE",
}
_COUNTS = {"rank", "rank_lower", "rank_upper", "ess_bulk", "ess_tail"}


@dataclass(frozen=True)
class Table:
    """A table as text. With ``folded``, the reader opens it by a click."""

    caption: str
    header: list[str]
    rows: list[list[str]]
    numeric: list[bool]
    folded: bool


@dataclass(frozen=True)
class Picture:
    caption: str
    svg_base64: str


Block = Table | Picture | str


def picture(axes: Any, caption: str) -> Picture:
    """The figure that holds these axes."""
    return Picture(caption, base64.b64encode(to_svg(np.ravel(axes)[0].figure)).decode())


def tables(
    frame: pd.DataFrame,
    caption: str,
    first: int = N_OPEN_ROWS,
    patterns: Mapping[Any, str] | None = None,
) -> list[Block]:
    """A table's first rows, and the rest folded away, without empty columns."""
    if frame.empty:
        return []
    shown = frame.head(MAX_ROWS)
    shown = shown.loc[:, (shown.notna() & (shown != "")).to_numpy().any(axis=0)]
    header = [
        _HEADINGS.get(name, str(name)) for name in (shown.index.name or "", *shown)
    ]
    columns = [
        [str(name) for name in shown.index],
        *(_texts(c, (patterns or {}).get(name, ".3f")) for name, c in shown.items()),
    ]
    rows = [list(row) for row in zip(*columns, strict=True)]
    numeric = [False, *(dtype.kind in "iuf" for dtype in shown.dtypes)]
    blocks: list[Block] = [Table(caption, header, rows[:first], numeric, False)]
    if len(rows) > first:
        more = f"Rows {first + 1} to {len(rows):,} of {len(frame):,}"
        blocks.append(Table(more, header, rows[first:], numeric, True))
    return blocks


def _texts(column: pd.Series, of_floats: str) -> list[str]:
    if column.dtype.kind == "b":
        column = column.map({True: "yes", False: "no"})
    pattern = "{}"
    if column.dtype.kind == "f":
        pattern = "{:z,.0f}" if column.name in _COUNTS else f"{{:z{of_floats}}}"
    values = zip(column.tolist(), column.isna().tolist(), strict=True)
    return ["" if absent else pattern.format(value) for value, absent in values]
