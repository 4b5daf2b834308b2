"""Limits on input and on stored draws, checked before anything is allocated."""

import contextlib
import sys
from pathlib import Path

import psutil

MAX_FILE_BYTES = 4 * 2**30
MAX_GRID_CELLS = 250_000_000
MAX_OBSERVED_CELLS = 100_000_000
MAX_DRAW_BYTES = 16 * 2**30

# The cells by row and by column, and the temporary arrays that sort them.
_WORKING_BYTES_PER_CELL = 64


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


def check_memory(n_stored_values: int, n_cells: int) -> None:
    """Refuse a fit whose draws and cells would not fit in memory."""
    draw_bytes = 8 * n_stored_values
    cell_bytes = _WORKING_BYTES_PER_CELL * n_cells
    available = available_memory()
    if cell_bytes > available:
        raise ValueError(
            f"Sampling {n_cells:,} cells needs {cell_bytes / 2**30:.1f} GiB, and "
            f"{available / 2**30:.1f} GiB are free; fit a subset of the items or "
            "respondents."
        )
    # Half, because saving or summarising a variable copies it.
    allowed = min(MAX_DRAW_BYTES, (available - cell_bytes) // 2)
    if draw_bytes > allowed:
        raise ValueError(
            f"The draws would take {draw_bytes / 2**30:.1f} GiB, past the limit of "
            f"{allowed / 2**30:.1f} GiB on this machine; pass item_draws=False, or "
            "fewer draws with a larger thin."
        )


def available_memory() -> int:
    """Bytes left to this process, within its address-space and container limits."""
    room = [psutil.virtual_memory().available]
    if sys.platform == "linux":
        process = psutil.Process()
        used = process.memory_info()
        cap = process.rlimit(psutil.RLIMIT_AS)[0]
        if cap != psutil.RLIM_INFINITY:
            room.append(cap - used.vms)
        # The file is absent outside a container, and holds "max" where there is no cap.
        with contextlib.suppress(OSError, ValueError):
            room.append(int(Path("/sys/fs/cgroup/memory.max").read_text()) - used.rss)
    return max(min(room), 0)
