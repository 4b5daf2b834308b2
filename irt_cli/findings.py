"""What ``fit`` shows of a result: the leaders, and what its structure adds."""

from __future__ import annotations

import pandas as pd
import xarray as xr

import diagnostics
from diagnostics.abilities import dimensions
from diagnostics.draws import has_draws, tail_probabilities
from diagnostics.tables.structure import summarise_draws
from irt_cli.output import Output, formatted, intervals
from irt_models.model.variants import get_variant

N_SHOWN = 10
N_ESTIMATES_SHOWN = 30


def leaderboards(result: xr.DataTree) -> pd.DataFrame:
    """The leaderboard, or one after another with a first column ``dimension``."""
    if (names := dimensions(result)) == [None]:
        return diagnostics.leaderboard(result)
    boards = {name: diagnostics.leaderboard(result, dimension=name) for name in names}
    return pd.concat(boards, names=["dimension"]).reset_index("dimension")


def findings(result: xr.DataTree) -> dict[str, pd.DataFrame]:
    """The tables that this fit has, under their names in the JSON document."""
    tables, tails = {"leaderboard": leaderboards(result)}, tail_probabilities(0.9)
    if has_draws(result, name := "ability_correlation"):
        pairs = summarise_draws(result, name, tails)
        order = dimensions(result).index
        is_upper = [order(first) < order(second) for first, second in pairs.index]
        tables["correlations"] = pairs[is_upper].rename(columns={name: "correlation"})
    if has_draws(result, "difficulty_effect") or has_draws(result, "ability_effect"):
        tables["effects"] = diagnostics.effect_table(result)
    if has_draws(result, "dif"):
        tables["dif"] = diagnostics.dif_table(result)
    spreads = []
    for name in map(str, result.children.get("posterior", ())):
        if name.endswith("_spread"):
            table = summarise_draws(result, name, tails)
            is_one = result["posterior"][name].ndim == 2
            labels = [name if is_one else f"{name}[{k}]" for k in table.index]
            spreads.append(table.rename(columns={name: "spread"}).set_axis(labels))
    if spreads:
        tables["spreads"] = pd.concat(spreads).rename_axis("variable")
    return tables


def show_findings(
    tables: dict[str, pd.DataFrame], result: xr.DataTree, output: Output
) -> None:
    """Print the top of each table of `findings`."""
    boards = tables["leaderboard"]
    score = ".2f" if get_variant(result.attrs["variant"]).family.ordered else ".1%"
    if "dimension" in boards:
        for name, board in boards.groupby("dimension", sort=False):
            _show_leaders(f"Leaderboard of {name}", board, score, output)
    else:
        _show_leaders("Leaderboard", boards, score, output)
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
    part = f": {len(top)} of {len(table):,}" if len(table) > len(top) else ""
    output.table(title + part, columns, n_left=len(labels))


def _show_leaders(title: str, board: pd.DataFrame, score: str, output: Output) -> None:
    top = board.head(N_SHOWN)
    columns = {
        "rank": formatted(top["rank"], "d"),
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
