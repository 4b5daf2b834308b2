"""Train single members, and ask them for votes that line up by class."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from copy import deepcopy
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.dummy import DummyClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils import check_array
from sklearn.utils.metaestimators import available_if

from ensemble.data.encoding import TableEncoder
from ensemble.data.labels import label_positions
from ensemble.pool.plain.trees import PlainForest
from ensemble.pool.routing import check_bags, fit_weighted, repeated_for
from ensemble.threads import hide_warnings, one_thread
from irt_models.io import in_library, library_of

FEW_LABELS = 32


class BaggedMember(ClassifierMixin, BaseEstimator):
    """One member of a fitted bag or forest, as a classifier in its own right.

    Inside its ensemble a member sees only `columns` (all if None), and predicts
    positions in `labels`. This takes whole rows and answers with the labels.
    """

    def __init__(
        self, estimator: Any, columns: np.ndarray | None, labels: np.ndarray
    ) -> None:
        self.estimator = estimator
        self.columns = columns
        self.labels = labels

    def __sklearn_is_fitted__(self) -> bool:
        return True

    @property
    def classes_(self) -> np.ndarray:
        """The labels that this member saw in training."""
        return self.labels[np.asarray(self.estimator.classes_, dtype=int)]

    def fit(
        self, X: Any, y: np.ndarray, sample_weight: np.ndarray | None = None
    ) -> "BaggedMember":
        """Train the member again, on its own columns."""
        positions = label_positions(y, self.labels)
        fit_weighted(
            self.estimator, self._own_columns(X), positions, sample_weight, None
        )
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Return a label for each row."""
        positions = self.estimator.predict(self._own_columns(X))
        return self.labels[np.ravel(positions).astype(int)]

    @available_if(lambda self: hasattr(self.estimator, "predict_proba"))
    def predict_proba(self, X: Any) -> np.ndarray:
        """Return the probabilities of `classes_`, shaped (sample, class)."""
        return self.estimator.predict_proba(self._own_columns(X))

    def _own_columns(self, X: Any) -> Any:
        if isinstance(X, pd.DataFrame):
            # As a forest, whose trees have every column, or a bag reads a frame.
            dtype = np.float32 if self.columns is None else None
            X = check_array(X, "csr", dtype=dtype, ensure_all_finite=False, copy=True)
        X = X.tocsr() if sparse.issparse(X) else np.asarray(X)
        return X if self.columns is None else X[:, self.columns]


class Renumbered(BaggedMember):
    """A member that was trained on positions in `labels`, since it refused those."""

    def _own_columns(self, X: Any) -> Any:
        return X


def unfitted_copy(member: Any) -> Any:
    """Clone a member, or copy one that alters its settings, as CatBoost does."""
    try:
        return clone(member)
    except RuntimeError:
        return deepcopy(member)


def train_member(
    member: Any,
    X: Any,
    y: np.ndarray,
    weights: np.ndarray | None = None,
    routed: Mapping[str, Any] | None = None,
) -> Any:
    """Return a trained copy of `member`; a frozen one comes back as it is."""
    if isinstance(member, FrozenEstimator):
        return member
    check_bags(member, len(y), routed)
    X, y, weights, routed = repeated_for(member, X, y, weights, routed)
    counted = y if weights is None else y[np.asarray(weights) > 0]
    if (counted == counted[0]).all():
        # A fold can lose its only rare class, which most classifiers refuse.
        return DummyClassifier().fit(X, y, sample_weight=weights)

    def fit(X: Any, y: np.ndarray) -> Any:
        return fit_weighted(unfitted_copy(member), X, y, weights, routed)

    try:
        return fit(X, y)
    except Exception as error:
        if library := library_of(X):  # it may use the methods of the user's own frame
            native = FunctionTransformer(in_library, kw_args={"library": library})
            with suppress(Exception):
                fitted = fit(native.fit_transform(X), y)
                return Pipeline([("frame", native), ("model", fitted)])
        # XGBoost, for one, takes only 0, 1, 2, ... The labels themselves are tried
        # first because a member's own settings may name them, as class_weight does.
        labels, positions = np.unique(y, return_inverse=True)
        if isinstance(error, ValueError) and labels.tolist() != [*range(len(labels))]:
            with suppress(Exception):
                return Renumbered(fit(X, positions), None, labels)
        raise


def with_encoder(member: Any, encoder: TableEncoder | None) -> Any:
    """Put an encoder in front of a member, if there is one."""
    if encoder is None:
        return member
    return Pipeline([("encoder", encoder), ("model", member)])


def without_encoder(member: Any) -> tuple[Any, TableEncoder | None]:
    """Undo `with_encoder`."""
    if isinstance(member, Pipeline) and len(member) == 2:
        (_, first), (_, model) = member.steps
        if isinstance(first, TableEncoder):
            return model, first
    return member, None


def is_built_in(member: Any) -> bool:
    """Whether a member is one of ours, which are those behind our encoder."""
    return without_encoder(member)[1] is not None


def member_votes(member: Any, X: Any, classes: np.ndarray, *, soft: bool) -> np.ndarray:
    """Return one member's votes, shaped (sample, class), each row summing to one.

    A member without `predict_proba` casts its whole vote for its prediction, and a
    class that it never saw gets nothing.
    """
    if not (soft and hasattr(member, "predict_proba")):
        predicted = _positions(np.ravel(member.predict(X)), classes)
        return predicted[:, None] == np.arange(len(classes))
    probabilities = np.asarray(member.predict_proba(X), dtype=float)
    if not np.isfinite(probabilities).all():
        raise ValueError("predict_proba returned NaN or infinity.")
    votes = np.zeros((len(probabilities), len(classes)))
    votes[:, _positions(np.asarray(member.classes_), classes)] = probabilities
    return votes


def _positions(labels: np.ndarray, classes: np.ndarray) -> Any:
    """pandas takes longer to find a few labels than a tree takes to answer a row."""
    if len(labels) <= FEW_LABELS and labels.dtype == classes.dtype:
        with suppress(ValueError):
            return np.array([*map(classes.tolist().index, labels.tolist())], np.intp)
    return label_positions(labels, classes)


def votes_by_member(
    members: Sequence[Any], X: Any, classes: np.ndarray, *, soft: bool
) -> Iterator[np.ndarray]:
    """Yield each member's votes in turn, encoding `X` once for all that share it."""
    encoded: dict[int, Any] = {}
    for member in members:
        model, encoder = without_encoder(member)
        if encoder is None:
            yield member_votes(member, X, classes, soft=soft)
            continue
        if id(encoder) not in encoded:
            encoded[id(encoder)] = encoder.transform(X)
        # Changing the settings would take longer than such a tree, which heeds none.
        is_plain_tree = isinstance(getattr(model, "estimator", None), PlainForest)
        with nullcontext() if is_plain_tree else built_in_settings():
            votes = member_votes(model, encoded[id(encoder)], classes, soft=soft)
        yield votes


@contextmanager
def built_in_settings() -> Iterator[None]:
    """Run on one thread and on arrays, hiding warnings that a user cannot act on.

    The encoder has checked the values and the parameters are ours, so the members,
    and each tree in them, need not check again.
    """
    settings = config_context(
        transform_output="default", assume_finite=True, skip_parameter_validation=True
    )
    with one_thread(), hide_warnings(), settings:
        yield
