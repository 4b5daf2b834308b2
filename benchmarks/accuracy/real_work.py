"""Does the ensemble hold up on larger tables, and on real models' predictions?

python -m benchmarks.accuracy.real_work --data ../shared/data --jobs 1
"""

from pathlib import Path

import click
import pandas as pd

from benchmarks.accuracy import large, votes
from benchmarks.datasets import Dataset
from benchmarks.runner import Runner, runner_options

STUDY = "real-work"
NOT_FEATURES = ["target", "truth", "sample", "category"]


def read_folder(runner: Runner, folder: str) -> list[Dataset]:
    """The tables of a folder of ``--data``, labelled by "target" or "truth"."""
    if runner.data is None:
        raise click.UsageError("Pass --data, a folder that holds large/ and votes/.")
    found = []
    for path in sorted(Path(runner.data, folder).glob("*.csv*")):
        name = path.name.partition(".")[0]
        if name in (runner.only or [name]):
            table = pd.read_csv(path)
            y = table.filter(["target", "truth"]).iloc[:, 0].to_numpy()
            found.append(
                Dataset(name, table.drop(columns=NOT_FEATURES, errors="ignore"), y)
            )
    return found


@click.command(help=__doc__)
@runner_options
@click.option("--splits", type=click.IntRange(min=1), default=3, show_default=True)
@click.option("--vote-splits", type=click.IntRange(min=1), default=8, show_default=True)
@click.option(
    "--times",
    type=click.IntRange(min=1),
    default=10,
    show_default=True,
    help="Also time the longest table with so many times its rows; 1 skips that.",
)
def main(runner: Runner, splits: int, vote_splits: int, times: int) -> None:
    tables = read_folder(runner, "large")
    longest = sorted(tables, key=lambda dataset: len(dataset.y))[-1:]
    growth_trials = [
        {"dataset": dataset, "times": 2 if runner.quick else times}
        for dataset in longest
        if times > 1
    ]
    large_trials = [
        {"dataset": dataset, "split": split, "aim": aim}
        for split in range(1 if runner.quick else splits)
        for dataset in tables
        for aim in large.aims(dataset)
    ]
    pools = read_folder(runner, "votes")
    vote_trials = [
        {"dataset": dataset, "labelled": labelled, "split": split}
        for split in range(1 if runner.quick else vote_splits)
        for dataset in pools
        for labelled in votes.LABELLED
    ]
    parts = [
        "# Larger tables and saved predictions",
        "Written by `python -m benchmarks.accuracy.real_work`; "
        "docs/results/accuracy.md has the method. A positive lead is the ensemble's.",
    ]
    for function, trials, report in (
        (large.growth_trial, growth_trials, large.growth_report),
        (large.large_trial, large_trials, large.report),
        (votes.vote_trial, vote_trials, votes.report),
    ):
        if len(rows := runner.run(STUDY, function, trials)):
            parts += report(rows)
            rows.to_csv(
                runner.folder(STUDY) / f"{function.__name__}s.csv",
                index=False,
                float_format="%.6g",
            )
    text = "\n\n".join(parts) + "\n"
    (runner.folder(STUDY) / "real-work.md").write_text(text, encoding="utf-8")
    click.echo(text)


if __name__ == "__main__":
    main()
