import os
import subprocess
import sys
import textwrap
from pathlib import Path

# One thread per test process: the suite runs a process on each core.
for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
    os.environ.setdefault(variable, "1")
os.environ.setdefault("MPLBACKEND", "Agg")

import pytest  # noqa: E402

from tests import fits  # noqa: E402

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
    return fits.quick_fit


@pytest.fixture(scope="session")
def result_from_draws():
    return fits.result_from_draws
