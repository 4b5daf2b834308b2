"""An estimator or a `Weighing` as the entries of ``ensemble.json``, and back."""

import re
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd

from ensemble.irt_classifier import IRTEnsembleClassifier
from ensemble.margin_classifier import MarginPrunedClassifier
from ensemble.pruning.selection import Selection
from ensemble.storage.json_values import decode, encode
from ensemble.weighting.methods import WEIGHT_METHODS
from ensemble.weighting.weighing import Weighing
from irt_models.interface import Panel

Ensemble = IRTEnsembleClassifier | MarginPrunedClassifier
ESTIMATORS = {c.__name__: c for c in (IRTEnsembleClassifier, MarginPrunedClassifier)}

MEMBERS_KEY = "estimators_"
_FITTED = re.compile(r"[a-z]\w*_")
# The fields of a weighing under "fitted"; an estimator's have a trailing underscore.
_LEARNED = (
    "temperature",
    "distinguishable",
    "item_model",
    "weight_method",
    "calibration",
    "class_factors",
    "member_scores",
)


def describe(saved: Ensemble | Weighing) -> tuple[dict[str, Any], dict[str, Any]]:
    """The entries of the manifest, and the settings that JSON cannot hold."""
    if isinstance(saved, Weighing):
        return _describe_weights(saved) | {
            "members": encode(saved.weights.index.tolist()),
            "columns": dict.fromkeys(map(str, saved._voters), "text"),
            "selection": saved.selection and encode(asdict(saved.selection)),
            "fitted": encode({k: getattr(saved, k) for k in (*_LEARNED, "voting")}),
            **_optional_parts(saved),
        }, {}

    objects: dict[str, Any] = {}

    def encoded(values: Mapping[str, Any]) -> dict[str, Any]:
        entries = {}
        for name, value in values.items():
            try:
                entries[name] = encode(value)
            except TypeError:
                objects[name], entries[name] = value, {"$object": repr(value)[:500]}
        return entries

    fitted = {k: v for k, v in vars(saved).items() if _FITTED.fullmatch(k)}
    del fitted[MEMBERS_KEY]
    if isinstance(saved, IRTEnsembleClassifier):
        fitted |= {f"{name}_": getattr(saved._weighing, name) for name in _LEARNED}
    return _describe_weights(saved._weighing) | {
        "columns": _columns(saved),
        "settings": encoded(saved.get_params(deep=False)),
        "fitted": encoded(fitted),
    }, objects


def restore(manifest: dict[str, Any], objects: dict[str, Any], result: Any) -> Any:
    """Undo `describe`; `result` reads the fit, if there is one."""

    stored = stored_objects(manifest)

    def decoded(key: str) -> dict[str, Any]:
        return {
            name: objects[name] if name in stored else decode(value)
            for name, value in manifest[key].items()
        }

    fitted = decoded("fitted")
    if manifest["estimator"] == Weighing.__name__:
        names, selection = decode(manifest["members"]), manifest["selection"]
        selection = selection and Selection(**decode(selection))
        if "accuracy" in manifest:
            fitted["accuracy"] = pd.DataFrame(decode(manifest["accuracy"]), names)
        if "panel" in manifest:
            fitted["_panel"] = Panel(**decode(manifest["panel"]))
        if "labelled" in manifest:
            inner = manifest["labelled"] | {"estimator": Weighing.__name__}
            fitted["_labelled"] = restore(inner, {}, None)
        return _weighing(manifest, names, result=result, selection=selection, **fitted)

    estimator = ESTIMATORS[manifest["estimator"]](**decoded("settings"))
    learned = {k: fitted.pop(f"{k}_") for k in _LEARNED if f"{k}_" in fitted}
    for name, value in fitted.items():
        if not _FITTED.fullmatch(name):
            raise ValueError(f"{name!r} is no fitted attribute")
        setattr(estimator, name, value)
    estimator.estimators_ = objects[MEMBERS_KEY]
    if "_versions_" in objects:
        estimator._versions_ = objects["_versions_"]
    estimator._weighing = _weighing(
        manifest, list(manifest["weights"]), result=result, **learned
    )
    return estimator


def stored_objects(manifest: dict[str, Any]) -> dict[str, str]:
    """The repr of each setting or attribute that is stored beside the members."""
    entries = manifest.get("settings", {}) | manifest["fitted"]
    tagged = {name: entry for name, entry in entries.items() if isinstance(entry, dict)}
    return {name: e["$object"] for name, e in tagged.items() if "$object" in e}


def _optional_parts(weighing: Weighing) -> dict[str, Any]:
    parts = {}
    if weighing.accuracy is not None:
        parts["accuracy"] = encode(weighing.accuracy.to_dict("list"))
    if weighing._panel is not None:
        parts["panel"] = encode(asdict(weighing._panel))
    if weighing._labelled is not None:
        parts["labelled"] = describe(weighing._labelled)[0]
    return parts


def _describe_weights(weighing: Weighing) -> dict[str, Any]:
    weights = {str(name): weight for name, weight in weighing.weights.items()}
    if (classes := weighing.classes) is None:
        return {"classes": None, "weights": weights}
    plain = classes.astype(str) if classes.dtype.kind in "mMS" else classes
    return {
        "classes": encode(plain.tolist()),
        "classes_dtype": str(classes.dtype),
        "weights": weights,
    }


def _weighing(manifest: dict[str, Any], names: list[Any], **fields: Any) -> Weighing:
    weights = np.array([manifest["weights"][str(name)] for name in names], dtype=float)
    if not ((weights >= 0).all() and 0 < weights.sum() < np.inf):
        raise ValueError("the weights are not shares of a vote")
    if (classes := manifest["classes"]) is not None:
        classes = np.array(classes, dtype=manifest["classes_dtype"])
    weighing = Weighing(pd.Series(weights, names, name="weight"), classes, **fields)
    if weighing.weight_method not in WEIGHT_METHODS:
        raise ValueError(f"{weighing.weight_method!r} is no weight method")
    return weighing


def _columns(estimator: Ensemble) -> dict[str, str | None] | None:
    """The names of the features, with "text" where they held text."""
    names = getattr(
        estimator, "feature_names_in_", getattr(estimator, "column_labels_", None)
    )
    if names is None:
        return None
    kinds = [column["kind"] for column in estimator.schema_ or ()]
    texts = [j for j, kind in enumerate(kinds) if kind in ("text", "durations")]
    return dict.fromkeys(names) | {names[j]: "text" for j in texts}
