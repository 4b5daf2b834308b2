"""Scores in points: the mean response that a full run would show."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import ndtri

from irt_models.data.cells import Cells
from irt_models.exceptions import name_some
from irt_models.scoring.answers import chosen_items
from irt_models.scoring.bank import shares
from irt_models.scoring.flags import BEYOND_CHANCE, fitted_range, flag_of
from irt_models.scoring.forecast import Forecast, Sitting, forecasts

MAX_PREDICTED_CELLS = 1_000_000_000
# Items that were chosen for their discrimination measure a slightly different thing
# from the rest, and the fit's own residuals understate that. This is the variance of
# that difference, as a share of an answer's. It was chosen on the development sets of
# benchmarks/measurement/points.py. Over random items it averages out.
_CHOICE_VARIANCE = 0.004
_GOLDEN = (5**0.5 - 1) / 2


@dataclass(frozen=True, eq=False)
class Parts:
    """The items at ``columns`` are scored, each in the part that ``codes`` gives."""

    sitting: Sitting
    columns: np.ndarray
    codes: np.ndarray
    names: pd.Index | None

    def _sums(self, owner: np.ndarray) -> sparse.csr_array:
        shape = (owner.max() + 1, len(self.sitting.answers.items))
        return sparse.csr_array((np.ones(len(owner)), (owner, self.columns)), shape)

    @cached_property
    def sums(self) -> sparse.csr_array:
        """The matrix (part, item) that adds up each part."""
        return self._sums(self.codes)

    @cached_property
    def pieces(self) -> tuple[sparse.csr_array, np.ndarray, np.ndarray]:
        """Such a matrix for the items of one part and one strand; each piece's strand;
        and each part's first piece.
        """
        strands = self.sitting.strands
        keys = self.codes * len(strands) + strands.of_item[self.columns]
        keys, piece = np.unique(keys, return_inverse=True)
        part, strand = np.divmod(keys, len(strands))
        return self._sums(piece), strand, np.unique(part, return_index=True)[1]


def parts_of(sitting: Sitting, items: Any, by: str | pd.Series | None) -> Parts:
    """The chosen items, in one part or in one for each value of ``by``."""
    cells = sitting.bank.problem.cells
    columns = chosen_items(cells.items, items)
    if by is None:
        return Parts(sitting, columns, np.zeros(len(columns), int), None)
    values = _item_column(cells, by).iloc[columns]
    if values.hasnans:
        raise ValueError(
            f"Column {values.name!r} has no value for item "
            f"{name_some(cells.items[columns][values.isna()])}; give each a value, or "
            "leave it out of items."
        )
    levels = pd.Categorical(values).remove_unused_categories()
    names = levels.categories.rename(values.name)
    return Parts(sitting, columns, levels.codes.astype(np.int64), names)


def _item_column(cells: Cells, by: str | pd.Series) -> pd.Series:
    if isinstance(by, pd.Series) and by.index.is_unique:
        named = by.set_axis(by.index.astype(str)).rename(by.name or "part")
        return named.reindex(cells.items.astype(str))
    if isinstance(by, str) and by in cells.item_data:
        return cells.item_data[by]
    if not isinstance(by, str):
        raise ValueError(
            "by must name an item column, or be a Series with each item once."
        )
    has = name_some(cells.item_data.columns, 12)
    raise ValueError(
        f"The fit has no item column {by!r}{f'; it has {has}' if has else ''}. Fit "
        "with item_data that holds it, or pass a Series by item (--item-data)."
    )


def score_table(
    parts: Parts,
    tails: tuple[float, float],
    rng: np.random.Generator,
    rows: np.ndarray | None = None,
) -> pd.DataFrame:
    """The table of ``diagnostics.predict_scores``, for everyone or some sorted rows."""
    sitting, answers = parts.sitting, parts.sitting.answers
    n, m = answers.shape
    rows = np.arange(n) if rows is None else rows
    if len(rows) * m > MAX_PREDICTED_CELLS:
        raise ValueError(
            f"{len(rows):,} respondents by {m:,} items are past the limit of "
            f"{MAX_PREDICTED_CELLS:,} cells to predict; pass the answers of fewer "
            "respondents at a time."
        )
    at = (answers.respondent_index, answers.item_index)
    given, answered = (
        (sparse.csr_array((x, at), (n, m))[rows] @ parts.sums.T).toarray()
        for x in (shares(answers), np.ones_like(answers.response))
    )
    sizes = np.bincount(parts.codes)
    totals, flags = np.stack([given] * 3), np.full(len(rows), "", object)
    # Newcomers are judged even where nothing is left to predict.
    needed = (answered < sizes).any(axis=1) | (not sitting.fitted)
    whole, likely = parts_of(sitting, None, None), (BEYOND_CHANCE, 1 - BEYOND_CHANCE)
    least, most = fitted_range(sitting.drawn)
    for forecast in forecasts(sitting, rng, rows[needed]):
        k = np.searchsorted(rows, forecast.row)
        totals[:, k] += _open_totals(forecast, parts, tails, rng)
        beyond = False
        if not sitting.fitted:
            low, high = _open_totals(forecast, whole, likely, rng)[1:, 0]
            low, high = (np.array([low, high]) + forecast.response.sum()) / m
            beyond = low < least or high > most
        flags[k] = flag_of(forecast, beyond, rng)
    index = answers.respondents[rows].rename("respondent")
    if parts.names is not None:
        index = pd.MultiIndex.from_product([index, parts.names])
    score, lower, upper = (totals / sizes).reshape(3, -1)
    return pd.DataFrame(
        {
            "score": score,
            "lower": lower,
            "upper": upper,
            "answered": answered.ravel().astype(int),
            "flag": flags.repeat(len(sizes)).tolist(),
        },
        index,
    )


def _open_totals(
    forecast: Forecast,
    parts: Parts,
    tails: tuple[float, float],
    rng: np.random.Generator,
) -> np.ndarray:
    """The mean and the interval of each part's sum over the unanswered items."""
    table, is_open = forecast.table, forecast.is_open
    sums, strand, starts = parts.pieces
    spread = table.noise / forecast.trials[:, None] + table.doubt
    drawn, variance = (
        np.add.reduceat(
            forecast.at_draws(sums @ (curves * is_open[:, None]), strand, np.s_[:]),
            starts,
            axis=1,
        )
        for curves in (table.mean, spread)
    )
    if forecast.strength:
        variance += _variance_of_dependence(forecast, parts.sums)
    mean = parts.sums @ (forecast.mean * is_open)
    # Given the ability, a sum of answers is nearly normal. Steps of the golden ratio
    # cover its distribution far more evenly than random draws.
    even = (rng.random() + _GOLDEN * np.arange(len(drawn))) % 1
    drawn += mean - drawn.mean(axis=0) + np.sqrt(variance) * ndtri(even)[:, None]
    least, most = (parts.sums @ (x * is_open) for x in forecast.sitting.bank.bounds)
    return np.vstack([mean, np.quantile(drawn, tails, axis=0)]).clip(least, most)


def _variance_of_dependence(forecast: Forecast, sums: sparse.csr_array) -> np.ndarray:
    linear, is_open = forecast.linear, forecast.is_open
    of_patterns = linear.added_variance(sums @ (linear.loadings * is_open).T)
    sd = np.sqrt(forecast.variance)
    merit = linear.slope / sd
    merit -= np.average(merit, weights=sd)
    merit /= np.sqrt(np.average(merit**2, weights=sd)) + 1e-12
    of_choice = (sums @ (linear.miss(sd * merit) * is_open)) ** 2
    return of_patterns + _CHOICE_VARIANCE * forecast.strength * of_choice
