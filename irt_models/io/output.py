"""Write a table in which text stays text when a spreadsheet opens it."""

from __future__ import annotations

import csv
import gzip
import io
import re
import zipfile
from itertools import chain
from pathlib import Path
from typing import Any

import pandas as pd

from irt_models.io.atomic import PathLike, atomic_path, check_output_path
from irt_models.io.binary import require
from irt_models.io.messages import listing

_SUFFIXES = (".csv", ".tsv", ".csv.gz", ".tsv.gz", ".xlsx", ".parquet")
_FORMULA = re.compile(r"\s*[-=+@].|[\t\r]", re.DOTALL)
_NUMBER = re.compile(r"[-+](\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
_NOT_IN_XML = re.compile(r"[\0-\x08\x0b\x0c\x0e-\x1f]")
_MOST_SHEET_ROWS = 2**20 - 1


def check_table_path(path: PathLike, *, force: bool = False) -> None:
    """Raise now if a table could not be written to ``path`` later."""
    suffix = _suffix(path)
    if module := {".xlsx": "openpyxl", ".parquet": "pyarrow"}.get(suffix):
        require(module)
    check_output_path(path, force=force)


def write_table(frame: pd.DataFrame, path: PathLike, *, force: bool = False) -> None:
    """Write the columns of a frame in the format that the suffix names."""
    check_table_path(path, force=force)
    suffix = _suffix(path)
    with atomic_path(path, force=force) as temporary:
        if suffix == ".parquet":
            frame.to_parquet(temporary, index=False)
        elif suffix == ".xlsx":
            _write_workbook(frame, temporary)
        elif suffix.endswith(".gz"):
            # gzip stores a name for unpacking, and it must not be the temporary one.
            with (
                temporary.open("wb") as file,
                gzip.GzipFile(Path(path).name, "wb", fileobj=file) as packed,
            ):
                write_csv(frame, packed, suffix)
        else:
            write_csv(frame, temporary, suffix)


def write_csv(frame: pd.DataFrame, target: Any, suffix: str = ".csv") -> None:
    guarded = frame.rename(columns=_as_text_cell)
    for j, dtype in enumerate(frame.dtypes):
        if dtype.kind not in "biuf":
            guarded.isetitem(j, frame.iloc[:, j].map(_as_text_cell))
    # Quotes keep "a;=1+1" in one cell where spreadsheets split at semicolons.
    guarded.to_csv(
        target,
        sep="\t" if suffix.startswith(".tsv") else ",",
        index=False,
        quoting=csv.QUOTE_NONNUMERIC,
        lineterminator="\n",
    )


def _suffix(path: PathLike) -> str:
    for suffix in _SUFFIXES:
        if str(path).lower().endswith(suffix):
            return suffix
    raise ValueError(
        f"Cannot tell the format of '{path}'; end its name in one of "
        f"{listing(_SUFFIXES)}."
    )


def _as_text_cell(value: Any) -> Any:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    risky = isinstance(value, str) and _FORMULA.match(value)
    return f"'{value}" if risky and not _NUMBER.fullmatch(value) else value


def _write_workbook(frame: pd.DataFrame, path: Path) -> None:
    if len(frame) > _MOST_SHEET_ROWS:
        raise ValueError(
            f"{len(frame):,} rows are more than a sheet holds; write CSV or Parquet."
        )

    def storable(value: Any) -> Any:
        is_text = isinstance(value, str)
        return _NOT_IN_XML.sub("\ufffd", value) if is_text else value

    writer = pd.ExcelWriter(io.BytesIO(), engine="openpyxl")
    frame.map(storable).rename(columns=storable).to_excel(writer, index=False)
    # openpyxl takes text that starts with = for a formula, and #N/A for an error.
    for cell in chain.from_iterable(writer.book.active.iter_rows()):
        if cell.data_type in "fe":
            cell.data_type = "s"
    path.write_bytes(_workbook_bytes(writer.book))


def _workbook_bytes(book: Any) -> bytes:
    """Save in memory. openpyxl passes each sheet through a temporary file, and if the
    disk fails there, its half-closed writers print tracebacks as they are collected.
    """
    from openpyxl.worksheet._writer import WorksheetWriter
    from openpyxl.writer.excel import ExcelWriter

    class InMemory(ExcelWriter):
        def write_worksheet(self, sheet: Any) -> None:
            xml = WorksheetWriter(sheet, out=io.BytesIO())
            xml.write()
            archive.writestr(sheet.path[1:], xml.read())
            self.manifest.append(sheet)

    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        InMemory(book, archive).write_data()
    return content.getvalue()
