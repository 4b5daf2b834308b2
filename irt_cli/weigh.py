"""The command ``weigh``."""

from pathlib import Path
from typing import Any

import pandas as pd

import diagnostics
from diagnostics.interface import doubtful_items, panel_caveat
from ensemble import weigh_predictions, weight_intervals
from ensemble.interface import (
    REPORT,
    check_ensemble_path,
    ensemble_folder,
    long_columns,
    read_predictions,
)
from irt_cli.options import given, table_options, weighing_options
from irt_cli.output import Output, counted, exit_status, reading_notes, records
from irt_cli.train import write_results
from irt_models.interface import is_panel

N_SHOWN = 10
# With any of these options, the rows without a label are left out.
NEED_LABELS = (
    *("variant", "priors", "temperature", "weight_method", "prune_to", "scoring"),
    *("sample_weight", "sampler", "max_draws", "tune", "chains", "thin"),
)


def run_weigh(path: Path, output: Output, options: dict[str, Any]) -> int:
    """Weigh the models of a table of predictions, and save the weights."""
    out = options["out"]
    check_ensemble_path(out, force=options["force"])
    seed, settings = weighing_options(options)
    chosen = set(given(options, *NEED_LABELS).items()) - {("weight_method", "auto")}
    with reading_notes() as notes:
        samples = read_predictions(
            path,
            options["target"],
            table_options(options),
            options["text"],
            options["keep"],
            options["sample_weight"],
            keep_unlabelled=not (chosen or options["no_item_draws"]),
        )
    votes, y = samples.features, samples.labels
    if names := long_columns(votes):
        n_rows = votes[names[0]].nunique()
        answered = votes.groupby(names[1], sort=False)[names[2]].count()
    else:
        n_rows, answered = len(votes), votes.count()
        for name, column in samples.identifiers.items() if y.hasnans else ():
            if column.is_unique:  # it will name the items to label next
                index = pd.Index(column, name=name)
                votes, y = votes.set_axis(index), y.set_axis(index)
    data = {
        "rows": n_rows,
        "models": list(answered.index),
        "identifiers": list(samples.identifiers),
        "share_missing": max(1 - answered.mean() / n_rows, 0),
        "target": y.name if options["target"] else None,
        "notes": notes,
    }
    what = f"{counted(n_rows, 'row')} of {counted(len(answered), 'model')}"
    if names:
        what = f"{answered.sum():,} votes by {len(answered):,} voters"
        what += f" on {counted(n_rows, 'item')}"
    output.say(f"Read {what} from {path}; seed {seed}.")
    if data["share_missing"] and not names:
        output.say(
            f"  {data['share_missing']:.1%} of the predictions are empty. They cast no "
            "vote, and count as neither right nor wrong."
        )
    output.notes(notes)

    with output.working(f"Estimating the abilities of {len(answered)} models"):
        weighing = weigh_predictions(
            votes, y, sample_weight=samples.weights, seed=seed, **settings
        )
    result = weighing.result
    convergence = diagnostics.check_convergence(result)
    weights = weighing.weights.to_frame().join(weighing.accuracy)
    weights = weights.assign(answered=answered).rename_axis("member")
    weights = weights.sort_values("weight", ascending=False, kind="stable")
    summary = {
        "data": data,
        "seed": seed,
        "convergence": convergence.to_dict(),
        "weight_method": weighing.weight_method,
        "temperature": weighing.temperature,
        "weights": records(weights),
    }
    if is_panel(result):
        doubtful = doubtful_items(result)
        summary |= {"caveat": panel_caveat(result), "doubtful": records(doubtful)}
    with ensemble_folder(out, force=options["force"]) as folder:
        write_results(weighing, summary, folder)
        if is_panel(result):
            shown = {
                "title": f"Votes in {path.name}",
                "weights": weight_intervals(result),
            }
            diagnostics.write_report(result, folder / REPORT, **shown)

    output.say()
    output.verdict(convergence)
    patterns = {"member": "", "weight": ".3f", "accuracy": ".1%", "lower": ".1%"}
    output.table("Vote weights", weights, patterns | {"answered": ",d"}, N_SHOWN)
    if is_panel(result):
        output.say(panel_caveat(result), "yellow")
        patterns = {"item": "", "label": "", "probability": ".2f", "votes": ",d"}
        output.table(
            "Most in doubt, to label next", doubtful.head(N_SHOWN), patterns, N_SHOWN
        )
        output.say()
        output.say(f"Saved the weights and {REPORT} in {out}. For every item's label:")
        output.suggest("predict", out, path, "--out", "labels.csv")
    else:
        if weighing.weight_method == "stacked":
            output.say("The vote also weighs each model by class.")
        output.say()
        output.say(f"Saved the weights in {out}. To vote on new predictions, and to")
        output.say("score the vote on rows that did not set its weights:")
        output.suggest("predict", out, "NEW_ROWS.csv", "--out", "votes.csv")
    output.document({**summary, "files": {"out": str(out)}})
    return exit_status(result, convergence)
