"""A fold's forest votes exactly as scikit-learn's own does."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import load_wine
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier

from ensemble.pool.forests import FoldForest, for_a_fold
from ensemble.pool.members import member_votes, train_member

X, y = load_wine(return_X_y=True)
y = np.array(["c", "a", "b"])[y]


@pytest.mark.parametrize("soft", [True, False])
@pytest.mark.parametrize("kind", [RandomForestClassifier, ExtraTreesClassifier])
@pytest.mark.parametrize(
    ("settings", "is_replaced"),
    [
        ({}, True),
        ({"bootstrap": True, "max_features": 0.7, "min_samples_leaf": 3}, True),
        ({"bootstrap": False, "criterion": "entropy", "ccp_alpha": 0.05}, True),
        ({"class_weight": "balanced"}, False),
        ({"bootstrap": True, "max_samples": 0.5}, False),
    ],
)
def test_the_votes_are_those_of_the_forest(kind, settings, is_replaced, soft):
    forest = kind(6, random_state=3, **settings)
    quick = for_a_fold(forest, X, None)
    assert isinstance(quick, FoldForest) == is_replaced
    ours, theirs = (
        member_votes(train_member(m, X[::2], y[::2]), X, np.unique(y), soft=soft)
        for m in (quick, forest)
    )
    np.testing.assert_array_equal(ours, theirs)


def test_weights_and_sparse_input_are_left_to_the_forest():
    forest = RandomForestClassifier(random_state=0)
    assert for_a_fold(forest, X, np.ones(len(y))) is forest
    assert for_a_fold(forest, sparse.csr_array(X), None) is forest
