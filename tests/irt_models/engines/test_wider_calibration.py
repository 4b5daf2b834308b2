"""The joint-distribution test of ``test_calibration``, for the wider models."""

import dataclasses

import numba
import numpy as np
import pytest
from scipy import special

from irt_models.engines.hierarchical import (
    chain,
    correlations,
    noncentred,
    position,
    scaling,
    shifts,
)
from irt_models.engines.kernels import state
from irt_models.engines.metropolis.chain import MetropolisChain
from irt_models.model.prior_draws import draw_prior
from irt_models.model.problem import make_problem
from tests.irt_models import reference, wider
from tests.irt_models.engines.test_calibration import every_proposal, sabotage

pytestmark = [
    pytest.mark.slow,
    pytest.mark.filterwarnings("ignore::irt_models.DataWarning"),
]


def problem_for(name):
    data, model = wider.case(name, 6, 6)
    problem = make_problem(data.responses, **model)
    if "threshold" not in data:
        return problem
    # So few answers would not show which levels each item has.
    n_cuts = data.threshold.notnull().sum("cut").values
    constants = {"lowest": 0 * n_cuts + 1, "n_cuts": n_cuts}
    family = problem.variant.family.with_constants(constants)
    variant = dataclasses.replace(problem.variant, family=family)
    return dataclasses.replace(problem, variant=variant, constants=constants)


def statistics(problem, values, y):
    found = [
        np.tanh(problem.variant.family.log_density(problem.at_cells(values), y).mean())
    ]
    for name in problem.dims:
        x = np.ravel(values[name])
        x = x[~np.isnan(x)]
        if name.endswith("spread") or name == "discrimination":
            x = np.log(x)
        x = special.logit(x) + 2 if name == "guessing" else x
        # tanh keeps heavy tails from spoiling the normal approximation.
        found += [np.tanh(x).mean(), np.tanh(abs(x)).mean()]
    ability = values["ability"].reshape(6, -1)
    return [
        *found,
        np.tanh(abs(ability.mean(0))).mean(),
        np.tanh(ability.std(0)).mean(),
    ]


def drift(name, n_replicates=1600, n_sweeps=5):
    """The largest |z| of the statistics, as a share of what chance allows."""
    rng, problem = np.random.default_rng(0), problem_for(name)
    engine = chain.HierarchicalChain if problem.is_hierarchical else MetropolisChain
    changes, plans = [], None
    for _ in range(n_replicates):
        before = draw_prior(problem, rng)
        y = problem.variant.family.draw(problem.at_cells(before), rng)
        problem.cells.response[:] = y
        sampler = engine.factory(problem)(rng)
        shapes = [(len(plan.blocks), len(plan.centre)) for plan in sampler.plans]
        sampler.follow(plans := plans or [every_proposal(*shape) for shape in shapes])
        if problem.is_hierarchical:
            sampler.at = position.make_position(sampler.model, before)
        else:
            sampler.state = state.make_state(problem, before)
        after = {key: x[0] for key, x in sampler.draw(1, n_sweeps).items()}
        changes.append(
            np.subtract(*(statistics(problem, p, y) for p in (after, before)))
        )
    z = np.mean(changes, axis=0) / np.std(changes, axis=0) * np.sqrt(n_replicates)
    return abs(z).max() / reference.z_limit(len(z))


@pytest.mark.parametrize("name", wider.CASES)
def test_sweeps_keep_the_joint_distribution(name):
    assert drift(name) < 1


@pytest.mark.parametrize(
    "case, owner, name, right, wrong",
    [
        ("clusters", noncentred, "_stretch", "v + _gain", "_gain"),
        ("clusters", scaling.Scaling, "add_scaled", "[V] += count", "[V] += 0"),
        ("learned", scaling.Scaling, "add_widened", "[V] -= count", "[V] -= 0"),
        ("dimensions", correlations.Row, "log_prior", "-(len(v) + 2) / 2", "0"),
        ("dimensions", correlations, "_walk", "(n - size - 2) / 2", "n / 2"),
        ("ability_on", shifts.JointShift, "__call__", "pull[:first] -=", "_ ="),
        ("difficulty_on", shifts.JointShift, "__call__", "unit * (gaps", "0 * (gaps"),
        ("dif", chain.HierarchicalChain, "update_dif", "(nu + 1) / 2", "nu / 2"),
    ],
)
def test_the_test_catches_a_missing_term(monkeypatch, case, owner, name, right, wrong):
    if name == "_walk":  # the faulty copy has no file to be cached beside
        monkeypatch.setattr(owner, "kernel", numba.njit)
    sabotage(monkeypatch, owner, name, right, wrong)
    assert not drift(case) < 1
