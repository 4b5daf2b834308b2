"""Which items matter: their parameters, their information and their faults."""

from collections.abc import Hashable

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import ndtr

from diagnostics.draws import (
    Parameters,
    Seed,
    by_columns,
    quantiles,
    tail_probabilities,
)
from diagnostics.fisher import (
    ability_points,
    despite_luck,
    item_information,
    luck_spread,
)
from diagnostics.predictive.misfit import item_fit
from diagnostics.predictive.replicates import LEVEL, can_replicate
from diagnostics.tables.flags import describe_answers, join_flags, rest_scores
from diagnostics.tables.options import option_table
from irt_models.exceptions import check_count
from irt_models.interface import Fitted, Problem, one_is_right, steepness

# An item is uninformative when twenty like it tell less than one good item,
# where "good" is the 90th percentile of the items' information.
UNINFORMATIVE_SHARE = 0.05


def item_table(
    result: xr.DataTree, *, prob: float = 0.9, check_fit: bool = True, seed: Seed = 0
) -> pd.DataFrame:
    """Describe every item, and flag those that deserve a look.

    Parameters
    ----------
    result : DataTree
        A fit.
    prob : float
        Mass of the equal-tailed intervals.
    check_fit : bool
        Whether to run :func:`item_fit`, which takes most of the time.
    seed : int, Generator or None
        Seeds that check.

    Returns
    -------
    DataFrame indexed by item, in the order of the data
        ``difficulty``, ``location`` (difficulty / discrimination, on the ability
        scale) and the variant's other parameters: posterior means, with intervals
        in ``<name>_lower`` and ``<name>_upper``. ``score``, ``answered``: mean and
        number of the responses. ``information``: Fisher information, averaged over
        these respondents. ``rest_correlation``: correlation of the item's responses
        with performance on the other items, once those with a negative
        discrimination are turned round. ``fit_p_value``: see :func:`item_fit`.
        ``fixed``, if any item is: whether its parameters were given.
        ``flag``: any of "unanswered", "all-right", "all-wrong", "constant",
        "uninformative", "reversed" (that correlation is negative, at one-sided level
        0.05), "miskeyed" (see :func:`option_table`) and "misfit".
        Without item draws the intervals and ``fit_p_value`` are
        NaN. A "constant" item, on which everyone in a Beta fit has the same score,
        has no information and NaN for its parameters. Ordered answers have
        ``threshold_1`` and so on, NaN past an item's last level. With dimensions, an
        item's ``dimension`` comes first, and is the one that its columns refer to.
        With loadings, each is a column like ``loading_general``, ``discrimination`` is
        their length, and the other columns refer to the ability in their direction.
        Under ``"nominal"``, ``discrimination * ability - difficulty`` is the tangent to
        the logit of a right answer at ability 0; :func:`option_table` has the options.
        Without a key nothing is right, so those, the score and the correlation are NaN.
        Where respondents form groups that share no item, so does its ``subset``: items
        of different subsets are on different scales, and all but those of the first
        are flagged "unlinked".

    Examples
    --------
    >>> from irt_models import fit
    >>> answers = pd.DataFrame({"easy": [1] * 8, "a": [1, 0] * 4, "b": [1, 0] * 4})
    >>> table = item_table(fit(answers, seed=0, progress=False))
    >>> table["difficulty"].idxmin(), table.loc["easy", "flag"]
    ('easy', 'all-right, uninformative')
    """
    fit = Fitted(result)
    table = describe_items(fit, tail_probabilities(prob))
    fit.links.mention("Compare items only within a subset.", strays=False)
    if check_fit and can_replicate(fit):
        table = with_item_fit(table, item_fit(result, seed=seed))
    table.attrs["variant"] = fit.problem.variant.name  # which fit(fixed=table) checks
    return table


def describe_items(fit: Fitted, tails: tuple[float, ...] = ()) -> pd.DataFrame:
    """An item table without the check of fit; without `tails` it has no intervals."""
    problem, subset = fit.problem, fit.links.items
    table = _parameter_columns(fit, tails)
    is_unkeyed = fit.cells.key_is_found
    table.loc[fit.constant | is_unkeyed] = np.nan
    if problem.fixed:
        table.insert(0, "fixed", problem.held)
    if fit.links.several:
        table.insert(0, "subset", subset + 1)
    if (dimension := problem.design.dimension) and not fit.has_loadings:
        table.insert(0, "dimension", dimension.names[dimension.codes])
    scores, flags = describe_answers(problem, fit.cells, "item")
    table, answered = table.assign(**scores, information=np.nan), scores["answered"]
    if not fit.edited_likelihood:
        table["information"] = item_information(fit).mean(axis=0)
    correlation = np.where(is_unkeyed, np.nan, _rest_correlation(problem))
    table["rest_correlation"] = correlation
    table["fit_p_value"] = np.nan

    flags["constant"] = fit.constant
    by_subset = table["information"].mask(fit.constant).groupby(subset)
    good = by_subset.transform("quantile", 0.9)
    faint = (table["information"] < UNINFORMATIVE_SHARE * good).to_numpy()
    flags["uninformative"] = faint | flags["all-right"] | flags["all-wrong"]
    # Under permutation of the responses, r has mean 0 and variance 1 / (n - 1).
    flags["reversed"] = ndtr(correlation * np.sqrt(np.maximum(answered - 1, 0))) < LEVEL
    if fit.has_loadings and not one_is_right(problem.cells):
        flags["reversed"][:] = False  # an item may load either way
    if problem.cells.key is not None and not is_unkeyed:
        doubts = option_table(fit.result).query("keyed")["flag"]
        flags["miskeyed"] = (doubts == "miskeyed").to_numpy()
    table["flag"] = join_flags(flags | {"unlinked": subset > 0})
    return table


def with_item_fit(table: pd.DataFrame, fit: pd.DataFrame) -> pd.DataFrame:
    """An item table, with the p-values and the flag that ``item_fit`` gives."""
    flagged = (table["flag"] + ", misfit").str.removeprefix(", ")
    flag = table["flag"].mask(fit["misfit"].to_numpy(), flagged)
    return table.assign(fit_p_value=fit["p_value"].to_numpy(), flag=flag)


def select_items(
    result: xr.DataTree, k: int, *, dimension: Hashable = None
) -> pd.Index:
    """Choose the `k` items that make the most informative short test.

    Items are added one at a time, each time the one that most lowers the error
    variance of an ability, averaged over the fitted respondents. So the test covers
    the whole range of abilities, where the `k` largest values of ``information``
    would crowd its middle. A further item of a cluster adds less, since it shares the
    cluster's luck. Of subsets that share no item, only the largest is drawn on.

    Parameters
    ----------
    result : DataTree
        A fit.
    k : int
        Length of the test.
    dimension : name, optional
        Which ability to measure, in a fit that has several. By default all of them:
        their error variances are added, each from its own items alone.

    Returns
    -------
    Index of shape (k,)
        Item names in the order chosen, so that any prefix is a shorter test.

    Examples
    --------
    >>> from irt_models import fit
    >>> answers = pd.DataFrame({"easy": [1] * 8, "a": [1, 0] * 4, "b": [1, 0] * 4})
    >>> sorted(select_items(fit(answers, seed=0, progress=False), 2))
    ['a', 'b']
    """
    check_count("k", k)
    fit = Fitted(result)
    check_one_dimension_each(fit, "irt_models.next_items(result, None, k)")
    fit.links.mention("The items are chosen from the largest subset.", strays=False)
    cells, design, spread = fit.cells, fit.problem.design, luck_spread(fit)
    # An unanswered item has the prior's information, which is evidence of nothing.
    available = np.bincount(cells.item_index, minlength=len(cells.items)) > 0
    available &= fit.items_of(dimension) & (fit.links.items == 0)
    if k > available.sum():
        where = " in its largest subset" * fit.links.several
        raise ValueError(
            f"k is {k}, but the fit has {available.sum()} answered items{where}; "
            "lower k."
        )
    points, information = ability_points(fit)[..., 0], item_information(fit)
    own = design.dimension.codes if design.dimension else slice(None)
    cluster = design.dimension.codes * design.cluster.size + design.cluster.codes
    # Before any item, all that is known of an ability is the spread of the group.
    precision = np.ones_like(points) / np.maximum(points.var(axis=0), 1e-6)
    gain, taken = despite_luck(information, spread), np.zeros(len(available), bool)
    chosen = []
    for _ in range(k):
        change = (1 / (precision[:, own] + gain)).mean(axis=0)
        change -= (1 / precision).mean(axis=0)[own]
        real = available & ~fit.constant
        candidates = real if real.any() else available
        best = int(np.where(candidates, change, np.inf).argmin())
        chosen.append(best)
        available[best], taken[best] = False, True
        precision[:, design.dimension.codes[best]] += gain[:, best]
        if spread:
            alike = cluster == cluster[best]
            held = information[:, alike & taken].sum(axis=1, keepdims=True)
            gain[:, alike] = despite_luck(held + information[:, alike], spread)
            gain[:, alike] -= despite_luck(held, spread)
    return pd.Index(cells.items, name="item")[chosen]


def check_one_dimension_each(fit: Fitted, instead: str) -> None:
    """Raise ValueError where an item has no place on any one ability's scale."""
    if fit.has_loadings:
        raise ValueError(
            f"Each item of this fit measures several dimensions; use {instead}, or "
            "refit with Structure(dimensions=...)."
        )


def item_locations(fit: Fitted) -> np.ndarray:
    """Each item's difficulty on the ability scale; NaN for a constant item.

    A ratio of means: the mean of the ratio need not exist near zero discrimination.
    """
    return np.where(fit.constant, np.nan, _location(fit.item_estimates))


def cut_locations(fit: Fitted) -> np.ndarray:
    """The same of each threshold, shaped (item, cut). Right or wrong has one cut."""
    items = fit.item_estimates
    if "threshold" not in items:
        return item_locations(fit)[:, np.newaxis]
    return (items["threshold"].T / items.get("discrimination", 1.0)).T


def _location(items: Parameters) -> np.ndarray:
    """The ability at which the predictor is 0."""
    return items["difficulty"] / _with_steepness(items).get("discrimination", 1.0)


def _with_steepness(items: Parameters) -> Parameters:
    if "loading" not in items:
        return items
    return {"discrimination": steepness(items["loading"])} | items


def _measures(problem: Problem, items: Parameters) -> Parameters:
    """A table's parameters, with a column for each cut or dimension of one."""
    found = {"difficulty": items["difficulty"], "location": _location(items)}
    for name, values in _with_steepness(items).items():
        if values.ndim == items["difficulty"].ndim:
            found[name] = values
        else:
            labels = problem.coords[problem.dims[name][-1]]
            cuts = zip(labels, np.moveaxis(values, -1, 0), strict=True)
            found |= {f"{name}_{k}": cut for k, cut in cuts}
    return found


def _parameter_columns(fit: Fitted, tails: tuple[float, ...]) -> pd.DataFrame:
    dims = fit.problem.dims  # the options have a table of their own
    means = {k: x for k, x in fit.item_estimates.items() if "option" not in dims[k]}
    measures = _measures(fit.problem, means)

    def intervals(*block: np.ndarray) -> np.ndarray:
        draws = _measures(fit.problem, dict(zip(means, block, strict=True)))
        return np.vstack([quantiles(each, tails) for each in draws.values()])

    items = fit.cells.items
    bounds = np.full((len(tails) * len(measures), len(items)), np.nan)
    if tails and fit.has_item_draws:
        bounds = by_columns(intervals, *(fit.draws(name) for name in means))
    columns = {}
    for name, ends in zip(measures, np.split(bounds, len(measures)), strict=True):
        columns[name] = measures[name]
        columns.update(zip((f"{name}_lower", f"{name}_upper"), ends, strict=False))
    return pd.DataFrame(columns, index=items)


def _rest_correlation(problem: Problem) -> np.ndarray:
    centred, rest = rest_scores(problem)
    columns, m = problem.cells.item_index, len(problem.cells.items)
    own, other, shared = (
        np.bincount(columns, product, m)
        for product in (centred**2, rest**2, centred * rest)
    )
    varies = np.minimum(own, other) > 1e-18
    return shared / np.sqrt(np.where(varies, own * other, np.nan))
