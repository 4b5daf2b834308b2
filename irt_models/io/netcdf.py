"""Write a tree as netCDF-4 piece by piece, so that no array is copied whole.

HDF5 cannot close a file after a write to it has failed, and may then crash the
process. So it is never told: the file notes the fault and holds what follows in memory,
and the fault is raised between two pieces, when HDF5 can close in good order.
"""

from __future__ import annotations

import io
import itertools
import math
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

_PIECE_VALUES = 2**16


def write_netcdf(tree: xr.DataTree, path: Path) -> None:
    """Write the file that ``tree.to_netcdf`` would; a full disk raises OSError."""
    import h5netcdf  # not before: a loaded ensemble predicts without HDF5

    with (
        _UnfailingFile(path) as file,
        _ctrl_c_as_fault(file),
        h5netcdf.File(file, "w", decode_vlen_strings=True) as root,
    ):
        for node in tree.subtree:
            store = xr.backends.H5NetCDFStore(root, group=node.path, mode="w")
            dataset = node.to_dataset(inherit=node is tree)
            dataset.dump_to_store(store, writer=_PieceWriter(file))
    file.raise_fault()


def piece_shape(shape: tuple[int, ...]) -> tuple[int, ...]:
    """The pieces in which an array is written. As its chunks, each is written once."""
    piece = [max(length, 1) for length in shape]
    while math.prod(piece) > _PIECE_VALUES:
        longest = piece.index(max(piece))
        piece[longest] = math.ceil(piece[longest] / 2)
    return tuple(piece)


class _UnfailingFile(io.FileIO):
    """A new file on which every write seems to succeed, and can be read back."""

    def __init__(self, path: Path) -> None:
        super().__init__(path, "w+")
        self.fault: BaseException | None = None
        self._unwritten: list[tuple[int, bytes]] = []

    def raise_fault(self) -> None:
        if self.fault:
            raise self.fault

    def write(self, data: Any) -> int:
        start, rest = self.tell(), memoryview(data)
        while rest and not self.fault:
            try:
                rest = rest[super().write(rest) :]
            except OSError as error:
                self.fault = error.with_traceback(None)  # whose frame views ``data``
        if self.fault:
            self._unwritten.append((start, bytes(data)))
        return len(data)

    def truncate(self, size: int | None = None) -> int:
        try:
            return super().truncate(size)
        except OSError as error:
            self.fault = self.fault or error
            return size or 0

    def readinto(self, buffer: Any) -> int:
        start, view = self.tell(), memoryview(buffer).cast("B")
        count = super().readinto(view) or 0
        view[count:] = bytes(len(view) - count)
        for at, data in self._unwritten:
            low, high = max(at, start), min(at + len(data), start + len(view))
            if low < high:
                view[low - start : high - start] = data[low - at : high - at]
        return len(view)


class _PieceWriter:
    """Takes the place of xarray's writer, which hands HDF5 each array whole."""

    def __init__(self, file: _UnfailingFile) -> None:
        self.file = file

    def add(self, source: Any, target: Any) -> None:
        cuts = [
            [slice(start, min(start + step, n)) for start in range(0, n, step)]
            for n, step in zip(source.shape, piece_shape(source.shape), strict=True)
        ]
        for piece in itertools.product(*cuts):
            self.file.raise_fault()
            target[piece or ...] = np.asarray(source[piece or ...])


@contextmanager
def _ctrl_c_as_fault(file: _UnfailingFile) -> Iterator[None]:
    """Ctrl-C would be raised within a write, which HDF5 takes for a failed one."""
    is_heard = threading.current_thread() is threading.main_thread()
    if not is_heard or signal.getsignal(signal.SIGINT) != signal.default_int_handler:
        yield
        return
    signal.signal(signal.SIGINT, lambda *_: setattr(file, "fault", KeyboardInterrupt()))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
