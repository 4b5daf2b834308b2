"""Write files so that a kill or a full disk never damages what was there."""

from __future__ import annotations

import ctypes
import errno
import os
import secrets
import shutil
import sys
import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from irt_models.io.messages import listing

PathLike = str | os.PathLike[str]

DISK_FAULTS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO)

_DESKTOP_LITTER = (".DS_Store", "Thumbs.db")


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
        with _naming(path):
            yield temporary
            _flush(temporary)
        if target.exists():
            if not force:  # it appeared while we were writing
                raise _exists_error(path)
            shutil.copymode(target, temporary)
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)


def check_output_folder(
    path: PathLike, *, force: bool = False, replaceable: Collection[str] = ()
) -> Path:
    """Raise now if a folder could not be written to ``path`` later.

    Even with ``force``, a folder is replaced only if it holds nothing but files with
    the names in ``replaceable``, so that a slip of the hand deletes no other work.
    """
    target = Path(path).expanduser().resolve()
    if target.exists() and not target.is_dir():
        raise NotADirectoryError(f"'{path}' is a file; give the name of a folder.")
    if target.exists() and (names := {entry.name for entry in target.iterdir()}):
        if foreign := sorted(names - {*replaceable, *_DESKTOP_LITTER}):
            raise FileExistsError(
                f"The folder '{path}' holds other files ({listing(foreign, 3)}); "
                "choose a new or empty folder."
            )
        if not force:
            raise _exists_error(path)
    if target == Path.cwd() or os.path.ismount(target):
        raise ValueError(
            f"'{path}' is the current folder or a mount point, which cannot be "
            "replaced in one step; give a folder inside it."
        )
    _check_writable(next(folder for folder in target.parents if folder.exists()), path)
    return target


@contextmanager
def atomic_folder(
    path: PathLike, *, force: bool = False, replaceable: Collection[str] = ()
) -> Iterator[Path]:
    """Yield a temporary folder that becomes ``path`` if the block succeeds."""
    target = check_output_folder(path, force=force, replaceable=replaceable)
    target.parent.mkdir(parents=True, exist_ok=True)
    temporary = _temporary_sibling(target)
    temporary.mkdir()
    try:
        with _naming(path):
            yield temporary
            for file in temporary.iterdir():
                _flush(file)
        check_output_folder(path, force=force, replaceable=replaceable)
        if target.exists():
            shutil.copymode(target, temporary)
            _exchange(temporary, target)
        else:
            temporary.rename(target)
    finally:
        shutil.rmtree(temporary, ignore_errors=True)


def _exchange(new: Path, old: Path) -> None:
    """Swap two folders: in one step on Linux, else so that one is always whole."""
    if sys.platform == "linux":
        rename = getattr(ctypes.CDLL(None), "renameat2", None)
        here, exchange = -100, 2  # AT_FDCWD, RENAME_EXCHANGE
        if rename and rename(here, bytes(new), here, bytes(old), exchange) == 0:
            return
    aside = old.with_name(f"{old.name}.previous-{secrets.token_hex(4)}")
    old.rename(aside)
    try:
        new.rename(old)
    except BaseException:
        aside.rename(old)
        raise
    aside.rename(new)


@contextmanager
def _naming(path: PathLike) -> Iterator[None]:
    """Report a failure of the disk by the user's path, not by the temporary one."""
    try:
        yield
    except OSError as error:
        if error.errno not in DISK_FAULTS:
            raise
        reason = os.strerror(error.errno)
        message = f"Could not write '{path}' ({reason}); nothing there was changed."
        raise OSError(error.errno, message) from error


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
