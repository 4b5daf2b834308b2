"""fit and the chain driver, as a user meets them."""

import _thread
import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numba
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import irt_models
from irt_models import (
    ConvergenceWarning,
    Prior,
    Priors,
    Thresholds,
    fit,
    get_priors,
    simulate,
)
from irt_models.engines import driver
from irt_models.engines.kernels.compiled import kernel
from irt_models.engines.stopping import StoppingRule, assess
from irt_models.model.results import estimates

pytestmark = pytest.mark.filterwarnings("ignore::irt_models.ConvergenceWarning")

RESPONSES = simulate("2pno", 12, 8, missing=0.1, seed=0).responses
GIBBS = {"sampler": "gibbs", "priors": "model-2"}


def quick(responses=RESPONSES, variant="2pno", **options):
    return fit(responses, variant, **({"seed": 0, "progress": False} | options))


@pytest.mark.filterwarnings("error")
def test_result_layout():
    table = pd.DataFrame(RESPONSES.values, list("abcdefghijkl"), list("stuvwxyz"))
    result = quick(table, "3pno", priors="model-1")
    posterior = result["posterior"]
    assert set(result.children) == {"posterior", "sample_stats", "observed_data"}
    assert posterior["ability"].dims == ("chain", "draw", "respondent")
    for name in ("difficulty", "discrimination", "guessing"):
        assert posterior[name].dims == ("chain", "draw", "item")
    assert list(posterior["item"].values) == list("stuvwxyz")
    assert (posterior["discrimination"] > 0).all()
    observed = result["observed_data"]
    cells = table.values[observed["respondent_index"], observed["item_index"]]
    np.testing.assert_array_equal(observed["response"], cells)
    assert len(cells) == table.notna().sum().sum()
    assert get_priors(result) == get_priors("model-1")
    expected = {
        "variant": "3pno",
        "sampler": "metropolis",
        "seed": 0,
        "format_version": 3,
    }
    assert expected.items() <= result.attrs.items()
    assert result.attrs["convergence"] == assess(result).status == "passed"


@pytest.mark.parametrize("options", [{}, GIBBS])
def test_draws_depend_on_the_seed_and_not_on_the_cores(options):
    one, two = (quick(n_jobs=n_jobs, draws=50, **options) for n_jobs in (1, 2))
    xr.testing.assert_identical(one, two)
    assert not one["posterior"].equals(quick(seed=1, draws=50, **options)["posterior"])
    assert len(np.unique(one["posterior"]["ability"][:, 0, 0])) == 4


def test_an_unseeded_fit_records_a_seed_that_repeats_it():
    first = quick(seed=None, draws=10)
    xr.testing.assert_identical(first, quick(seed=first.attrs["seed"], draws=10))


def test_thinning_keeps_every_kth_sweep():
    full, thinned = quick(draws=60), quick(draws=20, thin=3)
    np.testing.assert_array_equal(
        thinned["posterior"]["ability"], full["posterior"]["ability"][:, 2::3]
    )


def test_dropped_item_draws_leave_their_moments():
    # What is checked sets the steps of a sweep, so both fits check the same.
    full = quick(draws=60, converge_on=["ability"])
    lean = quick(draws=60, item_draws=False)
    assert list(lean["posterior"].data_vars) == ["ability"]
    xr.testing.assert_allclose(estimates(lean), estimates(full))
    np.testing.assert_allclose(
        lean["item_summary"]["difficulty"].sel(statistic="sd"),
        full["posterior"]["difficulty"].std(("chain", "draw")),
    )


def test_chains_grow_until_the_check_passes_and_thin_themselves(monkeypatch):
    refusals, is_met = iter([True] * 10), StoppingRule.is_met
    monkeypatch.setattr(
        StoppingRule, "is_met", lambda *own: not next(refusals, False) and is_met(*own)
    )
    result = quick(converge_on=["ability"])
    thin, kept = result.attrs["thin"], result["posterior"].sizes["draw"]
    assert result.attrs["convergence"] == "passed"
    assert thin > 1
    assert kept <= 1000
    assert assess(result, ["ability"]).table["rhat"].max() <= 1.01
    same = quick(draws=kept, thin=thin, converge_on=["ability"])
    xr.testing.assert_identical(result["posterior"], same["posterior"])


def test_the_cap_ends_sampling_with_a_warning():
    with pytest.warns(ConvergenceWarning, match="not converged.*R-hat") as caught:
        result = quick(thresholds=Thresholds(rhat=1.0), max_draws=1500)
    assert caught[0].filename == __file__
    assert result["sample_stats"]["sweep"].max() == 1500
    assert result.attrs["convergence"] == "failed"


def test_a_cap_just_past_a_full_store_keeps_it_full():
    result = quick(thresholds=Thresholds(rhat=1.0), max_draws=1001)
    assert result["posterior"].sizes["draw"] == 1000


def test_one_chain_is_not_assessable_and_is_not_extended():
    with pytest.warns(ConvergenceWarning, match="One chain"):
        result = quick(chains=1)
    assert result.attrs["convergence"] == "not-assessable"
    assert result["sample_stats"]["sweep"].max() == 500


def test_converge_on_decides_the_verdict():
    result = quick(converge_on=["ability"])
    assert json.loads(result.attrs["converge_on"]) == ["ability"]
    result["posterior"]["difficulty"][0] += 5
    assert assess(result, ["ability"]).status == "passed"
    assert assess(result).status == "failed"


@pytest.fixture
def ctrl_c_is_heard():
    """A test run that a shell starts in the background inherits an ignored SIGINT."""
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, inherited)


@pytest.mark.usefixtures("ctrl_c_is_heard")
def test_ctrl_c_returns_the_draws_so_far(monkeypatch):
    whole = quick(draws=400)
    append = driver.DrawStore.append

    def append_then_interrupt(store, batches):
        append(store, batches)
        if store.n_draws >= 100:
            _thread.interrupt_main()

    monkeypatch.setattr(driver, "_CELLS_PER_ROUND", 20_000)
    monkeypatch.setattr(driver.DrawStore, "append", append_then_interrupt)
    with pytest.warns(ConvergenceWarning) as caught:
        part = quick(draws=400)
    assert "interrupted" in str(caught[0].message)
    kept = part["posterior"].sizes["draw"]
    assert part.attrs["interrupted"] == 1
    assert 100 <= kept < 400
    xr.testing.assert_equal(
        part["posterior"]["ability"], whole["posterior"]["ability"][:, :kept]
    )


def test_progress_goes_to_standard_error(capsys):
    quick(draws=10, tune=5, progress=True)
    out, err = capsys.readouterr()
    assert not out
    assert "15/15" in err


GAMMA = Priors(discrimination=Prior("Gamma", alpha=4, beta=4))


@pytest.mark.parametrize(
    "options, message",
    [
        ({"variant": "4pno"}, "'4pno'.*'1pno', '2pno'"),
        ({"sampler": "hmc"}, "'hmc'.*'nuts'"),
        ({"priors": "model-4"}, "'model-4'.*'model-1'"),
        ({"priors": {"ability": 1}}, r"Priors\(...\)"),
        ({"responses": [[0, 2], [1, 1]]}, "2"),
        ({"responses": [[0, 0.5], [1, 1]]}, "0.5.*'beta'"),
        ({"variant": "beta"}, "binary variant"),
        ({"draws": 0}, "draws is 0"),
        ({"chains": 2.5}, "chains is 2.5"),
        ({"n_jobs": 0}, "n_jobs is 0"),
        ({"seed": -1}, "seed is -1"),
        ({"thresholds": 1.05}, "1.05.*Thresholds"),
        ({"converge_on": ["guessing"]}, "'guessing'.*'ability'"),
        ({"sampler": "gibbs"}, "LogNormal.*priors='model-2'"),
        ({"sampler": "gibbs", "variant": "2pl"}, "'2pno'.*not '2pl'"),
        ({"sampler": "em"}, "'bernoulli-beta'.*not '2pno'"),
        (
            {"sampler": "em", "variant": "1pl", "priors": "model-1"},
            "StudentT.*'model-3'",
        ),
        ({"sampler": "metropolis", "priors": GAMMA}, "Gamma.*sampler='nuts'"),
    ],
)
def test_bad_input_names_the_value_and_the_fix(options, message):
    with pytest.raises(ValueError, match=message):
        quick(**options)


def run_python(code, **options):
    done = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, **options
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def test_a_later_fit_compiles_nothing_and_builds_no_graph():
    quick(draws=10)  # fills the disk cache
    code = """
import sys
from numba.core import event
from irt_models import fit, simulate
with event.install_recorder("numba:compile") as compiled:
    for shape in [(9, 9), (20, 200)]:
        fit(simulate("2pno", *shape, seed=0).responses, draws=10)
print(len(compiled.buffer), "pytensor" in sys.modules, "arviz" in sys.modules)
"""
    assert run_python(code) == "0 False False"


@pytest.mark.slow
def test_an_upgrade_is_not_served_the_old_kernels(tmp_path):
    """Only a file that the cached kernel calls into changes, as pip might leave it."""
    package = tmp_path / "irt_models"
    ignore = shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(irt_models.__file__).parent, package, ignore=ignore)
    code = """
from irt_models import fit
print(float(fit([[0, 1], [1, 1]], draws=50, seed=0)["posterior"]["ability"].mean()))
"""
    assert abs(float(run_python(code, cwd=tmp_path))) < 1
    maths = package / "engines" / "kernels" / "vector_math.py"
    maths.write_text(maths.read_text().replace("return x * _poly", "return 5 + _poly"))
    assert float(run_python(code, cwd=tmp_path)) > 2


@pytest.mark.slow
def test_the_fit_that_compiles_has_the_draws_of_later_ones(tmp_path):
    code = """
from irt_models import fit, simulate
responses = simulate("2pno", 40, 60, seed=0).responses
for options in [{}, {"variant": "3pl"}, {"sampler": "gibbs", "priors": "model-2"}]:
    result = fit(responses, draws=3, chains=1, seed=5, **options)
    print(result["posterior"]["ability"].values.tolist())
"""
    env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    compiling = run_python(code, env=env)
    assert any(tmp_path.rglob("*.nbc"))
    assert run_python(code, env=env) == compiling


@pytest.fixture
def fresh_kernel(tmp_path, monkeypatch):
    """Make a small kernel anew, as a new process would, cached in tmp_path."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))

    def fresh_kernel():
        return kernel(lambda x: 2 * x)

    return fresh_kernel


@pytest.mark.parametrize("files", ["*.nbi", "*.nbc"])
@pytest.mark.parametrize(
    "damage",
    [lambda b: b"", lambda b: b[: len(b) // 2], lambda b: bytes(len(b))],
    ids=["emptied", "cut short", "zeroed"],
)
def test_a_damaged_cache_is_compiled_again_and_mended(
    fresh_kernel, tmp_path, files, damage
):
    fresh_kernel()(1)
    (path,) = tmp_path.rglob(files)
    path.write_bytes(damage(path.read_bytes()))
    for n_loaded in (0, 1):
        double = fresh_kernel()
        assert (double(4), len(double.stats.cache_hits)) == (8, n_loaded)


def test_a_cache_that_cannot_be_written_costs_only_a_compilation(fresh_kernel):
    double = fresh_kernel()
    folder = Path(double.stats.cache_path)
    folder.rmdir()
    folder.touch()
    assert double(4) == 8


def test_an_install_with_nowhere_to_cache_still_works(tmp_path):
    # Files where the cache folders would go: unlike permissions, they stop root too.
    package = tmp_path / "irt_models"
    ignore = shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(irt_models.__file__).parent, package, ignore=ignore)
    folders = [path.parent for path in package.rglob("__init__.py")]
    for blocked in (*(f / "__pycache__" for f in folders), tmp_path / "home"):
        blocked.touch()
    home = str(tmp_path / "home")
    env = os.environ | {"HOME": home, "XDG_CACHE_HOME": home, "NUMBA_CACHE_DIR": ""}
    code = """
import numpy as np
from irt_models.engines.gibbs.latents import normal_excess
print(normal_excess(1.0, np.random.default_rng(0)) > 0, normal_excess.stats.cache_path)
"""
    assert run_python(code, cwd=tmp_path, env=env) == "True None"
