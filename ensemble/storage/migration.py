"""Bring a folder of format 1 into today's form. Nothing else knows of that format.

Its members are in one skops file. That is read without building any of its objects,
which another version of scikit-learn may be unable to do, and then taken apart as
live ones are.
"""

import io
import json
import re
import zipfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from ensemble.storage.archive import checked
from ensemble.storage.foreign import SCHEMA, Foreign
from ensemble.storage.json_values import decode
from ensemble.storage.parts import Record, take_apart
from ensemble.weighting.merit import Merit
from ensemble.weighting.per_sample import item_model

OLD_MEMBERS = "members.skops"

# Where the saved classes used to be, and where they are.
_MOVED = {
    "ensemble.encoding": "ensemble.data.encoding",
    "ensemble.members": "ensemble.pool.members",
    "ensemble.mixed": "ensemble.pool.mixed",
    "ensemble.pool.encoding": "ensemble.data.encoding",
    "ensemble.pool.text": "ensemble.data.text",
}
# What an encoder has gained since, and what one that is fitted has.
_ADDED: dict[str, Any] = {"words": False}
_ADDED_IN_FIT: dict[str, Any] = {"free_texts_": [], "readings_": []}
# Every argument was written. These were defaults once, and other versions refuse them.
_DEFAULTS: dict[str, dict[str, Any]] = {
    "BaggingClassifier": {"max_samples": None},
    "ColumnTransformer": {"force_int_remainder_cols": True},
    "LogisticRegression": {
        "dual": False,
        "intercept_scaling": 1,
        "l1_ratio": None,
        "penalty": "l2",
        "solver": "auto",
    },
    "Pipeline": {"transform_input": ("X_val",)},
    "SVC": {"probability": False},
}
_STR = {"__module__": "builtins", "__class__": "str"}
# The types of the keys that JSON has made text of.
_NOT_TEXT = re.compile("u?int|float|bool|NoneType")


def current_manifest(manifest: dict[str, Any]) -> dict[str, Any]:
    """The entries of ``ensemble.json`` as they would be written today."""
    manifest = json.loads(json.dumps(manifest).replace('{"$skops": ', '{"$object": '))
    added: dict[str, Any] = {}
    if manifest["estimator"] != "Weighing":
        added["schema_"] = None
    if manifest["estimator"] == "IRTEnsembleClassifier":
        added["weight_method_"] = manifest["settings"]["weight_method"]
        added |= dict.fromkeys(("calibration_", "class_factors_", "member_scores_"))
    fitted = added | manifest["fitted"]
    if "stack_" in fitted:
        fitted["item_model_"] = fitted.pop("stack_")
    return {"identifiers": [], "target": None, **manifest, "fitted": fitted}


def old_members(
    file: Path, manifest: dict[str, Any], result: Callable[[], Any] | None
) -> dict[str, Any]:
    """What `read_archive` would give, had the folder been saved today."""
    with zipfile.ZipFile(file) as archive:
        schema = json.loads(archive.read(SCHEMA), object_hook=_current_node)
        version = manifest["versions"]["scikit-learn"]
        objects = _read(schema, archive, partial(_alone, schema, archive, version), {})
        saved = take_apart(objects, {})
    if "item_model_" in saved and result is not None:  # per-sample weights
        merit = Merit(result(), decode(manifest["fitted"]["member_scores_"]))
        saved["item_model_"] = item_model(saved["item_model_"], merit)
    return saved


def _current_node(node: dict[str, Any]) -> dict[str, Any]:
    """Mend the schema itself, since a user's own member may hold one of ours."""
    if not isinstance(module := node.get("__module__"), str):
        return node
    node["__module__"] = _MOVED.get(module, module)
    if module.startswith("ensemble.") and node["__class__"] == "TableEncoder":
        state = node["content"]
        fitted = _ADDED_IN_FIT if "sparse_scaler_" in state["content"] else {}
        for name, value in (_ADDED | fitted).items():
            if name not in state["content"]:
                state["content"][name] = _STR | {
                    "__loader__": "JsonNode",
                    "content": json.dumps(value),
                }
                state["key_types"]["content"].append(_STR | {"__loader__": "TypeNode"})
    return node


def _read(
    node: dict[str, Any],
    archive: zipfile.ZipFile,
    alone: Callable[[dict[str, Any]], Foreign],
    seen: dict[Any, Any],
) -> Any:
    """The plain data of a node, with a `Record` for each object."""
    read = partial(_read, archive=archive, alone=alone, seen=seen)
    name = f"{node['__module__']}.{node['__class__']}"
    match node["__loader__"], name:
        case "JsonNode", _:
            return json.loads(node["content"])
        case "ListNode", "builtins.list":
            return [read(entry) for entry in node["content"]]
        case "TupleNode", "builtins.tuple":
            return tuple(read(entry) for entry in node["content"])
        case "DictNode", "builtins.dict":
            kinds = [kind["__class__"] for kind in node["key_types"]["content"]]
            return {
                json.loads(key) if _NOT_TEXT.match(kind) else key: read(entry)
                for kind, (key, entry) in zip(
                    kinds, node["content"].items(), strict=True
                )
            }
        case "NdArrayNode", _ if node["type"] == "numpy":
            return np.load(archive.open(node["file"]), allow_pickle=False)[()]
        case "NdArrayNode", _ if len(read(node["shape"])) == 1:
            return np.fromiter(map(read, node["content"]), object)
        case "SparseMatrixNode", _:
            return checked(sparse.load_npz(io.BytesIO(archive.read(node["file"]))))
    if node["__id__"] not in seen:
        kind = type(node["__class__"], (Record,), {"__module__": node["__module__"]})
        record = seen[node["__id__"]] = kind()
        record.foreign = partial(alone, node)
        has_state = (
            node["__loader__"] in ("ObjectNode", "TreeNode") and "content" in node
        )
        if has_state and isinstance(state := read(node["content"]), dict):
            vars(record).update(_without_defaults(state, node["__class__"]))
    return seen[node["__id__"]]


def _without_defaults(state: dict[str, Any], kind: str) -> dict[str, Any]:
    defaults = _DEFAULTS.get(kind, {})
    return {
        name: value
        for name, value in state.items()
        if not isinstance(value, str | int | tuple | None)
        or value not in ("deprecated", defaults.get(name, "deprecated"))
    }


def _alone(
    schema: dict[str, Any], archive: zipfile.ZipFile, version: str, node: dict[str, Any]
) -> Foreign:
    """A skops file of just this node."""
    text = json.dumps(node | {k: schema[k] for k in ("protocol", "_skops_version")})
    with zipfile.ZipFile(content := io.BytesIO(), "w") as new:
        new.writestr(SCHEMA, text)
        for name in set(re.findall(r'"file": "([^"]+)"', text)):
            new.writestr(name, archive.read(name))
    is_aged = '"__module__": "sklearn.' in text
    return Foreign(content.getvalue(), {"sklearn": version} if is_aged else {})
