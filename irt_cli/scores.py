"""Show how the ensembles did on held-out rows."""

from typing import Any

import pandas as pd

from ensemble.interface import Scores
from irt_cli.output import Output, counted, formatted, intervals, records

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
    own = (
        {scores.scoring: formatted(accuracy["score"], ".3f")} if scores.scoring else {}
    )
    output.table(
        f"Accuracy on the {counted(n_rows, 'held-out row')}",
        {
            "ensemble": [*accuracy.index[:-1], always],
            "members": [*formatted(accuracy["members"][:-1], "d"), "-"],
            "accuracy": formatted(accuracy["accuracy"], ".1%"),
            "90% interval": intervals(accuracy["lower"], accuracy["upper"], ".1%"),
            "balanced": formatted(accuracy["balanced_accuracy"], ".1%"),
            **own,
        },
    )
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
        title = f"Recall: the lowest {MOST_CLASSES_SHOWN} of {len(recall):,} classes"
        recall = recall.nsmallest(MOST_CLASSES_SHOWN, worst_by)
    columns = {
        "class": [str(label) for label in recall.index],
        "rows": formatted(recall["rows"], ",d"),
    }
    for name in recall.columns[1:]:
        columns[name] = [share or "-" for share in formatted(recall[name], ".1%")]
    output.table(title, columns)
