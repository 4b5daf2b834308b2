import os
import re
import shutil
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

NOTEBOOKS = sorted((Path(__file__).parents[1] / "notebooks").glob("*.ipynb"))
each_notebook = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)


def outputs(notebook):
    return [output for cell in notebook.cells for output in cell.get("outputs", [])]


def pictures(notebook):
    return sum("image/png" in output.get("data", {}) for output in outputs(notebook))


def test_the_guide_lists_every_notebook():
    guide = (NOTEBOOKS[0].parents[1] / "docs/guide/notebooks.md").read_text("utf-8")
    assert [path.name for path in NOTEBOOKS if path.name not in guide] == []


@each_notebook
def test_it_can_be_read_without_running(path):
    notebook = nbformat.read(path, 4)
    counts = [
        cell.execution_count for cell in notebook.cells if cell.cell_type == "code"
    ]
    assert counts == list(range(1, len(counts) + 1))
    assert pictures(notebook) and path.stat().st_size < 200_000
    for output in outputs(notebook):
        assert output.get("name") != "stderr"
        text = output.get("text") or output["data"]["text/plain"]
        assert not re.search(r"(?<!\w)/\w+/|[A-Z]:\\", text), "a path of a machine"


@pytest.mark.slow
@each_notebook
def test_it_runs_and_converges(path, tmp_path, request):
    notebook = nbformat.read(path, 4)
    if "bfi.csv" in path.read_text("utf-8"):
        shutil.copy(
            request.getfixturevalue("shared_data") / "responses/bfi.csv", tmp_path
        )
    committed = pictures(notebook)
    environment = {k: v for k, v in os.environ.items() if k != "MPLBACKEND"}
    NotebookClient(notebook, timeout=900).execute(cwd=tmp_path, env=environment)
    assert pictures(notebook) == committed
    text = str(outputs(notebook))
    assert "Convergence check passed" in text and "ConvergenceWarning" not in text
