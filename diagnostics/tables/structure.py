"""What a structure adds: effects of covariates, and items that favour a group."""

import numpy as np
import pandas as pd
import xarray as xr

from diagnostics.draws import (
    by_columns,
    estimate_of,
    flat_draws,
    has_draws,
    quantiles,
    tail_probabilities,
)
from irt_models.model.hierarchy import DIF
from irt_models.model.parts.parameters import ABILITY, DIFFICULTY, DISCRIMINATION
from irt_models.model.problem import Problem
from irt_models.model.results import fitted_problem

# A difference counts from this many standard deviations of a response. For right or
# wrong that is 0.4 on the logit scale and 0.25 on the probit scale.
NOTABLE_DIF = 0.2
CORRELATION = "ability_correlation"


def effect_table(result: xr.DataTree, *, prob: float = 0.9) -> pd.DataFrame:
    """Tabulate the effects of the covariates on difficulty and on ability.

    A positive effect makes an item harder, or a respondent abler. So an effect on
    difficulty has the opposite sign to that of lme4.

    Parameters
    ----------
    result : DataTree
        A fit whose structure has ``difficulty_on``, ``ability_on`` or ``dif``.
    prob : float
        Mass of the equal-tailed intervals.

    Returns
    -------
    DataFrame indexed by term
        ``on`` ("difficulty" or "ability"), and the posterior mean ``effect`` with its
        ``sd``, ``lower`` and ``upper``. A term such as ``btype[scold]`` is a contrast
        with its column's first level; the effect of a number is per unit. With
        dimensions, an effect on ability has a row for each ``dimension``.

    Examples
    --------
    >>> from irt_models import Structure, fit, simulate
    >>> structure = Structure(difficulty_on="kind")
    >>> data = simulate("1pl", 60, 20, structure=structure, difficulty_effect=2,
    ...                 item_data={"kind": ["add", "divide"] * 10}, seed=0)
    >>> result = fit(data.responses, "1pl", structure=structure, seed=0, progress=False)
    >>> effect_table(result)["on"].to_dict()
    {'kind[divide]': 'difficulty'}
    """
    tails, problem = tail_probabilities(prob), fitted_problem(result)
    parts = []
    for on in (DIFFICULTY.name, ABILITY.name):
        if has_draws(result, name := f"{on}_effect") and name in problem.dims:
            part = summarise_draws(result, name, tails).rename(columns={name: "effect"})
            part = part.reset_index().rename(columns={f"{on}_term": "term"})
            parts.append(part.astype({c: object for c in part if c == "dimension"}))
            parts[-1].insert(0, "on", on)
    if not parts:
        raise ValueError(
            "This fit has no covariates; refit with Structure(difficulty_on=...) or "
            "Structure(ability_on=...)."
        )
    table = pd.concat(parts).set_index("term")
    order = ["on", "dimension", "effect", "sd", "lower", "upper"]
    return table[[column for column in order if column in table]]


def dif_table(result: xr.DataTree, *, prob: float = 0.9) -> pd.DataFrame:
    """Find the items that are harder or easier for a group, at equal ability.

    No anchor items are named: the prior holds that most items work alike in all the
    groups. A difference that most items share shows as one of ability, in
    :func:`effect_table`.

    Parameters
    ----------
    result : DataTree
        A fit whose structure has ``dif``, with draws of the item parameters.
    prob : float
        Mass of the equal-tailed intervals.

    Returns
    -------
    DataFrame indexed by (item, group)
        ``dif``, ``lower``, ``upper``: how much harder the item is for this group than
        for the first, which has no rows. ``flag`` is true where the interval excludes
        zero and the difference matters: it is at least a fifth of a response's
        standard deviation, at the ability where the item tells most. For right or
        wrong, that is 0.4 on the logit scale and 0.25 on the probit scale.

    Examples
    --------
    >>> from irt_models import Structure, fit, simulate
    >>> structure = Structure(dif="form")
    >>> data = simulate("1pl", 400, 6, structure=structure, dif=[2, 0, 0, 0, 0, 0],
    ...                 respondent_data={"form": ["a", "b"] * 200}, difficulty=0,
    ...                 ability_effect=0, ability_spread=1, seed=0)
    >>> result = fit(data.responses, "1pl", structure=structure, seed=0, progress=False)
    >>> dif_table(result).query("flag").index.tolist()
    [(0, 'b')]
    """
    tails, problem = tail_probabilities(prob), fitted_problem(result)
    if not problem.design.group:
        raise ValueError(
            "This fit has no groups; refit with Structure(dif=...), naming a column "
            "of the respondents."
        )
    table = summarise_draws(result, DIF.name, tails).drop(columns="sd")
    per_unit = _sensitivity(result, problem).repeat(problem.design.group.size - 1)
    is_real = (table["lower"] > 0) | (table["upper"] < 0)
    return table.assign(
        flag=is_real & (table[DIF.name].abs() * per_unit >= NOTABLE_DIF)
    )


def most_notable_first(table: pd.DataFrame) -> pd.DataFrame:
    """A ``dif_table`` with the flagged rows first, and otherwise by size."""
    return table.iloc[np.lexsort((-table[DIF.name].abs(), ~table["flag"]))]


def correlation_table(result: xr.DataTree, prob: float) -> pd.DataFrame:
    """The ``correlation`` of each pair of dimensions, with its sd and interval."""
    tails, dimension = tail_probabilities(prob), fitted_problem(result).design.dimension
    if not dimension:
        raise ValueError(
            "This fit has one ability; refit with Structure(dimensions=...), naming a "
            "column of the items."
        )
    table = summarise_draws(result, CORRELATION, tails)
    above = np.tri(dimension.size, k=-1, dtype=bool).T.ravel()
    return table[above].rename(columns={CORRELATION: "correlation"})


def summarise_draws(
    result: xr.DataTree, name: str, tails: tuple[float, float]
) -> pd.DataFrame:
    """The mean, sd and interval of each element of a variable, by its labels."""
    draws = flat_draws(result, name)
    moments = by_columns(
        lambda x: np.vstack([x.mean(axis=0), x.std(axis=0), quantiles(x, tails)]),
        draws.reshape(len(draws), -1),
    )
    variable = result["posterior"][name].isel(chain=0, draw=0, drop=True)
    index = variable.to_series().index if variable.ndim else None
    return pd.DataFrame(moments.T, index, [name, "sd", "lower", "upper"])


def _sensitivity(result: xr.DataTree, problem: Problem) -> np.ndarray:
    """The most standard deviations by which a unit of difficulty moves each item's
    response: the root of its greatest information about the predictor.
    """
    names = problem.variant.item_parameters
    at = problem.at_items({n: estimate_of(result, n).to_numpy() for n in names})
    at[ABILITY.name] = at[DIFFICULTY.name] + np.linspace(-6, 6, 25)[:, np.newaxis]
    at[DISCRIMINATION.name] = 1.0
    return np.sqrt(problem.variant.family.information(at).max(axis=0))
