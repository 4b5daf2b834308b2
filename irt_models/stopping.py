"""The one convergence rule, used to stop sampling and to judge a fit."""

from __future__ import annotations

import json
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, fields
from numbers import Real
from typing import Literal

import numpy as np
import pandas as pd
import xarray as xr

from irt_models import compat
from irt_models.exceptions import check_choice, name_some
from irt_models.results import check_result, posterior_draws

Status = Literal["passed", "failed", "not-assessable"]

_MIN_DRAWS = 4  # ArviZ splits each chain, and needs a variance of each half
_COLUMNS = ["variable", "label", "rhat", "ess_bulk", "ess_tail", "stuck"]
_N_SUSPECTS = 12


@dataclass(frozen=True, kw_only=True)
class Thresholds:
    """What a fit must meet to pass; the defaults follow Vehtari et al. (2021).

    Parameters
    ----------
    rhat : float
        The largest rank-normalised R-hat.
    ess_bulk, ess_tail : float
        The smallest effective sample sizes, over all chains together.
    divergences : int
        The most divergent NUTS transitions.
    bfmi : float
        The smallest Bayesian fraction of missing information of a NUTS chain.

    Examples
    --------
    >>> Thresholds(ess_bulk=1000).rhat
    1.01
    """

    rhat: float = 1.01
    ess_bulk: float = 400
    ess_tail: float = 400
    divergences: int = 0
    bfmi: float = 0.3

    def __post_init__(self) -> None:
        for field in fields(self):
            value, least = getattr(self, field.name), int(field.name == "rhat")
            if not isinstance(value, Real) or not least <= float(value) < np.inf:
                raise ValueError(
                    f"The threshold {field.name} is {value!r}; pass a finite number "
                    f"of at least {least}."
                )

    def to_json(self) -> str:
        """The thresholds as JSON text."""
        return json.dumps(asdict(self), default=float)


@dataclass(frozen=True, eq=False)
class Assessment:
    """The verdict, the statistics of each parameter, and what is wrong in words."""

    status: Status
    table: pd.DataFrame
    problems: tuple[str, ...]


def thresholds_of(result: xr.DataTree) -> Thresholds:
    """The thresholds that a fit was made with."""
    return Thresholds(**json.loads(result.attrs.get("thresholds", "{}")))


def checked_names(var_names: Iterable[str] | None, known: Iterable[str]) -> list[str]:
    """The variables that were asked for; all that are known by default."""
    choices = list(known)
    if var_names is None:
        return choices
    names = [var_names] if isinstance(var_names, str) else list(var_names)
    if not names:
        raise ValueError("The list of variables is empty; name some, or pass None.")
    for name in names:
        check_choice("variable", name, choices)
    return names


def mixing_table(posterior: xr.Dataset, var_names: Sequence[str]) -> pd.DataFrame:
    """R-hat and effective sample sizes from ArviZ, a row per scalar parameter."""
    parts = []
    for name in var_names:
        variable = posterior[name].transpose("chain", "draw", ...)
        indexes = [variable.get_index(dim) for dim in variable.dims[2:]]
        if len(indexes) == 1:
            labels = list(indexes[0])
        else:
            grid = pd.MultiIndex.from_product(indexes) if indexes else [()]
            labels = [", ".join(map(str, label)) for label in grid]
        statistics = _statistics(_flat(variable))
        parts.append(statistics.assign(variable=name, label=labels))
    return pd.concat(parts, ignore_index=True)[_COLUMNS]


def _flat(variable: xr.DataArray) -> np.ndarray:
    values = variable.transpose("chain", "draw", ...).to_numpy()
    return values.reshape(*values.shape[:2], -1)


def _statistics(draws: np.ndarray) -> pd.DataFrame:
    """The statistics of draws shaped (chain, draw, parameter)."""
    az = compat.arviz()
    data = xr.Dataset({"x": (("chain", "draw", "parameter"), draws)})
    table = pd.DataFrame(np.nan, index=range(draws.shape[2]), columns=_COLUMNS[2:5])
    if draws.shape[1] >= _MIN_DRAWS:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", RuntimeWarning)  # 0/0 on a stuck chain
            if draws.shape[0] > 1:
                table["rhat"] = az.rhat(data)["x"]
            table["ess_bulk"] = az.ess(data, method="bulk")["x"]
            table["ess_tail"] = az.ess(data, method="tail", prob=(0.05, 0.95))["x"]
    # Ranks hide an infinite draw.
    table.loc[~np.isfinite(draws.sum(axis=(0, 1)))] = np.nan
    return table.assign(stuck=(draws.min(axis=1) == draws.max(axis=1)).any(axis=0))


def _failures(table: pd.DataFrame, limits: Thresholds) -> dict[str, pd.Series]:
    """For each kind of failure, in words, the rows that show it."""
    unknown = table[["rhat", "ess_bulk", "ess_tail"]].isna().any(axis=1)
    return {
        "A chain never moved": table["stuck"],
        "Some draws are not finite": unknown & ~table["stuck"],
        f"The chains disagree (R-hat up to {table['rhat'].max():.3f}, limit "
        f"{limits.rhat:g})": table["rhat"] > limits.rhat,
        f"Too few effective draws (bulk ESS down to {table['ess_bulk'].min():.0f}, "
        f"needed {limits.ess_bulk:g})": table["ess_bulk"] < limits.ess_bulk,
        f"Too few effective draws in the tails (ESS down to "
        f"{table['ess_tail'].min():.0f}, needed {limits.ess_tail:g})": table["ess_tail"]
        < limits.ess_tail,
    }


def _failed(table: pd.DataFrame, limits: Thresholds) -> np.ndarray:
    return np.logical_or.reduce(list(_failures(table, limits).values()))


def _why_not_assessable(posterior: xr.Dataset) -> str | None:
    if posterior.sizes["chain"] < 2:
        return "One chain cannot show convergence; sample with chains=4."
    if posterior.sizes["draw"] < _MIN_DRAWS:
        return (
            f"{posterior.sizes['draw']} draws a chain are too few to check; sample "
            "with draws=None."
        )
    return None


def assess(
    result: xr.DataTree,
    var_names: Iterable[str] | None = None,
    thresholds: Thresholds | None = None,
    *,
    table: pd.DataFrame | None = None,
) -> Assessment:
    """Judge a fit, by default against the thresholds that it was made with.

    ``table`` is its ``mixing_table``, if that is already at hand.
    """
    check_result(result)
    limits = thresholds or thresholds_of(result)
    if "point_estimate" in result.children:
        return _assess_point_estimate(result)
    posterior = posterior_draws(result)
    if table is None:
        names = checked_names(var_names, map(str, posterior.data_vars))
        table = mixing_table(posterior, names)
    if reason := _why_not_assessable(posterior):
        return Assessment("not-assessable", table.assign(failed=False), (reason,))

    problems = []
    worst_first = table.sort_values("ess_bulk", na_position="first")
    for what, rows in _failures(worst_first, limits).items():
        if rows.any():
            failing = worst_first.loc[rows, ["variable", "label"]].to_numpy()
            names = [f"{v}[{label}]" if label != "" else v for v, label in failing]
            problems.append(f"{what} for {name_some(names, 3)}.")
    if problems:
        problems.append(
            "Sample for longer (draws=None, or a larger max_draws), or try another "
            "sampler or tighter priors."
        )
    problems += _nuts_problems(result, limits)
    table = table.assign(failed=_failed(table, limits))
    return Assessment("failed" if problems else "passed", table, tuple(problems))


def _assess_point_estimate(result: xr.DataTree) -> Assessment:
    table = pd.DataFrame(columns=[*_COLUMNS, "failed"]).astype({"failed": bool})
    if result.attrs["optimiser_converged"]:
        reason = "Point estimates have no chains to check; the optimiser converged."
        return Assessment("not-assessable", table, (reason,))
    reason = (
        "The optimiser stopped before it converged; use sampler='auto' or tighter "
        "priors, or a larger max_draws if it reached that many iterations."
    )
    return Assessment("failed", table, (reason,))


def _nuts_problems(result: xr.DataTree, limits: Thresholds) -> list[str]:
    stats = result.children.get("sample_stats")
    if stats is None:
        return []
    problems = []
    n_divergent = int(stats["diverging"].sum()) if "diverging" in stats else 0
    if n_divergent > limits.divergences:
        problems.append(
            f"{n_divergent} NUTS transitions diverged; use sample_model with "
            "target_accept=0.99, or sampler='metropolis'."
        )
    if "energy" in stats:
        lowest = compat.bfmi(stats.to_dataset()["energy"].to_numpy()).min()
        if not lowest >= limits.bfmi:
            problems.append(
                f"NUTS explores the energy poorly (BFMI {lowest:.2f}, needed "
                f"{limits.bfmi:g}); use lighter-tailed priors, or sampler='metropolis'."
            )
    return problems


class StoppingRule:
    """Decides whether growing chains may stop.

    ArviZ takes milliseconds for each parameter, so the likeliest failures are tried
    first, and all the parameters only when those pass.
    """

    def __init__(self, var_names: Sequence[str], thresholds: Thresholds | None) -> None:
        if not isinstance(thresholds, Thresholds | None):
            raise ValueError(f"thresholds is {thresholds!r}; pass Thresholds(...).")
        self.var_names = var_names
        self.thresholds = thresholds or Thresholds()
        #: The full table of the draws last seen, if they were found to pass.
        self.table: pd.DataFrame | None = None

    def is_met(self, posterior: xr.Dataset) -> bool:
        """True if the draws pass, or if more of them could not be assessed either."""
        self.table = None
        if _why_not_assessable(posterior):
            return True
        suspects = [_suspects(_flat(posterior[name])) for name in self.var_names]
        if _failed(
            _statistics(np.concatenate(suspects, axis=2)), self.thresholds
        ).any():
            return False
        table = mixing_table(posterior, self.var_names)
        if _failed(table, self.thresholds).any():
            return False
        self.table = table
        return True


def _suspects(draws: np.ndarray) -> np.ndarray:
    """The parameters whose half-chains differ most, in location or in spread."""
    half = draws.shape[1] // 2
    halves = [part for chain in draws for part in (chain[:half], chain[half:])]
    low, middle, high = np.quantile(
        draws[:, :: half // 50 + 1], [0.1, 0.5, 0.9], (0, 1)
    )
    reach = (high - low) / 2
    # Clipping stands in for ranks, which cost far more.
    location = [np.clip(part, low, high).mean(axis=0) for part in halves]
    spread = [np.minimum(abs(part - middle), reach).mean(axis=0) for part in halves]
    with np.errstate(invalid="ignore", divide="ignore"):
        scores = [np.std(means, axis=0) / reach for means in (location, spread)]
    worst = [np.argsort(score)[-_N_SUSPECTS // 2 :] for score in scores]
    return draws[:, :, np.unique(worst)]
