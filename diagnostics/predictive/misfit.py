"""Posterior predictive checks of single items and single respondents.

Each check compares a discrepancy D(y, parameters) with D(replicate, parameters),
draw by draw (Gelman, Meng and Stern 1996).
"""

from collections.abc import Callable

import numpy as np
import pandas as pd
import xarray as xr

from diagnostics.draws import (
    Parameters,
    Seed,
    at_cells,
    flat_draws,
    has_draws,
    spaced_draws,
    variant_of,
)
from irt_models.data.cells import Cells
from irt_models.exceptions import check_count
from irt_models.results import observed_cells
from irt_models.variants import Variant

LEVEL = 0.05
# With fewer replicates, no two-sided p-value could fall below the level.
MIN_REPLICATES = 40
N_ABILITY_GROUPS = 4
# Keeps a ratio finite where the model is certain of every response.
TINY_VARIANCE = 1e-12

# (ability, variance of each cell) -> (residual of each cell -> discrepancy)
Discrepancy = Callable[[np.ndarray, np.ndarray], Callable[[np.ndarray], np.ndarray]]


def item_fit(
    result: xr.DataTree, *, n_draws: int = 200, seed: Seed = 0
) -> pd.DataFrame:
    """Check whether each item's answers follow its fitted curve.

    Respondents are put in four groups by their drawn ability. The discrepancy is
    the chi-square of observed against expected totals in those groups.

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
    cells = observed_cells(result)
    n, m = len(cells.respondents), len(cells.items)
    size = m * N_ABILITY_GROUPS

    def chi_square(
        ability: np.ndarray, variance: np.ndarray
    ) -> Callable[[np.ndarray], np.ndarray]:
        group = ability.argsort().argsort() * N_ABILITY_GROUPS // n
        bins = cells.item_index * np.int64(N_ABILITY_GROUPS)
        bins += group[cells.respondent_index]
        spread = np.bincount(bins, variance, size) + TINY_VARIANCE
        return lambda residual: (
            (np.bincount(bins, residual, size) ** 2 / spread).reshape(m, -1).sum(axis=1)
        )

    table = _check(result, cells, chi_square, cells.item_index, n_draws, seed)
    table.index = pd.Index(cells.items, name="item")
    return table.rename(columns={"discrepancy": "chi_square"})


def respondent_fit(
    result: xr.DataTree, *, n_draws: int = 200, seed: Seed = 0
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
    cells = observed_cells(result)
    rows, n = cells.respondent_index, len(cells.respondents)

    def infit(
        ability: np.ndarray, variance: np.ndarray
    ) -> Callable[[np.ndarray], np.ndarray]:
        spread = np.bincount(rows, variance, n) + TINY_VARIANCE
        return lambda residual: np.bincount(rows, residual**2, n) / spread

    table = _check(result, cells, infit, rows, n_draws, seed)
    table.index = pd.Index(cells.respondents, name="respondent")
    return table.rename(columns={"discrepancy": "infit"})


def _check(
    result: xr.DataTree,
    cells: Cells,
    discrepancy: Discrepancy,
    owner: np.ndarray,
    n_draws: int,
    seed: Seed,
) -> pd.DataFrame:
    variant, rng = variant_of(result), np.random.default_rng(seed)
    total, worse, count = np.zeros(1), np.zeros(1), 0
    for draw in draws_to_replicate(result, n_draws):
        mean, variance, response = replicate(variant, at_cells(draw, cells), rng)
        measure = discrepancy(draw["ability"], variance)
        observed = measure(cells.response - mean)
        total = total + observed
        worse = worse + (measure(response - mean) >= observed)
        count += 1
    p_value = (worse + 1) / (count + 1)  # the data count as one more replicate
    table = pd.DataFrame({"discrepancy": total / count, "p_value": p_value})
    table.loc[np.bincount(owner, minlength=len(table)) == 0] = np.nan
    return table.assign(misfit=table["p_value"] < LEVEL)


def draws_to_replicate(result: xr.DataTree, n_draws: int) -> list[Parameters]:
    """The draws for a check, provided that there are enough for it to fail."""
    check_count("n_draws", n_draws, MIN_REPLICATES)
    draws = list(spaced_draws(result, n_draws))
    if len(draws) < MIN_REPLICATES:
        raise ValueError(
            f"The fit has {len(draws)} draws, too few for a predictive check; "
            f"refit with at least {MIN_REPLICATES}."
        )
    return draws


def can_replicate(result: xr.DataTree) -> bool:
    """Whether a fit has the draws that predictive checks need."""
    return (
        has_draws(result, "difficulty")
        and len(flat_draws(result, "difficulty")) >= MIN_REPLICATES
    )


def replicate(
    variant: Variant, parameters: Parameters, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each cell's mean, its variance and a new response."""
    mean = variant.family.mean(parameters)
    if variant.family.discrete:
        # The link is most of the cost, and for 0/1 data the mean gives the rest.
        return mean, mean * (1 - mean), rng.random(mean.shape) < mean
    return (
        mean,
        variant.family.variance(parameters),
        variant.family.draw(parameters, rng),
    )
