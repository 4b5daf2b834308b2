"""How often each model check fires, on sound data and on planted faults.

Run ``python -m benchmarks.measurement.faults``.
"""

import warnings

import click
import numpy as np
from scipy.special import ndtr

import diagnostics
import irt_models
from benchmarks.papers.study import Findings, publish
from benchmarks.runner import Row, Runner, runner_options

N_RESPONDENTS, N_ITEMS, N_PLANTED = 150, 40, 2
FAULTS = ("none", "reversed item", "random answerer", "two dimensions", "duplicate")


def planted(fault: str, rng: np.random.Generator) -> np.ndarray:
    """2PNO responses drawn from the default priors, with a fault in the first places.

    A reversed item has discrimination -1 and a difficulty in (-1, 1). A random
    answerer tosses a coin. With two dimensions, half of the items measure a second
    ability that correlates 0.3 with the first. A duplicate copies an item of
    discrimination 1 and difficulty in (-1, 1).
    """
    truth = irt_models.simulate("2pno", N_RESPONDENTS, N_ITEMS, seed=rng)
    slope, difficulty = truth["discrimination"].values, truth["difficulty"].values
    ability = np.repeat(truth["ability"].values[:, None], N_ITEMS, axis=1)
    if fault in ("reversed item", "duplicate"):
        slope[:N_PLANTED] = -1 if fault == "reversed item" else 1
        difficulty[:N_PLANTED] = rng.uniform(-1, 1, N_PLANTED)
    if fault == "two dimensions":
        own = rng.normal(0, np.sqrt(1 - 0.3**2), (N_RESPONDENTS, 1))
        ability[:, ::2] = 0.3 * ability[:, ::2] + own
    chance = ndtr(slope * ability - difficulty)
    if fault == "random answerer":
        chance[:N_PLANTED] = 0.5
    responses = rng.random(chance.shape) < chance
    if fault == "duplicate":
        responses[:, 1] = responses[:, 0]
    return responses.astype(float)


def trial(fault: str, seed: int) -> dict[str, float]:
    """For each check aimed at the fault, the share of its targets that it flags."""
    responses = planted(fault, np.random.default_rng([seed, FAULTS.index(fault)]))
    # The checks use 200 draws, so short chains serve; their warning is expected.
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", irt_models.ConvergenceWarning)
        result = irt_models.fit(
            responses,
            draws=200,
            tune=150,
            chains=2,
            n_jobs=1,
            seed=seed,
            converge_on=["difficulty"],
            progress=False,
        )
    sound = fault == "none"
    targets = slice(None if sound else N_PLANTED)
    shares = {}
    if sound or fault == "reversed item":
        flags = diagnostics.item_table(result)["flag"].iloc[targets]
        shares["item flag: reversed"] = flags.str.contains("reversed").mean()
        shares["item flag: misfit"] = flags.str.contains("misfit").mean()
    if sound or fault == "random answerer":
        misfit = diagnostics.respondent_fit(result)["misfit"]
        shares["respondent misfit"] = misfit.iloc[targets].mean()
    aimed = {"two dimensions": ["pair association"], "duplicate": ["strongest pair"]}
    if sound or fault in aimed:
        misfit = diagnostics.posterior_predictive_check(result).summary["misfit"]
        shares |= misfit[aimed.get(fault, misfit.index)].astype(float).to_dict()
    return shares


def rows(fault: str, seed: int) -> list[Row]:
    return [{"check": k, "flagged": v} for k, v in trial(fault, seed).items()]


@click.command()
@runner_options
def main(runner: Runner) -> None:
    """Measure each check's false alarms and its power."""
    seeds = range(1 if runner.quick else 30)
    trials = [{"fault": fault, "seed": seed} for seed in seeds for fault in FAULTS]
    table = runner.run("items_faults", rows, trials)
    if not table.empty:
        shares = table.pivot_table("flagged", "check", "fault", sort=False)
        shares = shares.map("{:.1%}".format, na_action="ignore")
        heading = f"Share flagged in {table['seed'].nunique()} data sets of each kind"
        publish(runner, "items_faults", Findings({heading: shares}))


if __name__ == "__main__":
    main()
