"""Each move's closed form against SciPy's densities and a numerical Jacobian."""

import numpy as np
import pytest
from scipy import stats

from irt_models import Structure, simulate
from irt_models.engines.kernels.compiled import Call
from irt_models.engines.kernels.lanes import LANES
from irt_models.engines.kernels.noise import Noise, Streams
from irt_models.engines.kernels.state import (
    CORRELATION,
    MEAN,
    MIXING,
    REAL,
    SIGN,
    WEIGHT,
    Space,
)
from irt_models.engines.metropolis import correlations, moves, slides, trials
from irt_models.engines.metropolis.chain import MetropolisChain
from irt_models.engines.metropolis.hyperpriors import guided
from irt_models.engines.metropolis.sweep import Program, Sweep, Turn
from irt_models.model.prior_draws import draw_prior
from irt_models.model.problem import make_problem
from tests.irt_models.engines.problems import PROBLEMS, predictor

pytestmark = pytest.mark.filterwarnings("ignore::irt_models.DataWarning")


def values_of(space, real):
    found = space.values_at(real)
    for name in space.variables.keys() - found:  # such as gaps, which are not reported
        found[name] = space.variables[name].scale.from_real(real[space.entries[name]])
    return found


def log_prior(space, real, mixing):
    """On the real line, given the mixing of Student's t. A Beta prior never changes."""
    values, total = values_of(space, real), 0.0
    for name, variable in space.variables.items():
        entries, given = space.entries[name], variable.given(values)
        if variable.prior.name == "Beta":
            continue
        x, logs = real[entries], -np.log(given["sigma"] / mixing[entries])
        if variable.prior.name in ("HalfNormal", "TruncatedNormal"):
            x, logs = np.exp(x), logs + x
        z = (x - given.get("mu", 0)) / given["sigma"] * mixing[entries]
        if variable.correlated:
            total += stats.multivariate_normal(cov=values[CORRELATION]).logpdf(z).sum()
        else:
            logs = logs - z * z / 2
        total += np.sum(logs, where=space.free[entries])
    return total


def moved(space, real, function, arguments):
    """The state after a step of fixed size, and the log-ratio that the move gives."""
    state, own = space.state_of(real), np.array([0.3, 0])
    Call(function, state, own, Noise(own, np.cos(np.arange(8))), *arguments)()
    return state, own[trials.GAIN]


def check(space, start, function, arguments):
    real, mixing = start[REAL], start[MIXING]
    state, gain = moved(space, real, function, arguments)
    changed = np.flatnonzero(abs(state[REAL] - real) > 1e-12)
    steps = 1e-6 * np.eye(len(real))[changed]
    if (matrix := space.entries.get(CORRELATION)) is not None:
        steps[:, matrix] += steps[:, matrix.T]
        kept = ~np.isin(changed, np.triu(matrix))
        changed, steps = changed[kept], steps[kept]
    rises = [moved(space, real + x, function, arguments)[0][REAL] for x in steps]
    jacobian = np.linalg.slogdet((rises - state[REAL])[:, changed] / 1e-6)[1]
    expected = log_prior(space, state[REAL], mixing) - log_prior(space, real, mixing)
    assert gain == pytest.approx(expected + jacobian, rel=1e-6, abs=1e-3)
    return state


@pytest.mark.slow
@pytest.mark.parametrize(
    "name",
    [
        *("3pno, off centre", "learned guessing", "crossed", "all parts, graded"),
        *(
            "groups, turned",
            "anchors",
            "anchors, all parts",
            "nested_in",
            "factors",
            "bifactor",
        ),
    ],
)
def test_a_move_knows_its_prior_ratio_and_a_ridge_keeps_the_predictor(name):
    problem, rng = PROBLEMS[name](), np.random.default_rng(0)
    chain = MetropolisChain.factory(problem)(rng)
    sum(chain.warm_up(60))  # the trials learn to carry items along
    space, sweep, values = chain.space, chain.sweep, draw_prior(problem, rng)
    start, free = (
        space.state_at(values),
        [x for x in (sweep.ridges, sweep.centred, sweep.joint) if x],
    )
    others = [table for _, table in chain.trials + sweep.directions]
    for table in free + others:
        for move in range(len(table.jacobian)):
            state = check(space, start, trials.move, (table, move, table.scratch()))
            after = values_of(space, state[REAL])
            if any(table is x for x in free):
                eta = predictor(problem, after)
                np.testing.assert_allclose(eta, predictor(problem, values), atol=1e-9)
            else:
                for call in space.natural_calls(state, np.arange(space.width)):
                    call()
            # What follows from the entries has been kept up to date.
            fresh = space.state_at(after)
            fresh[WEIGHT] *= start[MIXING] / fresh[MIXING]
            np.testing.assert_allclose(state[MEAN:SIGN], fresh[MEAN:SIGN], 1e-9, 1e-9)
            np.testing.assert_allclose(
                state.flat[space.value], fresh.flat[space.value], 1e-9, 1e-9
            )


@pytest.mark.parametrize("lengthen", [0, 1])
def test_a_non_centred_move_of_correlations_knows_its_prior_ratio(lengthen):
    space = Space(PROBLEMS["crossed"]())
    start = space.state_at(draw_prior(space.problem, np.random.default_rng(0)))
    c = correlations.correlated(space)
    for d in range(c.size):
        state = check(space, start, correlations.propose, (c, d, lengthen, c.scratch()))
        matrix, inverse = state[:2, space.entries[CORRELATION]]
        np.testing.assert_allclose(matrix @ inverse, np.eye(c.size), atol=1e-12)


@pytest.mark.parametrize("deviation, is_guided", [(0.05, True), (0.5, False)])
def test_a_loose_spread_gets_a_plain_trial(deviation, is_guided):
    """One that is fitted to a large spread would never reach the funnel's neck."""
    sweep, rng = Sweep(PROBLEMS["learned guessing"]()), np.random.default_rng(0)
    space = sweep.space
    centre = space.state_at(draw_prior(space.problem, rng))[REAL]
    real = rng.normal(centre, deviation, (200, space.width))
    moments = np.array([(real**power).sum(axis=0) for power in range(3)])
    for trial, _ in sweep.trials:
        made = guided(space, trial, moments, sweep.offsetting)
        assert made.weight[len(trial.changes.weight) :].any() == is_guided
    assert sweep.trials


@pytest.mark.slow
@pytest.mark.parametrize("factors", [None, 2])
def test_information_is_not_held_where_factors_turn(factors):
    y = simulate("graded", 1500, 6, seed=0).responses
    problem = make_problem(y, "graded", None, Structure(factors=factors))
    chain = MetropolisChain.factory(problem)(np.random.default_rng(0))
    sum(chain.warm_up(200))
    assert chain.plans[0].held.any() == (factors is None)


@pytest.mark.parametrize("noise", [1.0, 1.702])
def test_a_slide_comes_back_and_knows_its_jacobian(noise):
    def slide(x, step):
        out = np.empty((4, LANES))
        Call(_slide, x, step, out, str(noise))()
        return out[:3], out[3]

    rng = np.random.default_rng(0)
    x = rng.normal([[-0.5], [-0.7], [-2.5]], 0.3, (3, LANES))
    step = rng.uniform(-1.5, 1.5, LANES)
    there, jacobian = slide(x, step)
    np.testing.assert_allclose(slide(there, -step)[0], x, atol=1e-8)
    rises = [slide(x + h[:, None], step)[0] - there for h in 1e-5 * np.eye(3)]
    expected = np.linalg.det(np.transpose(rises, (2, 0, 1)) / 1e-5)
    np.testing.assert_allclose(jacobian, expected, rtol=1e-3)
    # Nothing makes up for more lucky answers than there are right ones.
    assert not (slide(x, step + 9)[1] > 0).any()


def _slide(x, step, out, noise):
    new, jacobian = slides.slid([x[k, :] for k in range(3)], step[:], float(noise))
    for k, value in enumerate([*new, jacobian]):
        out[k, :] = value


@pytest.mark.parametrize("r, expected", [(0.0, 16), (0.6, 16), (-0.8, 4), (0.95, 1)])
def test_close_dimensions_move_together_more_often(r, expected):
    space = Space(PROBLEMS["crossed"]())
    values = draw_prior(space.problem, np.random.default_rng(0))
    values[CORRELATION] = matrix = np.eye(len(values[CORRELATION]))
    matrix[0, 1] = matrix[1, 0] = r
    c, period = correlations.correlated(space), np.zeros(1, np.int64)
    Call(correlations.write_period, space.state_at(values), c, period)()
    assert period[0] == expected


@pytest.mark.parametrize("relaxation", [1.0, 1.6])
def test_a_walk_on_a_spread_alone_has_its_conditional(relaxation):
    sweep, rng = Sweep(PROBLEMS["1pl, spread"]()), np.random.default_rng(0)
    space, entry = sweep.space, sweep.space.entries["ability_spread"]
    state = space.state_at(draw_prior(space.problem, rng))
    grid = np.linspace(-6, 4, 1001)
    points = np.where(np.arange(space.width) == entry, grid[:, None], state[REAL])
    density = np.exp([log_prior(space, x, state[MIXING]) for x in points])
    below = (density.cumsum() - density / 2) / density.sum()
    calls = moves.calls(sweep.centred, state, Streams(rng), relaxation)
    draws = Program([Turn(calls)], state, np.zeros(1, int)).run(20_000, 10)[:, entry]
    assert stats.kstest(draws, lambda x: np.interp(x, grid, below)).pvalue > 0.001


def test_each_lane_is_a_stream_of_sfc64_and_the_normals_are_normal():
    streams, theirs = Streams(np.random.default_rng(0)), np.random.SFC64()
    words = streams.words[:, 5].copy().view(np.uint64)
    theirs.state = theirs.state | {"state": {"state": words}}
    fill, noise = streams.noise(100 * LANES, 400_000)
    fill()
    expected = np.random.Generator(theirs).random(100)
    np.testing.assert_allclose(noise.uniform[5::LANES], expected, atol=1e-15)
    assert stats.kstest(noise.normal, "norm").pvalue > 0.001
    assert (
        stats.binomtest((abs(noise.normal) > 3).sum(), 400_000, 0.0027).pvalue > 0.001
    )
