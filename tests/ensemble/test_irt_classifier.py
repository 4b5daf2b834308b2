import numpy as np
import pandas as pd
import pytest
from scipy import special, stats
from sklearn.dummy import DummyClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier

from ensemble import (
    IRTEnsembleClassifier,
    pruning_order,
    response_matrix,
    vote_weights,
    weighted_vote,
)
from ensemble.weighting import weighing
from irt_models import ConvergenceWarning, get_priors
from irt_models.model.results import observed_cells


def probabilities(model, X):
    return np.stack([member.predict_proba(X) for member in model.estimators_], axis=1)


def labels(model, X):
    return np.column_stack([member.predict(X) for member in model.estimators_])


def ability_of(model):
    return model.result_["posterior"]["ability"].values.reshape(-1, len(model.weights_))


def test_the_fit_converges_and_finds_the_weak_member(fitted, data, members):
    assert fitted.convergence_.status == "passed"
    assert fitted.distinguishable_ is True
    assert fitted.member_names_[fitted.weights_.argmin()] == "prior"
    expected = vote_weights(fitted.result_, temperature=0.5)
    assert fitted.weights_ == pytest.approx(expected.values)
    answers = response_matrix(members, *data, random_state=0)
    assert (observed_cells(fitted.result_).to_matrix().values == answers.values).all()


def test_a_fit_that_has_not_converged_says_so(quick, data):
    with pytest.warns(ConvergenceWarning):
        assert quick().fit(*data).convergence_.status == "failed"


def test_soft_and_hard_votes(fitted, quick, data):
    X, y = data
    expected = fitted.weights_ @ probabilities(fitted, X)
    assert fitted.predict_proba(X) == pytest.approx(expected)
    hard = quick(voting="hard", temperature=1).fit(X, y)
    assert (hard.predict(X) == weighted_vote(labels(hard, X), hard.weights_)).all()


@pytest.mark.parametrize("voting", ["soft", "hard"])
def test_a_tie_goes_to_the_argmax_of_predict_proba(quick, data, voting):
    pool = [DummyClassifier(strategy="constant", constant=c) for c in (2, 1, 2, 1)]
    model = quick(pool, voting=voting, temperature=np.inf).fit(*data)
    assert model.predict_proba(data[0][:1]).tolist() == [[0, 0.5, 0.5]]
    assert model.predict(data[0][:1]).tolist() == [1]


@pytest.mark.parametrize("names", [list("abcdef"), [5, 4, 3, 2, 1, 0], range(6)])
def test_columns_in_another_order_are_refused(quick, data, names):
    X = pd.DataFrame(data[0], columns=names)
    model = quick("trees", n_estimators=3).fit(X, data[1])
    assert model.score(X, data[1]) > 0.8
    with pytest.raises(ValueError, match="same order"):
        model.predict(X.iloc[:, ::-1])


def test_intervals_and_win_probability_equal_a_loop_over_draws(
    fitted, data, monkeypatch
):
    monkeypatch.setattr(weighing, "BLOCK_VALUES", 200_000)
    X = data[0]
    votes = probabilities(fitted, X)
    weights = special.softmax(ability_of(fitted) / 0.5, axis=1)
    shares = np.array([w @ votes for w in weights])

    interval = np.array(fitted.predict_interval(X, prob=0.8))
    assert interval == pytest.approx(np.quantile(shares, [0.1, 0.9], axis=0))
    wins = (shares.argmax(axis=2) == fitted.predict(X)).mean(axis=0)
    assert wins.min() < 0.9
    assert fitted.predict_win_probability(X) == pytest.approx(wins)

    table = fitted.weight_intervals(prob=0.8)
    assert table.index.tolist() == fitted.member_names_
    assert table["upper"].to_numpy() == pytest.approx(np.quantile(weights, 0.9, axis=0))


def test_the_beta_variant_grades_the_true_class_probability(quick, data):
    X, y = data
    pool = [FrozenEstimator(GaussianNB(var_smoothing=v).fit(X, y)) for v in (1, 3)]
    model = quick(pool, variant="beta", voting="hard").fit(X, y)
    expected = pool[1].predict_proba(X)[np.arange(150), y]
    graded = observed_cells(model.result_).to_matrix().values[1]
    assert graded == pytest.approx(expected, abs=1e-6)


@pytest.mark.filterwarnings("error::irt_models.DataWarning")
def test_a_sample_that_all_are_sure_of_is_no_cause_for_a_warning(quick, data):
    X, y = data
    pool = [DecisionTreeClassifier(max_depth=depth) for depth in (4, 5, 6)]
    answers = response_matrix(pool, X, y, kind="probability", cv=3, random_state=0)
    assert (answers == 1).all("respondent").any()
    assert quick(pool, variant="beta").fit(X, y).score(X, y) > 0.8


def test_per_sample_weights_are_each_members_chance_of_being_right(quick, data):
    X, y = data
    model = quick(weight_method="per-sample", temperature=1).fit(X, y)
    difficulty, discrimination = model.item_model_.predict(X).T[..., None]
    chance = stats.norm.cdf(discrimination * ability_of(model).mean(0) - difficulty)
    weights = chance / chance.sum(axis=1, keepdims=True)
    expected = np.einsum("sm,smc->sc", weights, probabilities(model, X))
    assert model.predict_proba(X) == pytest.approx(expected)
    assert np.ptp(weights, axis=0).max() > 0.05

    lower, upper = model.predict_interval(X, prob=0.99)
    assert ((lower <= expected + 1e-9) & (expected <= upper + 1e-9)).all()
    assert (upper > lower).any()


@pytest.mark.parametrize("variant", ["1pno", "3pno"])
@pytest.mark.slow
def test_the_item_model_finds_the_hard_region(quick, variant):
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (300, 2))
    y = np.where(X[:, 1] > 0, rng.random(300) < 0.5, X[:, 0] > 0)
    model = quick(weight_method="per-sample", variant=variant).fit(X, y)
    clean, noisy = model.item_model_.predict([[0.7, -0.7], [0.7, 0.7]]).reshape(2, -1)
    assert noisy[0] > clean[0]
    assert model.score(X[X[:, 1] < 0], y[X[:, 1] < 0]) > 0.9


def test_pruning_comes_first_and_the_survivors_get_weights(quick, data):
    X, y = data
    trees = [
        FrozenEstimator(GaussianNB().fit(X[i : i + 15], y[i : i + 15]))
        for i in range(8)
    ]
    options = {"measure": "uwa", "direction": "backward"}
    model = quick(trees, prune_to=3, pruning_options=options, temperature=1).fit(X, y)
    table = np.column_stack([tree.predict(X) for tree in trees])
    assert (model.order_ == pruning_order(table, y, **options)).all()
    assert model.estimators_ == [trees[i] for i in model.order_[:3]]
    assert model.weights_ == pytest.approx(vote_weights(model.result_).values)
    assert model.result_["posterior"].respondent.values.tolist() == model.member_names_

    model.set_params(prune_to=None).fit(X, y)
    assert not hasattr(model, "selected_")


@pytest.mark.parametrize(
    ("number", "variant", "sampler"),
    [(1, "3pno", "metropolis"), (2, "3pno", "gibbs"), (3, "bernoulli-beta", "em")],
)
@pytest.mark.slow
def test_the_papers_models(data, number, variant, sampler):
    X, y = data
    options = None if sampler == "em" else {"chains": 2, "draws": 30, "tune": 30}
    model = IRTEnsembleClassifier.from_paper(
        number, 12, fit_options=options, random_state=0
    ).fit(X, y)
    result = model.result_
    assert (result.attrs["variant"], result.attrs["sampler"]) == (variant, sampler)
    assert get_priors(result) == get_priors(f"model-{number}")

    table = labels(model, X)
    assert (observed_cells(result).to_matrix().values == (y == table.T)).all()
    ability = result["point_estimate" if sampler == "em" else "posterior"]["ability"]
    expected = special.softmax(ability.values.reshape(-1, 12).mean(axis=0))
    assert model.weights_ == pytest.approx(expected)
    assert (model.predict(X) == weighted_vote(table, expected)).all()
    if sampler == "em":
        with pytest.raises(ValueError, match="Point estimates"):
            model.predict_interval(X)


def test_training_responses_cannot_choose_a_temperature(quick, data):
    assert quick(responses="train").fit(*data).temperature_ == 1


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"variant": "4pl"}, "'4pl'.*'2pno'"),
        ({"voting": "mean"}, "'mean'.*'soft'"),
        ({"temperature": -1}, "temperature is -1.*'auto'"),
        ({"weight_method": "local"}, "'local'.*'per-sample'"),
        ({"prune_to": 0}, "prune_to is 0"),
        ({"prune_to": 2, "responses": "train"}, "memorise"),
        ({"prune_to": 2, "pruning_options": {"size": 2}}, "'size'.*'measure'"),
        ({"prune_to": 2, "pruning_options": {"measure": "kappa"}}, "'kappa'"),
        ({"fit_options": {"sampler": "em"}}, "'sampler'"),
        ({"fit_options": {"chain": 2}}, "'chain'.*'chains'"),
        ({"sampler": "hmc"}, "'hmc'.*'gibbs'"),
        ({"sampler": "gibbs", "variant": "2pl"}, "'gibbs'"),
        ({"sampler": "em"}, "'em'"),
        ({"priors": "flat"}, "'flat'"),
        ({"on_member_error": "skip"}, "'skip'.*'drop'"),
    ],
)
def test_bad_settings_are_refused_before_any_training(quick, data, params, message):
    broken = [DummyClassifier(strategy="constant")]
    with pytest.raises(ValueError, match=message):
        quick(broken, **params).fit(*data)


def test_the_paper_has_three_models():
    with pytest.raises(ValueError, match="model 4; choose one of 1, 2, 3"):
        IRTEnsembleClassifier.from_paper(4)


def test_a_single_survivor_takes_the_whole_vote(quick, frame, data):
    X = frame.set_axis(pd.date_range("2020-01-01", periods=150))
    model = quick(prune_to=1).fit(X, data[1])
    assert model.weight_intervals().values.tolist() == [[1, 1, 1]]
    assert (model.predict(X) == model.estimators_[0].predict(X)).all()
