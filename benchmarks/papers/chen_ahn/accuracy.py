"""Chen and Ahn's studies of accuracy: against six rivals, and by ensemble size."""

from collections.abc import Sequence
from functools import partial, reduce
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from benchmarks.datasets import Dataset
from benchmarks.papers.chen_ahn import printed
from benchmarks.papers.chen_ahn import trials as chen_ahn_trials
from benchmarks.papers.study import Findings, paper_datasets, trial_counts
from benchmarks.runner import Runner, TrialFunction
from benchmarks.summaries import mean_over_datasets, win_table, with_error

METHODS = list(printed.ACCURACY.columns)
RIVALS = METHODS[1:]
SPLIT = ["dataset", "repetition"]


def accuracy_study(runner: Runner, repetitions: int, sweeps: int) -> Findings:
    sizes = [4, 8] if runner.quick else [10, 30, 100, 500]
    chain = {"chains": 2, "tune": sweeps // 2, "draws": sweeps // 2}
    datasets = paper_datasets(
        runner, [*printed.ACCURACY.index, *printed.HIGH_DIMENSIONAL]
    )
    main = [d for d in datasets if d.name not in printed.HIGH_DIMENSIONAL] or datasets
    wide = [d for d in datasets if d.name in printed.HIGH_DIMENSIONAL] or datasets

    def run(
        trial: TrialFunction,
        chosen: Sequence[Dataset],
        **arguments: Any,
    ) -> pd.DataFrame:
        plan = [
            {"dataset": dataset, "repetition": repetition, **arguments}
            for repetition in range(repetitions)
            for dataset in chosen
        ]
        return runner.run("chen-ahn", trial, plan)

    irt = partial(run, chen_ahn_trials.irt_trial, chain=chain)
    parts = [
        run(chen_ahn_trials.single_model_trial, datasets),
        run(chen_ahn_trials.forest_and_boosting_trial, datasets, sizes=sizes),
        irt(datasets, n_trees=sizes[-1], models=[2]),
        *(irt(main, n_trees=size, models=[2]) for size in sizes[:-1]),
        irt(wide, n_trees=sizes[-1], models=[1, 3]),
        run(
            chen_ahn_trials.default_trial,
            datasets,
            n_estimators=3 if runner.quick else None,
        ),
    ]
    if any(part.empty for part in parts[:3]):
        return Findings()

    trials = pd.concat(parts).drop_duplicates([*SPLIT, "n_trees", "method"])
    largest = _accuracies(trials, sizes[-1])
    accuracy = _of(largest, main).filter([*METHODS, "Default"])
    if accuracy.empty:
        return Findings()
    method = (
        f"{trial_counts(accuracy)} random 70/30 splits of each set, and {sizes[-1]} "
        f"trees. Models 1 and 2 run 2 chains of {sweeps} sweeps, half discarded. "
        "Errors are corrected for overlapping splits."
    )
    sections: dict[str, pd.DataFrame | str] = {
        "Accuracy: method": method,
        "Test accuracy, % (printed in brackets)": accuracy_table(accuracy),
        "Gain of Model 2, in points": gain_table(accuracy),
        "Data sets on which row beats column": wins(accuracy[METHODS]),
        "Convergence and weights": fit_table(trials),
    }
    figures = {}
    # An unfinished run may lack the trials of any of the tables below.
    if "Model 3" in largest:
        three = _of(largest, wide).dropna(subset="Model 3")
        heading = f"All three models, test accuracy in % ({trial_counts(three)} splits)"
        sections[heading] = three_model_table(three)
    by_size = _on_common_splits({n: _of(_accuracies(trials, n), main) for n in sizes})
    if len(smallest := by_size[sizes[0]]):
        heading = (
            f"Gain of Model 2 by size, in points ({trial_counts(smallest)} splits)"
        )
        gains = {n: gain_table(table[METHODS])["ours"] for n, table in by_size.items()}
        sections[heading] = pd.DataFrame(gains).T.rename_axis("trees")
        figures["ensemble-size"] = plot_t_statistics(by_size)
    return Findings(sections, figures)


def accuracy_table(accuracy: pd.DataFrame) -> pd.DataFrame:
    table = accuracy.groupby(level="dataset").agg(_summary)
    paper = 100 * printed.ACCURACY.reindex(table.index)
    table.loc["mean"] = accuracy.apply(_summary)
    paper.loc["mean"] = paper.mean(skipna=False)
    for method in METHODS:
        table[method] += ["" if np.isnan(x) else f" ({x:.1f})" for x in paper[method]]
    return table


def gain_table(accuracy: pd.DataFrame) -> pd.DataFrame:
    gains = accuracy.drop(columns="Model 2").rsub(accuracy["Model 2"], axis=0)
    per_set = gains.groupby(level="dataset").mean().round(9)
    paper = 100 * printed.ACCURACY.reindex(per_set.index)
    return pd.DataFrame(
        {
            "printed": paper[RIVALS].rsub(paper["Model 2"], axis=0).mean(skipna=False),
            "ours": gains.apply(_summary, digits=2, sign=True),
            "sets ahead": (per_set > 0).sum(),
            "sets behind": (per_set < 0).sum(),
        },
        index=gains.columns,
    ).rename_axis("over")


def wins(accuracy: pd.DataFrame) -> pd.DataFrame:
    """The paper's win table, from our means; ties count for neither side."""
    table = count_wins(accuracy.groupby(level="dataset").mean())
    implied = count_wins(printed.ACCURACY)[["wins", "losses"]].astype(str)
    return table.assign(
        **{
            "printed": pd.Series(printed.WINS),
            "from the printed accuracies": implied.agg(" / ".join, axis=1),
        }
    )


def count_wins(means: pd.DataFrame) -> pd.DataFrame:
    means = means.round(9)
    beats = {method: means.gt(means[method], axis=0).sum() for method in means}
    return win_table(pd.DataFrame(beats)).rename_axis(index=None)


def three_model_table(accuracy: pd.DataFrame) -> pd.DataFrame:
    shown = accuracy.filter(["Model 1", "Model 2", "Model 3", *RIVALS, "Default"])
    table = shown.groupby(level="dataset").agg(_summary)
    gains = shown.drop(columns="Model 3").rsub(shown["Model 3"], axis=0)
    table.loc["gain of Model 3"] = gains.apply(_summary, sign=True)
    return table


def fit_table(trials: pd.DataFrame) -> pd.DataFrame:
    fits = trials.dropna(subset="converged")
    trees = fits["n_trees"].map(lambda n: "" if np.isnan(n) else int(n)).rename("trees")
    groups = fits.groupby(["method", trees])
    return pd.DataFrame(
        {
            "converged": groups["converged"].agg(lambda c: f"{sum(c)} of {len(c)}"),
            "effective trees, 1 / sum(w^2)": groups["effective_trees"].mean(),
            "predictions unlike equal votes, %": 100 * groups["changed"].mean(),
            "predictions unlike between chains, %": 100
            * groups["chains_differ"].mean(),
        }
    )


def plot_t_statistics(by_size: dict[int, pd.DataFrame]) -> Figure:
    """Box-plot the data sets' plain paired t statistics, as the paper does."""
    figure = Figure((10, 5.5), layout="constrained")
    for ax, rival in zip(figure.subplots(2, 3).flat, RIVALS, strict=True):
        statistics = []
        for accuracy in by_size.values():
            gains = (accuracy["Model 2"] - accuracy[rival]).round(9).groupby("dataset")
            # No difference on any split is t = 0; a constant one has no t.
            t = (gains.mean() / gains.sem()).mask(gains.mean() == 0, 0)
            statistics.append(t[np.isfinite(t)])
        ax.boxplot(statistics, tick_labels=list(by_size), showfliers=False)
        ax.axhline(0, color="grey", linewidth=0.8)
        ax.set_title(f"Model 2 against {rival}", fontsize="medium")
    figure.supxlabel("Trees")
    figure.supylabel("Paired t statistic")
    return figure


def _accuracies(trials: pd.DataFrame, size: int) -> pd.DataFrame:
    """Return (split, method) in %, for the splits that the paper's methods all have."""
    rows = trials[trials["n_trees"].isna() | (trials["n_trees"] == size)]
    table = 100 * rows.pivot(index=SPLIT, columns="method", values="accuracy")
    table = table.reindex(columns=table.columns.union(METHODS))
    return table.dropna(subset=METHODS)


def _on_common_splits(tables: dict[int, pd.DataFrame]) -> dict[int, pd.DataFrame]:
    common = reduce(pd.Index.intersection, (table.index for table in tables.values()))
    return {size: table[table.index.isin(common)] for size, table in tables.items()}


def _of(table: pd.DataFrame, datasets: Sequence[Dataset]) -> pd.DataFrame:
    return table[table.index.isin([d.name for d in datasets], level="dataset")]


def _summary(values: pd.Series, digits: int = 1, *, sign: bool = False) -> str:
    # A mean over some of the sets must not stand beside means over all of them.
    if not values.groupby(level="dataset").count().all():
        return ""
    return with_error(*mean_over_datasets(values.dropna()), digits, sign=sign)
