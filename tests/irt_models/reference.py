"""Answers computed with SciPy and ArviZ, for the tests to compare with."""

import numpy as np
from scipy import special, stats

from irt_models import Prior, Priors
from irt_models.compat import arviz

VARIANTS = ["1pno", "2pno", "3pno", "beta", "bernoulli-beta", "1pl", "2pl", "3pl"]
LEARNED_SPREAD = Priors(ability_spread=Prior("HalfNormal", sigma=1))


def log_likelihood(variant, y, p):
    """The log-density of each cell of the matrix y, and 0 where it is missing."""
    eta = np.multiply.outer(p["ability"], p.get("discrimination", np.ones(y.shape[1])))
    eta = eta - p["difficulty"]
    if variant == "beta":
        tau = p["log_precision"]
        value = stats.beta.logpdf(y, np.exp((tau + eta) / 2), np.exp((tau - eta) / 2))
    else:
        link = stats.norm if variant.endswith("no") else stats.logistic
        right, wrong = link.logcdf(eta), link.logsf(eta)
        if "guessing" in p:
            wrong = wrong + np.log(1 - p["guessing"])
            right = special.logsumexp(
                [wrong * 0 + np.log(p["guessing"]), right + np.log(1 - p["guessing"])],
                axis=0,
            )
        value = np.where(y == 1, right, wrong)
    return np.where(np.isnan(y), 0, value)


def log_prior(y, p, preset=None):
    """The default priors or a preset's, written out from the papers' definitions."""
    ability = stats.norm(0, p.get("ability_spread", 1))
    difficulty, discrimination = stats.norm(0, 2), stats.lognorm(0.5)
    if preset == "model-1":  # N(0, v) with v ~ InvGamma(3, 2)
        ability = stats.t(2 * 3, 0, np.sqrt(2 / 3))
    elif preset == "model-2":
        rate = (np.nansum(y, axis=0) + 0.5) / ((~np.isnan(y)).sum(axis=0) + 1)
        difficulty = stats.norm(-stats.norm.ppf(rate), np.sqrt(1 + 1))
        sd = np.sqrt(0.25 + 1)
        discrimination = stats.truncnorm(-1 / sd, np.inf, 1, sd)
    elif preset == "model-3":
        ability, difficulty = stats.norm(0, 3), stats.norm(0, 10)
    priors = {
        "ability": ability,
        "difficulty": difficulty,
        "discrimination": discrimination,
        "guessing": stats.beta(1, 19),
        "log_precision": stats.norm(0, 3),
        "ability_spread": stats.halfnorm(),
    }
    return sum(priors[name].logpdf(value).sum() for name, value in p.items())


def converged(result):
    """The posterior of a fit, which must have passed its check, divergences and all."""
    assert result.attrs["convergence"] == "passed"
    return result["posterior"].to_dataset()


def z_scores(first, second):
    """Differences of two fits' posterior means and sds, in Monte Carlo errors."""
    a, b = (result["posterior"].to_dataset() for result in (first, second))
    axes, scores = ("chain", "draw"), []
    # The sds are compared as variances, which are means of squared deviations.
    for x, y in ((a, b), ((a - a.mean(axes)) ** 2, (b - b.mean(axes)) ** 2)):
        error = np.hypot(arviz().mcse(x), arviz().mcse(y))
        gap = x.mean(axes) - y.mean(axes)
        scores += [np.ravel(z) for z in (gap / error).data_vars.values()]
    return np.concatenate(scores)


def z_limit(n_comparisons):
    """The |z| that a correct sampler exceeds once in a thousand runs (Bonferroni)."""
    return stats.norm.isf(0.001 / (2 * n_comparisons))
