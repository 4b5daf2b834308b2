"""What ``fit`` shows of a result: the leaders, and what its structure adds."""

import numpy as np
import pandas as pd

from diagnostics.interface import Board
from irt_cli.output import Output

N_SHOWN = 10
N_ESTIMATES_SHOWN = 30


def show_boards(boards: list[Board], output: Output) -> None:
    """Print the leaders in both measures, and the verdict on each lead."""
    fit = boards[0].standings.fit
    units = {"ability": "z.2f", "score": fit.problem.variant.family.score_format}
    for board in boards:
        by, name = board.standings.by, board.standings.dimension
        title = "Leaderboard" if name is None else f"Leaderboard of {name}"
        title += f", subset {board.subset}" if board.subset else ""
        patterns = {"rank": ".0f", "respondent": ""}
        for measure in sorted(units, key=by.__ne__):
            interval = {"lower": units[by]} if measure == by else {}
            patterns |= {
                measure: units[measure],
                **interval,
                f"{measure}_p_best": ".2f",
            }
        table = board.table.rename(
            columns={f"{by}_lower": "lower", f"{by}_upper": "upper"}
        )
        output.table(title, table, patterns | {"flag": "s"}, N_SHOWN)
        for sentence in board.sentences:
            output.say(sentence)
    if fit.cells.key_is_found:
        output.say("With no key, ability points towards the more popular options.")
    if fit.links.several:
        output.say(f"{fit.links.reason} Nothing here compares the subsets.", "yellow")


def show_findings(tables: dict[str, pd.DataFrame], output: Output) -> None:
    """Print the top of each table of `findings`."""
    if "correlations" in tables:
        _show("Correlations of the abilities", tables["correlations"], output)
    if "loadings" in tables:
        shown = {"item": ""} | dict.fromkeys(tables["loadings"], "z.2f")
        output.table("Loadings", tables["loadings"], shown, N_ESTIMATES_SHOWN)
    if "groups" in tables:
        for name in ("mean", "spread"):
            own = tables["groups"].filter(like=name)
            own = own.set_axis([name, "lower", "upper"], axis=1)
            _show(f"The {name} of ability in each group", own, output)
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
    if "options" in tables:
        doubts = tables["options"][tables["options"]["flag"].str.contains("key")]
        shown = {
            "item": "",
            "option": "",
            "share": ".1%",
            "ability": "z.2f",
            "flag": "s",
        }
        if len(doubts):
            output.table("Keys to check", doubts, shown, N_ESTIMATES_SHOWN)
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
