"""What the blocked sampler learns from its warm-up."""

import numpy as np

from irt_models.engines.kernels.lanes import LANES
from irt_models.engines.metropolis.proposals import (
    DAMPED,
    LEARNED,
    N_KINDS,
    NEWTON,
    WALK,
    Plan,
)

# By kind (Newton, damped, learned, walk): the chance of each before anything has been
# learned, its chance while they are compared, and the least that it is left with, since
# each gets a block out of corners where another sticks.
_FIRST_CHANCE = np.array([0.6, 0.4, 0.0, 0.0])
_DIRECTION_CHANCE = np.array([0.9, 0.1, 0.0, 0.0])
_TRIAL_CHANCE = np.array([0.4, 0.0, 0.5, 0.1])
_LEAST_CHANCE = np.array([0.04, 0.0, 0.04, 0.04])
_WALK_WORTH = 0.4  # an accepted one goes less far than the other kinds
# A block gets more steps until it moves in all but about this share of sweeps.
# Among very many blocks the check waits for an unluckier one, so the share is smaller.
_STAYING_CHANCE, _AMONG_MANY, _MANY_BLOCKS = 0.16, 0.1, 10_000
# NEWTON overshoots where it is accepted this often, as the conditional is near normal.
_NEAR_NORMAL, _OVERSHOOT = 0.93, 1.4
# With so many cells, such a block's information hardly changes, and is held.
_MANY_CELLS = 500


def seen(plan: Plan, sums: np.ndarray) -> np.ndarray:
    """A plan's sums of matrices, as (block, row, column) in the blocks' own order."""
    lower = sums[..., np.argsort(plan.blocks)].transpose(2, 0, 1)
    return lower + lower.mT * ~np.eye(len(sums), dtype=bool)


def leans(plan: Plan) -> np.ndarray:
    """What to add to each (number, block)'s LEAN, to free it from the first number."""
    pulls = plan.pulls[:, np.argsort(plan.blocks)]
    with np.errstate(all="ignore"):
        return np.nan_to_num(pulls / pulls[0], posinf=0, neginf=0)


def _shapes(products: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The centres and the Cholesky factors that LEARNED uses."""
    moments = products / products[:, -1:, -1:]
    mean, identity = moments[:, :-1, -1], np.eye(products.shape[1] - 1)
    covariance = moments[:, :-1, :-1] - mean[:, None] * mean[..., None]
    # The ridge keeps the matrix invertible for a block that hardly moved.
    ridge = identity * (0.02 * covariance.clip(0) + 1e-8)
    factor = np.linalg.cholesky(np.linalg.inv(covariance + ridge))
    return mean.T, factor.transpose(1, 2, 0)


def make_plan(
    n_cells: np.ndarray,
    products: np.ndarray | int,
    chance: np.ndarray,
    n_steps: np.ndarray | int = 1,
    relaxation: np.ndarray | float = 1.0,
    held: np.ndarray | float = 0.0,
    learns: bool = True,
) -> Plan:
    """Arrange the settings in groups; ``chance`` is (kind,) or (kind, block).

    ``products`` are those ``seen`` so far, or before there are any, the blocks' size.
    """
    n_blocks = len(n_cells)
    if isinstance(products, int):
        shapes = np.zeros((products, n_blocks)), np.ones((products, products, n_blocks))
    else:
        shapes = _shapes(products)
    size = len(shapes[0])
    n_steps = np.broadcast_to(n_steps, n_blocks).astype(np.int64)
    # Equal numbers of cells in a row let the processor foresee where each loop ends.
    blocks = np.lexsort((n_cells, -n_steps))
    padded = np.append(blocks, np.zeros(-n_blocks % LANES, int))
    odds = np.broadcast_to(chance.T, (n_blocks, N_KINDS)).T.cumsum(axis=0)
    settings = (
        n_steps,
        np.broadcast_to(relaxation, n_blocks).astype(float),
        odds / odds[-1],
        *shapes,
        np.broadcast_to(held, shapes[1].shape),
    )
    sums = [(N_KINDS,), (N_KINDS,), (size + 1, size + 1), (size, size), (size,)]
    return Plan(
        blocks,
        *(x.take(padded, axis=-1) for x in settings),
        *(np.zeros((*shape, len(padded) * learns)) for shape in sums),
    )


def first_plan(n_cells: np.ndarray, size: int) -> Plan:
    """Newton and damped steps only, since nothing has been learned yet."""
    return make_plan(n_cells, size, _FIRST_CHANCE)


def direction_plan(n_cells: np.ndarray) -> Plan:
    """For blocks whose position starts each sweep at 0, so that none can be learned."""
    return make_plan(n_cells, 1, _DIRECTION_CHANCE)


def trial_plan(n_cells: np.ndarray, products: np.ndarray) -> Plan:
    """Try the kinds of proposal, to see which each block accepts."""
    return make_plan(n_cells, products, _TRIAL_CHANCE)


def final_plan(
    n_cells: np.ndarray,
    products: np.ndarray,
    trial: Plan,
    most_steps: int,
    steady: bool,
) -> Plan:
    """Favour the kinds that were accepted, and give slow blocks more steps.

    The abilities' origin, scale and axes are ``steady`` if nothing lets them wander.
    """
    rate = ((trial.accepted + 0.1) / (trial.tried + 0.2))[:, np.argsort(trial.blocks)]
    worth = rate.copy()
    # Newton's refusals are not spread evenly: they pile up in a skewed block's tail.
    worth[NEWTON] **= 2.5
    worth[DAMPED] = 0
    worth[WALK] *= _WALK_WORTH
    chance = worth**4 / (worth**4).sum(axis=0)
    # LEARNED is the way out of a tail that the warm-up did not see.
    least = np.repeat(_LEAST_CHANCE[:, None], len(n_cells), axis=1)
    least[LEARNED] = np.maximum(least[LEARNED], 0.3 * rate[LEARNED] ** 2)
    chance = least + (1 - least.sum(axis=0)) * chance
    staying = 1 - (chance * worth).sum(axis=0)
    aim = _AMONG_MANY if len(n_cells) > _MANY_BLOCKS else _STAYING_CHANCE
    n_steps = np.round(np.log(aim) / np.log(staying)).clip(1, most_steps)
    # Where Newton's steps fail, the shape changes, and short ones follow it further.
    chance *= rate[NEWTON]
    chance[DAMPED] = 1 - rate[NEWTON]
    # A second overshoot would undo the first.
    overshoots = (rate[NEWTON] > _NEAR_NORMAL) & (n_steps == 1)
    relaxation = np.where(overshoots, _OVERSHOOT, 1)
    held = (trial.information / trial.tried.sum(axis=0))[..., np.argsort(trial.blocks)]
    held *= steady & overshoots & (n_cells >= _MANY_CELLS)
    return make_plan(n_cells, products, chance, n_steps, relaxation, held, learns=False)
