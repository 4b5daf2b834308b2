import io
import subprocess
import tarfile
from pathlib import Path

import pytest

HERE = Path(__file__).parent
RELEASES = ["8aa6831", "5df89cd"]  # the latest is last


@pytest.fixture(scope="session", params=RELEASES)
def release(request, tmp_path_factory):
    """A folder that holds the files of a released commit."""
    archive = subprocess.run(
        ["git", "archive", request.param], cwd=HERE.parents[1], capture_output=True
    )
    if archive.returncode:
        pytest.skip(f"commit {request.param} is not in this checkout's history")
    folder = tmp_path_factory.mktemp(request.param)
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(folder, filter="data")
    return folder
