"""A folder's IRT fit, read only when it is asked for."""

import hashlib
import os
import tempfile
import weakref
from pathlib import Path
from typing import Any

import irt_models

CHUNK = 1 << 20


class SavedPosterior:
    """Calling it gives the fit.

    The file is held open, so that the fit outlives a move of the folder, its removal,
    and another ensemble saved in its place. A pickle holds the fit itself.
    """

    def __init__(self, file: Path, sha256: str) -> None:
        self.file, self.sha256 = file.absolute(), sha256
        self._result: Any = None
        self._held: int | None = None
        self._content = b""
        if file.is_file() and hasattr(os, "pread"):
            self._held = os.open(file, os.O_RDONLY)
            weakref.finalize(self, os.close, self._held)
        elif file.is_file():  # Windows lets nobody replace a file that is open
            self._content = file.read_bytes()

    def __call__(self) -> Any:
        """Return the fit, which is read once."""
        if self._result is None:
            self._result = self._read()
        return self._result

    def __getstate__(self) -> dict[str, Any]:
        was_there = self._held is not None or self._content
        result = self() if was_there else self._result
        return vars(self) | {"_result": result, "_held": None, "_content": b""}

    def _chunk(self, start: int) -> bytes:
        if self._held is None:
            return self._content[start:]
        # By position, since threads and forked workers share the descriptor.
        return os.pread(self._held, CHUNK, start)

    def _read(self) -> Any:
        if has_checksum(self.file, self.sha256):
            return irt_models.load(self.file)
        with tempfile.TemporaryDirectory() as folder:
            copy = Path(folder, self.file.name)
            with copy.open("wb") as out:
                while chunk := self._chunk(out.tell()):
                    out.write(chunk)
            if has_checksum(copy, self.sha256):
                return irt_models.load(copy)
        raise ValueError(
            f"{self.file}: this file is missing, cut off or from another ensemble. "
            "Copy it back from where the ensemble was saved."
        )


def has_checksum(file: Path, sha256: str) -> bool:
    """Whether the file is there, with this content."""
    return file.is_file() and checksum(file) == sha256


def checksum(file: Path) -> str:
    """The SHA-256 of a file."""
    with file.open("rb") as handle:
        return hashlib.file_digest(handle, "sha256").hexdigest()
