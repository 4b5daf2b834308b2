"""The command ``predict``."""

import sys
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ensemble import Weighing, load_ensemble
from ensemble.interface import (
    expected_columns,
    read_long_votes,
    read_manifest,
    read_new_data,
    score_labels,
)
from irt_cli.errors import is_refusal
from irt_cli.options import check_distinct, table_options
from irt_cli.output import (
    Output,
    counted,
    print_data_as_utf8,
    reading_notes,
    records,
)
from irt_cli.scores import MOST_CLASSES_SHOWN, show_recall
from irt_models.io import check_table_path, write_csv, write_table


def run_predict(
    folder: Path, path: Path, output: Output, options: dict[str, Any]
) -> int:
    """Write each row's predicted class, and the probability of every class."""
    out = options["out"]
    if out is not None:
        check_distinct(path, out)
        check_table_path(out, force=options["force"])
    manifest = read_manifest(folder)
    estimator = load_ensemble(folder, trust=options["trust"] or options["trust_class"])
    if manifest.get("columns") is None:
        raise ValueError(
            f"The ensemble in '{folder}' was trained on an array, so no columns can be "
            "matched by name; predict from Python, or train it on a DataFrame."
        )
    is_vote = isinstance(estimator, Weighing)
    classes = estimator.classes if is_vote else estimator.classes_
    classes = [] if classes is None else classes.tolist()
    schema = None if is_vote else estimator.schema_
    columns = expected_columns(manifest["columns"], schema, classes if is_vote else [])
    with reading_notes() as notes:
        target, reading = manifest.get("target"), table_options(options)
        samples = read_long_votes(path, reading, target) if is_vote else None
        samples = samples or read_new_data(
            path,
            columns,
            reading,
            options["keep"],
            target,
            classes=classes,
            identifiers=manifest.get("identifiers", ()),
        )
    if is_vote:
        predicted, shares = _vote(estimator, samples.features)
    else:
        probabilities = _probabilities(estimator, samples.features)
        predicted = estimator.classes_[probabilities.argmax(axis=1)]
        shares = pd.DataFrame(probabilities, columns=estimator.classes_)
    table = shares.add_prefix("probability_")
    table.insert(0, "prediction", predicted)
    if samples.identifiers.size:
        copied = samples.identifiers.rename(
            columns={name: f"input_{name}" for name in table}
        )
        table = pd.concat([copied, table], axis=1)

    summary: dict[str, Any] = {"rows": len(table), "notes": notes}
    recall = None
    if samples.labels.notna().any():
        scores, recall = score_labels(samples.labels, predicted, list(shares))
        summary |= scores | {"recall": records(recall)}
    if out is not None:
        write_table(table, out, force=options["force"])
        _show(summary, recall, predicted, path, out, output)
        output.document({**summary, "files": {"out": str(out)}})
    elif output.as_json:
        output.document({**summary, "predictions": table.to_dict("records")})
    else:
        print_data_as_utf8()
        write_csv(table, sys.stdout)
    return 0


def _vote(weighing: Weighing, votes: pd.DataFrame) -> tuple[np.ndarray, pd.DataFrame]:
    """The winners, and the probabilities unless every row has answers of its own."""
    if weighing.classes is None:
        predicted = weighing.predict(votes).to_numpy()
        return predicted, pd.DataFrame(index=range(len(predicted)))
    shares = weighing.predict_proba(votes).reset_index(drop=True)
    winners = shares.columns.to_numpy(dtype=object)[shares.to_numpy().argmax(axis=1)]
    return np.where(shares.iloc[:, 0].isna(), np.array(None), winners), shares


def _probabilities(estimator: Any, X: pd.DataFrame) -> np.ndarray:
    if not hasattr(estimator, "feature_names_in_"):  # they were not strings
        X = X.rename(columns=int) if X.columns.str.isdecimal().all() else X.to_numpy()
    try:
        return estimator.predict_proba(X)
    except ValueError as error:
        if is_refusal(error) or isinstance(estimator.pool, str):
            raise
        # The user's own members check the rows themselves.
        raise ValueError(f"A member cannot take these rows: {error}") from error


def _show(
    summary: dict[str, Any],
    recall: pd.DataFrame | None,
    predicted: np.ndarray,
    path: Path,
    out: Path,
    output: Output,
) -> None:
    output.say(f"Read {counted(summary['rows'], 'row')} from {path}.")
    output.notes(summary["notes"])
    counts = pd.Series(predicted, name="class").value_counts().to_frame("rows")
    counts["share"] = counts["rows"] / len(predicted)
    patterns = {"class": "", "rows": ",d", "share": ".1%"}
    output.table("Predictions", counts, patterns, MOST_CLASSES_SHOWN)
    if recall is not None:
        show_recall(recall, "recall", output)
        baseline = summary["baseline"]
        output.say()
        output.say(
            f"They match the label in {summary['accuracy']:.1%} of the "
            f"{counted(summary['labelled_rows'], 'labelled row')}; always "
            f"{baseline['class']!r} would in {baseline['accuracy']:.1%}. Balanced "
            f"accuracy is {summary['balanced_accuracy']:.1%}."
        )
    output.say()
    output.say(f"Wrote {out}.")
