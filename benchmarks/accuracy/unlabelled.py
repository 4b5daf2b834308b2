"""How well are crowds and pools of models weighed with no labels, or a few?

pip install crowd-kit
python -m benchmarks.accuracy.unlabelled --data ../shared/data --jobs 1
"""

import time
import warnings
from collections.abc import Iterator
from pathlib import Path

import click
import numpy as np
import pandas as pd

from benchmarks.accuracy.real_work import read_folder
from benchmarks.accuracy.trials import Row
from benchmarks.datasets import Dataset
from benchmarks.runner import Runner, runner_options
from benchmarks.summaries import markdown, with_error
from ensemble import IRTEnsembleClassifier, weigh_predictions
from ensemble.weighting.learning import weigh
from ensemble.weighting.predictions import grade_predictions

STUDY, OURS = "unlabelled", "latent label"
# Fixed before any result was seen: alternate sets in alphabetical order. The search for
# copies was redesigned with them in view; docs/results/unlabelled.md has the blind run.
HELD_BACK = frozenset({"bird", "music", "zencrowd", "glue_sst2", "mmlu_pro"})
POOLS = frozenset({"drift", "glue_sst2", "llmjudge", "mmlu_pro"})
POOL_ROWS = 2_000
# A voter with fewer votes on items of known class has no true accuracy to rank.
FEWEST_RANKED = 20
# The majority's shares get whichever of these made-up votes suits each set best.
SMOOTHINGS = (0.1, 0.5, 1.0)


def read_sets(runner: Runner) -> list[Dataset]:
    """Long tables whose items and labels count from 0; -1 is an unknown class."""
    found = []
    for pool in read_folder(runner, "votes"):
        rows = np.random.default_rng(0).permutation(len(pool.y))[:POOL_ROWS]
        table = pool.X.iloc[rows].reset_index(drop=True).reset_index(names="item")
        votes = table.melt("item", var_name="voter", value_name="label").dropna()
        found.append(_coded(pool.name, votes, pd.Series(pool.y[rows])))
    for path in sorted(Path(runner.data, "crowds").glob("*.truth.csv*")):
        if (name := path.name.partition(".")[0]) in (runner.only or [name]):
            votes = pd.read_csv(path.with_name(path.name.replace(".truth", "")))
            found.append(_coded(name, votes, pd.read_csv(path, index_col=0)["truth"]))
    return found


def _coded(name: str, votes: pd.DataFrame, truth: pd.Series) -> Dataset:
    classes = pd.Index(np.unique([*votes["label"], *truth]))
    item, items = pd.factorize(votes["item"])
    votes = votes.assign(item=item, label=classes.get_indexer(votes["label"]))
    return Dataset(name, votes, classes.get_indexer(truth.reindex(items)))


def scores(shares: pd.DataFrame, y: np.ndarray) -> dict[str, float]:
    """Accuracy, with ties sharing the credit, and log loss, where `y` is known."""
    rows, classes = np.flatnonzero(y >= 0), range(max(y.max(), *shares) + 1)
    p = shares.reindex(index=rows, columns=classes).fillna(0).to_numpy(float) + 1e-15
    p /= p.sum(axis=1, keepdims=True)
    top, own = p >= p.max(axis=1, keepdims=True) - 1e-12, (range(len(p)), y[rows])
    right = top[own] / top.sum(axis=1)
    return {"accuracy": 100 * right.mean(), "log loss": -np.log(p[own]).mean()}


def true_accuracy(dataset: Dataset) -> pd.Series:
    votes = dataset.X.assign(truth=dataset.y[dataset.X["item"]]).query("truth >= 0")
    right = (votes["label"] == votes["truth"]).groupby(votes["voter"])
    return right.mean()[right.size() >= FEWEST_RANKED]


def judged(dataset: Dataset, accuracy: pd.DataFrame) -> dict[str, float]:
    """How estimates of the voters' accuracy compare with the truth."""
    true = true_accuracy(dataset)
    found = accuracy.reindex(true.index, columns=["accuracy", "lower", "upper"])
    covered = true.between(found["lower"], found["upper"])
    return {
        "rank correlation": found["accuracy"].corr(true, method="spearman"),
        "error": 100 * (found["accuracy"] - true).abs().mean(),
        "width": 100 * (found["upper"] - found["lower"]).mean(),
        "covered": np.nan if found["lower"].hasnans else 100 * covered.mean(),
    }


def agreement(dataset: Dataset, shares: pd.DataFrame) -> pd.DataFrame:
    """Each voter's mean share of the class that they name."""
    votes = dataset.X
    shares = shares.div(shares.sum(axis=1), axis=0).sort_index().sort_index(axis=1)
    own = shares.to_numpy()[votes["item"], shares.columns.get_indexer(votes["label"])]
    return votes.assign(accuracy=own).groupby("voter")[["accuracy"]].mean()


def rival_trial(dataset: Dataset) -> Iterator[Row]:
    from crowdkit.aggregation import MACE, DawidSkene

    tally = dataset.X.groupby(["item", "label"]).size().unstack(fill_value=0)
    smoothed = [scores(tally + extra, dataset.y) for extra in SMOOTHINGS]
    winners = tally.eq(tally.max(axis=1), axis=0).astype(float)
    yield {
        "method": "majority",
        **min(smoothed, key=lambda found: found["log loss"]),
        **judged(dataset, agreement(dataset, winners)),
    }
    votes = dataset.X.rename(columns={"item": "task", "voter": "worker"})
    # Given a number for a seed, MACE would make the same start every time.
    mace = MACE(n_restarts=3, random_state=np.random.RandomState(0))
    for name, rival in (("Dawid-Skene", DawidSkene(100)), ("MACE", mace)):
        shares = rival.fit_predict_proba(votes)
        found = scores(shares, dataset.y) | judged(dataset, agreement(dataset, shares))
        yield {"method": name, **found}


def own_trial(dataset: Dataset) -> Iterator[Row]:
    weighing = weigh_predictions(dataset.X, seed=0)
    found = scores(weighing.predict_proba(dataset.X), dataset.y)
    yield {"method": OURS, **found, **judged(dataset, weighing.accuracy)}


def split_labels(
    dataset: Dataset, labelled: int, split: int
) -> tuple[pd.Series, np.ndarray]:
    """The labels that are given, and those of the other items."""
    y = dataset.y.copy()
    rows = np.random.default_rng(split).permutation(np.flatnonzero(y >= 0))[:labelled]
    given, y[rows] = pd.Series(y[rows], rows), -1
    return given, y


def few_labels_trial(dataset: Dataset, labelled: int, split: int) -> Iterator[Row]:
    votes, (given, y) = dataset.X, split_labels(dataset, labelled, split)
    both, none = (weigh_predictions(votes, known, seed=0) for known in (given, None))
    yield {
        "both": scores(both.predict_proba(votes), y)["accuracy"],
        "no labels": scores(none.predict_proba(votes), y)["accuracy"],
        **judged(dataset, both.accuracy),
    }


def labels_alone_trial(dataset: Dataset, labelled: int, split: int) -> Iterator[Row]:
    """Posterior-mean weights, without the refusal of voters who share no item."""
    votes, (given, y) = dataset.X, split_labels(dataset, labelled, split)
    wide = votes.pivot_table("label", "item", "voter", "last").loc[given.index]
    settings = IRTEnsembleClassifier(voting="hard")._settings()
    with warnings.catch_warnings(action="ignore"):
        alone = weigh(grade_predictions(wide, given), settings, split)
        yield {"labels alone": scores(alone.predict_proba(votes), y)["accuracy"]}


def copies_trial(dataset: Dataset, split: int) -> Iterator[Row]:
    """The points lost when one of seven random voters gets five copies.

    Last, the voter is replaced by a sixth, as when a model is sampled six times.
    """
    rng = np.random.default_rng(split)
    wide = dataset.X.pivot(index="item", columns="voter", values="label")
    seven = wide.iloc[:, rng.permutation(wide.shape[1])[:7]].dropna(how="all")
    y = np.where(wide.index.isin(seven.index), dataset.y, -1)

    def accuracy(table: pd.DataFrame) -> np.ndarray:
        ours = weigh_predictions(table, seed=0).predict_proba(table)
        tally = pd.DataFrame({k: table.eq(k).sum(axis=1) for k in ours})
        return np.array([scores(p, y)["accuracy"] for p in (ours, tally)])

    before, first = accuracy(seven), seven.iloc[:, 0]
    for changed, replaced in ((0, False), (10, False), (10, True)):
        copies = {
            f"copy {k}": first.mask(
                rng.random(len(first)) < changed / 100, rng.permutation(first)
            )
            for k in range(5 + replaced)
        }
        ours, majority = before - accuracy(
            seven.iloc[:, int(replaced) :].assign(**copies)
        )
        kind = "six runs" if replaced else "near" if changed else "exact"
        yield {"copies": kind, OURS: ours, "majority": majority}


def time_trial(n_votes: int) -> Iterator[Row]:
    """A crowd with four classes, ten votes an item and a hundred a voter."""
    rng = np.random.default_rng(0)
    item, voter = np.arange(n_votes) // 10, rng.integers(n_votes // 100, size=n_votes)
    wrong = rng.random(n_votes) > rng.uniform(0.4, 0.9, n_votes // 100)[voter]
    label = (item + wrong * rng.integers(1, 4, n_votes)) % 4
    votes = pd.DataFrame({"item": item, "voter": voter, "label": label})
    start = time.process_time()
    weigh_predictions(votes, seed=0)
    yield {"CPU s": time.process_time() - start}


def grouped(rows: pd.DataFrame) -> pd.DataFrame:
    """The rows under their set, under their kind and half, and under their kind."""
    kind = np.where(rows["dataset"].isin(POOLS), "Pools, ", "Crowds, ").astype(object)
    half = np.where(rows["dataset"].isin(HELD_BACK), "held back", "development")
    names = kind + half.astype(object), kind + "all", rows["dataset"]
    return pd.concat([rows.assign(sets=name) for name in names])


def few_labels_table(rows: pd.DataFrame) -> pd.DataFrame:
    """Means, and paired leads whose errors cover the choice of labelled items."""
    splits = (
        grouped(rows).groupby(["sets", "labelled", "split"]).mean(numeric_only=True)
    )
    table = splits.groupby(["sets", "labelled"]).mean()
    for other in ("no labels", "labels alone"):
        lead = (splits["both"] - splits[other]).groupby(["sets", "labelled"])
        table[f"lead over {other}"] = lead.agg(
            lambda d: with_error(d.mean(), d.sem(), 1, sign=True)
        )
    return table


@click.command(help=__doc__)
@runner_options
@click.option("--splits", type=click.IntRange(min=1), default=5, show_default=True)
def main(runner: Runner, splits: int) -> None:
    sets = [{"dataset": dataset} for dataset in read_sets(runner)]
    each = [
        s | {"split": k} for s in sets for k in range(1 if runner.quick else splits)
    ]
    full = [trial for trial in each if trial["dataset"].name in {*POOLS, "bird"}]
    sizes = [{"n_votes": n} for n in ([10_000] if runner.quick else [10**5, 10**6])]
    few = [trial | {"labelled": n} for trial in each for n in (20, 50)]

    rows = pd.concat([runner.run(STUDY, f, sets) for f in (rival_trial, own_trial)])
    means = grouped(rows).groupby(["sets", "method"]).mean(numeric_only=True)
    lost = runner.run(STUDY, copies_trial, full).drop(columns="split")
    helped = runner.run(STUDY, labels_alone_trial, few).merge(
        runner.run(STUDY, few_labels_trial, few)
    )
    tables = {
        "No labels": means,
        "A few labels": few_labels_table(helped),
        "Points lost to five copies": lost.groupby(["dataset", "copies"])
        .mean()
        .join(lost.groupby(["dataset", "copies"])[OURS].max().rename("at most")),
        "Time": runner.run(STUDY, time_trial, sizes).set_index("n_votes"),
    }
    text = "# Votes without labels\n\nWritten by `python -m benchmarks.accuracy."
    text += "unlabelled`; docs/results/unlabelled.md has the method.\n"
    text += "".join(f"\n## {k}\n\n{markdown(table)}\n" for k, table in tables.items())
    (runner.folder(STUDY) / "unlabelled.md").write_text(text, encoding="utf-8")
    click.echo(text)


if __name__ == "__main__":
    main()
