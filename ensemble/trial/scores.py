"""Score predictions so that a rare class or a repeated row cannot flatter them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ensemble.data.columns import find_values, rows_of
from ensemble.votes.metric import wilson_interval
from irt_models.exceptions import DataWarning, warn
from irt_models.io import listing


@dataclass(frozen=True, eq=False)
class Scores:
    """How each ensemble, and last the commonest class, did on the held-out rows.

    ``accuracy`` has a row for each, with a 90% Wilson interval. ``recall`` has a row
    for each class. ``repeated`` counts the rows whose features equal a training row's,
    and gives each ensemble's accuracy on the others. If there is a ``scoring``,
    ``accuracy`` has its value too, as ``score``.
    """

    accuracy: pd.DataFrame
    recall: pd.DataFrame
    commonest: Any
    repeated: dict[str, Any]
    scoring: str | None = None


def _recall(right: pd.DataFrame, truth: np.ndarray) -> pd.DataFrame:
    by_class = right.groupby(truth)
    recall = pd.concat([by_class.size().rename("rows"), by_class.mean()], axis=1)
    return recall.rename_axis("class")


def score_predictions(
    predicted: Mapping[str, np.ndarray],
    sizes: list[int],
    labels: pd.Series,
    held_out: np.ndarray,
    copies: np.ndarray,
    repeated: np.ndarray,
) -> Scores:
    """Score the ensembles, of `sizes` members, on the `held_out` rows of `labels`."""
    truth, commonest = labels[held_out].to_numpy(), labels[~held_out].mode().iloc[0]
    right = pd.DataFrame({name: guess == truth for name, guess in predicted.items()})
    on_new_rows = right[~repeated].mean().to_dict()
    with_baseline = right.assign(**{"commonest class": truth == commonest})
    recall = _recall(with_baseline, truth)
    accuracy = pd.DataFrame({"members": [*sizes, 0], "accuracy": with_baseline.mean()})
    # Copies are one piece of evidence: Kish's effective number of rows.
    n_rows = len(truth) ** 2 / (np.bincount(copies[held_out]) ** 2).sum()
    accuracy["lower"], accuracy["upper"] = wilson_interval(accuracy["accuracy"], n_rows)
    accuracy["balanced_accuracy"] = recall.mean()
    # A class may be too small to have a held-out row.
    recall = recall.iloc[:, :-1].reindex(np.unique(labels))
    return Scores(
        accuracy.rename_axis("ensemble"),
        recall.assign(rows=recall["rows"].fillna(0).astype(int)),
        commonest,
        {"rows": int(repeated.sum()), "accuracy_of_the_rest": on_new_rows},
    )


def score_labels(
    labels: pd.Series, predicted: np.ndarray, classes: list[Any]
) -> tuple[dict[str, Any], pd.DataFrame]:
    """The figures and each class's recall, for the rows of a file that have a label."""
    known, possible = (
        labels.notna().to_numpy(),
        classes or pd.unique(predicted).tolist(),
    )
    codes, written = pd.factorize(labels[known])
    places = find_values(written, possible)
    truth = np.where(places < 0, written, np.array([*map(str, possible)])[places])[
        codes
    ]
    if classes and (places < 0).any():
        warn(
            f"The ensemble never predicts {listing(written[places < 0])}, the label in "
            f"{rows_of((places[codes] < 0).sum(), len(codes))}.",
            DataWarning,
        )
    guesses = np.array([*map(str, predicted[known].tolist())])
    right = pd.DataFrame({"recall": truth == guesses})
    recall = _recall(right, truth)
    rows = recall["rows"]
    return {
        "labelled_rows": len(right),
        "accuracy": right["recall"].mean(),
        "balanced_accuracy": recall["recall"].mean(),
        "baseline": {"class": rows.idxmax(), "accuracy": rows.max() / len(right)},
    }, recall
