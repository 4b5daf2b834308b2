"""Imports go one way: ensemble, then diagnostics, then irt_models.

tests/ensemble/weighting/test_weights.py holds the light import of the weight functions.
"""

import ast
from importlib.util import resolve_name
from pathlib import Path

import pytest

import irt_models

ROOT = Path(__file__).resolve().parents[1]


def imported_by(path):
    """The dotted name of all that a file imports, inside its functions too."""
    package = ".".join(path.relative_to(ROOT).parent.parts)
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)


def imports_of(folder):
    found = [
        (path.relative_to(ROOT).as_posix(), name)
        for path in (ROOT / folder).rglob("*.py")
        for name in imported_by(path)
    ]
    assert found, f"{folder} has moved"
    return found


@pytest.mark.parametrize(
    "folder, forbidden",
    [
        ("irt_models", ["diagnostics", "ensemble", "sklearn", "benchmarks", "tests"]),
        ("diagnostics", ["ensemble", "benchmarks", "tests"]),
        ("ensemble", ["benchmarks", "tests"]),
    ],
)
def test_imports_go_one_way(folder, forbidden):
    imports = imports_of(folder)
    assert [(f, name) for f, name in imports if name.split(".")[0] in forbidden] == []


def test_io_knows_nothing_of_responses():
    # The package's own names, such as as_cells, would be a way round into data.
    public = irt_models.__all__
    forbidden = [["irt_models", name] for name in ("data", *public)] + [["irt_models"]]
    imports = imports_of("irt_models/io")
    assert [(f, name) for f, name in imports if name.split(".")[:2] in forbidden] == []
