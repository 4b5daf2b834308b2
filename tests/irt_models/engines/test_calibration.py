"""Joint-distribution tests of the samplers (Geweke 2004), and proof that they bite.

Parameters drawn from the priors, with responses drawn from them, are a draw from the
posterior of those responses. Sweeps of an exact sampler keep them one, so no statistic
of parameters and responses may drift. Replicates are independent, so each statistic's
mean change is a plain z-score.
"""

import dataclasses
import inspect

import numba
import numpy as np
import pytest
from scipy import stats

from irt_models import Prior, Priors, get_priors
from irt_models.data.cells import Cells
from irt_models.engines import gibbs
from irt_models.engines.kernels import state
from irt_models.engines.kernels.cell_terms import encode
from irt_models.engines.metropolis import chain as metropolis
from irt_models.engines.metropolis import sweep, tuning
from irt_models.priors import draw_parameters
from irt_models.problem import Problem
from irt_models.variants import VARIANTS, get_variant
from tests.irt_models import reference

OBSERVED = np.array([[1, 1, 1], [1, 0, 1], [1, 1, 1], [0, 1, 1]], dtype=bool)
# Priors that keep Beta responses far enough from 0 and 1 for floating point.
MILD = Priors(
    difficulty=Prior("Normal", mu=0.3, sigma=0.7),
    discrimination=Prior("LogNormal", mu=-0.3, sigma=0.3),
    log_precision=Prior("Normal", mu=3, sigma=1),
)
CONJUGATE = dataclasses.replace(get_priors("model-2"), centre_on_data=False)
OFF_CENTRE = dataclasses.replace(
    CONJUGATE,
    ability=Prior("StudentT", nu=6, mu=0.5, sigma=0.8),
    guessing=Prior("Beta", alpha=2, beta=6),
    ability_spread=Prior("HalfNormal", sigma=1.2),
)


def drift(engine, variant, priors, n_replicates=1500, n_sweeps=12):
    """The largest |z| of the statistics, as a share of what chance allows."""
    rng = np.random.default_rng(0)
    rows, columns = np.nonzero(OBSERVED)
    cells = Cells(rows, columns, np.full(len(rows), 0.5), range(4), range(3))
    problem = Problem(cells, get_variant(variant), priors)
    chain = engine.chain_factory(problem)(rng)
    if engine is metropolis:
        layouts = chain.layouts
        chain.tunings = (
            every_proposal(3, chain.target.n_item_parameters),
            every_proposal(4, 1),
        )
        chain.stretch_step = 0.7
    else:
        layouts = (chain.by_item,)

    def per_cell(p):
        return {
            name: p[name][rows if name == "ability" else columns]
            for name in problem.variant.parameters
        }

    def statistics(p, y):
        at = state.make_state(problem, p)
        values = [at.ability, *at.items.T[: len(problem.variant.item_parameters)]]
        values += [np.log(at.spread)] * ("ability_spread" in p)
        # tanh keeps heavy tails from spoiling the normal approximation.
        moments = [f(x).mean() for x in values for f in (np.tanh, size)]
        fit = VARIANTS[variant].family.log_density(per_cell(p), y).mean()
        return [*moments, np.tanh(at.ability.std()), np.tanh(fit)]

    changes = []
    for _ in range(n_replicates):
        before = draw_parameters(variant, priors, 4, 3, rng)
        y = VARIANTS[variant].family.draw(per_cell(before), rng)
        for layout, own in zip(layouts, (columns, rows), strict=False):
            layout.response[:] = encode(
                problem.variant, y[np.argsort(own, kind="stable")]
            )
        chain.state = state.make_state(problem, before)
        chain.advance(1, n_sweeps)
        after = state.to_parameters(problem, chain.state)
        changes.append(np.subtract(statistics(after, y), statistics(before, y)))
    z = np.mean(changes, axis=0) / np.std(changes, axis=0) * np.sqrt(n_replicates)
    return abs(z).max() / reference.z_limit(len(z))


def size(x):
    return np.tanh(abs(x))


def every_proposal(n_blocks, n_parameters):
    """All kinds equally often, with a learned shape that owes nothing to the data."""
    moments = tuning.Moments(n_blocks, n_parameters)
    noise = np.random.default_rng(1).normal(size=(8, n_blocks, n_parameters))
    moments.add(noise + 0.3)
    plan = tuning.trial_tuning(moments)
    plan.odds[:] = 0.25, 0.5, 0.75, 1.0
    plan.n_steps[0] = 2
    return plan


@pytest.mark.parametrize(
    "engine, variant, priors",
    [
        (metropolis, "1pno", Priors()),
        (metropolis, "2pno", Priors()),
        (metropolis, "3pno", get_priors("model-1")),
        (metropolis, "3pno", OFF_CENTRE),
        (metropolis, "beta", MILD),
        (metropolis, "bernoulli-beta", get_priors("model-3")),
        (metropolis, "1pl", reference.LEARNED_SPREAD),
        (metropolis, "2pl", reference.LEARNED_SPREAD),
        (metropolis, "3pl", CONJUGATE),
        (gibbs, "1pno", CONJUGATE),
        (gibbs, "2pno", CONJUGATE),
        (gibbs, "3pno", CONJUGATE),
        (gibbs, "3pno", OFF_CENTRE),
    ],
)
def test_sweeps_keep_the_joint_distribution(engine, variant, priors):
    assert drift(engine, variant, priors) < 1


def sabotage(monkeypatch, module, name, right, wrong):
    """Replace a kernel that ``module`` calls by a copy with one fault in its source."""
    function = getattr(module, name).py_func
    source = inspect.getsource(function).removeprefix("@kernel\n")
    assert source.count(right) == 1
    namespace = dict(function.__globals__)
    exec(source.replace(right, wrong), namespace)
    monkeypatch.setattr(module, name, numba.njit(namespace[name]))
    # The callers run uncompiled, so that they look the faulty copy up.
    monkeypatch.setattr(sweep, "update_blocks", sweep.update_blocks.py_func)
    monkeypatch.setattr(sweep, "_still_stepping", sweep._still_stepping.py_func)
    monkeypatch.setattr(metropolis, "run_sweeps", sweep.run_sweeps.py_func)
    monkeypatch.setattr(gibbs, "run_sweeps", gibbs.run_sweeps.py_func)


@pytest.mark.parametrize(
    "engine, module, name, right, wrong",
    [
        (metropolis, sweep, "rescale", "jacobian = n * v", "jacobian = 0.0"),
        (metropolis, sweep, "accept", " * backward / forward[k]", ""),
        (gibbs, gibbs, "rescale", "value -= m * v", "value -= 0.0"),
    ],
    ids=["no Jacobian", "no proposal ratio", "no Jacobian of the discriminations"],
)
def test_the_test_catches_a_fault(monkeypatch, engine, module, name, right, wrong):
    sabotage(monkeypatch, module, name, right, wrong)
    assert drift(engine, "2pno", CONJUGATE, n_replicates=300) > 1


@pytest.mark.parametrize("bound", [-3.0, 0.0, 0.5, 8.0, 40.0])
def test_truncated_normal_matches_scipy(bound):
    rng = np.random.default_rng(0)
    draws = [bound + gibbs.normal_excess(bound, rng) for _ in range(3000)]
    assert stats.kstest(draws, stats.truncnorm(bound, np.inf).cdf).pvalue > 0.001
