# ruff: noqa: E402 (NumPy reads the number of threads when it is imported)
import os
import subprocess
import sys
import textwrap
from pathlib import Path

# One thread per test process: the suite runs a process on each core.
for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
    os.environ.setdefault(variable, "1")
os.environ.setdefault("MPLBACKEND", "Agg")

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import irt_models
from irt_cli.commands import main
from tests import fits as results

ROOT = Path(__file__).resolve().parents[1]
SHARED_DATA = ROOT.parent / "shared" / "data"


@pytest.fixture(scope="session")
def shared_data():
    """The folder of real data sets that sits beside the checkout."""
    if not SHARED_DATA.is_dir():
        reason = "the real data sets are not in ../shared/data"
        if os.environ.get("IRT_ENSEMBLE_REQUIRE_DATA"):
            pytest.fail(reason)
        pytest.skip(reason)
    return SHARED_DATA


@pytest.fixture
def write(tmp_path):
    """Write text or bytes, exactly as given, to a file in a temporary folder."""

    def write(content, name="data.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture(scope="session")
def python():
    """Run code in a fresh interpreter, for what must not happen in this one."""

    def python(code, *arguments, **environment):
        return subprocess.run(
            [sys.executable, "-c", textwrap.dedent(code), *map(str, arguments)],
            capture_output=True,
            text=True,
            env=os.environ | environment,
            cwd=ROOT,
            check=False,
        )

    return python


@pytest.fixture(scope="session")
def quick_fit():
    return results.quick_fit


@pytest.fixture(scope="session")
def result_from_draws():
    return results.result_from_draws


@pytest.fixture(scope="session")
def awkward():
    """Responses with missing cells, constant rows and columns, and hostile names."""
    responses = irt_models.simulate("2pno", 24, 12, missing=0.1, seed=1).responses
    frame = responses.to_pandas().rename(index="r{}".format, columns="q{}".format)
    frame["q0"], frame["q1"] = 1.0, 0.0
    frame.iloc[0], frame.iloc[1] = 1.0, 0.0
    frame.loc["r0", "q1"] = frame.loc["r1", "q0"] = np.nan
    frame.iloc[2] = frame["q2"] = np.nan
    hostile = ["<script>document.title='ran'</script>", "$x^$", "_under", "模型\x07"]
    return frame.rename(
        index=dict(zip(frame.index[3:], hostile, strict=False)),
        columns=dict(zip(frame.columns[3:], hostile, strict=False)),
    )


@pytest.fixture(scope="session")
def fits(awkward, quick_fit):
    """The awkward responses, fitted in each way that gives another kind of result."""
    return {
        "draws": quick_fit(awkward),
        "no item draws": quick_fit(awkward, item_draws=False),
        "em": quick_fit(awkward, "bernoulli-beta", sampler="em", priors="model-3"),
    }


@pytest.fixture(scope="session")
def cli():
    """Run irt-ensemble in this process, and check its exit status."""

    def cli(*arguments, status=0):
        result = CliRunner().invoke(main, map(str, arguments), catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return cli


@pytest.fixture(scope="session")
def customers():
    """Simulated rows with a text column, gaps and a label that looks like a formula."""
    rng = np.random.default_rng(0)
    size, region = rng.normal(size=80), rng.choice(["007", "north", "süd"], 80)
    score = size + (region == "007") + rng.normal(scale=0.5, size=80)
    return pd.DataFrame(
        {
            "size": np.where(rng.random(80) < 0.1, np.nan, size.round(3)),
            "noise": rng.normal(size=80).round(3),
            "region": region,
            "y": np.where(score > 0.3, "=1+1", "low"),
        }
    )
