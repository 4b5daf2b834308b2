"""A block's density is the same however it is summed, and in any position."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import special, stats

from irt_models import Prior, Priors, simulate
from irt_models.engines.kernels.blocks import sides
from irt_models.engines.kernels.state import LEAN, NATURAL, REAL, Space
from irt_models.engines.metropolis.chain import MetropolisChain
from irt_models.engines.metropolis.sweep import Program, Turn
from irt_models.model.prior_draws import draw_prior
from irt_models.model.problem import make_problem

N_BLOCKS, N_OTHERS = 45, 150  # a whole group and part of one; too long to go abreast


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::irt_models.DataWarning")
@pytest.mark.parametrize("kind", ["item", "respondent"])
@pytest.mark.parametrize("variant", ["2pno", "3pno", "beta", "graded"])
def test_a_long_block_changes_no_other_in_its_group(variant, kind):
    rng = np.random.default_rng(0)
    shape = (N_BLOCKS, N_OTHERS) if kind == "respondent" else (N_OTHERS, N_BLOCKS)
    y = simulate(variant, *shape, seed=0).responses.to_numpy().astype(float)
    y = y.clip(1e-3, 1 - 1e-3) if variant == "beta" else y
    by_block = y if kind == "respondent" else y.T
    for block in by_block[1:-1]:
        block[rng.permutation(N_OTHERS)[rng.integers(20, 36) :]] = np.nan
    problem = make_problem(y, variant, None)
    space = Space(problem)
    (side,) = sides(space)[kind == "respondent"]
    at, cells = space.state_at(draw_prior(problem, rng)), side.cells
    # The first block and the last are the long ones of their groups: cut them short.
    start = cells.start.copy()
    start[0], start[-1] = start[1] - 1, start[-2] + 1
    cells.first_column[:] = -1

    apart, abreast = (
        np.array(replace(side, cells=layout).terms(at).flat())[:, 1:-1]
        for layout in (cells, cells._replace(start=start))
    )
    assert not np.array_equal(apart, abreast), "both were summed in one order"
    np.testing.assert_allclose(abreast, apart, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("variant", ["2pno", "3pno"])
def test_a_number_that_is_not_finite_leaves_the_density_so(variant):
    """The product of the cells' factors must not turn NaN into a large number."""
    problem = make_problem(simulate(variant, 40, 6, seed=0).responses, variant, None)
    space = Space(problem)
    at = space.state_at(draw_prior(problem, np.random.default_rng(0)))
    at[REAL, space.entries["ability"][3]] = np.nan
    assert np.isnan(sides(space)[0][0].terms(at).value).all()


@pytest.mark.slow
@pytest.mark.parametrize("lean", [-1.5, 1.0])
def test_an_item_has_its_conditional_whatever_its_lean(lean):
    y = simulate("2pl", 15, 4, seed=0).responses.to_numpy()
    priors = Priors(
        difficulty=Prior("Normal", sigma=2),
        discrimination=Prior("LogNormal", sigma=0.5),
    )
    chain = MetropolisChain.factory(make_problem(y, "2pl", priors))(
        np.random.default_rng(0)
    )
    sum(chain.warm_up(100))
    entries, state, side = chain.space.entries, chain.state, chain.sweep.sides[0]
    assert state[LEAN, entries["discrimination"]].all(), "the warm-up learns one"
    assert (state[NATURAL, entries["discrimination"]] > 0).all()
    state[LEAN, entries["discrimination"]] = lean
    calls = chain._update(side, chain.plans[0], state)
    draws = Program([Turn(calls)], state, np.zeros(1, int)).run(10_000, 20)

    b, log_a = np.meshgrid(np.linspace(-8, 8, 401), np.linspace(-3, 3, 301))
    eta = np.exp(log_a)[..., None] * state[REAL, entries["ability"]] - b[..., None]
    density = special.expit((2 * y[:, 0] - 1) * eta).prod(axis=-1)
    density *= stats.norm.pdf(b, 0, 2) * stats.norm.pdf(log_a, 0, 0.5)
    for name, grid in (("difficulty", b), ("discrimination", log_a)):
        for power in (1, 2):
            x = draws[:, entries[name][0]] ** power
            error = x.reshape(100, -1).mean(axis=1).std(ddof=1) / 10
            expected = np.average(grid**power, weights=density)
            assert x.mean() == pytest.approx(expected, abs=4 * error)
