"""The peers of the speed benchmark, and our own fit as it is timed beside them."""

import shutil
import subprocess
import tempfile
import time
import timeit
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from irt_models import compat, fit

Timed = tuple[xr.Dataset, float]


def our_fit(responses: Any, variant: str, **options: Any) -> tuple[xr.DataTree, float]:
    """The whole of ``fit`` on one core, check included, once it has been compiled."""
    options = {"seed": 0, "n_jobs": 1, "progress": False} | options
    fit(responses, variant, **(options | {"draws": 1, "tune": 1, "chains": 1}))
    start = time.process_time()
    return fit(responses, variant, **options), time.process_time() - start


def hand_written_model(y: np.ndarray, variant: str) -> Any:
    """As a practised PyMC user would write it: dense, and with no shift ridge."""
    pm = compat.pymc()
    n, m = y.shape
    with pm.Model() as model:
        ability = pm.ZeroSumNormal("ability", shape=n)
        slope = pm.math.exp(pm.Normal("log_discrimination", 0, 0.5, shape=m))
        eta = ability[:, None] * slope - pm.Normal("difficulty", 0, 2, shape=m)
        if variant == "beta":
            tau = pm.Normal("log_precision", 0, 3, shape=m)
            a, b = pm.math.exp((tau + eta) / 2), pm.math.exp((tau - eta) / 2)
            pm.Beta("response", a, b, observed=y)
            return model
        chance = pm.math.invprobit(eta)
        if variant == "3pno":
            guess = pm.Beta("guessing", 1, 19, shape=m)
            chance = guess + (1 - guess) * chance
        pm.Bernoulli("response", pm.math.clip(chance, 1e-12, 1 - 1e-12), observed=y)
    return model


def nutpie_draws(model: Any, seed: int, tune: int = 300, draws: int = 1000) -> Timed:
    """Two chains of nutpie. Neither its compilation nor a check is counted."""
    import nutpie

    compiled = nutpie.compile_pymc_model(model)
    start = time.process_time()
    trace = nutpie.sample(
        compiled,
        tune=tune,
        draws=draws,
        chains=2,
        cores=1,
        seed=seed,
        progress_bar=False,
    )
    seconds = time.process_time() - start
    names = [variable.name for variable in model.free_RVs]
    return compat.to_datatree(trace)["posterior"].to_dataset()[names], seconds


def has_r(package: str) -> bool:
    """Whether Rscript is on the path, with a package."""
    probe = ["Rscript", "-e", f"library({package})"]
    return bool(shutil.which("Rscript")) and not (
        subprocess.run(probe, capture_output=True, check=False).returncode
    )


def r_seconds(package: str, call: str, table: Any, repeats: int = 3) -> float:
    """The least CPU time of an R call on the table ``x``, with the package loaded."""
    script = f"""
    suppressMessages(library({package}))
    x <- read.csv(commandArgs(TRUE)[1], stringsAsFactors = TRUE)
    cat(min(sapply(1:{repeats}, function(k) sum(system.time({call})[1:2]))))
    """
    with tempfile.TemporaryDirectory() as folder:
        source, data = Path(folder, "fit.R"), Path(folder, "x.csv")
        source.write_text(script)
        table.to_csv(data, index=False)
        command = ["Rscript", str(source), str(data)]
        done = subprocess.run(command, capture_output=True, text=True, check=True)
    return float(done.stdout.split()[-1])


def pypi_mirt_seconds(table: Any, variant: str) -> float:
    """The least CPU time of three fits with standard errors; NaN if it is missing."""
    if not find_spec("mirt"):
        return np.nan
    from mirt import fit_mirt

    model = {"2pl": "2PL", "graded": "GRM", "partial-credit": "GPCM"}[variant]
    y = (table - table.min()).fillna(-1).to_numpy(int)
    timer = timeit.Timer(lambda: fit_mirt(y, model), timer=time.process_time)
    return min(timer.repeat(3, 1))
