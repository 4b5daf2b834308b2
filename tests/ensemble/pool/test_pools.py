"""Every kind of pool, and what goes wrong with them in other ensemble libraries."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import config_context
from sklearn.base import clone
from sklearn.ensemble import BaggingClassifier, RandomForestClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC, LinearSVC

from ensemble import DroppedMemberWarning, MarginPrunedClassifier
from ensemble.data import encoding
from ensemble.data.encoding import TableEncoder
from ensemble.pool import mixed
from ensemble.pool.mixed import KernelMachine
from irt_models import DataWarning


@pytest.mark.parametrize("frozen", [False, True])
@pytest.mark.parametrize(
    "bag",
    [
        BaggingClassifier(max_features=0.5, bootstrap_features=True, random_state=0),
        # So few rows that some members never see a class.
        BaggingClassifier(KNeighborsClassifier(2), max_samples=4, random_state=0),
        RandomForestClassifier(10, max_depth=3, random_state=0),
    ],
    ids=["own columns", "missing classes", "forest"],
)
def test_equal_weights_reproduce_the_bag(quick, frame, data, bag, frozen):
    y = np.array(["z", "x", "y"])[data[1]]
    reference = clone(bag).fit(frame, y)
    pool = FrozenEstimator(reference) if frozen else bag
    model = quick(pool, temperature=np.inf).fit(frame, y)
    assert model.predict_proba(frame) == pytest.approx(reference.predict_proba(frame))


@pytest.mark.parametrize("pool", ["trees", "mixed"])
@pytest.mark.parametrize(
    "as_labels",
    [
        lambda y: np.where(y, 9, 4),
        lambda y: np.where(y, "yes", "no"),
        lambda y: y,
        lambda y: pd.Series(y, dtype="boolean"),
        lambda y: pd.Series(np.where(y, "yes", "no"), dtype="category"),
    ],
    ids=["4 and 9", "strings", "booleans", "nullable", "categorical"],
)
def test_labels_come_back_as_given(quick, data, pool, as_labels):
    X, y = data[0], as_labels(data[0][:, 0] > 0)
    model = quick(pool, n_estimators=3, cv=2).fit(X, y)
    for voter in (model, model.estimators_[0]):
        predicted = voter.predict(X).tolist()
        assert {type(label) for label in predicted} == {type(y.tolist()[0])}
        assert np.mean(np.array(predicted) == np.array(y.tolist())) > 0.9


def test_classes_of_one_row_under_cross_validation(quick, shared_data):
    X = pd.read_csv(shared_data / "classification" / "audiology.csv")
    y = X.pop("target")
    model = quick("mixed", n_estimators=4).fit(X, y)
    assert model.predict_proba(X).shape == (226, 24)
    assert model.dropped_ == {}
    assert model.score(X, y) > 0.9


def test_a_fold_that_loses_its_only_rare_class(quick, data):
    y = np.zeros(150, int)
    y[0] = 1
    model = quick([LogisticRegression(), GaussianNB()]).fit(data[0], y)
    assert model.result_["observed_data"]["response"].values[0] == 0
    assert model.predict_proba(data[0]).shape == (150, 2)


def test_frozen_members_may_know_fewer_or_more_classes(quick, data):
    X, y = data
    narrow, wide = GaussianNB().fit(X[y > 0], y[y > 0]), GaussianNB().fit(X, y)
    pool = [FrozenEstimator(narrow), FrozenEstimator(wide)]
    model = quick(pool, temperature=np.inf).fit(X[y < 2], y[y < 2])
    padded = np.pad(narrow.predict_proba(X), [(0, 0), (1, 0)])
    assert model.classes_.tolist() == [0, 1, 2]
    assert model.predict_proba(X) == pytest.approx((padded + wide.predict_proba(X)) / 2)


def test_a_frozen_pool_refuses_other_labels_and_columns(quick, frame, data):
    forest = RandomForestClassifier(3).fit(frame, data[1])
    with pytest.raises(ValueError, match="labels that it was trained on"):
        quick(FrozenEstimator(forest)).fit(frame, data[1].astype(str))
    with pytest.raises(ValueError, match="same order"):
        quick(FrozenEstimator(forest)).fit(frame.iloc[:, ::-1], data[1])


def test_a_clone_keeps_its_frozen_pool_as_fitted(quick, data):
    X, y = data
    member = LogisticRegression().fit(X[:50], y[:50])
    before = member.coef_.copy()
    pool = [("old", FrozenEstimator(member)), ("new", GaussianNB())]
    model = clone(quick(pool)).fit(X[50:], y[50:])
    assert model.estimators_[0].estimator is member
    assert (member.coef_ == before).all()
    assert model.estimators_[1].class_count_.sum() == 100


def test_a_member_without_probabilities_votes_with_its_label(quick, data):
    X, y = data
    model = quick([LinearSVC(), GaussianNB()], temperature=1).fit(X, y)
    (machine, bayes), (w0, w1) = model.estimators_, model.weights_
    expected = w0 * np.eye(3)[machine.predict(X)] + w1 * bayes.predict_proba(X)
    assert model.predict_proba(X) == pytest.approx(expected)


def test_a_failing_member_is_named_or_dropped(quick, data):
    # Multinomial naive Bayes refuses negative features.
    pool = [("counts", MultinomialNB()), ("a", GaussianNB()), ("b", LinearSVC())]
    with pytest.raises(ValueError, match=r"(?s)'counts' failed.*Negative.*'drop'"):
        quick(pool).fit(*data)
    with pytest.warns(DroppedMemberWarning, match="'counts'"):
        model = quick(pool, on_member_error="drop", prune_to=2).fit(*data)
    assert list(model.dropped_) == ["counts"]
    assert [pool[i][0] for i in model.selected_] == model.member_names_
    with pytest.raises(ValueError, match="Every member failed"):
        quick(pool[:1], on_member_error="drop").fit(*data)


def test_pipelines_may_take_documents(quick):
    texts = ["good fine great", "bad poor awful", "great good", "awful bad"] * 8
    y = [1, 0, 1, 0] * 8
    pool = [make_pipeline(CountVectorizer(), m) for m in (MultinomialNB(), LinearSVC())]
    assert quick(pool).fit(texts, y).predict(["fine", "poor"]).tolist() == [1, 0]


def test_the_whole_mixed_pool_takes_text_and_gaps(quick):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "colour": rng.choice(np.array(["red", "blue", None]), 60),
            "size": np.where(rng.random(60) < 0.2, np.nan, rng.normal(size=60)),
            "empty": np.nan,
            "day": pd.date_range("2020-01-01", periods=60),
            "flag": pd.array(rng.choice([True, False, None], 60), dtype="boolean"),
        }
    )
    y = (X["colour"] == "red").to_numpy()
    model = quick("mixed", cv=2).fit(X, y)
    assert len(model.estimators_) == 18
    assert model.score(X, y) == 1
    strange = X.head(2).assign(colour=["green", None], size=None)
    with pytest.warns(DataWarning, match="green"):
        assert np.isfinite(model.predict_proba(strange)).all()


def test_the_encoder_learns_from_the_training_rows_only():
    X = pd.DataFrame({"n": [1.0, 3.0, np.nan, 99.0], "t": ["a", "1", None, "new"]})
    encoded = TableEncoder().fit(X, rows=[0, 1, 2]).transform(X)
    assert encoded[:, 0] == pytest.approx(np.array([-1, 1, 0, 97]) / np.sqrt(2 / 3))
    gap_and_words = [[0, 0, 0, 1], [0, 0, 1, 0], [1, 1, 0, 0], [0, 0, 0, 0]]
    assert encoded[:, 1:].tolist() == gap_and_words


def test_a_text_column_survives_being_read_back_as_numbers():
    encoder = TableEncoder().fit(pd.DataFrame({"code": ["1", "2", "x", "x", None]}))
    as_text = encoder.transform(pd.DataFrame({"code": ["2", None]}))
    assert (encoder.transform(pd.DataFrame({"code": [2, np.nan]})) == as_text).all()


@pytest.mark.parametrize(
    ("value", "message"), [("old", "'old'.*'age'"), (np.inf, "'age'.*infinity")]
)
def test_a_bad_number_is_named_with_its_column(value, message):
    encoder = TableEncoder().fit(pd.DataFrame({"age": [1, 2]}))
    with pytest.raises(ValueError, match=message):
        encoder.transform(pd.DataFrame({"age": [1, value]}))


@pytest.mark.parametrize("pool", ["trees", "mixed"])
def test_a_small_sparse_matrix_predicts_like_a_dense_one(data, pool):
    X, y = data
    model = MarginPrunedClassifier(pool, n_estimators=4, size=3, random_state=0)
    dense = model.fit(X, y).predict_proba(X)
    assert (model.fit(sparse.coo_array(X), y).predict_proba(X) == dense).all()


def test_a_wide_sparse_matrix_is_never_made_dense(monkeypatch):
    y = np.arange(40) % 2
    X = sparse.csr_array((np.ones(40), (np.arange(40), y)), shape=(40, 2100))
    monkeypatch.setattr(encoding, "_as_table", None)
    model = MarginPrunedClassifier("mixed", n_estimators=6, size=6, random_state=0)
    assert model.fit(X, y).score(X, y) == 1
    assert model.dropped_ == {}
    assert "boosting" not in model.member_names_


@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_kernel_machine_agrees_with_svc(data, n_classes):
    X, y = data[0], data[1] % n_classes
    machine = KernelMachine().fit(X, y)
    assert machine.predict_proba(X).sum(axis=1) == pytest.approx(1)
    # With three classes coupling and pairwise voting may differ near a border.
    agreement = np.mean(machine.predict(X) == SVC().fit(X, y).predict(X))
    assert agreement == 1 if n_classes == 2 else agreement > 0.97


def test_the_kernel_machine_samples_a_large_table_but_keeps_every_class(monkeypatch):
    monkeypatch.setattr(mixed, "MAX_KERNEL_ROWS", 20)
    y = np.append(np.arange(500) % 2, 2)
    machine = KernelMachine(random_state=0).fit(y[:, None] * 1.0, y)
    assert machine.machine_.shape_fit_[0] <= 23
    assert machine.classes_.tolist() == [0, 1, 2]


def test_the_kernel_machine_predicts_many_classes_in_little_memory():
    y = np.arange(120) % 60
    machine = KernelMachine().fit(y[:, None] * 1.0, y)
    X = np.tile(y, 50)[:, None] * 1.0
    tracemalloc.start()
    shares = machine.predict_proba(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < len(X) * (60 * 59 / 2) * 8 / 2  # half of all the decision values
    assert shares[-120:] == pytest.approx(machine.predict_proba(X[:120]))


@pytest.mark.parametrize("width", [6, 2100])
def test_sparse_input_under_pandas_output(data, width):
    X = sparse.csr_array(np.pad(data[0], [(0, 0), (0, width - 6)]))
    model = MarginPrunedClassifier("mixed", n_estimators=3, size=3, random_state=0)
    expected = model.fit(X, data[1]).predict_proba(X)
    with config_context(transform_output="pandas"):
        assert (model.fit(X, data[1]).predict_proba(X) == expected).all()


@pytest.mark.parametrize("responses", ["oob", "cv"])
@pytest.mark.parametrize("bag", [RandomForestClassifier, BaggingClassifier])
def test_a_bag_takes_the_frames_that_it_takes_alone(quick, frame, data, bag, responses):
    X = frame.assign(
        count=pd.array([1, None, 3] * 50, dtype="Int64"),
        flag=pd.array([True, None] * 75, dtype="boolean"),
        code=pd.Categorical([1, 2, None, 7, 7] * 30),
    )
    bag = bag(n_estimators=4, random_state=0)
    model = quick(bag, temperature=np.inf, responses=responses).fit(X, data[1])
    expected = clone(bag).fit(X, data[1]).predict_proba(X)
    assert model.predict_proba(X) == pytest.approx(expected)


def test_members_may_take_lists_of_words(quick):
    words, y = [["good", "fine"], ["bad"]] * 8, [1, 0] * 8
    pool = [make_pipeline(CountVectorizer(analyzer=list), MultinomialNB())]
    assert quick(pool).fit(words, y).predict(words).tolist() == y
