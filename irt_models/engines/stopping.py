"""The one convergence rule, used to stop sampling and to judge a fit."""

from __future__ import annotations

import json
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import asdict, dataclass, fields
from numbers import Real
from typing import Any, Literal

import numpy as np
import pandas as pd
import xarray as xr

from irt_models import compat
from irt_models.engines import mixing
from irt_models.exceptions import check_choice
from irt_models.io import listing
from irt_models.model.parts.parameters import PARAMETERS
from irt_models.model.results import check_result, posterior_draws

Status = Literal["passed", "failed", "not-assessable"]

_COLUMNS = ["variable", "label", "rhat", "ess_bulk", "ess_tail", "stuck"]
_N_SUSPECTS = 8  # of each variable
# Each fit that was checked, with the names of the variables and their table.
_checked: ContextVar[list[Any] | None] = ContextVar("checked", default=None)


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


def mixing_table(
    posterior: xr.Dataset, var_names: Sequence[str], *, mcse: bool = False
) -> pd.DataFrame:
    """R-hat and effective sample sizes, a row per scalar parameter."""
    parts = []
    for name in var_names:
        draws = _flat(posterior[name])
        for block in _blocks(posterior[name]):
            parts.append(mixing.statistics(draws[..., block], mcse=mcse))
    return _table(posterior, var_names, parts)


def _flat(variable: xr.DataArray) -> np.ndarray:
    values = variable.variable.transpose("chain", "draw", ...).to_numpy()
    return values.reshape(*values.shape[:2], -1)


def _blocks(variable: xr.DataArray) -> list[np.ndarray]:
    """The positions of the free parameters in ``_flat``, a few at a time."""
    *shape, size = _flat(variable).shape
    free = np.arange(size)[_free(variable)]
    return [free[block] for block in mixing.blocks((*shape, len(free)))]


_RAGGED: dict[Hashable, str] = {
    "threshold": "cut",
    "option_slope": "option",
    "option_intercept": "option",
}


def _free(variable: xr.DataArray) -> np.ndarray | slice:
    """Leave out fixed items, what an item lacks, and a correlation's constants."""
    held = "fixed" in variable.coords and variable.name in (*PARAMETERS, "threshold")
    if held or _RAGGED.get(variable.name) in variable.dims:
        free = variable.notnull().any(("chain", "draw"))
        return (free & ~variable["fixed"] if held else free).to_numpy().ravel()
    if variable.name == "loading":  # which is 0 off a bifactor's pattern
        return variable.any(("chain", "draw")).to_numpy().ravel()
    if variable.name == "ability_correlation" and "dimension_2" in variable.dims:
        return np.tri(variable.sizes["dimension_2"], k=-1, dtype=bool).T.ravel()
    return slice(None)


def _table(
    posterior: xr.Dataset,
    var_names: Sequence[str],
    parts: Sequence[Mapping[str, np.ndarray]],
) -> pd.DataFrame:
    """Join the statistics of consecutive blocks, and name their parameters."""
    labels = [parameter_labels(posterior[name], name) for name in var_names]
    columns = {key: np.concatenate([part[key] for part in parts]) for key in parts[0]}
    return pd.concat(labels, ignore_index=True).assign(**columns)


def parameter_labels(variable: xr.DataArray, name: str) -> pd.DataFrame:
    """The ``variable`` and ``label`` of each free element, by its flat position."""
    indexes = [
        variable.get_index(d) for d in variable.dims if d not in ("chain", "draw")
    ]
    if len(indexes) == 1:
        labels = indexes[0].tolist()
    else:
        grid = pd.MultiIndex.from_product(indexes) if indexes else [()]
        labels = [", ".join(map(str, label)) for label in grid]
    return pd.DataFrame({"variable": name, "label": labels})[_free(variable)]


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


def _failed(statistics: Any, limits: Thresholds) -> np.ndarray:
    """Which parameters fail. NaN meets no limit."""
    return statistics["stuck"] | ~(
        (statistics["rhat"] <= limits.rhat)
        & (statistics["ess_bulk"] >= limits.ess_bulk)
        & (statistics["ess_tail"] >= limits.ess_tail)
    )


def _why_not_assessable(posterior: xr.Dataset) -> str | None:
    if posterior.sizes["chain"] < 2:
        return "One chain cannot show convergence; sample with chains=4."
    if posterior.sizes["draw"] < mixing.MIN_DRAWS:
        return (
            f"{posterior.sizes['draw']} draws a chain are too few to check; sample "
            "with draws=None."
        )
    return None


@contextmanager
def checking_once() -> Iterator[None]:
    """Within this nobody changes a fit's draws, so their statistics are reused."""
    token = _checked.set([])
    try:
        yield
    finally:
        _checked.reset(token)


def assess(
    result: xr.DataTree,
    var_names: Iterable[str] | None = None,
    thresholds: Thresholds | None = None,
    *,
    table: pd.DataFrame | None = None,
    mcse: bool = False,
) -> Assessment:
    """Judge a fit, by default against the thresholds that it was made with.

    ``table`` is its ``mixing_table``, if that is already at hand.
    """
    check_result(result)
    limits = thresholds or thresholds_of(result)
    if "point_estimate" in result.children or result.attrs["sampler"] == "laplace":
        return _assess_point_estimate(result)
    posterior = posterior_draws(result)
    names = checked_names(var_names, map(str, posterior.data_vars))
    if (checked := _checked.get()) is not None:
        table = next((t for r, n, t in checked if r is result and n == names), table)
    if table is None:
        table = mixing_table(posterior, names, mcse=mcse or checked is not None)
    if checked is not None:
        checked.append((result, names, table))
    if reason := _why_not_assessable(posterior):
        return Assessment("not-assessable", table.assign(failed=False), (reason,))

    problems = []
    worst_first = table.sort_values("ess_bulk", na_position="first")
    for what, rows in _failures(worst_first, limits).items():
        if rows.any():
            failing = worst_first.loc[rows, ["variable", "label"]].to_numpy()
            names = [f"{v}[{label}]" if label != "" else v for v, label in failing]
            problems.append(f"{what} for {listing(names, 3)}.")
    if problems and result.attrs.get("short_of_memory"):
        problems.append(
            "Memory held no more draws; free some, or sample with a larger thin."
        )
    elif problems:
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
        is_drawn = "posterior" in result.children
        what = "Draws from a normal approximation" if is_drawn else "Point estimates"
        reason = f"{what} have no chains to check; the optimiser converged."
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
            f"{n_divergent} NUTS transitions diverged; use sampler='metropolis' or "
            "tighter priors, or in pm.sample a higher target_accept."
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

    A check that fails is cheap: it tries the parameters that failed before, then goes
    on through the blocks from where it last stopped, and ends at the first failure.
    """

    def __init__(self, var_names: Sequence[str], thresholds: Thresholds | None) -> None:
        if not isinstance(thresholds, Thresholds | None):
            raise ValueError(f"thresholds is {thresholds!r}; pass Thresholds(...).")
        self.var_names = var_names
        self.thresholds = thresholds or Thresholds()
        #: The full table of the draws last seen, if they were found to pass.
        self.table: pd.DataFrame | None = None
        self._suspects: dict[str, list[int]] = {}
        self._progress = 0.0  # the share of the blocks before the last that failed

    def checks_items(self, dims: Mapping[str, tuple[str, ...]]) -> bool:
        """Whether any of the variables, whose dimensions are given, is the items'."""
        return any("item" in dims.get(name, ()) for name in self.var_names)

    def is_met(self, posterior: xr.Dataset) -> bool:
        """True if the draws pass, or if more of them could not be assessed either."""
        self.table = None
        if _why_not_assessable(posterior):
            return True
        draws = {name: _flat(posterior[name]) for name in self.var_names}
        for name, suspects in self._suspects.items():
            found = mixing.statistics(draws[name][..., suspects])
            if _failed(found, self.thresholds).any():
                return False
        blocks = [(n, b) for n in self.var_names for b in _blocks(posterior[n])]
        parts, mcse = {}, _checked.get() is not None  # a later check will want it
        for k in np.roll(range(len(blocks)), -int(self._progress * len(blocks))):
            name, block = blocks[k]
            parts[k] = mixing.statistics(draws[name][..., block], mcse=mcse)
            if (failed := np.flatnonzero(_failed(parts[k], self.thresholds))).size:
                suspects = [*block[failed], *self._suspects.get(name, [])]
                self._suspects[name] = suspects[:_N_SUSPECTS]
                self._progress = k / len(blocks)
                return False
        self.table = _table(
            posterior, self.var_names, [parts[k] for k in sorted(parts)]
        )
        return True
