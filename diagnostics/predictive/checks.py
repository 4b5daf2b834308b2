"""Compare the data with data that the prior or the posterior would generate."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd
import xarray as xr

from diagnostics.draws import (
    Parameters,
    Seed,
    at_cells,
    group_means,
    variant_of,
)
from diagnostics.predictive.misfit import (
    LEVEL,
    MIN_REPLICATES,
    draws_to_replicate,
    replicate,
)
from diagnostics.predictive.pairs import PairTally, Residuals
from irt_models.data.cells import Cells
from irt_models.exceptions import check_count
from irt_models.priors import Priors, draw_parameters
from irt_models.problem import make_problem
from irt_models.results import observed_cells
from irt_models.variants import Variant

_DIGITS = "{:.3f}".format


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
        (one-sided). The last two are the largest eigenvalue and the largest entry of
        the matrix of standardised residual products, and expose a second dimension
        and duplicated items. They are computed at each draw's parameters; their
        ``observed`` is the mean over the draws.
    pairs : DataFrame
        A row per pair of items: ``item_1``, ``item_2``, the ``observed`` and
        ``expected`` covariance, the ``excess`` of their residual products in standard
        errors, and the one-sided ``p_value`` of that pair alone. Largest excess first.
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
        return f"{self._verdict()}\n{self.summary.to_string(float_format=_DIGITS)}"

    def _repr_html_(self) -> str:
        table = self.summary.to_html(float_format=_DIGITS)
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
        5,000 respondents. Time and memory grow as its square.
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
    draws = draws_to_replicate(result, n_draws)
    cells, rng = observed_cells(result), np.random.default_rng(seed)
    return _compare("posterior", variant_of(result), cells, draws, max_items, rng)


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
    return _compare("prior", problem.variant, cells, draws, max_items, rng)


def _compare(
    kind: Literal["prior", "posterior"],
    variant: Variant,
    cells: Cells,
    draws: Iterable[Parameters],
    max_items: int,
    rng: np.random.Generator,
) -> PredictiveCheck:
    check_count("max_items", max_items, 2)
    pairs, observed = PairTally(cells, max_items, rng), _scores(cells, cells.response)
    replicated, statistics = [], []
    for draw in draws:
        parameters = at_cells({name: draw[name] for name in variant.parameters}, cells)
        mean, variance, response = replicate(variant, parameters, rng)
        scores = _scores(cells, response)
        replicated.append(scores)
        # A draw from the prior says nothing about these items and respondents, so
        # there each data set is judged against its own item means.
        both = [
            Residuals(y, mean, variance) if kind == "posterior" else _centred(cells, y)
            for y in (cells.response, response)
        ]
        statistics.append(
            {
                "mean response": [cells.response.mean(), response.mean()],
                **{
                    f"spread of {dim} scores": [
                        np.nanstd(s[dim]) for s in (observed, scores)
                    ]
                    for dim in scores
                },
                **pairs.add(*both),
            }
        )
    rows = {
        name: _tail(np.array([row[name] for row in statistics]), "pair" not in name)
        for name in statistics[0]
    }
    summary = pd.DataFrame.from_dict(rows, orient="index").rename_axis("statistic")
    stacked = xr.Dataset(
        {
            f"{dim}_score": (
                ("replicate", dim),
                [s[dim] for s in (observed, *replicated)],
            )
            for dim in observed
        },
        coords={dim: names.to_numpy() for dim, names in cells.coords.items()},
    )
    return PredictiveCheck(
        kind=kind,
        summary=summary.assign(misfit=summary["p_value"] < LEVEL),
        pairs=pairs.table(),
        observed=stacked.isel(replicate=0),
        replicated=stacked.isel(replicate=slice(1, None)),
    )


def _scores(cells: Cells, response: np.ndarray) -> dict[str, np.ndarray]:
    n, m = cells.shape
    return {
        "respondent": group_means(cells.respondent_index, response, n),
        "item": group_means(cells.item_index, response, m),
    }


def _centred(cells: Cells, response: np.ndarray) -> Residuals:
    columns, m = cells.item_index, len(cells.items)
    mean = group_means(columns, response, m)[columns]
    variance = group_means(columns, (response - mean) ** 2, m)[columns]
    return Residuals(response, mean, variance)


def _tail(statistic: np.ndarray, two_sided: bool) -> dict[str, float]:
    """Summarise a statistic shaped (draw, 2): of the data, and of the replicate."""
    observed, replicated = statistic.T
    # The data count as one more replicate, so that p is never 0.
    above, below = (
        (extreme.sum() + 1) / (len(extreme) + 1)
        for extreme in (replicated >= observed, replicated <= observed)
    )
    lower, upper = np.quantile(replicated, [0.05, 0.95])
    return {
        "observed": observed.mean(),
        "expected": replicated.mean(),
        "lower": lower,
        "upper": upper,
        "p_value": min(1, 2 * min(above, below)) if two_sided else above,
    }
