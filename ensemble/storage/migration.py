"""Bring what an earlier release saved into today's form. Nothing else knows of it."""

import io
import re
import zipfile
from pathlib import Path
from typing import Any

from sklearn.base import BaseEstimator

from ensemble.data.encoding import TableEncoder

# Where the saved classes used to be, and where they are.
_MOVED = {
    b"ensemble.encoding": b"ensemble.data.encoding",
    b"ensemble.members": b"ensemble.pool.members",
    b"ensemble.mixed": b"ensemble.pool.mixed",
    b"ensemble.pool.encoding": b"ensemble.data.encoding",
    b"ensemble.pool.text": b"ensemble.data.text",
}
_MODULE = re.compile(rb'(?<="__module__": ")ensemble\.[\w.]+')


def current_manifest(manifest: dict[str, Any]) -> dict[str, Any]:
    """Add the entries that version 0.1.0 did not write."""
    added: dict[str, Any] = {}
    if manifest["estimator"] != "Weighing":
        added["schema_"] = None
    if manifest["estimator"] == "IRTEnsembleClassifier":
        added["weight_method_"] = manifest["settings"]["weight_method"]
        added |= dict.fromkeys(("calibration_", "class_factors_", "member_scores_"))
    return {"identifiers": [], **manifest, "fitted": added | manifest["fitted"]}


def with_current_paths(file: Path) -> bytes:
    """The content of a skops file, with the modules that have moved renamed."""
    copy = io.BytesIO()
    with zipfile.ZipFile(file) as old, zipfile.ZipFile(copy, "w") as new:
        for name in old.namelist():
            content = old.read(name)
            if name == "schema.json":
                content = _MODULE.sub(lambda m: _MOVED.get(m[0], m[0]), content)
            new.writestr(name, content)
    return copy.getvalue()


def complete_encoders(value: Any) -> None:
    """Give every encoder in a loaded object the attributes that were added since."""
    if isinstance(value, TableEncoder):
        vars(value).setdefault("words", False)
        if "sparse_scaler_" in vars(value):  # it is fitted
            vars(value).setdefault("free_texts_", [])
            vars(value).setdefault("readings_", [])
    elif isinstance(value, BaseEstimator):
        complete_encoders(vars(value))
    elif isinstance(value, dict | list | tuple):
        for part in value.values() if isinstance(value, dict) else value:
            complete_encoders(part)
