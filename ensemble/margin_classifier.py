"""An ensemble pruned by hill climbing, whose survivors vote equally."""

from collections.abc import Callable
from typing import Any, Self

import pandas as pd

from ensemble.base import PoolClassifier, refuse_in_bag_pruning
from ensemble.data.seeds import as_generator
from ensemble.pruning.selection import PRUNING_OPTIONS, check_pruning, select_members
from ensemble.weighting.weighing import Weighing
from irt_models.exceptions import check_choice


class MarginPrunedClassifier(PoolClassifier):
    """Train a pool, and keep the few members that vote best together.

    The search is that of Guo et al. (2016). By default a third of the samples is set
    aside for it; a frozen pool is pruned on all the samples given to `fit`.

    Parameters
    ----------
    pool : {"trees", "mixed"}, list, or bagging or forest classifier, default "trees"
        The members, as for `IRTEnsembleClassifier`.
    n_estimators : int, optional
        The size of the pool before pruning; 200 for ``"trees"``.
    size : int or "auto", default 30
        How many members to keep. ``"auto"`` is the smallest size at which accuracy on
        the pruning samples peaks. A smaller pool is kept whole, with a warning.
    measure, direction, inclusive, mm_constant
        The search, as for `pruning_order`.
    responses : {"holdout", "oob", "cv", "auto"}, default "holdout"
        Which predictions the search sees, as for `IRTEnsembleClassifier`. With any but
        ``"holdout"`` the members that are kept have been trained on all the samples.
    cv : int, splitter or list of splits, default 3
        The folds; the first is the holdout.
    voting : {"hard", "soft"}, default "hard"
        Whether the survivors vote with labels or with probabilities.
    on_member_error : {"raise", "drop"}, default "raise"
        What to do if one of your members fails in training.
    n_jobs : int, optional
        The number of joblib workers that train members.
    random_state : int, RandomState or Generator, optional
        Seeds the split, and the members that have no seed of their own.

    Attributes
    ----------
    classes_ : ndarray of shape (class,)
        The labels.
    estimators_, member_names_ : list of shape (size,)
        The members kept, best first, and their names.
    weights_ : ndarray of shape (size,)
        Their equal weights.
    selected_, order_ : ndarray of int
        Positions in the original pool of the members kept, and of all, best first.
    pruning_curve_ : ndarray
        Entry ``k - 1`` is the accuracy of ``order_[:k]`` on the pruning samples, which
        flatters it.
    responses_ : str
        The way of grading that was used; ``"frozen"`` for a frozen pool.
    dropped_ : dict
        Why each member that failed or was screened out is gone, by name.
    schema_ : list of dict, or None
        What each column held in training; new rows are checked against it.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> model = MarginPrunedClassifier(n_estimators=20, size=5, random_state=0)
    >>> model = model.fit(X, y)
    >>> len(model.estimators_), model.predict(X[:2]).tolist()
    (5, [0, 0])
    """

    def __init__(
        self,
        pool: Any = "trees",
        *,
        n_estimators: int | None = None,
        size: int | str = 30,
        measure: str | Callable[..., Any] = "mm",
        direction: str = "forward",
        inclusive: bool = False,
        mm_constant: float | None = None,
        responses: str = "holdout",
        cv: Any = 3,
        voting: str = "hard",
        on_member_error: str = "raise",
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.pool = pool
        self.n_estimators = n_estimators
        self.size = size
        self.measure = measure
        self.direction = direction
        self.inclusive = inclusive
        self.mm_constant = mm_constant
        self.responses = responses
        self.cv = cv
        self.voting = voting
        self.on_member_error = on_member_error
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(
        self,
        X: Any,
        y: Any,
        groups: Any = None,
        sample_weight: Any = None,
        **routed: Any,
    ) -> Self:
        """Train the pool and prune it.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (sample, feature)
            The features. The built-in pools take text columns and missing values.
        y : array-like of shape (sample,)
            The labels. A Series is matched to a DataFrame by index, as are `groups`.
        groups : array-like of shape (sample,), optional
            Samples of one group are never split between training and pruning.
        sample_weight : array-like of shape (sample,), optional
            How much each sample counts, in training and in pruning. A member that
            takes no weights gets its samples repeated in proportion, or is refused if
            it splits them. A sample of weight zero is left out.
        **routed
            With metadata routing on, for the members that ask for them.

        Returns
        -------
        self
        """
        options = {name: getattr(self, name) for name in PRUNING_OPTIONS}
        check_pruning("size", self.size, options)
        check_choice("voting", self.voting, ("soft", "hard"))
        refuse_in_bag_pruning(self.responses)

        data = self._start_fit(
            X, y, groups=groups, sample_weight=sample_weight, **routed
        )
        rng = as_generator(self.random_state)
        graded = self._grade(data, rng, soft=self.voting == "soft", size=self.size)
        selection = select_members(graded.grades, self.size, options)
        equal = pd.Series(1 / len(selection.selected), graded.grades.members)
        self._keep(graded, Weighing(equal, graded.classes, selection=selection))
        return self
