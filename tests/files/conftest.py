import os
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from ensemble.cli.commands import main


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
            cwd=Path(__file__).parents[2],
            check=False,
        )

    return python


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
