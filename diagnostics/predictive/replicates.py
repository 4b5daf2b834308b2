"""New responses under each draw, for the checks to set beside the real ones."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np
from scipy.special import ndtri

from diagnostics.draws import Parameters, spaced
from irt_models.exceptions import check_count
from irt_models.interface import Fitted, Problem, keep_freed_memory

LEVEL = 0.05
# With fewer replicates, no two-sided p-value could fall below the level.
MIN_REPLICATES = 40
N_REPLICATES = 200


class Layout:
    """Where the cells lie. A full matrix needs no indices, which halves the time."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.cells = problem, problem.cells
        self.family = problem.variant.family
        cells, (n, m) = self.cells, self.cells.shape
        self._at = cells.respondent_index.astype(int), cells.item_index.astype(int)
        self.full = len(cells.response) == n * m and np.array_equal(
            self._at[0] * m + self._at[1], np.arange(n * m)
        )

    def spread(self, draw: Parameters) -> Parameters:
        """Parameters that broadcast to the cells, once the result is flattened."""
        (n, m), trials = self.cells.shape, self.cells.trials
        at = (np.arange(n)[:, np.newaxis], np.arange(m)) if self.full else self._at
        found = self.problem.at_cells(draw, *at)
        if trials is not None:
            found["trials"] = trials.reshape(n, m) if self.full else trials
        return found

    def totals(self, values: np.ndarray, dim: str) -> np.ndarray:
        """The sum of the cells' values for each respondent, or for each item."""
        axis, shape = int(dim == "item"), self.cells.shape
        if not self.full:
            return np.bincount(self._at[axis], values, shape[axis])
        matrix = values.reshape(shape)
        return (matrix.T if axis else matrix) @ np.ones(shape[1 - axis])


@dataclass(frozen=True, eq=False)
class Expectation:
    """What one draw of the parameters says of each cell."""

    layout: Layout
    draw: Parameters

    @cached_property
    def mean(self) -> np.ndarray:
        return self.layout.problem.tabulated.mean(self._parameters).ravel()

    @cached_property
    def variance(self) -> np.ndarray:
        return self.layout.family.variance_given(self.mean, self._parameters).ravel()

    @cached_property
    def residual(self) -> np.ndarray:
        """The real responses less their means."""
        return self.layout.cells.response - self.mean

    @cached_property
    def _parameters(self) -> Mapping[str, np.ndarray]:
        return self.layout.family.prepared(self.layout.spread(self.draw))

    def group_totals(self, size: int, *values: np.ndarray) -> list[np.ndarray]:
        """Sums shaped (group, item), in groups by the ability that an item measures."""
        cells, design = self.layout.cells, self.layout.problem.design
        (n, m), columns = cells.shape, cells.item_index
        if design.loads is not None:  # in any direction, its prior is standard normal
            edges = ndtri(np.arange(1, size) / size)
            group = edges.searchsorted(self._parameters["ability"].ravel())
        else:
            ranks = self.draw["ability"].reshape(n, -1).argsort(axis=0).argsort(axis=0)
            group = ranks * size // n
            if self.layout.full and group.shape[1] == 1:
                members = np.eye(size)[:, group[:, 0]]
                return [members @ each.reshape(n, m) for each in values]
            group = group[cells.respondent_index, design.dimension.codes[columns]]
        slot = group * m + columns
        return [np.bincount(slot, each, size * m).reshape(size, m) for each in values]

    def replicate(self, rng: np.random.Generator) -> np.ndarray:
        """A new response for each cell."""
        return self.layout.family.draw_given(self.mean, self._parameters, rng).ravel()


class Tally(Protocol):
    """A check's running totals."""

    def add(self, expected: Expectation) -> None:
        """Count one draw."""


def count_draws(layout: Layout, draws: Iterable[Parameters], *tallies: Tally) -> None:
    """Show each draw to every tally, so that they share its means and variances."""
    keep_freed_memory()
    for draw in draws:
        expected = Expectation(layout, draw)
        for tally in tallies:
            tally.add(expected)


def posterior_setting(fit: Fitted, n_draws: int) -> tuple[Layout, list[Parameters]]:
    """What ``count_draws`` needs, if there are enough draws for a check to fail."""
    check_count("n_draws", n_draws, MIN_REPLICATES)
    every = fit.parameter_draws()
    chosen = spaced(np.arange(len(every["ability"])), n_draws)
    draws = [{name: values[k] for name, values in every.items()} for k in chosen]
    fit.check_likelihood("check it with pm.sample_posterior_predictive.")
    if len(draws) < MIN_REPLICATES:
        raise ValueError(
            f"The fit has {len(draws)} draws, too few for a predictive check; "
            f"refit with at least {MIN_REPLICATES}."
        )
    return Layout(fit.problem), draws


def can_replicate(fit: Fitted) -> bool:
    """Whether a fit has the draws and the likelihood that predictive checks need."""
    if not fit.has_item_draws or fit.edited_likelihood:
        return False
    sizes = fit.posterior.sizes
    return sizes["chain"] * sizes["draw"] >= MIN_REPLICATES
