"""Which items to ask next."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from irt_models.exceptions import check_count
from irt_models.scoring.answers import item_positions
from irt_models.scoring.forecast import Forecast, Precision, forecasts, open_sitting

#: Ranking items takes less precision than an interval does.
_CHOOSING = Precision(item_draws=64, ability_draws=200, most_knots=11, tail=0.02)
# A pick costs time in proportion to those before it. Later ones keep their last order.
_MOST_UPDATES = 300


def next_items(
    result: xr.DataTree, answers: Any, k: int = 1, *, exclude: Any = None
) -> pd.Index:
    """Choose the items whose answers would most narrow a newcomer's full score.

    Each is the one that lowers the expected variance of the score most, given the
    answers so far and the items chosen before it, with the items' curves averaged over
    the fit's draws. A near-copy of an answered or chosen item comes last: one whose
    answers in the fit correlate 0.9 or more with it. As the score leaves the fitted
    range, the choice moves towards a sample of all kinds of item. Nothing is refitted
    or kept, and the same arguments give the same items.

    Parameters
    ----------
    result : DataTree
        A fit with item draws.
    answers : Series or dict by item, or None
        The answers so far; NaN is not answered. For trials or respondent data, pass
        the `Cells` of one respondent.
    k : int
        How many to choose. If fewer are left, those are returned.
    exclude : list of names, optional
        Items that cannot be asked. They still count towards the score.

    Returns
    -------
    Index
        Item names, the most useful first.

    Warns
    -----
    ConvergenceWarning
        If the fit did not pass its check.

    Examples
    --------
    >>> from irt_models import fit, simulate
    >>> truth = simulate("1pno", 60, 5, difficulty=[-2, -1, 0, 1, 2], seed=0)
    >>> result = fit(truth.responses, "1pno", seed=0, progress=False)
    >>> next_items(result, {}).tolist()
    [2]
    >>> next_items(result, {2: 1}).tolist(), next_items(result, {2: 0}).tolist()
    ([3], [1])
    """
    check_count("k", k)
    if answers is None or (isinstance(answers, list | tuple) and not answers):
        answers = {}
    sitting = open_sitting(result, answers, _CHOOSING)
    n, items = len(sitting.answers.respondents), sitting.answers.items
    if n != 1:
        raise ValueError(
            f"answers holds {n} respondents; pass those of one, as a Series by item."
        )
    allowed = np.ones(len(items), bool)
    if exclude is not None:
        allowed[item_positions(items, exclude, "Take it out of exclude.")] = False
    sitting.bank.fit.links.mention("The items are those of one subset.", strays=False)
    (forecast,) = forecasts(sitting, np.random.default_rng(0))
    return items[_choose(forecast, k, allowed)].rename("item")


def _choose(forecast: Forecast, k: int, allowed: np.ndarray) -> np.ndarray:
    """The positions of the best items, by a pivoted Cholesky factorisation."""
    linear, is_open, noise = forecast.linear, forecast.is_open, forecast.variance
    left, bends, cluster = is_open & allowed, _bends(forecast), linear.cluster
    k = min(k, left.sum())
    # The responses' covariance is loadings' weighted + shared luck + noise.
    loadings = np.vstack([linear.loadings, bends])
    weighted = np.vstack([linear.covariance @ linear.loadings, bends])
    luck = linear.luck_variance[cluster] * linear.slope
    with_score = loadings @ is_open @ weighted + noise
    with_score += luck * np.bincount(cluster, linear.slope * is_open)[cluster]
    variance = (loadings * weighted).sum(axis=0) + luck * linear.slope + noise

    patterns = forecast.sitting.patterns
    is_copy = patterns.copies_of(forecast.answered)

    def merit() -> np.ndarray:
        gain = with_score**2 / np.maximum(variance, noise)
        return np.where(left, np.where(is_copy, -1 / (1 + gain), gain), -np.inf)

    chosen, factors = [], np.zeros((min(k, _MOST_UPDATES), len(left)))
    for factor in factors:
        chosen.append(best := merit().argmax())
        column = weighted[:, best] @ loadings - factors[:, best] @ factors
        column += luck[best] * linear.slope * (cluster == cluster[best])
        sd = np.sqrt(max(variance[best], noise[best]))
        factor[:] = column / sd
        with_score -= factor * with_score[best] / sd
        variance -= factor**2
        left[best] = False
        is_copy |= patterns.copies_of(np.array([best]))
    rest = np.argsort(-merit(), kind="stable")[: k - len(chosen)]
    return np.concatenate([np.array(chosen, int), rest])


def _bends(forecast: Forecast) -> np.ndarray:
    """Loadings, one for each dimension and knot, for the curves' departure from a line.

    While the posterior is wide, they tell items of unlike difficulty apart, so that a
    batch covers the range.
    """
    strand = forecast.sitting.strands.of_item
    bent = forecast.table.mean - forecast.plain_mean[:, None]
    bent -= forecast.away[strand] * forecast.slope[:, None]
    bent *= np.sqrt(forecast.weights[strand])
    return np.vstack([bent.T * share for share in forecast.bank.fit.directions.T])
