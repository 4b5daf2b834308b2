"""What ``fit`` shows of a result: the leaders, and what its structure adds."""

from __future__ import annotations

import pandas as pd
import xarray as xr

from irt_cli.output import Output, formatted, intervals
from irt_models.interface import Fitted

N_SHOWN = 10
N_SUBSETS_SHOWN = 4
N_ESTIMATES_SHOWN = 30


def show_findings(
    tables: dict[str, pd.DataFrame], result: xr.DataTree, output: Output
) -> None:
    """Print the top of each table of `findings`."""
    fit, boards = Fitted(result), tables["leaderboard"]
    score = ".2f" if fit.problem.variant.family.ordered else ".1%"
    for name in fit.dimensions:
        title = "Leaderboard" if name is None else f"Leaderboard of {name}"
        board = boards if name is None else boards[boards["dimension"] == name]
        if "subset" not in board or board["subset"].hasnans:
            _show_leaders(title, board, score, output)
            continue
        for k, own in board[board["subset"] <= N_SUBSETS_SHOWN].groupby("subset"):
            if k == 1 or (own["answered"] > 0).sum() > 1:
                _show_leaders(f"{title}, subset {k:.0f}", own, score, output)
    if fit.links.several:
        output.say(f"{fit.links.reason} Nothing here compares the subsets.", "yellow")
    if "correlations" in tables:
        _show("Correlations of the abilities", tables["correlations"], output)
    if "effects" in tables:
        title = "Effects (positive is harder, or abler)"
        _show(title, tables["effects"], output)
    if "dif" in tables:
        flagged = tables["dif"].query("flag").drop(columns="flag")
        if flagged.empty:
            output.say()
            output.say("No item is flagged for DIF.")
        else:
            title = "Flagged for DIF (positive is harder than for the first group)"
            _show(title, flagged.sort_values("dif", key=abs, ascending=False), output)
    if "spreads" in tables:
        _show("Learned spreads (standard deviations)", tables["spreads"], output)


def _show(title: str, table: pd.DataFrame, output: Output) -> None:
    """Print a table's labels, its estimate and the interval."""
    top = table.drop(columns="sd", errors="ignore").head(N_ESTIMATES_SHOWN)
    top = top.reset_index()
    *labels, estimate, lower, upper = top.columns
    columns = {n: ["" if pd.isna(x) else str(x) for x in top[n]] for n in labels}
    # The effect of a number is per unit, and so may be very small.
    largest = top[[lower, upper]].abs().max(axis=1)
    patterns = ["z.2f" if size >= 0.1 else "z.2g" for size in largest]
    rows = list(zip(top[estimate], top[lower], top[upper], patterns, strict=True))
    columns[estimate] = [format(value, p) for value, _, _, p in rows]
    columns["90% interval"] = [f"{low:{p}} to {high:{p}}" for _, low, high, p in rows]
    for k in top.index[top[estimate].isna()]:
        columns[estimate][k], columns["90% interval"][k] = "", "compares subsets"
    part = f": {len(top)} of {len(table):,}" if len(table) > len(top) else ""
    output.table(title + part, columns, n_left=len(labels))


def _show_leaders(title: str, board: pd.DataFrame, score: str, output: Output) -> None:
    top = board.head(N_SHOWN)
    columns = {
        "rank": formatted(top["rank"], ".0f"),
        "respondent": [str(name) for name in top.index],
        "ability": formatted(top["ability"], "z.2f"),
    }
    if top["lower"].notna().all():
        columns["90% interval"] = intervals(top["lower"], top["upper"], "z.2f")
        columns["P(best)"] = formatted(top["p_best"], ".2f")
    columns["score"] = formatted(top["score"], score)
    if top["flag"].any():
        columns["flag"] = top["flag"].tolist()
    part = f": top {len(top)} of {len(board):,}" if len(board) > len(top) else ""
    output.table(title + part, columns, n_left=2)
