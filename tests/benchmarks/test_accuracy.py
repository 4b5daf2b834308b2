import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn.datasets import make_classification
from sklearn.ensemble import StackingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import brier_score_loss
from sklearn.model_selection import KFold
from sklearn.naive_bayes import GaussianNB

from benchmarks.accuracy import pools as accuracy_pools
from benchmarks.accuracy import real_work, unlabelled
from benchmarks.accuracy import rivals as accuracy_rivals
from benchmarks.accuracy import run as accuracy
from benchmarks.accuracy.trials import DEFAULT, SAME_FIT
from benchmarks.datasets import Dataset, load_datasets
from ensemble import weigh_predictions

MEMBERS = [("linear", LogisticRegression()), ("bayes", GaussianNB())]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    out = tmp_path_factory.mktemp("runs")
    arguments = ["--quick", "--jobs", "1", "--only", "wine", "--out", str(out)]
    CliRunner().invoke(accuracy.main, arguments, catch_exceptions=False)
    return out / "accuracy-quick"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("pool", "method"),
    [("mixed", DEFAULT), ("mixed", "IRT, per-sample"), ("trees", DEFAULT)],
)
def test_the_benchmark_scores_what_the_estimator_predicts(folder, pool, method):
    X, X_test, y, y_test = load_datasets(names=["wine"])["wine"].split(0)
    model = accuracy_pools.estimator_for(pool, 0).set_params(**SAME_FIT.get(method, {}))
    expected = brier_score_loss(y_test, model.fit(X, y).predict_proba(X_test))
    row = (
        pd.read_csv(folder / "trials.csv")
        .set_index(["pool", "method"])
        .loc[pool, method]
    )
    assert row["brier"] == pytest.approx(expected, rel=1e-9)
    assert row["accuracy"] == pytest.approx(100 * model.score(X_test, y_test))
    assert f"| {method} | {row['accuracy']:.2f} | {expected:.4f} |" in (
        folder / "accuracy.md"
    ).read_text(encoding="utf-8")


@pytest.fixture
def small_pool(monkeypatch):
    X, y = make_classification(
        150, 6, n_informative=4, n_classes=3, class_sep=1.5, random_state=0
    )
    options = {"pool": MEMBERS, "cv": KFold(3)}
    monkeypatch.setitem(accuracy_pools.POOLS, "small", options)
    dataset = Dataset("toy", pd.DataFrame(X), y)
    return dataset, accuracy_pools.train("small", dataset, 0)


def test_stacking_equals_scikit_learns(small_pool):
    dataset, trained = small_pool
    X, X_test, y, _ = dataset.split(0)
    stack = StackingClassifier(MEMBERS, cv=KFold(3)).fit(X, y)
    found = accuracy_rivals.stacking(trained)
    assert found == pytest.approx(stack.predict_proba(X_test), abs=1e-4)


def test_greedy_selection_finds_the_best_mixture_of_two(small_pool):
    _, trained = small_pool
    first, second = np.moveaxis(trained.grades.cast, 1, 0)
    miss, step = np.eye(3)[trained.grades.truth] - second, first - second
    share = np.clip((miss * step).sum() / (step**2).sum(), 0, 1)  # least squares
    expected = accuracy_rivals.vote(trained, np.array([share, 1 - share]))
    found = accuracy_rivals.greedy_selection(trained, by="brier")
    assert found == pytest.approx(expected, abs=1 / accuracy_rivals.GREEDY_STEPS)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::ensemble.AlikeMembersWarning")
def test_real_work_scores_what_a_weighing_predicts(tmp_path):
    X, y = make_classification(500, 4, flip_y=0.2, random_state=0)
    table = pd.DataFrame(X[:60]).assign(target=y[:60])
    wrong = np.random.default_rng(0).random((500, 3)) < [0.1, 0.2, 0.3]
    saved = pd.DataFrame(y[:, None] ^ wrong, columns=list("abc"))
    for kind, frame in {"large": table, "votes": saved.assign(truth=y)}.items():
        (tmp_path / kind).mkdir()
        frame.to_csv(tmp_path / kind / "toy.csv", index=False)
    options = ["--quick", "--jobs", "1", "--times", "1", "--data", str(tmp_path)]
    arguments = [*options, "--out", str(tmp_path)]
    run = CliRunner().invoke(real_work.main, arguments, catch_exceptions=False)
    assert "times the forest's CPU time" in run.stdout

    labelled, rest = np.split(np.random.default_rng(0).permutation(500), [400])
    labelled.sort()
    weighing = weigh_predictions(
        saved.iloc[labelled], y[labelled], weight_method="stacked", seed=0
    )
    rows = pd.read_csv(tmp_path / "real-work-quick" / "vote_trials.csv")
    found = rows.set_index(["labelled", "method"])["accuracy"][400]
    right = weighing.predict(saved.iloc[rest]) == y[rest]
    assert found["stacked"] == pytest.approx(100 * right.mean())
    majority = (saved.iloc[rest].sum(axis=1) > 1) == y[rest]
    assert found["majority vote"] == pytest.approx(100 * majority.mean())


def test_the_study_without_labels_scores_ties_and_unknown_classes():
    shares = pd.DataFrame([[2, 2], [1, 3], [9, 1]])
    found = unlabelled.scores(shares, np.array([0, 1, -1]))
    assert found == pytest.approx({"accuracy": 75, "log loss": -np.log(0.375) / 2})
