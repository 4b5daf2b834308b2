"""What the blocked sampler learns from its warm-up."""

import numpy as np

from irt_models.engines.metropolis.proposals import N_KINDS, Tuning

# By kind (Newton, damped, learned, walk): the chance of each before anything has been
# learned, its chance while they are compared, and how far an accepted one moves.
_FIRST_CHANCE = np.array([0.6, 0.4, 0.0, 0.0])
_TRIAL_CHANCE = np.array([0.4, 0.0, 0.45, 0.15])
_REACH = np.array([0.9, 0.0, 1.0, 0.4])
_MOST_STEPS = 3
# A block gets more steps until it moves in all but this share of sweeps.
_STAYING_CHANCE = 0.35


class Moments:
    """Running means and covariances of the blocks' positions."""

    def __init__(self, n_blocks: int, size: int) -> None:
        self.count = 0
        self.total = np.zeros((n_blocks, size))
        self.products = np.zeros((n_blocks, size, size))

    def add(self, positions: np.ndarray) -> None:
        """Count positions shaped (sweep, block, parameter)."""
        self.count += len(positions)
        self.total += positions.sum(axis=0)
        self.products += positions.transpose(1, 2, 0) @ positions.transpose(1, 0, 2)

    def proposal_shapes(self) -> np.ndarray:
        """For each block, the centre and Cholesky factor that LEARNED uses."""
        n_blocks, size = self.total.shape
        mean = self.total / self.count
        covariance = self.products / self.count - mean[:, :, None] * mean[:, None, :]
        # The ridge keeps the matrix invertible for a block that hardly moved.
        ridge = 0.02 * np.diagonal(covariance, axis1=1, axis2=2).clip(0) + 1e-8
        padded = np.tile(np.eye(3), (n_blocks, 1, 1))
        padded[:, :size, :size] = covariance + ridge[:, None] * np.eye(size)
        factor = np.linalg.cholesky(np.linalg.inv(padded))
        centre = np.pad(mean, ((0, 0), (0, 3 - size)))
        return np.ascontiguousarray(np.hstack([centre, factor[:, *np.tril_indices(3)]]))


def initial_tuning(n_blocks: int) -> Tuning:
    """Newton and damped steps only, since nothing has been learned yet."""
    return Tuning(
        n_steps=np.ones(n_blocks, np.int64),
        odds=np.tile(_FIRST_CHANCE.cumsum(), (n_blocks, 1)),
        learned=np.zeros((n_blocks, 9)),
        tried=np.zeros((n_blocks, N_KINDS), np.int64),
        accepted=np.zeros((n_blocks, N_KINDS), np.int64),
    )


def trial_tuning(moments: Moments) -> Tuning:
    """Try the kinds of proposal, to see which each block accepts."""
    tuning = initial_tuning(len(moments.total))
    tuning.odds[:] = _TRIAL_CHANCE.cumsum()
    return tuning._replace(learned=moments.proposal_shapes())


def final_tuning(trial: Tuning, moments: Moments) -> Tuning:
    """Favour the kinds that were accepted, and give slow blocks more steps."""
    rate = (trial.accepted + 0.5) / (trial.tried + 1)
    worth = rate * _REACH
    chance = worth**4 / (worth**4).sum(axis=1, keepdims=True)
    # No kind is dropped: each gets a block out of corners where another sticks.
    chance = 0.85 * chance + 0.05 * (_REACH > 0)
    staying = 1 - (chance * worth).sum(axis=1)
    n_steps = np.ceil(np.log(_STAYING_CHANCE) / np.log(staying)).clip(1, _MOST_STEPS)
    return trial._replace(
        n_steps=n_steps.astype(np.int64),
        odds=chance.cumsum(axis=1),
        learned=moments.proposal_shapes(),
    )
