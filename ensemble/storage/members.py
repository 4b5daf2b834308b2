"""Store fitted classifiers with skops, which runs none of a file's code."""

from __future__ import annotations

import zipfile
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from sklearn import model_selection

from irt_models.io.binary import unless_damaged
from irt_models.io.table import listing, option

# Files name these by module and class. The first three are the paths of 8aa6831.
_OWN_TYPES = (
    "ensemble.encoding.TableEncoder",
    "ensemble.members.BaggedMember",
    "ensemble.mixed.KernelMachine",
    "ensemble.pool.encoding.TableEncoder",
    "ensemble.pool.members.BaggedMember",
    "ensemble.pool.mixed.KernelMachine",
)
# skops distrusts trees because their indices are followed without bounds checks.
_TREE = "sklearn.tree._tree.Tree"
_BOOSTED_TREE = "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor"
_SPLITTERS = [
    f"sklearn.model_selection._split.{name}"
    for name in model_selection.__all__
    if name.endswith(("Fold", "Split", "Out"))
]
_KNOWN_TYPES = frozenset({*_OWN_TYPES, _TREE, _BOOSTED_TREE, *_SPLITTERS})
# These check the width of X once, on behalf of all their trees.
_TREE_KEEPERS = ("sklearn.ensemble._forest", "sklearn.ensemble._gb")


def dump_objects(objects: dict[str, Any], file: Path) -> None:
    """Write objects to one skops file, in which shared parts stay shared."""
    import skops.io
    from skops.io.exceptions import UnsupportedTypeException

    try:
        skops.io.dump(objects, file, compression=zipfile.ZIP_DEFLATED, compresslevel=1)
        # A lambda or a local class is written by a name that nothing can import.
        unnamed = [t for t in skops.io.get_untrusted_types(file=file) if "<" in t]
        if unnamed:
            raise TypeError(f"{listing(unnamed)} cannot be imported")
    except (TypeError, UnsupportedTypeException) as error:
        raise ValueError(
            f"A member or setting cannot be stored in skops format ({error}); replace "
            "it, or save the estimator with joblib."
        ) from error


def load_objects(file: Path, trust: bool | Collection[str]) -> dict[str, Any]:
    """Read what `dump_objects` wrote, if it holds no type that the user distrusts."""
    import skops.io

    with unless_damaged(file, "skops"):
        unusual = skops.io.get_untrusted_types(file=file)
    allowed = {trust} if isinstance(trust, str) else trust
    if allowed is not True and (
        unknown := set(unusual) - _KNOWN_TYPES - set(allowed or ())
    ):
        raise ValueError(
            f"{file}: loading would run the code of {listing(sorted(unknown))}. If you "
            f"trust whoever made the folder, use {option('trust', True)}."
        )
    try:
        objects = skops.io.load(file, trusted=unusual)
        for tree, n_features in _trees(objects, 0, set()):
            _check_tree(tree, n_features)
    except Exception as error:  # anything that a class's own restoring code raises
        raise ValueError(
            f"{file}: the members cannot be restored ({type(error).__name__}: {error})."
        ) from error
    return objects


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
    if _type_name(value) in (_TREE, _BOOSTED_TREE):
        yield value, width
    elif isinstance(value, dict):
        parts = value.values()
    elif isinstance(value, list | tuple | set):
        parts = value
    elif isinstance(value, np.ndarray):
        parts = value.ravel() if value.dtype == object else ()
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
