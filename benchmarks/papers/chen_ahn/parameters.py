"""Chen and Ahn's studies of the estimates: parameter recovery and the checkerboard."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy import stats

from benchmarks.datasets import BOARD_CELLS, border_distance, checkerboard
from benchmarks.papers.chen_ahn.printed import DIFFICULTIES, RECOVERY
from benchmarks.papers.chen_ahn.trials import board_trial, recovery_trial
from benchmarks.papers.study import Findings
from benchmarks.runner import Runner
from benchmarks.summaries import with_error

MODELS = ["Model 1", "Model 2", "Model 3"]
MEASURES = {
    "correlation": "correlation",
    "mse": "MSE",
    "mae": "MAE",
    "variance_ratio": "variance ratio",
}
# A sample is "at a border" within this many cells of the other colour.
BORDER_WIDTH = 0.1


def recovery_study(runner: Runner, repetitions: int) -> Findings:
    n_respondents, longest = (30, 20) if runner.quick else (1000, 8000)
    shared = {"n_respondents": n_respondents, "chain": {"max_draws": longest}}
    plan = [
        {"abilities": abilities, "repetition": repetition, **shared}
        for repetition in range(repetitions)
        for abilities in DIFFICULTIES
    ]
    trials = runner.run("chen-ahn", recovery_trial, plan)
    if trials.empty:
        return Findings()

    groups = trials.groupby(["abilities", "parameter", "method"])
    table = groups[list(MEASURES)].agg(_mean_and_error).rename(columns=MEASURES)
    table["printed"] = [RECOVERY.get(key) for key in table.index]
    table["converged"] = groups["converged"].agg(lambda c: f"{c.sum()} of {len(c)}")
    method = (
        f"{n_respondents} respondents on 10 items, simulated from the 1PNO model. "
        f"Models 1 and 2 run four chains until all parameters pass, or for {longest} "
        "sweeps. "
        "Model 3's logistic estimates are divided by 1.702."
    )
    return Findings(
        {"Recovery: method": method, "Recovery": table},
        {"error-ratios": plot_error_ratios(error_ratios(trials))},
    )


def error_ratios(trials: pd.DataFrame) -> pd.Series:
    """Return each estimate's squared error over the mean of the three models' MSEs."""
    rows = trials[trials["method"].isin(MODELS)]
    rows = rows.set_index(["abilities", "parameter", "repetition", "method"])
    mean_mse = rows["mse"].groupby(level=[0, 1, 2]).transform("mean")
    return (rows["errors"].map(np.square) / mean_mse).explode().astype(float)


def plot_error_ratios(ratios: pd.Series) -> Figure:
    panels = ratios.groupby(level=["abilities", "parameter"])
    figure = Figure((2.8 * len(panels), 3.2), layout="constrained")
    axes = figure.subplots(1, len(panels), sharey=True, squeeze=False)[0]
    for ax, ((abilities, parameter), panel) in zip(axes, panels, strict=True):
        by_model = [panel.xs(model, level="method") for model in MODELS]
        ax.boxplot(by_model, tick_labels=MODELS, showfliers=False, showmeans=True)
        ax.set_title(f"{parameter}, {abilities} abilities", fontsize="medium")
    axes[0].set_ylabel("Error ratio (triangle: mean)")
    return figure


def checkerboard_study(runner: Runner, repetitions: int) -> Findings:
    n_samples, sizes, lengths = (
        (60, [5, 10], [10, 20])
        if runner.quick
        else (400, [10, 30, 100, 500], [20, 100, 500, 2000])
    )
    settings = [(sizes[-1], sweeps) for sweeps in lengths[:-1]]
    settings += [(n_trees, lengths[-1]) for n_trees in sizes]
    plan = [
        {"repetition": r, "n_samples": n_samples, "n_trees": trees, "sweeps": sweeps}
        for r in range(repetitions)
        for trees, sweeps in settings
    ]
    trials = runner.run("chen-ahn", board_trial, plan)
    if len(trials) < len(settings):
        return Findings()

    trials = trials.set_index(["n_trees", "sweeps", "repetition"])
    longest = trials.sort_index().loc[settings[-1], "difficulty"]
    measures = pd.DataFrame(
        [
            concentration(trial, longest[repetition], n_samples, repetition)
            for (*_, repetition), trial in trials.iterrows()
            if repetition in longest
        ],
        trials.index[trials.index.isin(longest.index, level="repetition")],
    )
    table = measures.groupby(level=[0, 1], sort=False).agg(_mean_and_error)
    table.index.names = ["trees", "sweeps"]
    method = (
        f"Model 2 on {len(longest)} fresh boards of {n_samples} samples: one chain, so "
        "convergence is not assessable, with half of the sweeps discarded. "
        f"Correlations are Spearman's. A border is {BORDER_WIDTH} of a cell wide on "
        "each side."
    )
    first_board = trials["difficulty"].xs(0, level="repetition")
    return Findings(
        {"Checkerboard: method": method, "Checkerboard": table},
        {"checkerboard": plot_boards(first_board, n_samples, sizes, lengths)},
    )


def concentration(
    trial: pd.Series, longest: list[float], n_samples: int, repetition: int
) -> dict[str, float]:
    """Measure how far one fit's difficulties concentrate on the cell borders."""
    distance = border_distance(checkerboard(n_samples, repetition).X.to_numpy())
    difficulty = np.asarray(trial["difficulty"])
    at_border = distance < BORDER_WIDTH
    hardest = difficulty >= np.quantile(difficulty, 0.9)
    return {
        "hardest tenth at a border": at_border[hardest].mean(),
        "all samples at a border": at_border.mean(),
        "correlation with nearness": stats.spearmanr(difficulty, -distance)[0],
        "the same for the share of trees wrong": (
            stats.spearmanr(trial["share_wrong"], -distance)[0]
        ),
        "correlation with the largest run": stats.spearmanr(difficulty, longest)[0],
    }


def plot_boards(
    difficulty: pd.Series, n_samples: int, sizes: list[int], lengths: list[int]
) -> Figure:
    board = checkerboard(n_samples, seed=0)
    panels = [(sizes[-1], n) for n in lengths] + [(n, lengths[-1]) for n in sizes]
    figure = Figure((2.8 * len(sizes), 6), layout="constrained")
    axes = figure.subplots(2, len(sizes), sharex=True, sharey=True)
    for ax, (n_trees, sweeps) in zip(axes.flat, panels, strict=True):
        # By rank, since the scale of the difficulties differs between the panels.
        rank = stats.rankdata(difficulty[n_trees, sweeps]) / n_samples
        colours = np.where(board.y, "C0", "C1")
        ax.scatter(*board.X.T.to_numpy(), s=3 + 70 * rank**6, c=colours, linewidths=0)
        ticks = np.linspace(0, 1, BOARD_CELLS + 1)
        ax.set(xticks=ticks, yticks=ticks)
        ax.set_title(f"{n_trees} trees, {sweeps} sweeps", fontsize="medium")
        ax.grid(True, color="grey")
    figure.supxlabel("Colour shows the class; harder samples are larger.")
    return figure


def _mean_and_error(values: pd.Series) -> str:
    # Every repetition draws new data, so the plain standard error is right.
    return with_error(values.mean(), values.sem(), 3)
