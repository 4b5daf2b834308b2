"""How precisely a test measures: over its respondents, and at each ability."""

from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from diagnostics.draws import spaced, tail_probabilities
from diagnostics.fisher import information_curves, information_draws, items_of_test
from irt_models.interface import Fitted

_N_DRAWS = 1000


def reliability(result: xr.DataTree, *, prob: float = 0.9) -> pd.DataFrame:
    """Say what share of the variance in ability the test captures.

    This is the squared correlation of the estimated abilities with the true ones, over
    those who answered. Its posterior mean is the *empirical reliability*: the variance
    of the estimates, over that plus their mean error variance. Of subsets that share no
    item, the largest is taken.

    Parameters
    ----------
    result : DataTree
        A fit with draws.
    prob : float
        Mass of the equal-tailed interval.

    Returns
    -------
    DataFrame indexed by dimension
        ``reliability``, ``lower`` and ``upper``, for these respondents; NaN for fewer
        than three. A fit with one ability has the one row ``"ability"``.

    Examples
    --------
    >>> from irt_models import fit, simulate
    >>> responses = simulate("2pno", 100, 20, seed=0).responses
    >>> table = reliability(fit(responses, seed=0, progress=False))
    >>> bool(table.loc["ability", "reliability"] > 0.7)
    True
    """
    fit, tails = Fitted(result), tail_probabilities(prob)
    fit.links.mention("The reliability is that in the largest subset.", strays=False)
    draws = np.atleast_3d(spaced(fit.draws("ability"), _N_DRAWS))
    measured = fit.links.answered & (fit.links.respondents == 0)
    names = ["ability"] if fit.dimensions == [None] else fit.dimensions
    table = pd.DataFrame(
        np.nan, pd.Index(names, name="dimension"), ["reliability", "lower", "upper"]
    )
    for code in np.flatnonzero(measured.sum(axis=0) > 2):
        # A correlation ignores each draw's origin and unit, which only the priors fix.
        true, estimate = (
            _unit(x[..., measured[:, code], code]) for x in (draws, fit.abilities)
        )
        share = (true @ estimate) ** 2
        table.iloc[code] = share.mean(), *np.quantile(share, tails)
    return table


def _unit(x: np.ndarray) -> np.ndarray:
    x = x - x.mean(axis=-1, keepdims=True)
    return x / np.linalg.norm(x, axis=-1, keepdims=True)


def information(
    result: xr.DataTree,
    ability: Any,
    *,
    by_item: bool = False,
    items: Iterable[Hashable] | None = None,
    dimension: Hashable = None,
) -> pd.DataFrame:
    """Say how precisely the test measures someone of each given ability.

    An item counts with its mean number of trials, and a cluster's items together for
    less than their sum, since they share their luck. With loadings the other abilities
    are at 0, and the test's information allows for their being unknown.

    Parameters
    ----------
    result : DataTree
        A fit.
    ability : float or list of float
    by_item : bool
        Give each item's information in place of the test's.
    items : list of names, optional
        The items that make up the test, such as those of ``select_items``; by default
        all that were answered. Of subsets that share no item, the largest is taken.
    dimension : name, optional
        Which ability, in a fit that has several.

    Returns
    -------
    DataFrame indexed by ability
        ``information``, the posterior mean of Fisher's, and ``standard_error``, one
        over its root. With ``by_item``, a column for each item.

    Examples
    --------
    >>> from irt_models import fit, simulate
    >>> responses = simulate("2pno", 100, 20, seed=0).responses
    >>> table = information(fit(responses, seed=0, progress=False), [0, 6])
    >>> bool(table["standard_error"].is_monotonic_increasing)
    True
    """
    fit, points = Fitted(result), _abilities(ability)
    code = fit.dimension_code(dimension)
    fit.links.mention("The information is that of one subset's items.", strays=False)
    chosen, index = (
        items_of_test(fit, items, dimension),
        pd.Index(points, name="ability"),
    )
    if by_item:
        share = fit.directions[chosen, code]
        drawn = information_draws(fit, np.outer(points, share), chosen)
        each = share**2 * np.mean([*drawn], axis=0)
        return pd.DataFrame(each, index, fit.cells.items[chosen].rename("item"))
    total = information_curves(fit, points, chosen, code).mean(axis=0)
    with np.errstate(divide="ignore"):
        error = total**-0.5
    return pd.DataFrame({"information": total, "standard_error": error}, index)


def _abilities(ability: Any) -> np.ndarray:
    try:
        points = np.array(ability, float, ndmin=1)
    except (TypeError, ValueError):
        points = np.zeros(0)
    if points.ndim > 1 or not points.size or not np.isfinite(points).all():
        raise ValueError(
            f"ability is {ability!r}; pass a number or a list, such as [-2, 0, 2]."
        )
    return points
