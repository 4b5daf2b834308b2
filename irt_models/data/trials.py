"""Successes in trials: given as counts, or as repeated answers."""

from __future__ import annotations

import os
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy import sparse

from irt_models.data.cells import DIMS, Cells, oriented
from irt_models.data.draft import Draft
from irt_models.data.known import by_name
from irt_models.data.names import positions
from irt_models.data.options import Options
from irt_models.io import as_pandas, as_text, log, option, quoted


def with_trials(cells: Cells, trials: Any) -> Cells:
    """Attach a number or a matrix of trials: by name, or else by position."""
    if trials is None or trials is False or isinstance(trials, str):
        return cells
    trials, at = as_pandas(trials), (cells.respondent_index, cells.item_index)
    if isinstance(trials, xr.DataArray) and trials.ndim == 2:
        trials = oriented(trials)
        trials = trials.to_pandas() if trials.indexes else trials.to_numpy()
    elif isinstance(trials, pd.DataFrame):
        trials = oriented(trials)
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


def checked_counts(draft: Draft) -> Draft:
    """Refuse what cannot be successes in trials. No trial at all is no answer."""
    successes, trials = draft.cells.response, draft.cells.trials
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
            raise draft.error(message.format(shown), k)
    return draft.take(np.flatnonzero(trials)) if (trials == 0).any() else draft


def without_repeats(draft: Draft, options: Options) -> Cells:
    """Repeats are copies if they all agree, and trials if the user says so."""
    cells = draft.cells
    if (is_first := draft.is_first()).all():
        return cells
    starts, again = np.flatnonzero(is_first), np.flatnonzero(~is_first) - 1
    trials = np.ones(cells.response.size) if cells.trials is None else cells.trials
    is_binary = np.isin(cells.response, (0, 1)).all() and len(cells.levels or ()) < 3
    can_add = cells.trials is not None or is_binary
    if options.adds_rows and can_add:
        log.info("%d answer(s) repeat a cell, and count as trials.", again.size)
        return replace(
            cells.take(starts),
            response=np.add.reduceat(cells.response, starts),
            trials=np.add.reduceat(trials, starts),
            levels=None,
        )
    differ = (np.diff(cells.response)[again] != 0) | (np.diff(trials)[again] != 0)
    if not (differ.any() or options.adds_rows):
        log.info("%d row(s) are copies of others, and count once.", again.size)
        return cells.take(starts)
    k = again[differ.argmax()]
    who, what = (quoted(cells.coords[dim][cells.index(dim)[k]]) for dim in DIMS)
    both = " and ".join(draft.locate(i)[1].split(", column")[0] for i in (k, k + 1))
    trial_advice = "Only answers of 0 and 1 can be trials."
    if can_add:
        is_said = isinstance(options.trials, str | int) and options.trials is not False
        rows = f"{options.trials},rows" if is_said else "rows"
        trial_advice = f"If they are trials, count them with {option('trials', rows)}."
    raise draft.error(
        f"respondent {who} has two answers to item {what}: {both}. {trial_advice} "
        + _advice_on_occasions(draft)
    )


def _advice_on_occasions(draft: Draft) -> str:
    who, what = (names.name for names in draft.cells.coords.values())
    if not (what and (key := draft.repeat_key())):
        return (
            "For several raters or waves, add a column that tells them apart, and name "
            f"it beside the items', as in {option('item', f'{what or DIMS[1]},rater')}."
        )
    waves = f"; for waves, {option('respondent', f'{who},{key}')}" if who else ""
    return (
        f"Column {key!r} tells them apart. For raters, make each one's rating an item "
        f"with {option('item', f'{what},{key}')}{waves}."
    )


def _is_count(values: np.ndarray) -> np.ndarray:
    return np.isfinite(values) & (values >= 0) & (values == values.round())
