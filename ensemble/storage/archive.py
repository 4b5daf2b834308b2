"""Keep what was taken apart as one zip file of JSON and NumPy arrays."""

import hashlib
import io
import json
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from ensemble.storage.foreign import Foreign
from ensemble.storage.json_values import decode, encode
from ensemble.storage.parts import Part

INDEX = "index.json"
# An array of more values than this gets an entry of its own.
MOST_IN_LINE = 32


def write_archive(values: dict[str, Any], file: Path) -> None:
    """Write each part once, after those that it holds, and each distinct array once."""
    parts: list[Any] = []
    places: dict[Part | Foreign, int] = {}

    def stored(content: bytes, suffix: str) -> str:
        name = hashlib.sha256(content).hexdigest()[:20] + suffix
        if name not in archive.NameToInfo:
            archive.writestr(name, content)
        return name

    def special(value: Any) -> Any:
        if isinstance(value, Part | Foreign):
            if value not in places:
                parts.append(encode(vars(value), special))
                places[value] = len(parts) - 1
            return {"$part": places[value]}
        if isinstance(value, bytes):
            return {"$bytes": stored(value, ".skops")}
        if sparse.issparse(value):
            rows = value.tocsr()
            arrays = [rows.data, rows.indices, rows.indptr]
            return {"$csr": encode(arrays, special), "shape": encode([*rows.shape])}
        if isinstance(value, np.ndarray) and value.dtype != object:
            if 0 < value.size <= MOST_IN_LINE and value.dtype.kind in "biufU":
                return None
            np.save(buffer := io.BytesIO(), value, allow_pickle=False)
            return {"$npy": stored(buffer.getvalue(), ".npy")}
        return None

    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        index = {"values": encode(values, special), "parts": parts}
        archive.writestr(INDEX, json.dumps(index, allow_nan=False))


def read_archive(file: Path) -> dict[str, Any]:
    """Undo `write_archive`. A part can hold only earlier ones, so none holds itself."""
    parts: list[Part | Foreign] = []
    arrays: dict[str, np.ndarray] = {}

    def special(value: dict[str, Any]) -> Any:
        match value:
            case {"$part": place}:
                return parts[place]
            case {"$bytes": name}:
                return archive.read(name)
            case {"$csr": rows, "shape": shape}:
                return checked(sparse.csr_array((*decode(rows, special),), (*shape,)))
            case {"$npy": name}:
                if name not in arrays:
                    arrays[name] = np.load(archive.open(name), allow_pickle=False)
                return arrays[name]
        return None

    with zipfile.ZipFile(file) as archive:
        index = json.loads(archive.read(INDEX))
        for entry in index["parts"]:
            kind = Foreign if "content" in entry else Part
            parts.append(kind(**decode(entry, special)))
        return decode(index["values"], special)


def checked(matrix: Any) -> Any:
    """A sparse matrix from a file, whose indices compiled code will follow blindly."""
    if matrix.format in ("csr", "csc", "bsr"):
        matrix.check_format(full_check=True)
    return matrix
