"""The user's metric and the weights of classes decide the vote."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import (
    balanced_accuracy_score,
    f1_score,
    log_loss,
    make_scorer,
    recall_score,
    roc_auc_score,
)
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import LinearSVC

from ensemble import load_ensemble, save_ensemble, weigh_predictions, weighted_vote
from ensemble.votes.metric import Metric
from ensemble.votes.scorers import as_scorer
from ensemble.weighting.merit import Merit
from ensemble.weighting.predictions import grade_predictions

SHORT = {"fit_options": {"chains": 2, "draws": 30, "tune": 30}, "seed": 0}
POOL = [
    ("common", DummyClassifier()),
    ("linear", LogisticRegression()),
    ("bayes", GaussianNB()),
]


@pytest.fixture(scope="module")
def rare():
    """600 rows to train on and 9,400 to test; a class of 5% lies 1.6 SDs away."""
    rng = np.random.default_rng(0)
    is_rare = rng.random(10_000) < 0.05
    X = rng.normal(size=(10_000, 2)) + is_rare[:, None] * [1.6, 0]
    y = np.where(is_rare, "rare", "fine").astype(object)
    return X[:600], y[:600], X[600:], y[600:]


@pytest.mark.parametrize(
    "params",
    [
        {"scoring": "balanced_accuracy"},
        {"scoring": "balanced_accuracy", "weight_method": "stacked"},
        {"scoring": "balanced_accuracy", "weight_method": "per-sample"},
        {"class_weight": "balanced"},
        {"class_weight": {"rare": 19}},
    ],
)
def test_a_rare_class_is_found_and_the_constant_member_ignored(
    quick, rare, params, tmp_path
):
    X, y, X_new, y_new = rare
    model, plain = quick(POOL, **params).fit(X, y), quick(POOL).fit(X, y)
    assert model.weights_[0] == 0
    found, before = (
        balanced_accuracy_score(y_new, m.predict(X_new)) for m in (model, plain)
    )
    best = stats.norm.cdf(1.6 / 2)  # of Bayes's rule
    assert found > best - 0.05 > before + 0.1
    probabilities = model.predict_proba(X_new)
    assert (model.predict(X_new) == model.classes_[probabilities.argmax(axis=1)]).all()
    save_ensemble(model, tmp_path)
    assert load_ensemble(tmp_path).predict_proba(X_new) == pytest.approx(probabilities)


def test_class_weight_multiplies_the_probabilities(quick, rare):
    X, y, *_ = rare
    model = quick(POOL, class_weight={"rare": 7}, temperature=np.inf).fit(X, y)
    odds = np.mean([member.predict_proba(X) for member in model.estimators_], axis=0)
    odds *= [1, 7]
    assert model.predict_proba(X) == pytest.approx(odds / odds.sum(1, keepdims=True))


def test_intervals_follow_the_scores(quick, rare):
    X, y, *_ = rare
    model = quick(POOL, scoring="balanced_accuracy").fit(X, y)
    assert model.weight_intervals().loc["common"].tolist() == [0, 0, 0]
    (lower, upper), shares = (
        model.predict_interval(X, prob=0.99),
        model.predict_proba(X),
    )
    assert ((lower <= shares + 1e-9) & (shares <= upper + 1e-9)).all()


@pytest.fixture(scope="module")
def specialists():
    """One model is more often right, and the other finds more of the rare class."""
    rng = np.random.default_rng(0)
    y = (rng.random(1000) < 0.1).astype(int)
    errors = {"timid": [0.005, 0.7], "keen": [0.15, 0.05], "never": [0, 1]}
    wrong = {k: rng.random(1000) < np.array(rates)[y] for k, rates in errors.items()}
    return pd.DataFrame({name: y ^ flips for name, flips in wrong.items()}), y


@pytest.mark.parametrize(
    ("scoring", "best"),
    [("accuracy", "timid"), ("precision", "timid"), ("balanced_accuracy", "keen")],
)
def test_the_scorer_decides_who_is_kept(specialists, scoring, best):
    table, y = specialists
    weighing = weigh_predictions(table, y, scoring=scoring, prune_to=1, **SHORT)
    assert weighing.weights.idxmax() == best


def test_the_scorer_decides_the_pruned_size(noisy_copies):
    table, y = noisy_copies([0.2, 0.2, 0.2, 0.5, 0.5], 1000)
    weighing = weigh_predictions(table, y, scoring="f1", prune_to="auto", **SHORT)
    selection = weighing.selection
    assert sorted(selection.selected) == [0, 1, 2]
    assert selection.curve[2] == pytest.approx(f1_score(y, weighted_vote(table[:, :3])))


def test_log_loss_prefers_the_member_that_knows_its_limits():
    rng = np.random.default_rng(0)
    chance = rng.uniform(0.1, 0.9, 1500)
    y = (rng.random(1500) < chance).astype(int)
    blurred = np.clip(chance + rng.normal(0, 0.05, 1500), 0.05, 0.95)
    saved = {"sure": np.where(chance > 0.5, 0.999, 0.001), "modest": blurred}
    saved = {name: np.column_stack([1 - p, p]) for name, p in saved.items()}
    weighing = weigh_predictions(saved, y, scoring="neg_log_loss", **SHORT)
    assert weighing.weights["modest"] > 0.95


def test_a_scorer_of_ones_own_gets_the_features(quick, frame, data):
    def right_where_a_is_positive(estimator, X, y):
        return np.mean((estimator.predict(X) == y)[X["a"] > 0])

    weights = np.where(frame["b"] > 0, 3.0, 1.0)
    model = quick(scoring=right_where_a_is_positive)
    assert model.fit(frame, data[1], sample_weight=weights).score(frame, data[1]) > 0.7


@pytest.mark.parametrize(
    ("scoring", "expected"),
    [
        ("neg_log_loss", lambda y, p, w: -log_loss(y, p, sample_weight=w)),
        ("roc_auc", lambda y, p, w: roc_auc_score(y, p[:, 1], sample_weight=w)),
        (
            make_scorer(recall_score, pos_label="a"),
            lambda y, p, w: np.average(p[y == "a", 0] >= 0.5, weights=w[y == "a"]),
        ),
    ],
)
def test_scores_equal_the_metrics(scoring, expected):
    rng = np.random.default_rng(0)
    shares, y, w = rng.dirichlet([1, 1], 50), rng.choice(["a", "b"], 50), rng.random(50)
    grades = grade_predictions({"m": shares}, y, None, None, w)
    score = Metric(as_scorer(scoring)).score(grades, shares, np.ones(50, bool))
    assert score == pytest.approx(expected(y, shares, w))


def test_draws_of_a_score_have_its_sampling_error(noisy_copies):
    grades = grade_predictions(*noisy_copies(np.linspace(0.25, 0.35, 60), 2000))
    rows = np.ones(2000, bool)
    scores = np.column_stack(
        [
            Metric().jackknife(grades, votes, rows)
            for votes in grades.cast.swapaxes(0, 1)
        ]
    )
    variance = (Merit(None, scores).draws * scores[0].std()).var(axis=0).mean()
    # 60 variances of 9 degrees of freedom have a relative error of 0.06.
    assert variance == pytest.approx(0.3 * 0.7 / 2000, rel=0.2)


BROKEN = ("broken", LinearSVC(C=-1))


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"scoring": "balanced"}, "Unknown scoring 'balanced'.*'balanced_accuracy'"),
        ({"scoring": ["f1", "accuracy"]}, "one scorer"),
        ({"scoring": "f1"}, "(?s)'f1' cannot score.*'f1_macro'"),
        ({"scoring": f1_score}, "(?s)cannot score.*make_scorer"),
        ({"scoring": "neg_log_loss"}, "needs probabilities"),
        ({"class_weight": "even"}, "'even'.*'balanced'"),
        ({"class_weight": {"1": 2}}, "names '1'"),
        ({"class_weight": {1: -2}}, "not negative"),
        ({"calibrate": "isotonic"}, "'isotonic'.*'auto'"),
        ({"variant": "graded"}, "'graded' is for answers on an ordered scale.*'2pl'"),
        ({"variant": "partial-credit"}, "ordered scale"),
    ],
)
def test_a_bad_aim_is_refused_before_any_training(quick, data, params, message):
    with pytest.raises(ValueError, match=message):
        quick([BROKEN], **params).fit(*data)


def test_labels_alone_have_no_log_loss_and_free_answers_no_classes(specialists):
    with pytest.raises(ValueError, match="needs probabilities"):
        weigh_predictions(*specialists, scoring="neg_log_loss")
    answers = [f"answer {i}" for i in range(60)]
    with pytest.raises(ValueError, match="leave scoring"):
        weigh_predictions(pd.DataFrame({"m": answers}), answers, scoring="f1_macro")


@pytest.mark.parametrize("container", [np.asarray, pd.DataFrame])
def test_a_scorer_may_ask_about_its_rows_in_any_order(quick, data, container):
    X, y = container(data[0]), data[1]

    def backwards(estimator, X, y):
        return (estimator.predict(X[::-1]) == y[::-1]).mean()

    ours, plain = (quick(scoring=s).fit(X, y) for s in (backwards, "accuracy"))
    assert ours.weights_ == pytest.approx(plain.weights_)
    with pytest.raises(ValueError, match="other rows than those of its X"):
        quick(scoring=lambda model, X, y: model.score(X + 1, y)).fit(X, y)
