"""Compare the data with data that the prior or the posterior would generate."""

import html
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd
import xarray as xr

from diagnostics.draws import Seed, group_means, per_trial
from diagnostics.predictive.advice import OVERDISPERSION, advise, explaining_columns
from diagnostics.predictive.pairs import PairTally
from diagnostics.predictive.replicates import (
    LEVEL,
    MIN_REPLICATES,
    N_REPLICATES,
    Expectation,
    Layout,
    count_draws,
    posterior_setting,
)
from irt_models import Priors, Structure
from irt_models.exceptions import check_count
from irt_models.interface import UNSTATED_VARIANT, Fitted, draw_prior, make_problem

MAX_ITEMS = 500
Kind = Literal["prior", "posterior"]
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
        ``observed`` is the mean over the draws. With trials, a posterior check has
        "overdispersion" too: the squared residuals over their variances (one-sided).
    pairs : DataFrame
        A row per pair of items: ``item_1``, ``item_2``, the ``observed`` and
        ``expected`` covariance, the ``excess`` of their residual products in standard
        errors, and the one-sided ``p_value`` of that pair alone. Largest excess first.
    observed, replicated : Dataset
        Mean responses: ``respondent_score`` and ``item_score``. The replicated ones
        have a leading dimension ``replicate``. All are on the scale of the responses
        as given. Constant items that a fit left out are left out here too. A cell
        with trials counts once, as its share of successes.
    item_columns : DataFrame or None
        Where a posterior check of the pairs fails, a row per column of the items' data
        that puts them in ``groups``: the mean excess of pairs ``within`` a group and
        ``between`` groups, and the ``p_value`` of the difference, by shuffling the
        items and allowing for the number of columns. The most telling is first.
    advice : tuple of str
        What to try next, where a posterior check fails.
    """

    kind: Kind
    summary: pd.DataFrame
    pairs: pd.DataFrame
    observed: xr.Dataset
    replicated: xr.Dataset
    item_columns: pd.DataFrame | None = None
    advice: tuple[str, ...] = ()

    def __repr__(self) -> str:
        table = self.summary.to_string(float_format=_DIGITS)
        return "\n".join([self._verdict(), table, *self.advice])

    def _repr_html_(self) -> str:
        table = self.summary.to_html(float_format=_DIGITS)
        advice = "".join(f"<p>{html.escape(line)}</p>" for line in self.advice)
        return f"<p><strong>{self._verdict()}</strong></p>{table}{advice}"

    def _verdict(self) -> str:
        failed = ", ".join(self.summary.index[self.summary["misfit"]])
        found = (
            f"differ from the replicates in {failed}" if failed else "show no misfit"
        )
        return f"{self.kind.capitalize()} predictive check: the data {found}."


def posterior_predictive_check(
    result: xr.DataTree,
    *,
    n_draws: int = N_REPLICATES,
    max_items: int = MAX_ITEMS,
    seed: Seed = 0,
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
        Pairs are formed among at most this many items and 5,000 respondents: those
        with the most answers, ties falling at random. Time and memory grow as its
        square.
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
    layout, draws = posterior_setting(Fitted(result), n_draws)
    tally = CheckTally("posterior", layout, max_items, seed)
    count_draws(layout, draws, tally)
    return tally.check()


def prior_predictive_check(
    responses: Any,
    variant: str = UNSTATED_VARIANT,
    priors: Priors | str | None = None,
    *,
    structure: Structure | None = None,
    reverse: Any = "auto",
    fixed: Any = None,
    n_draws: int = N_REPLICATES,
    max_items: int = MAX_ITEMS,
    seed: Seed = 0,
) -> PredictiveCheck:
    """Check, before any fit, whether the priors could have generated the data.

    Parameters
    ----------
    responses, variant, priors, structure, reverse, fixed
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
    problem = make_problem(responses, variant, priors, structure, reverse, fixed)
    layout = Layout(problem)
    rng = np.random.default_rng(seed)
    tally = CheckTally("prior", layout, max_items, rng)
    draws = (draw_prior(layout.problem, rng) for _ in range(n_draws))
    count_draws(layout, draws, tally)
    return tally.check()


class CheckTally:
    """The running totals of a predictive check."""

    def __init__(self, kind: Kind, layout: Layout, max_items: int, seed: Seed) -> None:
        check_count("max_items", max_items, 2)
        self._kind, self._layout, cells = kind, layout, layout.cells
        self._rng = np.random.default_rng(seed)
        self._pairs = PairTally(cells, max_items, self._rng)
        self._totals = [self._sum(cells.response)]
        self._one_sided: list[dict[str, list[float]]] = []
        self._ends = layout.problem.as_read(np.array([0.0, 1.0]))

    def add(self, expected: Expectation) -> None:
        response = expected.replicate(self._rng)
        self._totals.append(self._sum(response))
        cells, found = self._layout.cells, {}
        if self._kind == "posterior":
            residuals = [expected.residual, response - expected.mean]
            variances = [expected.variance]
            if cells.trials is not None:
                spread = expected.variance.sum()
                found[OVERDISPERSION] = [r @ r / spread for r in residuals]
        else:
            # A draw from the prior says nothing about these items and respondents, so
            # there each data set is judged against its own item means.
            both = [per_trial(cells, y) for y in (cells.response, response)]
            residuals = [y - self._item_means(y) for y in both]
            variances = [self._item_means(r * r) for r in residuals]
            if cells.trials is not None:
                residuals = [r * cells.trials for r in residuals]
                variances = [v * cells.trials**2 for v in variances]
        self._one_sided.append(self._pairs.add(residuals, variances) | found)

    def check(self) -> PredictiveCheck:
        """What the draws so far show."""
        cells, (low, high) = self._layout.cells, self._ends
        statistics, scores = {}, {}
        for dim in cells.coords:
            totals = np.array([row[dim] for row in self._totals])
            answered = self._layout.totals(np.ones(len(cells.response)), dim)
            with np.errstate(invalid="ignore"):
                means = (totals / answered - low) / (high - low)
            scores[f"{dim}_score"] = ("replicate", dim), means
            overall = totals.sum(axis=1) / len(cells.response)
            statistics["mean response"] = (overall - low) / (high - low)
            statistics[f"spread of {dim} scores"] = np.nanstd(means, axis=1)
        rows = {name: _tail(s[:1], s[1:], True) for name, s in statistics.items()}
        for name in self._one_sided[0]:
            observed, replicated = np.array([row[name] for row in self._one_sided]).T
            rows[name] = _tail(observed, replicated, False)
        summary = pd.DataFrame.from_dict(rows, orient="index").rename_axis("statistic")
        coords = {dim: names.to_numpy() for dim, names in cells.coords.items()}
        stacked, pairs = xr.Dataset(scores, coords), self._pairs.table()
        pairs[["observed", "expected"]] /= float(high - low) ** 2
        summary["misfit"] = summary["p_value"] < LEVEL
        failed = summary.index[summary["misfit"] & (self._kind == "posterior")]
        problem, columns = self._layout.problem, None
        if any("pair" in name for name in failed):
            items, excess = self._pairs.excess()
            excess = excess * np.outer(*[problem.signs[items]] * 2)
            columns = explaining_columns(cells, items, excess, self._rng)
        return PredictiveCheck(
            kind=self._kind,
            summary=summary,
            pairs=pairs,
            observed=stacked.isel(replicate=0),
            replicated=stacked.isel(replicate=slice(1, None)),
            item_columns=columns,
            advice=advise(problem, failed, pairs, columns),
        )

    def _sum(self, response: np.ndarray) -> dict[str, np.ndarray]:
        cells = self._layout.cells
        scores = per_trial(cells, response)
        return {dim: self._layout.totals(scores, dim) for dim in cells.coords}

    def _item_means(self, values: np.ndarray) -> np.ndarray:
        cells = self._layout.cells
        return group_means(cells.item_index, values, cells.shape[1])[cells.item_index]


def _tail(
    observed: np.ndarray, replicated: np.ndarray, two_sided: bool
) -> dict[str, float]:
    """Summarise a statistic of the data, and of the replicate of each draw."""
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
