"""Successes in trials: given as counts, or as repeated answers."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy import sparse

from irt_models.data.cells import DIMS, Cells
from irt_models.data.known import by_name, positions
from irt_models.data.options import Options, Origin
from irt_models.exceptions import DataWarning, warn
from irt_models.io.frames import as_pandas
from irt_models.io.table import as_text, log, option, quoted


def with_trials(cells: Cells, trials: Any) -> Cells:
    """Attach a number or a matrix of trials: by name, or else by position."""
    if trials is None or trials is False or isinstance(trials, str):
        return cells
    trials, at = as_pandas(trials), (cells.respondent_index, cells.item_index)
    if isinstance(trials, xr.DataArray) and trials.ndim == 2:
        is_swapped = trials.dims[0] == "item" or trials.dims[1] == "respondent"
        trials = trials.T if is_swapped else trials
        trials = trials.to_pandas() if trials.indexes else trials.to_numpy()
    if isinstance(trials, pd.DataFrame):
        trials = (
            trials.T if (trials.columns.name, trials.index.name) == DIMS else trials
        )
    if isinstance(trials, pd.DataFrame | os.PathLike):
        frame, rows = by_name(trials, cells.respondents, "respondent", "trials")
        at = rows[at[0]], positions(frame.columns, cells.items)[at[1]]
        # What has no match has the position -1, and finds this border.
        numbers = frame.apply(pd.to_numeric, errors="coerce")
        grid = numbers.to_numpy(dtype=float, na_value=np.nan)
        return replace(cells, trials=np.pad(grid, (0, 1), constant_values=np.nan)[at])
    grid = sparse.csr_array(trials) if sparse.issparse(trials) else np.asarray(trials)
    if trials is True or grid.shape not in ((), cells.shape) or grid.dtype.kind in "US":
        shown = f"has shape {grid.shape}" if grid.shape else f"is {trials!r}"
        raise ValueError(
            f"trials {shown}; pass one number, a matrix of numbers in the responses' "
            f"shape {cells.shape}, the name of a long table's column, or 'rows'."
        )
    counts = grid[at] if grid.shape else np.full(cells.response.size, grid)
    return replace(cells, trials=np.asarray(counts, dtype=float).ravel())


def checked_counts(cells: Cells, origin: Origin) -> Cells:
    """Refuse what cannot be successes in trials. No trial at all is no answer."""
    successes, trials = cells.response, cells.trials
    assert trials is not None
    faults = {
        "has no number of trials; give it one, or leave it empty.": np.isnan(trials),
        "has {} trials; they must be a whole number.": ~_is_count(trials),
        "is not a count of successes; with trials, give whole numbers from 0, not "
        f"shares. For a code that means no answer, use {option('missing', ...)}.": (
            ~_is_count(successes)
        ),
        "is more successes than its {} trial(s); correct one of them.": (
            successes > trials
        ),
    }
    for message, bad in faults.items():
        if bad.any():
            count = float(trials[k := bad.argmax()])
            shown = "text for its" if np.isinf(count) else as_text(count)
            raise origin.error(k, message.format(shown))
    return cells.take(trials > 0) if (trials == 0).any() else cells


def repeated(cells: Cells) -> np.ndarray:
    """The positions of the sorted cells that the next one repeats."""
    rows, columns = np.diff(cells.respondent_index), np.diff(cells.item_index)
    return np.flatnonzero((rows == 0) & (columns == 0))


def without_repeats(
    cells: Cells, source: str, place: Callable[[int], str]
) -> np.ndarray:
    """The cells to keep, where a repeated answer counts once and so must agree."""
    again = repeated(cells)
    differ = cells.response[again] != cells.response[again + 1]
    if cells.trials is not None:
        differ |= cells.trials[again] != cells.trials[again + 1]
    if differ.any():
        k = again[differ.argmax()]
        who, what = _names(cells, k)
        raise ValueError(
            f"{source}: respondent {who} has two answers to item {what}: {place(k)} "
            f"and {place(k + 1)}. Keep one of them; if they are trials, count them "
            f"with {option('trials', 'rows')} in as_cells or read_cells."
        )
    if again.size:
        log.info("%d row(s) repeat an answer, which counts once.", again.size)
    return np.delete(np.arange(cells.response.size), again)


def repeats_as_trials(
    cells: Cells, options: Options, source: str, place: Callable[[int], str]
) -> Cells:
    """Add up the repeats among checked, sorted cells."""
    if not (again := repeated(cells)).size:
        return cells
    who, what = _names(cells, k := again[0])
    said = (
        f"{again.size:,} answer(s) repeat a cell, such as those of {who} to item "
        f"{what} ({place(k)} and {place(k + 1)})"
    )
    is_binary = np.isin(cells.response, (0, 1)).all() and len(cells.levels or ()) < 3
    if cells.trials is None and not is_binary:
        raise ValueError(
            f"{source}: {said}. Only answers of 0 and 1 can be counted as trials; keep "
            "one for each respondent and item, for example their mean."
        )
    if isinstance(options.trials, str) and options.trials == "rows":
        log.info("%d answer(s) repeat a cell, and count as trials.", again.size)
    else:
        confirm = f" Confirm it with {option('trials', 'rows')}, or if"
        warn(
            f"{source}: {said}, and were counted as further trials."
            f"{confirm if options.trials is None else ' If'} they are copies, remove "
            "them.",
            DataWarning,
        )
    trials = np.ones(cells.response.size) if cells.trials is None else cells.trials
    starts = np.delete(np.arange(cells.response.size), again + 1)
    return replace(
        cells.take(starts),
        response=np.add.reduceat(cells.response, starts),
        trials=np.add.reduceat(trials, starts),
        levels=None,
    )


def _is_count(values: np.ndarray) -> np.ndarray:
    return np.isfinite(values) & (values >= 0) & (values == values.round())


def _names(cells: Cells, k: int) -> tuple[str, str]:
    i, j = cells.respondent_index[k], cells.item_index[k]
    return quoted(cells.respondents[i]), quoted(cells.items[j])
