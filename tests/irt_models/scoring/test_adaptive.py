"""The next items, against the exact fall in the score's variance."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

from irt_models import Structure, next_items, simulate
from irt_models.model.results import fitted_problem
from irt_models.scoring.linear import Linear
from irt_models.scoring.patterns import dependence

N, M = 200, 40


@pytest.fixture(scope="module")
def truth():
    return simulate("2pl", N, M, seed=0)


@pytest.fixture(scope="module")
def exact(truth, known_fit):
    return known_fit(truth, length=4)


@pytest.mark.parametrize("given", [0, 4, 15])
def test_the_next_item_shrinks_the_variance_most(truth, exact, given):
    answers, grid = truth.responses[3, :given].to_pandas(), np.linspace(-9, 9, 1001)
    eta = grid[:, None] * truth["discrimination"].values - truth["difficulty"].values
    chance, fitted = special.expit(eta), truth["ability"].values
    weight = special.softmax(
        stats.bernoulli.logpmf(answers.values, chance[:, :given]).sum(1)
        + stats.t.logpdf(grid, 4, fitted.mean(), fitted.std())
    )
    chance = chance[:, given:]
    rest = chance.sum(1, keepdims=True) - chance
    right = weight @ chance
    if_right = 1 + weight @ (chance * rest) / right
    if_wrong = weight @ ((1 - chance) * rest) / (1 - right)
    fall = right * (1 - right) * (if_right - if_wrong) ** 2
    (chosen,) = next_items(exact, answers)
    assert fall[chosen - given] > 0.98 * fall.max()


def test_what_is_left_is_returned_once(truth, exact):
    answers = truth.responses[0, :10].to_pandas()
    chosen = next_items(exact, answers, 1000, exclude=[0, 20, "21"])
    assert sorted(chosen) == [*range(10, 20), *range(22, M)] and chosen.name == "item"
    assert next_items(exact, answers, 5, exclude=[20, 21]).equals(chosen[:5])
    assert next_items(exact, truth.responses[0].to_pandas(), 3).empty


def test_no_answers_may_be_said_in_any_way(exact):
    first = next_items(exact, None, 4)
    for nothing in ({}, [], pd.Series(dtype=float), pd.Series(np.nan, range(M))):
        assert next_items(exact, nothing, 4, exclude=[]).equals(first)


def test_a_batch_covers_the_range(known_fit):
    difficulty = np.repeat([-2.5, 0, 2.5], 20)
    truth = simulate("2pl", N, 60, difficulty=difficulty, discrimination=2.5, seed=0)
    chosen = next_items(known_fit(truth, length=4), None, 15)
    assert difficulty[chosen[0]] == 0 and len(set(difficulty[chosen])) == 3


@pytest.mark.filterwarnings("ignore::irt_models.ConvergenceWarning")
def test_near_copies_come_last(truth, exact, quick_fit):
    frame = truth.responses.to_pandas().rename(columns=str)
    best = str(next_items(exact, None)[0])
    copies = [best, "copy", "near copy"]
    frame["copy"] = frame["near copy"] = frame[best]
    frame.iloc[:4, -1] = 1 - frame.iloc[:4, -1]
    result = quick_fit(frame, "2pl", draws=30)
    assert next_items(result, None, M).isin(copies).sum() == 1
    assert not next_items(result, {best: 1}, M - 1).isin(copies).any()


@pytest.mark.parametrize("part", ["clusters", "dimensions"])
def test_a_batch_spreads_over_the_structure(known_fit, part):
    items, structure = (
        pd.DataFrame({"part": np.arange(M) // 10}),
        Structure(**{part: "part"}),
    )
    fixed = (
        {"cluster_spread": 1.0} if part == "clusters" else {"ability_correlation": 0.3}
    )
    slopes = np.repeat([1.6, 1.5, 1.5, 1.5], 10)
    truth = simulate(
        "2pl",
        N,
        M,
        structure=structure,
        item_data=items,
        seed=0,
        difficulty=0.0,
        discrimination=slopes,
        **fixed,
    )
    assert set(next_items(known_fit(truth, structure, length=4), None, 4) // 10) == {
        0,
        1,
        2,
        3,
    }


def test_bad_input_is_named(truth, exact):
    with pytest.raises(ValueError, match="k is 0"):
        next_items(exact, None, 0)
    with pytest.raises(ValueError, match=r"no item 'q9'.*out of exclude"):
        next_items(exact, None, exclude=["q9"])
    with pytest.raises(ValueError, match="holds 2 respondents"):
        next_items(exact, truth.responses[:2])


def test_the_linear_model_equals_dense_conditioning(known_fit):
    items = pd.DataFrame({"topic": [0, 1] * 6, "text": np.arange(12) // 4})
    structure = Structure(dimensions="topic", clusters="text")
    truth = simulate("2pl", 20, 12, structure=structure, item_data=items, seed=0)
    design = fitted_problem(known_fit(truth, structure, length=1)).design
    rng, seen = np.random.default_rng(0), np.array([0, 1, 2, 5, 6])
    slope, noise, weights = rng.uniform(0.2, 1, (3, 12))
    patterns, prior = rng.normal(size=(3, 12)), np.array([[1, 0.5], [0.5, 2]])
    directions = np.eye(2)[items["topic"]]
    linear = Linear(design, directions, slope, noise, patterns, seen, prior, 0.7)

    together = design.cluster.codes[:, None] == design.cluster.codes
    met = prior[np.ix_(items["topic"], items["topic"])] + 0.49 * together
    joint = np.outer(slope, slope) * met + patterns.T @ patterns
    gain = joint[:, seen] @ np.linalg.inv((joint + np.diag(noise))[np.ix_(seen, seen)])
    luck = np.outer(slope, slope * linear.luck_variance[linear.cluster]) * together
    np.testing.assert_allclose(
        linear.loadings.T @ linear.covariance @ linear.loadings + luck,
        joint - gain @ joint[seen],
    )
    exact = weights @ (joint - gain @ joint[seen]) @ weights
    assert linear.variance_of_sum(weights) == pytest.approx(exact)


def test_dependence_is_a_z_score():
    rng = np.random.default_rng(0)
    chance = rng.uniform(0.05, 0.95, (300, 30, 50))
    scores = [dependence(x) for x in (rng.random(chance.shape) < chance) - chance]
    assert abs(np.mean(scores)) < 0.2 and abs(np.std(scores) - 1) < 0.15
    assert dependence(rng.normal(size=(30, 50)) + rng.normal(size=(30, 1))) > 8
