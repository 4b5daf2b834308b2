"""Write files so that a kill or a full disk never damages what was there."""

from __future__ import annotations

import os
import secrets
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

PathLike = str | os.PathLike[str]


def check_output_path(path: PathLike, *, force: bool = False) -> Path:
    """Raise now if a file could not be written to ``path`` later.

    Returns the path with ``~`` and symbolic links resolved, so that replacing the
    file leaves a link to it in place.
    """
    target = Path(path).expanduser().resolve()
    if target.is_dir():
        raise IsADirectoryError(f"'{path}' is a folder; give the name of a file.")
    if target.exists() and not target.is_file():
        raise ValueError(f"'{path}' is not a regular file; give the name of a file.")
    if target.exists() and not force:
        raise _exists_error(path)
    if not target.parent.is_dir():
        raise FileNotFoundError(
            f"Cannot write '{path}': there is no folder '{Path(path).parent}'. "
            "Create it first."
        )
    _check_writable(target.parent, path)
    return target


@contextmanager
def atomic_path(path: PathLike, *, force: bool = False) -> Iterator[Path]:
    """Yield a temporary path that becomes ``path`` if the block succeeds.

    The temporary file lies beside the target, since only a rename within one file
    system is atomic, and has the same suffix, since writers choose formats by it.
    """
    target = check_output_path(path, force=force)
    temporary = _temporary_sibling(target)
    try:
        yield temporary
        _flush(temporary)
        if target.exists():
            if not force:  # it appeared while we were writing
                raise _exists_error(path)
            shutil.copymode(target, temporary)
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)


def _exists_error(path: PathLike) -> FileExistsError:
    return FileExistsError(
        f"'{path}' already exists; choose another name, or replace it with "
        "force=True (--force)."
    )


def _check_writable(folder: Path, path: PathLike) -> None:
    # Trying is the only test that sees read-only mounts and access lists.
    try:
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise PermissionError(
            f"Cannot write '{path}' ({error.strerror}); choose another folder."
        ) from error


def _temporary_sibling(target: Path) -> Path:
    return target.with_name(f".partial-{secrets.token_hex(6)}{target.suffix}")


def _flush(file: Path) -> None:
    """Force a file to disk, so that a power cut cannot outrun its rename."""
    with file.open("rb+") as handle:
        os.fsync(handle.fileno())
