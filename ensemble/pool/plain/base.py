"""What the plain models share: the check of their rows, and the estimator's ways."""

from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np
from scipy import sparse, special
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.utils import Tags, check_array, get_tags

from irt_models.io import listing

# A model reads the rows in blocks of about this many values.
BLOCK_VALUES = 1_000_000


@dataclass(eq=False, repr=False, kw_only=True)
class Plain(BaseEstimator):
    """Stands for a fitted estimator, whose settings are those of `unfitted`."""

    unfitted: Any
    n_features_in_: int
    feature_names_in_: Any = ()

    def fit(self, X: Any, y: Any = None, **params: Any) -> NoReturn:
        """Refuse, since only the numbers that predict were saved."""
        raise ValueError(f"{self!r} cannot be trained; train sklearn.clone of it.")

    def __sklearn_clone__(self) -> Any:
        return clone(self.unfitted)

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        if isinstance(self.unfitted, BaseEstimator):
            tags.input_tags = get_tags(self.unfitted).input_tags
        return tags

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return what it stands for, which is shown in place of its arrays."""
        return {"unfitted": self.unfitted}

    def _rows(self, X: Any, dtype: Any = "numeric", finite: Any = True) -> Any:
        """`X` as an array or in CSR form, if the estimator would have taken it."""
        names = list(self.feature_names_in_)
        if names and list(getattr(X, "columns", names)) != names:
            raise ValueError(f"X must have the columns {listing(names)}, in order.")
        # scikit-learn's check takes longer than a row's prediction.
        rows = X
        if is_floats := type(X) is np.ndarray and X.ndim == 2 and X.dtype.kind == "f":
            with np.errstate(over="ignore"):
                rows = X.astype(dtype, "C", copy=False) if type(dtype) is type else X
        if not (is_floats and len(X) and np.isfinite(rows).all()):
            rows = check_array(X, "csr", dtype=dtype, ensure_all_finite=finite)
        if rows.shape[1] != self.n_features_in_:
            raise ValueError(
                f"X has {rows.shape[1]} features, but {self!r} expects "
                f"{self.n_features_in_}."
            )
        return rows


@dataclass(eq=False, repr=False, kw_only=True)
class PlainClassifier(ClassifierMixin, Plain):
    """A plain model that gives the probabilities of `classes_`."""

    classes_: np.ndarray

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return class probabilities, shaped (sample, class)."""
        raise NotImplementedError

    def predict(self, X: Any) -> np.ndarray:
        """Return the most probable class of each row."""
        return self.classes_[self.predict_proba(X).argmax(axis=1)]


def from_logits(logits: np.ndarray) -> np.ndarray:
    """Probabilities from a logit for each class, or from the second class's alone."""
    if logits.shape[1] > 1:
        return special.softmax(logits, axis=1)
    second = special.expit(logits)
    return np.hstack([1 - second, second])


def dense(X: Any) -> np.ndarray:
    """An array from an array or a sparse matrix."""
    return X.toarray() if sparse.issparse(X) else X
