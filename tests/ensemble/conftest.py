import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn.datasets import make_classification
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier

from ensemble import IRTEnsembleClassifier
from ensemble.cli import main

SHORT_CHAINS = {"chains": 2, "draws": 30, "tune": 30}


def pytest_collection_modifyitems(items):
    """Short chains and toy pools warn by design; tests of the warnings catch them."""
    for item in items:
        if item.path.parent.name in ("ensemble", "pool", "votes", "weighting"):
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


@pytest.fixture(scope="session")
def cli():
    """Run irt-ensemble in this process, and check its exit status."""

    def cli(*arguments, status=0):
        result = CliRunner().invoke(main, map(str, arguments), catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return cli


@pytest.fixture(scope="session")
def customers():
    """Simulated rows with a text column, gaps and a label that looks like a formula."""
    rng = np.random.default_rng(0)
    size, region = rng.normal(size=80), rng.choice(["007", "north", "süd"], 80)
    score = size + (region == "007") + rng.normal(scale=0.5, size=80)
    return pd.DataFrame(
        {
            "size": np.where(rng.random(80) < 0.1, np.nan, size.round(3)),
            "noise": rng.normal(size=80).round(3),
            "region": region,
            "y": np.where(score > 0.3, "=1+1", "low"),
        }
    )
