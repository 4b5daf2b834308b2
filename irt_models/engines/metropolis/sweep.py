"""One sweep of the blocked Metropolis-Hastings sampler."""

import math

import numpy as np

from irt_models.engines.kernels.compiled import inlined, kernel
from irt_models.engines.kernels.conditionals import (
    N_TERMS,
    VALUE,
    item_terms,
    respondent_terms,
)
from irt_models.engines.kernels.state import (
    DIFFICULTY,
    LOG_SLOPE,
    Layout,
    State,
    Target,
    store,
)
from irt_models.engines.metropolis.proposals import Tuning, accept, propose
from irt_models.engines.metropolis.ridges import (
    rescale,
    shift,
    spread_log_prior,
    update_mixing,
    update_spread,
)

_STRETCHES = 2


@inlined
def _still_stepping(tuning: Tuning, step: int) -> np.ndarray:
    blocks, count = np.empty(len(tuning.n_steps), np.int64), 0
    for b, n_steps in enumerate(tuning.n_steps):
        blocks[count] = b
        count += n_steps > step
    return blocks[:count]


@kernel
def update_blocks(
    of_items: bool,
    target: Target,
    cells: Layout,
    state: State,
    tuning: Tuning,
    climbing: bool,
    rng: np.random.Generator,
) -> float:
    """Update all items, or all respondents; return the sum of their log-densities."""
    n_blocks = len(tuning.n_steps)
    size = target.n_item_parameters if of_items else 1
    position, proposal = np.zeros((n_blocks, 3)), np.empty((n_blocks, 3))
    terms, proposal_terms = np.zeros((n_blocks, N_TERMS)), np.zeros((n_blocks, N_TERMS))
    centre = state.ability.mean()
    for b in range(n_blocks):
        if of_items:
            for column in range(3):
                position[b, column] = state.items[b, column]
            position[b, DIFFICULTY] -= math.exp(position[b, LOG_SLOPE]) * centre
        else:
            position[b, 0] = state.ability[b]

    step = 0
    blocks = _still_stepping(tuning, step)
    if of_items:
        item_terms(target, cells, state, blocks, position, terms)
    else:
        respondent_terms(target, cells, state, blocks, position, terms)
    while len(blocks):
        kinds, forward = propose(size, blocks, position, terms, tuning, proposal, rng)
        if of_items:
            item_terms(target, cells, state, blocks, proposal, proposal_terms)
        else:
            respondent_terms(target, cells, state, blocks, proposal, proposal_terms)
        accept(
            size, blocks, position, terms, tuning, proposal, proposal_terms,
            kinds, forward, climbing, rng,
        )  # fmt: skip
        step += 1
        blocks = _still_stepping(tuning, step)

    total = 0.0
    for b in range(n_blocks):
        total += terms[b, VALUE]
        if of_items:
            for column in range(3):
                state.items[b, column] = position[b, column]
            state.items[b, DIFFICULTY] += math.exp(position[b, LOG_SLOPE]) * centre
        else:
            state.ability[b] = position[b, 0]
    return total


@kernel
def stretch(
    target: Target,
    by_respondent: Layout,
    state: State,
    current: float,
    step: float,
    rng: np.random.Generator,
) -> float:
    """The non-centred move: scale the spread and the abilities' deviations together.

    Where respondents are alike, the spread and the abilities form a funnel that the
    centred move descends only slowly. ``current`` is the sum of the respondents'
    log-densities. Returns the share of the attempts that were accepted.
    """
    n, m, mu = len(state.ability), len(state.items), target.ability_mu
    blocks, position, terms = np.arange(n), np.zeros((n, 3)), np.zeros((n, N_TERMS))
    n_accepted = 0
    for _ in range(_STRETCHES):
        # A range of step sizes: the funnel's neck takes longer ones than its mouth.
        k = math.exp(step * math.exp(rng.random() * 1.4 - 0.7) * rng.standard_normal())
        moved = State(
            state.ability, state.items.copy(), state.spread.copy(), state.mixing
        )
        moved.spread[0] *= k
        # The Jacobian k^n cancels the change in the ability prior's constant.
        gain = spread_log_prior(target, moved.spread[0])
        gain -= spread_log_prior(target, state.spread[0])
        # The difficulties follow the mean ability, so that the mean predictor stays.
        drift = (k - 1) * (state.ability.mean() - mu)
        for j in range(m):
            gap = state.items[j, DIFFICULTY] - target.difficulty_mu[j]
            change = math.exp(state.items[j, LOG_SLOPE]) * drift
            moved.items[j, DIFFICULTY] += change
            gain -= change * (gap + change / 2) / target.difficulty_sigma**2
        for i in range(n):
            position[i, 0] = mu + k * (state.ability[i] - mu)
        respondent_terms(target, by_respondent, moved, blocks, position, terms)
        value = 0.0
        for i in range(n):
            value += terms[i, VALUE]
        if rng.random() < math.exp(gain + value - current):
            n_accepted, current = n_accepted + 1, value
            state.spread[0] = moved.spread[0]
            for i in range(n):
                state.ability[i] = position[i, 0]
            for j in range(m):
                state.items[j, DIFFICULTY] = moved.items[j, DIFFICULTY]
    return n_accepted / _STRETCHES


@kernel
def run_sweeps(
    n_sweeps: int,
    target: Target,
    layouts: tuple[Layout, Layout],
    tunings: tuple[Tuning, Tuning],
    state: State,
    stretch_step: float,
    climbing: bool,
    record: State,
    rng: np.random.Generator,
) -> float:
    """Run ``n_sweeps`` for each row of ``record``, and store the state there.

    Both pairs hold the items first. Returns the acceptance rate of ``stretch``.
    """
    stretched = 0.0
    for row in range(len(record.ability)):
        for _ in range(n_sweeps):
            update_mixing(target, state, rng)
            for side in range(2):
                total = update_blocks(
                    side == 0,
                    target,
                    layouts[side],
                    state,
                    tunings[side],
                    climbing,
                    rng,
                )
            if target.spread_sigma > 0:
                stretched += stretch(
                    target, layouts[1], state, total, stretch_step, rng
                )
            update_spread(target, state, rng)
            shift(target, state, rng)
            rescale(target, state, rng)
        store(state, record, row)
    return stretched / (n_sweeps * len(record.ability))
