"""Excel workbooks and Parquet files, which need optional packages."""

from __future__ import annotations

import importlib
import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType
from typing import Any

import pandas as pd

from irt_models.io.table import Table, as_word, listing, log, option
from irt_models.limits import check_grid

_FORMULA_WITHOUT_VALUE = re.compile(
    rb'<c r="([A-Z]+\d+)"(?![^>]*t="str")[^>]*><f[^>]*>[^<]*</f>(?:<v ?/>|<v></v>)?</c>'
)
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


def workbook_grid(content: bytes, sheet: str | None, source: str) -> Table:
    """The cells of the given sheet, or of the only one that holds a table."""
    openpyxl = require("openpyxl")
    with unless_damaged(source, "xlsx"), warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")  # about styles
        book = openpyxl.load_workbook(
            io.BytesIO(content), read_only=True, data_only=True
        )
        names = [page.title for page in book.worksheets]
        rows = {n: _rows(book[n]) for n in names if sheet in (None, n)}
        uncalculated = _uncalculated_cell(content)
    if not rows:
        raise ValueError(
            f"{source}: no sheet is named {sheet!r}; it has {listing(names)}."
        )
    if uncalculated:
        raise ValueError(
            f"{source}: the formula in cell {uncalculated} has no stored value; open "
            "the workbook in a spreadsheet program and save it again."
        )
    grids = {name: Table.from_rows(cells, source) for name, cells in rows.items()}
    # Notes fill one column; a table fills two rows of two cells at least.
    tables = [n for n, g in grids.items() if (g.filled.sum(axis=1) > 1).sum() > 1]
    tables = tables or [name for name, grid in grids.items() if grid.filled.any()]
    if len(tables) > 1:
        raise ValueError(
            f"{source}: the sheets {listing(tables)} all hold tables; choose one, as "
            f"in {option('sheet', tables[0])}."
        )
    chosen = (tables or list(grids))[0]
    if len(names) > 1:
        log.info("Read the sheet %r.", chosen)
    return grids[chosen]


def _rows(page: Any) -> list[list[Any]]:
    page.reset_dimensions()  # some writers state them wrongly
    return [[_word(cell) for cell in row] for row in page.rows]


def _word(cell: Any) -> Any:
    value = "#ERROR" if cell.data_type == "e" else cell.value
    return "" if value is None else as_word(value)


def parquet_table(content: bytes, source: str) -> Table:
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
    return Table.from_frame(frame, source)


def _uncalculated_cell(content: bytes) -> str | None:
    """A formula that a script wrote and nothing computed; it would read as empty."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        for name in archive.namelist():
            if name.startswith("xl/worksheets/"):
                xml = archive.read(name)
                if b"</f>" in xml and (found := _FORMULA_WITHOUT_VALUE.search(xml)):
                    return found[1].decode()
    return None
