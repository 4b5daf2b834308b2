"""What a structure makes of its columns, what it refuses, and what a fit keeps."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import irt_models
from irt_models import Prior, Priors, Structure, as_cells, fit, simulate
from irt_models.model.problem import make_problem
from irt_models.model.results import fitted_problem, observed_cells
from tests.fits import quick_fit
from tests.irt_models import wider

ITEMS = pd.DataFrame(
    {
        "kind": list("bbaacc"),
        "size": pd.Categorical(list("SLSLLS"), ["S", "M", "L"]),
        "words": [10, 30, 20, 50, 40, 90],
        "letters": [52, 152, 102, 252, 202, 452],
        "gappy": [1, 2, np.nan, 4, 5, 6],
        "same": "x",
        "lone": list("aaaaab"),
        "name": list("uvwxyz"),
        "day": pd.date_range("2024-01-01", periods=6),
        "a/b": [True, False, False, False, True, True],
    }
)
PEOPLE = pd.DataFrame({"group": [1, 2] * 6, "age": np.arange(12.0)})
Y = simulate("1pl", 12, 6, seed=0).responses.values


def cells(y=Y, **options):
    return as_cells(y, item_data=ITEMS, respondent_data=PEOPLE, **options)


def test_terms_are_contrasts_with_the_first_level_or_numbers():
    structure = Structure(difficulty_on=["kind", "size", "words"], dif="group")
    problem = make_problem(cells(), "1pl", None, structure)
    terms = problem.design.item_terms
    assert terms.names.tolist() == ["kind[b]", "kind[c]", "size[L]", "words"]
    assert (terms.matrix + terms.means)[1].tolist() == pytest.approx([1, 0, 1, 30])
    assert problem.coords["ability_term"].tolist() == ["group[2]"]
    assert problem.shapes["dif"] == (6, 1)
    assert "ability_spread" in problem.dims


@pytest.mark.parametrize(
    "parts, message",
    [
        ({"difficulty_on": "gappy"}, "'gappy' has a missing .* item '?2"),
        ({"difficulty_on": "same"}, "'same' is constant: 'x'"),
        (
            {"difficulty_on": ["words", "letters"]},
            "'letters' is collinear with 'words'",
        ),
        ({"difficulty_on": "name"}, "'name' makes 6 terms"),
        ({"difficulty_on": "day"}, "'day' holds times, such as 2024-01-01"),
        ({"difficulty_on": "age"}, "'age' describes the respondents"),
        ({"ability_on": "height"}, "no column 'height'"),
        ({"dimensions": "lone"}, r"'lone' gives dimension 'b' only one item \(5\)"),
        ({"clusters": "name"}, "'name' puts every item in a cluster of its own"),
        (
            {"clusters": "kind", "dimensions": "kind"},
            "luck cannot be told from ability",
        ),
        ({"dimensions": ["kind"]}, "pass the name of one column"),
    ],
)
def test_what_cannot_be_fitted_is_refused_by_name(parts, message):
    with pytest.raises(ValueError, match=message):
        fit(cells(), structure=Structure(**parts))


def test_groups_with_no_common_items_have_no_dif():
    apart = np.where(np.add.outer(range(12), range(6)) % 2, Y, np.nan)
    with pytest.raises(ValueError, match="of column 'group' shares fewer than two"):
        fit(cells(apart), structure=Structure(dif="group"))


@pytest.mark.parametrize(
    "y, options, message",
    [
        (Y / 2, {"variant": "graded"}, "needs whole numbers, but .* has 0.5"),
        (np.where(Y, 99, 1), {"variant": "graded"}, "from 1 to 99.*missing="),
        (0 * Y + 3, {"variant": "graded"}, "Every response is 3"),
        (cells(Y * 4), {}, "4 .* is not a response from 0 to 1.*0/4 coding"),
        (cells(trials=2), {"variant": "beta"}, "successes in trials"),
        (cells(trials=2), {"variant": "graded"}, "successes in trials"),
        (cells(trials=2), {"sampler": "gibbs", "priors": "model-2"}, "no successes in"),
        (cells(trials=2), {"variant": "2pl", "sampler": "em"}, "no successes in"),
        (Y, {"variant": "graded", "sampler": "em"}, "not 'graded'"),
        (Y, {"sampler": "gibbs", "priors": "learned"}, "learns no priors"),
        (Y, {"sampler": "em", "structure": Structure(dif="x")}, "fits no structure"),
        (Y, {"priors": "model-1", "structure": Structure(dif="x")}, "normal ability"),
        (Y, {"structure": "kind"}, r"pass Structure\("),
    ],
)
def test_a_model_that_does_not_suit_says_why(y, options, message):
    with pytest.raises(ValueError, match=message):
        fit(y, **options)


def test_learned_priors_take_no_prior_that_they_would_ignore():
    with pytest.raises(ValueError, match="would not use 'guessing'"):
        Priors(learned=True, guessing=Prior("Beta", alpha=2, beta=8))


@pytest.mark.slow
def test_a_saved_fit_keeps_its_model_and_all_that_was_known(tmp_path):
    given = cells(np.where(Y, "yes", "no"), levels=["no", "yes"])
    structure = Structure(dimensions="kind", clusters="size", dif="group")
    result = quick_fit(given, "2pl", structure=structure, priors="learned", draws=20)
    irt_models.save(result, tmp_path / "fit.nc")
    loaded = irt_models.load(tmp_path / "fit.nc")
    assert loaded.attrs["format_version"] == 3
    xr.testing.assert_equal(loaded, result)
    problem, kept = fitted_problem(loaded), observed_cells(loaded)
    assert (problem.structure, kept.levels) == (structure, ("no", "yes"))
    assert irt_models.get_priors(loaded).learned
    for name in ("item_data", "respondent_data"):
        pd.testing.assert_frame_equal(
            getattr(kept, name), getattr(given, name), check_dtype=False
        )
    xr.testing.assert_equal(*map(irt_models.log_likelihood, (loaded, result)))


@pytest.mark.slow
def test_luck_is_kept_apart_and_goes_with_the_items_draws():
    options = {"structure": Structure(clusters="kind"), "draws": 20}
    full = quick_fit(cells(), "2pl", **options)
    lean = quick_fit(cells(), "2pl", item_draws=False, **options)
    assert "cluster_luck" not in full["posterior"]
    assert full["latent"]["cluster_luck"].shape == (2, 20, 12 * 3)
    assert set(lean["posterior"].data_vars) == {"ability", "cluster_spread"}
    assert "latent" not in lean.children


@pytest.mark.slow
def test_draws_do_not_depend_on_the_cores():
    data, model = wider.case("all parts", 30, 12)
    one, two = (
        quick_fit(data.responses, **model, draws=20, tune=60, n_jobs=k) for k in (1, 2)
    )
    xr.testing.assert_identical(one["posterior"], two["posterior"])


def test_simulated_abilities_follow_a_fixed_correlation_and_effect():
    n, effect = 4000, np.array([[0.1] * 3, [0, 0, 0], [0, 0, 1]])
    truth = {"ability_correlation": 0.6, "ability_effect": effect, "group_spread": 1}
    data, _ = wider.case("all parts", n, 6, **truth)
    z = np.column_stack([data.age, data.school == 1, data.school == 2])
    covariance = np.cov((data.ability.values - z @ effect).T)
    np.testing.assert_allclose(
        covariance, 0.6 + 0.4 * np.eye(3), atol=4 * (2 / n) ** 0.5
    )
