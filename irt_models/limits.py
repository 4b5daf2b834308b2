"""Limits on input and on stored draws, and the memory that is free."""

import contextlib
import ctypes
import sys
from collections.abc import Iterator
from pathlib import Path

import psutil

MAX_FILE_BYTES = 4 * 2**30
MAX_GRID_CELLS = 250_000_000
MAX_OBSERVED_CELLS = 100_000_000
MAX_DRAW_BYTES = 16 * 2**30

_OWN_CGROUPS, _CGROUP_ROOT = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
# By controller, for versions 2 and 1: the limit, the usage, and memory.stat's prefix.
_CGROUP_FILES = {
    "": ("memory.max", "memory.current", ""),
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
}


def check_file_size(n_bytes: int, source: str, limit: int | None = None) -> int:
    """Refuse more bytes than the limit, and return it."""
    # Parsing holds the bytes, the text and a recoded copy, before any cell exists.
    limit = limit or min(MAX_FILE_BYTES, available_memory() // 4)
    if n_bytes > limit:
        raise ValueError(
            f"{source}: unpacked, the file is past the limit of {limit / 2**20:,.0f} "
            "MiB on this machine; take a subset of its rows or columns."
        )
    return limit


def check_grid(n_rows: int, n_columns: int, alternative: str = "") -> None:
    """Refuse a grid of float64 that is too large, before it is allocated."""
    n_cells = int(n_rows) * int(n_columns)
    size = f"{n_rows:,} rows by {n_columns:,} columns make {n_cells:,} cells"
    advice = f"{alternative}take a subset, for example without rarely answered items."
    if n_cells > MAX_GRID_CELLS:
        raise ValueError(f"{size}, past the limit of {MAX_GRID_CELLS:,}; {advice}")
    if 8 * n_cells > (available := available_memory()):
        raise ValueError(
            f"{size}, which need {8 * n_cells / 2**30:.1f} GiB where "
            f"{available / 2**30:.1f} GiB are free; {advice}"
        )


def check_observed_cells(n_cells: int) -> None:
    """Refuse more observed cells than the limit."""
    if n_cells > MAX_OBSERVED_CELLS:
        raise ValueError(
            f"There are {n_cells:,} observed cells, past the limit of "
            f"{MAX_OBSERVED_CELLS:,}; fit a subset of the items or respondents."
        )


def available_memory(reserved_addresses: int = 0) -> int:
    """Bytes left to this process, within its ``ulimit`` and its control groups.

    ``reserved_addresses`` will be mapped but not used: only ``ulimit -v`` sees them.
    """
    room = [psutil.virtual_memory().available]
    if sys.platform == "linux":
        process = psutil.Process()
        used = process.memory_info()
        for limit, taken in (
            (psutil.RLIMIT_AS, used.vms + reserved_addresses),
            (psutil.RLIMIT_DATA, used.data),
        ):
            if (cap := process.rlimit(limit)[0]) != psutil.RLIM_INFINITY:
                room.append(cap - taken)
        with contextlib.suppress(OSError):  # a kernel without control groups
            room.extend(_room_in_cgroups())
    return max(min(room), 0)


def _room_in_cgroups() -> Iterator[int]:
    """What is left in this process's group (a container, a job) and those above it."""
    for line in _OWN_CGROUPS.read_text().splitlines():
        _, controller, own = line.split(":", 2)
        if controller not in _CGROUP_FILES:
            continue
        *files, prefix = _CGROUP_FILES[controller]
        for group in (path := Path(own.lstrip("/")), *path.parents):
            folder = _CGROUP_ROOT / controller / group
            # A container does not see every level, and "max" stands for no limit.
            with contextlib.suppress(OSError, ValueError, KeyError):
                cap, used = (int((folder / name).read_text()) for name in files)
                lines = (folder / "memory.stat").read_text().splitlines()
                stat = dict(map(str.split, lines))
                # Cached files count as used, but give way.
                cached = (stat[f"{prefix}{age}_file"] for age in ("active", "inactive"))
                yield cap - used + sum(map(int, cached))


def release_freed_memory() -> None:
    """Have glibc return what was freed amid its heap; elsewhere, do nothing."""
    if sys.platform == "linux" and hasattr(libc := ctypes.CDLL(None), "malloc_trim"):
        libc.malloc_trim(0)
