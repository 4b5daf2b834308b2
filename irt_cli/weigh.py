"""The command ``weigh``."""

from pathlib import Path
from typing import Any

import pandas as pd

import diagnostics
from ensemble import weigh_predictions
from ensemble.interface import check_ensemble_path, ensemble_folder, read_predictions
from irt_cli.options import table_options, weighing_options
from irt_cli.output import Output, counted, exit_status, reading_notes, records
from irt_cli.train import write_results

N_SHOWN = 10


def run_weigh(path: Path, output: Output, options: dict[str, Any]) -> int:
    """Weigh the models of a table of predictions, and save the weights."""
    out = options["out"]
    check_ensemble_path(out, force=options["force"])
    seed, settings = weighing_options(options)
    with reading_notes() as notes:
        samples = read_predictions(
            path,
            options["target"],
            table_options(options),
            options["text"],
            options["keep"],
            options["sample_weight"],
        )
    votes, y = samples.features, samples.labels
    answered = votes.notna()
    data = {
        "rows": len(votes),
        "models": list(votes),
        "identifiers": list(samples.identifiers),
        "share_missing": 1 - answered.to_numpy().mean(),
        "target": y.name,
        "notes": notes,
    }
    output.say(
        f"Read {counted(len(votes), 'row')} of {counted(votes.shape[1], 'model')} from "
        f"{path}; seed {seed}."
    )
    if not answered.all(axis=None):
        output.say(
            f"  {data['share_missing']:.1%} of the predictions are empty. They cast no "
            "vote, and count as neither right nor wrong."
        )
    output.notes(notes)

    with output.working(f"Estimating the abilities of {votes.shape[1]} models"):
        weighing = weigh_predictions(
            votes, y, sample_weight=samples.weights, seed=seed, **settings
        )
    convergence = diagnostics.check_convergence(weighing.result)
    weights = pd.DataFrame(
        {
            "weight": weighing.weights,
            "accuracy": votes.eq(y, axis=0).sum() / answered.sum(),
            "answered": answered.sum(),
        }
    ).rename_axis("member")
    weights = weights.sort_values("weight", ascending=False, kind="stable")
    summary = {
        "data": data,
        "seed": seed,
        "convergence": convergence.to_dict(),
        "weight_method": weighing.weight_method,
        "temperature": weighing.temperature,
        "weights": records(weights),
    }
    with ensemble_folder(out, force=options["force"]) as folder:
        write_results(weighing, summary, folder)

    output.say()
    output.verdict(convergence)
    patterns = {"member": "", "weight": ".3f", "accuracy": ".1%", "answered": ",d"}
    output.table("Vote weights", weights, patterns, N_SHOWN)
    output.say()
    output.say(f"Saved the weights in {out}. To vote on new predictions, and to score")
    output.say("the vote on rows that did not set its weights:")
    output.suggest("predict", out, "NEW_ROWS.csv", "--out", "votes.csv")
    output.document({**summary, "files": {"out": str(out)}})
    return exit_status(weighing.result, convergence)
