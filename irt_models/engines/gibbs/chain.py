"""A chain of the Gibbs sampler.

Where nearly every answer is right, the paper's latent normals pin the parameters and
hardly move themselves. So each of its sweeps is followed by a move with the abilities
summed out, and by sweeps of the tuned sampler. Those keep the posterior of the
parameters, and the next sweep draws the latents afresh, so the whole stays exact.
"""

import numpy as np

from irt_models.engines.driver import run_chains
from irt_models.engines.gibbs import collapsed, latents
from irt_models.engines.kernels.state import REAL
from irt_models.engines.metropolis.chain import DEFAULT_TUNE, MetropolisChain
from irt_models.engines.metropolis.sweep import Sweep
from irt_models.engines.run import Outcome, Settings
from irt_models.engines.stopping import StoppingRule
from irt_models.model.problem import Problem

_TUNED_SWEEPS = 2


def sample(problem: Problem, settings: Settings, rule: StoppingRule) -> Outcome:
    """Run the chains."""
    start = GibbsChain.factory(problem, rule)
    return run_chains(start, problem, settings, rule, DEFAULT_TUNE)


class GibbsChain(MetropolisChain):
    """One chain."""

    def __init__(self, sweep: Sweep, most_steps: int, rng: np.random.Generator) -> None:
        super().__init__(sweep, most_steps, rng)
        cells, by_item = self.space.problem.cells, sweep.sides[0]
        self.answers = latents.Answers(
            by_item.cells.start,
            cells.respondent_index[by_item.order].astype(np.uint32),
            cells.response[by_item.order].astype(np.uint8),
        )
        self._entries = [
            self.space.entries.get(name, np.arange(0)) for name in latents.Plain._fields
        ]
        self._to_natural = list(
            self.space.natural_calls(self.state, by_item.cells.entries)
        )

    def advance(self, n_draws: int, thin: int) -> np.ndarray:
        record = np.empty((n_draws, self.space.width))
        for draw in range(n_draws):
            for _ in range(thin):
                self.latent_sweep()
                self.collapsed_move()
                record[draw] = super().advance(1, _TUNED_SWEEPS)
        return record

    def _read(self) -> latents.Plain:
        return latents.Plain(*(self.state.take(x, axis=1) for x in self._entries))

    def _write(self, at: latents.Plain) -> None:
        for entries, columns in zip(self._entries, at, strict=True):
            self.state[REAL, entries] = columns[REAL]
        for call in self._to_natural:
            call()

    def latent_sweep(self) -> None:
        """The paper's sweep."""
        given = self._read(), self.answers, np.empty(len(self.answers.right)), self.rng
        latents.update_latents_and_abilities(*given)
        latents.update_items(*given)
        self._write(given[0])

    def collapsed_move(self) -> None:
        """Move the items and all the abilities at once."""
        before, at = self._read(), self._read()

        def log_likelihood() -> float:
            self._write(at)
            return self.log_likelihood()

        if at.discrimination.size and not collapsed.move(
            at, self.answers, log_likelihood, self.rng
        ):
            self._write(before)
