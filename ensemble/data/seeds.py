"""Turn `random_state` into a generator."""

from typing import Any

import numpy as np
from sklearn.utils import check_random_state

MAX_SEED = 2**31 - 1


def as_generator(random_state: Any) -> np.random.Generator:
    """Accept what scikit-learn accepts as `random_state`, and a NumPy generator."""
    if isinstance(random_state, np.random.Generator):
        return random_state
    return np.random.default_rng(check_random_state(random_state).randint(MAX_SEED))
