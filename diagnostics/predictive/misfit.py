"""Posterior predictive checks of single items and single respondents.

Each check compares a discrepancy D(y, parameters) with D(replicate, parameters),
draw by draw (Gelman, Meng and Stern 1996).
"""

import numpy as np
import pandas as pd
import xarray as xr

from diagnostics.draws import Seed
from diagnostics.predictive.replicates import (
    LEVEL,
    N_REPLICATES,
    Expectation,
    Layout,
    count_draws,
    posterior_setting,
)
from irt_models.interface import Fitted

N_ABILITY_GROUPS = 4
# Keeps a ratio finite where the model is certain of every response.
TINY_VARIANCE = 1e-12


def item_fit(
    result: xr.DataTree, *, n_draws: int = N_REPLICATES, seed: Seed = 0
) -> pd.DataFrame:
    """Check whether each item's answers follow its fitted curve.

    Respondents are put in four groups by their drawn ability, the one that the item
    measures. The discrepancy is the chi-square of observed against expected totals in
    those groups.

    Parameters
    ----------
    result : DataTree
        A fit with draws of the item parameters.
    n_draws : int
        How many posterior draws to replicate the data from; at least 40.
    seed : int, Generator or None
        Seeds the replicates. Fixed by default, so a table reads the same twice.

    Returns
    -------
    DataFrame indexed by item
        ``chi_square`` (posterior mean), ``p_value`` (the share of replicates that
        fit at least as badly) and ``misfit`` (p-value below 0.05).

    Examples
    --------
    >>> from irt_models import fit, simulate
    >>> responses = simulate("1pno", 30, 10, seed=0).responses
    >>> result = fit(responses, "1pno", seed=0, progress=False)
    >>> list(item_fit(result))
    ['chi_square', 'p_value', 'misfit']
    """
    return _check("item", result, n_draws, seed)


def respondent_fit(
    result: xr.DataTree, *, n_draws: int = N_REPLICATES, seed: Seed = 0
) -> pd.DataFrame:
    """Check whether each respondent's answers are more erratic than expected.

    This is person fit. The discrepancy is the infit mean square: the sum of squared
    residuals over the sum of their variances. It is near 1 under the model and
    larger for one who misses easy items and solves hard ones.

    Parameters
    ----------
    result, n_draws, seed
        As in :func:`item_fit`.

    Returns
    -------
    DataFrame indexed by respondent
        ``infit`` (posterior mean), ``p_value`` and ``misfit`` (p-value below 0.05).

    Examples
    --------
    >>> from irt_models import fit, simulate
    >>> responses = simulate("1pno", 30, 10, seed=0).responses
    >>> result = fit(responses, "1pno", seed=0, progress=False)
    >>> respondent_fit(result).shape
    (30, 3)
    """
    return _check("respondent", result, n_draws, seed)


def _chi_square(expected: Expectation, *residuals: np.ndarray) -> list[np.ndarray]:
    spread, *totals = expected.group_totals(
        N_ABILITY_GROUPS, expected.variance, *residuals
    )
    return [(total**2 / (spread + TINY_VARIANCE)).sum(axis=0) for total in totals]


def _infit(expected: Expectation, *residuals: np.ndarray) -> list[np.ndarray]:
    spread = expected.layout.totals(expected.variance, "respondent") + TINY_VARIANCE
    return [expected.layout.totals(r * r, "respondent") / spread for r in residuals]


_DISCREPANCIES = {"item": ("chi_square", _chi_square), "respondent": ("infit", _infit)}


class MisfitTally:
    """The running totals of items, respondents or both, which share each replicate."""

    def __init__(self, layout: Layout, seed: Seed, *dims: str) -> None:
        self._cells, self._rng = layout.cells, np.random.default_rng(seed)
        self._totals = {d: np.zeros((2, len(layout.cells.coords[d]))) for d in dims}
        self._count = 0

    def add(self, expected: Expectation) -> None:
        residuals = expected.residual, expected.replicate(self._rng) - expected.mean
        for dim, (total, worse) in self._totals.items():
            observed, replicated = _DISCREPANCIES[dim][1](expected, *residuals)
            total += observed
            worse += replicated >= observed * (1 - 1e-9)  # a tie, however it rounds
        self._count += 1

    def table(self, dim: str) -> pd.DataFrame:
        total, worse = self._totals[dim]
        # The data count as one more replicate.
        p_value = (worse + 1) / (self._count + 1)
        table = pd.DataFrame(
            {_DISCREPANCIES[dim][0]: total / self._count, "p_value": p_value},
            pd.Index(self._cells.coords[dim], name=dim),
        )
        table.loc[self._cells.totals(dim)[1] == 0] = np.nan
        return table.assign(misfit=table["p_value"] < LEVEL)


def _check(dim: str, result: xr.DataTree, n_draws: int, seed: Seed) -> pd.DataFrame:
    layout, draws = posterior_setting(Fitted(result), n_draws)
    tally = MisfitTally(layout, seed, dim)
    count_draws(layout, draws, tally)
    return tally.table(dim)
