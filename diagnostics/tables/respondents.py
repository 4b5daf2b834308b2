"""Who is best, and whether the lead is real."""

from collections.abc import Hashable, Iterable

import numpy as np
import pandas as pd
import xarray as xr

from diagnostics.draws import by_columns, quantiles, tail_probabilities
from diagnostics.names import positions
from diagnostics.tables.flags import describe_answers, join_flags
from irt_models.interface import Fitted

MAX_COMPARED = 5_000
_INTERVAL = ["sd", "lower", "upper"]
_RANKS = ["rank", "rank_lower", "rank_upper", "p_best"]


def leaderboard(
    result: xr.DataTree, *, dimension: Hashable = None, prob: float = 0.9
) -> pd.DataFrame:
    """Rank the respondents, with the uncertainty of each ability and rank.

    Parameters
    ----------
    result : DataTree
        A fit.
    dimension : name, optional
        Which ability, in a fit that has several. The scores and flags are then
        those of its items.
    prob : float
        Mass of the equal-tailed intervals.

    Returns
    -------
    DataFrame indexed by respondent, best first
        ``ability``, ``sd``, ``lower``, ``upper``: posterior mean, standard
        deviation and interval. ``rank``, ``rank_lower``, ``rank_upper``: rank of
        the mean (1 is best) and interval of the rank over the draws. ``p_best``:
        probability of being the ablest. ``score``, ``answered``: mean and number
        of the responses; a cell with trials counts once, as its share of successes.
        ``flag``: "all-right", "all-wrong" (always the highest or the lowest level of
        ordered answers), "unanswered" or "". Point estimates (EM) have NaN in the
        columns that need draws.

        Respondents that no chain of common items links are not compared. There is then
        a first column ``subset``, from the largest; the order, ranks and ``p_best`` are
        within each, and NaN for someone alone. All but the first are "unlinked".

    Examples
    --------
    >>> from irt_models import fit
    >>> answers = pd.DataFrame([[1, 0] * 10, [1] * 20], index=["stump", "forest"])
    >>> board = leaderboard(fit(answers, seed=0, progress=False))
    >>> board[["rank", "score", "flag"]].iloc[0].tolist() == [1, 1.0, "all-right"]
    True
    """
    fit = Fitted(result)
    table = rank_respondents(fit, dimension, prob)
    if "subset" in table:
        fit.links.mention("Ranks and p_best are within each subset.", strays=False)
    return table


def rank_respondents(fit: Fitted, dimension: Hashable, prob: float) -> pd.DataFrame:
    """The table of ``leaderboard``."""
    tails, cells = tail_probabilities(prob), fit.cells
    code = fit.dimension_code(dimension)
    ability, subset = fit.abilities[:, code], fit.links.respondents[:, code]
    table = pd.DataFrame({"ability": ability}, cells.respondents)
    table = table.reindex(columns=["ability", *_INTERVAL, *_RANKS])
    by_subset = table["ability"].groupby(subset)
    table["rank"] = by_subset.rank(ascending=False, method="min").astype(int)
    if fit.has_draws("ability"):
        draws = np.atleast_3d(fit.draws("ability"))[..., code]
        ranks = _ranks(draws, subset)
        table["sd"] = by_columns(lambda x: x.std(axis=0), draws)
        table["lower"], table["upper"] = by_columns(
            lambda x: quantiles(x, tails), draws
        )
        at = np.quantile(range(len(draws)), tails, method="inverted_cdf").astype(int)
        bounds = by_columns(lambda x: np.sort(x, axis=0)[at].astype(int), ranks)
        table["rank_lower"], table["rank_upper"] = bounds
        table["p_best"] = by_columns(lambda x: (x == 1).mean(axis=0), ranks)
    if dimension is not None:
        cells = cells.take(fit.items_of(dimension)[cells.item_index])
    scores, flags = describe_answers(fit.problem, cells, "respondent")
    table = table.assign(**scores, flag=join_flags(flags | {"unlinked": subset > 0}))
    if subset.any():
        table.insert(0, "subset", subset + 1)
        is_alone = by_subset.transform("size") == 1
        table[_RANKS] = table[_RANKS].mask(is_alone, axis=0)
    return table.iloc[np.lexsort((-ability, subset))]


def _ranks(draws: np.ndarray, subset: np.ndarray) -> np.ndarray:
    """Each respondent's place in their subset, draw by draw."""
    ranks, in_turn = np.empty(draws.shape, dtype=np.int32), np.sort(subset)
    places = np.arange(1, len(subset) + 1) - in_turn.searchsorted(in_turn)
    for rank, draw in zip(ranks, draws, strict=True):
        order = np.argsort(-draw)
        rank[order[subset[order].argsort(kind="stable")]] = places
    return ranks


def compare_respondents(
    result: xr.DataTree,
    respondents: Iterable[Hashable] | None = None,
    *,
    dimension: Hashable = None,
) -> pd.DataFrame:
    """Tabulate the probability that the row is abler than the column.

    Overlapping intervals do not settle this: abilities share the uncertainty of
    the scale, which cancels when two are compared draw by draw.

    Parameters
    ----------
    result : DataTree
        A fit with posterior draws.
    respondents : list of names, optional
        Whom to compare, in this order. By default everyone, best first.
    dimension : name, optional
        Which ability, in a fit that has several.

    Returns
    -------
    DataFrame of shape (respondent, respondent)
        The diagonal is NaN, and so is a pair that no chain of common items links.

    Examples
    --------
    >>> from irt_models import fit
    >>> answers = pd.DataFrame([[1, 0] * 10, [1] * 20], index=["stump", "forest"])
    >>> table = compare_respondents(fit(answers, seed=0, progress=False))
    >>> bool(table.loc["forest", "stump"] > 0.95)
    True
    """
    fit = Fitted(result)
    code, names = fit.dimension_code(dimension), fit.cells.respondents
    draws = np.atleast_3d(fit.draws("ability"))[..., code]
    subset = fit.links.respondents[:, code]
    if respondents is None:
        chosen = np.lexsort((-draws.mean(axis=0), subset))
    else:
        chosen = positions(names, respondents, "respondent")
    if len(chosen) > MAX_COMPARED:
        raise ValueError(
            f"A table of all pairs of {len(chosen):,} respondents is too large; name "
            f"at most {MAX_COMPARED:,}, such as leaderboard(result).index[:20]."
        )
    draws = draws[:, chosen]
    abler = np.array([(own[:, None] > draws).mean(axis=0) for own in draws.T])
    np.fill_diagonal(abler, np.nan)
    if (apart := subset[chosen, None] != subset[chosen]).any():
        abler[apart] = np.nan
        fit.links.mention("Pairs from different subsets are NaN.")
    return pd.DataFrame(abler, names[chosen], names[chosen].rename("abler than"))
