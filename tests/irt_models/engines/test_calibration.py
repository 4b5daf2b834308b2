"""Joint-distribution tests of the samplers (Geweke 2004), and proof that they bite.

Parameters drawn from the priors, with responses drawn from them, are a draw from the
posterior of those responses. Sweeps of an exact sampler keep them one, so no statistic
of parameters and responses may drift. Replicates are independent, so each statistic's
mean change is a plain z-score.
"""

import functools
import inspect
import textwrap

import numba
import numpy as np
import pytest
from scipy import stats

from irt_models.engines.gibbs import collapsed, latents
from irt_models.engines.gibbs.chain import GibbsChain
from irt_models.engines.kernels import compiled, state
from irt_models.engines.metropolis import (
    correlations,
    proposals,
    slides,
    sweep,
    trials,
    tuning,
)
from irt_models.engines.metropolis.chain import MetropolisChain
from irt_models.model.prior_draws import draw_prior
from tests.irt_models import reference
from tests.irt_models.engines.problems import (
    CONJUGATE,
    OFF_CENTRE,
    PROBLEMS,
    at_cells,
    plain,
    turned,
)

pytestmark = pytest.mark.filterwarnings("ignore::irt_models.DataWarning")


class LatentsOnly(GibbsChain):
    """The paper's sweep alone, so that the tuned sweeps cannot make up for a fault."""

    def advance(self, n_draws, thin):
        for _ in range(thin):
            self.latent_sweep()


class CollapsedOnly(GibbsChain):
    def advance(self, n_draws, thin):
        for _ in range(thin // 4):
            self.collapsed_move()


def statistics(space, real, y):
    problem, ability = space.problem, real[space.columns("ability")]
    fit = problem.variant.family.log_density(
        at_cells(problem, space.values_at(real)), y
    )
    found = [
        np.tanh(x).mean() for x in (fit.mean(), abs(ability.mean(0)), ability.std(0))
    ]
    for name, entries in space.entries.items():
        if (varying := space.free[entries] | (name == state.CORRELATION)).any():
            # tanh keeps heavy tails from spoiling the normal approximation.
            x = np.tanh(real[entries][varying] + 2 * (name == "guessing"))
            found += [x.mean(), abs(x).mean()]
    return found


def drift(problem, engine=MetropolisChain, n_replicates=1500, n_sweeps=12):
    """The largest |z| of the statistics, as a share of what chance allows."""
    rng, family = np.random.default_rng(0), problem.variant.family
    chain = engine.factory(problem)(rng)
    space, sides = chain.space, chain.sweep.sides
    if engine is MetropolisChain:
        sum(chain.warm_up(60))  # the trials learn to carry items along
        chain.steps.clear()  # and are all made, as at first
    chain.follow([every_proposal(len(x.n_cells), x.side.size) for x in sides])
    changes = []
    for _ in range(n_replicates):
        values = draw_prior(problem, rng)
        y = family.draw_outcome(at_cells(problem, values), rng)
        encoded = family.encode(y, **problem.known)
        for side in sides + [side for side, _ in chain.sweep.directions]:
            side.cells.response[:, : len(side.order)] = encoded[:, side.order]
        if engine is not MetropolisChain:
            chain.answers.right[:] = y[sides[0].order]
        chain.state[:] = space.state_at(values, rng)
        before = statistics(space, chain.state[state.REAL], y)
        chain.advance(1, n_sweeps)
        changes.append(
            np.subtract(statistics(space, chain.state[state.REAL], y), before)
        )
    changes = np.compress(np.any(changes, axis=0), changes, axis=1)  # what is moved
    z = np.mean(changes, axis=0) / np.std(changes, axis=0) * np.sqrt(n_replicates)
    return abs(z).max() / reference.z_limit(len(z))


def every_proposal(n_blocks, size):
    """All kinds equally often, with a learned shape that owes nothing to the data."""
    positions = np.random.default_rng(1).normal(0.3, size=(n_blocks, size + 1, 8))
    positions[:, -1] = 1
    relaxation = np.resize([1.4, 1.0], n_blocks)
    products = positions @ positions.mT
    held = np.eye(size)[..., None] * np.resize([0, 0, 3], n_blocks)
    n_steps = np.resize([2, 2, 2, 1, 3], n_blocks)
    return tuning.make_plan(
        np.ones(n_blocks), products, np.full(4, 0.25), n_steps, relaxation, held
    )


@pytest.mark.slow
@pytest.mark.parametrize("name", PROBLEMS)
def test_sweeps_keep_the_joint_distribution(name):
    assert drift(PROBLEMS[name]()) < 1


@pytest.mark.slow
@pytest.mark.parametrize(
    "engine, variant, priors",
    [
        (LatentsOnly, "1pno", CONJUGATE),
        (LatentsOnly, "2pno", CONJUGATE),
        (LatentsOnly, "3pno", CONJUGATE),
        (CollapsedOnly, "2pno", CONJUGATE),
        (CollapsedOnly, "3pno", CONJUGATE),
        (GibbsChain, "3pno", OFF_CENTRE),
    ],
)
def test_gibbs_keeps_the_joint_distribution(engine, variant, priors):
    problem = plain(variant, priors)
    assert drift(problem if variant == "1pno" else turned(problem), engine) < 1


def sabotage(monkeypatch, owner, name, right, wrong):
    """Put a copy of a function in its place, with one fault in its source."""
    original = getattr(owner, name)
    function = getattr(original, "py_func", original)
    source = textwrap.dedent(inspect.getsource(function))
    assert source.count(right) == 1
    namespace = dict(function.__globals__)
    code = compile(source.replace(right, wrong), inspect.getfile(function), "exec")
    exec(code, namespace)
    monkeypatch.setattr(owner, name, namespace[name])


@pytest.mark.slow
@pytest.mark.parametrize(
    "case, owner, name, right, wrong, within",
    [
        (
            "2pno",
            sweep,
            "tabulate",
            "trace, n_moves) * 1.0",
            "trace, n_moves) * 0.0",
            "",
        ),
        ("3pl", sweep, "tabulate", "power * off_line", "0 * off_line", ""),
        ("learned", sweep, "tabulate", "jacobian -= np", "_ = np", ""),
        (
            "2pno",
            proposals._Step,
            "proposal_ratio",
            " + (out - home) / 2",
            "",
            "update_blocks",
        ),
        (
            "2pno",
            proposals._Step,
            "proposal_ratio",
            "(_DEGREES + len(here)) / 2",
            "0.0",
            "update_blocks",
        ),
        ("clusters", trials, "decide", "own[GAIN] + ", "", "decide"),
        ("clusters", trials, "decide", "own[NOW] = -own[NOW]", "pass", "decide"),
        ("3pl", slides, "_slide", " * jacobian", "", "_slide"),
        (
            "dimensions",
            correlations,
            "_walk",
            "return n *",
            "return (n + 2) *",
            "_walk",
        ),
        ("dif", state, "_mix", "(nu + 1) / 2", "nu / 2", "_mix"),
    ],
)
def test_the_test_catches_a_fault(monkeypatch, case, owner, name, right, wrong, within):
    """The call ``within`` which the fault lies is compiled afresh, and not cached."""
    cached, afresh = compiled._address, functools.cache(compiled._address.__wrapped__)

    def address(function, outline):
        if function.__name__ != within:
            return cached(function, outline)
        with monkeypatch.context() as patch:
            patch.setattr(compiled, "kernel", numba.njit)
            return afresh(function, outline)

    sabotage(monkeypatch, owner, name, right, wrong)
    monkeypatch.setattr(compiled, "_address", address)
    assert not drift(PROBLEMS[case]()) < 1


@pytest.mark.slow
def test_the_test_catches_a_collapsed_move_with_no_jacobian(monkeypatch):
    sabotage(
        monkeypatch, collapsed, "_log_prior", "math.log1p(slope * slope) / 2", "0.0"
    )
    monkeypatch.setattr(collapsed, "_walk", numba.njit(collapsed._walk.py_func))
    assert drift(plain("2pno", CONJUGATE), CollapsedOnly) > 1


@pytest.mark.parametrize("bound", [-3.0, 0.0, 0.5, 8.0, 40.0])
def test_truncated_normal_matches_scipy(bound):
    rng = np.random.default_rng(0)
    draws = [bound + latents.normal_excess(bound, rng) for _ in range(3000)]
    assert stats.kstest(draws, stats.truncnorm(bound, np.inf).cdf).pvalue > 0.001
