"""Each sampler of the speed benchmark, as a function that returns draws and CPU time.

Times include the warm-up, and leave out compilation and the convergence check.
"""

import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import xarray as xr

from irt_models.compat import to_datatree
from irt_models.engines.metropolis import chain as metropolis
from irt_models.engines.run import Settings
from irt_models.problem import make_problem
from irt_models.stopping import StoppingRule

Timed = tuple[xr.Dataset, float]

CHAINS = 2
# MCMCpack has the same predictor, and normal priors only: ours for ability and
# difficulty, and for discrimination one near our log-normal.
_R_SCRIPT = """
suppressMessages(library(MCMCpack))
args <- commandArgs(TRUE)
y <- as.matrix(read.csv(args[1], header = FALSE))
n <- as.integer(args[3:5])
seconds <- system.time(draws <- MCMCirt1d(
  y, burnin = n[1], mcmc = n[2], seed = n[3],
  store.item = TRUE, drop.constant.items = FALSE, t0 = 0, T0 = 1,
  ab0 = c(0, 1), AB0 = diag(c(1 / 4, 1 / 0.36)),
  theta.start = qnorm((rowSums(y) + 0.5) / (ncol(y) + 1)),
  alpha.start = 0, beta.start = 1
))
writeBin(as.vector(t(draws)), args[2])
cat(sum(seconds[1:2]))
"""


def blocked_metropolis(
    responses: np.ndarray, variant: str, tune: int, draws: int
) -> Timed:
    """This package's default sampler."""
    problem = make_problem(responses, variant, None)

    def run(tune: int, draws: int) -> xr.Dataset:
        settings = Settings(
            draws=draws, tune=tune, chains=CHAINS, n_jobs=1, seed=0, progress=False
        )
        rule = StoppingRule(list(problem.dims), None)
        return metropolis.sample(problem, settings, rule).groups["posterior"]

    run(1, 1)
    start = time.process_time()
    return run(tune, draws), time.process_time() - start


def nuts(responses: np.ndarray, variant: str, tune: int, draws: int) -> Timed:
    """nutpie, with its defaults, on the PyMC model with both ridges straightened."""
    import nutpie

    from irt_models.engines.pymc.straighten import straightened
    from irt_models.models import build_model, problem_of

    model = build_model(responses, variant)
    names = [variable.name for variable in model.free_RVs]
    flat = straightened(model, problem_of(model))
    compiled = nutpie.compile_pymc_model(flat, var_names=names)
    start = time.process_time()
    trace = nutpie.sample(
        compiled,
        tune=tune,
        draws=draws,
        chains=CHAINS,
        cores=1,
        seed=0,
        progress_bar=False,
    )
    seconds = time.process_time() - start
    return to_datatree(trace)["posterior"].to_dataset()[names], seconds


def has_mcmcpack() -> bool:
    """Whether R and MCMCpack (Debian's r-cran-mcmcpack) are installed."""
    probe = ["Rscript", "-e", "library(MCMCpack)"]
    return bool(shutil.which("Rscript")) and not (
        subprocess.run(probe, capture_output=True, check=False).returncode
    )


def mcmcpack(responses: np.ndarray, variant: str, tune: int, draws: int) -> Timed:
    """MCMCpack's MCMCirt1d, a Gibbs sampler of the 2PNO."""
    chains, seconds = [], 0.0
    with tempfile.TemporaryDirectory() as folder:
        script, data, out = (Path(folder, name) for name in ("fit.R", "y.csv", "draws"))
        script.write_text(_R_SCRIPT)
        np.savetxt(data, responses, fmt="%d", delimiter=",")
        for seed in range(1, CHAINS + 1):
            command = ["Rscript", *map(str, (script, data, out, tune, draws, seed))]
            done = subprocess.run(command, capture_output=True, text=True, check=True)
            seconds += float(done.stdout.split()[-1])
            chains.append(np.fromfile(out).reshape(draws, -1))
    return xr.Dataset({"all": (("chain", "draw", "parameter"), chains)}), seconds
