"""A `Weighing` as the JSON of a saved folder. It has no members, so none is stored."""

from dataclasses import asdict, fields
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ensemble.pruning.selection import Selection
from ensemble.storage.json_values import decode, decode_labels, encode, encode_labels
from ensemble.weighting.methods.table import WEIGHT_METHODS
from ensemble.weighting.weighing import Weighing

# The fields that have a place of their own in the folder.
_PLACED = ("weights", "result", "classes", "selection")


def describe_weighing(weighing: Weighing) -> dict[str, Any]:
    """The entries of the manifest."""
    names, selection = weighing.weights.index, weighing.selection
    others = [field.name for field in fields(Weighing) if field.name not in _PLACED]
    return {
        **encode_labels(weighing.classes),
        "members": encode(names.tolist()),
        "weights": dict(zip(map(str, names), weighing.weights.tolist(), strict=True)),
        "columns": dict.fromkeys(map(str, weighing._voters), "text"),
        "selection": selection and encode(asdict(selection)),
        "fitted": encode({name: getattr(weighing, name) for name in others}),
    }


def restore_weighing(manifest: dict[str, Any], result: xr.DataTree) -> Weighing:
    """Undo `describe_weighing`."""
    names = pd.Index(decode(manifest["members"]))
    shares = [manifest["weights"][str(name)] for name in names]
    selection = manifest["selection"]
    weighing = Weighing(
        weights=pd.Series(checked_weights(shares), names, name="weight"),
        result=result,
        classes=decode_labels(manifest),
        selection=selection and Selection(**decode(selection)),
        **decode(manifest["fitted"]),
    )
    if weighing.weight_method not in WEIGHT_METHODS:
        raise ValueError(f"{weighing.weight_method!r} is no weight method")
    return weighing


def checked_weights(values: Any) -> np.ndarray:
    """The weights of a manifest as an array, unless they have been spoilt."""
    weights = np.array(list(values), dtype=float)
    if not ((weights >= 0).all() and 0 < weights.sum() < np.inf):
        raise ValueError("the weights are not shares of a vote")
    return weights
