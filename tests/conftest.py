import os
from pathlib import Path

# One thread per test process: the suite runs a process on each core.
for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
    os.environ.setdefault(variable, "1")
os.environ.setdefault("MPLBACKEND", "Agg")

import pytest  # noqa: E402

SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def shared_data():
    """The folder of real data sets that sits beside the checkout."""
    if not SHARED_DATA.is_dir():
        reason = "the real data sets are not in ../shared/data"
        if os.environ.get("IRT_ENSEMBLE_REQUIRE_DATA"):
            pytest.fail(reason)
        pytest.skip(reason)
    return SHARED_DATA
