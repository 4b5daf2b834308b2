"""The pruning study of Guo et al. (2016).

Each repetition splits a data set into thirds, to train, prune and test on, and uses
all six assignments of those roles. The trees are unpruned entropy trees, not C4.5.
"""

from functools import partial

import click
import pandas as pd
from matplotlib.figure import Figure
from scipy import stats

from benchmarks.papers.guo.trials import (
    BAGGING,
    DIRECTIONS,
    MEASURES,
    RANDOM,
    READINGS,
    SEARCHES,
    TWO_THIRDS,
    thirds_trial,
    two_thirds_trial,
)
from benchmarks.papers.study import (
    Findings,
    paper_datasets,
    publish,
    too_few_trials,
    trial_counts,
)
from benchmarks.runner import Runner, runner_options
from benchmarks.summaries import corrected_se, mean_over_datasets, win_table, with_error

PAPER_SETS = (
    *("audiology", "autos", "car", "flags", "glass"),
    *("horse_colic", "labor", "segment", "wine"),
)
PRINTED_RANKS = {
    "forward": [1.33, 2.75, 2.91, 3.17, 4.83],
    "backward": [1.42, 2.69, 2.83, 3.22, 4.78],
}
# A third is tested on; the other two thirds make the pruned ensemble.
TEST_TO_TRAIN = 1 / 2
SMALLEST_SIZE = 5


def summarise(values: pd.Series, *, sign: bool = True) -> str:
    return with_error(*mean_over_datasets(values, TEST_TO_TRAIN), sign=sign)


def accuracy_table(accuracy: pd.DataFrame) -> pd.DataFrame:
    """Mean and corrected error by data set; ``accuracy`` is (trial, method)."""
    chosen = accuracy[[*SEARCHES, BAGGING, RANDOM, TWO_THIRDS]]
    cell = partial(summarise, sign=False)
    table = chosen.groupby(level="dataset").agg(cell)
    table.loc["mean"] = chosen.apply(cell)
    return table


def ranks(accuracy: pd.DataFrame, methods: list[str]) -> pd.DataFrame:
    """Rank the methods within each data set; 1 is best, and ties are averaged."""
    means = accuracy[methods].groupby(level="dataset").mean().round(9)
    return means.rank(axis=1, ascending=False)


def rank_table(accuracy: pd.DataFrame) -> pd.DataFrame:
    rows = {}
    for direction in DIRECTIONS:
        rank = ranks(accuracy, [f"{name} {direction}" for name in MEASURES] + [BAGGING])
        firsts = rank.eq(rank.min(axis=1), axis=0).sum()
        rows[direction, "printed"] = [f"{x:.2f}" for x in PRINTED_RANKS[direction]]
        rows[direction, "ours"] = list(map(with_error, rank.mean(), rank.sem()))
        rows[direction, "firsts"] = [f"{n} of {len(rank)}" for n in firsts]
    return pd.DataFrame(rows, index=[*MEASURES, BAGGING]).T


def significant_wins(accuracy: pd.DataFrame, *, corrected: bool) -> pd.DataFrame:
    """Count the data sets where row beats column in a paired t-test at 95%."""
    wins = pd.DataFrame(0, accuracy.columns, accuracy.columns)
    for _, trials in accuracy.groupby(level="dataset"):
        critical = stats.t.ppf(0.975, len(trials) - 1)
        for method in accuracy:
            gains = trials.rsub(trials[method], axis=0)
            error = gains.apply(corrected_se, args=[TEST_TO_TRAIN * corrected])
            wins.loc[method] += gains.mean() > critical * error
    return win_table(wins).rename_axis(index=None, columns=None)


def difference_table(accuracy: pd.DataFrame) -> pd.DataFrame:
    pairs = [
        *(
            (f"MM {direction}", f"{rival} {direction}")
            for direction in DIRECTIONS
            for rival in MEASURES[1:]
        ),
        *((f"{name} forward", f"{name} backward") for name in MEASURES),
        *((method, BAGGING) for method in [*SEARCHES, RANDOM]),
        ("MM forward", RANDOM),
        ("MM forward", TWO_THIRDS),
    ]
    rows = {}
    for first, second in pairs:
        gain = accuracy[first] - accuracy[second]
        per_set = gain.groupby(level="dataset").mean()
        rows[f"{first} less {second}"] = {
            "points": summarise(gain),
            "sets ahead": f"{(per_set > 1e-9).sum()} of {len(per_set)}",
        }
    return pd.DataFrame(rows).T


def reading_table(accuracy: pd.DataFrame) -> pd.DataFrame:
    """Show what changes if a reading takes the place of our default."""
    rows = {}
    for reading in READINGS:
        default = reading.split(",")[0]
        direction = default.split()[1]
        rivals = [f"{name} {direction}" for name in MEASURES] + [BAGGING]
        rivals.remove(default)
        gain = accuracy[reading] - accuracy[default]
        per_set = gain.groupby(level="dataset").mean()
        rows[reading] = {
            "points over the default": summarise(gain),
            "largest change on a set": f"{per_set[per_set.abs().idxmax()]:+.2f}",
            "mean rank": ranks(accuracy, [reading, *rivals])[reading].mean(),
        }
    return pd.DataFrame(rows).T


def mean_curves(trials: pd.DataFrame) -> pd.DataFrame:
    """Return mean test accuracy as ((dataset, method), size)."""
    rows = trials.dropna(subset="curve").set_index(["dataset", "method"])
    curves = 100 * pd.DataFrame(rows["curve"].tolist(), rows.index)
    curves.columns += 1
    return curves.groupby(level=[0, 1], sort=False).mean().loc[:, SMALLEST_SIZE:]


def plot_curves(curves: pd.DataFrame) -> Figure:
    by_set = curves.groupby(level="dataset")
    n_rows = -(-len(by_set) // 3)
    figure = Figure((11, 2.6 * n_rows + 1), layout="constrained")
    for position, (name, of_set) in enumerate(by_set, start=1):
        ax = figure.add_subplot(n_rows, 3, position)
        ax.set_title(name, parse_math=False)
        for (_, method), curve in of_set.iterrows():
            measure = method.split()[0]
            colour = "black" if method == BAGGING else f"C{MEASURES.index(measure)}"
            style = "--" if method.endswith("backward") else "-"
            ax.plot(curve, style, color=colour, label=method, linewidth=1)
    figure.supxlabel("Trees kept")
    figure.supylabel("Mean test accuracy, %")
    figure.legend(*ax.get_legend_handles_labels(), loc="outside upper center", ncols=5)
    return figure


def findings(trials: pd.DataFrame, n_trees: int, size: int) -> Findings:
    accuracy = (
        100
        * trials.pivot(
            index=["dataset", "repetition", "roles"],
            columns="method",
            values="accuracy",
        ).dropna()
    )
    counts = trial_counts(accuracy)
    curves = mean_curves(trials)
    compared = accuracy[[*SEARCHES, BAGGING]]
    sections = {
        "Protocol": (
            f"{size} of {n_trees} bagged entropy trees; {counts} trials per data set. "
            "Errors of accuracy are corrected for overlapping splits; "
            "errors of ranks are taken across the data sets."
        ),
        "Test accuracy, %": accuracy_table(accuracy),
        "Average ranks": rank_table(accuracy),
        "Paired differences": difference_table(accuracy),
        "Significant wins of row over column, by the paper's plain t-test": (
            significant_wins(compared, corrected=False)
        ),
        "Significant wins, by the corrected t-test": (
            significant_wins(compared, corrected=True)
        ),
        "Size at which mean test accuracy peaks": (
            curves.idxmax(axis=1).unstack()[[*SEARCHES]]
        ),
        "Other readings of the method": reading_table(accuracy),
    }
    return Findings(sections, {"pruning-size": plot_curves(curves)})


@click.command(help=__doc__)
@runner_options
@click.option(
    "--repetitions",
    type=click.IntRange(min=1),
    help="Splits into thirds, of six trials each. Default: the paper's 50.",
)
def main(runner: Runner, repetitions: int | None) -> None:
    n_trees, size, default = (12, 6, 1) if runner.quick else (200, 30, 50)
    datasets = paper_datasets(runner, PAPER_SETS)
    plan = [
        {"dataset": data, "repetition": repetition, "size": size}
        for repetition in range(repetitions or default)
        for data in datasets
    ]
    parts = [
        runner.run("guo", two_thirds_trial, plan),
        runner.run("guo", thirds_trial, [{**p, "n_trees": n_trees} for p in plan]),
    ]
    if any(part.empty for part in parts):
        raise too_few_trials()
    publish(runner, "guo", findings(pd.concat(parts), n_trees, size))


if __name__ == "__main__":
    main()
