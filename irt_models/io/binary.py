"""Excel workbooks and Parquet files, which need optional packages."""

from __future__ import annotations

import importlib
import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from types import ModuleType
from typing import Any, cast

import pandas as pd

from irt_models.io.columns import as_table
from irt_models.io.messages import listing, log, option
from irt_models.io.words import UNCALCULATED, as_word
from irt_models.limits import check_grid

_QUIET_OPENPYXL = ("ignore", None, UserWarning, re.compile(r"openpyxl\."), 0)
_EXTRAS = {"openpyxl": ("xlsx", "excel"), "pyarrow": ("Parquet", "parquet")}


def require(module: str) -> ModuleType:
    """Import what a file format needs, or name the extra that brings it."""
    package = module.partition(".")[0]
    try:
        return importlib.import_module(module)
    except ImportError as error:
        kind, extra = _EXTRAS[package]
        raise ImportError(
            f"{kind} files need {package}, from the extra {extra!r}: run "
            f'pip install ".[{extra}]" in the irt-ensemble checkout.'
        ) from error


@contextmanager
def unless_damaged(source: Any, kind: str) -> Iterator[None]:
    """Turn whatever a decoder raises on a broken file into one clear error."""
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:
        raise ValueError(
            f"{source}: this {kind} file is cut off or damaged ({error}); copy or "
            "make it again."
        ) from error


def workbook_rows(content: bytes, sheet: str | None, source: str) -> list[list[Any]]:
    """The cells of the given sheet, or of the only one that holds a table."""
    openpyxl = require("openpyxl")
    with unless_damaged(source, "xlsx"), _without_style_warnings():
        load = partial(openpyxl.load_workbook, io.BytesIO(content), read_only=True)
        book = load(data_only=True)
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            sheets = (n for n in archive.namelist() if n.startswith("xl/worksheets/"))
            has_formulas = any(b"</f>" in archive.read(name) for name in sheets)
            # Scripts ask for this, and a spreadsheet program clears it as it saves.
            is_stale = re.search(
                rb'fullCalcOnLoad="(1|true)"', archive.read("xl/workbook.xml")
            )
        written = load() if has_formulas else None
        names = [page.title for page in book.worksheets]
        rows = {
            name: _rows(book[name], written and written[name], bool(is_stale))
            for name in names
            if sheet in (None, name)
        }
    if not rows:
        raise ValueError(
            f"{source}: no sheet is named {sheet!r}; it has {listing(names)}."
        )
    filled = {name: [len(row) - row.count("") for row in rows[name]] for name in rows}
    # Notes fill one column; a table fills two rows of two cells at least.
    tables = [name for name in rows if sum(n > 1 for n in filled[name]) > 1]
    tables = tables or [name for name in rows if any(filled[name])]
    if len(tables) > 1:
        raise ValueError(
            f"{source}: the sheets {listing(tables)} all hold tables; choose one, as "
            f"in {option('sheet', tables[0])}."
        )
    chosen = (tables or list(rows))[0]
    if len(names) > 1:
        log.info("Read the sheet %r.", chosen)
    return rows[chosen]


def _rows(page: Any, written: Any, is_stale: bool) -> list[list[Any]]:
    """A sheet's words. ``written`` is the same sheet with its formulas, if any."""
    page.reset_dimensions()  # some writers state them wrongly
    rows = [[_word(cell) for cell in row] for row in page.rows]
    if written is not None:
        written.reset_dimensions()
        formulas = [c for row in written.rows for c in row if c.data_type == "f"]
        stored = [rows[c.row - 1][c.column - 1] for c in formulas]
        # A script leaves no result, or the same placeholder 0 in every formula.
        are_placeholders = is_stale and not any(stored)
        for cell, word in zip(formulas, stored, strict=True):
            if word is None or are_placeholders:
                rows[cell.row - 1][cell.column - 1] = f"{UNCALCULATED}{cell.coordinate}"
    return [["" if word is None else word for word in row] for row in rows]


def _word(cell: Any) -> Any:
    if cell.value is None:
        return "" if cell.data_type == "str" else None  # a formula's "" is a result
    return "#ERROR" if cell.data_type == "e" else as_word(cell.value)


@contextmanager
def _without_style_warnings() -> Iterator[None]:
    """Add one filter and take it away; restoring them all would race with threads."""
    warnings.filterwarnings("ignore", category=UserWarning, module=r"openpyxl\.")
    try:
        yield
    finally:
        with suppress(ValueError):  # another thread took it away
            cast(list, warnings.filters).remove(_QUIET_OPENPYXL)


def parquet_table(content: bytes, source: str) -> pd.DataFrame:
    """The columns of a Parquet file, after any index that pandas stored in it."""
    parquet = require("pyarrow.parquet")
    with unless_damaged(source, "Parquet"):
        metadata = parquet.read_metadata(io.BytesIO(content))
    check_grid(metadata.num_rows, metadata.num_columns)
    with unless_damaged(source, "Parquet"):
        frame = pd.read_parquet(io.BytesIO(content))
    if any(frame.index.names) or not isinstance(frame.index, pd.RangeIndex):
        names = [name or f"Unnamed: {k}" for k, name in enumerate(frame.index.names)]
        frame = frame.reset_index(names=names, allow_duplicates=True)
    return as_table(frame, source)
