"""Check sample weights, and stand in for them where nothing takes any."""

from typing import Any

import numpy as np


def as_sample_weights(values: Any, n_samples: int) -> np.ndarray | None:
    """Return a weight for each sample, or None if there are none or all are 1."""
    if values is None:
        return None
    try:
        weights = np.array(np.asarray(values), dtype=float)
    except (TypeError, ValueError) as error:
        raise ValueError(f"sample_weight must be numbers ({error}).") from error
    if weights.ndim == 0:
        weights = np.full(n_samples, weights)
    if weights.shape != (n_samples,):
        raise ValueError(
            f"sample_weight has shape {weights.shape} but there are {n_samples} "
            "samples; pass one weight for each sample."
        )
    if (invalid := ~np.isfinite(weights) | (weights < 0)).any():
        raise ValueError(
            f"sample_weight holds {weights[invalid][0]} at position "
            f"{invalid.argmax()}; pass finite weights that are not negative, with 0 "
            "for a sample to leave out."
        )
    if not weights.any():
        raise ValueError("sample_weight is zero everywhere; make some weight positive.")
    return None if (weights == 1).all() else weights


def relative(weights: np.ndarray | None) -> np.ndarray | None:
    """Scale the weights to a mean of 1; None if they are equal."""
    if weights is None or (weights == weights[0]).all():
        return None
    return weights / weights.mean()


def resampled_rows(weights: np.ndarray) -> np.ndarray:
    """As many rows again, each repeated in proportion to its weight.

    This is systematic resampling: no count is a whole row off, and it needs no seed.
    """
    ends = np.floor(np.cumsum(weights / weights.mean()) + 0.5).astype(np.intp)
    return np.repeat(np.arange(len(weights)), np.diff(ends, prepend=0))
