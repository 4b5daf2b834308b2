"""Model 2 on chains that run until they pass, against equal votes of the same trees."""

import pandas as pd

from benchmarks.papers.chen_ahn import printed
from benchmarks.papers.chen_ahn.trials import converged_trial
from benchmarks.papers.study import Findings, paper_datasets, trial_counts
from benchmarks.runner import Runner
from benchmarks.summaries import with_error


def converged_study(runner: Runner, repetitions: int) -> Findings:
    n_trees, longest = (8, 20) if runner.quick else (500, 1500)
    datasets = paper_datasets(
        runner, [*printed.ACCURACY.index, *printed.HIGH_DIMENSIONAL]
    )
    chain = {"max_draws": longest}
    plan = [
        {"dataset": d, "repetition": repetition, "n_trees": n_trees, "chain": chain}
        for repetition in range(repetitions)
        for d in sorted(datasets, key=lambda dataset: len(dataset.y))
    ]
    trials = runner.run("chen-ahn", converged_trial, plan)
    if trials.empty:
        return Findings()

    trials = trials.set_index(["dataset", "repetition"])
    shown = {
        "Model 2, %": 100 * trials["accuracy"],
        "bagging, %": 100 * trials["bagging"],
        "gain": 100 * (trials["accuracy"] - trials["bagging"]),
        "effective trees": trials["effective_trees"],
        "predictions unlike equal votes, %": 100 * trials["changed"],
        "predictions unlike between chains, %": 100 * trials["chains_differ"],
    }
    per_set = pd.DataFrame(shown).groupby(level="dataset").mean()
    table = per_set.astype(object)
    table.loc["mean"] = [with_error(x.mean(), x.sem()) for _, x in per_set.items()]
    passed = trials["converged"].groupby(level="dataset").agg(_count)
    table["converged"] = passed.reindex(table.index).fillna(_count(trials["converged"]))
    method = (
        f"{trial_counts(trials)} random 70/30 split(s) of each set, and {n_trees} "
        f"trees. Four Gibbs chains run until the abilities pass, or for {longest} "
        "sweeps. Errors are across the sets."
    )
    return Findings({"Converged chains: method": method, "Converged chains": table})


def _count(converged: pd.Series) -> str:
    return f"{converged.sum()} of {len(converged)}"
