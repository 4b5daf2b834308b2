"""Hand a fit to ArviZ."""

from typing import Any

import numpy as np
import xarray as xr

from irt_models import compat
from irt_models.model.likelihood import with_cell_draws


def for_arviz(
    result: xr.DataTree,
    *,
    log_likelihood: bool = False,
    posterior_predictive: bool = False,
    seed: int | np.random.Generator | None = None,
) -> Any:
    """A fit as the installed ArviZ and PyMC take it.

    Parameters
    ----------
    result : DataTree
        A fit. It is left as it is.
    log_likelihood : bool
        Add the group of that name, which ``az.loo`` and ``az.compare`` need.
    posterior_predictive : bool
        Add the group of that name, which ArviZ's predictive plots need: a simulated
        answer for each observed one, under each draw.
    seed : int or Generator, optional
        For the simulated answers.

    Returns
    -------
    DataTree or InferenceData
        A ``DataTree`` for ArviZ 1 (the fit itself, if nothing is added), and an
        ``InferenceData`` for ArviZ 0.23. Each added group holds ``response``, of shape
        (chain, draw, cell).

    Raises
    ------
    ValueError
        At once, if the added groups would leave ArviZ no memory to work in.

    Examples
    --------
    >>> from irt_models import fit, simulate
    >>> result = fit(simulate("1pno", 6, 5, seed=0).responses, "1pno", progress=False)
    >>> len(compat.arviz().summary(for_arviz(result), var_names=["ability"]))
    6
    >>> data = for_arviz(result, log_likelihood=True, posterior_predictive=True)
    >>> data["posterior_predictive"].sizes["cell"]
    30
    """
    if log_likelihood or posterior_predictive:
        result = with_cell_draws(result, log_likelihood, posterior_predictive, seed)
    return compat.from_datatree(result)
