"""The warm-up of a chain that updates sets of blocks by plans."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence

import numpy as np

from irt_models.engines.metropolis import tuning
from irt_models.engines.metropolis.proposals import Plan
from irt_models.engines.stopping import StoppingRule
from irt_models.model.problem import Problem

# Shares of the warm-up: climbing, settling, and three rounds of learning. Newton's
# steps alone miss a skewed block's tail, so each round proposes from the last's draws.
_STAGES = (0.1, 0.1, 0.15, 0.25, 0.4)
BATCH = 10  # sweeps between adaptations
_FEWEST_TO_LEARN_FROM = 60


def most_steps(problem: Problem, rule: StoppingRule | None) -> int:
    """Of a block in a sweep. A slow item's further steps do little for abilities."""
    return 6 if rule is None or rule.checks_items(problem.dims) else 2


class TunedChain(ABC):
    """It is given each set's numbers of cells, and the parameters of its blocks."""

    plans: Sequence[Plan]

    def __init__(
        self, n_cells: Sequence[np.ndarray], sizes: Sequence[int], most_steps: int
    ) -> None:
        self._n_cells, self._sizes, self._most_steps = n_cells, sizes, most_steps
        self.follow(list(map(tuning.first_plan, n_cells, sizes)))

    @abstractmethod
    def follow(self, plans: Sequence[Plan]) -> None:
        """Update the blocks by these plans from now on, and keep them as ``plans``."""

    @abstractmethod
    def adapt(self, n_sweeps: int, climbing: bool) -> list[np.ndarray]:
        """Sweep and adapt; return each set's positions as (sweep, parameter, block)."""

    @abstractmethod
    def draw(self, n_draws: int, thin: int) -> dict[str, np.ndarray]:
        """The posterior's variables at the next draws, ``thin`` sweeps apart."""

    def warm_up(self, n_sweeps: int, batch: int = BATCH) -> Iterator[int]:
        """Climb to the posterior, learn its shape, then try the proposals.

        Yields the number of sweeps run since it last did.
        """
        ends = np.round(np.cumsum(_STAGES) * n_sweeps).astype(int)
        moments = list(map(tuning.Moments, map(len, self._n_cells), self._sizes))
        learns = n_sweeps >= _FEWEST_TO_LEARN_FROM
        for stage, length in enumerate(np.diff(ends, prepend=0).tolist()):
            if learns and stage > 2:
                self.follow(list(map(tuning.trial_plan, self._n_cells, moments)))
                for side in moments:
                    side.discount()
            for done in range(0, length, batch):
                count = min(batch, length - done)
                positions = self.adapt(count, climbing=stage == 0)
                if stage > 1:
                    for side, seen in zip(moments, positions, strict=True):
                        side.add(seen)
                yield count
        if learns:
            sides = zip(self._n_cells, moments, self.plans, strict=True)
            self.follow([tuning.final_plan(*side, self._most_steps) for side in sides])
