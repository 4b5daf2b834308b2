"""Results of the wider models whose draws are the simulated truth, with no sampling."""

import numpy as np

from irt_models.compat import arviz
from irt_models.model.problem import make_problem
from tests.fits import result_from_draws
from tests.irt_models import wider

CUTS = [[-1, 0, 1], [-0.5, 0.6, np.nan], [0.2, np.nan, np.nan]]


def known_case(name, n=60, m=6, *, noise=0.0, n_draws=50, **truth):
    """The data, the model's arguments, and a result of two chains of ``n_draws``."""
    if "levels" in wider.CASES[name][3]:  # so that every level occurs
        truth = {"threshold": np.resize(CUTS, (m, 3)), "discrimination": 0.6} | truth
    data, model = wider.case(name, n, m, **truth)
    return data, model, at_truth(data, model, noise=noise, n_draws=n_draws)


def at_truth(data, model, *, noise=0.0, n_draws=50, cells=None):
    """Each draw is the truth, with an error of this relative size."""
    cells = data.responses if cells is None else cells
    problem, rng = make_problem(cells, **model), np.random.default_rng(1)
    draws = {}
    for name in problem.dims:
        true = data[name].values
        if name == "cluster_luck":
            true = true[problem.design.pairs]
        if name == "threshold":  # one shift for an item keeps them in order
            draws[name] = true + rng.normal(0, noise, (2, n_draws, len(true), 1))
        else:
            draws[name] = true * rng.lognormal(0, noise, (2, n_draws, *true.shape))
    if "threshold" in draws:
        draws["difficulty"] = np.nanmean(draws["threshold"], axis=-1)
    return result_from_draws(cells, **model, **draws)


def psis_log_weights(log_ratios):
    """ArviZ's normalised Pareto-smoothed log weights over the last axis, and its k."""
    if arviz().__version__.startswith("0."):
        return arviz().psislw(log_ratios)
    from arviz_stats.base import array_stats

    # This one takes the log-likelihood, and negates it itself.
    return array_stats.psislw(-log_ratios)
