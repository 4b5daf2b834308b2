"""Short blocks are summed abreast, and long ones apart. Both give the same terms."""

import numpy as np
import pytest

from irt_models import simulate
from irt_models.engines.kernels import state
from irt_models.engines.kernels.conditionals import block_terms
from irt_models.engines.kernels.sides import Items, Respondents
from irt_models.model.prior_draws import draw_prior
from irt_models.model.problem import make_problem

N_BLOCKS, N_OTHERS = 45, 150  # a whole group and part of one; too long to go abreast


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::irt_models.DataWarning")
@pytest.mark.parametrize("kind", [Items, Respondents])
@pytest.mark.parametrize("variant", ["2pno", "3pno", "beta", "graded"])
def test_a_long_block_changes_no_other_in_its_group(variant, kind):
    rng = np.random.default_rng(0)
    shape = (N_BLOCKS, N_OTHERS) if kind is Respondents else (N_OTHERS, N_BLOCKS)
    y = simulate(variant, *shape, seed=0).responses.to_numpy().astype(float)
    y = y.clip(1e-3, 1 - 1e-3) if variant == "beta" else y
    by_block = y if kind is Respondents else y.T
    for block in by_block[1:-1]:
        block[rng.permutation(N_OTHERS)[rng.integers(20, 36) :]] = np.nan
    problem = make_problem(y, variant, None)
    side = kind(problem.variant, problem.variant.family.single_precision)
    target = state.make_target(problem)
    at = state.make_state(problem, draw_prior(problem, rng))
    cells = state.make_layout(problem, side.dim, side.dtype)
    # The first block and the last are the long ones of their groups: cut them short.
    start = cells.start.copy()
    start[0], start[-1] = start[1] - 1, start[-2] + 1

    apart, abreast = (
        np.array(block_terms(side, target, layout, at).flat())[:, 1:-1]
        for layout in (cells, cells._replace(start=start))
    )
    assert not np.array_equal(apart, abreast), "both were summed in one order"
    np.testing.assert_allclose(abreast, apart, rtol=1e-4, atol=1e-4)
