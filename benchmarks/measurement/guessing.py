"""How well the 3PL finds guessing and locations, under a learned and a fixed prior.

Run ``python -m benchmarks.measurement.guessing``.
"""

import warnings

import click
import numpy as np

import diagnostics
import irt_models
from benchmarks.papers.study import Findings, publish
from benchmarks.runner import Row, Runner, runner_options

N_RESPONDENTS, N_ITEMS = 1000, 20
FIXED = irt_models.Prior("Beta", alpha=1, beta=19)
PRIORS = {"learned": None, "Beta(1, 19)": irt_models.Priors(guessing=FIXED)}


def trial(
    guessing: float, prior: str, seed: int, draws: int | None = None
) -> list[Row]:
    """Slopes are LogNormal(0.3, 0.3), and locations standard normal."""
    rng = np.random.default_rng(seed)
    slope, location = rng.lognormal(0.3, 0.3, N_ITEMS), rng.normal(size=N_ITEMS)
    truth = irt_models.simulate(
        "3pl",
        N_RESPONDENTS,
        N_ITEMS,
        discrimination=slope,
        difficulty=slope * location,
        guessing=guessing,
        seed=rng,
    )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", irt_models.ConvergenceWarning)  # it is counted
        result = irt_models.fit(
            truth.responses,
            "3pl",
            priors=PRIORS[prior],
            draws=draws,
            n_jobs=1,
            seed=seed,
            progress=False,
        )
    items = diagnostics.item_table(result, check_fit=False)

    def cover(name: str, true: float | np.ndarray) -> float:
        lower, upper = items[f"{name}_lower"], items[f"{name}_upper"]
        return ((lower < true) & (true < upper)).mean()

    return [
        {
            "estimate": items["guessing"].mean(),
            "cover of guessing": cover("guessing", guessing) if guessing else np.nan,
            "bias in location": (items["location"] - location).mean(),
            "cover of location": cover("location", location),
            "converged": float(result.attrs["convergence"] == "passed"),
        }
    ]


@click.command()
@runner_options
def main(runner: Runner) -> None:
    """Measure the bias, and the cover of 90% intervals."""
    short = {"draws": 20} if runner.quick else {}
    trials = [
        {"guessing": guessing, "prior": prior, "seed": seed, **short}
        for seed in range(1 if runner.quick else 3)
        for guessing in (0, 0.2, 0.25)
        for prior in PRIORS
    ]
    table = runner.run("items_guessing", trial, trials)
    if not table.empty:
        means = table.groupby(["guessing", "prior"]).mean(numeric_only=True)
        means = means.drop(columns=["seed", *short]).round(2)
        heading = f"Means over {table['seed'].nunique()} data sets of 1,000 x 20"
        publish(runner, "items_guessing", Findings({heading: means}))


if __name__ == "__main__":
    main()
