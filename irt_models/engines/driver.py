"""The chain driver: runs chains side by side, stores their draws and extends them."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Protocol

import numpy as np
import xarray as xr

from irt_models.engines.memory import n_parameters
from irt_models.engines.run import Outcome, Settings, progress_bar
from irt_models.engines.stopping import StoppingRule
from irt_models.limits import release_freed_memory
from irt_models.model.problem import Problem
from irt_models.model.results import labelled
from irt_models.model.rotation import Alignment

DEFAULT_MAX_DRAWS = 32_000
_CELLS_PER_ROUND = 2e7  # about a tenth of a second, after which Ctrl-C is heard
_CELLS_PER_BLOCK = 20  # what an item or a respondent costs beyond its cells
_VALUES_PER_ROUND = 2**18  # of a chain's draws, on their way to the store


class Chain(Protocol):
    """A chain that owns its random numbers, so that threads cannot change its draws."""

    def warm_up(self, n_sweeps: int, batch: int) -> Iterator[int]:
        """Run the warm-up, ``batch`` sweeps at most at a time, and yield how many."""

    def draw(self, n_draws: int, thin: int) -> Mapping[str, np.ndarray]:
        """The posterior's variables at the next draws, ``thin`` sweeps apart."""


class DrawStore:
    """The draws of all chains; of dropped variables, only their running moments."""

    def __init__(self, problem: Problem, settings: Settings, capacity: int) -> None:
        self.problem = problem
        self._aligned = Alignment(problem)
        self.n_draws = 0
        self.thin = settings.thin
        shapes = {name: problem.shapes[name] for name in settings.kept(problem)}
        self.draws = {
            name: np.empty((settings.chains, capacity, *shape))
            for name, shape in shapes.items()
        }
        self._room = {name: stored.ravel() for name, stored in self.draws.items()}
        # The sums of the powers 0, 1 and 2.
        self.sums = {
            name: np.zeros((3, *shape))
            for name, shape in problem.shapes.items()
            if name not in shapes
        }

    def append(self, batches: list[Mapping[str, np.ndarray]]) -> None:
        """Add equally many draws to each chain."""
        stop = self.n_draws + len(batches[0]["ability"])
        for chain, batch in enumerate(map(self._aligned, batches)):
            for name, stored in self.draws.items():
                stored[chain, self.n_draws : stop] = batch[name]
            for name, sums in self.sums.items():
                sums += [(batch[name] ** power).sum(axis=0) for power in range(3)]
        self.n_draws = stop

    def halve(self) -> None:
        """Keep every second draw, to make room for a chain twice as long."""
        for stored in self.draws.values():
            for draw in range(self.n_draws // 2):  # at once, NumPy would copy them
                stored[:, draw] = stored[:, 2 * draw + 1]
        self.n_draws, self.thin = self.n_draws // 2, 2 * self.thin

    def resize(self, length: int) -> None:
        """Give each chain room for so many draws, and leave no gaps between them.

        Whoever joins the chains then copies nothing, and unused room is never touched.
        """
        for name, old in self.draws.items():
            shape = (len(old), length, *old.shape[2:])
            new = self._room[name][: math.prod(shape)].reshape(shape)
            for chain in sorted(range(1, len(old)), reverse=length > old.shape[1]):
                # In one dimension NumPy moves overlapping values without a copy.
                kept = np.s_[chain, : self.n_draws]
                new[kept].ravel()[:] = old[kept].ravel()
            self.draws[name] = new

    def posterior(self) -> xr.Dataset:
        """A view of the draws so far."""
        draws = {name: stored[:, : self.n_draws] for name, stored in self.draws.items()}
        chains = np.arange(len(draws["ability"]))
        return labelled(self.problem, draws, chain=chains, draw=np.arange(self.n_draws))

    def groups(self) -> dict[str, xr.Dataset]:
        """The groups of the result."""
        posterior = self.posterior()
        # The number of sweeps after the warm-up at which each draw was taken.
        sweep = (posterior["draw"] + 1) * self.thin
        stats = xr.Dataset({"sweep": sweep.broadcast_like(posterior["chain"]).copy()})
        groups = {"posterior": posterior, "sample_stats": stats.transpose("chain", ...)}
        if self.sums:
            summary = {}
            for name, (count, total, squares) in self.sums.items():
                mean = total / count
                sd = np.sqrt((squares / count - mean**2).clip(0))
                summary[name] = np.stack([mean, sd])
            groups["item_summary"] = labelled(
                self.problem, summary, statistic=["mean", "sd"]
            )
        return groups


def run_chains(
    start_chain: Callable[[np.random.Generator], Chain],
    problem: Problem,
    settings: Settings,
    rule: StoppingRule,
    default_tune: int,
) -> Outcome:
    """Warm the chains up and sample them, in rounds that keep them equally long.

    With ``draws=None`` they grow until ``rule`` is met or ``max_draws`` is reached.
    """
    tune = default_tune if settings.tune is None else settings.tune
    capacity = settings.capacity
    most_draws = settings.draws or settings.max_draws or DEFAULT_MAX_DRAWS
    store = DrawStore(problem, settings, min(capacity, most_draws))
    longest = most_draws * settings.thin
    seeds = np.random.SeedSequence(settings.seed).spawn(settings.chains)
    chains = [start_chain(np.random.default_rng(seed)) for seed in seeds]
    cost = problem.cells.response.size + _CELLS_PER_BLOCK * sum(problem.cells.shape)
    sweeps_per_round = math.ceil(_CELLS_PER_ROUND / cost)
    draws_per_round = math.ceil(_VALUES_PER_ROUND / n_parameters(problem))

    def advance(chain: Chain, n_draws: int) -> Mapping[str, np.ndarray]:
        return chain.draw(n_draws, store.thin)

    def warm(pieces: Iterator[int]) -> int:
        done = 0
        while done < sweeps_per_round and (piece := next(pieces, 0)):
            done += piece
        return done

    # The more parameters are checked, the later the worst of them passes.
    first = capacity * (5 if rule.checks_items(problem.dims) else 3) // 10
    goal = settings.draws or min(first, longest // store.thin)
    interrupted, short_of_memory = False, settings.short_of_memory
    with (
        ThreadPoolExecutor(settings.n_threads) as pool,
        progress_bar(settings.progress) as show,
    ):
        try:
            show("Warming up", 0, tune + goal * store.thin)
            warm_ups, done = [c.warm_up(tune, sweeps_per_round) for c in chains], 0
            while count := max(pool.map(warm, warm_ups)):
                done += count
                show("Warming up", done, tune + goal * store.thin)
            release_freed_memory()  # the warm-up's, on top of which the draws come
            while True:
                pool.submit(store.resize, goal).result()  # safe from Ctrl-C, as below
                while store.n_draws < goal:
                    count = max(sweeps_per_round // store.thin, 1)
                    count = min(count, draws_per_round, goal - store.n_draws)
                    store.append(list(pool.map(advance, chains, [count] * len(chains))))
                    done = tune + store.n_draws * store.thin
                    show("Sampling", done, tune + goal * store.thin)
                # A full store is halved to go on, which a few more sweeps do not repay.
                least = goal + (capacity // 4 if goal == capacity else 1)
                if settings.draws or least * store.thin > longest:
                    break
                show("Checking", done, done)
                if rule.is_met(store.posterior()):
                    break
                if goal == capacity:
                    # In a thread, where Ctrl-C cannot leave it half done.
                    pool.submit(store.halve).result()
                goal = min(
                    store.n_draws + capacity // 10, capacity, longest // store.thin
                )
        except (KeyboardInterrupt, MemoryError) as error:
            if not store.n_draws:
                raise
            interrupted = isinstance(error, KeyboardInterrupt)
            short_of_memory |= not interrupted  # something else has taken it since
    store.resize(store.n_draws)
    return Outcome(store.groups(), tune, store.thin, interrupted, short_of_memory)
