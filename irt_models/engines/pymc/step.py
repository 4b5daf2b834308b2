"""The blocked sampler as a PyMC step method."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from pytensor.graph.traversal import ancestors

from irt_models import compat
from irt_models.engines.kernels.state import REAL
from irt_models.engines.metropolis.chain import (
    DEFAULT_TUNE,
    MetropolisChain,
)
from irt_models.engines.table import choose_engine
from irt_models.model.problem import Problem
from irt_models.model.pymc_model import declare, problem_of

pm = compat.pymc()

from pymc.step_methods.compound import BlockedStep  # noqa: E402

if TYPE_CHECKING:
    from pymc import Model


class BlockedMetropolis(BlockedStep):
    """The sampler of ``fit(sampler="metropolis")``, for ``pm.sample(step=...)``.

    It updates the variables that ``build_model`` declared, and adapts during the first
    200 tuning steps. Deterministics and unrelated variables may be added to the model;
    anything that changes the posterior of these variables needs ``sample_model``.

    Parameters
    ----------
    model : pymc.Model, optional
        By default the model of the enclosing ``with`` block.

    Examples
    --------
    >>> import pymc as pm
    >>> from irt_models import build_model, simulate
    >>> with build_model(simulate("2pno", 30, 8, seed=0).responses):
    ...     trace = pm.sample(step=BlockedMetropolis(), tune=200)  # doctest: +SKIP
    """

    name = "blocked_metropolis"
    default_blocked = True
    stats_dtypes_shapes: ClassVar[dict[str, Any]] = {}  # type: ignore[misc]

    def __init__(self, *, model: Model | None = None) -> None:
        model = pm.modelcontext(model)
        self._problem = problem_of(model)
        if self._problem.structure:
            raise ValueError(
                "BlockedMetropolis is no step method for a structure; fit samples that "
                "with the same moves, and sample_model(model) with NUTS."
            )
        _check_unchanged(model, self._problem)
        choose_engine("metropolis", self._problem.variant, self._problem.priors)
        self._start_chain = MetropolisChain.factory(self._problem)
        self._values = {
            name: model.rvs_to_values[model[variable.sampled]]
            for name, variable in self._problem.variables.items()
            if variable.sampled in model.named_vars  # not if all of it is fixed
        }
        self.vars = list(self._values.values())
        self.rng = np.random.default_rng()

    @property  # type: ignore[override]
    def rng(self) -> np.random.Generator:
        """The generator. PyMC sets a new one for each chain, which starts afresh."""
        return self._rng

    @rng.setter
    def rng(self, rng: np.random.Generator) -> None:
        self._rng = rng
        self.tune = True
        self._chain: MetropolisChain | None = None
        self._warm_up: Iterator[int] = iter(())

    def __getstate__(self) -> dict[str, Any]:
        # A running warm-up cannot be pickled, and each process starts its own chain.
        return self.__dict__ | {"_chain": None, "_warm_up": iter(())}

    def step(
        self, point: dict[str, np.ndarray]
    ) -> tuple[dict[str, np.ndarray], list[dict]]:
        """Run one sweep from ``point``."""
        is_first = self._chain is None
        if self._chain is None:
            self._chain = self._start_chain(self.rng)
            self._warm_up = self._chain.warm_up(DEFAULT_TUNE, batch=1)
        chain, space = self._chain, self._chain.space
        # PyMC's default transforms are the scales that the kernels work on.
        entries = {
            value.name: space.entries[name][space.free[space.entries[name]]]
            for name, value in self._values.items()
        }
        real = chain.state[REAL].copy()
        # From PyMC's start, slopes of either sign may run into their mirror mode.
        if not (is_first and self.tune and self._problem.variant.family.lines):
            for key, own in entries.items():
                real[own] = point[key].ravel()
        if not np.array_equal(real, chain.state[REAL]):
            chain.state[:] = space.state_of(real, self.rng)

        if not (self.tune and next(self._warm_up, 0)):
            chain.advance(1, 1)
        real = chain.state[REAL]
        moved = {k: real[own].reshape(point[k].shape) for k, own in entries.items()}
        return point | moved, [{}]


def _check_unchanged(model: Model, problem: Problem) -> None:
    """Refuse a model in which the kernels would sample another posterior."""
    original = declare(problem)
    names = [variable.name for variable in original.free_RVs]
    changed = [
        name
        for name in names
        if model.named_vars.get(name) not in model.free_RVs
        or model.rvs_to_values[model[name]].name
        != original.rvs_to_values[original[name]].name
    ]
    if not changed:
        own = {model[name] for name in names}
        changed = [
            term.name
            for term in model.basic_RVs + model.potentials
            if term not in own
            and term.name != "response"
            and own & set(ancestors([term]))
        ]
    if changed:
        raise ValueError(
            f"BlockedMetropolis samples the posterior that build_model declared, but "
            f"{changed} changes it; use sample_model(model)."
        )
