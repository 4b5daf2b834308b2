"""A chain's state: every number of a model in one array, with its prior beside it."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from irt_models.engines.kernels import lanes
from irt_models.engines.kernels import vector_math as xp
from irt_models.engines.kernels.compiled import Call
from irt_models.engines.kernels.lanes import LANES, Array, Value, loop, where
from irt_models.engines.kernels.noise import Noise, Streams
from irt_models.engines.kernels.scales import SCALES
from irt_models.model.parts import parameters
from irt_models.model.problem import Problem
from irt_models.model.terms import Part, Variable

# The rows of a state, which has a column for each *entry*. The entry is REAL on the
# real line, and NATURAL on its own scale with its SIGN, if that scale is another. Its
# prior has the MEAN and the WEIGHT 1 / sigma, or these hold a Beta's shapes. Student's
# t is a scale mixture of normals, whose MIXING is a factor of the WEIGHT. The
# warm-up learns its LEAN, which straightens its block (see conditionals.Side).
REAL, NATURAL, MEAN, WEIGHT, SIGN, MIXING, LEAN, N_ROWS = range(8)
# The first two entries are constants. A *source* is a flat index into the state.
ONE, ZERO = range(2)
#: Its entries hold the matrix as REAL, and its inverse as NATURAL.
CORRELATION = "ability_correlation"


class Space:
    """Where a problem's variables lie in the state, and how their priors are linked.

    ``entries`` has each variable's, in its shape. By entry, ``value`` is the source
    that the predictor reads, and ``on_line`` says that the prior is normal on the real
    line. ``means`` times the REAL row adds to the MEAN, and ``spreads`` times it to
    log sigma; ``first_spreads`` has at most one for an entry.
    """

    def __init__(self, problem: Problem) -> None:
        self.problem, self.variables = problem, problem.variables
        shapes = {name: problem.shape_of(x.dims) for name, x in self.variables.items()}
        if CORRELATION in problem.dims:
            shapes[CORRELATION] = problem.shapes[CORRELATION]
        self.entries, size = {}, 2
        for name, shape in shapes.items():
            self.entries[name] = size + np.arange(math.prod(shape)).reshape(shape)
            size += math.prod(shape)
        self.width = width = size + LANES
        self.value = np.arange(width)
        self.free, self.on_line = np.zeros((2, width), bool)
        self.blank = np.zeros((N_ROWS, width))
        self.blank[REAL, ONE] = self.blank[SIGN] = self.blank[MIXING] = 1
        for variable in self.variables.values():
            self._describe(variable)
        self.means, self.spreads = self._links("mean"), self._links("spread")
        self.first_spreads = self.spreads.copy()
        self.first_spreads.data[:] = 0
        starts = self.spreads.indptr[:-1][np.diff(self.spreads.indptr) > 0]
        self.first_spreads.data[starts] = 1

    def _describe(self, variable: Variable) -> None:
        entries, scale = self.entries[variable.name], variable.scale
        given = variable.prior.arguments | variable.arguments
        is_real = scale == parameters.REAL
        on_line = is_real or variable.on_line or variable.prior.name == scale.normal
        sign = 1 if variable.signs is None else variable.signs
        self.free[np.atleast_1d(entries)[variable.free]] = True
        self.on_line[entries] = on_line
        self.value[entries] += 0 if is_real else NATURAL * self.width
        self.blank[SIGN, entries] = sign
        mean = given.get("alpha", given.get("mu", 0))
        self.blank[MEAN, entries] = mean if on_line else sign * mean
        self.blank[WEIGHT, entries] = given.get("beta") or 1 / given["sigma"]

    def columns(self, name: str, n_rows: int = -1) -> np.ndarray:
        """A variable's entries as a matrix; by default, with a row for each of its."""
        entries = np.atleast_1d(self.entries[name])
        return entries.reshape(len(entries) if n_rows < 0 else n_rows, -1)

    def part(self, variable: Variable, part: Part) -> tuple[Any, np.ndarray]:
        """A part as a sparse matrix, and the entries that it multiplies."""
        n, width = self.columns(variable.name).shape
        if part.matrix is not None:
            matrix = sparse.coo_array(part.matrix)
        else:
            codes = np.zeros(n, int) if part.codes is None else part.codes
            rows = np.flatnonzero(codes >= 0)
            size = 1 if part.codes is None else len(self.entries[part.name])
            matrix = sparse.coo_array((rows * 0.0 + 1, (rows, codes[rows])), (n, size))
        parents = self.columns(part.name, matrix.shape[1])
        return matrix, np.broadcast_to(parents, (len(parents), width))

    def _links(self, moment: str) -> sparse.csr_array:
        found = sparse.csr_array((self.width, self.width))
        for variable in self.variables.values():
            for part in getattr(variable, moment):
                matrix, parents = self.part(variable, part)
                rows = self.columns(variable.name)[matrix.row]
                weights = matrix.data[:, None] * self.free[rows]
                places = rows.ravel(), parents[matrix.col].ravel()
                found += sparse.csr_array((weights.ravel(), places), found.shape)
        return found

    def state_at(
        self, values: Mapping[str, Any], rng: np.random.Generator | None = None
    ) -> np.ndarray:
        """The state at these values. Without ``rng`` the mixing is at its mean."""
        real = self.blank[REAL].copy()
        for name, entries in self.entries.items():
            x = values[name] * self.blank[SIGN, entries]
            if variable := self.variables.get(name):
                if variable.fixed is not None:
                    known = variable.fixed * self.blank[SIGN, entries]
                    x = np.where(self.free[entries], x, known)
                with np.errstate(divide="ignore"):  # a known guessing may be 0
                    x = variable.scale.to_real(x)
            real[entries] = x
        return self.state_of(real, rng)

    def state_of(
        self, real: np.ndarray, rng: np.random.Generator | None = None
    ) -> np.ndarray:
        """The same, from its REAL row."""
        state = self.blank.copy()
        state[REAL] = real
        for name, entries in self.entries.items():
            variable = self.variables.get(name)
            natural = variable.scale.from_real if variable else np.linalg.inv
            state[NATURAL, entries] = natural(real[entries]) * state[SIGN, entries]
        state[MEAN] += self.means @ state[REAL]
        state[WEIGHT] *= np.exp(-(self.spreads @ state[REAL]))
        for entries, nu in self._heavy_tailed():
            z = (state[REAL, entries] - state[MEAN, entries]) * state[WEIGHT, entries]
            gamma = rng.standard_gamma((nu + 1) / 2, z.shape) if rng else (nu + 1) / 2
            state[MIXING, entries] = np.sqrt(2 * gamma / (nu + z * z))
            state[WEIGHT, entries] *= state[MIXING, entries]
        return state

    def values_at(self, real: np.ndarray) -> dict[str, np.ndarray]:
        """The posterior's variables, from REAL rows with any axes before their own."""
        found = {}
        for name, entries in self.entries.items():
            x = real[..., entries.flat[0] : entries.flat[-1] + 1]
            x = x.reshape(real.shape[:-1] + entries.shape)
            if variable := self.variables.get(name):
                x = variable.scale.from_real(x)
                x = x if variable.signs is None else x * variable.signs
                if variable.fixed is not None:
                    x = np.where(self.free[entries], x, variable.fixed)
            found[name] = x
        found |= self.problem.variant.family.reported(found | self.problem.constants)
        return {name: found[name] for name in self.problem.dims}

    @cached_property
    def _scores(self) -> list[np.ndarray]:
        return [self.problem.probit_scores(dim) for dim in ("respondent", "item")]

    def start(self, rng: np.random.Generator) -> dict[str, np.ndarray]:
        """Raw scores plus noise, so that chains start further apart than they end."""
        problem, real = self.problem, {}
        ranges = {row.name: row.start for row in problem.variant.item_rows}
        for name in self.variables:
            bounds = ranges.get(name, (-1, 1) if name == "ability" else (-0.5, 0.5))
            real[name] = rng.uniform(*bounds, self.entries[name].shape)
        (scores, ease), level = self._scores, rng.uniform(-0.5, 0.5)
        real["ability"].T[:] += level + scores - scores.mean()
        if "difficulty" in real:
            real["difficulty"] += level - ease
        for name, variable in self.variables.items():
            for part in variable.mean:
                real[part.name] *= 0
                if part.matrix is None and part.codes is None:
                    real[part.name] += real[name].mean(axis=0)
            for part in variable.spread if variable.on_line else ():
                axis = 0 if real[part.name].ndim else None
                real[part.name] += np.log(real[name].std(axis=axis) + 0.3)
        values = {
            name: self.variables[name].scale.from_real(x)
            * self.blank[SIGN, self.entries[name]]
            for name, x in real.items()
        }
        return values | {CORRELATION: np.eye(self.columns("ability").shape[1])}

    def _heavy_tailed(self) -> Iterator[tuple[np.ndarray, float]]:
        for name, variable in self.variables.items():
            if nu := variable.prior.arguments.get("nu"):
                yield self.entries[name].ravel(), nu

    def mixing_calls(self, state: np.ndarray, streams: Streams) -> Iterator[Call]:
        """Calls that draw the mixing of each Student's t from its conditional."""
        for entries, nu in self._heavy_tailed():
            fill, noise = streams.noise(2 * (len(entries) + LANES), len(entries))
            yield from (fill, Call(_mix, state, entries[0], len(entries), nu, noise))

    def natural_calls(self, state: np.ndarray, changed: np.ndarray) -> Iterator[Call]:
        """Calls that bring the NATURAL row up to date, after these entries changed."""
        for name, variable in self.variables.items():
            first, last = self.entries[name].flat[[0, -1]]
            if (
                self.value[first] != first
                and ((changed >= first) & (changed <= last)).any()
            ):
                scale = variable.scale.normal
                yield Call(_to_natural, state, first, last + 1 - first, scale)


def _in_lanes(first: Value, count: Value) -> Iterator[tuple[Value, slice, Value]]:
    for k in loop(count, LANES):
        yield k, slice(first + k, None), lanes.first_lanes(count - k)


def _to_natural(state: Array, first: Value, count: Value, scale: str) -> None:
    for _, own, exists in _in_lanes(first, count):
        x = SCALES[scale].from_real(state[REAL, own]) * state[SIGN, own]
        state[NATURAL, own] = where(exists, x, state[NATURAL, own])


def _mix(state: Array, first: Value, count: Value, nu: Value, noise: Noise) -> None:
    """Gamma(a) is Gamma(a + 1) U^(1 / a), which is drawn as by Marsaglia and Tsang
    (2000). The rare refusal keeps the old value, as its chance does not depend on that.
    """
    shape = (nu + 1) / 2
    d = shape + 2 / 3
    for k, own, exists in _in_lanes(first, count):
        x, old = noise.normal[k:], state[MIXING, own]
        verdict, boost = (xp.log(noise.uniform[2 * k + c :]) for c in (0, LANES))
        root = 1 + x / xp.sqrt(9 * d)
        v = root * root * root
        accepted = exists & (v > 0) & (verdict < x * x / 2 + d * (1 - v + xp.log(v)))
        z = (state[REAL, own] - state[MEAN, own]) * state[WEIGHT, own] / old
        new = xp.sqrt(2 * d * v * xp.exp(boost / shape) / (nu + z * z))
        state[WEIGHT, own] *= where(accepted, new / old, 1)
        state[MIXING, own] = where(accepted, new, old)
