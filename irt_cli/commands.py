"""The ``irt-ensemble`` command: its arguments, and how it ends.

Each command's work is in a module of its own, imported only when it runs.
"""

import atexit
import gc
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

import click

from irt_cli import options as shared
from irt_cli.errors import explain
from irt_cli.options import PATH, model_option, option, reading_option
from irt_cli.output import Output, complain, escape_what_cannot_be_printed
from irt_models.exceptions import ConvergenceWarning

_pool_option = partial(option, section="The ensemble")


def _show_warning(message: Warning | str, category: type, *_: Any, **__: Any) -> None:
    text = str(message)
    if category is ConvergenceWarning:  # the verdict gives the details
        text = text.partition(". ")[0].removesuffix(".") + "."
    complain("warning", text)


@contextmanager
def _seldom_collecting() -> Iterator[None]:
    """Keep the garbage collector from walking the imported libraries again and again.

    That takes a tenth of a short run, and it would do so once more on exit.
    """
    thresholds = gc.get_threshold()
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)


class _Program(click.Group):
    """Ends on one line, and never a traceback, when the input is at fault."""

    command_class = shared.Command

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)  # in the order of use

    def main(self, *args: Any, **settings: Any) -> NoReturn:  # type: ignore[override]
        settings["standalone_mode"] = False
        escape_what_cannot_be_printed()
        with warnings.catch_warnings(), _seldom_collecting():
            warnings.showwarning = _show_warning  # type: ignore[assignment]
            try:
                status = super().main(*args, **settings)
            except Exception as error:
                status = explain(error)
        sys.exit(status)


@click.group(
    "irt-ensemble",
    cls=_Program,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog="Exit status: 0 done, 1 failed, 2 bad input, 3 not converged (but written).",
)
@click.version_option(package_name="irt-ensemble", prog_name="irt-ensemble")
def main() -> None:
    """Weight and prune classifier ensembles with Bayesian item response theory.

    To see it work, run: irt-ensemble demo
    """


@main.command()
@option("--out", "DIR", "Where to save the results; by default a temporary folder.")
@shared.sampling
@shared.running
def demo(**options: Any) -> int:
    """Run the main job on a data set that scikit-learn ships."""
    from irt_cli.train import run_demo

    return run_demo(_output(options), options)


@main.command()
@click.argument("data", type=PATH)
@option("--target", "COLUMN", "The column of labels.", required=True)
@option("--out", "DIR", "The folder to write.", required=True)
@option(
    "--test-size",
    "SHARE",
    "The share of rows held out to measure accuracy: 0.25, or with 0 none.",
    type=float,
)
@option("--save", ("pruned", "weighted"), "The ensemble to save; pruned by default.")
@option("--no-report", None, "Do not write report.html.")
@shared.aim
@_pool_option("--pool", ("mixed", "trees"), "Unlike classifiers, or bagged trees.")
@_pool_option("--n-estimators", "N", "The size of the pool.")
@_pool_option("--prune-to", "N|auto", "Members to keep; by default a third, up to 30.")
@_pool_option("--measure", shared.MEASURES, "What pruning goes by.")
@_pool_option("--direction", ("forward", "backward"), "Which way pruning searches.")
@_pool_option("--voting", ("soft", "hard"), "Vote with probabilities, or labels.")
@_pool_option("--temperature", "T|auto", "A higher one gives more equal weights.")
@_pool_option("--responses", ("auto", "cv", "holdout", "oob"), "What grades a member.")
@_pool_option("--cv", "N", "Folds for grading.", type=click.IntRange(min=2))
@shared.model
@reading_option("--groups", "COLUMN", "Rows that share a value are never split.")
@reading_option("--feature", "COLUMN", "It is no identifier.", multiple=True)
@reading_option("--text", "COLUMN", "Its values are categories.", multiple=True)
@shared.table
@shared.sampling
@shared.running
def train(data: Path, **options: Any) -> int:
    """Train, weight, prune, evaluate and save an ensemble.

    DATA is a table (CSV, TSV, xlsx, Parquet, JSON Lines) with a row for each sample.
    It may have text columns and empty cells.
    """
    from irt_cli.train import run_train

    return run_train(data, _output(options), options)


@main.command()
@click.argument("predictions", type=PATH)
@option("--target", "COLUMN", "The column of true labels, if there are any.")
@option("--out", "DIR", "The folder to write.", required=True)
@shared.aim
@_pool_option("--weight-method", shared.WEIGHT_METHODS, "Stacked weighs by class too.")
@_pool_option("--prune-to", "N|auto", "Models to keep; by default all.")
@_pool_option("--measure", shared.MEASURES, "What pruning goes by.")
@_pool_option("--direction", ("forward", "backward"), "Which way pruning searches.")
@_pool_option("--temperature", "T|auto", "A higher one gives more equal weights.")
@shared.model
@reading_option("--keep", "COLUMN", "It is a model, whatever it holds.", multiple=True)
@reading_option("--text", "COLUMN", "The target: each value is a class.", multiple=True)
@shared.table
@shared.sampling
@shared.running
def weigh(predictions: Path, **options: Any) -> int:
    """Weigh models of any kind from their saved predictions.

    PREDICTIONS has a row for each sample and a column of labels for each model, or a
    row for each vote and the columns item, voter and label. An empty cell casts no
    vote. Where true labels are lacking, the models are judged by their agreement.
    """
    from irt_cli.weigh import run_weigh

    return run_weigh(predictions, _output(options), options)


@main.command()
@click.argument("folder", metavar="DIR", type=PATH)
@click.argument("data", type=PATH)
@option("--out", "FILE", "csv, tsv, xlsx or parquet; by default CSV is printed.")
@option("--keep", "COLUMN", "Copy this column of DATA to the result.", multiple=True)
@option("--trust", None, "Load members of any class, which lets DIR run code.")
@option(
    "--trust-class", "NAME", "Load this class, given as module.Name.", multiple=True
)
@shared.table
@shared.running
def predict(folder: Path, data: Path, **options: Any) -> int:
    """Predict the class of each row with a saved ensemble.

    DIR was written by 'train' or 'weigh'. The columns of DATA are matched by name.
    """
    from irt_cli.predict import run_predict

    return run_predict(folder, data, _output(options), options)


@main.command()
@click.argument("responses", type=PATH, nargs=-1, required=True)
@option("--out", "FILE.nc", "The fit to write.", type=PATH, required=True)
@shared.exports
@shared.model
@model_option("--converge-on", "NAME", "Check only this variable.", multiple=True)
@shared.answers
@shared.structure
@shared.layout
@shared.table
@shared.sampling
@shared.running
def fit(responses: tuple[Path, ...], **options: Any) -> int:
    """Fit an item response model (2pno by default) to files.

    RESPONSES (CSV, TSV, xlsx, Parquet, JSON Lines, sparse .npz) has a row for each
    respondent and a column for each item, or a row for each answer. 1 is right, 0 is
    wrong, and an empty cell was not answered. For ratings, use --variant graded.

    Several files, or a folder of them, make one table. So do the logs of Inspect, of
    HELM, and of lm-evaluation-harness with --log_samples.
    """
    from irt_cli.fit import run_fit

    return run_fit(responses, _output(options), options)


@main.command()
@click.argument("saved", metavar="FILE.nc", type=PATH)
@option("--out", "FILE.html", "The page to write.", type=PATH, required=True)
@option("--title", "TEXT", "The page's heading.")
@shared.exports
@shared.running
def report(saved: Path, **options: Any) -> int:
    """Write one offline HTML page about a saved fit.

    FILE.nc was written by 'fit'. The folder of a trained ensemble works too.
    """
    from irt_cli.fit import run_report

    return run_report(saved, _output(options), options)


@main.command()
@click.argument("saved", metavar="FIT.nc", type=PATH)
@click.argument("a")
@click.argument("b")
@option("--dimension", "NAME", "Compare on this dimension's items; by default on all.")
@option("--json", None, "Print the result as JSON.")
def compare(saved: Path, a: str, b: str, **options: Any) -> int:
    """Say by how many points A leads B, and how sure that is.

    A and B are respondents of FIT.nc, which 'fit' wrote. The interval is for further
    items of the same kind. It uses the fit's trials and clusters, and predicts what one
    of the two did not answer.
    """
    from irt_cli.fit import run_compare

    return run_compare(saved, a, b, Output(as_json=options["json"]), options)


@main.command()
@click.argument("saved", metavar="FIT.nc", type=PATH)
@click.argument("answers", type=PATH, nargs=-1)
@option(
    "--next",
    "K",
    "Also choose so many items to ask each respondent next.",
    type=click.IntRange(min=1),
)
@option("--exclude", "ITEM", "An item that --next may not choose.", multiple=True)
@option("--by", "COLUMN", "A score for each value of this item column.")
@option(
    "--variant",
    shared.VARIANTS,
    "The model of a table of item parameters.",
    type=shared.TableChoice("irt_models.interface:VARIANTS"),
)
@option("--out", "FILE", "Also write the table (csv, tsv, xlsx, parquet).")
@shared.answers
@shared.layout
@shared.table
@shared.running
def score(saved: Path, answers: tuple[Path, ...], **options: Any) -> int:
    """Predict newcomers' full scores from their answers to a few items.

    FIT.nc was written by 'fit'. ANSWERS is anything that 'fit' reads, with any of the
    fit's items. Without ANSWERS, --next gives the first items to ask; with neither, the
    fitted respondents are scored.

    With --variant, a table of item parameters takes the fit's place, and the result is
    each respondent's ability.
    """
    from irt_cli.score import run_score

    return run_score(saved, answers, _output(options), options)


def _output(options: dict[str, Any]) -> Output:
    return Output(as_json=options["json"], quiet=options["quiet"])
