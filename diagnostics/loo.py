"""How well a fit predicts each response, from the others or from its draws."""

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import logsumexp

from diagnostics import psis
from diagnostics.draws import Parameters
from irt_models import Cells
from irt_models.interface import Fitted, Problem, keep_freed_memory

# Log-likelihood values held at once, few enough to stay in the processor's cache.
CHUNK_VALUES = 48_000
CELLS_PER_FIT = 320  # the cells whose tails are smoothed together
MIN_LOO_DRAWS = 100
# k ignores scale: it is often large for a response that is all but certain under every
# draw, where the weights are equal to many digits and cannot move the estimate.
MIN_P_LOO = 1e-3


def pointwise_loo(result: xr.DataTree) -> pd.DataFrame:
    """Estimate how well each response is predicted from all the others.

    This is PSIS-LOO (Vehtari, Gelman and Gabry 2017) as ArviZ computes it, at a
    relative efficiency of 1. Cells are taken in chunks, so the pointwise
    log-likelihood is never held whole.

    Parameters
    ----------
    result : DataTree
        A fit with draws of the item parameters.

    Returns
    -------
    DataFrame with a row per observed cell
        ``respondent``, ``item``, ``response``, ``elpd`` (log predictive density),
        ``p_loo`` (what leaving the cell out costs), ``pareto_k``, and ``unreliable``:
        k is above ``min(0.7, 1 - 1 / log10(draws))`` and ``p_loo`` above 0.001.
        A cell's ``trials``, where there are any, are left out together.

    Examples
    --------
    >>> from irt_models import fit, simulate
    >>> responses = simulate("1pno", 20, 10, seed=0).responses
    >>> cells = pointwise_loo(fit(responses, "1pno", seed=0, progress=False))
    >>> len(cells), bool((cells["elpd"] < 0).all())
    (200, True)
    """
    fit = Fitted(result)
    problem, draws, cells = fit.problem, fit.parameter_draws(), fit.problem.cells
    fit.check_likelihood("use pm.compute_log_likelihood and ArviZ's loo.")
    n_draws = len(draws["ability"])
    if n_draws < MIN_LOO_DRAWS:
        raise ValueError(
            f"The fit has {n_draws} draws, too few for LOO; refit with at least "
            f"{MIN_LOO_DRAWS}."
        )
    keep_freed_memory()
    likelihood = Likelihood(problem, draws, cells)
    elpd, log_mean, k = np.empty((3, len(cells.response)))
    # Equal responses share a table, and an item's cells share its draws.
    order = np.lexsort((cells.item_index, cells.response == 1))
    for chosen in _pieces(order, CELLS_PER_FIT):
        found = likelihood.digest(chosen, exact=False)
        if (tied := found.near_ties()).any():
            exact = likelihood.digest(chosen[tied], exact=True)
            for column, values in zip(found, exact, strict=True):
                column[tied] = values
        elpd[chosen], k[chosen] = psis.leave_one_out(found, n_draws)
        log_mean[chosen] = found.log_mean
    p_loo = log_mean - elpd
    return pd.DataFrame(
        {
            "respondent": cells.respondents[cells.respondent_index],
            "item": cells.items[cells.item_index],
            "response": problem.as_given(cells.response),
            **({} if cells.trials is None else {"trials": cells.trials}),
            "elpd": elpd,
            "p_loo": p_loo,
            "pareto_k": k,
            "unreliable": (k > min(0.7, 1 - 1 / np.log10(n_draws)))
            & (p_loo > MIN_P_LOO),
        }
    )


class Likelihood:
    """The log-likelihood of chosen cells under every draw, a few cells at a time.

    Cells that the problem has not seen need the draws of any clusters' spread too.
    """

    def __init__(self, problem: Problem, draws: Parameters, cells: Cells) -> None:
        self._problem, self._cells = problem, cells
        self._outcomes = problem.variant.family.outcomes(cells)
        n_draws = len(draws["ability"])
        self._step = max(CHUNK_VALUES // n_draws, 1)
        # Each parameter's draws lie together.
        self._items = {
            name: np.asfortranarray(x) for name, x in problem.at_items(draws).items()
        }
        of_items = {*self._items, *problem.variant.family.reported_dims}
        self._draws = {
            name: np.asfortranarray(x)
            for name, x in draws.items()
            if name not in of_items
        }
        self._new_luck = None
        if "cluster_spread" in draws:
            normal = np.random.default_rng(0).standard_normal(n_draws)
            self._new_luck = draws["cluster_spread"] * normal

    def digest(self, chosen: np.ndarray, *, exact: bool) -> psis.Digest:
        """What PSIS needs; unless ``exact``, from tables."""
        chunks = (self._values(c, exact) for c in _pieces(chosen, self._step))
        parts = zip(*map(psis.digest, chunks), strict=True)
        return psis.Digest(*map(np.concatenate, parts))

    def log_mean(self) -> np.ndarray:
        """The log of every cell's mean likelihood."""
        pieces = _pieces(np.arange(len(self._cells.response)), self._step)
        chunks = (self._values(chosen, True) for chosen in pieces)
        return np.concatenate([logsumexp(c, axis=1, b=1 / c.shape[1]) for c in chunks])

    def _values(self, chosen: np.ndarray, exact: bool) -> np.ndarray:
        problem, cells = self._problem, self._cells
        rows, columns = cells.respondent_index[chosen], cells.item_index[chosen]
        if not np.ptp(columns):
            columns = columns[:1]
        found = problem.at_cells(self._draws, rows, columns, items=self._items)
        at = {name: x.T if x.ndim > 1 else x[:, None] for name, x in found.items()}
        if cells.trials is not None:
            at["trials"] = cells.trials[chosen, None]
        if self._new_luck is not None:
            is_new = ~problem.design.pair_of(rows, columns)[1]
            at["ability"] = at["ability"] + is_new[:, None] * self._new_luck
        family = problem.variant.family if exact else problem.tabulated
        response = self._outcomes[chosen, None]
        return np.ascontiguousarray(family.log_density(at, response))


def _pieces(chosen: np.ndarray, size: int) -> list[np.ndarray]:
    return [chosen[start : start + size] for start in range(0, len(chosen), size)]
