"""A rough measure of how much labels have to do with a table of features."""

from typing import Any

import numpy as np
import pandas as pd

from ensemble.data.columns import as_table, value_codes

MOST_COLUMNS = 200
N_BINS = 5


def association(X: Any, y: np.ndarray) -> float:
    """The largest chi-squared statistic of `y` against a column, as a normal score."""
    table = as_table(X)
    if table is None or y.size != len(table):
        return 0.0
    labels, scores = value_codes(pd.Series(y.ravel()))[0] + 1, [0.0]
    for _, column in table.iloc[:, :MOST_COLUMNS].items():
        if column.dtype.kind in "iufmM":
            column = (column.rank(pct=True) * N_BINS).floordiv(1).clip(upper=N_BINS - 1)
        counts = np.zeros((4 * N_BINS, labels.max() + 1))
        np.add.at(counts, (value_codes(column)[0] % len(counts), labels), 1)
        counts = counts[counts.any(axis=1)][:, counts.any(axis=0)]
        expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / len(labels)
        if freedom := (counts.shape[0] - 1) * (counts.shape[1] - 1):
            statistic = ((counts - expected) ** 2 / expected).sum()
            # Fisher's approximation
            scores.append(np.sqrt(2 * statistic) - np.sqrt(2 * freedom - 1))
    return max(scores)
