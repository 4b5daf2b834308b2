"""The speed of the wider models: beside nutpie, beside R, and on sparse data.

python -m benchmarks.speed.wider --data ../shared/data [--part NAME ...]
"""

import argparse
import json
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from benchmarks.speed import peers
from benchmarks.speed.samplers import (
    CHECKOUT,
    Rows,
    beside_nutpie,
    in_each_tree,
    run_parts,
    run_task,
)
from benchmarks.speed.tasks import bfi
from irt_models import Structure, compat, simulate

N_TRIALS = 5
# The variant, the part of the structure, and the arguments of simulate.
MODELS: dict[str, tuple[str, dict[str, Any], dict[str, Any]]] = {
    "trials": ("2pl", {}, {"trials": N_TRIALS}),
    "graded": ("graded", {}, {"threshold": [-1.2, 0, 1.2]}),
    "partial credit": ("partial-credit", {}, {"threshold": [-1.2, 0, 1.2]}),
    "dimensions": ("2pl", {"dimensions": "topic"}, {"ability_correlation": 0.7}),
    "clusters": ("2pl", {"clusters": "passage"}, {"cluster_spread": 0.5}),
    "difficulty_on": (
        "2pl",
        {"difficulty_on": "length"},
        {"difficulty_effect": 0.7, "difficulty_mean": 0, "difficulty_spread": 0.7},
    ),
    "ability_on": ("2pl", {"ability_on": "age"}, {"ability_effect": 0.5}),
    "dif": ("2pl", {"dif": "school"}, {"ability_effect": 0.3}),
    "learned": ("2pl", {}, {}),
}


def hand_written_model(name: str, data: Any) -> Any:
    """Dense, with zero-sum abilities, and non-centred where the data say little."""
    pm, y = compat.pymc(), data.responses.to_numpy().astype(int)
    import pytensor.tensor as pt

    n, m = y.shape
    with pm.Model() as model:
        mu_a, sigma_a, mu_b, sigma_b = 0, 0.5, 0, 2
        if name in ("learned", "difficulty_on"):
            mu_b, sigma_b = pm.Normal("mu_b", 0, 2), pm.HalfNormal("sigma_b", 2.5)
        if name == "learned":
            mu_a, sigma_a = pm.Normal("mu_a"), pm.HalfNormal("sigma_a", 0.75)
        if name == "difficulty_on":
            mu_b = mu_b + pm.Normal("effect", 0, 2.5) * _centred(data.length)
        slope = pt.exp(pm.Normal("log_slope", mu_a, sigma_a, shape=m))
        difficulty = pm.Normal("difficulty", mu_b, sigma_b, shape=m)
        if name == "dimensions":
            z, r = pm.ZeroSumNormal("z", shape=(2, n)), pm.Uniform("r", -1, 1)
            both = pt.stack([z[0], r * z[0] + pt.sqrt(1 - r**2) * z[1]], axis=1)
            ability = both[:, data.topic.to_numpy()]
        else:
            ability = pm.ZeroSumNormal("ability", shape=n)[:, None]
        if name == "clusters":
            z = pm.Normal("z", shape=(n, int(data.passage.max()) + 1))
            ability += (pm.HalfNormal("spread") * z)[:, data.passage.to_numpy()]
        if name in ("ability_on", "dif"):
            column = _centred(data.school if name == "dif" else data.age)
            # Centred, since each ability is well measured: Normal(effect * column, 1).
            mean = pm.Normal("effect", 0, 2.5) * column
            pm.Potential("regression", (mean * (ability[:, 0] - mean / 2)).sum())
        eta = ability * slope - difficulty
        if name == "dif":
            eta -= data.school.to_numpy()[:, None] * pm.StudentT(
                "dif", 2, sigma=0.15, shape=m
            )
        if name == "graded":
            gaps = pt.exp(pm.Normal("log_gaps", shape=(2, m)))
            cuts = pt.stack([0 * gaps[0], gaps[0], gaps[0] + gaps[1]])
            far = pt.full((1, m), 100.0)
            edges = pt.concatenate([-far, cuts - cuts.mean(axis=0), far])
            low, high = (edges[y + k, np.arange(m)] for k in (0, 1))
            chance = pt.sigmoid(eta - low) - pt.sigmoid(eta - high)
            pm.Potential("response", pt.log(chance))
        elif name == "partial credit":
            gaps = pm.Normal("gaps", 0, 3, shape=(2, m))
            cuts = pt.stack([0 * gaps[0], gaps[0], gaps[0] + gaps[1]])
            sums = (cuts - cuts.mean(axis=0)).cumsum(axis=0)
            logits = [(k + 1) * eta - sums[k] for k in range(3)]
            chosen = sum((y == k + 1) * x for k, x in enumerate(logits))
            pm.Potential("response", chosen - pt.log1p(sum(map(pt.exp, logits))))
        else:
            trials = N_TRIALS if name == "trials" else 1
            pm.Potential("response", y * eta - trials * pt.softplus(eta))
    return model


def _centred(column: Any) -> np.ndarray:
    return (column - column.mean()).to_numpy()


def wider_nutpie(options: argparse.Namespace) -> Rows:
    """Effective draws a CPU second, on 200 x 120."""
    n, m = (30, 12) if options.quick else (200, 120)
    rng, j = np.random.default_rng(0), np.arange(m)
    items = {"topic": j % 2, "passage": j * 6 // m, "length": rng.normal(size=m)}
    people = {"age": rng.normal(size=n), "school": np.arange(n) % 2}
    for name in ["clusters"] if options.quick else MODELS:
        variant, parts, truth = MODELS[name]
        truth = {"discrimination": rng.lognormal(0, 0.3, m), **truth}
        if "threshold" in truth:
            truth["threshold"] = truth["threshold"] + rng.normal(0, 0.5, (m, 1))
        elif name != "difficulty_on":
            truth["difficulty"] = rng.normal(size=m)
        known = {"item_data": items, "respondent_data": people}
        model: dict[str, Any] = {"structure": Structure(**parts)}
        data = simulate(variant, n, m, seed=0, **model, **known, **truth)
        model["priors"] = "learned" if name == "learned" else None
        peer = hand_written_model(name, data)
        yield {"model": name, **beside_nutpie(peer, data.responses, variant, **model)}


_VERBAGG = {"respondent": "id", "item": "item", "response": "r2", "levels": ["N", "Y"]}
_NOT_ITEMS = ["group", "gender", "study", "semester", "attempt", "tests"]
_MIRT = "mirt({}, {}, itemtype = '{}', SE = TRUE, verbose = FALSE)"
_WIDE = "unclass(xtabs(as.integer({}) - 1 ~ id + item, x))"
_MODES = "cbind(grepl('ant', levels(x$item)), !grepl('ant', levels(x$item))) + 0"
_TWO = f"mirt.model({_MODES}, COV = matrix(c(FALSE, TRUE, TRUE, FALSE), 2))"
# The file, how it is read, the variant, the structure, and R's package and call.
JOBS: dict[str, tuple[str, dict[str, Any], str, dict[str, Any], str, str]] = {
    "science, graded": (
        "science.csv",
        {},
        "graded",
        {},
        "mirt",
        _MIRT.format("x[-1]", 1, "graded"),
    ),
    "science, partial credit": (
        "science.csv",
        {},
        "partial-credit",
        {},
        "mirt",
        _MIRT.format("x[-1]", 1, "gpcm"),
    ),
    "bfi, graded": (
        "bfi.csv",
        {},
        "graded",
        {},
        "mirt",
        _MIRT.format("x", 1, "graded"),
    ),
    "bfi, five dimensions": ("bfi.csv", {}, "graded", {"dimensions": "scale"}, "", ""),
    "verbagg, regressions": (
        "verbagg.csv",
        _VERBAGG,
        "1pl",
        {"difficulty_on": ["btype", "situ", "mode"], "ability_on": ["Anger", "Gender"]},
        "lme4",
        "glmer(r2 ~ btype + situ + mode + Anger + Gender + (1|id) + (1|item), x, "
        "binomial, control = glmerControl(optimizer = 'bobyqa'))",
    ),
    "verbagg, two dimensions": (
        "verbagg.csv",
        _VERBAGG,
        "2pl",
        {"dimensions": "mode"},
        "mirt",
        _MIRT.format(_WIDE.format("r2"), _TWO, "2PL"),
    ),
    "mathexam14w, DIF": (
        "mathexam14w.csv",
        {"respondent_data": _NOT_ITEMS},
        "1pl",
        {"dif": "group"},
        "mirt",
        "multipleGroup(x[2:14], 1, factor(x$group), itemtype = 'Rasch', SE = TRUE, "
        "invariance = c('deriv', 'elasticity', 'integral', 'equations', 'lagrange', "
        "'free_means', 'free_var'), verbose = FALSE)",
    ),
    "terminalbench, trials": (
        "terminalbench_trials.csv.gz",
        {
            "respondent": "agent",
            "item": "task",
            "response": "successes",
            "trials": "trials",
        },
        "2pl",
        {},
        "",
        "",
    ),
    "swebench, clusters and regression": (
        "swebench_verified.csv",
        {"item_data": "swebench_verified_items.csv"},
        "2pno",
        {"clusters": "repo", "difficulty_on": "difficulty"},
        "",
        "",
    ),
    "insteval, graded": (
        "insteval.csv.gz",
        {"respondent": "s", "item": "d", "response": "y"},
        "graded",
        {},
        "",
        "",
    ),
}


def jobs(options: argparse.Namespace) -> Rows:
    """Default fits of real data, beside the peers' estimates with standard errors."""
    tasks = {
        name: ["fit_job", job[0], json.dumps(job[1:4])] for name, job in JOBS.items()
    }
    for row in list(in_each_tree(options, tasks)):
        file, _, variant, parts, package, call = JOBS[row["job"]]
        table = pd.read_csv(options.data / "responses" / file)
        if file == "bfi.csv":
            table = bfi(options.data)
        if package and peers.has_r(package):
            theirs = peers.r_seconds(package, call, table, 2)
            row |= {"r_package": package, "r_cpu_s": theirs}
        if package == "mirt" and not parts:
            levels = table.select_dtypes("number")
            row["pypi_mirt_cpu_s"] = peers.pypi_mirt_seconds(levels, variant)
        yield row


def respondents(options: argparse.Namespace) -> Rows:
    """Default fits of ever more respondents to 20 items."""
    counts = ["50", "500"] if options.quick else ["5000", "50000"]
    return in_each_tree(options, {n: ["fit_respondents", n] for n in counts})


def sparse(options: argparse.Namespace) -> Rows:
    """Read a long file with ten answers to a respondent and an item, and sample it."""
    for n in (100, 1000) if options.quick else (10_000, 100_000):
        rng = np.random.default_rng(0)
        keys = np.unique(rng.integers(n * n, size=10 * n))
        i, j = np.divmod(keys, n)
        right = rng.random(len(i)) < expit(
            rng.normal(size=n)[i] - rng.normal(size=n)[j]
        )
        table = pd.DataFrame(
            {"respondent": i, "item": j, "response": right.astype(int)}
        )
        with tempfile.TemporaryDirectory() as folder:
            table.to_csv(Path(folder, "long.csv"), index=False)
            task = CHECKOUT, Path(folder), options.data, "sample_long", "long.csv"
            yield {"answers": len(table), "respondents": n, **run_task(*task)}


# sparse goes first, since a child's peak memory starts at its parent's.
PARTS = {part.__name__: part for part in (sparse, respondents, jobs, wider_nutpie)}

if __name__ == "__main__":
    run_parts(PARTS, __doc__, None)
