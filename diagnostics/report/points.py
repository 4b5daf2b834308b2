"""The report's scores in points."""

import numpy as np
import pandas as pd
import xarray as xr

from diagnostics.draws import has_item_draws, tail_probabilities
from diagnostics.report.blocks import N_OPEN_ROWS, Block, tables
from diagnostics.report.findings import PROB, Findings
from irt_models.exceptions import ConvergenceWarning, unspoken
from irt_models.model.edits import edited_likelihood
from irt_models.scoring.forecast import Method, open_sitting
from irt_models.scoring.points import parts_of, score_table

MAX_SCORED, MAX_CELLS = 200, 2_400_000


def scores_in_points(result: xr.DataTree, found: Findings) -> list[Block]:
    """The score that each of the ablest respondents would have on all the items."""
    if edited_likelihood(result) or not has_item_draws(result):
        return []
    cells, board = found.problem.cells, next(iter(found.boards.values()))
    n, m = cells.shape
    most = np.clip(MAX_CELLS // m, N_OPEN_ROWS, MAX_SCORED)
    rows = np.sort(cells.respondents.get_indexer(board.index[:most]))
    with unspoken(ConvergenceWarning):  # the page opens with the verdict
        parts = parts_of(open_sitting(result, None, Method()), None, None)
    table = score_table(parts, tail_probabilities(PROB), np.random.default_rng(0), rows)
    table = table.sort_values("score", ascending=False, kind="stable")

    unit, factor = (
        ("the mean answer", 1)
        if found.problem.variant.family.ordered
        else ("per cent", 100)
    )
    shown = pd.DataFrame({"score": factor * table["score"]})
    caption = f"Scores in points: {unit} over all {m:,} items."
    if (table["answered"] < m).any():
        shown = shown.join([factor * table[["lower", "upper"]], table.iloc[:, 3:]])
        caption += (
            f" Unanswered items are predicted, with a {PROB:.0%} interval, which is "
            "fair to respondents who took different items."
        )
    if n > most:
        caption += f" These are the {most} ablest; predict_scores gives everyone."
    return tables(shown, caption, decimals=3 if factor == 1 else 1)
