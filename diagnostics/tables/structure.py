"""What a structure adds: effects of covariates, groups, and items that favour one."""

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
        A fit whose structure has ``difficulty_on``, ``ability_on`` or groups.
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


def has_covariates(fit: Fitted) -> bool:
    """Whether ``effect_table`` has more than ``group_table`` says."""
    design, structure = fit.problem.design, fit.problem.structure
    columns = {column for column, _ in design.respondent_terms.sources}
    return bool(design.item_terms or columns - {structure.population})


def group_table(result: xr.DataTree, *, prob: float = 0.9) -> pd.DataFrame:
    """Tabulate the mean and the spread of ability in each group.

    The first group has the mean 0 and the spread 1, unless fixed items set the scale.
    Beside ``ability_on``, a mean is that at the covariates' overall means, and a spread
    is what they leave unexplained.

    Parameters
    ----------
    result : DataTree
        A fit with ``groups``, ``dif``, several forms, or fixed items.
    prob : float
        Mass of the equal-tailed intervals.

    Returns
    -------
    DataFrame indexed by group, or with dimensions by (group, dimension)
        The posterior means of ``mean`` and of ``spread``, a standard deviation, each
        with ``_lower`` and ``_upper``; and the number of ``respondents``. With fixed
        items and no groups there is one row, "all". A group that no common item links
        to the first has NaN.

    Examples
    --------
    >>> from irt_models import Structure, fit, simulate
    >>> structure = Structure(groups="year")
    >>> data = simulate("1pl", 200, 8, structure=structure, ability_effect=2, seed=0,
    ...                 respondent_data={"year": [3, 5] * 100}, ability_spread=1)
    >>> result = fit(data.responses, "1pl", structure=structure, seed=0, progress=False)
    >>> (group_table(result)["mean_lower"] > 0).to_dict()
    {3: False, 5: True}
    """
    tails, fit = tail_probabilities(prob), Fitted(result)
    problem, design = fit.problem, fit.problem.design
    groups, size = design.population, design.dimension.size
    if not (groups or problem.fixed):
        raise ValueError(
            "This fit has one population; refit with Structure(groups=...), naming a "
            "column of the respondents."
        )
    n_draws = len(fit.draws("ability"))

    def draws(name: str, otherwise: float) -> np.ndarray:
        shape = n_draws, -1, size
        known = name in problem.dims
        return (
            fit.draws(name).reshape(shape) if known else np.full((1, 1, 1), otherwise)
        )

    given, terms = problem.priors.ability.arguments, design.respondent_terms
    sigma = given["sigma"] * draws("ability_spread", 1)
    mean, spread = np.zeros((2, n_draws, groups.size, size))
    spread += 1
    if groups:
        own = [column == problem.structure.population for column, _ in terms.sources]
        mean[:, 1:] = draws("ability_effect", 0)[:, own]
        spread[:, 1:] = draws("group_spread", 1)
        if (apart := fit.links.confounded(terms.matrix, "respondent")[own]).any():
            mean[:, 1:][:, apart] = spread[:, 1:][:, apart] = np.nan
            fit.links.mention("Groups that only the prior links to the first are NaN.")
    if problem.fixed:
        mean, spread = mean + given["mu"] + draws("ability_mean", 0), spread * sigma
    else:
        mean = mean / sigma

    index = (groups.names if groups else pd.Index(["all"])).rename("group")
    if design.dimension:
        names = design.dimension.names.rename("dimension")
        index = pd.MultiIndex.from_product([index, names])
    table = pd.DataFrame(index=index)
    for name, values in {"mean": mean, "spread": spread}.items():
        flat = values.reshape(n_draws, -1)
        table[name] = flat.mean(axis=0)
        table[f"{name}_lower"], table[f"{name}_upper"] = np.quantile(
            flat, tails, axis=0
        )
    return table.assign(respondents=np.bincount(groups.codes).repeat(size))


def dif_table(result: xr.DataTree, *, prob: float = 0.9) -> pd.DataFrame:
    """Find the items that are harder or easier for a group, at equal ability.

    No anchor items are named: the prior holds that most items work alike in all the
    groups. A difference that most items share shows as one of ability, in
    :func:`group_table`.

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
        is NaN unless both groups answered the item.

    Examples
    --------
    >>> from irt_models import Structure, fit, simulate
    >>> structure = Structure(dif="form")
    >>> data = simulate("1pl", 400, 6, structure=structure, dif=[2, 0, 0, 0, 0, 0],
    ...                 respondent_data={"form": ["a", "b"] * 200}, difficulty=0,
    ...                 ability_effect=0, ability_spread=1, group_spread=1, seed=0)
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
    cells = fit.problem.cells
    met = np.zeros((len(cells.items), group.size), bool)
    met[cells.item_index, group.codes[cells.respondent_index]] = True
    table.loc[~(met[:, 1:] & met[:, :1]).ravel()] = np.nan  # it is only the prior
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
