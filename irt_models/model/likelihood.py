"""What a fit says of each observed cell under each draw."""

from collections.abc import Callable

import numpy as np
import xarray as xr

from irt_models.limits import available_memory
from irt_models.model.families.base import Parameters
from irt_models.model.fitted import Fitted
from irt_models.model.results import joint_draws

# az.loo and plot_ppc of ArviZ 0.23 copy the group that they read up to three times.
_ARVIZ_COPIES = 3


def log_likelihood(result: xr.DataTree) -> xr.Dataset:
    """Compute the log-likelihood of every observed cell under every draw.

    Parameters
    ----------
    result : DataTree
        A fit with item draws.

    Returns
    -------
    Dataset
        ``response`` of shape (chain, draw, cell). ``for_arviz`` adds it to a fit for
        ArviZ. ``diagnostics.compare_variants`` works in chunks and does not need it.

    Examples
    --------
    >>> from irt_models import fit, simulate
    >>> result = fit(simulate("1pno", 6, 5, seed=0).responses, "1pno", progress=False)
    >>> log_likelihood(result).sizes["cell"]
    30
    """
    _check_room(result, 1, "The pointwise log-likelihood")
    fit = Fitted(result)
    fit.check_likelihood("use pm.compute_log_likelihood with the model.")
    family = fit.problem.variant.family
    response = family.outcomes(fit.problem.cells)
    return _per_cell(fit, lambda at: family.log_density(at, response), float)


def with_cell_draws(
    result: xr.DataTree,
    likelihood: bool,
    predictive: bool,
    seed: int | np.random.Generator | None,
) -> xr.DataTree:
    """A copy of a fit, with ArviZ's groups log_likelihood or posterior_predictive."""
    copies = bool(likelihood) + bool(predictive) + _ARVIZ_COPIES
    _check_room(result, copies, "ArviZ's work on every cell under every draw")
    extended = result.copy()  # shares the arrays
    if predictive:
        fit = Fitted(result)
        fit.check_likelihood("use pm.sample_posterior_predictive with the model.")
        family = fit.problem.variant.family
        rng = np.random.default_rng(seed)
        extended["posterior_predictive"] = xr.DataTree(
            _per_cell(fit, lambda at: family.draw(at, rng), family.dtype)
        )
    if likelihood:
        extended["log_likelihood"] = xr.DataTree(log_likelihood(result))
    return extended


def _check_room(result: xr.DataTree, copies: int, what: str) -> None:
    sizes = joint_draws(result).sizes
    n_draws = sizes["chain"] * sizes["draw"]
    needed = copies * 8 * n_draws * result["observed_data"].sizes["cell"]
    if needed > (available := available_memory()):
        step = needed // max(available, 1) + 1
        fewer = f", or fewer draws: result.isel(draw=slice(None, None, {step}))"
        raise ValueError(
            f"{what} would take {needed / 2**30:.1f} GiB, and "
            f"{available / 2**30:.1f} GiB are free; use diagnostics.compare_variants "
            f"and the predictive checks, which work in chunks"
            f"{fewer if step < sizes['draw'] else ''}."
        )


def _per_cell(
    fit: Fitted, function: Callable[[Parameters], np.ndarray], dtype: type
) -> xr.Dataset:
    """Apply a function of the cells' parameters to one draw after another."""
    posterior, problem = joint_draws(fit.result), fit.problem
    draws = {n: posterior[n].to_numpy() for n in problem.dims if n in posterior}
    shape = (posterior.sizes["chain"], posterior.sizes["draw"])
    values: np.ndarray = np.empty((*shape, problem.cells.response.size), dtype)
    for at in np.ndindex(shape):
        values[at] = function(problem.at_cells({n: x[at] for n, x in draws.items()}))
    coords = {dim: posterior[dim] for dim in ("chain", "draw")}
    return xr.Dataset({"response": (("chain", "draw", "cell"), values)}, coords)
