"""The table of engines. Each is imported on demand, so a fit loads only its own."""

from __future__ import annotations

import importlib
from collections.abc import Callable
from dataclasses import dataclass
from types import ModuleType

from irt_models.engines import reasons
from irt_models.exceptions import check_choice
from irt_models.model.priors import Priors, get_priors
from irt_models.model.structure import Structure, get_structure
from irt_models.model.variants import Variant, get_variant


@dataclass(frozen=True)
class Engine:
    """A way to fit a problem.

    ``why_not`` gives the reason that it cannot serve a model, or None. It takes no
    responses, so that it can be asked before they are collected. An engine that
    ``takes_models`` also samples a PyMC model that a user has edited.
    One that is ``driven`` by ``driver.run_chains`` thins and drops draws as it goes.
    One that ``holds_items`` serves ``fixed``.
    """

    module: str
    why_not: Callable[[Variant, Priors, Structure], str | None] = lambda *model: None
    takes_models: bool = False
    driven: bool = False
    holds_items: bool = True

    def load(self) -> ModuleType:
        """Import the module, whose ``sample`` runs the engine."""
        return importlib.import_module(f"{__package__}.{self.module}")


# "auto" takes the first that can serve the model.
ENGINES = {
    "metropolis": Engine("metropolis.chain", reasons.why_not_metropolis, driven=True),
    "nuts": Engine("pymc.nuts", takes_models=True),
    "random-walk": Engine("pymc.random_walk", takes_models=True),
    "gibbs": Engine(
        "gibbs.chain", reasons.why_not_gibbs, driven=True, holds_items=False
    ),
    "em": Engine("em", reasons.why_not_em, holds_items=False),
}


def choose_engine(
    sampler: str,
    variant: str | Variant,
    priors: Priors | str | None,
    structure: Structure | None = None,
    anchored: bool = False,
) -> str:
    """The name of the engine to run. Raises ValueError if it cannot serve the model."""
    check_choice("sampler", sampler, ["auto", *ENGINES])
    model = get_variant(variant), get_priors(priors), get_structure(structure)
    if sampler == "auto":
        return next(name for name, row in ENGINES.items() if not row.why_not(*model))
    if anchored and not ENGINES[sampler].holds_items:
        raise ValueError(
            f"Sampler {sampler!r} holds no item fixed; use sampler='auto'."
        )
    if reason := ENGINES[sampler].why_not(*model):
        raise ValueError(f"Sampler {sampler!r} {reason}")
    return sampler
