"""Scores in points: the mean response that a full run would show."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy import sparse
from scipy.special import ndtri

from irt_models.data.cells import Cells
from irt_models.exceptions import ConvergenceWarning, DataWarning, unspoken
from irt_models.io import listing
from irt_models.scoring.answers import chosen_items, matched
from irt_models.scoring.bank import open_bank
from irt_models.scoring.flags import flag_of
from irt_models.scoring.forecast import (
    Forecast,
    Precision,
    Sitting,
    forecasts,
    open_sitting,
)

MAX_PREDICTED_CELLS = 1_000_000_000
_MOST_STEPS = 100
_GOLDEN = (5**0.5 - 1) / 2


@dataclass(frozen=True, eq=False)
class Parts:
    """The items at ``columns`` are scored, each in the part that ``codes`` gives.

    Unless they were ``named``, a respondent is scored on those that are linked to them.
    """

    sitting: Sitting
    columns: np.ndarray
    codes: np.ndarray
    names: pd.Index | None
    named: bool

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


def predicted_scores(
    result: xr.DataTree,
    responses: Any,
    tails: tuple[float, float],
    seed: int | np.random.Generator | None = 0,
    *,
    items: Any = None,
    by: str | pd.Series | None = None,
) -> pd.DataFrame:
    """The table of ``diagnostics.predict_scores``."""
    parts = parts_of(open_sitting(result, responses, Precision()), items, by)
    return score_table(parts, tails, np.random.default_rng(seed))


def score_path(
    result: xr.DataTree, answers: Any, tails: tuple[float, float]
) -> pd.DataFrame:
    """One newcomer's predicted score by the number of answers so far, with their
    plain mean as "raw".
    """
    bank = open_bank(result, 1)
    cells, asked = matched(bank, answers)
    if cells.shape[0] != 1:
        raise ValueError(
            f"answers holds {cells.shape[0]} respondents; pass those of one, as a "
            "Series by item."
        )
    predicted_scores(result, cells, tails)  # warns once, and not of each step
    links = bank.fit.links
    cells = links.within(cells, subsets := links.subsets_of(cells))
    turn = pd.Index(asked).get_indexer(cells.item_index).argsort().argsort()
    steps = np.linspace(0, len(turn), min(len(turn), _MOST_STEPS) + 1)
    steps = steps.round().astype(int)
    # Each step is scored as a respondent who stopped there.
    step, cell = np.nonzero(turn < steps[:, None])
    prefixes = replace(
        cells.take(cell),
        respondent_index=step,
        respondents=pd.Index(steps),
        respondent_data=cells.respondent_data.iloc[0 * steps].set_axis(steps),
    )
    with unspoken(ConvergenceWarning, DataWarning):
        sitting = open_sitting(result, prefixes, Precision())
        sitting = replace(sitting, subsets=subsets.repeat(len(steps), axis=0))
        parts = parts_of(sitting, None, None)
        table = score_table(parts, tails, np.random.default_rng(0))
    running = bank.points(cells)[turn.argsort()].cumsum()
    return table.assign(raw=np.r_[np.nan, running[steps[1:] - 1] / steps[1:]])


def parts_of(sitting: Sitting, items: Any, by: str | pd.Series | None) -> Parts:
    """The chosen items, in one part or in one for each value of ``by``."""
    cells = sitting.bank.problem.cells
    columns, named = chosen_items(cells.items, items), items is not None
    if by is None:
        return Parts(sitting, columns, np.zeros(len(columns), int), None, named)
    values = _item_column(cells, by).iloc[columns]
    if values.hasnans:
        raise ValueError(
            f"Column {values.name!r} has no value for item "
            f"{listing(cells.items[columns][values.isna()])}; give each a value, or "
            "leave it out of items."
        )
    levels = pd.Categorical(values).remove_unused_categories()
    names = levels.categories.rename(values.name)
    return Parts(sitting, columns, levels.codes.astype(np.int64), names, named)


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
    has = listing(cells.item_data.columns, 12)
    raise ValueError(
        f"The fit has no item column {by!r}{f'; it has {has}' if has else ''}. Fit "
        "with item_data that holds it, or pass a Series by item (--item-data)."
    )


def score_table(
    parts: Parts, tails: tuple[float, float], rng: np.random.Generator
) -> pd.DataFrame:
    sitting, answers = parts.sitting, parts.sitting.answers
    n, m = answers.shape
    if n * m > MAX_PREDICTED_CELLS:
        raise ValueError(
            f"{n:,} respondents by {m:,} items are past the limit of "
            f"{MAX_PREDICTED_CELLS:,} cells to predict; pass the answers of fewer "
            "respondents at a time."
        )
    at = (answers.respondent_index, answers.item_index)
    given, answered = (
        (sparse.csr_array((x, at), (n, m)) @ parts.sums.T).toarray()
        for x in (sitting.bank.points(answers), np.ones_like(answers.response))
    )
    links, subsets = sitting.bank.fit.links, sitting.subsets
    sizes = _sizes(parts, subsets)
    totals, flags = np.stack([given] * 3), np.full(n, "", object)
    # Newcomers are judged even where nothing is left to predict.
    needed = (answered < sizes).any(axis=1) | (not sitting.fitted)
    for forecast in forecasts(sitting, rng, np.flatnonzero(needed)):
        totals[:, forecast.row] += _open_totals(forecast, parts, tails, rng)
        flags[forecast.row] = flag_of(forecast, rng)
    index = answers.respondents.rename("respondent")
    if parts.names is not None:
        index = pd.MultiIndex.from_product([index, parts.names])
    score, lower, upper = (totals / sizes).reshape(3, -1)
    table = pd.DataFrame(
        {
            "score": score,
            "lower": lower,
            "upper": upper,
            "answered": answered.ravel().astype(int),
            "flag": flags.repeat(sizes.shape[1]).tolist(),
        },
        index,
    )
    if links.several:
        links.mention(
            "Each score is over the items of the respondent's own subset, or else NaN.",
            strays=bool(np.isnan(score).any()),
        )
        labels = subsets[:, 0] + 1
        if sitting.bank.problem.structure.dimensions:
            labels = np.array(["/".join(map(str, own)) for own in subsets + 1])
        table.insert(0, "subset", labels.repeat(sizes.shape[1]))
        outside = subsets.any(axis=1).repeat(sizes.shape[1])
        flagged = (table["flag"] + ", unlinked").str.removeprefix(", ")
        table["flag"] = table["flag"].mask(outside, flagged)
    return table


def _sizes(parts: Parts, subsets: np.ndarray) -> np.ndarray:
    """The number of items in each respondent's parts; NaN if there is no score."""
    links = parts.sitting.bank.fit.links
    kinds, kind = np.unique(subsets, axis=0, return_inverse=True)
    whole = np.bincount(parts.codes)
    sizes = np.reshape([parts.sums @ links.reach(k) for k in kinds], (-1, len(whole)))
    fewest = whole if parts.named else 1
    return np.where(sizes >= fewest, sizes, np.nan)[kind.ravel()]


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
    linear = forecast.linear
    variance += linear.added_variance(parts.sums @ (linear.loadings * is_open).T)
    mean = parts.sums @ (forecast.mean * is_open)
    # Given the ability, a sum of answers is nearly normal. Steps of the golden ratio
    # cover its distribution far more evenly than random draws.
    even = (rng.random() + _GOLDEN * drawn.argsort(axis=0).argsort(axis=0)) % 1
    drawn += mean - drawn.mean(axis=0) + np.sqrt(variance) * ndtri(even)
    least, most = (
        parts.sums @ (x * is_open) for x in forecast.sitting.bank.problem.bounds
    )
    return np.vstack([mean, np.quantile(drawn, tails, axis=0)]).clip(least, most)
