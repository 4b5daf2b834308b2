"""Who is best, by how much, and whether the lead is real."""

from collections.abc import Hashable, Iterable

import numpy as np
import pandas as pd
import xarray as xr

from diagnostics.draws import tail_probabilities
from diagnostics.names import positions
from diagnostics.tables.panel import panel_leaderboard
from diagnostics.tables.points import find_points
from diagnostics.tables.standings import CLEAR_LEAD, Standings, ranked_by
from irt_models import DataWarning
from irt_models.exceptions import warn
from irt_models.interface import Fitted, is_panel

MAX_COMPARED = 5_000


def leaderboard(
    result: xr.DataTree,
    *,
    by: str | None = None,
    dimension: Hashable = None,
    prob: float = 0.9,
) -> pd.DataFrame:
    """Rank the respondents, with the uncertainty of each estimate and rank.

    Parameters
    ----------
    result : DataTree
        A fit. Voters who were weighed without labels are ranked by ability, with their
        estimated accuracy as the ``score``.
    by : {"ability", "score"}, optional
        What to rank by. The default is "score" for a fit of evaluation logs, and
        "ability" otherwise.
    dimension : name, optional
        Which ability, in a fit that has several. The scores and flags are then
        those of its items. Without it, "score" is over all the items.
    prob : float
        Mass of the equal-tailed intervals.

    Returns
    -------
    DataFrame indexed by respondent, best first
        ``ability``, ``sd``, ``lower``, ``upper``: posterior mean, standard
        deviation and interval. ``rank``, ``rank_lower``, ``rank_upper``: rank of
        the mean (1 is best) and interval of the rank over the draws. ``p_best``:
        probability of being the best. ``score``, ``answered``: mean and number
        of the responses; a cell with trials counts once, as its share of successes.
        ``flag``: "all-right", "all-wrong" (always the highest or the lowest level of
        ordered answers), "unanswered", "outscored" (someone ranked lower clearly wins
        in points; the 200 ablest are checked) or "". Point estimates (EM) have NaN in
        the columns that need draws.

        With ``by="score"``, ``score`` and ``ability`` change places. Unanswered cells
        are then predicted, and the intervals, ranks and ``p_best`` are for further
        items of the same kind, as in ``score_gap``.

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
    if is_panel(result):
        return panel_leaderboard(result, prob)
    fit = Fitted(result)
    table = Standings(fit, dimension, ranked_by(fit, by), prob).table
    if "subset" in table:
        fit.links.mention("Ranks and p_best are within each subset.", strays=False)
    return table


def compare_respondents(
    result: xr.DataTree,
    respondents: Iterable[Hashable] | None = None,
    *,
    by: str | None = None,
    dimension: Hashable = None,
) -> pd.DataFrame:
    """Tabulate the probability that the row is better than the column.

    Overlapping intervals do not settle this: two respondents share the uncertainty of
    the scale and of the items, which cancels when they are compared.

    Parameters
    ----------
    result : DataTree
        A fit. Abilities are compared only if it has posterior draws.
    respondents : list of names, optional
        Whom to compare, in this order. By default everyone, best first.
    by : {"ability", "score"}, optional
        As in ``leaderboard``. With "score", an entry is ``score_gap``'s ``p_better``.
    dimension : name, optional
        Which ability, or whose items, in a fit that has several.

    Returns
    -------
    DataFrame of shape (respondent, respondent)
        The diagonal is NaN, and so is a pair that no chain of common items links.

    Warns
    -----
    DataWarning
        If ``by`` was not given, and a clear lead in ability is a clear loss in points.

    Examples
    --------
    >>> from irt_models import fit
    >>> answers = pd.DataFrame([[1, 0] * 10, [1] * 20], index=["stump", "forest"])
    >>> table = compare_respondents(fit(answers, seed=0, progress=False))
    >>> bool(table.loc["forest", "stump"] > 0.95)
    True
    """
    fit = Fitted(result)
    standings, names = (
        Standings(fit, dimension, ranked_by(fit, by)),
        fit.cells.respondents,
    )
    everyone = respondents is None
    chosen = (
        None if respondents is None else positions(names, respondents, "respondent")
    )
    if (n := len(names if chosen is None else chosen)) > MAX_COMPARED:
        raise ValueError(
            f"A table of all pairs of {n:,} respondents is too large; name "
            f"at most {MAX_COMPARED:,}, such as leaderboard(result).index[:20]."
        )
    chosen = standings.order if chosen is None else chosen
    if standings.by == "score":
        points = standings.points if everyone else None
        better = (points or find_points(fit, chosen, dimension)).gaps(chosen)[2]
    else:
        fit.draws("ability")  # refuses point estimates
        better = standings.abler(chosen)
        if by is None:
            _mention_losses(standings, chosen, better)
    np.fill_diagonal(better, np.nan)
    if np.ptp(standings.subset[chosen]):
        fit.links.mention("Pairs from different subsets are NaN.")
    heading = "abler than" if standings.by == "ability" else "scores more than"
    return pd.DataFrame(better, names[chosen], names[chosen].rename(heading))


def _mention_losses(standings: Standings, rows: np.ndarray, abler: np.ndarray) -> None:
    if not (points := standings.points):
        return
    k = np.isin(rows, points.rows)
    lost = (abler[k][:, k] >= CLEAR_LEAD) & (points.gaps(rows[k])[2].T >= CLEAR_LEAD)
    if lost.any():
        a, b = standings.fit.cells.respondents[rows[k][np.argwhere(lost)[0]]]
        warn(
            f"Of these clear leads in ability, {lost.sum():,} are clear losses in "
            f"points, such as that of {a!r} over {b!r}, and so not settled. Pass "
            "by='score' for the points, or by='ability' for this table alone.",
            DataWarning,
        )


def score_gap(
    result: xr.DataTree,
    a: Hashable,
    b: Hashable,
    *,
    dimension: Hashable = None,
    prob: float = 0.9,
) -> pd.Series:
    """Say by how much one respondent outscores another, and how sure that is.

    The interval is for further items of the same kind. With complete answers it is
    the paired t interval. A cell with trials counts as its share of successes, and the
    fit's clusters are the units that vary. Unanswered cells are predicted, as by
    ``predict_scores``.

    Parameters
    ----------
    result : DataTree
        A fit.
    a, b : name
        Two of its respondents.
    dimension : name, optional
        Score only this dimension's items; by default all.
    prob : float
        Mass of the equal-tailed interval.

    Returns
    -------
    Series
        ``gap``, ``lower``, ``upper``: the mean response of ``a`` less that of ``b``, so
        0.02 is two points in a hundred. ``p_better``: the probability that ``a`` would
        score more. All are NaN for a pair that no chain of common items links, and all
        but the gap with a single item or cluster.

    Examples
    --------
    >>> from irt_models import fit
    >>> answers = pd.DataFrame([[1, 0] * 10, [1] * 20], index=["stump", "forest"])
    >>> gap = score_gap(fit(answers, seed=0, progress=False), "forest", "stump")
    >>> gap.round(2).to_dict()
    {'gap': 0.5, 'lower': 0.3, 'upper': 0.7, 'p_better': 1.0}
    """
    fit = Fitted(result)
    tail_probabilities(prob)
    pair = positions(fit.cells.respondents, [a, b], "respondent")
    if pair[0] == pair[1]:
        raise ValueError(f"Both names are {a!r}; name two respondents.")
    gap = find_points(fit, pair, dimension).gap(pair, prob)
    if np.isnan(gap["gap"]):
        fit.links.mention(f"So the gap between {a!r} and {b!r} is NaN.")
    return gap
