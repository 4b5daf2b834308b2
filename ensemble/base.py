"""What the two estimators share: training the pool, and voting with it."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn import get_config
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.frozen import FrozenEstimator
from sklearn.utils import Tags, get_tags
from sklearn.utils.metadata_routing import (
    MetadataRouter,
    MethodMapping,
    process_routing,
)
from sklearn.utils.validation import check_is_fitted, validate_data

from ensemble.data.labelled import Labelled, as_features, beside_rows, read_labelled
from ensemble.data.schema import conform
from ensemble.pool.grading import GradedPool, grade_pool
from ensemble.pool.members import is_built_in, votes_by_member
from ensemble.pool.pairwise import is_pairwise
from ensemble.pool.pools import named_members
from ensemble.pool.training import Progress
from ensemble.unloaded import Unloaded, other_versions, require_loaded
from ensemble.weighting.weighing import Weighing
from irt_models.exceptions import check_choice
from irt_models.io import listing


def learned(field: str, view: Callable[[Any], Any] = lambda value: value) -> Any:
    """A fitted attribute that shows a field of the estimator's `Weighing`."""

    def read(estimator: "PoolClassifier") -> Any:
        check_is_fitted(estimator)
        return view(getattr(estimator._weighing, field))

    return property(read, doc="Set by `fit`; see the attributes of the class.")


class PoolClassifier(ClassifierMixin, BaseEstimator):
    """A weighted vote of `estimators_`; subclasses decide who votes and how much."""

    pool: Any
    n_estimators: int | None
    responses: str
    cv: Any
    voting: str
    on_member_error: str
    n_jobs: int | None
    _weighing: Weighing
    # By member, the versions of the libraries that saved it, if not those here.
    _versions_: dict[str, dict[str, str]]

    classes_ = learned("classes")
    weights_ = learned("weights", lambda weights: weights.to_numpy())
    member_names_ = learned("weights", lambda weights: weights.index.tolist())

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return each class's share of the weighted vote, after any calibration.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (sample, feature)
            The same columns as in training, in the same order.

        Returns
        -------
        ndarray of shape (sample, class)
            Columns in the order of `classes_`.
        """
        X = self._checked(X)
        return self._count(self._votes(X), X)

    def predict(self, X: Any) -> np.ndarray:
        """Return the class with the largest `predict_proba`, the first if tied.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (sample, feature)
            The same columns as in training, in the same order.

        Returns
        -------
        ndarray of shape (sample,)
            Labels, as they were given to `fit`.
        """
        winners = self.predict_proba(X).argmax(axis=1)
        return self.classes_[winners]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy on `X`. Labelled arguments are matched by index.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (sample, feature)
        y : array-like of shape (sample,)
        sample_weight : array-like of shape (sample,), optional

        Returns
        -------
        float
        """
        return super().score(X, *beside_rows(X, y, sample_weight=sample_weight))

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the parameters; a named member is ``pool__<name>``."""
        params = super().get_params(deep)
        for name, member in self._named_members().items() if deep else ():
            params[f"pool__{name}"] = member
            for key, value in member.get_params().items():
                params[f"pool__{name}__{key}"] = value
        return params

    def set_params(self, **params: Any) -> Self:
        """Set parameters; ``pool__<name>`` replaces a named member."""
        if "pool" in params:
            self.pool = params.pop("pool")
        if isinstance(self.pool, list | tuple):
            # A member is replaced before its own parameters are set.
            for key in sorted(key for key in params if key.startswith("pool__")):
                name, _, parameter = key.removeprefix("pool__").partition("__")
                check_choice("named member", name, members := self._named_members())
                value = params.pop(key)
                if parameter:
                    members[name].set_params(**{parameter: value})
                else:
                    self.pool = type(self.pool)(
                        (entry[0], value) if _name(entry) == name else entry
                        for entry in self.pool
                    )
        return super().set_params(**params)

    def get_metadata_routing(self) -> MetadataRouter:
        """Return what this estimator and the members of a list ask of `fit`."""
        router = MetadataRouter(owner=self).add_self_request(self)
        fit_to_fit = MethodMapping().add(caller="fit", callee="fit")
        members = {f"pool__{name}": m for name, m in self._routed_members().items()}
        return router.add(method_mapping=fit_to_fit, **members)

    def _routed_members(self) -> dict[str, Any]:
        """The user's members that will be trained; ours take the weights unasked."""
        is_listed = isinstance(self.pool, list | tuple)
        return {
            name: member
            for name, member in (named_members(self.pool) if is_listed else {}).items()
            if not (is_built_in(member) or isinstance(member, FrozenEstimator))
        }

    def _named_members(self) -> dict[str, Any]:
        entries = self.pool if isinstance(self.pool, list | tuple) else []
        return {name: e[1] for e in entries if (name := _name(e)) is not None}

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_weighing")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        entries = self.pool if isinstance(self.pool, list | tuple) else [self.pool]
        members = [e[-1] if isinstance(e, list | tuple) else e for e in entries]
        accepted = [
            get_tags(member).input_tags
            for member in members
            if hasattr(member, "__sklearn_tags__")
        ]
        for kind in ("sparse", "allow_nan", "string"):
            setattr(tags.input_tags, kind, all(getattr(a, kind) for a in accepted))
        is_listed = isinstance(self.pool, list | tuple)
        tags.input_tags.pairwise = is_listed and any(map(is_pairwise, members))
        return tags

    def _count(self, votes: Iterable[np.ndarray], X: Any) -> np.ndarray:
        """The probabilities that the votes amount to, shaped (sample, class)."""
        return self._weighing._count(votes, X)

    def _votes(self, X: Any) -> Iterator[np.ndarray]:
        soft = self.voting == "soft"
        votes = votes_by_member(self.estimators_, X, self.classes_, soft=soft)
        for name, member in zip(self.member_names_, self.estimators_, strict=True):
            try:
                cast = next(votes)
            except Exception as error:
                versions = vars(self).get("_versions_", {}).get(name)
                if versions and not isinstance(member, Unloaded):
                    raise ValueError(
                        f"The member {name!r} cannot predict ({type(error).__name__}: "
                        f"{error}). {other_versions(versions)}"
                    ) from error
                error.add_note(f"The member {name!r} was predicting.")
                raise
            yield cast

    def _start_fit(self, X: Any, y: Any, **metadata: Any) -> Labelled:
        """Forget any earlier fit, check the arguments, and note the columns."""
        require_loaded(self.get_params(deep=False))
        for name in [name for name in vars(self) if name.endswith(("_", "_weighing"))]:
            delattr(self, name)
        routed = metadata.keys() - {"groups", "sample_weight"}
        if routed and not get_config()["enable_metadata_routing"]:
            raise TypeError(
                f"fit got {listing(sorted(routed))}, which reach a member or scorer "
                "only by metadata routing; call sklearn.set_config("
                "enable_metadata_routing=True), and its set_fit_request or "
                "set_score_request."
            )
        data = read_labelled(X, y, self.pool, self.cv, **metadata)
        X = data.X
        if X.ndim > 1:
            validate_data(self, X, skip_check_array=True, y="no_validation")
        # scikit-learn keeps and checks the names of columns only if they are strings.
        if isinstance(X, pd.DataFrame) and not hasattr(self, "feature_names_in_"):
            self.column_labels_ = [str(label) for label in X.columns]
        self.schema_ = data.schema
        return data

    def _checked(self, X: Any) -> Any:
        check_is_fitted(self)
        X = as_features(X, self.pool)
        if hasattr(self, "n_features_in_"):
            if X.ndim == 1:
                raise ValueError(
                    f"X is one-dimensional, with shape {X.shape}. Reshape your data to "
                    f"(sample, {self.n_features_in_})."
                )
            validate_data(self, X, skip_check_array=True, reset=False)
        trained = getattr(
            self, "column_labels_", getattr(self, "feature_names_in_", None)
        )
        if isinstance(X, pd.DataFrame) and trained is not None:
            given = [str(label) for label in X.columns]
            # Columns 0, 1, ... in order are what an array becomes: they name nothing.
            unnamed = hasattr(self, "feature_names_in_") and X.columns.equals(
                pd.RangeIndex(X.shape[1])
            )
            if given != list(trained) and not unnamed:
                raise ValueError(
                    f"X has the columns {listing(given)} but training had "
                    f"{listing(trained)}; pass the same columns in the same order."
                )
        return conform(X, self.schema_)

    def _grade(
        self,
        data: Labelled,
        rng: np.random.Generator,
        *,
        soft: bool,
        progress: Progress = str,
        size: Any = None,
    ) -> GradedPool:
        """Train and grade the pool, which is later to be pruned to `size`."""
        routed = {}
        if get_config()["enable_metadata_routing"]:
            asked = process_routing(self, "fit", **data.metadata)
            routed = {
                n: dict(asked[f"pool__{n}"]["fit"]) for n in self._routed_members()
            }
        return grade_pool(
            self.pool,
            data,
            soft=soft,
            responses=self.responses,
            n_estimators=self.n_estimators,
            on_member_error=self.on_member_error,
            n_jobs=self.n_jobs,
            rng=rng,
            routed=routed,
            progress=progress,
            fewest=1 if size is None or isinstance(size, str) else size,
        )

    def _keep(self, graded: GradedPool, weighing: Weighing) -> None:
        """Store the members that will vote, and their weighing."""
        kept = np.arange(len(graded.members))
        if (selection := weighing.selection) is not None:
            kept = selection.selected
            self.selected_ = graded.positions[selection.selected]
            self.order_ = graded.positions[selection.order]
            self.pruning_curve_ = selection.curve
        self.estimators_ = [graded.members[i] for i in kept]
        self.responses_ = graded.method
        self.dropped_ = graded.dropped
        weights = weighing.weights.iloc[kept]
        self._weighing = replace(weighing, weights=weights, selection=None)


def _name(entry: Any) -> str | None:
    """The name in a (name, classifier) pair."""
    is_pair = isinstance(entry, list | tuple) and len(entry) == 2
    return str(entry[0]) if is_pair and isinstance(entry[1], BaseEstimator) else None


def refuse_in_bag_pruning(responses: str) -> None:
    """Raise if pruning would judge members on their own training samples."""
    if responses == "train":
        raise ValueError(
            "Pruning on responses='train' would keep the members that memorise best; "
            "pass responses='auto', 'oob', 'cv' or 'holdout'."
        )
