"""How well the item table finds flipped labels, beside the plain error rate.

Run ``python -m benchmarks.measurement.labels --data FOLDER``.
"""

import click
import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score, roc_auc_score

import irt_models
from benchmarks.datasets import Dataset
from benchmarks.papers.study import Findings, paper_datasets, publish
from benchmarks.runner import Row, Runner, runner_options
from diagnostics import item_table
from ensemble import response_matrix

DATASETS = (
    "australian",
    "balance_scale",
    "ecoli",
    "glass",
    "ionosphere",
    "iris",
    "vehicle",
    "wine",
)
FLIPPED_SHARE = 0.05


def flip(y: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Move 5% of the labels, each to another class chosen uniformly."""
    classes, codes = np.unique(y, return_inverse=True)
    chosen = rng.choice(len(y), round(FLIPPED_SHARE * len(y)), replace=False)
    codes[chosen] += rng.integers(1, len(classes), len(chosen))
    return classes[codes % len(classes)]


def precision_of_top(suspicion: np.ndarray, flipped: np.ndarray, k: int) -> float:
    """The share flipped among the k most suspect samples; ties count in proportion."""
    if k == 0:
        return np.nan
    cut = np.sort(suspicion)[-k]
    above = suspicion > cut
    from_ties = (k - above.sum()) * flipped[suspicion == cut].mean()
    return (flipped[above].sum() + from_ties) / k


def trial(dataset: Dataset, repetition: int, members: int | None) -> list[Row]:
    noisy = flip(dataset.y, np.random.default_rng(repetition))
    flipped = noisy != dataset.y
    responses = response_matrix(
        "mixed", dataset.X, noisy, n_estimators=members, random_state=repetition
    )
    result = irt_models.fit(
        responses, converge_on=["ability"], seed=repetition, n_jobs=1, progress=False
    )
    items = item_table(result, check_fit=False)
    error_rate = 1 - items["score"].to_numpy()
    rankings = {
        "error rate": error_rate,
        "difficulty": items["difficulty"],
        # A sample that all or none get right has no correlation.
        "rest correlation": -items["rest_correlation"].fillna(0),
    }
    row = {"converged": result.attrs["convergence"] == "passed"}
    for name, suspicion in rankings.items():
        row[f"precision: {name}"] = average_precision_score(flipped, suspicion)
        row[f"auc: {name}"] = roc_auc_score(flipped, suspicion)
    for flag in ("reversed", "all-wrong", "reversed|all-wrong"):
        raised = items["flag"].str.contains(flag).to_numpy()
        name, count = flag.replace("|", " or "), int(raised.sum())
        row[f"flagged: {name}"] = count
        row[f"found: {name}"] = flipped[raised].sum()
        row[f"by error rate: {name}"] = np.nan_to_num(
            count * precision_of_top(error_rate, flipped, count)
        )
    return [{**row, "flipped": flipped.sum()}]


def _columns(table: pd.DataFrame, kind: str) -> pd.DataFrame:
    chosen = table.filter(regex=f"^{kind}: ")
    return chosen.rename(columns=lambda name: name.removeprefix(f"{kind}: "))


@click.command()
@runner_options
def main(runner: Runner) -> None:
    """Flip 5% of the labels and look for them."""
    repetitions, members = (1, 3) if runner.quick else (5, None)
    datasets = paper_datasets(runner, DATASETS)
    trials = [
        {"dataset": dataset, "repetition": repetition, "members": members}
        for repetition in range(repetitions)
        for dataset in datasets
    ]
    table = runner.run("items_labels", trial, trials)
    if table.empty:
        return
    sections: dict[str, pd.DataFrame | str] = {
        "Trials": f"{len(table)} trials with {table['flipped'].sum()} flipped labels; "
        f"the abilities converged in {table['converged'].sum()}."
    }
    for kind, heading in (
        ("precision", "Average precision"),
        ("auc", "Area under the ROC curve"),
    ):
        means = _columns(table, kind).groupby(table["dataset"]).mean()
        sections[heading] = pd.concat([means, means.mean().to_frame("mean").T])
    flagged, found, rival = (
        _columns(table, kind).sum() for kind in ("flagged", "found", "by error rate")
    )
    sections["Flags, over all trials"] = pd.DataFrame(
        {
            "flagged": flagged,
            "precision": found / flagged,
            "recall": found / table["flipped"].sum(),
            "precision of as many by error rate": rival / flagged,
        }
    )
    publish(runner, "items_labels", Findings(sections))


if __name__ == "__main__":
    main()
