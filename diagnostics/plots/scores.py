"""Plots of scores in points."""

from typing import Any

import xarray as xr
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from diagnostics.draws import tail_probabilities
from diagnostics.plots import style
from irt_models.interface import Fitted, score_path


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
        Rings mark the steps at which `predict_scores` flags "beyond" or "misfit".

    Examples
    --------
    >>> from irt_models import fit, simulate
    >>> answers = simulate("1pno", 41, 20, seed=0).responses.to_pandas()
    >>> result = fit(answers[:40], "1pno", seed=0, progress=False)
    >>> plot_score_path(result, answers.iloc[40, :3]).lines[0].get_xdata().tolist()
    [0, 1, 2, 3]
    """
    fit, table = Fitted(result), score_path(result, answers, tail_probabilities(prob))
    steps = table.index.to_numpy()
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
    raw = table["raw"].iloc[1:]
    ax.plot(steps[1:], raw, ":", color=style.GREY, label="mean of the answers")
    if (flagged := table["flag"].str.contains("beyond|misfit").to_numpy()).any():
        ring: dict[str, Any] = {"color": style.ORANGE, "mfc": "none", "ms": 4}
        ax.plot(steps[flagged], table["score"][flagged], "o", label="flagged", **ring)
    if fit.problem.variant.family.score_format.endswith("%"):
        ax.yaxis.set_major_formatter(PercentFormatter(1))
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set_xlabel(f"Items answered, of {len(fit.cells.items):,}")
    if "subset" in table:
        ax.set_xlabel("Items answered")
        style.note_subset(ax, table["subset"].iloc[0])
    ax.set_ylabel("Score")
    ax.grid(axis="y", color="#e5e5e5")
    ax.set_axisbelow(True)
    style.legend_above(ax, columns=4)
    return ax
