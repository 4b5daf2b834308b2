"""What the items of a fit say of its respondents, without fitting again."""

import numpy as np
import xarray as xr

from irt_models.model.results import estimates, observed_cells
from irt_models.model.variants import get_variant


def leave_out_shifts(result: xr.DataTree, n_parts: int) -> np.ndarray:
    """How each ability would move without each part of the items: (part, respondent).

    The items are dealt round the parts. One Fisher scoring step from the full fit
    stands in for a fit without each.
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

    n_respondents = cells.shape[0]
    part = cells.item_index.astype(np.intp) % n_parts
    slot = part * n_respondents + cells.respondent_index

    def by_part(values: np.ndarray) -> np.ndarray:
        return np.bincount(slot, values, n_parts * n_respondents).reshape(n_parts, -1)

    score = by_part((above - below) / (2 * step))
    known = by_part(family.information({**at, "ability": ability}))
    # The 1 is the precision of the default prior; it matters only with a few items.
    return (score.mean(axis=0) - score) / (1 + known.sum(axis=0) - known)


def item_estimates(result: xr.DataTree) -> np.ndarray:
    """The estimates of the items, shaped (item, parameter)."""
    fitted, variant = estimates(result), get_variant(result.attrs["variant"])
    return np.column_stack([fitted[name] for name in variant.item_parameters])


def mean_response(variant: str, ability: np.ndarray, items: np.ndarray) -> np.ndarray:
    """The expected response of each `ability` to each item: (item, *ability.shape).

    `items` is laid out as by `item_estimates`.
    """
    model = get_variant(variant)
    columns = items.T.reshape(-1, len(items), *[1] * ability.ndim)
    parameters = dict(zip(model.item_parameters, columns, strict=True))
    return model.family.mean({**parameters, "ability": ability})
