"""The manual's examples run, its links lead somewhere, and it lists the whole API."""

import importlib
import re
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def examples(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.S | re.M)


@pytest.mark.filterwarnings("error::irt_models.ConvergenceWarning")
@pytest.mark.parametrize(
    "page", list(filter(examples, PAGES)), ids=lambda page: page.name
)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    for example in examples(page):
        exec(compile(example, page.name, "exec"), namespace)
    plt.close("all")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize("package", ["irt_models", "diagnostics", "ensemble"])
def test_the_reference_lists_exactly_the_public_names(package):
    reference = (ROOT / "docs" / "api.md").read_text("utf-8")
    section = reference.split(f"\n## {package}\n")[1].split("\n## ")[0]
    module = importlib.import_module(package)
    assert sorted(re.findall(r"^\| `(\w+)", section, re.M)) == sorted(module.__all__)
    assert [name for name in module.__all__ if not getattr(module, name).__doc__] == []
