"""Find the copies of a row, which a member must not be both trained and graded on."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from ensemble.data.columns import as_table, value_codes

# The counts of so many different rows share no factor by chance.
FEWEST_REPEATED = 12


def equal_rows(X: Any) -> np.ndarray:
    """Number the rows so that equal ones share a number, in order of appearance."""
    numbers = np.zeros(X.shape[0], dtype=np.int64)
    for codes in _columns(X):
        numbers, found = pd.factorize(numbers * (codes.max() + 1) + codes)
        if len(found) == len(numbers):
            break
    return numbers


def find_copies(X: Any) -> np.ndarray:
    """As `equal_rows`, but rows that are equal by chance keep numbers of their own.

    In a table of a few categories every row recurs, and will recur in new data too.
    A row is a copy only if independent columns would not be expected to give it once,
    or if the whole table is there several times.
    """
    numbers = equal_rows(X)
    n, sizes = len(numbers), np.bincount(numbers)[numbers]
    is_repeated = np.gcd.reduce(sizes) > 1 and numbers.max() + 1 >= FEWEST_REPEATED
    if sizes.max() == 1 or is_repeated:
        return numbers
    expected = np.full(n, float(n))
    for codes in _columns(X):
        counts = np.bincount(codes)
        # Where most values differ, a row does not make its own value a common one.
        expected *= (counts[codes] - sizes * (len(counts) > n / 2)) / n
    numbers = pd.factorize(np.where(expected < 1, numbers, n + np.arange(n)))[0]
    return numbers if numbers.max() else np.arange(n)


def first_rows(copies: np.ndarray) -> np.ndarray:
    """The first row of each set of copies."""
    return np.unique(copies, return_index=True)[1]


def _columns(X: Any) -> Iterator[np.ndarray]:
    """Yield each column as codes from 0."""
    if sparse.issparse(X):
        # Three random projections tell rows apart as well as all the columns do.
        X = X @ np.random.default_rng(0).random((X.shape[1], 3))
    table = as_table(X)
    if table is None:
        table = pd.DataFrame(np.asarray(X).reshape(X.shape[0], -1))
    for _, column in table.items():
        yield value_codes(column)[0] + 1
