"""The report on votes without labels."""

import xarray as xr

from diagnostics.draws import quantiles
from diagnostics.plots import style
from diagnostics.report.blocks import Block, picture, tables
from diagnostics.tables.panel import doubtful_items, panel_caveat, panel_leaderboard
from irt_models.interface import true_accuracy

PROB = 0.9


def panel_parts(result: xr.DataTree) -> tuple[list[str], list[tuple[str, list[Block]]]]:
    """The opening sentences, and the sections."""
    board, items = panel_leaderboard(result, PROB), result["consensus"]
    draws = true_accuracy(result).sel(respondent=board.index.to_numpy())
    lower, upper = quantiles(draws.to_numpy().reshape(-1, len(board)), (0.05, 0.95))
    board = board.drop(columns=["ability", "sd"]).assign(lower=lower, upper=upper)
    board.insert(0, "accuracy", board.pop("score"))
    ax = style.forest(None, board.index, board["accuracy"].to_numpy(), lower, upper)
    ax.set_xlabel(f"Accuracy (estimate and {PROB:.0%} interval)")

    best, parts = board.index[0], board["counts_as"]
    sentences = [
        f"{len(board):,} voters cast {board['answered'].sum():,} votes on "
        f"{items.sizes['item']:,} items.",
        panel_caveat(result),
        f"On that evidence, {str(best)!r} is ranked first.",
    ]
    if n_silent := (parts == 0).sum():
        sentences.append(
            f"{n_silent:,} voter(s) give one label with no regard to the item, and "
            "have no say."
        )
    if parts.sum() < (parts > 0).sum() - 0.5:
        sentences.append(
            f"Some voters repeat each other's mistakes, so {(parts > 0).sum():,} count "
            f"as {parts.sum():,.0f}."
        )
    leaders = tables(
        board.rename(columns={"counts_as": "counts as"}),
        "The leaderboard. A voter that has copies counts as a part of one. The ranks "
        "go by agreement, and may be surer than they should.",
    )
    doubtful = tables(
        doubtful_items(result),
        "The items to label next, each with its likeliest label.",
        first=20,
    )
    return sentences, [
        ("Voters", [*leaders, picture(ax, "The voters, best first.")]),
        ("Items most in doubt", doubtful),
    ]
