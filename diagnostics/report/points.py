"""The report's scores in points."""

import numpy as np
import pandas as pd

from diagnostics.draws import tail_probabilities
from diagnostics.report.blocks import N_OPEN_ROWS, Block, tables
from diagnostics.report.findings import MAX_SUBSETS, PROB, Findings
from irt_models.interface import Fitted, predicted_scores

MAX_SCORED, MAX_CELLS = 200, 2_400_000


def scores_in_points(found: Findings) -> list[Block]:
    """The score that each of the ablest respondents would have on all the items."""
    fit = found.fit
    if fit.edited_likelihood or not fit.has_item_draws:
        return []
    most = np.clip(MAX_CELLS // len(fit.cells.items), N_OPEN_ROWS, MAX_SCORED)
    boards = [b.table for b in found.boards if b.dimension == fit.dimensions[0]]
    ablest = [fit.cells.respondents.get_indexer(b.index[:most]) for b in boards]
    rows = np.sort(np.concatenate(ablest))
    table = predicted_scores(fit.result, None, tail_probabilities(PROB), rows=rows)
    more = ""
    if any(len(board) > most for board in boards):
        more = f" These are the {most} ablest; predict_scores gives everyone."
    subsets, kind = np.unique(fit.links.respondents[rows], axis=0, return_inverse=True)
    blocks: list[Block] = []
    for k, own in enumerate(subsets[:MAX_SUBSETS]):
        size = fit.links.reach(own).sum()
        blocks += _scores(fit, table[kind.ravel() == k], size, more)
    return blocks


def _scores(fit: Fitted, table: pd.DataFrame, m: int, more: str) -> list[Block]:
    table = table.sort_values("score", ascending=False, kind="stable")
    is_ordered = fit.problem.variant.family.ordered
    unit, factor = ("the mean answer", 1) if is_ordered else ("per cent", 100)
    shown = pd.DataFrame({"score": factor * table["score"]})
    of = f" of subset {table['subset'].iloc[0]}" if "subset" in table else ""
    caption = f"Scores in points: {unit} over all {m:,} items{of}."
    if (table["answered"] < m).any():
        shown = shown.join(
            [factor * table[["lower", "upper"]], table[["answered", "flag"]]]
        )
        caption += (
            f" Unanswered items are predicted, with a {PROB:.0%} interval, which is "
            "fair to respondents who took different items."
        )
    return tables(shown, caption + more, decimals=3 if factor == 1 else 1)
