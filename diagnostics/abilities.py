"""One ability for each respondent, from a fit that may have several dimensions."""

from collections.abc import Hashable

import numpy as np
import pandas as pd
import xarray as xr

from diagnostics.draws import estimate_of, flat_draws
from irt_models.exceptions import name_some
from irt_models.model.parts.parameters import ABILITY
from irt_models.model.problem import Problem
from irt_models.model.results import check_result


def dimensions(result: xr.DataTree) -> list[Hashable]:
    """The names of the dimensions; [None] for a fit with one ability."""
    check_result(result)
    posterior = result.children.get("posterior", xr.DataTree())
    if ABILITY.name in posterior and "dimension" in posterior[ABILITY.name].dims:
        return posterior["dimension"].to_index().tolist()
    return [None]


def dimension_code(result: xr.DataTree, dimension: Hashable) -> int:
    """The position of a dimension, which must be named just if there are several."""
    names = dimensions(result)
    if dimension in names:
        return names.index(dimension)
    if names == [None]:
        raise ValueError(
            f"dimension is {dimension!r}, but this fit has one ability; leave it out, "
            "or refit with Structure(dimensions=...)."
        )
    if dimension is not None and str(dimension) in (texts := list(map(str, names))):
        return texts.index(str(dimension))
    fault = "" if dimension is None else f", and none is {dimension!r}"
    raise ValueError(
        f"This fit has the dimensions {name_some(names, 12)}{fault}; choose one, as in "
        f"dimension={names[0]!r}."
    )


def items_of(result: xr.DataTree, problem: Problem, dimension: Hashable) -> np.ndarray:
    """Which items measure a dimension. With None, all are taken."""
    codes = problem.design.dimension.codes
    if dimension is None:
        return np.ones(len(codes), bool)
    return codes == dimension_code(result, dimension)


def all_abilities(result: xr.DataTree) -> np.ndarray:
    """The estimates, shaped (respondent, dimension) even where there is one."""
    values = estimate_of(result, ABILITY.name).to_numpy()
    return values.reshape(len(values), -1)


def abilities(result: xr.DataTree, dimension: Hashable = None) -> pd.Series:
    """The estimate of each respondent's ability."""
    code = dimension_code(result, dimension)
    names = result["observed_data"]["respondent"].to_index()
    return pd.Series(all_abilities(result)[:, code], names, name=ABILITY.name)


def ability_draws(result: xr.DataTree, dimension: Hashable = None) -> np.ndarray:
    """Draws of one ability, shaped (chain * draw, respondent)."""
    code = dimension_code(result, dimension)
    return np.atleast_3d(flat_draws(result, ABILITY.name))[..., code]
