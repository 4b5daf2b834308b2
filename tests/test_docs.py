"""The manual's examples run and its links lead somewhere; `make docs` checks more."""

import importlib
import re
import runpy
import textwrap
import tomllib
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

ROOT = Path(__file__).resolve().parents[1]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").rglob("*.md"))]


def examples(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.S | re.M)


@pytest.mark.slow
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


@pytest.mark.slow
@pytest.mark.filterwarnings("error::irt_models.ConvergenceWarning")
def test_the_introductions_picture_can_be_drawn_again():
    figure = runpy.run_path(str(ROOT / "docs/images/introduction.py"))["draw"]()
    panels = [
        ax.get_title()[0] for ax in figure.axes if ax.get_title() and ax.has_data()
    ]
    assert panels == ["A", "B", "C", "D"]


def test_the_architecture_quotes_the_family_that_is_tested():
    page = (ROOT / "docs/architecture.md").read_text("utf-8")
    source = (ROOT / "tests/irt_models/model/families/logit_normal.py").read_text(
        "utf-8"
    )
    quoted = re.findall(r"^```py\n(.*?)^```", page, re.S | re.M)[0]
    for method in quoted.split("\n\n\n"):
        assert textwrap.indent(method, "    ") in source


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize("package", ["irt_models", "diagnostics", "ensemble"])
def test_every_public_name_has_a_docstring(package):
    module = importlib.import_module(package)
    for name in module.__all__:
        thing = getattr(module, name)
        # A dataclass without a docstring is given its signature as one.
        assert thing.__doc__ and not thing.__doc__.startswith(f"{name}("), name


def test_the_citation_and_the_changelog_name_this_version():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    citation = (ROOT / "CITATION.cff").read_text("utf-8").splitlines()
    changelog = (ROOT / "CHANGELOG.md").read_text("utf-8").splitlines()
    assert f"version: {project['version']}" in citation
    assert f"## {project['version']}" in changelog
