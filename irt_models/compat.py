"""Everything that differs between PyMC 5 with ArviZ 0.23 and PyMC 6 with ArviZ 1."""

import functools
import warnings
from types import ModuleType
from typing import Any

import numpy as np
import xarray as xr


@functools.cache
def arviz() -> ModuleType:
    """ArviZ, imported without version 0.23's daily notice about version 1."""
    # The filter stays: catch_warnings would undo those of other threads too.
    warnings.filterwarnings("ignore", r"\s*ArviZ is undergoing", FutureWarning)
    import arviz

    return arviz


def pymc() -> ModuleType:
    """PyMC, whose version 5 imports ArviZ."""
    arviz()
    import pymc

    return pymc


def _is_old_stack() -> bool:
    return arviz().__version__.startswith("0.")


def to_datatree(trace: Any) -> xr.DataTree:
    """What a sampler returned, as a DataTree."""
    return trace if isinstance(trace, xr.DataTree) else trace.to_datatree()


def psis_log_weights(log_ratios: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Normalised Pareto-smoothed log weights over the last axis, and Pareto's k."""
    if _is_old_stack():
        return arviz().psislw(log_ratios)
    from arviz_stats.base import array_stats

    # This one takes the log-likelihood, and negates it itself.
    return array_stats.psislw(-log_ratios)


def bfmi(energy: np.ndarray) -> np.ndarray:
    """The Bayesian fraction of missing information of each chain in (chain, draw)."""
    if _is_old_stack():
        return arviz().bfmi(energy)
    from arviz_stats.base import array_stats

    return array_stats.bfmi(energy)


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
    >>> len(arviz().summary(for_arviz(result), var_names=["ability"]))
    6
    >>> data = for_arviz(result, log_likelihood=True, posterior_predictive=True)
    >>> data["posterior_predictive"].sizes["cell"]
    30
    """
    if log_likelihood or posterior_predictive:
        from irt_models.likelihood import with_cell_draws  # which imports this module

        result = with_cell_draws(result, log_likelihood, posterior_predictive, seed)
    return arviz().from_datatree(result) if _is_old_stack() else result
