"""Open a file of any supported kind, going by its content and not by its name."""

from __future__ import annotations

import bz2
import gzip
import io
import lzma
import re
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from irt_models import limits
from irt_models.io.atomic import PathLike
from irt_models.io.binary import parquet_table, unless_damaged, workbook_grid
from irt_models.io.header import HeaderTest, split_header, without_summary_rows
from irt_models.io.json_lines import is_json, json_table
from irt_models.io.table import Table, TableOptions
from irt_models.io.text import text_grid, to_utf8

HDF5_SIGNATURE = b"\x89HDF\r\n\x1a\n"

_COMPRESSIONS: dict[bytes, Callable[..., Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh\d1AY&SY": bz2.open,
    rb"\xfd7zXZ": lzma.open,
}
_UNSUPPORTED = {
    b"\xd0\xcf\x11\xe0": "an old (.xls) or password-protected workbook",
    HDF5_SIGNATURE: "a netCDF or HDF5 file, such as a saved fit",
    b"%PDF": "a PDF document",
    b"<!DOCTYPE": "a web page",
    b"<!doctype": "a web page",
    b"<html": "a web page",
    b"<?xml": "an XML document",
}
_CHUNK_BYTES = 2**24

Kind = Literal["text", "xlsx", "parquet", "sparse"]


@dataclass(frozen=True)
class File:
    """A file's uncompressed bytes, and what they are."""

    source: str
    content: bytes
    kind: Kind


def open_file(path: PathLike) -> File:
    """Read and unpack a file, within the limit on its size."""
    source, file = str(path), existing_file(path)
    # Parsing holds the bytes, the text and a recoded copy, before any cell exists.
    limit = min(limits.MAX_FILE_BYTES, limits.available_memory() // 4)
    _check_size(file.stat().st_size, limit, source)
    with file.open("rb") as handle:
        content = _read_limited(handle, limit)
    for signature, unpack in _COMPRESSIONS.items():
        if re.match(signature, content):
            with (
                unless_damaged(source, "compressed"),
                unpack(io.BytesIO(content)) as stream,
            ):
                content = _read_limited(stream, limit)
    _check_size(len(content), limit, source)
    if content.startswith(b"PK\x03\x04"):
        return _open_archive(content, limit, source)
    return _plain_file(content, source)


def existing_file(path: PathLike) -> Path:
    """The path of a file that is there."""
    file = Path(path).expanduser()
    if file.is_dir():
        raise IsADirectoryError(f"'{path}' is a folder; give the name of a file.")
    if not file.exists():
        raise FileNotFoundError(f"There is no file '{path}'.")
    return file


def read_table(
    file: File, options: TableOptions, is_header: HeaderTest | None = None
) -> Table:
    """The table in a file, without the columns that the user said to ignore."""
    if file.kind == "sparse":
        raise ValueError(f"{file.source}: this is a sparse matrix, not a table.")
    if options.sheet is not None and file.kind != "xlsx":
        raise ValueError(f"{file.source}: this is not a workbook; leave out the sheet.")
    if file.kind == "parquet":
        table = parquet_table(file.content, file.source)
    elif file.kind == "xlsx":
        grid = workbook_grid(file.content, options.sheet, file.source)
        table = split_header(grid, None, options.header_row, is_header)
    else:
        table = _text_table(file, options, is_header)
    if not table.codes.size:
        raise table.error("the table has no rows of data.")
    table = without_summary_rows(table)
    return table.without([table.find(name) for name in options.ignore])


def _text_table(
    file: File, options: TableOptions, is_header: HeaderTest | None
) -> Table:
    content = to_utf8(file.content, options.encoding, file.source)
    if not content or content.isspace():
        raise ValueError(f"{file.source}: the file is empty.")
    if is_json(content) or re.search(
        r"\.(nd)?json(l|lines)?(\.\w+)?$", file.source, re.I
    ):
        return json_table(content, file.source)
    grid, widths = text_grid(content, options.separator, file.source)
    return split_header(grid, widths, options.header_row, is_header)


def _plain_file(content: bytes, source: str) -> File:
    for signature, description in _UNSUPPORTED.items():
        if content.startswith(signature):
            raise ValueError(
                f"{source}: this is {description}; give a table as CSV, xlsx, Parquet "
                "or JSON Lines."
            )
    return File(source, content, "parquet" if content[:5] == b"PAR1\x15" else "text")


def _open_archive(content: bytes, limit: int, source: str) -> File:
    with unless_damaged(source, "xlsx or zip"):
        archive = zipfile.ZipFile(io.BytesIO(content))
    with archive:
        _check_size(sum(entry.file_size for entry in archive.infolist()), limit, source)
        names = [n for n in archive.namelist() if not re.search("^__MACOSX/|/$", n)]
        if "xl/workbook.xml" in names:
            return File(source, content, "xlsx")
        if "format.npy" in names:
            return File(source, content, "sparse")
        if len(names) != 1:
            raise ValueError(
                f"{source}: this is an archive of {len(names)} files and not an xlsx "
                "workbook; give one table as CSV, xlsx, Parquet or JSON Lines."
            )
        with unless_damaged(source, "zip"):
            content = archive.read(names[0])
    return _plain_file(content, source)


def _read_limited(stream: Any, limit: int) -> bytes:
    """Read to the end, or to just past the limit: a small archive can hold a lot."""
    buffer = io.BytesIO()
    while buffer.tell() <= limit and (chunk := stream.read(_CHUNK_BYTES)):
        buffer.write(chunk)
    return buffer.getvalue()


def _check_size(n_bytes: int, limit: int, source: str) -> None:
    if n_bytes > limit:
        raise ValueError(
            f"{source}: unpacked, the file is past the limit of {limit / 2**20:,.0f} "
            "MiB on this machine; take a subset of its rows or columns."
        )
