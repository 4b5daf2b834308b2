"""What the blocked sampler learns from its warm-up."""

import numpy as np

from irt_models.engines.kernels.lanes import LANES
from irt_models.engines.metropolis.proposals import DAMPED, N_KINDS, NEWTON, WALK, Plan

# By kind (Newton, damped, learned, walk): the chance of each before anything has been
# learned, its chance while they are compared, and the least that it is left with, since
# each gets a block out of corners where another sticks.
_FIRST_CHANCE = np.array([0.6, 0.4, 0.0, 0.0])
_TRIAL_CHANCE = np.array([0.4, 0.0, 0.5, 0.1])
_LEAST_CHANCE = np.array([0.04, 0.0, 0.04, 0.04])
_REMEMBERED = 0.3  # the weight of a round's draws in the next round
_WALK_WORTH = 0.4  # an accepted one goes less far than the other kinds
# A block gets more steps until it moves in all but this share of sweeps.
_STAYING_CHANCE = 0.2
# NEWTON overshoots where it is accepted this often, as the conditional is near normal.
_NEAR_NORMAL, _OVERSHOOT = 0.93, 1.4


class Moments:
    """Running means and covariances of the blocks' positions."""

    def __init__(self, n_blocks: int, size: int) -> None:
        self.count = 0.0
        self.total = np.zeros((size, n_blocks))
        self.products = np.zeros((size, size, n_blocks))

    def add(self, positions: np.ndarray) -> None:
        """Count positions shaped (sweep, parameter, block)."""
        self.count += len(positions)
        self.total += positions.sum(axis=0)
        self.products += np.einsum("sab,scb->acb", positions, positions)

    def discount(self) -> None:
        """Let later draws, which come from better proposals, count for more."""
        self.count *= _REMEMBERED
        self.total *= _REMEMBERED
        self.products *= _REMEMBERED

    def proposal_shapes(self) -> tuple[np.ndarray, np.ndarray]:
        """The centres and the Cholesky factors that LEARNED uses."""
        size = len(self.total)
        if not self.count:
            return self.total, self.products + np.eye(size)[..., None]
        mean = self.total / self.count
        covariance = (self.products / self.count - mean * mean[:, None]).T
        # The ridge keeps the matrix invertible for a block that hardly moved.
        ridge = 0.02 * np.diagonal(covariance, axis1=1, axis2=2).clip(0) + 1e-8
        precision = np.linalg.inv(covariance + ridge[:, None] * np.eye(size))
        return mean, np.linalg.cholesky(precision).transpose(1, 2, 0)


def make_plan(
    n_cells: np.ndarray,
    moments: Moments,
    chance: np.ndarray,
    n_steps: np.ndarray | int = 1,
    relaxation: np.ndarray | float = 1.0,
) -> Plan:
    """Arrange the settings in groups; ``chance`` is (kind,) or (kind, block)."""
    n_blocks = len(n_cells)
    n_steps = np.broadcast_to(n_steps, n_blocks).astype(np.int64)
    # Equal numbers of cells in a row let the processor foresee where each loop ends.
    blocks = np.lexsort((n_cells, -n_steps))
    padded = np.pad(blocks, (0, -n_blocks % LANES))
    odds = np.broadcast_to(chance.T, (n_blocks, N_KINDS)).T.cumsum(axis=0)
    settings = (
        n_steps,
        np.broadcast_to(relaxation, n_blocks).astype(float),
        odds / odds[-1],
        *moments.proposal_shapes(),
        *np.zeros((2, N_KINDS, n_blocks)),
    )
    return Plan(blocks, *(np.ascontiguousarray(x[..., padded]) for x in settings))


def first_plan(n_cells: np.ndarray, size: int) -> Plan:
    """Newton and damped steps only, since nothing has been learned yet."""
    return make_plan(n_cells, Moments(len(n_cells), size), _FIRST_CHANCE)


def trial_plan(n_cells: np.ndarray, moments: Moments) -> Plan:
    """Try the kinds of proposal, to see which each block accepts."""
    return make_plan(n_cells, moments, _TRIAL_CHANCE)


def final_plan(
    n_cells: np.ndarray, moments: Moments, trial: Plan, most_steps: int
) -> Plan:
    """Favour the kinds that were accepted, and give slow blocks more steps."""
    rate = ((trial.accepted + 0.1) / (trial.tried + 0.2))[:, np.argsort(trial.blocks)]
    worth = rate.copy()
    # Newton's refusals are not spread evenly: they pile up in a skewed block's tail.
    worth[NEWTON] **= 2.5
    worth[DAMPED] = 0
    worth[WALK] *= _WALK_WORTH
    chance = (1 - _LEAST_CHANCE.sum()) * worth**4 / (worth**4).sum(axis=0)
    chance += _LEAST_CHANCE[:, None]
    staying = 1 - (chance * worth).sum(axis=0)
    n_steps = np.ceil(np.log(_STAYING_CHANCE) / np.log(staying)).clip(1, most_steps)
    # A second overshoot would undo the first.
    overshoots = (rate[NEWTON] > _NEAR_NORMAL) & (n_steps == 1)
    return make_plan(
        n_cells, moments, chance, n_steps, np.where(overshoots, _OVERSHOOT, 1)
    )
