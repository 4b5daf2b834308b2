"""Turn the `pool` argument into named members, or into a bag that will grow them."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from sklearn.base import is_regressor
from sklearn.ensemble import (
    BaggingClassifier,
    ExtraTreesClassifier,
    RandomForestClassifier,
)
from sklearn.frozen import FrozenEstimator
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.validation import check_is_fitted

from ensemble.data.columns import as_table, is_free_text
from ensemble.data.encoding import MAX_DENSE_COLUMNS, stays_sparse
from ensemble.data.seeds import MAX_SEED
from ensemble.pool.members import BaggedMember, is_built_in, unfitted_copy
from ensemble.pool.mixed import NARROW_ONLY, mixed_pool, word_member
from ensemble.pool.plain.base import Plain
from ensemble.pool.plain.trees import PlainForest
from irt_models.exceptions import check_choice, check_count
from irt_models.io import listing

DEFAULT_TREES = 200

_BAGS = (BaggingClassifier, RandomForestClassifier, ExtraTreesClassifier)


@dataclass(frozen=True)
class Pool:
    """Either `members` by name, or an unfitted `bag` (a bagging or forest estimator).

    An `encoded` bag is trained on the output of a `TableEncoder`.
    """

    members: dict[str, Any] = field(default_factory=dict)
    bag: Any = None
    encoded: bool = False

    @property
    def built_in(self) -> list[str]:
        """The names of the members that come from the mixed pool."""
        return [name for name, member in self.members.items() if is_built_in(member)]

    @property
    def bagged(self) -> bool:
        """Whether the members come from a bag, frozen or not."""
        return self.bag is not None or all(
            isinstance(getattr(member, "estimator", None), BaggedMember)
            for member in self.members.values()
        )

    @property
    def frozen(self) -> bool:
        """Whether every member is already fitted."""
        return self.bag is None and all(
            isinstance(member, FrozenEstimator) for member in self.members.values()
        )


def resolve_pool(
    pool: Any, n_estimators: int | None, X: Any, rng: np.random.Generator
) -> Pool:
    """Check `pool`, and seed those of its members that have no seed of their own."""
    if n_estimators is not None:
        check_count("n_estimators", n_estimators)
    if isinstance(pool, str):
        check_choice("pool", pool, ("mixed", "trees"))
        if pool == "mixed":
            return Pool(_mixed(n_estimators, X, rng))
        trees = BaggingClassifier(
            DecisionTreeClassifier(), n_estimators or DEFAULT_TREES
        )
        return Pool(bag=_seeded(trees, rng), encoded=True)
    if isinstance(pool, _BAGS):
        bag = _seeded(pool, rng)
        return Pool(bag=bag.set_params(n_estimators=n_estimators or bag.n_estimators))

    if isinstance(pool, FrozenEstimator) and _is_bag(pool.estimator):
        members = _frozen_bag(pool.estimator, X)
    elif isinstance(pool, list | tuple) and len(pool) > 0:
        members = {name: _seeded(m, rng) for name, m in named_members(pool).items()}
    else:
        raise ValueError(
            f"pool is {pool!r}; pass 'mixed', 'trees', a bagging or forest classifier, "
            "or a list of classifiers or of (name, classifier) pairs."
        )
    if n_estimators not in (None, len(members)):
        raise ValueError(
            f"n_estimators is {n_estimators} but the pool has {len(members)} members; "
            "leave n_estimators out."
        )
    return Pool(members)


def gives_probabilities(pool: Any) -> bool:
    """Whether any member of an unresolved `pool` has `predict_proba`."""
    if isinstance(pool, list | tuple):
        members = list(named_members(pool).values())
    else:
        bag = pool.estimator if isinstance(pool, FrozenEstimator) else pool
        members = [getattr(bag, "estimator", None)]  # None stands for trees
    return any(m is None or hasattr(m, "predict_proba") for m in members)


def bag_members(bag: Any) -> dict[str, BaggedMember]:
    """Return the members of a fitted bagging or forest classifier, by name."""
    if np.ndim(bag.classes_[0]) > 0:
        raise ValueError("The pool predicts several outputs; train it on one target.")
    columns = getattr(bag, "estimators_features_", [None] * len(bag.estimators_))
    members = bag.estimators_
    is_tree = hasattr(members[0], "tree_") or isinstance(members[0], PlainForest)
    kind = "tree" if is_tree else "member"
    return {
        f"{kind}_{i}": BaggedMember(estimator, columns[i], bag.classes_)
        for i, estimator in enumerate(members)
    }


def _is_bag(model: Any) -> bool:
    """A bag that was saved and loaded is a plain model."""
    return isinstance(model.unfitted if isinstance(model, Plain) else model, _BAGS)


def _mixed(
    n_estimators: int | None, X: Any, rng: np.random.Generator
) -> dict[str, Any]:
    mixed_pool(n_estimators)  # refuses too many
    members, table = dict(mixed_pool()), as_table(X)
    if table is not None and any(is_free_text(column) for _, column in table.items()):
        members["logistic_words"] = word_member()
    wide = stays_sparse(X) or X.shape[1] > MAX_DENSE_COLUMNS
    names = [name for name in members if not (wide and name in NARROW_ONLY)]
    return {name: _seeded(members[name], rng) for name in names[:n_estimators]}


def _frozen_bag(bag: Any, X: Any) -> dict[str, Any]:
    check_is_fitted(bag)
    # The members of a bag know no column names, so nothing later would notice this.
    trained = list(getattr(bag, "feature_names_in_", []))
    given = list(getattr(X, "columns", trained))
    if X.shape[1] != bag.n_features_in_ or (trained and trained != given):
        raise ValueError(
            f"The frozen pool was trained on {bag.n_features_in_} columns "
            f"({listing(trained)}) but X has {X.shape[1]} ({listing(given)}); "
            "pass the same columns in the same order."
        )
    return {name: FrozenEstimator(member) for name, member in bag_members(bag).items()}


def named_members(pool: list[Any] | tuple[Any, ...]) -> dict[str, Any]:
    """Check a list of members, and name those that have no name."""
    pairs = [
        entry if isinstance(entry, tuple | list) and len(entry) == 2 else (None, entry)
        for entry in pool
    ]
    for name, member in pairs:
        # A stack shows that it can predict only once it is fitted.
        predicts = hasattr(member, "predict") or hasattr(type(member), "predict")
        usable = predicts and hasattr(member, "fit")
        if not usable or (hasattr(member, "__sklearn_tags__") and is_regressor(member)):
            raise ValueError(
                f"Pool member {name or member!r} is not a classifier; pass "
                "scikit-learn classifiers, or (name, classifier) pairs."
            )
    kinds = Counter(_kind(member) for name, member in pairs if name is None)
    names = [
        str(name)
        if name is not None
        else _kind(member) + (f"_{i}" if kinds[_kind(member)] > 1 else "")
        for i, (name, member) in enumerate(pairs)
    ]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(
            f"The pool has several members named {listing(repeated)}; give each "
            "a name of its own."
        )
    return {name: member for name, (_, member) in zip(names, pairs, strict=True)}


def _kind(member: Any) -> str:
    if isinstance(member, FrozenEstimator):
        return _kind(member.estimator)
    if hasattr(member, "steps"):
        return _kind(member.steps[-1][1])
    return type(member).__name__.lower()


def _seeded(member: Any, rng: np.random.Generator) -> Any:
    seed = int(rng.integers(MAX_SEED))
    if isinstance(member, FrozenEstimator):
        return member
    member = unfitted_copy(member)
    unset = [
        name
        for name, value in member.get_params().items()
        if name.rpartition("__")[2] == "random_state" and value is None
    ]
    return member.set_params(**dict.fromkeys(unset, seed))
