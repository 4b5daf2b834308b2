"""What a structure adds: effects of covariates, and items that favour a group."""

import numpy as np
import pandas as pd
import xarray as xr

from diagnostics.draws import by_columns, quantiles, tail_probabilities
from irt_models.interface import Fitted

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
        dimensions, an effect on ability has a row for each ``dimension``. An effect
        is NaN if only a comparison of groups that share no item could estimate it.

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
    tails, fit = tail_probabilities(prob), Fitted(result)
    design, parts = fit.problem.design, []
    for on, dim, terms in (
        ("difficulty", "item", design.item_terms),
        ("ability", "respondent", design.respondent_terms),
    ):
        if terms and fit.has_draws(name := f"{on}_effect"):
            part = summarise_draws(fit, name, tails).rename(columns={name: "effect"})
            part.loc[fit.links.confounded(terms.matrix, dim).ravel()] = np.nan
            part = part.reset_index().rename(columns={f"{on}_term": "term"})
            parts.append(part.astype({c: object for c in part if c == "dimension"}))
            parts[-1].insert(0, "on", on)
    if not parts:
        raise ValueError(
            "This fit has no covariates; refit with Structure(difficulty_on=...) or "
            "Structure(ability_on=...)."
        )
    table = pd.concat(parts).set_index("term")
    if table["effect"].hasnans:
        fit.links.mention("Effects that rest on comparing the subsets are NaN.")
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
        wrong, that is 0.4 on the logit scale and 0.25 on the probit scale. The row
        is NaN unless common items link both groups to the item.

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
    tails, fit = tail_probabilities(prob), Fitted(result)
    if not (group := fit.problem.design.group):
        raise ValueError(
            "This fit has no groups; refit with Structure(dif=...), naming a column "
            "of the respondents."
        )
    table = summarise_draws(fit, "dif", tails).drop(columns="sd")
    if fit.links.several:
        met = [fit.links.met_by(group.codes == g) for g in range(group.size)]
        table.loc[~(np.array(met[1:]) & met[0]).T.ravel()] = np.nan
    if table["dif"].hasnans:
        fit.links.mention("DIF that rests on comparing the subsets is NaN.")
    per_unit = _sensitivity(fit).repeat(group.size - 1)
    is_real = (table["lower"] > 0) | (table["upper"] < 0)
    return table.assign(flag=is_real & (table["dif"].abs() * per_unit >= NOTABLE_DIF))


def most_notable_first(table: pd.DataFrame) -> pd.DataFrame:
    """A ``dif_table`` with the flagged rows first, and otherwise by size."""
    return table.iloc[np.lexsort((-table["dif"].abs(), ~table["flag"]))]


def correlation_table(fit: Fitted, prob: float) -> pd.DataFrame:
    """The ``correlation`` of each pair of dimensions, with its sd and interval.

    It is NaN where no respondents join the two, since it is then only the prior.
    """
    tails, dimension = tail_probabilities(prob), fit.problem.design.dimension
    if not dimension:
        raise ValueError(
            "This fit has one ability; refit with Structure(dimensions=...), naming a "
            "column of the items."
        )
    table = summarise_draws(fit, CORRELATION, tails)
    table.loc[fit.links.unrelated.ravel()] = np.nan
    above = np.tri(dimension.size, k=-1, dtype=bool).T.ravel()
    return table[above].rename(columns={CORRELATION: "correlation"})


def summary_table(fit: Fitted, names: list[str], prob: float) -> pd.DataFrame:
    """The ``mean``, sd and interval of variables that are numbers or short vectors."""
    parts = []
    for name in names:
        part = summarise_draws(fit, name, tail_probabilities(prob))
        is_one = fit.posterior[name].ndim == 2
        part.index = pd.Index([name if is_one else f"{name}[{k}]" for k in part.index])
        parts.append(part.rename(columns={name: "mean"}))
    return pd.concat(parts).rename_axis("parameter")


def summarise_draws(fit: Fitted, name: str, tails: tuple[float, float]) -> pd.DataFrame:
    """The mean, sd and interval of each element of a variable, by its labels."""
    draws = fit.draws(name)
    moments = by_columns(
        lambda x: np.vstack([x.mean(axis=0), x.std(axis=0), quantiles(x, tails)]),
        draws.reshape(len(draws), -1),
    )
    variable = fit.posterior[name].isel(chain=0, draw=0, drop=True)
    index = variable.to_series().index if variable.ndim else None
    return pd.DataFrame(moments.T, index, [name, "sd", "lower", "upper"])


def _sensitivity(fit: Fitted) -> np.ndarray:
    """The most standard deviations by which a unit of difficulty moves each item's
    response: the root of its greatest information about the predictor.
    """
    at = fit.problem.at_items(fit.item_estimates)
    at["ability"] = at["difficulty"] + np.linspace(-6, 6, 25)[:, np.newaxis]
    at["discrimination"] = 1.0
    return np.sqrt(fit.problem.variant.family.information(at).max(axis=0))
