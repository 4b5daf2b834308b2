"""From scikit-learn's fitted objects to plain ones. Nothing else reads their insides.

A function here takes the object's attributes, whether it is alive or was read from
an older file without being built. It returns None for what it cannot express.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ensemble.pool.plain import models, trees
from ensemble.pool.plain.base import Plain, dense

Fields = dict[str, Any] | None


def _joined(tables: Sequence[dict[str, np.ndarray]]) -> dict[str, Any]:
    """The fields of `Trees`, from each tree's columns by node."""
    sizes = [len(table["is_leaf"]) for table in tables]
    roots = np.cumsum([0, *sizes[:-1]])
    nodes = {name: np.concatenate([t[name] for t in tables]) for name in tables[0]}
    children = np.column_stack([nodes["left"], nodes["right"]]).astype(np.int64)
    children += roots.repeat(sizes)[:, None]
    is_leaf = nodes["is_leaf"].astype(bool)
    children[is_leaf] = np.flatnonzero(is_leaf)[:, None]
    return {
        "roots": roots,
        "children": children,
        "feature": np.where(is_leaf, 0, nodes["feature"]).astype(np.int64),
        "threshold": nodes["threshold"],
        "gaps_go_right": nodes["gaps_go_left"] == 0,
        "values": np.where(is_leaf[:, None], nodes["values"], 0.0),
    }


def _forest(model: Any) -> Fields:
    tables = []
    for tree in getattr(model, "estimators_", [model]):
        if getattr(tree, "is_categorical_", None) is not None:
            return None
        state = tree.tree_.__getstate__()
        nodes = state["nodes"]
        tables.append(
            {
                "is_leaf": nodes["left_child"] == -1,
                "left": nodes["left_child"],
                "right": nodes["right_child"],
                "feature": nodes["feature"],
                "threshold": nodes["threshold"],
                "gaps_go_left": nodes["missing_go_to_left"],
                "values": state["values"].reshape(len(nodes), -1),
            }
        )
    return _joined(tables)


def _boosting(model: Any) -> Fields:
    if model.is_categorical_ is not None:
        return None
    tables = [
        {
            "is_leaf": nodes["is_leaf"],
            "left": nodes["left"],
            "right": nodes["right"],
            "feature": nodes["feature_idx"],
            "threshold": nodes["num_threshold"],
            "gaps_go_left": nodes["missing_go_to_left"],
            "values": nodes["value"][:, None],
        }
        for nodes in (tree.nodes for round_ in model._predictors for tree in round_)
    ]
    return _joined(tables) | {"baseline": model._baseline_prediction.ravel()}


def _linear(model: Any) -> Fields:
    # Before scikit-learn 1.8 a logistic regression had other links too.
    link = getattr(model, "multi_class", "auto")
    if len(model.classes_) == 2:
        is_usual = link != "multinomial"
    else:
        is_usual = link != "ovr" and getattr(model, "solver", "") != "liblinear"
    fields = {"weights": [dense(model.coef_).T], "biases": [model.intercept_]}
    return fields if is_usual else None


def _network(model: Any) -> Fields:
    layers = {"weights": model.coefs_, "biases": model.intercepts_}
    return layers | {"activation": model.activation}


def _bayes(model: Any) -> Fields:
    spread = {"means": model.theta_, "variances": model.var_}
    return spread | {"priors": model.class_prior_}


def _neighbours(model: Any) -> Fields:
    is_named = isinstance(model.metric, str) and not callable(model.weights)
    return {"rows": model._fit_X, "positions": model._y} if is_named else None


def _constant(model: Any) -> Fields:
    return {"shares": model.class_prior_} if model.strategy == "prior" else None


def _bag(model: Any) -> Fields:
    members, columns = model.estimators_, model.estimators_features_
    if any(converted(member) is None for member in members):
        return None
    return {"estimators_": members, "estimators_features_": columns}


def _machine(model: Any) -> Fields:
    if model.kernel not in models.KERNELS:
        return None
    shape = {"gamma": model._gamma, "degree": model.degree, "coef0": model.coef0}
    return {
        "kernel": {"metric": model.kernel, **shape},
        "vectors": model.support_vectors_,
        "counts": model._n_support,
        "coefficients": dense(model.dual_coef_),
        "intercepts": model.intercept_,
    }


def _one_hot(model: Any) -> Fields:
    # The rarest words of a column share its last place.
    shared = model._default_to_infrequent_mappings
    places = [
        dict(zip(words, range(len(words)) if at is None else at.tolist(), strict=True))
        for words, at in zip(model.categories_, shared, strict=True)
    ]
    return {"places": places}


Conversion = tuple[type[Plain], Callable[[Any], Fields]]

CONVERSIONS: dict[str, Conversion] = {
    "BaggingClassifier": (models.PlainBag, _bag),
    "DecisionTreeClassifier": (trees.PlainForest, _forest),
    "DummyClassifier": (models.PlainConstant, _constant),
    "ExtraTreeClassifier": (trees.PlainForest, _forest),
    "ExtraTreesClassifier": (trees.PlainForest, _forest),
    "ExtraTreesRegressor": (trees.PlainRegressionForest, _forest),
    "GaussianNB": (models.PlainBayes, _bayes),
    "HistGradientBoostingClassifier": (trees.PlainBoosting, _boosting),
    "KNeighborsClassifier": (models.PlainNeighbours, _neighbours),
    "LinearDiscriminantAnalysis": (models.PlainLayers, _linear),
    "LogisticRegression": (models.PlainLayers, _linear),
    "MLPClassifier": (models.PlainLayers, _network),
    "RandomForestClassifier": (trees.PlainForest, _forest),
}
# These do only what this package asks of them, so they are known by where it has them.
OWN_PARTS: dict[str, Conversion] = {
    "machine_": (models.PlainMachine, _machine),
    "one_hot_": (models.PlainOneHot, _one_hot),
    "sparse_scaler_": (models.PlainScaler, lambda model: {"scale": model.scale_}),
}


def converted(model: Any, place: str = "") -> tuple[type[Plain], dict[str, Any]] | None:
    """The plain class for a fitted object and its fields, if there is one.

    `place` is the attribute that holds it in one of our own objects.
    """
    kind = type(model)
    conversion = OWN_PARTS.get(place) or CONVERSIONS.get(kind.__name__)
    if conversion is None or not kind.__module__.startswith("sklearn."):
        return None
    stand_in, read = conversion
    try:
        if (fields := read(model)) is None:
            return None
        fields["n_features_in_"] = model.n_features_in_
    except (AttributeError, KeyError, ValueError):  # not fitted, or laid out anew
        return None
    if hasattr(model, "classes_"):
        fields["classes_"] = model.classes_
    names = getattr(model, "feature_names_in_", ())
    return stand_in, fields | {"feature_names_in_": names}
