"""The leaderboards that the shell and the report show, and the verdict on a lead."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from diagnostics.names import positions
from diagnostics.tables.points import find_points
from diagnostics.tables.standings import CLEAR_LEAD, MAX_SUBSETS, Standings, ranked_by
from irt_models.interface import Fitted
from irt_models.io import listing

_WORDS = {"ability": "ability", "score": "points"}


@dataclass(frozen=True, eq=False)
class Board:
    """One ``subset`` of some standings, counted from 1; None where there is one."""

    standings: Standings
    subset: int | None

    @cached_property
    def rows(self) -> np.ndarray:
        """Its respondents' positions in the fit, best first."""
        order = self.standings.order
        return order[self.standings.subset[order] == (self.subset or 1) - 1]

    @property
    def where(self) -> str:
        """Words such as " in subset 2 of “algebra”", or none."""
        parts, dimension = [], self.standings.dimension
        parts += [f"subset {self.subset}"] if self.subset else []
        parts += [] if dimension is None else [f"“{dimension}”"]
        return f" in {' of '.join(parts)}" if parts else ""

    @cached_property
    def table(self) -> pd.DataFrame:
        """The leaderboard with both measures, each followed by its interval and its
        P(best), such as "score_lower". The one that it is ranked by comes first.
        """
        own = self.standings
        board = own.table.loc[own.fit.cells.respondents[self.rows]]
        sides = {"ability": own.in_ability} if own.has_ability else {}
        sides |= {"score": own.in_points} if own.points else {}
        table = board[["rank", "rank_lower", "rank_upper"]]
        for name in sorted(sides, key=own.by.__ne__):
            side = sides[name][["lower", "upper", "p_best"]].add_prefix(f"{name}_")
            table = table.assign(**{name: sides[name][name]}).join(side)
        if own.by == "ability":  # whoever was not scored shows their plain mean
            plain = board["score"]
            table = table.assign(score=table.get("score", plain).fillna(plain))
        return table.join(board[["answered", "flag"]])

    @cached_property
    def lead(self) -> dict[str, Any]:
        """The first two, the first's chance to be the best, and the verdict."""
        first, second = self.table.index[:2]
        best = self.table.filter(like="_p_best").iloc[0]
        # NaN settles nothing, and nor does ability alone.
        return {
            "dimension": self.standings.dimension,
            "subset": self.subset,
            "first": first,
            "second": second,
            **best,
            "settled": bool(self.standings.points and (best >= CLEAR_LEAD).all()),
        }

    @property
    def sentences(self) -> list[str]:
        """Who leads, how surely and by how much; and where the two measures differ."""
        if len(self.rows) < 2:
            return []
        own, table, lead, pair = self.standings, self.table, self.lead, self.rows[:2]
        where = f"I{self.where[2:]}, " if self.where else ""
        said = [f"{where}“{lead['first']}” ranks first in {_WORDS[own.by]}."]
        if odds := chances(lead.get("ability_p_best"), lead.get("score_p_best")):
            verdict = "settled" if lead["settled"] else "not settled"
            said.append(f"The lead is {verdict}: it is the best with {odds}.")
        if own.has_ability and own.ability_draws is None:
            said.append("Point estimates cannot say whether the lead is real.")
        against = f"Against the runner-up, “{lead['second']}”, it"
        if own.points:
            gap = margin(own.fit, own.points.gap(pair, own.prob), own.prob)
            said.append(f"{against} scores {gap}.")
        elif odds := chances(own.abler(pair)[0, 1], None):
            said.append(f"{against} leads with {odds}.")
        other = {"ability": "score", "score": "ability"}[own.by]
        if f"{other}_p_best" in table:
            values = table[other].where(table[f"{other}_p_best"].notna())
            if values.max() > values.iloc[0]:
                said.append(f"In {_WORDS[other]}, “{values.idxmax()}” is first.")
        sentences = [" ".join(said)]
        if len(names := table.index[table["flag"].str.contains("outscored")]):
            sentences.append(
                f"Outscored{self.where}: {listing(names)}. Each is clearly beaten in "
                "points by someone ranked lower, so that lead is not settled."
            )
        return sentences


def all_standings(fit: Fitted, most: int | None = None) -> list[Standings]:
    """Those of the first dimensions. In points, all the items together come first."""
    by, names = ranked_by(fit, None), fit.dimensions[:most]
    if by == "score" and names != [None]:
        names = [None, *names]
    return [Standings(fit, name, by) for name in names]


def boards_of(standings: Standings) -> list[Board]:
    """One for each of the largest subsets in which there is someone to compare."""
    if "subset" not in (table := standings.table):
        return [Board(standings, None)]
    counts = (table["answered"] > 0).groupby(table["subset"]).sum()[:MAX_SUBSETS]
    return [Board(standings, k) for k, n in counts.items() if k == 1 or n > 1]


def duel(
    fit: Fitted, a: str, b: str, dimension: Hashable
) -> tuple[dict[str, Any], list[str]]:
    """How two respondents, named as text, stand in both measures: figures and words."""
    pair = positions(fit.cells.respondents.astype(str), [a, b], "respondent")
    if a == b:
        raise ValueError(f"Both names are {a!r}; name two respondents.")
    own, points = Standings(fit, dimension, "score"), find_points(fit, pair, dimension)
    if np.ptp(own.subset[pair]):
        raise ValueError(
            f"{a!r} and {b!r} cannot be compared. {fit.links.reason} Ask both some "
            "of the same items."
        )
    gap, abler = points.gap(pair, own.prob), own.abler(pair)[0, 1]
    odds = np.array([gap["p_better"], abler][: 1 + own.has_ability])
    settled = max(odds.min(), 1 - odds.max()) >= CLEAR_LEAD
    verdict = "Neither's lead is settled"
    if settled:
        verdict = f"The lead of “{a if gap['gap'] > 0 else b}” is settled"
    sentences = [f"Against “{b}”, “{a}” scores {margin(fit, gap, own.prob)}."]
    if said := chances(abler, gap["p_better"]):
        sentences.append(f"{verdict}: “{a}” is the better with {said}.")
    at = points.rows.searchsorted(pair)
    table = pd.DataFrame(
        {"score": points.score[at], "answered": points.answered[at]},
        pd.Index([a, b], name="respondent"),
    )
    if own.has_ability:
        table.insert(1, "ability", own.ability[pair])
    figures = {**gap, "p_abler": abler, "settled": bool(settled), "respondents": table}
    return figures, sentences


def chances(in_ability: float | None, in_points: float | None) -> str:
    """As in "probability 97% in ability and 12% in points", of those known."""
    # A finite sample of draws never shows certainty, and 94.9% is not clear.
    parts = [
        ("over 99%" if p > 0.99 else "under 1%" if p < 0.01 else _percent(p)) + measure
        for p, measure in ((in_ability, " in ability"), (in_points, " in points"))
        if p is not None and not np.isnan(p)
    ]
    return f"probability {' and '.join(parts)}" if parts else ""


def _percent(p: float) -> str:
    return f"{p if p >= CLEAR_LEAD else min(p, CLEAR_LEAD - 0.01):.0%}"


def margin(fit: Fitted, gap: pd.Series, prob: float) -> str:
    """As in "+2.4 points (90% interval -0.3 to +5.1)"."""
    factor = 100 if fit.problem.variant.family.score_format.endswith("%") else 1
    is_fine = factor == 1 or factor * (gap["upper"] - gap["lower"]) < 0.5
    pattern = "+z.2f" if is_fine else "+z.1f"
    size, lower, upper = (format(factor * x, pattern) for x in gap.iloc[:3])
    unit = "points" if factor > 1 else "points an item"
    if np.isnan(gap["lower"]):
        return f"{size} {unit} (one item or cluster gives no interval)"
    return f"{size} {unit} ({prob:.0%} interval {lower} to {upper})"
