"""One sweep of the blocked Metropolis-Hastings sampler."""

import functools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from irt_models.engines.kernels.compiled import inlined, kernel
from irt_models.engines.kernels.sides import Items, Respondents
from irt_models.engines.kernels.state import Layout, State, Target, store
from irt_models.engines.metropolis.proposals import N_UNIFORM, Plan, update_blocks
from irt_models.engines.metropolis.ridges import rescale, shift
from irt_models.engines.metropolis.spread import (
    copy_state,
    stretch,
    update_mixing,
    update_spread,
)

_STRETCHES = 2


class Work(NamedTuple):
    """What a chain needs to update one side."""

    cells: Layout
    table: np.ndarray
    plan: Plan
    noise: np.ndarray  # (variate, step of a group, lane)


@inlined
def _fill(noise: np.ndarray, rng: np.random.Generator) -> None:
    flat = noise.reshape(-1)
    for k in range(N_UNIFORM * noise[0].size):
        flat[k] = rng.random()
    for k in range(N_UNIFORM * noise[0].size, len(flat)):
        flat[k] = rng.standard_normal()


@functools.cache
def compile_sweeps(
    items: Items, respondents: Respondents, heavy_tails: bool, learns_spread: bool
) -> Callable[..., float]:
    """The kernel for one kind of model, which holds no move that it does not need."""
    item_key, respondent_key = items.key, respondents.key
    discriminates = items.variant.discriminates

    def run_sweeps(
        n_sweeps: int,
        target: Target,
        by_item: Work,
        by_respondent: Work,
        state: State,
        trial: State,
        stretch_step: float,
        climbing: bool,
        record: State,
        rng: np.random.Generator,
    ) -> float:
        """Run ``n_sweeps`` for each draw of ``record``, and store the state there.

        Returns the acceptance rate of ``stretch``, which works on ``trial``.
        """
        n_stretched = 0
        for draw in range(len(record.ability)):
            for _ in range(n_sweeps):
                if heavy_tails:
                    update_mixing(target, state, rng)
                cells, table, plan, noise = by_item
                _fill(noise, rng)
                steps = noise.shape[1]  # more than any block takes
                update_blocks(
                    item_key,
                    (target, state, cells, table, plan, noise, steps, climbing),
                )
                cells, table, plan, noise = by_respondent
                _fill(noise, rng)
                steps = noise.shape[1]
                current = update_blocks(
                    respondent_key,
                    (target, state, cells, table, plan, noise, steps, climbing),
                )
                if learns_spread:
                    for _ in range(_STRETCHES):
                        gain = stretch(target, state, trial, stretch_step, rng)
                        # With no steps, this only sums the log-densities.
                        value = update_blocks(
                            respondent_key,
                            (target, trial, cells, table, plan, noise, 0, climbing),
                        )
                        if rng.random() < math.exp(gain + value - current):
                            n_stretched, current = n_stretched + 1, value
                            copy_state(trial, state)
                    update_spread(target, state, rng)
                shift(target, state, rng)
                if discriminates:
                    rescale(target, state, rng)
            store(state, record, draw)
        return n_stretched / (_STRETCHES * n_sweeps * len(record.ability))

    return kernel(run_sweeps)
