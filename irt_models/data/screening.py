"""Tell responses from what else a table holds, once, as the data enters."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from irt_models.data.cells import Cells
from irt_models.data.levels import has_word_levels
from irt_models.data.options import Options, Origin
from irt_models.data.ranges import checked
from irt_models.data.subtotals import find_subtotals
from irt_models.data.summaries import Summary, find_summaries
from irt_models.data.trials import with_trials
from irt_models.exceptions import DataWarning, warn
from irt_models.io.table import listing, quoted

# What the names in a table tend to share: a digit, a space, a capital at the start.
_NAME_TRAITS = (
    re.compile(r"\d").search,
    re.compile(r"\s").search,
    lambda s: s[:1].isupper(),
)


def screen(
    cells: Cells, origin: Origin, options: Options
) -> tuple[Cells, dict[str, np.ndarray]]:
    """Checked cells without summaries, and the positions of the names that remain."""
    cells = with_trials(cells, options.trials)
    # The positions of words add up to nothing that anyone wrote down.
    found = {} if has_word_levels(options) else find_summaries(cells)
    kept = {dim: np.ones(len(names), bool) for dim, names in cells.coords.items()}
    messages: list[str] = []
    for dim, summaries in found.items():
        kept[dim][[summary.line for summary in summaries if summary.sure]] = False
        messages += _accounts(summaries, cells.coords[dim], _noun(dim, origin))
    for dim in found:
        for line, kind, first, last in list(find_subtotals(cells, dim, kept)):
            kept[dim][line] = False
            names = [quoted(cells.coords[dim][j]) for j in (line, first, last)]
            formula = (
                f"the {kind} of {names[1]} to {names[2]}"
                if kind
                else f"calculated from others, such as {names[1]} and {names[2]}"
            )
            messages.append(
                f"left out {_noun(dim, origin)} {names[0]}, which is {formula}."
            )
    rows, columns = kept.values()
    if rows.all() and columns.all():
        cells = checked(cells, origin, options)
    else:
        stay = np.flatnonzero(rows[cells.respondent_index] & columns[cells.item_index])
        cells = cells.take(stay)
        cells = replace(
            cells,
            respondent_index=(rows.cumsum(dtype=np.int32) - 1)[cells.respondent_index],
            item_index=(columns.cumsum(dtype=np.int32) - 1)[cells.item_index],
            respondents=cells.respondents[rows],
            items=cells.items[columns],
        )
        within = origin._replace(locate=lambda k: origin.locate(stay[k]))
        cells = checked(cells, within, options)
    for message in (*messages, *_doubts_of_full_marks(cells)):
        warn(f"{origin.source}: {message}", DataWarning)
    return cells, {dim: np.flatnonzero(mask) for dim, mask in kept.items()}


def _accounts(summaries: list[Summary], names: pd.Index, noun: str) -> Iterator[str]:
    for summary in summaries:
        name = f"{noun} {quoted(names[summary.line])}"
        message = (
            f"left out {name}, which is the {summary.kind} of the others."
            if summary.sure
            else f"{name} equals the {summary.kind} of the others. It was kept, since "
            "in so small a table that may be chance; if it is a summary, remove it."
        )
        if passed := sorted(summary.skipped - {other.line for other in summaries}):
            message += (
                f" It does not count {listing(names[passed])}; remove that too if it "
                "holds no answers."
            )
        yield message


def _noun(dim: str, origin: Origin) -> str:
    return (
        dim if origin.columns is None else "column" if dim == origin.columns else "row"
    )


def _doubts_of_full_marks(cells: Cells) -> Iterator[str]:
    """Point out a perfect respondent that is more likely the points possible.

    A perfect score alone is no news. The name must be unlike all the others, or the
    row must stand first or last and be out of everyone's reach.
    """
    (n, m), names = cells.shape, cells.respondents
    if n < 5 or m < 3 or names.inferred_type != "string":
        return
    if cells.trials is not None or (cells.response > 1).any():
        return
    total, answers = cells.totals("respondent")
    if not (perfect := np.flatnonzero(total == m)).size:
        return
    traits = pd.DataFrame(
        [[bool(has(name)) for name in names] for has in _NAME_TRAITS]
    ).T
    alike = np.where(traits, traits.sum(), n - traits.sum())
    n_odd = (alike == 1).sum(axis=1)
    repeats = ((total + 1) / (answers + 2)) ** m  # each one's chance of full marks
    for i in perfect:
        is_outer = i in (0, n - 1)
        if n_odd[i] + is_outer > 1 or (is_outer and repeats.sum() - repeats[i] < 0.01):
            yield (
                f"{quoted(names[i])} has full marks on every item, and is unlike the "
                "other respondents. It was kept; if it gives the points possible or "
                "the key, remove it."
            )
