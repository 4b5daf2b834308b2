"""Factors on real responses: the time that they take, and what they predict.

Run ``python -m benchmarks.measurement.factors DATA [PART]``, where DATA is the folder
of response tables.
"""

import time
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import click
import numpy as np
import pandas as pd

import diagnostics
import irt_models
from benchmarks.summaries import markdown
from diagnostics.holdout import log_predictive_density
from irt_models import Structure
from irt_models.scoring import patterns

QUIET: dict[str, Any] = {"seed": 0, "progress": False, "n_jobs": 1}
BFI = {
    "AN": Structure(factors=2),
    "AEC": Structure(bifactor="scale"),
    "ACENO": Structure(factors=5),
}
SHORT = {"draws": 300}
N_ASKED, N_TESTS = 50, 6


def timed(cells: Any, variant: str, structure: Structure, **options: Any) -> Any:
    """A fit and what to say of it. A short one goes first, to compile the sampler."""
    model = {"variant": variant, "structure": structure, **QUIET}
    irt_models.fit(cells, **model, draws=1, tune=1, chains=1)
    start = time.process_time()
    result = irt_models.fit(cells, **model, **options)
    seconds = time.process_time() - start
    pairs = diagnostics.posterior_predictive_check(result).summary
    return result, {
        "structure": repr(structure),
        "CPU s": seconds,
        "convergence": result.attrs["convergence"],
        "pair association": pairs.loc["pair association", "observed"],
        "its limit": pairs.loc["pair association", "upper"],
    }


def questionnaire(data: Path) -> Iterator[dict]:
    table = pd.read_csv(data / "bfi.csv", index_col=0)
    for scales, structure in BFI.items():
        items = [f"{scale}{k}" for scale in scales for k in range(1, 6)]
        known = pd.DataFrame({"scale": [item[0] for item in items]}, items)
        cells = irt_models.as_cells(table[items], item_data=known)
        yield {"scales": scales} | timed(cells, "graded", structure)[1]


def held_out(data: Path) -> Iterator[dict]:
    """Log loss on a tenth of the cells of ARC-Easy."""
    cells = irt_models.read_cells(data / "arc_easy.csv")
    held = np.random.default_rng(0).random(len(cells.response)) < 0.1
    for structure in (Structure(), Structure(factors=8)):
        result, row = timed(cells.take(~held), "2pl", structure, **SHORT)
        loss = -log_predictive_density(result, cells.take(held)).mean()
        yield row | {"log loss": loss}


def newcomers(data: Path) -> Iterator[dict]:
    """Whether factors could replace the patterns, for every sixth model of ARC-Easy."""
    table = irt_models.read_responses(data / "arc_easy.csv").to_pandas()
    new, old = table[::6], table.drop(table.index[::6])
    answers = pd.concat([new] * N_TESTS, ignore_index=True)
    turns = np.random.default_rng(0).random(answers.shape).argsort(axis=1)
    truth, answers = answers.mean(axis=1), answers.where(turns < N_ASKED)
    for structure, changes in (
        (Structure(), {}),
        (Structure(factors=4), {"_SHARE": 0}),
    ):
        result = irt_models.fit(old, "2pl", structure=structure, **QUIET, **SHORT)
        with mock.patch.dict(vars(patterns), changes):
            found = diagnostics.predict_scores(result, answers)
        yield {
            "structure": repr(structure),
            "error in points": 100 * abs(found["score"] - truth).mean(),
            "cover": truth.between(found["lower"], found["upper"]).mean(),
        }


PARTS = {part.__name__: part for part in (questionnaire, held_out, newcomers)}


@click.command()
@click.argument("data", type=click.Path(exists=True, path_type=Path))
@click.argument("parts", nargs=-1, type=click.Choice(list(PARTS)))
def main(data: Path, parts: tuple[str, ...]) -> None:
    """Print a table for each part."""
    warnings.simplefilter("ignore")  # the tables say which fits passed
    for name in parts or PARTS:
        table = pd.DataFrame(PARTS[name](data)).set_index("structure")
        click.echo(markdown(table, 3) + "\n")


if __name__ == "__main__":
    main()
