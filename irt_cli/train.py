"""The commands ``train`` and ``demo``."""

import math
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

import pandas as pd
from sklearn.datasets import load_breast_cancer

import diagnostics
from ensemble import IRTEnsembleClassifier
from ensemble.interface import (
    EXAMPLE_ROWS,
    REPORT,
    SUMMARY,
    TITLES,
    WEIGHTS,
    Samples,
    Trial,
    check_ensemble_path,
    ensemble_folder,
    find_copies,
    held_out_rows,
    read_training_data,
    run_trial,
    write_ensemble,
)
from irt_cli.options import given, table_options, weighing_options
from irt_cli.output import Output, as_json, counted, exit_status, reading_notes, records
from irt_cli.scores import show_scores, summary_of
from irt_models.io import write_table

TEST_SIZE = 0.25
N_SHOWN = 8
KINDS = {"f": "number", "M": "date"}


def run_train(path: Path, output: Output, options: dict[str, Any]) -> int:
    """Do the main job on the user's table."""
    check_ensemble_path(options["out"], force=options["force"])
    if not 0 <= (share := options["test_size"] or 0) < 1:
        raise ValueError(f"--test-size is {share}; give a share from 0 to below 1.")
    if options["groups"] and options["responses"] == "oob":
        raise ValueError("--responses oob cannot keep --groups together; use cv.")
    if options["groups"] and options["groups"] == options["sample_weight"]:
        raise ValueError(
            f"Column {options['groups']!r} cannot be both --groups and --sample-weight."
        )
    template = _estimator(options)
    with reading_notes() as notes:
        samples = read_training_data(
            path,
            options["target"],
            table_options(options),
            options["text"],
            options["feature"],
            options["sample_weight"],
            options["groups"],
        )
    return _main_job(samples, str(path), notes, template, output, options)


def run_demo(output: Output, options: dict[str, Any]) -> int:
    """Do the main job on the Wisconsin diagnostic breast cancer data."""
    options["seed"] = options["seed"] or 0
    if options["out"] is None:
        options["out"] = Path(tempfile.mkdtemp(prefix="irt-ensemble-demo-"))
    check_ensemble_path(options["out"], force=options["force"])
    data = load_breast_cancer(as_frame=True)
    labels = pd.Series(data.target_names[data.target], name="diagnosis")
    notes = ["The data are by Wolberg, Street and Mangasarian (1995)."]
    source = "scikit-learn's breast cancer data"
    samples = Samples(data.data, labels)
    return _main_job(
        samples, source, notes, _estimator(options), output, options, is_demo=True
    )


def _estimator(options: dict[str, Any]) -> IRTEnsembleClassifier:
    """The unfitted estimator, whose settings are checked before the data are read."""
    seed, settings = weighing_options(options)
    pool = given(options, "pool", "n_estimators", "responses", "cv", "voting")
    estimator = IRTEnsembleClassifier(**pool, **settings, random_state=seed)
    estimator._settings()
    return estimator


def _main_job(
    samples: Samples,
    source: str,
    notes: list[str],
    template: IRTEnsembleClassifier,
    output: Output,
    options: dict[str, Any],
    *,
    is_demo: bool = False,
) -> int:
    X, y = samples.features, samples.labels
    out, seed = options["out"], template.random_state
    kept = options.get("save") or "pruned"
    test_size = given(options, "test_size").get("test_size", TEST_SIZE)
    groups = samples.groups
    copies = find_copies(X) if groups is None else groups.to_numpy()
    n_units = copies.max() + 1
    held_out = held_out_rows(y, test_size, seed, copies)
    data = {
        "rows": len(X),
        "held_out_rows": held_out.sum(),
        "copied_rows": len(X) - n_units if groups is None else 0,
        "groups": None if groups is None else {"column": groups.name, "count": n_units},
        "identifiers": list(samples.identifiers),
        "columns": {name: KINDS.get(t.kind, "text") for name, t in X.dtypes.items()},
        "share_missing": X.isna().to_numpy().mean(),
        "target": y.name,
        "classes": y.value_counts().to_dict(),
        "notes": notes,
    }
    _show_data(data, source, seed, output)

    trial = run_trial(template, samples, held_out, copies, output.working)
    fits = {"weighted": trial.weighted, "pruned": trial.pruned}
    checks = {name: estimator.convergence_ for name, estimator in fits.items()}
    weights = trial.weights()
    summary = {
        "data": data,
        "seed": seed,
        "convergence": checks["weighted"].to_dict(),
        "pruned_convergence": checks["pruned"].to_dict(),
        "temperature": trial.weighted.temperature_,
        "weights": records(weights),
        **summary_of(trial.scores),
        "saved": kept,
    }
    page = None if options.get("no_report") else out / REPORT
    with (
        output.working("Saving, and writing the report" if page else "Saving"),
        ensemble_folder(out, force=options["force"]) as folder,
    ):
        write_results(fits[kept], summary, folder)
        if page:
            _write_report(trial, weights, Path(source).name, kept, folder / page.name)
        if is_demo:  # rows on which to try `predict`
            write_table(X.join(y)[held_out], folder / EXAMPLE_ROWS)

    output.say()
    output.verdict(checks["weighted"])
    if checks["pruned"].status != checks["weighted"].status:
        output.say("After pruning:")
        output.verdict(checks["pruned"])
    shown = dict.fromkeys(("weight", "lower", "pruned_weight"), ".3f")
    output.table("Vote weights", weights, {"member": "", **shown}, N_SHOWN)
    if math.isinf(trial.weighted.temperature_):
        output.say("The weights are equal: no unequal ones did better in validation.")
    if trial.scores is not None:
        show_scores(trial.scores, TITLES[kept], output)
    size = counted(len(fits[kept].estimators_), "member")
    rows = out / EXAMPLE_ROWS if is_demo else "NEW_ROWS.csv"
    output.say()
    output.say(f"Saved the {kept} ensemble ({size}) in {out}")
    output.say(f"Open {page} in a browser, or predict:" if page else "To predict:")
    output.suggest("predict", out, rows, "--out", "predictions.csv")
    output.document(
        {**summary, "files": {"out": str(out), "report": page and str(page)}}
    )
    return max(exit_status(fits[name].result_, checks[name]) for name in fits)


def write_results(ensemble: Any, summary: dict[str, Any], folder: Path) -> None:
    """Fill a folder with an ensemble or a weighing, its weights and the summary."""
    data = summary["data"]
    write_ensemble(
        ensemble, folder, data.get("columns"), data["target"], data["identifiers"]
    )
    write_table(pd.DataFrame(summary["weights"]), folder / WEIGHTS)
    (folder / SUMMARY).write_text(as_json(summary) + "\n")


def _write_report(
    trial: Trial, weights: pd.DataFrame, source: str, kept: str, path: Path
) -> None:
    tables, pruning = {"Vote weights": weights}, None
    if trial.scores is not None:
        tables = {
            "Held-out accuracy, with 90% intervals": trial.scores.accuracy,
            "Held-out recall of each class": trial.scores.recall,
            **tables,
        }
        pruning = {
            "accuracy": trial.curve,
            "baseline": trial.scores.accuracy["accuracy"].iloc[0],
            "size": len(trial.pruned.estimators_),
        }
    diagnostics.write_report(
        trial.weighted.result_,
        path,
        title=f"Ensemble for {source}",
        weights=weights.drop(columns="pruned_weight"),
        pruning=pruning,
        tables=tables,
        notes=[
            "The respondents are all the members of the pool, and the items are the "
            "training rows, named by their identifier or else their row number.",
            f"Pruning keeps {len(trial.pruned.estimators_)} of the "
            f"{len(weights)} members; the {kept} ensemble is the one that was saved.",
        ],
    )


def _show_data(data: dict[str, Any], source: str, seed: int, output: Output) -> None:
    kinds = Counter(data["columns"].values())
    words = {"number": "numeric", "text": "text", "date": "date"}
    features = ", ".join(
        f"{kinds[k]:,} {word}" for k, word in words.items() if kinds[k]
    )
    output.say(
        f"Read {counted(data['rows'], 'row')} from {source}: "
        f"{counted(len(data['classes']), 'class', 'classes')} of {data['target']!r}."
    )
    output.say(
        f"  Features: {features}; {data['share_missing']:.1%} of values are missing."
    )
    output.notes(data["notes"])
    if n_copies := data["copied_rows"]:
        output.say(
            f"  Copies of an earlier row: {n_copies:,}. Each stays with its original, "
            "in the split and in grading."
        )
    if groups := data["groups"]:
        output.say(
            f"  Column {groups['column']!r} has {groups['count']:,} groups. Each stays "
            "together, in the split and in grading."
        )
    n_test = data["held_out_rows"]
    output.say(
        f"  {data['rows'] - n_test:,} rows train, {n_test:,} are held out; seed {seed}."
    )
