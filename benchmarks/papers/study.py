"""What the studies of the two papers share: their choice of sets, and their output."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import click
import pandas as pd
from matplotlib.figure import Figure

from benchmarks.datasets import Dataset, synthetic_datasets
from benchmarks.runner import Runner
from benchmarks.summaries import markdown

QUICK_ROWS = 90


@dataclass(frozen=True)
class Findings:
    """A study's tables and paragraphs by heading, and its figures by name."""

    sections: Mapping[str, pd.DataFrame | str] = field(default_factory=dict)
    figures: Mapping[str, Figure] = field(default_factory=dict)


def paper_datasets(runner: Runner, names: Sequence[str]) -> list[Dataset]:
    """Return the paper's sets if ``--data`` has them all, and else whatever it has."""
    found = runner.datasets()
    known = synthetic_datasets() | found
    if not runner.only and set(names) <= set(known):
        found = {name: known[name] for name in names}
    chosen = list(found.values())
    if runner.quick:
        chosen = [_shrink(dataset) for dataset in chosen[: len(runner.only) or 2]]
    click.echo(f"Data sets: {', '.join(d.name for d in chosen)}", err=True)
    return chosen


def trial_counts(table: pd.DataFrame | pd.Series) -> str:
    """Say how many rows each data set has: a range, if the run is unfinished."""
    counts = table.groupby(level="dataset").size()
    fewest, most = counts.min(), counts.max()
    return str(most) if fewest == most else f"{fewest} to {most}"


def too_few_trials() -> click.ClickException:
    return click.ClickException("Too few trials are saved for a table; run more.")


def publish(runner: Runner, name: str, *findings: Findings) -> None:
    """Print the sections, and write them to NAME.md beside the figures."""
    text = "\n".join(
        f"## {heading}\n\n{body if isinstance(body, str) else markdown(body)}\n"
        for found in findings
        for heading, body in found.sections.items()
    )
    if not text:
        raise too_few_trials()
    folder = runner.folder(name)
    (folder / f"{name}.md").write_text(text, encoding="utf-8")
    for found in findings:
        for title, figure in found.figures.items():
            figure.savefig(folder / f"papers-{title}.png", dpi=90)
    click.echo(text)
    click.echo(f"Wrote {name}.md and its figures to {folder}", err=True)


def _shrink(dataset: Dataset) -> Dataset:
    X = dataset.X.sample(min(QUICK_ROWS, len(dataset.y)), random_state=0)
    return Dataset(dataset.name, X, dataset.y[X.index])
