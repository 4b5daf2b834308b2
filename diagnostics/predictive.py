"""Compare the data with data that the prior or the posterior would generate."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain
from typing import Any, Literal

import numpy as np
import pandas as pd
import xarray as xr

from diagnostics.draws import (
    Parameters,
    Seed,
    at_cells,
    group_means,
    spaced_draws,
    variant_of,
)
from diagnostics.misfit import LEVEL
from irt_models.cells import Cells
from irt_models.exceptions import check_count
from irt_models.likelihood import draw_response
from irt_models.priors import Priors, draw_parameters
from irt_models.problem import make_problem
from irt_models.results import observed_cells
from irt_models.variants import Variant

# Bounds the dense block of answers from which pair covariances are computed.
MAX_PAIR_RESPONDENTS = 5_000
# With fewer replicates, no two-sided p-value could fall below the level.
MIN_REPLICATES = 40


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class PredictiveCheck:
    """Observed data beside replicated data. ``plot_predictive`` draws it.

    Attributes
    ----------
    kind : {"prior", "posterior"}
        What the replicates were drawn from.
    summary : DataFrame
        A row per statistic: ``observed``, the replicates' mean (``expected``) and
        90% range (``lower``, ``upper``), ``p_value``, and ``misfit`` (p below 0.05).
        The rows are "mean response", "spread of respondent scores" and "spread of
        item scores" (two-sided), and "pair association" and "strongest pair"
        (one-sided). The last two expose a second dimension and duplicated items.
    pairs : DataFrame
        A row per pair of items: ``item_1``, ``item_2``, the ``observed`` and
        ``expected`` covariance, their standardised difference ``excess`` and the
        one-sided ``p_value`` of that pair alone. Largest excess first.
    observed, replicated : Dataset
        Mean responses: ``respondent_score`` and ``item_score``. The replicated ones
        have a leading dimension ``replicate``.
    """

    kind: Literal["prior", "posterior"]
    summary: pd.DataFrame
    pairs: pd.DataFrame
    observed: xr.Dataset
    replicated: xr.Dataset

    def __repr__(self) -> str:
        return f"{self._verdict()}\n{self.summary.round(3).to_string()}"

    def _repr_html_(self) -> str:
        table = self.summary.round(3).to_html()
        return f"<p><strong>{self._verdict()}</strong></p>{table}"

    def _verdict(self) -> str:
        failed = ", ".join(self.summary.index[self.summary["misfit"]])
        found = (
            f"differ from the replicates in {failed}" if failed else "show no misfit"
        )
        return f"{self.kind.capitalize()} predictive check: the data {found}."


def posterior_predictive_check(
    result: xr.DataTree, *, n_draws: int = 200, max_items: int = 500, seed: Seed = 0
) -> PredictiveCheck:
    """Check whether the fitted model generates data like the data it was given.

    Parameters
    ----------
    result : DataTree
        A fit with draws of the item parameters.
    n_draws : int
        How many data sets to replicate; at least 40. Each has the missing cells of
        the data.
    max_items : int
        Pairs are formed among a random choice of at most this many items, and of
        5,000 respondents. Memory grows as ``n_draws * max_items**2``.
    seed : int, Generator or None
        Seeds the replicates. Fixed by default, so a check reads the same twice.

    Returns
    -------
    PredictiveCheck

    Examples
    --------
    >>> from irt_models import fit, simulate
    >>> responses = simulate("1pno", 40, 10, seed=0).responses
    >>> result = fit(responses, "1pno", seed=0, progress=False)
    >>> check = posterior_predictive_check(result)
    >>> len(check.pairs), bool(check.summary.loc["mean response", "misfit"])
    (45, False)
    """
    check_count("n_draws", n_draws, MIN_REPLICATES)
    draws = list(spaced_draws(result, n_draws))
    if len(draws) < MIN_REPLICATES:
        raise ValueError(
            f"The fit has {len(draws)} draws, too few for a predictive check; "
            f"refit with at least {MIN_REPLICATES}."
        )
    cells, rng = observed_cells(result), np.random.default_rng(seed)
    replicates = _replicates(variant_of(result), draws, cells, rng)
    return _compare("posterior", cells, replicates, max_items, rng)


def prior_predictive_check(
    responses: Any,
    variant: str = "2pno",
    priors: Priors | str | None = None,
    *,
    n_draws: int = 200,
    max_items: int = 500,
    seed: Seed = 0,
) -> PredictiveCheck:
    """Check, before any fit, whether the priors could have generated the data.

    Parameters
    ----------
    responses, variant, priors
        As in ``irt_models.fit``.
    n_draws, max_items, seed
        As in :func:`posterior_predictive_check`.

    Returns
    -------
    PredictiveCheck

    Examples
    --------
    The default priors do not expect nearly every answer to be right:

    >>> responses = np.random.default_rng(0).random((30, 40)) < 0.97
    >>> summary = prior_predictive_check(responses).summary
    >>> bool(summary.loc["mean response", "misfit"])
    True
    """
    check_count("n_draws", n_draws, MIN_REPLICATES)
    problem, rng = make_problem(responses, variant, priors), np.random.default_rng(seed)
    cells, offset = problem.cells, problem.difficulty_offset
    draws = (
        draw_parameters(
            variant, problem.priors, *cells.shape, rng, difficulty_offset=offset
        )
        for _ in range(n_draws)
    )
    replicates = _replicates(problem.variant, draws, cells, rng)
    return _compare("prior", cells, replicates, max_items, rng)


def _replicates(
    variant: Variant,
    draws: Iterable[Parameters],
    cells: Cells,
    rng: np.random.Generator,
) -> Iterable[np.ndarray]:
    for draw in draws:
        parameters = {name: draw[name] for name in variant.parameters}
        yield draw_response(variant, at_cells(parameters, cells), rng)


def _compare(
    kind: Literal["prior", "posterior"],
    cells: Cells,
    replicates: Iterable[np.ndarray],
    max_items: int,
    rng: np.random.Generator,
) -> PredictiveCheck:
    """Summarise the data, in row 0 of each array, and the replicates below them."""
    check_count("max_items", max_items, 2)
    (n, m), pairs = cells.shape, _Pairs(cells, max_items, rng)
    summaries = [
        (
            response.mean(),
            group_means(cells.respondent_index, response, n),
            group_means(cells.item_index, response, m),
            pairs.covariances(response),
        )
        for response in chain([cells.response], replicates)
    ]
    mean, respondents, items, covariance = map(np.array, zip(*summaries, strict=True))
    excess = _standardise(covariance)
    rows = {
        "mean response": _tail(mean, sides=2),
        "spread of respondent scores": _tail(np.nanstd(respondents, axis=1), sides=2),
        "spread of item scores": _tail(np.nanstd(items, axis=1), sides=2),
    }
    if excess.size:
        rows["pair association"] = _tail((excess**2).mean(axis=1), sides=1)
        rows["strongest pair"] = _tail(excess.max(axis=1), sides=1)
    summary = pd.DataFrame.from_dict(rows, orient="index").rename_axis("statistic")
    table = pd.DataFrame(
        {
            "item_1": cells.items[pairs.items[pairs.first]],
            "item_2": cells.items[pairs.items[pairs.second]],
            "observed": covariance[0],
            "expected": covariance[1:].mean(axis=0),
            "excess": excess[0],
            "p_value": (covariance >= covariance[0]).mean(axis=0),
        }
    )
    scores = xr.Dataset(
        {
            "respondent_score": (("replicate", "respondent"), respondents),
            "item_score": (("replicate", "item"), items),
        },
        coords={dim: names.to_numpy() for dim, names in cells.coords.items()},
    )
    return PredictiveCheck(
        kind=kind,
        summary=summary.assign(misfit=summary["p_value"] < LEVEL),
        pairs=table.sort_values("excess", ascending=False, ignore_index=True),
        observed=scores.isel(replicate=0),
        replicated=scores.isel(replicate=slice(1, None)),
    )


def _tail(statistic: np.ndarray, sides: int) -> dict[str, float]:
    """Place the first value among the rest; it counts itself, so p is never 0."""
    observed, replicated = statistic[0], statistic[1:]
    p_value = np.mean(statistic >= observed)
    if sides == 2:
        p_value = min(1, 2 * min(p_value, np.mean(statistic <= observed)))
    lower, upper = np.quantile(replicated, [0.05, 0.95])
    return {
        "observed": observed,
        "expected": replicated.mean(),
        "lower": lower,
        "upper": upper,
        "p_value": p_value,
    }


def _standardise(covariance: np.ndarray) -> np.ndarray:
    """Turn (data set, pair) covariances into comparable deviations.

    The data count as one more replicate, so that under the model they are
    exchangeable with the rest. The typical variance is added to each pair's own, or
    a coincidence between two items that almost nobody solves would top the list.
    """
    if not covariance.size:
        return covariance
    variance = covariance.var(axis=0)
    scale = np.sqrt(variance + variance.mean() + 1e-20)
    return (covariance - covariance.mean(axis=0)) / scale


class _Pairs:
    """Covariances between items, each over the respondents who answered both."""

    def __init__(self, cells: Cells, max_items: int, rng: np.random.Generator) -> None:
        n, m = cells.shape
        rows = np.sort(rng.permutation(n)[:MAX_PAIR_RESPONDENTS])
        self.items = np.sort(rng.permutation(m)[:max_items])
        row = pd.Index(rows).get_indexer(cells.respondent_index)
        column = pd.Index(self.items).get_indexer(cells.item_index)
        self._kept = np.flatnonzero((row >= 0) & (column >= 0))
        self._at = row[self._kept], column[self._kept]
        self._answered = np.zeros((len(rows), len(self.items)))
        self._answered[self._at] = 1
        shared = self._answered.T @ self._answered
        self.first, self.second = np.nonzero(np.triu(shared >= 2, k=1))
        self._shared = shared[self.first, self.second]

    def covariances(self, response: np.ndarray) -> np.ndarray:
        values = np.zeros_like(self._answered)
        values[self._at] = response[self._kept]
        i, j, count = self.first, self.second, self._shared
        products, sums = values.T @ values, values.T @ self._answered
        covariance = (products[i, j] - sums[i, j] * sums[j, i] / count) / count
        return covariance.astype(np.float32)
