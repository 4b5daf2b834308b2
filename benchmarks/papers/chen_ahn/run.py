"""The studies of Chen and Ahn (2019): recovery, the checkerboard, accuracy and size."""

import click

from benchmarks.papers.chen_ahn.accuracy import accuracy_study
from benchmarks.papers.chen_ahn.converged import converged_study
from benchmarks.papers.chen_ahn.parameters import checkerboard_study, recovery_study
from benchmarks.papers.study import publish
from benchmarks.runner import Runner, runner_options

STUDIES = ("recovery", "checkerboard", "accuracy", "converged")


@click.command(help=__doc__)
@runner_options
@click.option(
    "--study",
    "studies",
    type=click.Choice(STUDIES),
    multiple=True,
    default=STUDIES,
    help="Run only this study; may be repeated. Accuracy includes ensemble size.",
)
@click.option(
    "--repetitions",
    type=click.IntRange(min=1),
    help="Splits of each data set, or simulations. Default: the paper's 30.",
)
@click.option(
    "--sweeps",
    type=click.IntRange(min=10),
    help="Length of each chain in the accuracy study. Default: 2000.",
)
def main(
    runner: Runner,
    studies: tuple[str, ...],
    repetitions: int | None,
    sweeps: int | None,
) -> None:
    repetitions = repetitions or (2 if runner.quick else 30)
    sweeps = sweeps or (20 if runner.quick else 2000)
    runner.datasets()  # Refuse a bad --data now, not after the first two studies.
    findings = []
    if "recovery" in studies:
        findings.append(recovery_study(runner, repetitions))
    if "checkerboard" in studies:
        findings.append(checkerboard_study(runner, repetitions))
    if "accuracy" in studies:
        findings.append(accuracy_study(runner, repetitions, sweeps))
    if "converged" in studies:
        findings.append(converged_study(runner, repetitions))
    publish(runner, "chen-ahn", *findings)


if __name__ == "__main__":
    main()
