"""Abilities of new respondents, from the item parameters of an earlier fit.

For each posterior draw of the items, a newcomer's ability is drawn from its
one-dimensional conditional by inverting the distribution function on a grid. The
newcomers' answers do not flow back into the items.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
import xarray as xr
from scipy.interpolate import CubicSpline

from irt_models.data.arrays import as_responses
from irt_models.data.cells import Cells
from irt_models.edits import check_likelihood, edited_priors
from irt_models.exceptions import DataWarning, check_count, name_some, warn
from irt_models.families.base import Parameters
from irt_models.priors import Priors, recorded_priors
from irt_models.problem import squeeze
from irt_models.results import joint_draws, left_out_items
from irt_models.variants import Variant, get_variant

# Abilities whose density is below exp(-14) of the peak are left off the grid.
_NEGLIGIBLE = 14.0
_N_SCOUTS = 25
# Newcomers scored together; bounds the (respondent, grid point) arrays.
_BLOCK = 2_000

Curve = Callable[[np.ndarray], np.ndarray]


def score_respondents(
    result: xr.DataTree,
    responses: Any,
    *,
    max_draws: int = 1000,
    seed: int | np.random.Generator | None = None,
) -> xr.DataArray:
    """Draw the abilities of new respondents on the scale of a fit, with no refit.

    Parameters
    ----------
    result : DataTree
        A fit with draws of the item parameters, whose uncertainty is carried over.
    responses : Cells, data frame of any library, DataArray, Series or array
        Answers shaped (respondent, item), or one respondent's as a Series. Items are
        matched by name, and may be any subset in any order; NaN is not answered. An
        array without names must hold all the items, in the order of the fit.
    max_draws : int
        Use at most this many of the fit's draws, evenly spaced, and at least one of
        each chain.
    seed : int or Generator, optional

    Returns
    -------
    DataArray of shape (chain, draw, respondent)
        Its ``chain`` and ``draw`` coordinates are those of the draws used, so that
        subtracting a fitted ability compares the two draw by draw.

    Warns
    -----
    UserWarning
        If the fit's model was edited in a way that bears on the prior of ``ability``.
        Edits to the items' priors are in their draws, and need no warning.

    Examples
    --------
    >>> from irt_models import fit, simulate
    >>> responses = simulate("1pno", 30, 8, seed=0).responses
    >>> result = fit(responses, "1pno", seed=0, progress=False)
    >>> newcomers = pd.DataFrame({2: [1, 0], 5: [1, 0]}, index=["new", "old"])
    >>> ability = score_respondents(result, newcomers, max_draws=200, seed=0)
    >>> ability.mean(("chain", "draw")).to_series().idxmax()
    'new'
    """
    check_count("max_draws", max_draws)
    posterior = joint_draws(result)
    variant, priors = get_variant(result.attrs["variant"]), recorded_priors(result)
    advice = "add the newcomers to the responses, and sample the edited model again."
    check_likelihood(result, advice)
    if "ability" in edited_priors(result):
        warn(
            f"The newcomers get the ability prior {priors.ability!r}, which "
            "build_model was given. The model was then edited, so the fitted "
            f"respondents may have had another; to treat all alike, {advice}",
            UserWarning,
        )
    answers = _matched(responses, posterior.get_index("item"))
    # The fit learned nothing of the items that it left out.
    left_out = posterior.get_index("item")[left_out_items(result)]
    answers = answers.where(~answers["item"].isin(left_out))
    values = _checked_values(answers, variant, result)
    n_chains, length = posterior.sizes["chain"], posterior.sizes["draw"]
    kept = np.linspace(0, length - 1, np.clip(max_draws // n_chains, 1, length))
    posterior = posterior.isel(draw=kept.round().astype(int))
    posterior = posterior.sel(item=answers["item"]).transpose("chain", "draw", ...)
    items = {name: posterior[name].to_numpy() for name in variant.item_parameters}
    shape = (n_chains, len(kept))
    spread = np.ones(shape)
    if priors.ability_spread is not None and "ability_spread" in posterior:
        spread = posterior["ability_spread"].to_numpy()

    rng = np.random.default_rng(seed)
    prior = _AbilityPrior(priors, rng)
    ability = np.empty((*shape, len(values)))
    for start in range(0, len(values), _BLOCK):
        block = slice(start, start + _BLOCK)
        summed = variant.family.summed_log_density(values[block])
        for at in np.ndindex(shape):
            draw = {name: array[at] for name, array in items.items()}
            ability[at][block] = _draw_abilities(
                _log_likelihood(summed, draw),
                prior,
                float(spread[at]),
                np.max(draw.get("discrimination", 1.0)),
                rng,
            )
    coords = {dim: posterior[dim] for dim in ("chain", "draw")}
    coords["respondent"] = answers["respondent"]
    return xr.DataArray(ability, coords, tuple(coords), name="ability")


def _matched(responses: Any, items: pd.Index) -> xr.DataArray:
    """The answers, with every column checked to be an item of the fit."""
    if isinstance(responses, xr.DataArray) and responses.dims == ("item",):
        responses = responses.expand_dims("respondent")
    if isinstance(responses, pd.Series):
        responses = responses.to_frame().T
    answers = as_responses(responses)
    # As text, because a file keeps the name 7 as "7".
    given = answers.get_index("item").astype(str)
    if not _names_items(responses, given, items):
        if answers.sizes["item"] != len(items):
            raise ValueError(
                f"responses has {answers.sizes['item']} unnamed columns and the fit "
                f"{len(items)} items; pass a DataFrame whose columns name the items."
            )
        return answers.assign_coords(item=items.to_numpy())
    found = items.astype(str).get_indexer(given)
    if (found < 0).any():
        raise ValueError(
            f"The fit has no item {name_some(given[found < 0])}; its items are "
            f"{name_some(items, 3)}. Rename or drop those columns."
        )
    return answers.assign_coords(item=items[found].to_numpy())


def _names_items(responses: Any, given: pd.Index, items: pd.Index) -> bool:
    """Whether the columns, called ``given``, are to be matched by name."""
    if isinstance(responses, Cells | pd.DataFrame):
        return True
    if isinstance(responses, xr.DataArray):
        dim = "item" if "item" in responses.dims else responses.dims[-1]
        return dim in responses.indexes
    frame = nw.from_native(responses, pass_through=True)
    if not isinstance(frame, nw.DataFrame | nw.LazyFrame):
        return False
    # Other libraries' columns must have names, even where the items have none.
    made_up = list(given) == [f"column_{k}" for k in range(len(given))]
    nameless = made_up or items.equals(pd.RangeIndex(len(items)))
    return not nameless or bool(given.isin(items.astype(str)).any())


def _checked_values(
    answers: xr.DataArray, variant: Variant, result: xr.DataTree
) -> np.ndarray:
    """The answers as the fit would have seen them."""
    values = answers.to_numpy()
    variant.family.check(Cells.from_matrix(answers), variant.name)
    answered, at_bounds = ~np.isnan(values), variant.family.needs_squeezing(values)
    if len(silent := answers.get_index("respondent")[~answered.any(axis=1)]):
        warn(
            f"No answers for respondent {name_some(silent)}; each gets the prior.",
            DataWarning,
        )
    squeezed = squeeze(values, result["posterior"].sizes["respondent"])
    if result.attrs["squeezed"]:
        return squeezed
    if at_bounds.any():
        warn(
            f"{at_bounds.sum()} responses are exactly 0 or 1, where the density is "
            "undefined; they are moved inwards.",
            DataWarning,
        )
    return np.where(at_bounds, squeezed, values)


def _log_likelihood(
    summed: Callable[[Parameters], np.ndarray], items: Parameters
) -> Curve:
    """abilities -> (respondent, ability), for one draw of the items."""
    return lambda ability: summed({**items, "ability": ability[:, None]})


class _AbilityPrior:
    """The ability prior as a table, since a PyMC density is slow to call per draw.

    Positions u stand for centre + spread * scale * sinh(u): even near the centre and
    ever wider in the tails, so that one grid serves a normal and a Cauchy.
    """

    def __init__(self, priors: Priors, rng: np.random.Generator) -> None:
        sample = priors.ability.draw(4000, rng)
        low, self._centre, high = np.quantile(sample, [0.16, 0.5, 0.84])
        if priors.ability_spread is not None:  # it stretches the prior about mu
            self._centre = priors.ability.arguments.get("mu", 0.0)
        self._scale = high - low
        # Wide enough for answers that place someone far outside the fitted group.
        reach = np.arcsinh(5 * abs(sample - self._centre).max() / self._scale)
        self._positions = np.linspace(-reach, reach, 20_001)
        density = priors.ability.log_density(self.ability(self._positions, 1.0))
        possible = np.isfinite(density)
        self._positions = self._positions[possible]
        # cosh(u) is the Jacobian of the map.
        self._log_density = density[possible] + np.log(np.cosh(self._positions))
        self.scouts = np.linspace(self._positions[0], self._positions[-1], _N_SCOUTS)

    def ability(self, position: np.ndarray, spread: float) -> np.ndarray:
        return self._centre + spread * self._scale * np.sinh(position)

    def log_density(self, position: np.ndarray) -> np.ndarray:
        return np.interp(position, self._positions, self._log_density)


def _draw_abilities(
    log_likelihood: Curve,
    prior: _AbilityPrior,
    spread: float,
    steepest: float,
    rng: np.random.Generator,
) -> np.ndarray:
    """One ability for each newcomer, given one draw of the items."""
    scouts = prior.scouts
    height = log_likelihood(prior.ability(scouts, spread)) + prior.log_density(scouts)
    live = np.flatnonzero((height >= height.max(axis=1)[:, None] - _NEGLIGIBLE).any(0))
    ends = scouts[np.clip([live[0] - 1, live[-1] + 1], 0, len(scouts) - 1)]

    # However many items sharpen the posterior, the log-likelihood only bends on the
    # scale 1 / discrimination. So a spline through a few costly values is enough.
    width = np.ptp(prior.ability(ends, spread))
    knots = np.linspace(ends[0], ends[1], int(np.clip(width * steepest, 16, 100)))
    at_knots = log_likelihood(prior.ability(knots, spread))
    spline = CubicSpline(prior.ability(knots, spread), at_knots, axis=1)

    # Three grid steps to the standard deviation of the sharpest posterior.
    height = at_knots + prior.log_density(knots)
    peak = height[:, 1:-1].argmax(axis=1)
    bend = -np.diff(height, n=2)[np.arange(len(peak)), peak]
    n_steps = int(np.clip(3 * len(knots) * np.sqrt(max(bend.max(), 0)), 128, 8192))
    step = np.ptp(ends) / n_steps
    grid = ends[0] + step * (np.arange(n_steps) + 0.5)
    height = spline(prior.ability(grid, spread)) + prior.log_density(grid)
    mass = np.exp(height - height.max(axis=1)[:, None]).cumsum(axis=1)
    chosen = (mass < rng.random((len(mass), 1)) * mass[:, -1:]).sum(axis=1)
    return prior.ability(grid[chosen] + step * (rng.random(len(mass)) - 0.5), spread)
