"""What ``fit`` shows of a result: the leaders, and what its structure adds."""

import numpy as np
import pandas as pd
import xarray as xr

from irt_cli.output import Output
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
    leaders = {"rank": ".0f", "respondent": "", "ability": "z.2f", "lower": "z.2f"}
    leaders |= {"p_best": ".2f", "score": score, "flag": "s"}
    for name in fit.dimensions:
        title = "Leaderboard" if name is None else f"Leaderboard of {name}"
        board = boards if name is None else boards[boards["dimension"] == name]
        if "subset" not in board or board["subset"].hasnans:
            output.table(title, board, leaders, N_SHOWN)
            continue
        for k, own in board[board["subset"] <= N_SUBSETS_SHOWN].groupby("subset"):
            if k == 1 or (own["answered"] > 0).sum() > 1:
                output.table(f"{title}, subset {k:.0f}", own, leaders, N_SHOWN)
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
    table = table.drop(columns="sd", errors="ignore")
    *labels, estimate, lower, upper = table.reset_index().columns
    # The effect of a number is per unit, and so may be very small.
    patterns = [
        "z.2f" if size >= 0.1 else "z.2g"
        for size in table[[lower, upper]].abs().max(axis=1)
    ]
    texts = {n: [*map(format, table[n], patterns)] for n in (estimate, lower, upper)}
    is_unknown = table[estimate].isna().to_numpy()
    table = table.assign(**texts, note=np.where(is_unknown, "compares subsets", ""))
    table.loc[is_unknown, [*texts]] = None
    shown = dict.fromkeys(labels, "") | {estimate: "s", lower: "s", "note": "s"}
    output.table(title, table, shown, N_ESTIMATES_SHOWN)
