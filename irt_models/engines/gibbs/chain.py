"""A chain of the Gibbs sampler.

Where nearly every answer is right, the paper's latent normals pin the parameters and
hardly move themselves. So each of its sweeps is followed by a move with the abilities
summed out, and by sweeps of the tuned sampler. Those keep the posterior of the
parameters, and the next sweep draws the latents afresh, so the whole stays exact.
"""

import numpy as np

from irt_models.engines.driver import run_chains
from irt_models.engines.gibbs import collapsed, latents
from irt_models.engines.kernels.state import State, empty_record
from irt_models.engines.metropolis.chain import DEFAULT_TUNE, MetropolisChain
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

    def run(self, n_draws: int, thin: int, climbing: bool) -> tuple[State, float]:
        record, acceptance = empty_record(self.state, n_draws), 0.0
        for draw in range(n_draws):
            for _ in range(thin):
                self.latent_sweep()
                self.collapsed_move()
                acceptance += super().run(1, _TUNED_SWEEPS, climbing)[1]
            for stored, now in zip(record[:3], self.state, strict=False):
                stored[draw] = now
        return record, acceptance / (n_draws * thin)

    def latent_sweep(self) -> None:
        """The paper's sweep."""
        by_item = self.layouts[0]
        given = self.target, by_item, self.state, np.empty(len(by_item.other))
        latents.update_latents_and_abilities(*given, self.rng)
        latents.update_items(*given, self.items.variant.discriminates, self.rng)

    def collapsed_move(self) -> None:
        """Move the items and all the abilities at once."""
        if self.items.variant.discriminates:
            by_item, by_respondent = self.layouts
            given = self.respondents, self.target, by_item, by_respondent
            collapsed.move(*given, self.state, self.rng)
