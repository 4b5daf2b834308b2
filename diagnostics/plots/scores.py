"""Plots of scores in points."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from diagnostics.answers import per_trial
from diagnostics.plots import style
from diagnostics.tables.scores import predict_scores
from irt_models.exceptions import ConvergenceWarning, DataWarning, unspoken
from irt_models.scoring.answers import matched
from irt_models.scoring.bank import open_bank

MAX_STEPS = 100


def plot_score_path(
    result: xr.DataTree, answers: Any, *, prob: float = 0.9, ax: Axes | None = None
) -> Axes:
    """Draw a newcomer's predicted full score and its interval as the answers come in.

    Parameters
    ----------
    result : DataTree
        A fit with item draws.
    answers : Series or dict by item
        In the order in which they were asked; or the `Cells` of one respondent.
    prob : float
        Mass of the equal-tailed interval.
    ax : Axes, optional

    Returns
    -------
    Axes
        Rings mark the steps at which `predict_scores` raises a flag.

    Examples
    --------
    >>> from irt_models import fit, simulate
    >>> answers = simulate("1pno", 41, 20, seed=0).responses.to_pandas()
    >>> result = fit(answers[:40], "1pno", seed=0, progress=False)
    >>> plot_score_path(result, answers.iloc[40, :3]).lines[0].get_xdata().tolist()
    [0, 1, 2, 3]
    """
    bank = open_bank(result, 1)
    cells, asked = matched(bank, answers)
    if cells.shape[0] != 1:
        raise ValueError(
            f"answers holds {cells.shape[0]} respondents; pass those of one, as a "
            "Series by item."
        )
    turn = pd.Index(asked).get_indexer(cells.item_index).argsort().argsort()
    steps = style.spread_rows(len(turn) + 1, MAX_STEPS + 1)
    # Each step is scored as a respondent who stopped there.
    step, cell = np.nonzero(turn < steps[:, None])
    prefixes = replace(
        cells.take(cell),
        respondent_index=step,
        respondents=pd.Index(steps),
        respondent_data=cells.respondent_data.iloc[0 * steps].set_axis(steps),
    )
    predict_scores(result, cells)  # warns of the newcomer once, and not of each step
    with unspoken(ConvergenceWarning, DataWarning):
        table = predict_scores(result, prefixes, prob=prob)
    running = per_trial(cells, cells.response)[turn.argsort()].cumsum()

    ax = style.one_axes(ax)
    ax.plot(steps, table["score"], color=style.BLUE, label="predicted full score")
    ax.fill_between(
        steps,
        table["lower"],
        table["upper"],
        color=style.BLUE,
        alpha=0.2,
        lw=0,
        label=f"{prob:.0%} interval",
    )
    raw = running[steps[1:] - 1] / steps[1:]
    ax.plot(steps[1:], raw, ":", color=style.GREY, label="mean of the answers")
    if (flagged := (table["flag"] != "").to_numpy() & (steps > 0)).any():
        ring: dict[str, Any] = {"color": style.ORANGE, "mfc": "none", "ms": 4}
        ax.plot(steps[flagged], table["score"][flagged], "o", label="flagged", **ring)
    if not bank.problem.variant.family.ordered:
        ax.yaxis.set_major_formatter(PercentFormatter(1))
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set_xlabel(f"Items answered, of {cells.shape[1]:,}")
    ax.set_ylabel("Score")
    ax.grid(axis="y", color="#e5e5e5")
    ax.set_axisbelow(True)
    style.legend_above(ax, columns=4)
    return ax
