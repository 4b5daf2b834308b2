"""How long users wait, and how that compares with peers in the same run.

    python -m benchmarks.speed.samplers --data ../shared/data [--part NAME ...]

Each part prints a table and writes it to ``speed_<part>.csv`` under ``--out``.
``--against COMMIT`` times each wait and job under that commit too.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import pandas as pd
import xarray as xr
from threadpoolctl import threadpool_limits

from benchmarks.datasets import load_datasets
from benchmarks.speed import peers
from ensemble import IRTEnsembleClassifier
from ensemble.weighting import learning
from irt_models import ConvergenceWarning, Prior, Priors, read_responses, simulate
from irt_models.engines.metropolis.chain import DEFAULT_TUNE, MetropolisChain
from irt_models.engines.stopping import mixing_table
from irt_models.model.problem import make_problem

Rows = Iterator[dict[str, Any]]

CHECKOUT = Path(__file__).parents[2]
TRUTH = Priors(
    difficulty=Prior("Normal", sigma=1),
    discrimination=Prior("LogNormal", sigma=0.3),
    log_precision=Prior("Normal", mu=2, sigma=1),
)
# A worst ESS varies much with the sampler's seed, so the headline has three.
BESIDE_NUTPIE = [("2pno", 0), ("2pno", 1), ("2pno", 2), ("3pno", 0), ("beta", 0)]
# What is waited for: the task of tasks.py, and its arguments.
WAITS = {
    "first fit of a new install": ["first_fit"],
    "irt-ensemble demo": ["command", "demo"],
    "irt-ensemble fit": ["command", "fit", "swebench_verified.csv"],
    "1,000 draws of 2PNO, 200 x 400": ["fit_simulated", "2pno"],
    "1,000 draws of 3PNO, 200 x 400": ["fit_simulated", "3pno"],
    "fit of swebench_verified.csv": ["save_swebench", "fit.nc"],
    "fit of lsat7.csv": ["fit_file", "lsat7.csv"],
    "fit of 500 bagged trees x 398": ["fit_trees"],
    "check_convergence": ["examine", "fit.nc", "check_convergence"],
    "write_report": ["examine", "fit.nc", "write_report"],
    "pointwise_loo": ["examine", "fit.nc", "pointwise_loo"],
    "item_table and respondent_fit of bfi": ["examine_bfi"],
}


def simulated(variant: str, n: int, m: int, quick: bool, missing: float = 0) -> Any:
    """A matrix of n x m, or of a tenth of each."""
    n, m = (n // 10, m // 10) if quick else (n, m)
    drawn = simulate(variant, n, m, priors=TRUTH, missing=missing, seed=0)
    return drawn.responses.to_numpy()


def run_task(
    tree: Path, folder: Path, data: Path, task: str, *arguments: str
) -> dict[str, Any]:
    """Run a task on one core, with the packages of ``tree``."""
    settings = {"PYTHONPATH": str(tree), "NUMBA_CACHE_DIR": str(folder / tree.name)}
    settings |= {f"{pool}_NUM_THREADS": "1" for pool in ("OMP", "OPENBLAS")}
    script = Path(__file__).with_name("tasks.py")
    done = subprocess.run(
        [sys.executable, str(script), task, str(data.resolve()), *arguments],
        cwd=folder,
        env=os.environ | settings,
        stdout=subprocess.PIPE,
        text=True,
        check=True,
    )
    return json.loads(done.stdout.splitlines()[-1])


def unpack(commit: str, folder: Path) -> Path:
    """The files of a commit."""
    git = ["git", "-C", str(CHECKOUT), "archive", "--prefix=other-commit/", commit]
    archive = subprocess.run(git, capture_output=True, check=True)
    subprocess.run(["tar", "-xC", str(folder)], input=archive.stdout, check=True)
    return folder / "other-commit"


def in_each_tree(options: argparse.Namespace, tasks: dict[str, list[str]]) -> Rows:
    """Each task under this checkout, and in turn under the commit to compare with."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        trees = {"": CHECKOUT}
        if options.against:
            trees = {f"{options.against}_": unpack(options.against, folder), **trees}
        for tree in trees.values():  # as installing does
            compiler = [sys.executable, "-m", "compileall", "-q", "-x", r"/\."]
            subprocess.run([*compiler, str(tree)], check=True)
        for job, task in tasks.items():
            row = {"job": job}
            for prefix, tree in trees.items():
                # A command is timed warm, so its first run only fills the cache.
                for _ in range(1 + (task[0] == "command")):
                    found = run_task(tree, folder, options.data, *task)
                row |= {prefix + key: value for key, value in found.items()}
            yield row


def waits(options: argparse.Namespace) -> Rows:
    """The commonest waits."""
    return in_each_tree(options, WAITS)


def efficiency(posterior: xr.Dataset, seconds: float) -> dict[str, float]:
    """The worst parameter's bulk ESS, and what that is a CPU second."""
    table = mixing_table(posterior, list(map(str, posterior.data_vars)))
    worst = table["ess_bulk"].min()
    return {
        "cpu_s": seconds,
        "worst_ess": worst,
        "largest_rhat": table["rhat"].max(),
        "ess_per_s": worst / seconds,
    }


def beside_nutpie(
    model: Any, *arguments: Any, seed: int = 0, **options: Any
) -> dict[str, float]:
    """Our whole ``fit(draws=1000)`` against nutpie on a hand-written model."""
    result, seconds = peers.our_fit(*arguments, draws=1000, seed=seed, **options)
    ours = efficiency(result["posterior"].to_dataset(), seconds)
    theirs = efficiency(*peers.nutpie_draws(model, seed))
    return {
        **ours,
        **{f"nutpie_{key}": value for key, value in theirs.items()},
        "times_faster": ours["ess_per_s"] / theirs["ess_per_s"],
    }


def nutpie(options: argparse.Namespace) -> Rows:
    """Effective draws a CPU second, on 200 x 400."""
    priors = Priors(guessing=Prior("Beta", alpha=1, beta=19))  # as the peer has
    for variant, seed in BESIDE_NUTPIE[: 1 if options.quick else None]:
        y = simulated(variant, 200, 400, options.quick)
        model = peers.hand_written_model(y, variant)
        found = beside_nutpie(model, y, variant, seed=seed, priors=priors)
        yield {"variant": variant, "seed": seed, **found}


def mirt(options: argparse.Namespace) -> Rows:
    """A checked 2PL posterior against R mirt's point estimate."""
    if not peers.has_r("mirt"):
        print("R's mirt is missing, so it is left out.", file=sys.stderr)
        return
    sat12 = read_responses(options.data / "responses" / "sat12.csv").to_numpy()
    matrices = {"sat12.csv": sat12, "1,500 x 16": simulated("2pl", 1500, 16, False)}
    for name, y in matrices.items():
        # The least of three turns, as mirt gets.
        turns = [peers.our_fit(y, "2pl") for _ in range(3)]
        result, seconds = min(turns, key=lambda turn: turn[1])
        call = 'mirt(x, 1, itemtype = "2PL", verbose = FALSE, SE = {})'
        plain, with_errors = (
            peers.r_seconds("mirt", call.format(errors), pd.DataFrame(y))
            for errors in ("FALSE", "TRUE")
        )
        yield {
            "matrix": name,
            "cpu_s": seconds,
            "convergence": result.attrs["convergence"],
            "mirt_cpu_s": plain,
            "times_mirts_time": seconds / plain,
            "mirt_with_errors_cpu_s": with_errors,
            "pypi_mirt_cpu_s": peers.pypi_mirt_seconds(pd.DataFrame(y), "2pl"),
        }


def scaling(options: argparse.Namespace) -> Rows:
    """The time of a sweep for each observed cell; the best of five turns each."""
    shapes = [(200, 400, 0.0), (632, 1265, 0.0), (632, 1265, 0.9), (2000, 4000, 0.9)]
    problems = [
        make_problem(simulated("2pno", n, m, options.quick, gaps), "2pno", None)
        for n, m, gaps in shapes
    ]
    chains = [MetropolisChain.factory(p)(np.random.default_rng(0)) for p in problems]
    for chain in chains:
        sum(chain.warm_up(DEFAULT_TUNE))

    def seconds(chain: MetropolisChain) -> float:
        start = time.process_time()
        chain.advance(50, 1)
        return (time.process_time() - start) / 50

    cells = np.array([problem.cells.response.size for problem in problems])
    per_cell = np.min([list(map(seconds, chains)) for _ in range(5)], axis=0) / cells
    for problem, count, each in zip(problems, cells, per_cell, strict=True):
        yield {
            "matrix": "{} x {}".format(*problem.cells.shape),
            "observed_cells": count,
            "ns_a_cell_a_sweep": each * 1e9,
            "over_first": each / per_cell[0],
        }


def model_2(options: argparse.Namespace) -> Rows:
    """Chen and Ahn's Model 2 on the paper's setting: 500 bagged trees."""
    for name, dataset in load_datasets(None, ["iris", "wine", "breast_cancer"]).items():
        X, _, y, _ = dataset.split(0)
        IRTEnsembleClassifier.from_paper(2, 3, fit_options={"draws": 1}).fit(X, y)
        start = time.process_time()
        fitted = IRTEnsembleClassifier.from_paper(2, random_state=0).fit(X, y)
        yield {
            "dataset": name,
            "cpu_s": time.process_time() - start,
            "convergence": fitted.result_.attrs["convergence"],
        }


def irt_step(options: argparse.Namespace) -> Rows:
    """The default ensemble's IRT fit beside the rest, on sets of over 500 rows."""
    fit_abilities, spent = learning.fit_abilities, []

    def timed(*arguments: Any) -> xr.DataTree:
        start = time.process_time()
        result = fit_abilities(*arguments)
        spent.append(time.process_time() - start)
        return result

    peers.our_fit([[0, 1], [1, 1]], "2pno", draws=1)
    for name, dataset in load_datasets(options.data).items():
        if len(dataset.y) > 500:
            start = time.process_time()
            with mock.patch.object(learning, "fit_abilities", timed):
                model = IRTEnsembleClassifier(random_state=0).fit(dataset.X, dataset.y)
            rest = time.process_time() - start - spent[-1]
            yield {
                "dataset": name,
                "rows": len(dataset.y),
                "pool_cpu_s": rest,
                "irt_cpu_s": spent[-1],
                "irt_over_pool": spent[-1] / rest,
                "convergence": model.result_.attrs["convergence"],
            }


def large(options: argparse.Namespace) -> Rows:
    """Time and peak memory until the abilities converge on 90 x 9,824."""
    with tempfile.TemporaryDirectory() as folder:
        task = CHECKOUT, Path(folder), options.data, "fit_abilities", "mnli.csv.gz"
        yield {"matrix": "mnli", **run_task(*task)}


# waits and large go first, since a child's peak memory starts at its parent's.
PARTS: dict[str, Callable[[argparse.Namespace], Rows]] = {
    part.__name__: part
    for part in (waits, large, nutpie, mirt, scaling, model_2, irt_step)
}


def run_parts(
    parts: dict[str, Callable[[argparse.Namespace], Rows]],
    description: str | None,
    arguments: list[str] | None,
) -> None:
    """Read the command line, and print and save the tables that it asks for."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--data", type=Path, default=CHECKOUT.parent / "shared/data")
    parser.add_argument("--part", choices=parts, action="append")
    parser.add_argument(
        "--out", type=Path, help="benchmarks/speed/results, unless --quick"
    )
    parser.add_argument("--against", metavar="COMMIT", help="for waits and jobs")
    parser.add_argument("--quick", action="store_true", help="small simulations")
    options = parser.parse_args(arguments)
    out = options.out or (None if options.quick else Path(__file__).parent / "results")
    warnings.simplefilter("ignore", ConvergenceWarning)
    for name in options.part or parts:
        with threadpool_limits(1):
            table = pd.DataFrame(parts[name](options)).round(3)
        print(f"\n{name}\n{table.to_string(index=False)}", flush=True)
        if out and len(table):
            out.mkdir(parents=True, exist_ok=True)
            table.to_csv(out / f"speed_{name}.csv", index=False)


def main(arguments: list[str] | None = None) -> None:
    """Run the parts that were asked for."""
    run_parts(PARTS, __doc__, arguments)


if __name__ == "__main__":
    main()
