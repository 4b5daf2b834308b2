"""Is the default ensemble more accurate than what a user already has?

python -m benchmarks.accuracy.run --data ../shared/data
"""

import click
import numpy as np
import pandas as pd

from benchmarks.accuracy.trials import DEFAULT, peer_trial, pool_trial, variant_trial
from benchmarks.runner import Runner, runner_options
from benchmarks.summaries import markdown, mean_over_datasets, with_error

# Fixed before any result was seen: alternate sets in alphabetical order, with the two
# versions of breast_tissue together. The defaults were chosen on these alone.
DEVELOPMENT = frozenset(
    {
        "audiology",
        "autos",
        "breast_tissue",
        "breast_tissue_4class",
        "car",
        "flags",
        "haberman",
        "ilpd",
        "iris",
        "lenses",
        "lung_cancer",
        "segment",
        "tae",
    }
)
PARTS = ("mixed", "peers", "trees", "forest", "variants")
# The weights of a bag hardly differ from equal ones, which few splits show.
MOST_SPLITS_OF_A_BAG = 2


def run_part(runner: Runner, part: str, n_splits: int) -> pd.DataFrame:
    """Run or read back one part, as rows with a column `pool`."""
    if part in ("trees", "forest"):
        n_splits = min(n_splits, MOST_SPLITS_OF_A_BAG)
    datasets = list(runner.datasets().values())[: 1 if runner.quick else None]
    trials = [{"dataset": d, "split": k} for k in range(n_splits) for d in datasets]
    cache = {"cache": str(runner.folder("accuracy") / "pools")}
    if part == "peers":
        rows = runner.run("accuracy", peer_trial, trials)
    elif part == "variants":
        # They were candidates for the default, so they meet the development half only.
        seen = [t for t in trials if t["dataset"].name in DEVELOPMENT] or trials
        rows = runner.run("accuracy", variant_trial, [t | cache for t in seen])
    else:
        trials = [t | cache | {"pool": part} for t in trials]
        return runner.run("accuracy", pool_trial, trials)
    return rows.assign(pool="mixed")


def comparison(rows: pd.DataFrame) -> pd.DataFrame:
    """Each method's means, and the default's paired lead over it."""
    wide = rows.pivot(index=["dataset", "split"], columns="method")
    table = {}
    for method in rows["method"].unique():
        if wide["accuracy"][method].isna().any():
            continue  # a mean over some of the splits would not compare with the rest
        accuracy, brier = (wide[score][method] for score in ("accuracy", "brier"))
        lead = wide["accuracy"][DEFAULT] - accuracy
        per_set = lead.groupby(level="dataset").mean().round(9)
        brier_lead = brier - wide["brier"][DEFAULT]
        table[method] = {
            "accuracy": mean_over_datasets(accuracy)[0],
            "Brier": f"{mean_over_datasets(brier)[0]:.4f}",
            "fit s": wide["seconds"][method].mean(),
        }
        if method != DEFAULT:
            table[method] |= {
                "IRT's lead": with_error(*mean_over_datasets(lead), sign=True),
                "sets won-lost": f"{(per_set > 0).sum()}-{(per_set < 0).sum()}",
                "in Brier": with_error(*mean_over_datasets(brier_lead), 4, sign=True),
            }
    return pd.DataFrame.from_dict(table, orient="index").rename_axis("method")


def per_dataset(rows: pd.DataFrame) -> pd.DataFrame:
    """Mean accuracy of the main methods on each set, and the cost of the IRT step."""
    main = rows[~rows["method"].str.startswith("IRT,")]
    table = main.pivot_table("accuracy", "dataset", "method", sort=False)
    seconds = main[main["method"] == DEFAULT].groupby("dataset")
    seconds = seconds[["seconds", "pool_seconds"]].mean()
    table["pool s"] = seconds["pool_seconds"]
    table["IRT step, %"] = 100 * (seconds["seconds"] / seconds["pool_seconds"] - 1)
    table["half"] = np.where(table.index.isin(DEVELOPMENT), "development", "held back")
    return table


def fit_summary(rows: pd.DataFrame) -> str:
    """What the default's IRT fits cost and concluded."""
    fits = rows[rows["method"] == DEFAULT]
    added = fits["seconds"].sum() / fits["pool_seconds"].sum() - 1
    return (
        f"{len(fits)} fits on {fits['dataset'].nunique()} sets: "
        f"{fits['converged'].sum():.0f} converged, "
        f"{fits['distinguishable'].sum():.0f} told the members apart, and "
        f"{np.isinf(fits['temperature']).sum()} chose equal votes. The IRT step added "
        f"{added:.0%} to the time of training and grading the pool."
    )


def report(results: pd.DataFrame) -> str:
    """The tables, in Markdown."""
    parts = [
        "# Accuracy benchmark",
        "Written by `python -m benchmarks.accuracy.run`; docs/results/accuracy.md "
        "has the method. "
        "A positive lead favours the IRT ensemble.",
    ]
    for pool, rows in results.groupby("pool", sort=False):
        if DEFAULT not in rows["method"].to_numpy():
            continue
        parts += [f"## Pool: {pool}", fit_summary(rows)]
        seen = rows["dataset"].isin(DEVELOPMENT)
        halves = {"Held back": rows[~seen], "Development": rows[seen], "All": rows}
        for title, half in halves.items():
            if len(half):
                parts += [f"### {title}", markdown(comparison(half))]
        parts += ["### By data set", markdown(per_dataset(rows), 1)]
    return "\n\n".join(parts) + "\n"


@click.command(help=__doc__)
@runner_options
@click.option("--splits", type=click.IntRange(min=1), default=10, show_default=True)
@click.option(
    "--part",
    "parts",
    type=click.Choice(PARTS),
    multiple=True,
    help="Run only this part; may be repeated.",
)
def main(runner: Runner, splits: int, parts: tuple[str, ...]) -> None:
    n_splits = 1 if runner.quick else splits
    results = pd.concat([run_part(runner, p, n_splits) for p in parts or PARTS])
    if results.empty:
        raise click.UsageError("No trial has run yet; leave --minutes out.")
    folder = runner.folder("accuracy")
    results.drop(columns="cache", errors="ignore").to_csv(
        folder / "trials.csv", index=False
    )
    text = report(results)
    (folder / "accuracy.md").write_text(text, encoding="utf-8")
    click.echo(text)


if __name__ == "__main__":
    main()
