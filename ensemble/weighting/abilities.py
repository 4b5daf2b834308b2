"""Fit the members' abilities, and say how firmly the samples pin them down."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import xarray as xr
from joblib import effective_n_jobs

from ensemble.pool.threads import hide_warnings
from ensemble.votes.grades import N_PARTS, Grades, part_of_sample
from irt_models import fit
from irt_models.exceptions import DataWarning
from irt_models.model.results import estimates, observed_cells
from irt_models.model.variants import get_variant

if TYPE_CHECKING:
    from ensemble.weighting.settings import Settings

# Past this many samples a fit keeps item summaries only: the draws would pass 300 MB.
MAX_ITEMS_WITH_DRAWS = 5_000


def fit_abilities(grades: Grades, settings: Settings, seed: int) -> xr.DataTree:
    """Fit the response model, with the members as respondents."""
    options = {
        "converge_on": ["ability"],
        "item_draws": len(grades.truth) <= MAX_ITEMS_WITH_DRAWS,
        "n_jobs": effective_n_jobs(settings.n_jobs),
        "progress": False,
        "seed": seed,
        **(settings.fit_options or {}),
    }
    family = get_variant(settings.variant).family
    responses = grades.responses(binary=family.discrete)
    # That all members are equally sure of a sample is usual, and nothing to mend.
    with hide_warnings(DataWarning, "Everyone has the same score"):
        result = fit(
            responses,
            settings.variant,
            sampler=settings.sampler,
            priors=settings.priors,
            **options,
        )
    # Whoever called, a grid search say, must stop too, not go on with these draws.
    if result.attrs["interrupted"]:
        raise KeyboardInterrupt
    return result


def tells_apart(draws: np.ndarray) -> bool | None:
    """Whether any member differs credibly from the mean ability of the pool.

    The 95% intervals hold jointly, so a large pool does not pass by chance.
    """
    if len(draws) < 2:
        return None
    contrast = draws - draws.mean(axis=1, keepdims=True)
    centre, sd = contrast.mean(axis=0), contrast.std(axis=0)
    if not sd.all():
        return False
    reach = np.quantile(np.abs((contrast - centre) / sd).max(axis=1), 0.95)
    return bool((np.abs(centre / sd) > reach).any())


def leave_out_shifts(result: xr.DataTree) -> np.ndarray:
    """How each ability would move without each part of the items: (part, member).

    One Fisher scoring step from the full fit stands in for ten more fits.
    """
    variant, cells = get_variant(result.attrs["variant"]), observed_cells(result)
    family, fitted = variant.family, estimates(result)
    at = {k: fitted[k].to_numpy()[cells.item_index] for k in variant.item_parameters}
    ability = fitted["ability"].to_numpy()[cells.respondent_index]
    step = 1e-4
    above, below = (
        family.log_density({**at, "ability": ability + offset}, cells.response)
        for offset in (step, -step)
    )

    n_members, n_items = cells.shape
    slot = part_of_sample(n_items)[cells.item_index] * n_members
    slot += cells.respondent_index

    def by_part(values: np.ndarray) -> np.ndarray:
        return np.bincount(slot, values, N_PARTS * n_members).reshape(N_PARTS, -1)

    score = by_part((above - below) / (2 * step))
    known = by_part(family.information({**at, "ability": ability}))
    # The 1 is the precision of the default prior; it matters only with a few items.
    return (score.mean(axis=0) - score) / (1 + known.sum(axis=0) - known)
