"""The command ``predict``."""

from __future__ import annotations

import sys
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import sklearn
from sklearn.exceptions import InconsistentVersionWarning

from ensemble.cli.data import Samples, read_new_data
from ensemble.cli.options import check_distinct, table_options
from ensemble.cli.output import Output, complain, counted, formatted, reading_notes
from ensemble.storage.folder import Ensemble, load_ensemble, read_manifest
from irt_models.io.output import check_table_path, write_csv, write_table


def run_predict(
    folder: Path, path: Path, output: Output, options: dict[str, Any]
) -> int:
    """Write each row's predicted class, and the probability of every class."""
    out = options["out"]
    if out is not None:
        check_distinct(path, out)
        check_table_path(out, force=options["force"])
    manifest = read_manifest(folder)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", InconsistentVersionWarning)
        warnings.filterwarnings(
            "ignore", "The ensemble cannot predict"
        )  # it will raise
        estimator = load_ensemble(folder, trust=options["trust"])
    if manifest.get("columns") is None:
        raise ValueError(
            f"The ensemble in '{folder}' was trained on an array, so no columns can be "
            "matched by name; predict from Python, or train it on a DataFrame."
        )
    with reading_notes() as notes:
        samples = read_new_data(
            path,
            manifest["columns"],
            table_options(options),
            options["keep"],
            manifest.get("target"),
        )
    probabilities = _probabilities(
        estimator, samples, manifest["versions"]["scikit-learn"]
    )
    predicted = estimator.classes_[probabilities.argmax(axis=1)]
    shares = [f"probability_{label}" for label in estimator.classes_]
    table = pd.DataFrame(probabilities, columns=shares)
    table.insert(0, "prediction", predicted)
    if samples.identifiers is not None and samples.identifiers.size:
        copied = samples.identifiers.rename(
            columns={name: f"input_{name}" for name in table}
        )
        table = pd.concat([copied, table], axis=1)

    summary: dict[str, Any] = {"rows": len(table), "notes": notes}
    if (
        samples.labels is not None
        and (known := samples.labels.notna().to_numpy()).any()
    ):
        right = samples.labels.to_numpy()[known] == predicted[known].astype(str)
        summary |= {"labelled_rows": len(right), "accuracy": right.mean()}
    if out is not None:
        write_table(table, out, force=options["force"])
        _show(summary, predicted, path, out, output)
        output.document({**summary, "files": {"out": str(out)}})
    elif output.as_json:
        output.document({**summary, "predictions": table.to_dict("records")})
    else:
        write_csv(table, sys.stdout)
    return 0


def _probabilities(
    estimator: Ensemble, samples: Samples, trained_with: str
) -> np.ndarray:
    features = samples.features
    X = features if hasattr(estimator, "feature_names_in_") else features.to_numpy()
    is_loaded = isinstance(estimator.estimators_, list)  # or predicting says why not
    if trained_with == sklearn.__version__ or not is_loaded:
        return estimator.predict_proba(X)
    versions = (
        f"trained with scikit-learn {trained_with}, and this is {sklearn.__version__}"
    )
    try:
        probabilities = estimator.predict_proba(X)
    except Exception as error:  # an attribute that this version expects, say
        raise ValueError(
            f"The members were {versions}, under which they fail ({error}); install "
            "that version, or train again."
        ) from error
    complain("warning", f"The members were {versions}; predictions may differ.")
    return probabilities


def _show(
    summary: dict[str, Any],
    predicted: np.ndarray,
    path: Path,
    out: Path,
    output: Output,
) -> None:
    output.say(f"Read {counted(summary['rows'], 'row')} from {path}.")
    for note in summary["notes"]:
        output.say(f"  {note}")
    counts = pd.Series(predicted).value_counts()
    output.table(
        "Predictions",
        {
            "class": [str(label) for label in counts.index],
            "rows": formatted(counts, ",d"),
            "share": formatted(counts / counts.sum(), ".1%"),
        },
    )
    output.say()
    if "accuracy" in summary:
        output.say(
            f"They match the label in {summary['accuracy']:.1%} of the "
            f"{counted(summary['labelled_rows'], 'labelled row')}."
        )
    output.say(f"Wrote {out}.")
