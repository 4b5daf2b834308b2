"""Turn abilities into vote weights."""

from collections.abc import Callable, Mapping
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from irt_models.exceptions import check_choice
from irt_models.interface import Fitted, is_panel
from irt_models.io import as_pandas, column_labels, listing

SEARCH_DRAWS = 400


def softmax(ability: np.ndarray, temperature: float) -> np.ndarray:
    """w_i = exp(theta_i / T) / sum_k exp(theta_k / T), along the last axis."""
    if temperature == np.inf:
        votes = ability > -np.inf
        return votes / votes.sum(axis=-1, keepdims=True)
    # The shift cancels in the ratio, and leaves only harmless overflow to -inf.
    with np.errstate(over="ignore"):
        gap = ability - ability.max(axis=-1, keepdims=True)
        strength = np.exp(gap / temperature)
    return strength / strength.sum(axis=-1, keepdims=True)


def _mean(draws: np.ndarray) -> np.ndarray:
    # Divided first, so that the sum cannot overflow.
    return (draws / len(draws)).sum(axis=0, keepdims=True)


class Summary(NamedTuple):
    """A way to get one weight a member from draws shaped (draw, member)."""

    weights: Callable[[np.ndarray, float], np.ndarray]
    """The weights at a temperature."""
    few_draws: Callable[[np.ndarray], np.ndarray]
    """Fewer draws that give nearly the same weights, for the temperature search."""


# The weight methods that need nothing but abilities.
SUMMARIES = {
    "posterior-mean": Summary(
        lambda draws, temperature: softmax(draws, temperature).mean(axis=0),
        lambda draws: draws[:: max(len(draws) // SEARCH_DRAWS, 1)],
    ),
    "plug-in": Summary(
        lambda draws, temperature: softmax(_mean(draws)[0], temperature), _mean
    ),
}


def vote_weights(
    ability: Any, *, temperature: float = 1.0, method: str = "posterior-mean"
) -> Any:
    """Return the softmax of the abilities, one weight for each respondent.

    Parameters
    ----------
    ability : fit, DataArray, DataFrame, Series or array of shape (..., respondent)
        Draws or point estimates. A DataArray may have its ``respondent`` dimension
        anywhere; every other axis counts as draws. Of abilities on several dimensions,
        select one.
    temperature : float, default 1.0
        Abilities are divided by it. Near zero the ablest takes all the weight, and
        ``inf`` gives equal weights.
    method : {"posterior-mean", "plug-in"}, default "posterior-mean"
        Average the softmax over the draws, which hedges where abilities are uncertain,
        or take the softmax of the mean ability as Chen and Ahn (2019) do. The two agree
        on point estimates.

    Returns
    -------
    DataArray, Series or ndarray of shape (respondent,)
        Weights that sum to one: a DataArray for a fit or a DataArray, a Series for
        a data frame or a pandas Series, else an array.

    Examples
    --------
    >>> import numpy as np
    >>> vote_weights(np.log([1, 3])).round(2).tolist()
    [0.25, 0.75]
    >>> draws = [[0.0, 9.0], [0.0, 9.0], [0.0, 9.0], [9.0, 0.0]]
    >>> vote_weights(draws).round(2).tolist()
    [0.25, 0.75]
    >>> vote_weights(draws, method="plug-in").round(2).tolist()
    [0.01, 0.99]
    """
    check_choice("method", method, SUMMARIES)
    check_temperature(temperature)
    check_linked(ability)
    draws, names = ability_draws(ability)
    weights = SUMMARIES[method].weights(*_shared(ability, draws, temperature))
    if names is None:
        return weights
    if isinstance(ability, Mapping | xr.DataArray):
        return xr.DataArray(weights, {"respondent": names.to_numpy()}, name="weight")
    return pd.Series(weights, names, name="weight")


def weight_intervals(
    ability: Any,
    *,
    temperature: float = 1.0,
    method: str = "posterior-mean",
    prob: float = 0.9,
) -> pd.DataFrame:
    """Return each respondent's vote weight with its credible interval.

    Parameters
    ----------
    ability : fit, DataArray, DataFrame or array of shape (..., respondent)
        Posterior draws, as for `vote_weights`. Point estimates are refused.
    temperature, method
        As for `vote_weights`.
    prob : float, default 0.9
        The probability of the equal-tailed interval.

    Returns
    -------
    DataFrame of shape (respondent, 3)
        Columns ``weight``, ``lower`` and ``upper``, in the order of the respondents.
        At a low temperature a weight can lie above its interval: it is then a mean of
        draws that are nearly all close to zero.

    Examples
    --------
    >>> import numpy as np
    >>> draws = np.random.default_rng(0).normal([0.0, 1.0], 0.2, size=(4000, 2))
    >>> weight_intervals(draws).round(1).values.tolist()
    [[0.3, 0.2, 0.4], [0.7, 0.6, 0.8]]
    """
    check_choice("method", method, SUMMARIES)
    check_temperature(temperature)
    tails = interval_tails(prob)
    check_linked(ability)
    draws, names = ability_draws(ability)
    require_draws(draws)
    draws, temperature = _shared(ability, draws, temperature)
    lower, upper = np.quantile(softmax(draws, temperature), tails, axis=0)
    weights = SUMMARIES[method].weights(draws, temperature)
    table = pd.DataFrame({"weight": weights, "lower": lower, "upper": upper}, names)
    return table.rename_axis("respondent")


def _shared(
    fit: Any, draws: np.ndarray, temperature: float
) -> tuple[np.ndarray, float]:
    """The draws and a temperature under which a panel's copies share one weight."""
    if not is_panel(fit):
        return draws, temperature
    counts_as = fit["constant_data"]["counts_as"].to_numpy()
    with np.errstate(divide="ignore"):  # a constant voter counts as nothing
        return draws / temperature + np.log(counts_as), 1.0


def ability_draws(ability: Any) -> tuple[np.ndarray, pd.Index | None]:
    """Return the abilities shaped (draw, respondent), and any names they came with."""
    # A fit, ArviZ's InferenceData, or the group of either that holds the variable.
    path = "ability"
    for key in ("posterior", "point_estimate", "ability"):
        if isinstance(ability, Mapping) and key in ability:
            ability, path = ability[key], f"{path}[{key!r}]"
    if isinstance(ability, Mapping):
        raise ValueError(
            f"This {type(ability).__name__} has no variable 'ability'; pass a result "
            "of irt_models.fit, or the abilities themselves."
        )

    names = None
    if isinstance(ability, xr.DataArray) and ability.ndim > 0:
        if ability.sizes.get("dimension", 1) > 1:
            skills = ability.get_index("dimension").tolist()
            raise ValueError(
                f"The abilities lie on several dimensions ({listing(skills)}), and "
                "weights need one. Select it from the argument, as in "
                f"{path}.sel(dimension={skills[0]!r}), or fit without dimensions."
            )
        last = "respondent" if "respondent" in ability.dims else ability.dims[-1]
        if last in ("chain", "draw", "item"):
            raise ValueError(
                f"ability has dims {ability.dims}; name the respondents' dimension "
                "'respondent'."
            )
        ability, names = ability.transpose(..., last), ability.get_index(last)
    else:
        ability, names = as_pandas(ability), column_labels(ability)

    try:
        values = np.asarray(ability, dtype=float)
    except (TypeError, ValueError) as error:
        raise ValueError(f"ability must be an array of numbers ({error}).") from error
    if values.ndim == 0 or values.size == 0:
        raise ValueError(
            f"ability has shape {values.shape}; pass at least one value for each "
            "respondent, with the respondents on the last axis."
        )
    if n_bad := np.count_nonzero(~np.isfinite(values)):
        raise ValueError(
            f"ability has {n_bad} values that are NaN or infinite; drop those "
            "respondents, or refit the model."
        )
    return values.reshape(-1, values.shape[-1]), names


def check_linked(fit: Any) -> None:
    """Refuse a fit whose respondents are not all on one scale."""
    is_fit = isinstance(fit, xr.DataTree) and "variant" in fit.attrs
    if is_fit and not is_panel(fit) and (links := Fitted(fit).links).several:
        raise ValueError(
            f"{links.reason} Weights cannot compare them; have them answer some items "
            "in common, or weigh each group apart."
        )


def require_draws(draws: np.ndarray) -> None:
    """Raise if `draws` is a single row of point estimates."""
    if len(draws) < 2:
        raise ValueError(
            "Point estimates carry no uncertainty; pass posterior draws, from a fit "
            "with sampler='auto' for example."
        )


def check_temperature(temperature: Any, *, allow_auto: bool = False) -> None:
    """Raise unless `temperature` is positive (infinity included)."""
    if allow_auto and isinstance(temperature, str) and temperature == "auto":
        return
    number = isinstance(temperature, Real) and not isinstance(temperature, bool)
    if not (number and temperature > 0):
        choices = "'auto', a" if allow_auto else "a"
        raise ValueError(
            f"temperature is {temperature!r}; pass {choices} positive number, or "
            "float('inf') for equal weights."
        )


def interval_tails(prob: Any) -> tuple[float, float]:
    """The quantiles that bound an equal-tailed interval of probability `prob`."""
    if not (isinstance(prob, Real) and 0 < float(prob) < 1):
        raise ValueError(f"prob is {prob!r}; pass a number between 0 and 1, like 0.9.")
    return (1 - float(prob)) / 2, (1 + float(prob)) / 2
