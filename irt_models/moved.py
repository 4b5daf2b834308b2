"""Released module paths still resolve, since pickles and saved files name them."""

import importlib
import sys
from collections.abc import Callable
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from types import ModuleType
from typing import Any

# Each module that defined a public name or a class that gets pickled, and where its
# contents are now.
MOVED = {
    "irt_models.engines.step": "irt_models.engines.pymc.step",
    "irt_models.reading": "irt_models.data.files",
    "irt_models.responses": "irt_models.data.arrays",
    "irt_models.scoring": "irt_models.scoring.newcomers",
    "diagnostics.items": "diagnostics.tables.items",
    "diagnostics.misfit": "diagnostics.predictive.misfit",
    "diagnostics.plots_checks": "diagnostics.plots.checks",
    "diagnostics.plots_ensemble": "diagnostics.plots.ensemble",
    "diagnostics.plots_items": "diagnostics.plots.items",
    "diagnostics.plots_respondents": "diagnostics.plots.respondents",
    "diagnostics.predictive": "diagnostics.predictive.checks",
    "diagnostics.report": "diagnostics.report.page",
    "diagnostics.respondents": "diagnostics.tables.respondents",
    "ensemble.cli": "ensemble.cli.commands",
    "ensemble.encoding": "ensemble.pool.encoding",
    "ensemble.grading": "ensemble.votes.grading",
    "ensemble.members": "ensemble.pool.members",
    "ensemble.mixed": "ensemble.pool.mixed",
    "ensemble.predictions": "ensemble.weighting.predictions",
    "ensemble.pruning": "ensemble.pruning.search",
    "ensemble.selection": "ensemble.pruning.selection",
    "ensemble.storage": "ensemble.storage.folder",
    "ensemble.voting": "ensemble.votes.voting",
    "ensemble.weighing": "ensemble.weighting.weighing",
    "ensemble.weights": "ensemble.weighting.weights",
}


def forward(package: str) -> Callable[[str], Any]:
    """The ``__getattr__`` of a package that was released as one module."""

    def get(name: str) -> Any:
        # `from package import submodule` asks for the attribute first.
        if not name.startswith("__") and not find_spec(f"{package}.{name}"):
            return getattr(importlib.import_module(MOVED[package]), name)
        raise AttributeError(f"module {package!r} has no attribute {name!r}")

    return get


class _Finder(MetaPathFinder, Loader):
    """Imports an old path as the new module. It is asked after every other finder."""

    def find_spec(self, name: str, *_: Any, **__: Any) -> ModuleSpec | None:
        return ModuleSpec(name, self) if name in MOVED else None

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = importlib.import_module(MOVED[module.__name__])


sys.meta_path.append(_Finder())
