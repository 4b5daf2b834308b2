"""The trials of Chen and Ahn (2019): recovery, the checkerboard and accuracy."""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import xarray as xr
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import (
    BaggingClassifier,
    GradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from benchmarks.datasets import Dataset, checkerboard, encode
from benchmarks.papers.chen_ahn.printed import DIFFICULTIES
from diagnostics import recovery_measures
from ensemble import (
    AlikeMembersWarning,
    IRTEnsembleClassifier,
    vote_weights,
    weighted_vote,
)
from irt_models import ConvergenceWarning, fit, simulate

Rows = Iterator[dict[str, Any]]

# logistic(1.702 x) is within 0.01 of Phi(x) everywhere.
LOGIT_PER_PROBIT = 1.702


def recovery_trial(
    abilities: str, repetition: int, n_respondents: int, chain: dict[str, int]
) -> Rows:
    """Simulate from the 1PNO model, and fit the paper's three models."""
    rng = np.random.default_rng(repetition)
    ability = (
        rng.normal(size=n_respondents)
        if abilities == "normal"
        else rng.gamma(1, 4, n_respondents) - 4
    )
    difficulty = DIFFICULTIES[abilities]
    truth = simulate(
        "1pno",
        len(ability),
        len(difficulty),
        ability=ability,
        difficulty=difficulty,
        seed=rng,
    )
    for model in (1, 2, 3):
        paper = IRTEnsembleClassifier.from_paper(model)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            result = fit(
                truth["responses"],
                paper.variant,
                priors=paper.priors,
                reverse=False,
                sampler=paper.sampler,
                seed=repetition,
                progress=False,
                **_fit_options(model, chain),
            )
        for parameter in ("ability", "difficulty"):
            estimate = _estimate(result, parameter)
            scales = {f"Model {model}": LOGIT_PER_PROBIT if model == 3 else 1}
            if model == 3:
                scales["Model 3, not rescaled"] = 1
            for method, scale in scales.items():
                yield {
                    "parameter": parameter,
                    "method": method,
                    "converged": _converged(result),
                    "errors": (estimate / scale - truth[parameter].to_numpy()).round(4),
                    **recovery_measures(estimate / scale, truth[parameter]),
                }


def board_trial(repetition: int, n_samples: int, n_trees: int, sweeps: int) -> Rows:
    """Estimate difficulty on a fresh checkerboard from one chain of Model 2."""
    board = checkerboard(n_samples, seed=repetition)
    chain = {"chains": 1, "tune": sweeps // 2, "draws": sweeps // 2}
    X = board.X.to_numpy()
    trees = _bag(X, board.y, n_trees, repetition)
    result = _weigh(trees, X, board.y, 2, chain, repetition).result_
    share_right = trees.predict_proba(X)[np.arange(n_samples), board.y]
    yield {
        "difficulty": _estimate(result, "difficulty").round(4),
        "share_wrong": (1 - share_right).round(4),
    }


def irt_trial(
    dataset: Dataset,
    repetition: int,
    n_trees: int,
    models: list[int],
    chain: dict[str, int],
) -> Rows:
    """Score equal votes and the paper's weights on the same bagged trees."""
    X, X_test, y, y_test = _split(dataset, repetition)
    trees = _bag(X, y, n_trees, repetition)
    equal_votes = trees.predict(X_test)
    yield {"method": "Bagging", "accuracy": np.mean(equal_votes == y_test)}
    for model in models:
        ensemble = _weigh(trees, X, y, model, chain, repetition)
        row = _compare(ensemble, X_test, y_test, equal_votes)
        yield {"method": f"Model {model}", **row}


def converged_trial(
    dataset: Dataset, repetition: int, n_trees: int, chain: dict[str, int]
) -> Rows:
    """Sample Model 2 until it passes its check, and score equal votes beside it."""
    X, X_test, y, y_test = _split(dataset, repetition)
    trees = _bag(X, y, n_trees, repetition)
    ensemble = _weigh(trees, X, y, 2, chain, repetition)
    equal_votes = trees.predict(X_test)
    row = _compare(ensemble, X_test, y_test, equal_votes)
    yield {"bagging": np.mean(equal_votes == y_test), **row}


def forest_and_boosting_trial(
    dataset: Dataset, repetition: int, sizes: list[int]
) -> Rows:
    """Score scikit-learn's default forest and gradient boosting at each size."""
    X, X_test, y, y_test = _split(dataset, repetition)
    forest = RandomForestClassifier(warm_start=True, random_state=repetition)
    boosting = GradientBoostingClassifier(
        n_estimators=sizes[-1], random_state=repetition
    )
    stages = list(boosting.fit(X, y).staged_predict(X_test))
    for size in sizes:
        forest.set_params(n_estimators=size).fit(X, y)
        scores = {
            "RF": forest.score(X_test, y_test),
            "GBDT": np.mean(stages[size - 1] == y_test),
        }
        for method, accuracy in scores.items():
            yield {"n_trees": size, "method": method, "accuracy": accuracy}


def single_model_trial(dataset: Dataset, repetition: int) -> Rows:
    """Score a default RBF SVM, LDA, and a tree pruned by cross-validation."""
    X, X_test, y, y_test = _split(dataset, repetition)
    tree = DecisionTreeClassifier(random_state=repetition)
    path = tree.cost_complexity_pruning_path(X, y).ccp_alphas.clip(0)
    # Strongest pruning first, so that it wins ties.
    alphas = np.unique(np.quantile(path, np.linspace(0, 1, 10)))[::-1]
    folds = KFold(5, shuffle=True, random_state=repetition)
    rivals = {
        "SVM": SVC(),
        "Tree": GridSearchCV(tree, {"ccp_alpha": alphas}, cv=folds),
    }
    for method, rival in rivals.items():
        yield {"method": method, "accuracy": rival.fit(X, y).score(X_test, y_test)}
    yield {"method": "LDA", "accuracy": lda_accuracy(X, X_test, y, y_test)}


def lda_accuracy(
    X: np.ndarray, X_test: np.ndarray, y: np.ndarray, y_test: np.ndarray
) -> float:
    # LDA divides by the spread within classes. Where there is none, rounding leaves
    # 1e-17, and the coefficients reach 1e33.
    varies = np.any([np.ptp(X[y == label], axis=0) > 0 for label in set(y)], axis=0)
    lda = LinearDiscriminantAnalysis().fit(X[:, varies], y)
    return lda.score(X_test[:, varies], y_test)


def default_trial(dataset: Dataset, repetition: int, n_estimators: int | None) -> Rows:
    """Score the package's default estimator, which does its own preprocessing."""
    X, X_test, y, y_test = dataset.split(repetition)
    ensemble = IRTEnsembleClassifier(n_estimators=n_estimators, random_state=repetition)
    yield {
        "method": "Default",
        "accuracy": _fit_quietly(ensemble, X, y).score(X_test, y_test),
        "converged": _converged(ensemble.result_),
    }


def _split(dataset: Dataset, repetition: int) -> list[np.ndarray]:
    X, X_test, *labels = dataset.split(repetition)
    classes = np.unique(dataset.y)
    return [*encode(X, X_test), *(np.searchsorted(classes, y) for y in labels)]


def _bag(X: np.ndarray, y: np.ndarray, n_trees: int, seed: int) -> BaggingClassifier:
    return BaggingClassifier(n_estimators=n_trees, random_state=seed).fit(X, y)


def _weigh(
    trees: BaggingClassifier,
    X: np.ndarray,
    y: np.ndarray,
    model: int,
    chain: dict[str, int],
    seed: int,
) -> IRTEnsembleClassifier:
    """Grade the fitted trees on their own training set, as the paper does."""
    ensemble = IRTEnsembleClassifier.from_paper(
        model,
        len(trees),
        pool=FrozenEstimator(trees),
        fit_options=_fit_options(model, chain),
        random_state=seed,
    )
    return _fit_quietly(ensemble, X, y)


def _compare(
    ensemble: IRTEnsembleClassifier,
    X_test: np.ndarray,
    y_test: np.ndarray,
    equal_votes: np.ndarray,
) -> dict[str, Any]:
    predicted = ensemble.predict(X_test)
    row = {
        "accuracy": np.mean(predicted == y_test),
        "converged": _converged(ensemble.result_),
        "changed": np.mean(predicted != equal_votes),
        "effective_trees": 1 / np.sum(ensemble.weights_**2),
    }
    if "posterior" in ensemble.result_.children:
        # How much of the change is only Monte Carlo noise in the weights?
        chains = ensemble.result_["posterior"]["ability"].to_numpy()
        votes = np.stack([m.predict(X_test) for m in ensemble.estimators_], axis=1)
        first, second = (
            weighted_vote(votes, vote_weights(draws, method="plug-in"))
            for draws in chains[:2]
        )
        row["chains_differ"] = np.mean(first != second)
    return row


def _fit_quietly(
    ensemble: IRTEnsembleClassifier, X: Any, y: np.ndarray
) -> IRTEnsembleClassifier:
    # The tables report convergence and how far the weights are from equal.
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.simplefilter("ignore", AlikeMembersWarning)
        return ensemble.fit(X, y)


def _fit_options(model: int, chain: dict[str, int]) -> dict[str, int]:
    return {} if model == 3 else {**chain, "n_jobs": 1}


def _estimate(result: xr.DataTree, parameter: str) -> np.ndarray:
    if "point_estimate" in result.children:
        return result["point_estimate"][parameter].to_numpy()
    return result["posterior"][parameter].mean(("chain", "draw")).to_numpy()


def _converged(result: xr.DataTree) -> bool:
    passed = result.attrs["convergence"] == "passed"
    return bool(result.attrs.get("optimiser_converged", passed))
