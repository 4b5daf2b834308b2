"""The expected response of each respondent to each item."""

from __future__ import annotations

from typing import Any

import numpy as np
import xarray as xr

from irt_models.data.cells import DIMS
from irt_models.limits import check_grid
from irt_models.scoring.answers import chosen_items, mention_silent
from irt_models.scoring.forecast import Precision, Sitting, forecasts, open_sitting


def predict_responses(
    result: xr.DataTree,
    responses: Any = None,
    *,
    items: Any = None,
    seed: int | np.random.Generator | None = None,
) -> xr.DataArray:
    """Predict the response of fitted respondents or of newcomers to each item.

    Parameters
    ----------
    result : DataTree
        A fit with item draws.
    responses : optional
        Newcomers' answers, as for `score_respondents`. By default the fitted
        respondents are predicted.
    items : list of names, optional
        The items to predict, in this order; by default all.
    seed : int or Generator, optional

    Returns
    -------
    DataArray of shape (respondent, item)
        The chance of success in one trial, the mean share for ``"beta"``, or the mean
        of ordered answers (of their positions from 0, where the fit has ``levels``).
        An answered cell holds its expectation too; ``diagnostics.predict_scores``
        counts the answer in its place. NaN where no chain of common items links the
        respondent to the item.

    Warns
    -----
    ConvergenceWarning
        If the fit did not pass its check.

    Examples
    --------
    >>> import pandas as pd
    >>> from irt_models import fit, simulate
    >>> responses = simulate("1pno", 30, 8, seed=0).responses
    >>> result = fit(responses, "1pno", seed=0, progress=False)
    >>> newcomers = pd.DataFrame({2: [1, 0], 5: [1, 0]}, index=["new", "old"])
    >>> chance = predict_responses(result, newcomers, items=[0, 1], seed=0)
    >>> (chance.sel(respondent="new") > chance.sel(respondent="old")).values.tolist()
    [True, True]
    """
    sitting = open_sitting(result, responses, Precision())
    answers = sitting.answers
    columns = chosen_items(answers.items, items)
    check_grid(answers.shape[0], len(columns), "name fewer items, or ")
    if not sitting.fitted:
        mention_silent(answers)
    rows = np.arange(answers.shape[0])
    expected = _expected(sitting, rows, columns, np.random.default_rng(seed))
    if np.isnan(expected).any():
        sitting.bank.fit.links.mention("Responses to other subsets' items are NaN.")
    coords = [answers.respondents.to_numpy(), answers.items[columns].to_numpy()]
    return xr.DataArray(expected, coords, DIMS, name="response")


def fitted_responses(result: xr.DataTree, rows: np.ndarray) -> np.ndarray:
    """``predict_responses`` of some sorted rows of the fit, shaped (row, item)."""
    sitting = open_sitting(result, None, Precision())
    columns = np.arange(sitting.answers.shape[1])
    return _expected(sitting, rows, columns, np.random.default_rng(0))


def _expected(
    sitting: Sitting, rows: np.ndarray, columns: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    expected = np.empty((len(rows), len(columns)))
    for forecast in forecasts(sitting, rng, rows):
        mean = np.where(forecast.reach, forecast.mean, np.nan)
        expected[rows.searchsorted(forecast.row)] = mean[columns]
    return sitting.bank.problem.turned(expected, columns)
