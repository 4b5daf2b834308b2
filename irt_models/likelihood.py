"""The response distributions in NumPy, for work on draws after a fit.

``parameters`` maps "ability", "difficulty" and the variant's other item parameters
to arrays that broadcast against each other.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr
from scipy import special

from irt_models.limits import available_memory
from irt_models.results import joint_draws, observed_cells
from irt_models.variants import Variant, get_variant

Parameters = Mapping[str, Any]

_CDF = {"probit": special.ndtr, "logit": special.expit}
_LOG_CDF = {"probit": special.log_ndtr, "logit": special.log_expit}


def predictor(parameters: Parameters) -> np.ndarray:
    """eta = discrimination * ability - difficulty."""
    slope = parameters.get("discrimination", 1.0)
    return slope * parameters["ability"] - parameters["difficulty"]


def beta_shapes(parameters: Parameters) -> tuple[np.ndarray, np.ndarray]:
    """The two shapes of a Beta response (Noel & Dauvier 2007)."""
    eta, tau = predictor(parameters), parameters["log_precision"]
    return np.exp((tau + eta) / 2), np.exp((tau - eta) / 2)


def expected_response(variant: str | Variant, parameters: Parameters) -> np.ndarray:
    """The chance of a right answer, or the mean of a Beta response."""
    known = _CDF[get_variant(variant).link](predictor(parameters))
    if "guessing" not in parameters:
        return known
    return parameters["guessing"] + (1 - parameters["guessing"]) * known


def response_variance(variant: str | Variant, parameters: Parameters) -> np.ndarray:
    """The variance of a response, given the parameters."""
    mean = expected_response(variant, parameters)
    if get_variant(variant).binary:
        return mean * (1 - mean)
    a, b = beta_shapes(parameters)
    return mean * (1 - mean) / (a + b + 1)


def log_density(
    variant: str | Variant, parameters: Parameters, response: Any
) -> np.ndarray:
    """The log-density of each response, accurate far into the tails."""
    variant = get_variant(variant)
    if not variant.binary:
        a, b = beta_shapes(parameters)
        kernel = (a - 1) * np.log(response) + (b - 1) * np.log1p(-response)
        return kernel - special.betaln(a, b)
    sign = 2.0 * np.asarray(response) - 1
    value = _LOG_CDF[variant.link](sign * predictor(parameters))
    if "guessing" not in parameters:
        return value
    value = value + np.log1p(-parameters["guessing"])
    with np.errstate(divide="ignore"):  # guessing may be exactly 0
        lucky = np.log(parameters["guessing"])
    return np.where(sign > 0, np.logaddexp(lucky, value), value)


def information(variant: str | Variant, parameters: Parameters) -> np.ndarray:
    """The Fisher information that one response carries about the ability."""
    variant = get_variant(variant)
    slope = parameters.get("discrimination", 1.0)
    if not variant.binary:
        a, b = beta_shapes(parameters)
        in_a, in_b, in_sum = (special.polygamma(1, x) for x in (a, b, a + b))
        return slope**2 * (a**2 * in_a + b**2 * in_b - (a - b) ** 2 * in_sum) / 4
    eta = predictor(parameters)
    if variant.link == "probit":
        log_slope = -0.5 * (eta**2 + np.log(2 * np.pi))
    else:
        log_slope = special.log_expit(eta) + special.log_expit(-eta)
    log_slope = log_slope + np.log1p(-parameters.get("guessing", 0.0))
    # p'^2 / (p * (1 - p)), on the log scale because all three vanish in the tails.
    log_variance = sum(log_density(variant, parameters, y) for y in (0, 1))
    return slope**2 * np.exp(2 * log_slope - log_variance)


def draw_response(
    variant: str | Variant, parameters: Parameters, rng: np.random.Generator
) -> np.ndarray:
    """Draw a response for each combination of the parameters."""
    if get_variant(variant).binary:
        chance = expected_response(variant, parameters)
        return (rng.random(np.shape(chance)) < chance).astype(float)
    # With a small shape a draw can round to 0 or 1, where the density is undefined.
    drawn = rng.beta(*beta_shapes(parameters))
    return np.clip(drawn, np.finfo(float).tiny, 1 - np.finfo(float).epsneg)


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
        values[at] = log_density(variant, parameters, cells.response)
    coords = {dim: posterior[dim] for dim in ("chain", "draw")}
    return xr.Dataset({"response": (("chain", "draw", "cell"), values)}, coords)
