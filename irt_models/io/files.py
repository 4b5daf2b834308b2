"""Open a file of any supported kind, going by its content and not by its name."""

from __future__ import annotations

import bz2
import gzip
import io
import lzma
import re
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal, NamedTuple

from irt_models import limits
from irt_models.io.atomic import PathLike
from irt_models.io.binary import unless_damaged

HDF5_SIGNATURE = b"\x89HDF\r\n\x1a\n"

_COMPRESSIONS: dict[bytes, Callable[..., Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh\d1AY&SY": bz2.open,
    rb"\xfd7zXZ": lzma.open,
}
_UNSUPPORTED = {
    rb"\xd0\xcf\x11\xe0": "an old (.xls) or password-protected workbook",
    HDF5_SIGNATURE: "a netCDF or HDF5 file, such as a saved fit",
    rb"%PDF": "a PDF document",
    rb"\x89PNG|\xff\xd8\xff": "the binary data of an image",
    rb"(?i)<!doctype|<html|<\?xml": "a web page or an XML document",
}
_GIVE_A_TABLE = "give one table as CSV, xlsx, Parquet or JSON Lines."


class File(NamedTuple):
    """A file's uncompressed bytes, and what they are."""

    source: str
    content: bytes
    kind: Literal["text", "xlsx", "parquet", "sparse"]


def open_file(path: PathLike) -> File:
    """Read and unpack a file, within the limit on its size."""
    source, file = str(path), existing_file(path)
    limit = limits.check_file_size(file.stat().st_size, source)
    with file.open("rb") as stream:
        content = stream.read(limit + 1)
    for signature, unpack in _COMPRESSIONS.items():
        if re.match(signature, content):
            with unless_damaged(source, "compressed"):
                content = unpack(io.BytesIO(content)).read(limit + 1)
    limits.check_file_size(len(content), source, limit)
    if content.startswith(b"PK\x03\x04"):
        with unless_damaged(source, "xlsx or zip"):
            archive = zipfile.ZipFile(io.BytesIO(content))
        limits.check_file_size(
            sum(f.file_size for f in archive.filelist), source, limit
        )
        names = [n for n in archive.namelist() if not re.search("^__MACOSX/|/$", n)]
        if "xl/workbook.xml" in names or "format.npy" in names:
            return File(source, content, "sparse" if "format.npy" in names else "xlsx")
        if len(names) != 1:
            raise ValueError(
                f"{source}: this is an archive of {len(names)} files; {_GIVE_A_TABLE}"
            )
        with unless_damaged(source, "zip"):
            content = archive.read(names[0])
    for signature, description in _UNSUPPORTED.items():
        if re.match(signature, content):
            raise ValueError(f"{source}: this is {description}; {_GIVE_A_TABLE}")
    return File(source, content, "parquet" if content[:5] == b"PAR1\x15" else "text")


def existing_file(path: PathLike) -> Path:
    file = Path(path).expanduser()
    if file.is_dir():
        raise IsADirectoryError(f"'{path}' is a folder; give the name of a file.")
    if not file.exists():
        raise FileNotFoundError(f"There is no file '{path}'.")
    return file
