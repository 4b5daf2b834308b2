"""Settings and fitted values as strict JSON, with tags for what JSON lacks."""

from __future__ import annotations

import json
import math
from dataclasses import asdict
from typing import Any

import numpy as np

from irt_models import Priors, Thresholds


def encode(value: Any) -> Any:
    """Spell a value in JSON's types, or raise `TypeError`."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return {"$float": str(value)}
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, list):
        return [encode(entry) for entry in value]
    if isinstance(value, tuple):
        return {"$tuple": encode(list(value))}
    if isinstance(value, np.ndarray) and value.dtype.kind in "biufUO":
        return {"$array": encode(value.tolist()), "dtype": str(value.dtype)}
    if isinstance(value, Priors):
        return {"$priors": json.loads(value.to_json())}
    if isinstance(value, Thresholds):
        return {"$thresholds": encode(asdict(value))}
    if isinstance(value, dict) and all(_is_plain_key(key) for key in value):
        return {key: encode(entry) for key, entry in value.items()}
    raise TypeError(f"JSON cannot hold a {type(value).__name__}")


def decode(value: Any) -> Any:
    """Undo `encode`."""
    match value:
        case {"$float": text}:
            return float(text)
        case {"$tuple": entries}:
            return tuple(decode(entries))
        case {"$array": entries, "dtype": dtype}:
            return np.array(decode(entries), dtype=dtype)
        case {"$priors": priors}:
            return Priors.from_json(json.dumps(priors))
        case {"$thresholds": thresholds}:
            return Thresholds(**thresholds)
        case {"$skops": description}:  # stands in until the object itself is loaded
            return description
        case dict():
            return {key: decode(entry) for key, entry in value.items()}
        case list():
            return [decode(entry) for entry in value]
    return value


def _is_plain_key(key: Any) -> bool:
    return isinstance(key, str) and not key.startswith("$")
