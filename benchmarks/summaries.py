"""Standard errors, win tables and Markdown for the benchmarks' results."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike


def corrected_se(values: ArrayLike, test_to_train: float = 3 / 7) -> float:
    """Return the standard error of a mean over random splits of one data set.

    Splits share rows, so the variance of the mean of J of them is taken as
    (1/J + n_test/n_train) s^2 and not s^2/J (Nadeau and Bengio 2003).
    """
    sample = np.asarray(values, dtype=float)
    if len(sample) < 2:
        return np.nan
    return float(np.sqrt((1 / len(sample) + test_to_train) * sample.var(ddof=1)))


def mean_over_datasets(
    values: pd.Series, test_to_train: float = 3 / 7
) -> tuple[float, float]:
    """Return the mean of the per-set means, and its corrected standard error.

    ``values`` has one entry per split, and an index level ``dataset``. The sets are
    independent and taken as given: the error is about these sets, not about others.
    """
    per_set = values.groupby(level="dataset")
    errors = per_set.agg(corrected_se, test_to_train).to_numpy()
    return float(per_set.mean().mean()), float(np.linalg.norm(errors) / len(errors))


def with_error(
    mean: float, error: float, digits: int = 2, *, sign: bool = False
) -> str:
    """Format a figure as ``1.23 ± 0.45``."""
    # Adding zero turns a rounded -0.0 into 0.0.
    figure = f"{round(mean, digits) + 0.0:{'+' if sign else ''}.{digits}f}"
    return figure if np.isnan(error) else f"{figure} ± {error:.{digits}f}"


def win_table(beats: pd.DataFrame) -> pd.DataFrame:
    """Add wins, losses and their difference to counts of "row beats column"."""
    table = beats.assign(wins=beats.sum(axis=1), losses=beats.sum(axis=0))
    table["dominance"] = table["wins"] - table["losses"]
    ranking = table.sort_values("dominance", ascending=False, kind="stable").index
    return table.loc[ranking, [*ranking, "wins", "losses", "dominance"]]


def markdown(table: pd.DataFrame, digits: int = 2) -> str:
    """Return a table, with its index, in Markdown."""

    def cell(value: Any) -> str:
        if pd.isna(value):
            return ""
        text = f"{value:.{digits}f}" if isinstance(value, float) else str(value)
        return text.replace("|", r"\|")

    header = [name or "" for name in table.index.names] + list(table.columns)
    body = table.reset_index(allow_duplicates=True).itertuples(index=False)
    rows = [header, ["---"] * len(header), *body]
    return "\n".join("| " + " | ".join(map(cell, row)) + " |" for row in rows)
