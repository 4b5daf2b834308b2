import ast
import importlib
from pathlib import Path

import pytest
from click.testing import CliRunner

from benchmarks.datasets import multiangle
from benchmarks.papers.chen_ahn import run as chen_ahn
from benchmarks.papers.guo import run as guo
from benchmarks.speed import pruning as pruning_speed

PAPERS = Path(guo.__file__).parents[1]


def invoke(module, *arguments):
    return CliRunner().invoke(
        module.main, list(map(str, arguments)), catch_exceptions=False
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("module", "name", "rows", "figures"),
    [
        (guo, "guo", ["iris", "MM forward less UWA forward"], ["pruning-size"]),
        (
            chen_ahn,
            "chen-ahn",
            ["skewed | difficulty | Model 3", "iris", "gain of Model 3", "Default"],
            ["checkerboard", "ensemble-size", "error-ratios"],
        ),
    ],
)
def test_quick_study_and_its_report_from_saved_trials(
    tmp_path, module, name, rows, figures
):
    options = ["--quick", "--only", "iris", "--jobs", 1, "--out", tmp_path]
    first = invoke(module, *options)
    assert first.exit_code == 0
    folder = tmp_path / f"{name}-quick"
    report = (folder / f"{name}.md").read_text(encoding="utf-8")
    assert report in first.stdout
    assert "nan" not in report.split()
    for row in rows:
        assert f"\n| {row} |" in report
    assert sorted(p.stem for p in folder.glob("*.png")) == [
        f"papers-{f}" for f in figures
    ]
    assert invoke(module, *options, "--minutes", 0).stdout == first.stdout


def test_a_folder_of_ones_own_data(tmp_path):
    points = multiangle(45)
    table = points.X.assign(side=points.X["x1"].gt(0).map({True: "r", False: "l"}))
    table.loc[:3, ["x2", "side"]] = None
    table.assign(kind=[f"k{label}" for label in points.y]).to_csv(
        tmp_path / "mine.csv", index=False
    )
    result = invoke(guo, "--quick", "--jobs", 1, "--data", tmp_path, "--out", tmp_path)
    assert "\n| mine |" in result.stdout


@pytest.mark.parametrize("module", [guo, chen_ahn])
def test_bad_options_are_named(tmp_path, module):
    for options, status, message in [
        (["--data", tmp_path], 2, "holds no CSV file"),
        (["--only", "irish"], 2, "Unknown data set 'irish'"),
        (["--minutes", 0], 1, "Too few trials"),
    ]:
        result = invoke(module, "--quick", "--out", tmp_path, *options)
        assert (result.exit_code, message in result.stderr) == (status, True)


def test_quick_pruning_benchmark():
    pytest.importorskip("resource")
    output = invoke(pruning_speed, "--quick").stdout
    assert "| uwa forward |" in output
    assert "| backward |" in output


def test_studies_use_only_public_names():
    packages = ("irt_models", "diagnostics", "ensemble")
    imports = [
        node
        for path in PAPERS.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        if isinstance(node, ast.ImportFrom) and node.module.startswith(packages)
    ]
    assert {node.module for node in imports} == set(packages)
    for node in imports:
        public = importlib.import_module(node.module).__all__
        assert {alias.name for alias in node.names} <= set(public)
