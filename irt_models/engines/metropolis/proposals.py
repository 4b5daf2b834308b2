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
from irt_models.engines.kernels.compiled import traced
from irt_models.engines.kernels.conditionals import Group, groups
from irt_models.engines.kernels.lanes import Array, Value, Variable, where
from irt_models.engines.kernels.sides import Side, Terms, Values

NEWTON, DAMPED, LEARNED, WALK, N_KINDS = range(5)
# The rows of a step's noise: uniform variates, then a normal one for each parameter.
CHOICE, TAIL, VERDICT, N_UNIFORM = range(4)

_DAMPING = 0.3
_DEGREES = 2  # LEARNED cannot leave a point that its tails miss
_LONGEST_STEP = 4.0  # in standard deviations; far from the mode, Newton overshoots


class Plan(NamedTuple):
    """How each block is updated. The warm-up learns it, and it is fixed afterwards.

    The last axis follows ``blocks``, and is padded to whole groups.
    """

    blocks: np.ndarray  # the order of the blocks, so that a group's are alike
    n_steps: np.ndarray  # (block,) steps in a sweep; a group takes those of its first
    relaxation: np.ndarray  # (block,) e of NEWTON
    odds: np.ndarray  # (kind, block) cumulative chance of each kind
    centre: np.ndarray  # (parameter, block) of LEARNED
    factor: np.ndarray  # (parameter, parameter, block) Cholesky's of its precision
    tried: np.ndarray  # (kind, block) counts, which only the warm-up reads
    accepted: np.ndarray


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

    def __init__(self, group: Group, plan: Any, noise: Array, index: Value) -> None:
        self.plan, self.own, size = plan, slice(group.first, None), group.side.size
        self.uniform = [noise[row, index, :] for row in range(N_UNIFORM)]
        self.normal = [noise[N_UNIFORM + row, index, :] for row in range(size)]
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
        self, forward: _Shape, there: Values, back: _Shape, here: Values
    ) -> Value:
        """log q(here | there) - log q(there | here)."""
        out, home = forward.distance(there), back.distance(here)
        normal = self.within[DAMPED]
        ratio = where(
            normal,
            back.determinant() / forward.determinant(),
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


def _update_blocks(
    side: Side,
    target: Any,
    state: Any,
    cells: Any,
    table: Array,
    plan: Any,
    noise: Array,
    most_steps: Value,
    climbing: Value,
) -> Value:
    """Update all the blocks of a side; return the sum of their log-densities.

    ``climbing``, for the start of the warm-up, also takes every move uphill: from far
    out, the move back is so unlikely that the chain would never leave.
    """
    total = Variable(lanes.constant(0))
    used = Variable(lanes.constant(0, lanes.INT64))
    for group in groups(side, target, state, cells, table, plan.blocks):
        size = side.size
        now = [Variable(x) for x in group.position + group.terms(group.position).flat()]
        for _ in lanes.loop(lanes.minimum(plan.n_steps[group.first], most_steps)):
            step = _Step(group, plan, noise, used.value)
            used.value += 1
            here = [x.value for x in now[:size]]
            terms = Terms.of([x.value for x in now[size:]], size)
            forward = step.shape(here, terms)
            there = step.draw(forward)
            new_terms = group.terms(there)
            back = step.shape(there, new_terms)
            gain = new_terms.value - terms.value
            ratio = xp.exp(gain + step.proposal_ratio(forward, there, back, here))
            # Every comparison is false for NaN.
            uphill = (gain > 0) & (ratio >= 0) & climbing
            accepted = (step.uniform[VERDICT] < ratio) | uphill
            step.count(where(ratio >= 0, lanes.minimum(ratio, 1), 0))
            for old, new in zip(now, there + new_terms.flat(), strict=True):
                old.value = where(accepted, new, old.value)
        group.move_to([x.value for x in now[:size]])
        total.value += where(lanes.first_lanes(group.count), now[size].value, 0).sum()
    return total.value


update_blocks = traced(_update_blocks)
