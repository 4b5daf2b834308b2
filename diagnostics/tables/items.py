"""Which items matter: their parameters, their information and their faults."""

from collections.abc import Callable, Iterator
from operator import itemgetter

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import ndtr

from diagnostics import curves
from diagnostics.draws import (
    Parameters,
    Seed,
    abilities,
    answer_flags,
    by_columns,
    constant_items,
    estimate_of,
    flat_draws,
    group_means,
    has_item_draws,
    join_flags,
    quantiles,
    spaced,
    tail_probabilities,
    variant_of,
)
from diagnostics.predictive.misfit import item_fit
from diagnostics.predictive.replicates import LEVEL, can_replicate
from irt_models.data.cells import Cells
from irt_models.edits import check_likelihood, edited_likelihood
from irt_models.exceptions import check_count
from irt_models.families.base import slope
from irt_models.mixing import keep_freed_memory
from irt_models.parameters import ABILITY, DIFFICULTY
from irt_models.results import given_cells, observed_cells

# An item is uninformative when twenty like it tell less than one good item,
# where "good" is the 90th percentile of the items' information.
UNINFORMATIVE_SHARE = 0.05
N_ABILITY_POINTS = 25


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
        with performance on the other items. ``fit_p_value``: see :func:`item_fit`.
        ``flag``: any of "unanswered", "all-right", "all-wrong", "constant",
        "uninformative", "reversed" (abler respondents do worse, at one-sided level
        0.05) and "misfit". Without item draws the intervals and ``fit_p_value`` are
        NaN. A "constant" item, on which everyone in a Beta fit has the same score,
        has no information and NaN for its parameters.

    Examples
    --------
    >>> from irt_models import fit
    >>> answers = pd.DataFrame({"easy": [1] * 8, "a": [1, 0] * 4, "b": [1, 0] * 4})
    >>> table = item_table(fit(answers, seed=0, progress=False))
    >>> table["difficulty"].idxmin(), table.loc["easy", "flag"]
    ('easy', 'all-right, uninformative')
    """
    table = describe_items(result, tail_probabilities(prob))
    if check_fit and can_replicate(result):
        return with_item_fit(table, item_fit(result, seed=seed))
    return table


def describe_items(result: xr.DataTree, tails: tuple[float, ...] = ()) -> pd.DataFrame:
    """An item table without the check of fit; without `tails` it has no intervals."""
    table = _parameter_columns(result, tails)
    cells, constant = given_cells(result), constant_items(result)
    table.loc[constant] = np.nan
    columns, m = cells.item_index, len(cells.items)
    answered = np.bincount(columns, minlength=m)
    table["score"] = group_means(columns, cells.response, m)
    table["answered"] = answered
    table["information"] = np.nan
    if not edited_likelihood(result):
        table["information"] = item_information(result, ability_points(result)).mean(0)
    table["rest_correlation"] = correlation = _rest_correlation(observed_cells(result))
    table["fit_p_value"] = np.nan

    flags = answer_flags(columns, cells.response, m)
    flags["constant"] = constant
    good = table["information"][~constant].quantile(0.9)
    faint = table["information"].to_numpy() < UNINFORMATIVE_SHARE * good
    flags["uninformative"] = faint | flags["all-right"] | flags["all-wrong"]
    # Under permutation of the responses, r has mean 0 and variance 1 / (n - 1).
    flags["reversed"] = ndtr(correlation * np.sqrt(np.maximum(answered - 1, 0))) < LEVEL
    table["flag"] = join_flags(flags)
    return table


def with_item_fit(table: pd.DataFrame, fit: pd.DataFrame) -> pd.DataFrame:
    """An item table, with the p-values and the flag that ``item_fit`` gives."""
    flagged = (table["flag"] + ", misfit").str.removeprefix(", ")
    flag = table["flag"].mask(fit["misfit"].to_numpy(), flagged)
    return table.assign(fit_p_value=fit["p_value"].to_numpy(), flag=flag)


def select_items(result: xr.DataTree, k: int) -> pd.Index:
    """Choose the `k` items that make the most informative short test.

    Items are added one at a time, each time the one that most lowers the error
    variance of an ability, averaged over the fitted respondents. So the test covers
    the whole range of abilities, where the `k` largest values of ``information``
    would crowd its middle.

    Parameters
    ----------
    result : DataTree
        A fit.
    k : int
        Length of the test.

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
    cells = given_cells(result)
    # An unanswered item has the prior's information, which is evidence of nothing.
    available = np.bincount(cells.item_index, minlength=len(cells.items)) > 0
    if k > available.sum():
        raise ValueError(
            f"k is {k}, but the fit has {available.sum()} answered items; lower k."
        )
    points = ability_points(result)
    gain = item_information(result, points)
    # Before any item, all that is known of an ability is the spread of the group.
    precision = np.full(len(points), 1 / max(points.var(), 1e-6))
    chosen, constant = [], constant_items(result)
    for _ in range(k):
        error_variance = (1 / (precision[:, None] + gain)).mean(axis=0)
        real = available & ~constant
        candidates = real if real.any() else available
        best = int(np.where(candidates, error_variance, np.inf).argmin())
        chosen.append(best)
        available[best] = False
        precision += gain[:, best]
    return pd.Index(cells.items, name="item")[chosen]


def ability_points(result: xr.DataTree) -> np.ndarray:
    """Equally likely abilities that stand for the fitted respondents."""
    levels = (np.arange(N_ABILITY_POINTS) + 0.5) / N_ABILITY_POINTS
    return np.quantile(abilities(result), levels)


def item_locations(result: xr.DataTree) -> np.ndarray:
    """Each item's difficulty on the ability scale; NaN for a constant item.

    A ratio of means: the mean of the ratio need not exist near zero discrimination.
    """
    return np.where(constant_items(result), np.nan, _location(_estimates(result)))


def item_draws(result: xr.DataTree, n_draws: int) -> Parameters:
    """Item parameters shaped (draw, item); their one estimate if no draws were kept."""
    check_likelihood(result, "compute the items' curves from that model.")
    names = variant_of(result).item_parameters
    if has_item_draws(result):
        return {name: spaced(flat_draws(result, name), n_draws) for name in names}
    return {name: values[np.newaxis] for name, values in _estimates(result).items()}


def information_draws(
    result: xr.DataTree, ability: np.ndarray, items: np.ndarray | slice = np.s_[:]
) -> Iterator[np.ndarray]:
    """Each item's information under a hundred draws, shaped (ability, item)."""
    family, draws = variant_of(result).family, item_draws(result, 100)
    constant = constant_items(result)[items]
    keep_freed_memory()
    for k in range(len(draws[DIFFICULTY.name])):
        at = {name: values[k, items] for name, values in draws.items()}
        at[ABILITY.name] = ability[:, np.newaxis]
        yield np.where(constant, 0, curves.information(family, at))


def item_information(result: xr.DataTree, ability: np.ndarray) -> np.ndarray:
    """Posterior mean information of each item, shaped (ability, item)."""
    total, count = np.zeros(1), 0
    for information in information_draws(result, ability):
        total, count = total + information, count + 1
    return total / count


def _estimates(result: xr.DataTree) -> Parameters:
    names = variant_of(result).item_parameters
    return {name: estimate_of(result, name).to_numpy() for name in names}


def _location(items: Parameters) -> np.ndarray:
    """The ability at which the predictor is 0."""
    return items[DIFFICULTY.name] / slope(items)


def _parameter_columns(result: xr.DataTree, tails: tuple[float, ...]) -> pd.DataFrame:
    means = _estimates(result)
    measures: dict[str, Callable[[Parameters], np.ndarray]] = {
        name: _location if name == "location" else itemgetter(name)
        for name in (DIFFICULTY.name, "location", *means)
    }

    def intervals(*block: np.ndarray) -> np.ndarray:
        draws = dict(zip(means, block, strict=True))
        return np.vstack([quantiles(of(draws), tails) for of in measures.values()])

    items = result["observed_data"]["item"].to_index()
    bounds = np.full((len(tails) * len(measures), len(items)), np.nan)
    if tails and has_item_draws(result):
        bounds = by_columns(intervals, *(flat_draws(result, name) for name in means))
    columns = {}
    for name, ends in zip(measures, np.split(bounds, len(measures)), strict=True):
        columns[name] = measures[name](means)
        columns.update(zip((f"{name}_lower", f"{name}_upper"), ends, strict=False))
    return pd.DataFrame(columns, index=items)


def _rest_correlation(cells: Cells) -> np.ndarray:
    """Correlate each item's responses with performance on the other items.

    Discrimination is positive in the model, so a reversed item shows only in the
    data. The item is left out of the score, which it would otherwise pull its way.
    Responses are centred by item, so that answering easier items is no merit.
    """
    rows, columns, m = cells.respondent_index, cells.item_index, len(cells.items)
    centred = cells.response - group_means(columns, cells.response, m)[columns]
    others = np.bincount(rows)[rows] - 1
    rest = (np.bincount(rows, centred)[rows] - centred) / np.maximum(others, 1)
    rest -= group_means(columns, rest, m)[columns]
    own, other, shared = (
        np.bincount(columns, product, m)
        for product in (centred**2, rest**2, centred * rest)
    )
    varies = np.minimum(own, other) > 1e-18
    return shared / np.sqrt(np.where(varies, own * other, np.nan))
