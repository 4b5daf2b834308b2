"""Posterior predictive checks of single items and single respondents.

Each check compares a discrepancy D(y, parameters) with D(replicate, parameters),
draw by draw (Gelman, Meng and Stern 1996).
"""

from abc import ABC, abstractmethod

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
    return _check(ItemTally, result, n_draws, seed)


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
    return _check(RespondentTally, result, n_draws, seed)


class _MisfitTally(ABC):
    """A discrepancy of each item or respondent, in the data and in replicates."""

    dim: str
    name: str

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._total, self._worse = np.zeros((2, len(layout.cells.coords[self.dim])))
        self._count = 0

    @abstractmethod
    def _measure(
        self, expected: Expectation, *residuals: np.ndarray
    ) -> list[np.ndarray]:
        """The discrepancies of each set of residuals."""

    def add(self, expected: Expectation, residual: np.ndarray) -> None:
        """Count one draw, with the residuals of its replicate."""
        observed, replicated = self._measure(expected, expected.residual, residual)
        self._total += observed
        self._worse += replicated >= observed * (1 - 1e-9)  # a tie, however it rounds
        self._count += 1

    def table(self) -> pd.DataFrame:
        """The mean discrepancy, its p-value, and whether that is below the level."""
        cells = self._layout.cells
        # The data count as one more replicate.
        p_value = (self._worse + 1) / (self._count + 1)
        table = pd.DataFrame(
            {self.name: self._total / self._count, "p_value": p_value},
            pd.Index(cells.coords[self.dim], name=self.dim),
        )
        table.loc[cells.totals(self.dim)[1] == 0] = np.nan
        return table.assign(misfit=table["p_value"] < LEVEL)


class ItemTally(_MisfitTally):
    """The running totals of ``item_fit``."""

    dim, name = "item", "chi_square"

    def _measure(
        self, expected: Expectation, *residuals: np.ndarray
    ) -> list[np.ndarray]:
        n = len(ability := expected.draw["ability"])
        ranks = ability.reshape(n, -1).argsort(axis=0).argsort(axis=0)
        spread, *totals = self._layout.group_totals(
            ranks * N_ABILITY_GROUPS // n,
            N_ABILITY_GROUPS,
            expected.variance,
            *residuals,
        )
        return [(total**2 / (spread + TINY_VARIANCE)).sum(axis=0) for total in totals]


class RespondentTally(_MisfitTally):
    """The running totals of ``respondent_fit``."""

    dim, name = "respondent", "infit"

    def _measure(
        self, expected: Expectation, *residuals: np.ndarray
    ) -> list[np.ndarray]:
        spread = self._layout.totals(expected.variance, self.dim) + TINY_VARIANCE
        return [self._layout.totals(r * r, self.dim) / spread for r in residuals]


class Replicator:
    """Gives each draw one replicate, which its tallies share."""

    def __init__(self, seed: Seed, *tallies: _MisfitTally) -> None:
        self._rng, self._tallies = np.random.default_rng(seed), tallies

    def add(self, expected: Expectation) -> None:
        """Count one draw."""
        residual = expected.replicate(self._rng) - expected.mean
        for tally in self._tallies:
            tally.add(expected, residual)


def _check(
    kind: type[_MisfitTally], result: xr.DataTree, n_draws: int, seed: Seed
) -> pd.DataFrame:
    layout, draws = posterior_setting(Fitted(result), n_draws)
    tally = kind(layout)
    count_draws(layout, draws, Replicator(seed, tally))
    return tally.table()
