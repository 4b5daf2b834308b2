"""What the tables and checks need from a result, whichever sampler made it."""

from collections.abc import Callable, Iterator

import numpy as np
import xarray as xr

from irt_models.engines.mixing import blocks, keep_freed_memory
from irt_models.exceptions import check_choice, check_count
from irt_models.model.hierarchy import DIF, LUCK
from irt_models.model.parts.parameters import ABILITY, DIFFICULTY
from irt_models.model.problem import Problem, unsqueeze
from irt_models.model.results import (
    check_result,
    estimates,
    given_cells,
    joint_draws,
    left_out_items,
    posterior_draws,
)
from irt_models.model.variants import Variant, get_variant

Parameters = dict[str, np.ndarray]
Seed = int | np.random.Generator | None


def variant_of(result: xr.DataTree) -> Variant:
    """The variant that was fitted. ``fitted_problem`` suits its family to the data."""
    check_result(result)
    return get_variant(result.attrs["variant"])


def constant_items(result: xr.DataTree) -> np.ndarray:
    """Which items have equal scores that their family cannot learn from."""
    # A fit of the first release kept such items, with estimates that mean nothing.
    kept = variant_of(result).family.uninformative_items(given_cells(result))
    return left_out_items(result) | kept


def as_given(result: xr.DataTree, response: np.ndarray) -> np.ndarray:
    """Responses or their means, taken from the likelihood's scale to the user's."""
    if not result.attrs.get("squeezed"):
        return response
    return unsqueeze(response, result["observed_data"].sizes["respondent"])


def has_draws(result: xr.DataTree, name: str) -> bool:
    """Whether the posterior holds draws of the variable `name`."""
    return "posterior" in result.children and name in result["posterior"].data_vars


def has_item_draws(result: xr.DataTree) -> bool:
    """Whether the posterior holds draws of the item parameters."""
    return has_draws(result, DIFFICULTY.name)


def estimate_of(result: xr.DataTree, name: str) -> xr.DataArray:
    """One variable of ``estimates``, without the work and memory of the others."""
    check_result(result)
    if has_draws(result, name):
        return posterior_draws(result)[name].mean(("chain", "draw"), skipna=False)
    return estimates(result)[name]


def flat_draws(result: xr.DataTree, name: str) -> np.ndarray:
    """Draws of one variable, shaped (chain * draw, its own dimensions)."""
    posterior = posterior_draws(result)
    if name not in posterior:
        if name == LUCK or name in result.children.get("item_summary", ()):
            posterior = joint_draws(result)
        check_choice("variable", name, list(map(str, posterior.data_vars)))
    values = posterior[name].transpose("chain", "draw", ...).to_numpy()
    return values.reshape(-1, *values.shape[2:])


def parameter_draws(result: xr.DataTree, problem: Problem) -> Parameters:
    """Flat draws of all that a response depends on."""
    further = filter(problem.dims.__contains__, (DIF.name, LUCK))
    names = (*problem.variant.parameters, *further)
    return {name: flat_draws(result, name) for name in names}


def spaced_draws(
    result: xr.DataTree, problem: Problem, n_draws: int
) -> Iterator[Parameters]:
    """At most `n_draws` joint draws, spread evenly over all the chains."""
    check_count("n_draws", n_draws)
    draws = parameter_draws(result, problem)
    chosen = spaced(np.arange(len(draws[ABILITY.name])), n_draws)
    return ({name: values[s] for name, values in draws.items()} for s in chosen)


def spaced(draws: np.ndarray, n: int) -> np.ndarray:
    """At most `n` rows, evenly spaced from the first to the last."""
    return draws[np.linspace(0, len(draws) - 1, min(n, len(draws))).round().astype(int)]


def by_columns(summary: Callable[..., np.ndarray], *draws: np.ndarray) -> np.ndarray:
    """Summarise (draw, parameter) arrays in blocks, so that none is copied whole."""
    keep_freed_memory()
    pieces = blocks((1, *draws[0].shape))
    return np.hstack([summary(*(each[:, at] for each in draws)) for at in pieces])


def quantiles(draws: np.ndarray, levels: tuple[float, ...]) -> np.ndarray:
    """``np.quantile`` of each column, by a sort, which is the faster."""
    ordered = draws.T.copy()
    ordered.sort()
    at = np.multiply(levels, len(draws) - 1)
    below, above = (ordered[:, end(at).astype(int)] for end in (np.floor, np.ceil))
    found = below + (above - below) * (at % 1)
    return np.where(np.isnan(ordered[:, -1:]), np.nan, found).T


def group_means(index: np.ndarray, values: np.ndarray, size: int) -> np.ndarray:
    """The mean of `values` in each of `size` groups; NaN for an empty group."""
    with np.errstate(invalid="ignore"):
        return np.bincount(index, values, size) / np.bincount(index, minlength=size)


def tail_probabilities(prob: float) -> tuple[float, float]:
    """The two quantiles that bound an equal-tailed interval of mass `prob`."""
    if not 0 < prob < 1:
        raise ValueError(f"prob is {prob!r}; give a share between 0 and 1, like 0.9.")
    return (1 - prob) / 2, (1 + prob) / 2


def join_flags(flags: dict[str, np.ndarray]) -> list[str]:
    """For each row, the names of its raised flags, separated by commas."""
    return [
        ", ".join(name for name, raised in zip(flags, row, strict=True) if raised)
        for row in zip(*flags.values(), strict=True)
    ]
