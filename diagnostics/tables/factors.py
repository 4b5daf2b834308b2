"""Which items measure which factor."""

from typing import Any, Self

import numpy as np
import pandas as pd
import xarray as xr

from diagnostics.draws import spaced
from irt_models.exceptions import check_choice
from irt_models.interface import Fitted, oblimin, varimax

_ROTATIONS = {"oblimin": oblimin, "varimax": varimax}
_N_DRAWS = 400


class _Attribute(pd.DataFrame):
    """A frame that can lie in ``attrs``, which pandas copies and compares to print."""

    def __deepcopy__(self, memo: object = None) -> Self:
        return self

    def __eq__(self, other: object) -> Any:
        return self is other if isinstance(other, _Attribute) else super().__eq__(other)


def loadings(result: xr.DataTree, *, rotate: str | None = "oblimin") -> pd.DataFrame:
    """Tabulate how much each item measures each factor.

    An answer is read as a latent response of variance 1, cut at thresholds. A
    standardised loading is that response's slope on a factor, as in R's mirt and psych.

    Parameters
    ----------
    result : DataTree
        A fit whose structure has ``factors`` or ``bifactor``.
    rotate : {"oblimin", "varimax", None}
        "oblimin" lets the factors correlate, and "varimax" does not. None leaves them
        as ``ability`` has them: uncorrelated, and near to varimax. Each rotated factor
        keeps the name and the sign of the nearest of those. A bifactor is not rotated.

    Returns
    -------
    DataFrame of shape (item, dimension)
        Posterior means. ``attrs["correlation"]`` has the factors' correlations.

    Examples
    --------
    >>> from irt_models import Structure, fit, simulate
    >>> structure, truth = Structure(factors=2), [[2, 0]] * 4 + [[0, 2]] * 4
    >>> data = simulate("2pl", 300, 8, structure=structure, loading=truth, seed=0,
    ...                 difficulty=0)
    >>> result = fit(data.responses, "2pl", structure=structure, seed=0, progress=False)
    >>> loadings(result).idxmax(axis=1).value_counts().tolist()
    [4, 4]
    """
    if rotate is not None:
        check_choice("rotate", rotate, _ROTATIONS)
    fit = Fitted(result)
    if not fit.has_loadings:
        raise ValueError(
            "This fit has no loadings; refit with Structure(factors=...) or "
            "Structure(bifactor=...). item_table has its discriminations."
        )
    slopes = fit.item_estimates["loading"][None]
    if fit.has_item_draws:
        slopes = spaced(fit.draws("loading"), _N_DRAWS)
    noise = fit.problem.variant.family.noise_scale
    table = slopes / np.sqrt(noise**2 + (slopes**2).sum(axis=-1, keepdims=True))
    table, turn = table.mean(axis=0), np.eye(table.shape[-1])
    is_known = fit.links.asked & ~fit.constant
    if rotate and fit.problem.design.rotates:
        turn = _ROTATIONS[rotate](table[is_known])
    names = pd.Index(fit.dimensions, name="dimension")
    table = np.where(is_known[:, None], table @ np.linalg.inv(turn).T, np.nan)
    found = pd.DataFrame(table, fit.cells.items.rename("item"), names)
    found.attrs["correlation"] = _Attribute(turn.T @ turn, names, names)
    return found
