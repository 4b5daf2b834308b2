import numpy as np
import pytest
import xarray as xr
from scipy.signal import lfilter

from irt_models import Thresholds, compat
from irt_models.engines import mixing
from irt_models.engines.stopping import StoppingRule, mixing_table

STATISTICS = ["rhat", "ess_bulk", "ess_tail", "mcse"]
MEMORIES = [-0.9, -0.4, 0, 0, 0.3, 0.6, 0.8, 0.9, 0.97, 1]


def autoregressive(rng, chains, draws):
    noise = rng.normal(size=(len(MEMORIES), chains, draws))
    series = [lfilter([1], [1, -m], e) for m, e in zip(MEMORIES, noise, strict=True)]
    return np.stack(series, axis=-1)


def on_a_lattice(x):
    # ArviZ 0.23 interpolates between equal draws with a rounding error, which decides
    # whether they count as below the quantile. Powers of two leave none.
    return np.sign(x) * 2.0 ** np.round(8 * abs(x) / abs(x).max(axis=(0, 1)))


def with_rejections(x, rng):
    moves = np.where(rng.random(x.shape) < 0.6, np.arange(x.shape[1])[:, None], 0)
    return np.take_along_axis(x, np.maximum.accumulate(moves, axis=1), axis=1)


def first_chain(x, values):
    x[0] = values
    return x


KINDS = {
    "smooth": lambda x, rng: x,
    "heavy tails": lambda x, rng: x / rng.normal(size=x.shape),
    "many ties": lambda x, rng: on_a_lattice(x),
    "two values": lambda x, rng: (x > 0).astype(int),
    "constant": lambda x, rng: np.full_like(x, 2),
    "shifted chain": lambda x, rng: first_chain(x, x[0] + 3),
    "wide chain": lambda x, rng: first_chain(x, x[0] * 4),
    "stuck chain": lambda x, rng: first_chain(x, 0.25),
}


def dataset(x):
    return xr.Dataset({"x": (("chain", "draw", "parameter"), x)})


def by_arviz(x):
    az, data = compat.arviz(), dataset(x.astype(float))
    with np.errstate(all="ignore"):
        found = [
            az.rhat(data) if len(x) > 1 else data.isel(chain=0, draw=0) * np.nan,
            az.ess(data, method="bulk"),
            az.ess(data, method="tail", prob=mixing.TAILS),
            az.mcse(data, method="mean"),
        ]
    return np.column_stack([one["x"] for one in found])


@pytest.mark.filterwarnings("ignore::RuntimeWarning:arviz")
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    "shape", [(4, 500), (4, 251), (2, 64), (1, 200), (3, 4), (2, 5), (4, 7), (2, 14)]
)
def test_statistics_equal_those_of_arviz(kind, shape):
    rng = np.random.default_rng(0)
    x = KINDS[kind](autoregressive(rng, *shape), rng)
    ours = mixing_table(dataset(x), ["x"], mcse=True)[STATISTICS].to_numpy()
    theirs = by_arviz(x)
    # Where no half-chain moves, R-hat is 1/0 give or take a rounding error.
    np.testing.assert_allclose(ours.clip(max=1e9), theirs.clip(max=1e9), rtol=1e-6)


def test_draws_that_differ_in_their_last_bits_are_told_apart():
    x = 2.0**30 + autoregressive(np.random.default_rng(0), 4, 200) / 1000
    ours = mixing_table(dataset(x), ["x"])
    np.testing.assert_allclose(ours[["rhat", "ess_bulk"]], by_arviz(x)[:, :2], 1e-9)


@pytest.mark.parametrize("draws", [400, 333])
def test_repeated_metropolis_draws_share_their_rank(draws):
    rng = np.random.default_rng(1)
    x = with_rejections(autoregressive(rng, 4, draws), rng)
    ours = mixing_table(dataset(x), ["x"], mcse=True)[STATISTICS].to_numpy()
    theirs = by_arviz(x)
    np.testing.assert_allclose(ours[:, [0, 1, 3]], theirs[:, [0, 1, 3]], rtol=1e-9)
    below = [x <= np.quantile(x, p, axis=(0, 1)) for p in mixing.TAILS]
    tails = [compat.arviz().ess(dataset(1.0 * b), method="mean")["x"] for b in below]
    np.testing.assert_allclose(ours[:, 2], np.minimum(*tails), rtol=1e-9)


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
def test_a_draw_that_is_not_finite_spoils_its_own_parameter_alone(bad):
    x = autoregressive(np.random.default_rng(0), 4, 101)
    clean = mixing_table(dataset(x), ["x"], mcse=True)[STATISTICS]
    x[1, 50, 3] = bad  # the middle draw, which splitting drops
    spoiled = mixing_table(dataset(x), ["x"], mcse=True)[STATISTICS]
    assert spoiled.loc[3].isna().all()
    np.testing.assert_allclose(spoiled.drop(3), clean.drop(3), rtol=1e-12)


def test_three_draws_give_no_statistics():
    table = mixing_table(dataset(np.arange(24.0).reshape(4, 3, 2)), ["x"], mcse=True)
    assert table[STATISTICS].isna().all(axis=None) and not table["stuck"].any()


@pytest.fixture
def posterior():
    rng = np.random.default_rng(0)
    return xr.Dataset(
        {
            "a": (("chain", "draw", "i"), rng.normal(size=(4, 1000, 100))),
            "b": (("j", "draw", "chain", "k"), rng.normal(size=(9, 1000, 4, 5))),
            "c": (("chain", "draw"), rng.normal(size=(4, 1000))),
        }
    )


def test_the_rule_sees_any_one_parameter_and_then_gives_the_whole_table(posterior):
    rule = StoppingRule(["a", "b", "c"], Thresholds())
    for name, at in [
        ("a", {"i": 99}),
        ("c", {}),
        ("b", {"j": 4, "k": 2}),
        ("a", {"i": 0}),
    ]:
        spoiled = posterior.copy(deep=True)
        spoiled[name][{"chain": 0, **at}] += 1
        assert not rule.is_met(spoiled) and rule.table is None
        assert rule.is_met(posterior)
        assert rule.table.equals(mixing_table(posterior, ["a", "b", "c"]))
    assert rule.table["label"].tolist()[99:102] == [99, "0, 0", "0, 1"]


def test_the_rule_tries_the_last_failure_first(posterior, monkeypatch):
    posterior["a"][0, :, 70] += 1
    rule, statistics, sizes = StoppingRule(["a", "b"], None), mixing.statistics, []
    assert not rule.is_met(posterior)
    monkeypatch.setattr(
        mixing, "statistics", lambda x: sizes.append(x.shape[2]) or statistics(x)
    )
    assert not rule.is_met(posterior)
    assert sizes == [1]


def test_the_check_does_not_import_arviz(python):
    code = """
        import sys, numpy as np, xarray as xr
        from irt_models.engines.stopping import StoppingRule
        draws = np.random.default_rng(0).normal(size=(4, 500))
        posterior = xr.Dataset({"x": (("chain", "draw"), draws)})
        print(StoppingRule(["x"], None).is_met(posterior), "arviz" in sys.modules)
    """
    assert python(code).stdout.split() == ["True", "False"]
