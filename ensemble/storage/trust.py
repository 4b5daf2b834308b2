"""The types that load unasked beyond skops's own, and the checks that they need."""

import re
from collections.abc import Collection, Iterator
from functools import partial
from typing import Any

import numpy as np

# skops distrusts trees because their indices are followed without bounds checks.
_TREE = "sklearn.tree._tree.Tree"
_BOOSTED_TREE = "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor"
_SEARCH_TREES = (
    "sklearn.neighbors._kd_tree.KDTree",
    "sklearn.neighbors._ball_tree.BallTree",
)
# These check the width of X once, on behalf of all their trees.
_TREE_KEEPERS = ("sklearn.ensemble._forest", "sklearn.ensemble._gb")

# For each module, a pattern of the names in it. A module's name alone would not do:
# a file can ask for anything that the module imports.
_KNOWN = {
    "ensemble.data.encoding": "TableEncoder",
    "ensemble.data.text": "TextFeatures",
    "ensemble.pool.members": "BaggedMember|Renumbered",
    "ensemble.pool.mixed": "KernelMachine",
    "ensemble.pool.pairwise": "pick_columns",
    "ensemble.pool.sized": "Boosting|Neighbours|Network",
    "irt_models.io.frames": "in_library",
    # The parts of scikit-learn's classifiers, and of the usual pipelines.
    "sklearn.calibration": (
        "_CalibratedClassifier|_SigmoidCalibration|_TemperatureScaling"
    ),
    "sklearn.compose._column_transformer": "make_column_selector|_RemainderColsList",
    "sklearn.feature_selection._mutual_info": "mutual_info_classif",
    "sklearn.feature_selection._univariate_selection": "f_classif|chi2",
    "sklearn.frozen._frozen": "FrozenEstimator",
    "sklearn.gaussian_process._gpc": "_BinaryGaussianProcessClassifierLaplace",
    "sklearn.gaussian_process.kernels": (
        "(Compound|Constant|Pairwise|White)Kernel|Sum|Product|Exponentiation|RBF|"
        "Matern|RationalQuadratic|ExpSineSquared|DotProduct"
    ),
    "sklearn.metrics._classification": r"[a-z]\w*_(score|loss)|matthews_corrcoef",
    "sklearn.metrics._dist_metrics": r"(?!PyFunc)[A-Z][A-Za-z]+Distance(32|64)",
    "sklearn.metrics._ranking": r"[a-z]\w*_score",
    "sklearn.metrics._scorer": "_(Curve|Passthrough|Multimetric)?Scorer",
    "sklearn.model_selection._split": "[A-Z][A-Za-z]*(Fold|Split|Out)",
    "sklearn.multiclass": "_ConstantPredictor",
    "sklearn.neural_network._stochastic_optimizers": "(Adam|SGD)Optimizer",
    "sklearn.utils._bunch": "Bunch",
    "sklearn.utils._metadata_requests": "(Method)?MetadataRequest",
    # Gradient boosting keeps partial(check_array) for its categorical columns. What a
    # partial calls has to be trusted in its own right.
    "sklearn.utils.validation": "check_array",
    "functools": "partial",
    "numpy": "dtype",
}


def is_known(type_name: str) -> bool:
    """Whether a class or function, given by its full name, loads without `trust`."""
    module, _, name = type_name.rpartition(".")
    if type_name in (_TREE, _BOOSTED_TREE, *_SEARCH_TREES):
        return True
    return module in _KNOWN and bool(re.fullmatch(_KNOWN[module], name))


def check_indices(objects: Any) -> None:
    """Raise if a tree anywhere in `objects` points outside itself."""
    for tree, n_features in _trees(objects, 0, set()):
        check = _check_search_tree if _type_name(tree) in _SEARCH_TREES else _check_tree
        check(tree, n_features)


def _type_name(value: Any) -> str:
    return f"{type(value).__module__}.{type(value).__name__}"


def _trees(
    value: Any, width: int, seen: set[tuple[int, int]], is_fixed: bool = False
) -> Iterator[tuple[Any, int]]:
    """Yield every tree in an object, with the number of features that it is given."""
    if (id(value), width) in seen:
        return
    seen.add((id(value), width))
    parts: Collection[Any] = ()
    if _type_name(value) in (_TREE, _BOOSTED_TREE, *_SEARCH_TREES):
        yield value, width
    elif isinstance(value, dict):
        parts = value.values()
    elif isinstance(value, list | tuple | set):
        parts = value
    elif isinstance(value, np.ndarray):
        parts = value.ravel() if value.dtype == object else ()
    elif isinstance(value, partial):
        parts = [value.args, value.keywords]
    elif not hasattr(value, "get_params") and is_known(_type_name(value)):
        parts = getattr(value, "__dict__", {}).values()
    elif hasattr(value, "get_params") and not isinstance(value, type):
        parts = vars(value).values()
        own = vars(value).get("n_features_in_", 0)
        width = min(width, own) if is_fixed else own
        is_fixed = type(value).__module__ in _TREE_KEEPERS
    for part in parts:
        yield from _trees(part, width, seen, is_fixed)


def _check_tree(tree: Any, n_features: int) -> None:
    """Make sure that every path stays within the nodes and the features, and ends."""
    if _type_name(tree) == _TREE:
        if not 0 < tree.node_count <= tree.capacity:
            raise ValueError("a tree has the wrong number of nodes")
        left, right, feature = tree.children_left, tree.children_right, tree.feature
        splits = left != -1
    else:
        left, right, feature = (tree.nodes[f] for f in ("left", "right", "feature_idx"))
        splits = tree.nodes["is_leaf"] == 0
    own = np.flatnonzero(splits)
    children = np.stack([left[splits], right[splits]])
    if not len(left) or not ((children > own) & (children < len(left))).all():
        raise ValueError("a tree points to a node that it does not have")
    if not ((feature[splits] >= 0) & (feature[splits] < n_features)).all():
        raise ValueError("a tree points to a feature that it does not have")


def _check_search_tree(tree: Any, n_features: int) -> None:
    """Make sure that a search for neighbours stays within the nodes and the rows."""
    rows, order, nodes, bounds = tree.get_arrays()
    start, end = nodes["idx_start"], nodes["idx_end"]
    splits = np.flatnonzero(nodes["is_leaf"] == 0)
    planes = 2 if _type_name(tree).endswith("KDTree") else 1
    if not (
        len(nodes)
        and np.array_equal(np.sort(order), np.arange(len(rows)))
        and ((start >= 0) & (start <= end) & (end <= len(rows))).all()
        and (2 * splits + 2 < len(nodes)).all()
        and bounds.shape == (planes, len(nodes), rows.shape[1])
    ):
        raise ValueError("a tree points to a row or node that it does not have")
