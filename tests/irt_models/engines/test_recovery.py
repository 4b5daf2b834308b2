"""Fits against the truth that made the data, and against published estimates."""

import numpy as np
import pytest
from scipy import stats

from irt_models import Prior, Priors, fit, read_responses, simulate
from irt_models.model.variants import get_variant
from tests.irt_models import reference

pytestmark = pytest.mark.filterwarnings("ignore::irt_models.ConvergenceWarning")
N_FITS = 20
# Under the default log-precision prior, some responses round to 0 or 1 in floating
# point, and are then no longer draws from the model.
BETA_PRIORS = Priors(
    difficulty=Prior("Normal"),
    discrimination=Prior("LogNormal", mu=-0.3, sigma=0.3),
    log_precision=Prior("Normal", mu=3),
)
FIXED = Priors(guessing=Prior("Beta", alpha=1, beta=19))


@pytest.mark.parametrize("variant", reference.VARIANTS)
def test_intervals_cover_and_estimates_beat_the_prior(variant):
    priors = BETA_PRIORS if variant == "beta" else FIXED
    names = get_variant(variant).parameters
    rng = np.random.default_rng(0)
    prior_mean = {name: getattr(priors, name).draw(10**5, rng).mean() for name in names}
    # Guessing shows only in many weak answers to hard items.
    n_respondents = 200 if "guessing" in names else 40
    covered, gain = ({name: [] for name in names} for _ in range(2))
    for seed in range(N_FITS):
        data = simulate(variant, n_respondents, 20, priors=priors, seed=seed)
        result = fit(
            data.responses,
            variant,
            priors=priors,
            draws=400,
            chains=1,
            converge_on=["difficulty"],
            seed=seed,
            progress=False,
        )
        for name in names:
            draws, truth = result["posterior"][name].values[0], data[name].values
            low, high = np.quantile(draws, [0.1, 0.9], axis=0)
            covered[name].append(np.mean((low < truth) & (truth < high)))
            squares = (prior_mean[name] - truth) ** 2 - (
                draws.mean(axis=0) - truth
            ) ** 2
            gain[name].append(squares.mean())
    # One fit's parameters err together, so the fits are the independent units.
    for name in names:
        assert stats.ttest_1samp(covered[name], 0.8).pvalue > 0.001 / len(names), name
        assert stats.ttest_1samp(gain[name], 0, alternative="greater").pvalue < 0.01, (
            name
        )


# Marginal maximum likelihood for P = F(a * ability + d). The logistic rows are from R's
# ltm (Rizopoulos 2006) and mirt (Chalmers 2012), but for the last; that and the normal
# ogive rows come from maximising the marginal likelihood by quadrature.
LSAT6_A = np.array([0.8254, 0.7229, 0.8905, 0.6886, 0.6575])
LSAT = [
    ("lsat6", "2pl", LSAT6_A, -LSAT6_A * [-3.3597, -1.3696, -0.2799, -1.8659, -3.1236]),
    (
        "lsat7",
        "2pl",
        [0.988, 1.081, 1.706, 0.765, 0.736],
        [1.856, 0.808, 1.804, 0.486, 1.855],
    ),
    (
        "lsat6",
        "2pno",
        [0.4169, 0.4333, 0.5373, 0.4044, 0.3587],
        [1.5520, 0.5999, 0.1512, 0.7723, 1.1966],
    ),
    (
        "lsat7",
        "2pno",
        [0.5601, 0.6478, 0.9860, 0.4623, 0.4114],
        [1.0843, 0.4852, 1.0462, 0.2956, 1.0888],
    ),
    ("lsat6", "1pl", 0.755, [2.730, 0.999, 0.240, 1.307, 2.100]),
    ("lsat7", "1pl", 1.0113, [1.8683, 0.7910, 1.4610, 0.5215, 1.9930]),
]


@pytest.mark.slow
@pytest.mark.parametrize("name, variant, slope, intercept", LSAT)
def test_lsat_agrees_with_the_reference_estimates(
    shared_data, name, variant, slope, intercept
):
    # A 1PL's common slope is the spread of the abilities.
    common = variant == "1pl"
    slope_name = "ability_spread" if common else "discrimination"
    result = fit(
        read_responses(shared_data / "responses" / f"{name}.csv"),
        variant,
        priors=reference.LEARNED_SPREAD if common else None,
        converge_on=["difficulty", slope_name],
        seed=0,
        progress=False,
    )
    assert result.attrs["convergence"] == "passed"
    for parameter, expected in (
        (slope_name, slope),
        ("difficulty", np.negative(intercept)),
    ):
        draws = result["posterior"][parameter]
        gap = abs(draws.mean(("chain", "draw")) - expected) / draws.std(
            ("chain", "draw")
        )
        # The prior pulls the estimates, but by less than their uncertainty.
        assert gap.max() < 1, parameter
