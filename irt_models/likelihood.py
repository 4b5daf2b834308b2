"""The pointwise log-likelihood of a fit."""

from typing import Any

import numpy as np
import xarray as xr

from irt_models.edits import check_likelihood
from irt_models.limits import available_memory
from irt_models.results import joint_draws, observed_cells
from irt_models.variants import get_variant


def expected_response(variant: Any, parameters: Any) -> np.ndarray:
    return get_variant(variant).family.mean(parameters)


def log_density(variant: Any, parameters: Any, response: Any) -> np.ndarray:
    return get_variant(variant).family.log_density(parameters, response)


def information(variant: Any, parameters: Any) -> np.ndarray:
    return get_variant(variant).family.information(parameters)


def log_likelihood(result: xr.DataTree) -> xr.Dataset:
    """Compute the log-likelihood of every observed cell under every draw.

    Parameters
    ----------
    result : DataTree
        A fit with item draws.

    Returns
    -------
    Dataset
        ``response`` of shape (chain, draw, cell). Assign it to
        ``result["log_likelihood"]`` for ArviZ. ``diagnostics.compare_variants`` works
        in chunks and does not need it.

    Examples
    --------
    >>> from irt_models import fit, simulate
    >>> result = fit(simulate("1pno", 6, 5, seed=0).responses, "1pno", progress=False)
    >>> log_likelihood(result).sizes["cell"]
    30
    """
    posterior, cells = joint_draws(result), observed_cells(result)
    check_likelihood(result, "use pm.compute_log_likelihood with the model.")
    variant = get_variant(result.attrs["variant"])
    shape = (posterior.sizes["chain"], posterior.sizes["draw"], cells.response.size)
    if (needed := 8 * int(np.prod(shape))) > available_memory():
        raise ValueError(
            f"The pointwise log-likelihood would take {needed / 2**30:.1f} GiB; use "
            "diagnostics.compare_variants, which works in chunks, or fewer draws."
        )
    index = {"respondent": cells.respondent_index, "item": cells.item_index}
    draws = {
        name: (posterior[name].to_numpy(), index[str(posterior[name].dims[-1])])
        for name in variant.parameters
    }
    values = np.empty(shape)
    for at in np.ndindex(shape[:2]):
        parameters = {name: array[at][k] for name, (array, k) in draws.items()}
        values[at] = variant.family.log_density(parameters, cells.response)
    coords = {dim: posterior[dim] for dim in ("chain", "draw")}
    return xr.Dataset({"response": (("chain", "draw", "cell"), values)}, coords)
