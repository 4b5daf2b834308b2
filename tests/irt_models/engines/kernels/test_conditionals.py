"""Short blocks are summed abreast, and long ones apart. Both give the same terms."""

from dataclasses import replace

import numpy as np
import pytest

from irt_models import simulate
from irt_models.engines.kernels.blocks import sides
from irt_models.engines.kernels.state import Space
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
