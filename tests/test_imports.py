"""Imports go one way: ensemble, then diagnostics, then irt_models."""

import ast
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]


@pytest.mark.parametrize(
    "package, forbidden",
    [
        ("irt_models", {"diagnostics", "ensemble", "sklearn", "benchmarks"}),
        ("diagnostics", {"ensemble", "benchmarks"}),
        ("ensemble", {"benchmarks"}),
    ],
)
def test_imports_go_one_way(package, forbidden):
    imported = set()
    for path in (ROOT / package).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Import):
                imported |= {alias.name.split(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                imported.add(node.module.split(".")[0])
    assert "numpy" in imported
    assert not imported & forbidden
