"""Update the abilities' correlations, one dimension's at a time.

Given the others, whitened to z, a dimension's standardised residual is
(z v + noise) / sqrt(1 + |v|^2) for some vector v. If all correlation matrices are
equally likely, v has the density (1 + |v|^2)^(-(D + 1) / 2) in D dimensions.
"""

from __future__ import annotations

import math

import numpy as np
from scipy.linalg.lapack import dpotrf, dtrtri

from irt_models.engines.hierarchical.position import Model, Position
from irt_models.engines.kernels.compiled import kernel

_ROUNDS = 4


class Row:
    """One dimension's correlations with the others, as v."""

    def __init__(self, model: Model, at: Position, dimension: int) -> None:
        self._at, self._dimension = at, dimension
        self._others = others = np.flatnonzero(np.arange(len(at.spread)) != dimension)
        self._root = dpotrf(at.correlation[others][:, others], lower=1)[0]
        whiten = dtrtri(self._root, lower=1)[0]
        standard = at.residual(model) / at.sigma(model)
        self.z, self.y = standard[:, others] @ whiten.T, standard[:, dimension]
        w = whiten @ at.correlation[others, dimension]
        self.v = w / math.sqrt(1 - w @ w)

    def log_prior(self, v: np.ndarray) -> float:
        return -(len(v) + 2) / 2 * math.log1p(v @ v)

    def correlation(self, v: np.ndarray) -> np.ndarray:
        """The matrix with another v."""
        matrix, d, others = self._at.correlation.copy(), self._dimension, self._others
        matrix[d, others] = matrix[others, d] = self._root @ v / math.sqrt(1 + v @ v)
        return matrix

    def change(self, v: np.ndarray) -> np.ndarray:
        """What another v adds to the standardised residuals, with the noise held."""
        noise = self.y * math.sqrt(1 + self.v @ self.v) - self.z @ self.v
        return (self.z @ v + noise) / math.sqrt(1 + v @ v) - self.y


@kernel
def _walk(
    v: np.ndarray, sums: np.ndarray, n: int, normal: np.ndarray, excess: np.ndarray
) -> None:
    """Steps on each element of v, then on its length. ``sums`` is (z, y)'(z, y)."""
    size, step, trial = len(v), 2 / math.sqrt(n), np.empty(len(v))
    current = -math.inf
    for k in range(len(normal)):
        which, jacobian = (k - 1) % (size + 1), 0.0
        for a in range(size):
            trial[a] = v[a]
            if which == size and k:
                trial[a] *= math.exp(step * normal[k])
                jacobian += step * normal[k]
            elif which == a:
                trial[a] += step * normal[k]
        length, fitted, shared = 1.0, 0.0, 0.0
        for a in range(size):
            length += trial[a] * trial[a]
            shared += trial[a] * sums[size, a]
            for b in range(size):
                fitted += trial[a] * sums[a, b] * trial[b]
        value = (n - size - 2) / 2 * math.log(length) + math.sqrt(length) * shared
        value -= (length * sums[size, size] + fitted) / 2
        if value + jacobian - current > -excess[k]:
            current = value
            for a in range(size):
                v[a] = trial[a]


def update_correlations(model: Model, at: Position, rng: np.random.Generator) -> None:
    """The centred move: the abilities stay."""
    n_steps = 1 + _ROUNDS * model.n_dimensions
    for dimension in range(model.n_dimensions):
        row = Row(model, at, dimension)
        both = np.column_stack([row.z, row.y])
        noise = rng.standard_normal(n_steps), rng.standard_exponential(n_steps)
        _walk(row.v, both.T @ both, model.n, *noise)
        at.correlation = row.correlation(row.v)
