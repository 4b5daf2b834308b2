"""How fast the default sampler is, as ratios measured within one run.

    python -m benchmarks.speed.samplers --data ../shared/data [--part NAME ...]

Each part prints a table and writes it to ``speed_<part>.csv`` under ``--out``.
"""

import argparse
import multiprocessing
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import psutil
from numba.core import event
from sklearn.datasets import load_breast_cancer
from sklearn.ensemble import BaggingClassifier
from sklearn.model_selection import train_test_split
from threadpoolctl import threadpool_limits

from benchmarks.speed import peers
from ensemble import response_matrix
from irt_models import ConvergenceWarning, Prior, Priors, fit, read_responses, simulate
from irt_models.stopping import mixing_table

Rows = Iterator[dict[str, Any]]

TRUTH = Priors(
    difficulty=Prior("Normal", sigma=1),
    discrimination=Prior("LogNormal", sigma=0.3),
    log_precision=Prior("Normal", mu=2, sigma=1),
)
# NUTS is stopped once it has used this many times our CPU time, beyond its compilation.
NUTS_ALLOWANCE = 12
COMPILATION_SECONDS = 40


def simulated(
    variant: str, n: int, m: int, quick: bool, missing: float = 0
) -> np.ndarray:
    """A matrix of n x m, or of a tenth of each."""
    n, m = (n // 10, m // 10) if quick else (n, m)
    return simulate(
        variant, n, m, priors=TRUTH, missing=missing, seed=0
    ).responses.values


def efficiency(options: argparse.Namespace) -> Rows:
    """The worst parameter's bulk ESS per CPU second, on 200 x 400."""
    for variant in ["2pno"] if options.quick else ["2pno", "3pno", "beta"]:
        # Each warm-up is a third of its run or less.
        plans = [("metropolis", peers.blocked_metropolis, 200, 2000)]
        plans += [("PyMC with nutpie", peers.nuts, 200, 400)] * (not options.quick)
        if variant == "2pno" and peers.has_mcmcpack():
            plans.append(("MCMCpack", peers.mcmcpack, 500, 4000))
        elif variant == "2pno":
            print("MCMCpack is missing, so it is left out.", file=sys.stderr)
        responses, ours = simulated(variant, 200, 400, options.quick), None
        for name, sampler, tune, draws in plans:
            posterior, seconds = sampler(responses, variant, tune, draws)
            table = mixing_table(posterior, list(map(str, posterior.data_vars)))
            rate = table["ess_bulk"].min() / seconds
            ours = ours or rate
            yield {
                "variant": variant,
                "sampler": name,
                "tune": tune,
                "draws": draws,
                "cpu_s": seconds,
                "worst_ess": table["ess_bulk"].min(),
                "largest_rhat": table["rhat"].max(),
                "ess_per_s": rate,
                "metropolis_over_this": ours / rate,
            }


def _fit_and_report(pipe: Connection, responses: Any, options: dict[str, Any]) -> None:
    import resource

    warnings.simplefilter("ignore", ConvergenceWarning)
    fit([[0, 1], [1, 1]], draws=10, progress=False)  # imports, and the compiled cache
    pipe.send(start := time.process_time())
    result = fit(responses, seed=0, n_jobs=1, progress=False, **options)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    pipe.send(
        {
            "cpu_s": time.process_time() - start,
            "convergence": result.attrs["convergence"],
            "draws_a_chain": result["posterior"].sizes["draw"] * result.attrs["thin"],
            "peak_gb": peak * (1 if sys.platform == "darwin" else 1024) / 1e9,
        }
    )


def fit_alone(
    responses: Any, cpu_limit: float = np.inf, **options: Any
) -> dict[str, Any]:
    """Run ``fit`` in a new process, which is stopped if it passes ``cpu_limit``."""
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe(duplex=False)
    worker = context.Process(target=_fit_and_report, args=(theirs, responses, options))
    worker.start()
    theirs.close()
    try:
        start = ours.recv()
        while not ours.poll(0.5):
            used = sum(psutil.Process(worker.pid).cpu_times()[:2]) - start
            if used > cpu_limit:
                return {"cpu_s": used, "convergence": "stopped unfinished"}
        return ours.recv()
    finally:
        worker.kill()


def shared_responses(options: argparse.Namespace, name: str) -> Any:
    """A file of the data folder, or None."""
    if options.data and (path := options.data / "responses" / name).exists():
        return read_responses(path)
    print(f"{name} is not under --data, so it is left out.", file=sys.stderr)
    return None


def real(options: argparse.Namespace) -> Rows:
    """The whole default fit, until every parameter passes, beside NUTS."""
    X, y = load_breast_cancer(return_X_y=True)
    X, _, y, _ = train_test_split(X, y, test_size=0.3, random_state=0)
    trees = BaggingClassifier(n_estimators=500, random_state=0)
    for name, responses in (
        ("swebench_verified", shared_responses(options, "swebench_verified.csv")),
        ("500 bagged trees x 398", response_matrix(trees, X, y, responses="train")),
    ):
        if responses is not None:
            ours = fit_alone(responses)
            del ours["peak_gb"]  # by now it is this process's
            yield {"matrix": name, "sampler": "metropolis", **ours}
            limit = NUTS_ALLOWANCE * ours["cpu_s"] + COMPILATION_SECONDS
            theirs = fit_alone(responses, limit, sampler="nuts")
            theirs.pop("peak_gb", None)
            ratio = theirs["cpu_s"] / ours["cpu_s"]
            yield {
                "matrix": name,
                "sampler": "nuts",
                **theirs,
                "times_metropolis": ratio,
            }


def large(options: argparse.Namespace) -> Rows:
    """Time and peak memory until the abilities converge on 90 x 9,824."""
    if (responses := shared_responses(options, "mnli.csv.gz")) is not None:
        yield {"matrix": "mnli", **fit_alone(responses, converge_on=["ability"])}


def scaling(options: argparse.Namespace) -> Rows:
    """The time of a sweep for each observed cell; the best of three turns each."""
    shapes = [(200, 400, 0.0), (632, 1265, 0.0), (632, 1265, 0.9), (2000, 4000, 0.9)]
    matrices = [simulated("2pno", n, m, options.quick, gaps) for n, m, gaps in shapes]
    seconds = np.min(
        [
            [peers.blocked_metropolis(y, "2pno", 60, 40)[1] for y in matrices]
            for _ in range(3)
        ],
        axis=0,
    )
    cells = np.array([np.isfinite(y).sum() for y in matrices])
    per_cell = seconds / (100 * peers.CHAINS) / cells
    for y, count, each in zip(matrices, cells, per_cell, strict=True):
        yield {
            "matrix": "{} x {}".format(*y.shape),
            "observed_cells": count,
            "ns_a_cell_a_sweep": each * 1e9,
            "over_first": each / per_cell[0],
        }


def cores(options: argparse.Namespace) -> Rows:
    """Wall time of four chains of 2,000 draws on one core and on two; best of two."""
    responses = simulated("2pno", 200, 400, options.quick)

    def wall(n_jobs: int) -> float:
        start = time.perf_counter()
        fit(
            responses,
            draws=500,
            thin=4,
            converge_on=["ability"],
            n_jobs=n_jobs,
            seed=0,
            progress=False,
        )
        return time.perf_counter() - start

    one, two = np.min([[wall(1), wall(2)] for _ in range(2)], axis=0)
    yield {"one_core_s": one, "two_cores_s": two, "speed_up": one / two}


def second_fit(options: argparse.Namespace) -> Rows:
    """A default fit of 20 x 200 after another in the same process."""
    fit(simulated("2pno", 30, 50, quick=False), draws=10, progress=False)
    responses = simulated("2pno", 20, 200, quick=False)
    with event.install_recorder("numba:compile") as compilations:
        start = time.process_time()
        result = fit(responses, seed=0, progress=False)
        seconds = time.process_time() - start
    yield {
        "cpu_s": seconds,
        "convergence": result.attrs["convergence"],
        "compilations": len(compilations.buffer),
        "pytensor_imported": "pytensor" in sys.modules,
    }


# The order matters: second_fit must run before anything imports PyTensor, and large
# while this process is small, since a child's peak memory starts at its parent's.
PARTS: dict[str, Callable[[argparse.Namespace], Rows]] = {
    part.__name__: part
    for part in (second_fit, large, efficiency, scaling, cores, real)
}

QUICK_PARTS = ["second_fit", "efficiency", "scaling", "cores"]


def main(arguments: list[str] | None = None) -> None:
    """Run the parts that were asked for."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="the folder that holds responses/")
    parser.add_argument("--part", choices=PARTS, action="append")
    parser.add_argument(
        "--out", type=Path, help="benchmarks/speed/results, unless --quick"
    )
    parser.add_argument("--quick", action="store_true", help="small matrices, no NUTS")
    options = parser.parse_args(arguments)
    out = options.out or (None if options.quick else Path(__file__).parent / "results")
    warnings.simplefilter("ignore", ConvergenceWarning)
    for name in options.part or (QUICK_PARTS if options.quick else PARTS):
        with threadpool_limits(1):
            table = pd.DataFrame(PARTS[name](options)).round(3)
        print(f"\n{name}\n{table.to_string(index=False)}", flush=True)
        if out and len(table):
            out.mkdir(parents=True, exist_ok=True)
            table.to_csv(out / f"speed_{name}.csv", index=False)


if __name__ == "__main__":
    main()
