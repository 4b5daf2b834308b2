"""Who is best, and whether the lead is real."""

from collections.abc import Hashable, Iterable

import numpy as np
import pandas as pd
import xarray as xr

from diagnostics.abilities import abilities, ability_draws, items_of
from diagnostics.answers import describe_answers
from diagnostics.draws import (
    by_columns,
    has_draws,
    join_flags,
    quantiles,
    tail_probabilities,
)
from diagnostics.names import positions
from irt_models.model.parts.parameters import ABILITY
from irt_models.model.results import fitted_problem, given_cells

MAX_COMPARED = 5_000
_COLUMNS = ("sd", "lower", "upper", "rank", "rank_lower", "rank_upper", "p_best")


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

    Examples
    --------
    >>> from irt_models import fit
    >>> answers = pd.DataFrame([[1, 0] * 10, [1] * 20], index=["stump", "forest"])
    >>> board = leaderboard(fit(answers, seed=0, progress=False))
    >>> board[["rank", "score", "flag"]].iloc[0].tolist() == [1, 1.0, "all-right"]
    True
    """
    tails = tail_probabilities(prob)
    problem, cells = fitted_problem(result), given_cells(result)
    n = len(cells.respondents)
    ability = abilities(result, dimension)
    table = ability.to_frame().reindex(columns=[ABILITY.name, *_COLUMNS])
    table["rank"] = ability.rank(ascending=False, method="min").astype(int)
    if has_draws(result, ABILITY.name):
        draws = ability_draws(result, dimension)
        ranks = np.empty(draws.shape, dtype=np.int32)
        for rank, draw in zip(ranks, draws, strict=True):
            rank[np.argsort(-draw)] = np.arange(1, n + 1)
        table["sd"] = by_columns(lambda x: x.std(axis=0), draws)
        table["lower"], table["upper"] = by_columns(
            lambda x: quantiles(x, tails), draws
        )
        at = np.quantile(range(len(draws)), tails, method="inverted_cdf").astype(int)
        bounds = by_columns(lambda x: np.sort(x, axis=0)[at].astype(int), ranks)
        table["rank_lower"], table["rank_upper"] = bounds
        table["p_best"] = by_columns(lambda x: (x == 1).mean(axis=0), ranks)
    if dimension is not None:
        cells = cells.take(items_of(result, problem, dimension)[cells.item_index])
    scores, flags = describe_answers(problem, cells, "respondent")
    table = table.assign(**scores, flag=join_flags(flags))
    return table.sort_values(ABILITY.name, ascending=False, kind="stable")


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
        The diagonal is NaN.

    Examples
    --------
    >>> from irt_models import fit
    >>> answers = pd.DataFrame([[1, 0] * 10, [1] * 20], index=["stump", "forest"])
    >>> table = compare_respondents(fit(answers, seed=0, progress=False))
    >>> bool(table.loc["forest", "stump"] > 0.95)
    True
    """
    draws = ability_draws(result, dimension)
    names = result["posterior"]["respondent"].to_index()
    if respondents is None:
        chosen = np.argsort(-draws.mean(axis=0), kind="stable")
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
    return pd.DataFrame(abler, names[chosen], names[chosen].rename("abler than"))
