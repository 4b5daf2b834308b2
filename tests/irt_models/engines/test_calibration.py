"""Joint-distribution tests of the samplers (Geweke 2004), and proof that they bite.

Parameters drawn from the priors, with responses drawn from them, are a draw from the
posterior of those responses. Sweeps of an exact sampler keep them one, so no statistic
of parameters and responses may drift. Replicates are independent, so each statistic's
mean change is a plain z-score.
"""

import dataclasses
import inspect
import textwrap

import numba
import numpy as np
import pandas as pd
import pytest
from scipy import stats

from irt_models import Prior, Priors, get_priors
from irt_models.data.cells import Cells
from irt_models.engines.gibbs import collapsed, latents
from irt_models.engines.gibbs.chain import GibbsChain
from irt_models.engines.kernels import state
from irt_models.engines.metropolis import chain, proposals, sweep, tuning
from irt_models.engines.metropolis.chain import MetropolisChain
from irt_models.model.prior_draws import draw_prior
from irt_models.model.problem import Problem
from irt_models.model.variants import VARIANTS, get_variant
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


class LatentsOnly(GibbsChain):
    """The paper's sweep alone, so that the tuned sweeps cannot make up for a fault."""

    def advance(self, n_draws, thin):
        for _ in range(thin):
            self.latent_sweep()


class CollapsedOnly(GibbsChain):
    def advance(self, n_draws, thin):
        for _ in range(thin // 4):
            self.collapsed_move()


def drift(engine, variant, priors, n_replicates=1500, n_sweeps=12):
    """The largest |z| of the statistics, as a share of what chance allows."""
    rng = np.random.default_rng(0)
    rows, columns = np.nonzero(OBSERVED)
    cells = Cells(
        rows, columns, np.full(len(rows), 0.5), pd.RangeIndex(4), pd.RangeIndex(3)
    )
    problem = Problem(cells, get_variant(variant), priors)
    chain = engine.factory(problem)(rng)
    n_item_parameters = len(problem.variant.item_rows)
    chain.follow([every_proposal(3, n_item_parameters), every_proposal(4, 1)])
    chain.stretch_step = 0.7

    def per_cell(p):
        return {
            name: p[name][rows if name == "ability" else columns]
            for name in problem.variant.parameters
        }

    def statistics(p, y):
        at = state.make_state(problem, p)
        values = [at.ability, *at.items[list(state.item_rows(problem.variant))]]
        values += [np.log(at.spread)] * ("ability_spread" in p)
        # tanh keeps heavy tails from spoiling the normal approximation.
        moments = [f(x).mean() for x in values for f in (np.tanh, size)]
        fit = VARIANTS[variant].family.log_density(per_cell(p), y).mean()
        return [*moments, np.tanh(at.ability.std()), np.tanh(fit)]

    changes = []
    for _ in range(n_replicates):
        before = draw_prior(problem, rng)
        y = VARIANTS[variant].family.draw(per_cell(before), rng)
        for layout, own in zip(chain.layouts, (columns, rows), strict=True):
            encoded = problem.variant.family.encode(y[np.argsort(own, kind="stable")])
            layout.response[:, : len(y)] = encoded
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
    noise = np.random.default_rng(1).normal(size=(8, n_parameters, n_blocks))
    moments.add(noise + 0.3)
    relaxation = np.resize([1.4, 1.0], n_blocks)
    return tuning.make_plan(np.ones(n_blocks), moments, np.full(4, 0.25), 2, relaxation)


@pytest.mark.slow
@pytest.mark.parametrize(
    "engine, variant, priors",
    [
        (MetropolisChain, "1pno", Priors()),
        (MetropolisChain, "2pno", Priors()),
        (MetropolisChain, "3pno", get_priors("model-1")),
        (MetropolisChain, "3pno", OFF_CENTRE),
        (MetropolisChain, "beta", MILD),
        (MetropolisChain, "bernoulli-beta", get_priors("model-3")),
        (MetropolisChain, "1pl", reference.LEARNED_SPREAD),
        (MetropolisChain, "2pl", reference.LEARNED_SPREAD),
        (MetropolisChain, "3pl", CONJUGATE),
        (LatentsOnly, "1pno", CONJUGATE),
        (LatentsOnly, "2pno", CONJUGATE),
        (LatentsOnly, "3pno", CONJUGATE),
        (CollapsedOnly, "2pno", CONJUGATE),
        (CollapsedOnly, "3pno", CONJUGATE),
        (GibbsChain, "3pno", OFF_CENTRE),
    ],
)
def test_sweeps_keep_the_joint_distribution(engine, variant, priors):
    assert drift(engine, variant, priors) < 1


def sabotage(monkeypatch, owner, name, right, wrong):
    """Give the sweep a copy of a function, with one fault in its source."""
    original = getattr(owner, name)
    function = getattr(original, "py_func", original)
    source = textwrap.dedent(inspect.getsource(function))
    assert source.count(right) == 1
    namespace = dict(function.__globals__)
    exec(source.replace(right, wrong), namespace)
    monkeypatch.setattr(owner, name, namespace[name])
    # The faulty sweep is compiled afresh, and stays out of both caches.
    monkeypatch.setattr(sweep, "kernel", numba.njit)
    monkeypatch.setattr(chain, "compile_sweeps", sweep.compile_sweeps.__wrapped__)


@pytest.mark.slow
@pytest.mark.parametrize(
    "owner, name, right, wrong",
    [
        (sweep, "rescale", "jacobian = n * v", "jacobian = 0.0"),
        (sweep, "rescale", "value -= m * v", "value -= 0.0"),
        (
            proposals._Step,
            "proposal_ratio",
            "log_ratio + (out - home) / 2",
            "log_ratio",
        ),
        (proposals._Step, "proposal_ratio", "(_DEGREES + len(here)) / 2", "0.0"),
    ],
    ids=[
        "no Jacobian of the abilities",
        "no Jacobian of the discriminations",
        "no ratio of Newton's proposals",
        "no ratio of the learned proposals",
    ],
)
def test_the_test_catches_a_fault(monkeypatch, owner, name, right, wrong):
    sabotage(monkeypatch, owner, name, right, wrong)
    assert drift(MetropolisChain, "2pno", CONJUGATE) > 1


@pytest.mark.slow
def test_the_test_catches_a_collapsed_move_with_no_jacobian(monkeypatch):
    jacobian = "math.log1p(slope * slope) / 2"
    sabotage(monkeypatch, collapsed, "_log_prior", jacobian, "0.0")
    monkeypatch.setattr(collapsed, "_walk", numba.njit(collapsed._walk.py_func))
    assert drift(CollapsedOnly, "2pno", CONJUGATE) > 1


@pytest.mark.parametrize("bound", [-3.0, 0.0, 0.5, 8.0, 40.0])
def test_truncated_normal_matches_scipy(bound):
    rng = np.random.default_rng(0)
    draws = [bound + latents.normal_excess(bound, rng) for _ in range(3000)]
    assert stats.kstest(draws, stats.truncnorm(bound, np.inf).cdf).pvalue > 0.001
