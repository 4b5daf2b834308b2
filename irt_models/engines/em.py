"""Point estimates: Chen and Ahn's Model 3 by EM, and the direct fit of a Beta response.

The objective is the log-likelihood plus the log-priors (of log discrimination, where
that is free), up to a constant. The difficulties sum to 0, as do the log
discriminations. Model 3's latent Beta holds far more information than the answer does,
so EM slows to a crawl near the optimum, and L-BFGS on the same objective finishes.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import xarray as xr
from scipy import optimize, special

from irt_models.engines.kernels.blocks import Blocks, sides
from irt_models.engines.kernels.state import MEAN, REAL, WEIGHT, Space
from irt_models.engines.run import Outcome, Settings
from irt_models.engines.stopping import StoppingRule
from irt_models.io import listing
from irt_models.model.families.base import predictor
from irt_models.model.families.beta import LatentBeta
from irt_models.model.parts.parameters import LOG_PRECISION
from irt_models.model.problem import Problem
from irt_models.model.results import labelled

DEFAULT_MAX_ITERATIONS = 5000
EM_ITERATIONS = 20
_TOLERANCE = 1e-3  # of the gradient, in standard errors
_RESTART_AFTER = 50  # L-BFGS iterations, after which the scaling is renewed


@dataclass(frozen=True)
class Objective:
    """A function of one vector: the abilities, then each item parameter in turn."""

    space: Space
    by_item: Blocks
    by_respondent: Blocks

    def split(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Views of the abilities and of the items' (parameter, item) block."""
        n = len(self.by_respondent.n_cells)
        return x[:n], x[n:].reshape(self.by_item.side.size, -1)

    def real(self, x: np.ndarray) -> np.ndarray:
        """The vector as the REAL row of a state."""
        real, both = self.space.blank[REAL].copy(), (self.by_respondent, self.by_item)
        for side, part in zip(both, self.split(x), strict=True):
            real[side.cells.entries] = part
        return real

    def values(self, x: np.ndarray) -> dict[str, np.ndarray]:
        return self.space.values_at(self.real(x))

    def __call__(self, x: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        """The value, the gradient and the diagonal of the information."""
        state = self.space.state_of(self.real(x))
        rows, items = self.by_respondent.terms(state), self.by_item.terms(state)
        z = ((state[REAL] - state[MEAN]) * state[WEIGHT])[self.space.entries["ability"]]
        return (
            items.value.sum() - z @ z / 2,
            np.concatenate(rows.gradient + items.gradient),
            np.concatenate([row[-1] for row in rows.information + items.information]),
        )

    def constrain(self, step: np.ndarray, scale: np.ndarray) -> np.ndarray:
        """Project a step, in units of ``scale``, onto those that keep the sums at 0."""
        step = step.copy()
        # An item with no answers is left to its prior; it would soak up the sum.
        answered = self.by_item.n_cells > 0
        for part, unit in zip(
            self.split(step)[1][:2], self.split(scale)[1], strict=False
        ):
            unit = unit * answered
            part -= unit * (part @ unit) / (unit @ unit)
        return step

    def expected(self, x: np.ndarray) -> Objective:
        """The E-step: Q is a Beta log-likelihood, with U, V for log x, log(1 - x)."""
        problem = self.space.problem
        a = np.exp(predictor(problem.at_cells(self.values(x))) / 2)
        right = problem.cells.response > 0
        # P given the answer is Beta(a + y, b + 1 - y), with b = 1 / a.
        shapes = np.stack([a + right, 1 / a + ~right])
        logs = special.digamma(shapes) - special.digamma(a + 1 / a + 1)
        both = self.by_item, self.by_respondent
        filled = (side.with_responses(logs, family=LatentBeta()) for side in both)
        return Objective(self.space, *filled)


def make_objective(problem: Problem) -> tuple[Objective, np.ndarray]:
    """A problem's objective, and a start that meets the constraints."""
    variant, cells, space = problem.variant, problem.cells, Space(problem)
    encoded = variant.family.encode(cells.response, **problem.known)
    # In double precision, since the optimiser compares values that nearly agree.
    both = (x.with_responses(encoded, single_precision=False) for (x,) in sides(space))
    objective = Objective(space, *both)
    easiness = cells.probit_scores("item")
    difficulty = easiness[cells.totals("item")[1] > 0].mean() - easiness
    others = np.zeros((len(variant.item_parameters) - 1) * len(easiness))
    start = [cells.probit_scores("respondent"), difficulty, others]
    return objective, np.concatenate(start)


def em_step(objective: Objective, x: np.ndarray) -> np.ndarray:
    """An E-step, then a scaled gradient step on Q, halved until Q rises."""
    q = objective.expected(x)
    value, gradient, information = q(x)
    scale = information**-0.5
    step = scale * q.constrain(scale * gradient, scale)
    for _ in range(30):
        if q(x + step)[0] >= value:
            return x + step
        step /= 2
    return x


def _steepness(objective: Objective, x: np.ndarray) -> float:
    _, gradient, information = objective(x)
    scale = information**-0.5
    return np.abs(objective.constrain(scale * gradient, scale)).max()


def _quasi_newton(objective: Objective, x: np.ndarray) -> list[np.ndarray]:
    """The iterates of a short run of L-BFGS, in units of standard errors."""
    scale = objective(x)[2] ** -0.5
    iterates: list[np.ndarray] = []

    def point(u: np.ndarray) -> np.ndarray:
        return x + scale * objective.constrain(u, scale)

    def loss(u: np.ndarray) -> tuple[float, np.ndarray]:
        with np.errstate(all="ignore"):  # a trial step may overflow, and is refused
            value, gradient, _ = objective(point(u))
            return -value, -objective.constrain(scale * gradient, scale)

    optimize.minimize(
        loss,
        np.zeros_like(x),
        jac=True,
        method="L-BFGS-B",
        callback=lambda u: iterates.append(point(u)),
        options={"maxiter": _RESTART_AFTER, "gtol": _TOLERANCE / 100, "ftol": 0},
    )
    return iterates


def _iterates(objective: Objective, x: np.ndarray, n_em: int) -> Iterator[np.ndarray]:
    for _ in range(n_em):
        x = em_step(objective, x)
        yield x
    while _steepness(objective, x) > _TOLERANCE and (
        run := _quasi_newton(objective, x)
    ):
        yield from run
        x = run[-1]


def _refuse_a_spike(problem: Problem, estimate: xr.Dataset) -> None:
    """Refuse abilities that fit one item exactly, which a Beta density rewards."""
    if LOG_PRECISION.name not in estimate:
        return
    prior = problem.priors.log_precision.arguments
    runaway = estimate[LOG_PRECISION.name].to_numpy() > prior["mu"] + 5 * prior["sigma"]
    if runaway.any():
        raise ValueError(
            "Sampler 'em' found no estimate: the log-precision of item "
            f"{listing(problem.cells.items[runaway])} ran far past its prior, as it "
            "does when the abilities merely copy an item. Use sampler='auto', which "
            "averages over such spikes, or a log_precision prior that allows for it."
        )


def sample(problem: Problem, settings: Settings, rule: StoppingRule) -> Outcome:
    """Maximise the objective. It needs no random numbers and no stopping rule."""
    objective, x = make_objective(problem)
    n_em = EM_ITERATIONS if problem.variant.family.dtype is int else 0
    most = settings.max_draws or DEFAULT_MAX_ITERATIONS
    trace, interrupted = [objective(x)[0]], False
    try:
        for _, iterate in zip(range(most), _iterates(objective, x, n_em), strict=False):
            x = iterate
            trace.append(objective(x)[0])
    except KeyboardInterrupt:
        interrupted = True
    groups = {
        "point_estimate": labelled(problem, objective.values(x)),
        "sample_stats": xr.Dataset(
            {"objective": ("iteration", trace)}, {"iteration": np.arange(len(trace))}
        ),
    }
    _refuse_a_spike(problem, groups["point_estimate"])
    converged = int(_steepness(objective, x) <= _TOLERANCE)
    return Outcome(
        groups, interrupted=interrupted, attrs={"optimiser_converged": converged}
    )
