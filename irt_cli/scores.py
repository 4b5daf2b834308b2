"""Show how the ensembles did on held-out rows."""

from typing import Any

import numpy as np
import pandas as pd

from ensemble.interface import Scores
from irt_cli.output import Output, counted, records

MOST_CLASSES_SHOWN = 30


def summary_of(scores: Scores | None) -> dict[str, Any]:
    """The scores for JSON."""
    if scores is None:
        return dict.fromkeys(("accuracy", "baseline", "recall", "repeated", "scoring"))
    *ensembles, baseline = records(scores.accuracy)
    shown = ("accuracy", "balanced_accuracy", "score")
    figures = {name: baseline[name] for name in shown if name in baseline}
    return {
        "accuracy": ensembles,
        "baseline": {"class": scores.commonest, **figures},
        "recall": records(scores.recall),
        "repeated": scores.repeated,
        "scoring": scores.scoring,
    }


def show_scores(scores: Scores, saved: str, output: Output) -> None:
    """Print the scores, and what they mean for the ensemble named `saved`."""
    accuracy, n_rows = scores.accuracy, int(scores.recall["rows"].sum())
    always = f"always {str(scores.commonest)!r}"
    shown = accuracy.rename({accuracy.index[-1]: always}).replace(
        {"members": {0: np.nan}}
    )
    own = f"{scores.scoring} "  # the space tells it from a column of the same name
    shown = shown.rename(columns={"score": own})
    patterns = {"ensemble": "", "members": ".0f"}
    patterns |= dict.fromkeys(("accuracy", "lower", "balanced_accuracy"), ".1%")
    title = f"Accuracy on the {counted(n_rows, 'held-out row')}"
    output.table(title, shown, patterns | {own: ".3f"}, len(shown))
    output.say("Balanced accuracy is the mean of the classes' recall.")
    if not scores.scoring and accuracy["lower"][saved] <= accuracy["accuracy"].iloc[-1]:
        output.say(
            f"The saved ensemble is not clearly more accurate than {always}.", "yellow"
        )
    if n_repeated := scores.repeated["rows"]:
        rest = scores.repeated["accuracy_of_the_rest"][saved]
        output.say(
            f"Held-out rows with the features of a training row: {n_repeated:,}. "
            + (
                f"On the others the saved ensemble gets {rest:.1%}."
                if n_repeated < n_rows
                else "That is all of them, so nothing shows how it does on other rows."
            )
        )
    show_recall(scores.recall, saved, output)


def show_recall(recall: pd.DataFrame, worst_by: str, output: Output) -> None:
    """Print each class's recall; of very many classes, the lowest."""
    title = "Recall of each class"
    if len(recall) > MOST_CLASSES_SHOWN:
        title, recall = f"{title}, lowest first", recall.sort_values(worst_by)
    patterns = {"class": "", "rows": ",d"} | dict.fromkeys(recall.columns[1:], ".1%")
    output.table(title, recall.rename_axis("class"), patterns, MOST_CLASSES_SHOWN)
