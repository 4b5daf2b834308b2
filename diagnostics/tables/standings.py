"""Who leads, in ability and in points, and whether the two agree.

Ability weighs an item by how well it tells respondents apart, and points weigh all
items alike. So a sure lead in one can be a clear loss in the other, and a lead is
*settled* only if it is clear in both.
"""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from diagnostics.draws import by_columns, quantiles, tail_probabilities
from diagnostics.tables.flags import describe_answers, join_flags
from diagnostics.tables.points import Points, find_points, subsets_of, why_no_points
from irt_models.exceptions import check_choice
from irt_models.interface import Fitted, blocks

CLEAR_LEAD = 0.95  # a lead is clear from this probability on
MAX_SUBSETS = 4  # that the shell and the report show
# Of each subset, so many of the ablest are also scored, or fewer on a long test.
_MOST_CHECKED, _FEWEST_CHECKED, _CELLS_CHECKED = 200, 10, 5_000_000
_RANKS = ["rank", "rank_lower", "rank_upper", "p_best"]


def ranked_by(fit: Fitted, by: str | None) -> str:
    """The choice, or the default: evaluation logs are ranked in points."""
    if by is None:
        can = fit.cells.from_logs and not why_no_points(fit, fit.cells.shape[0])
        return "score" if can else "ability"
    check_choice("by", by, ("ability", "score"))
    return by


@dataclass(frozen=True, eq=False)
class Standings:
    """The respondents of one dimension, ranked ``by`` "ability" or "score".

    Tables are in the order of the fit. A score with no ``dimension`` is over all items.
    """

    fit: Fitted
    dimension: Hashable
    by: str
    prob: float = 0.9

    def __post_init__(self) -> None:
        tail_probabilities(self.prob)
        if self.by == "ability" or self.dimension is not None:
            self.fit.dimension_code(self.dimension)

    @property
    def has_ability(self) -> bool:
        return self.dimension is not None or self.fit.dimensions == [None]

    @cached_property
    def subset(self) -> np.ndarray:
        return subsets_of(self.fit, self.dimension)

    @property
    def ability(self) -> np.ndarray:
        return self.fit.abilities[:, self.fit.dimension_code(self.dimension)]

    @cached_property
    def ability_draws(self) -> np.ndarray | None:
        if not self.has_ability or not self.fit.has_draws("ability"):
            return None
        code = self.fit.dimension_code(self.dimension)
        return np.atleast_3d(self.fit.draws("ability"))[..., code]

    @cached_property
    def order(self) -> np.ndarray:
        """The rows by subset, and then best first."""
        best = self.points.score if self.by == "score" and self.points else self.ability
        return np.lexsort((-best, self.subset))

    @cached_property
    def points(self) -> Points | None:
        """Everyone's; or beside abilities, the ablest's, if points can be had."""
        fit, (n, m) = self.fit, self.fit.cells.shape
        if self.by == "score":
            return find_points(fit, np.arange(n), self.dimension)
        # With loadings, no set of items is one dimension's own.
        if fit.has_loadings or fit.cells.key_is_found:
            return None
        most = np.clip(_CELLS_CHECKED // m, _FEWEST_CHECKED, _MOST_CHECKED)
        subsets = self.subset[self.order]
        place = np.arange(n) - subsets.searchsorted(subsets)
        rows = self.order[(place < most) & (subsets < MAX_SUBSETS)]
        if why_no_points(fit, len(rows)):
            return None
        return find_points(fit, rows, self.dimension)

    @cached_property
    def outscored(self) -> np.ndarray:
        """Who is clearly beaten in points by someone of lower ability."""
        found = np.zeros(len(self.subset), bool)
        if self.points:
            ability = self.ability[rows := self.points.rows]
            beaten = self.points.gaps(rows)[2] <= 1 - CLEAR_LEAD
            found[rows] = (beaten & (ability[:, None] > ability)).any(axis=1)
        return found

    @cached_property
    def in_ability(self) -> pd.DataFrame:
        """The estimate, its interval and its ranks."""
        table = pd.DataFrame({"ability": self.ability}, self.fit.cells.respondents)
        table = table.reindex(columns=["ability", "sd", "lower", "upper"])
        if (draws := self.ability_draws) is not None:
            tails = tail_probabilities(self.prob)
            table["sd"] = by_columns(lambda x: x.std(axis=0), draws)
            ends = by_columns(lambda x: quantiles(x, tails), draws)
            table["lower"], table["upper"] = ends
        return _with_ranks(table, draws, self.subset, self.prob)

    @cached_property
    def in_points(self) -> pd.DataFrame:
        """The same of the score, for those who have ``points``."""
        points, bounds = self.points, self.fit.problem.bounds
        assert points is not None
        half = points.reach(self.prob) * points.sd
        table = pd.DataFrame(
            {
                "score": points.score,
                "sd": np.where(np.isnan(half), np.nan, points.sd),
                "lower": (points.score - half).clip(min=bounds.min()),
                "upper": (points.score + half).clip(max=bounds.max()),
            },
            self.fit.cells.respondents[points.rows],
        )
        table = _with_ranks(table, points.draws(), points.subset, self.prob)
        table[_RANKS[1:]] = table[_RANKS[1:]].mask(table["sd"].isna(), axis=0)
        return table

    @cached_property
    def table(self) -> pd.DataFrame:
        """That of ``leaderboard``, best first."""
        fit, cells, subset = self.fit, self.fit.cells, self.subset
        if self.dimension is not None:
            cells = cells.take(fit.items_of(self.dimension)[cells.item_index])
        given, flags = describe_answers(fit.problem, cells, "respondent")
        if self.by == "ability":
            table = self.in_ability.assign(**given)
            if fit.problem.design.rotates:  # no items are a factor's own
                table["score"] = np.nan
            flags["outscored"] = self.outscored
        else:
            beside = {"ability": self.ability} if self.has_ability else {}
            table = self.in_points.assign(**beside, answered=given["answered"])
        table["flag"] = join_flags(flags | {"unlinked": subset > 0})
        if subset.any():
            table.insert(0, "subset", subset + 1)
        return table.iloc[self.order]

    def abler(self, rows: np.ndarray) -> np.ndarray:
        """The chance that the row is abler than the column; NaN with no draws."""
        if self.ability_draws is None:
            return np.full((len(rows), len(rows)), np.nan)
        draws, subset = self.ability_draws[:, rows], self.subset[rows]
        chance = np.array([(own[:, None] > draws).mean(axis=0) for own in draws.T])
        return np.where(subset[:, None] == subset, chance, np.nan)


def _with_ranks(
    table: pd.DataFrame, draws: np.ndarray | None, subset: np.ndarray, prob: float
) -> pd.DataFrame:
    """Add the ranks of the first column within each subset."""
    by_subset = table.iloc[:, 0].groupby(subset)
    table = table.reindex(columns=[*table, *_RANKS])
    table["rank"] = by_subset.rank(ascending=False, method="min").astype(int)
    if draws is not None:
        ranks, tails = _ranks(draws, subset), tail_probabilities(prob)
        at = np.quantile(range(len(draws)), tails, method="inverted_cdf").astype(int)
        bounds = by_columns(lambda x: np.sort(x, axis=0)[at].astype(int), ranks)
        table["rank_lower"], table["rank_upper"] = bounds
        table["p_best"] = by_columns(lambda x: (x == 1).mean(axis=0), ranks)
    if subset.any():
        table[_RANKS] = table[_RANKS].mask(by_subset.transform("size") == 1, axis=0)
    return table


def _ranks(draws: np.ndarray, subset: np.ndarray) -> np.ndarray:
    """Each respondent's place in their subset, draw by draw."""
    ranks, in_turn = np.empty(draws.shape, dtype=np.int32), np.sort(subset)
    places = np.arange(1, len(subset) + 1) - in_turn.searchsorted(in_turn)
    for at in blocks((1, *draws.shape[::-1])):
        order = np.argsort(-draws[at])
        if subset.any():
            order = np.take_along_axis(order, subset[order].argsort(kind="stable"), 1)
        np.put_along_axis(ranks[at], order, places, 1)
    return ranks
