"""Metropolis-Hastings steps for a group of blocks, as traced code.

The kinds of proposal differ in centre, precision and tails:

- NEWTON: a normal with the information as precision, at e times the Newton step from
  the current point, and with its variance times 1 - (1 - e)^2. For a normal
  conditional any e between 0 and 2 is always accepted. Past 1 it overshoots the mode
  (Adler 1981), which speeds up items and abilities that lean on each other.
- DAMPED: the same with a small e, for a start far from the mode.
- LEARNED: Student's t with the mean and covariance of the block's warm-up draws,
  wherever the chain is. This suits an item that everyone gets right: its conditional is
  a flat stretch that ends at a wall, where curvature misleads, and it hardly depends on
  the abilities.
- WALK: that t around the current point. It is symmetric, so it always takes a step
  uphill, and frees a chain from a tail where the others are refused.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from irt_models.engines.kernels import lanes
from irt_models.engines.kernels import vector_math as xp
from irt_models.engines.kernels.conditionals import Group, Terms, Values, Work, groups
from irt_models.engines.kernels.lanes import LANES, Array, Value, Variable, when, where
from irt_models.engines.kernels.noise import Noise

NEWTON, DAMPED, LEARNED, WALK, N_KINDS = range(5)
# A step takes these uniform variates, and a normal one for each parameter.
CHOICE, TAIL, VERDICT, N_UNIFORM = range(4)
# The phases of a chain. One that is CLIMBING also takes every move uphill: from far
# out, the move back is so unlikely that it would never leave.
SAMPLING, ADAPTING, CLIMBING = range(3)

_DAMPING = 0.3
_DEGREES = 2  # LEARNED cannot leave a point that its tails miss
_LONGEST_STEP = 4.0  # in standard deviations; far from the mode, Newton overshoots


class Plan(NamedTuple):
    """How each block is updated. The warm-up learns it, and it is fixed afterwards.

    The last axis follows ``blocks``, and is padded to whole groups.
    """

    blocks: np.ndarray  # the order of the blocks, so that a group's are alike
    n_steps: np.ndarray  # (block,) steps in a sweep, in falling order
    relaxation: np.ndarray  # (block,) e of NEWTON
    odds: np.ndarray  # (kind, block) cumulative chance of each kind
    centre: np.ndarray  # (parameter, block) of LEARNED
    factor: np.ndarray  # (parameter, parameter, block) Cholesky's of its precision
    held: np.ndarray  # (parameter, parameter, block) information, if it is not 0
    # Sums, which only the warm-up writes and reads. Matrices are lower triangles.
    tried: np.ndarray  # (kind, block)
    accepted: np.ndarray
    products: np.ndarray  # (parameter + 1, parameter + 1, block) of (position, 1)
    information: np.ndarray  # (parameter, parameter, block) of the stored numbers
    pulls: np.ndarray  # (parameter, block) the position's first column of it, per rise


class _Shape(NamedTuple):
    """A centre, and the lower triangle of the Cholesky factor of a precision."""

    centre: Values
    factor: list[Values]

    def point(self, u: Values) -> Values:
        """centre + inv(L') u."""
        v: dict[int, Value] = {}
        for r in reversed(range(len(u))):
            rest = u[r] - sum(self.factor[c][r] * x for c, x in v.items())
            v[r] = rest / self.factor[r][r]
        return [c + v[r] for r, c in enumerate(self.centre)]

    def distance(self, x: Values) -> Value:
        """The squared length of L'(x - centre)."""
        gap = [a - c for a, c in zip(x, self.centre, strict=True)]
        size = len(gap)
        return _squared(
            [
                sum(self.factor[c][r] * gap[c] for c in range(r, size))
                for r in range(size)
            ]
        )

    def determinant(self) -> Any:
        return math.prod(row[-1] for row in self.factor)


def _squared(u: Values) -> Any:
    return sum(x * x for x in u)


def _newton(position: Values, terms: Terms, e: Value) -> _Shape:
    factor: list[Values] = []
    u: Values = []  # inv(L) gradient, the Newton step in standard deviations
    for r, information in enumerate(terms.information):
        row: Values = []
        for c in range(r):
            known = sum(a * b for a, b in zip(row, factor[c], strict=False))
            row.append((information[c] - known) / factor[c][c])
        root = xp.sqrt(information[r] - _squared(row))
        known = sum(a * b for a, b in zip(row, u, strict=True))
        u.append((terms.gradient[r] - known) / root)
        factor.append([*row, root])
    step = e * lanes.minimum(_LONGEST_STEP / xp.sqrt(_squared(u)), 1)
    centre = _Shape(position, factor).point([step * x for x in u])
    narrow = 1 / xp.sqrt(e * (2 - e))
    return _Shape(centre, [[narrow * x for x in row] for row in factor])


class _Step:
    """One step of a group: each block's kind of proposal, and its random numbers."""

    def __init__(self, group: Group, plan: Any, noise: Noise, index: Value) -> None:
        self.plan, self.own = plan, slice(group.first, None)
        self.uniform, self.normal = (
            [variates[(index * count + k) * LANES :] for k in range(count)]
            for variates, count in zip(noise, (N_UNIFORM, group.side.size), strict=True)
        )
        #: For each kind, whether it is that or an earlier one.
        self.within = [
            self.uniform[CHOICE] < plan.odds[k, self.own] for k in range(N_KINDS)
        ]

    def shape(self, position: Values, terms: Terms) -> _Shape:
        plan, own, within = self.plan, self.own, self.within
        e = where(within[NEWTON], plan.relaxation[own], _DAMPING)
        centre, factor = _newton(position, terms, e)
        for r, x in enumerate(position):
            learned = where(within[LEARNED], plan.centre[r, own], x)
            centre[r] = where(within[DAMPED], centre[r], learned)
            for c in range(r + 1):
                factor[r][c] = where(
                    within[DAMPED], factor[r][c], plan.factor[r, c, own]
                )
        return _Shape(centre, factor)

    def draw(self, shape: _Shape) -> Values:
        # A chi-squared variate with 2 degrees of freedom is -2 log(u).
        heavy = xp.sqrt(-1 / xp.log(1 - self.uniform[TAIL]))
        scale = where(self.within[DAMPED], 1, heavy)
        return shape.point([scale * z for z in self.normal])

    def proposal_ratio(
        self, out: Value, determinant: Value, back: _Shape, here: Values
    ) -> Value:
        """log q(here | there) - log q(there | here), given how the way out was."""
        home, normal = back.distance(here), self.within[DAMPED]
        ratio = where(
            normal,
            back.determinant() / determinant,
            (_DEGREES + out) / (_DEGREES + home),
        )
        log_ratio = xp.log(ratio)
        return where(
            normal, log_ratio + (out - home) / 2, (_DEGREES + len(here)) / 2 * log_ratio
        )

    def count(self, chance: Value) -> None:
        for counts, amount in ((self.plan.tried, 1), (self.plan.accepted, chance)):
            earlier: Any = 0
            for kind, within in enumerate(self.within):
                so_far = where(within, amount, 0)
                counts[kind, self.own] += so_far - earlier
                earlier = so_far


def _assign(variables: list[Variable], values: Values) -> None:
    for variable, x in zip(variables, values, strict=True):
        variable.value = x


def _values(variables: list[Variable]) -> Values:
    return [variable.value for variable in variables]


def update_blocks(
    work: Work, plan: Any, noise: Noise, phase: Array, out: Array
) -> None:
    """Update a side's blocks, and write their log-likelihood in ``out``."""
    size = work.side.size
    held = plan.held if size > 2 else None  # a small matrix costs little
    total = Variable(lanes.constant(0))
    used = Variable(lanes.constant(0, lanes.INT64))
    for group in groups(work, plan.blocks):
        zero, n_steps = lanes.constant(0).in_lanes(), plan.n_steps[group.first]
        here, there = ([Variable(x) for x in group.position] for _ in range(2))
        now = [Variable(zero) for _ in range(1 + size * (size + 3) // 2)]
        likelihood, *way_out = (Variable(zero) for _ in range(3))
        kept = [*here, *now, likelihood]
        # Each turn judges the last proposal and makes the next, so that the family's
        # code is compiled once. The first evaluates the blocks where they are.
        for turn in lanes.loop(n_steps + 1):
            count = group.leading(plan.n_steps, turn)
            terms, of_cells = group.terms(_values(there), count, held)
            new = [*_values(there), *terms.flat(), of_cells]
            with when(turn < 1):
                _assign(kept, new)
            with when(turn > 0):
                step = _Step(group, plan, noise, used.value)
                used.value += 1
                back, gain = (
                    step.shape(_values(there), terms),
                    terms.value - now[0].value,
                )
                distance, determinant = _values(way_out)
                odds = step.proposal_ratio(distance, determinant, back, _values(here))
                ratio = xp.exp(gain + odds)
                # Every comparison is false for NaN.
                uphill = (gain > 0) & (ratio >= 0) & phase[0].equals(CLIMBING)
                accepted = (step.uniform[VERDICT] < ratio) | uphill
                accepted &= lanes.first_lanes(count)
                with when(phase[0].equals(ADAPTING)):
                    step.count(where(ratio >= 0, lanes.minimum(ratio, 1), 0))
                for old, x in zip(kept, new, strict=True):
                    old.value = where(accepted, x, old.value)
            with when(turn < n_steps):
                step = _Step(group, plan, noise, used.value)
                forward = step.shape(_values(here), Terms.of(_values(now), size))
                proposal = step.draw(forward)
                _assign(there, proposal)
                _assign(way_out, [forward.distance(proposal), forward.determinant()])
        total.value += where(lanes.first_lanes(group.count), likelihood.value, 0).sum()
        group.move_to(_values(here))
        with when(phase[0].equals(ADAPTING)):
            x, own = [*_values(here), 1], slice(group.first, None)
            terms = Terms.of(_values(now), size)
            information = group.sheared(terms, x[:-1], 1).information
            for r, rise in enumerate(group.rises(x[:-1])):
                plan.pulls[r, own] += terms.information[r][0] / rise
            for r, c in np.transpose(np.tril_indices(size + 1)).tolist():
                plan.products[r, c, own] += x[r] * x[c]
                if r < size:
                    plan.information[r, c, own] += information[r][c]
    out[0] = total.value
