"""Imports go one way, between folders and between files; lazy and typing ones too.

tests/ensemble/weighting/test_weights.py holds the light import of the weight functions.
"""

import ast
from functools import cache
from graphlib import TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
PACKAGES = ("irt_models", "diagnostics", "ensemble", "irt_cli")

# A module is in the row with its longest prefix, and imports from no row below.
ROWS = [
    ("irt_models.exceptions", "irt_models.limits", "irt_models.compat"),
    ("irt_models.io",),
    ("irt_models.data",),
    ("irt_models.model",),
    ("irt_models.engines",),
    ("irt_models",),
    ("irt_models.scoring",),
    ("diagnostics",),
    ("ensemble.exceptions", "ensemble.threads", "ensemble.data"),
    ("ensemble.votes",),
    ("ensemble.pruning",),
    ("ensemble.weighting",),
    ("ensemble.pool",),
    ("ensemble",),
    ("ensemble.storage",),
    ("irt_cli",),
]


def module_of(path):
    return ".".join(path.relative_to(ROOT).with_suffix("").parts)


FILES = {module_of(p): p for name in PACKAGES for p in (ROOT / name).rglob("*.py")}


def imported_by(path):
    """The dotted name of all that a file imports, inside its functions too."""
    package = ".".join(path.relative_to(ROOT).parent.parts)
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)


@cache
def exports(module):
    """What a lazy module offers, each name with its full path."""
    path = ROOT.joinpath(*module.split("."))
    stubs = [p for p in (path / "__init__.pyi", path.with_suffix(".pyi")) if p.exists()]
    return {name.rpartition(".")[2]: name for p in stubs for name in imported_by(p)}


def home(name):
    """The module that defines what is imported under this name."""
    module, _, last = name.rpartition(".")
    if name in FILES or f"{name}.__init__" in FILES:
        return name if name in FILES else f"{name}.__init__"
    if last in exports(module):
        return home(exports(module)[last])
    return module if module in FILES else f"{module}.__init__"


IMPORTS = [(module, name) for module, p in FILES.items() for name in imported_by(p)]
EDGES = sorted({(m, home(n)) for m, n in IMPORTS if n.split(".")[0] in PACKAGES})


def row_of(module):
    rows = {prefix: i for i, row in enumerate(ROWS) for prefix in row}
    return rows[max((p for p in rows if f"{module}.".startswith(f"{p}.")), key=len)]


def folder_of(module):
    base = row_of(module) in (0, row_of("ensemble.data"))
    return module if base and module.count(".") == 1 else module.rpartition(".")[0]


def test_each_row_imports_only_from_those_above():
    assert len(EDGES) > 100
    assert [(a, b) for a, b in EDGES if row_of(b) > row_of(a)] == []


@pytest.mark.parametrize("unit", [str, folder_of], ids=["files", "folders"])
def test_there_are_no_circles(unit):
    graph = TopologicalSorter()
    for a, b in EDGES:
        if unit(a) != unit(b):
            graph.add(unit(a), unit(b))
    graph.prepare()  # raises, and names the circle


def test_the_product_needs_no_tests_and_the_models_no_classifiers():
    libraries = {(m.split(".")[0], name.split(".")[0]) for m, name in IMPORTS}
    assert {library for _, library in libraries}.isdisjoint({"tests", "benchmarks"})
    assert ("irt_models", "sklearn") not in libraries


def test_a_package_uses_another_through_its_interface():
    lazy = [*PACKAGES, "irt_models.io", *(f"{p}.interface" for p in PACKAGES)]
    offered = {f"{module}.{name}" for module in lazy for name in exports(module)}
    assert [
        (module, name)
        for module, name in IMPORTS
        if name.split(".")[0] in set(PACKAGES) - {module.split(".")[0]}
        and name not in {*offered, *lazy}
        and not name.startswith("irt_models.exceptions.")
    ] == []
