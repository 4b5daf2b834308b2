"""Settings and fitted values as strict JSON, with tags for what JSON lacks."""

from __future__ import annotations

import json
import math
from collections.abc import Callable
from dataclasses import asdict
from typing import Any

import numpy as np

from irt_models import Priors, Thresholds

Special = Callable[[Any], Any]
"""Takes over the values that it knows, and returns None for the rest."""


def encode(value: Any, special: Special = lambda value: None) -> Any:
    """Spell a value in JSON's types, or raise `TypeError`."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return {"$float": str(value)}
    if value is None or isinstance(value, str | int | float):
        return value
    if (tagged := special(value)) is not None:
        return tagged
    if isinstance(value, list):
        return [encode(entry, special) for entry in value]
    if isinstance(value, tuple):
        return {"$tuple": encode(list(value), special)}
    if isinstance(value, np.ndarray) and value.dtype.kind in "biufUO":
        return {"$array": encode(value.tolist()), "dtype": str(value.dtype)}
    if isinstance(value, Priors):
        return {"$priors": json.loads(value.to_json())}
    if isinstance(value, Thresholds):
        return {"$thresholds": encode(asdict(value))}
    if isinstance(value, dict):
        if all(isinstance(key, str) and not key.startswith("$") for key in value):
            return {key: encode(entry, special) for key, entry in value.items()}
        return {"$dict": encode([list(pair) for pair in value.items()], special)}
    raise TypeError(f"JSON cannot hold a {type(value).__name__}")


def decode(value: Any, special: Special = lambda value: None) -> Any:
    """Undo `encode`."""
    match value:
        case list():
            return [decode(entry, special) for entry in value]
        case dict() if (found := special(value)) is not None:
            return found
        case {"$float": text}:
            return float(text)
        case {"$tuple": entries}:
            return tuple(decode(entries, special))
        case {"$dict": pairs}:
            return dict(decode(pairs, special))
        case {"$array": entries, "dtype": dtype}:
            return np.array(decode(entries), dtype=dtype)
        case {"$priors": priors}:
            return Priors.from_json(json.dumps(priors))
        case {"$thresholds": thresholds}:
            return Thresholds(**thresholds)
        case dict():
            return {key: decode(entry, special) for key, entry in value.items()}
    return value
