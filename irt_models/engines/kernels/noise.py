"""Random numbers, LANES at a time: a stream of NumPy's SFC64 in each lane."""

from typing import Any, NamedTuple

import numpy as np

from irt_models.engines.kernels import lanes
from irt_models.engines.kernels import vector_math as xp
from irt_models.engines.kernels.compiled import Call
from irt_models.engines.kernels.lanes import LANES, Value, Variable, loop

_BITS_OF_ONE = 1023 << 52


class Noise(NamedTuple):
    """Variates for one move. The uniform ones are never 0 or 1."""

    uniform: Any
    normal: Any


class Streams:
    """A chain's random numbers."""

    def __init__(self, rng: np.random.Generator) -> None:
        self.words = rng.integers(-(2**63), 2**63, (4, LANES), np.int64)
        self._room = np.empty(0)

    def noise(self, n_uniform: int, n_normal: int) -> tuple[Call, Noise]:
        """A call that draws at least so many, and where they lie until the next."""
        first, second = (n + -n % LANES for n in (n_uniform, n_normal))
        if first + second > len(self._room):
            self._room = np.empty(first + second)
        noise = Noise(self._room[:first], self._room[first : first + second])
        return Call(_fill, self.words, noise), noise


def _fill(stored: lanes.Array, noise: Noise) -> None:
    words = [Variable(stored[row, :]) for row in range(4)]

    def uniform() -> Value:
        a, b, c, counter = (word.value for word in words)
        bits = a + b + counter
        turned = (c << 24) | c.unsigned_shift(40)
        new = b ^ b.unsigned_shift(11), c + (c << 3), turned + bits, counter + 1
        for word, x in zip(words, new, strict=True):
            word.value = x
        from_1_to_2 = (bits.unsigned_shift(12) | _BITS_OF_ONE).view(lanes.DOUBLE)
        return from_1_to_2 - (1 - 2.0**-53)

    for k in loop(noise.uniform.shape[0], LANES):
        noise.uniform[k:] = uniform()
    for k in loop(noise.normal.shape[0], LANES):  # Box and Muller's
        noise.normal[k:] = xp.sqrt(-2 * xp.log(uniform())) * xp.sin_pi(uniform() - 0.5)
    for row, word in enumerate(words):
        stored[row, :] = word.value
