import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_classification
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier

from ensemble import IRTEnsembleClassifier

SHORT_CHAINS = {"chains": 2, "draws": 30, "tune": 30}


def pytest_collection_modifyitems(items):
    """Short chains and toy pools warn by design; tests of the warnings catch them."""
    for item in items:
        if item.path.parent.name in ("ensemble", "data", "pool", "votes", "weighting"):
            for category in (
                "irt_models.ConvergenceWarning",
                "ensemble.AlikeMembersWarning",
            ):
                item.add_marker(pytest.mark.filterwarnings(f"ignore::{category}"))


@pytest.fixture(scope="session")
def data():
    return make_classification(
        150, 6, n_informative=4, n_classes=3, class_sep=1.5, random_state=0
    )


@pytest.fixture(scope="session")
def frame(data):
    return pd.DataFrame(data[0], columns=list("abcdef"))


@pytest.fixture(scope="session")
def members():
    return [
        ("linear", LogisticRegression()),
        ("bayes", GaussianNB()),
        ("tree", DecisionTreeClassifier(max_depth=4)),
        ("prior", DummyClassifier()),
    ]


@pytest.fixture(scope="session")
def quick(members):
    """Make an IRT ensemble with short chains, for tests that are not about the fit."""

    def make(pool=members, **params):
        defaults = {"fit_options": SHORT_CHAINS, "random_state": 0, "cv": 3}
        return IRTEnsembleClassifier(pool, **(defaults | params))

    return make


@pytest.fixture(scope="session")
def fitted(data, members):
    """An ensemble that is sampled to convergence."""
    return IRTEnsembleClassifier(members, temperature=0.5, random_state=0).fit(*data)


@pytest.fixture(scope="session")
def noisy_copies():
    """Make labels, and a column of copies of them for each error rate."""

    def make(error_rates, n_samples=300, seed=0):
        rng = np.random.default_rng(seed)
        y = rng.integers(2, size=n_samples)
        flips = rng.random((n_samples, len(error_rates))) < error_rates
        return y[:, None] ^ flips, y

    return make
