"""Keep a trained ensemble as a folder that is safe to load."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any, NoReturn, cast

import sklearn
from sklearn.exceptions import InconsistentVersionWarning
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from ensemble.irt_classifier import IRTEnsembleClassifier
from ensemble.margin_classifier import MarginPrunedClassifier
from ensemble.pool.encoding import TableEncoder
from ensemble.pool.threads import hide_warnings
from ensemble.storage.json_values import decode, decode_labels, encode, encode_labels
from ensemble.storage.members import dump_objects, load_objects
from ensemble.storage.weighings import (
    checked_weights,
    describe_weighing,
    restore_weighing,
)
from ensemble.weighting.weighing import Weighing
from irt_models.exceptions import warn
from irt_models.io.atomic import PathLike, atomic_folder, check_output_folder
from irt_models.io.binary import unless_damaged
from irt_models.storage import check_format_version, load, save

FORMAT_VERSION = 1

MANIFEST, MEMBERS, POSTERIOR = "ensemble.json", "members.skops", "posterior.nc"
# What the command line puts beside them.
REPORT, SUMMARY, WEIGHTS = "report.html", "summary.json", "weights.csv"
EXAMPLE_ROWS = "demo_rows.csv"

_OWN_FILES = (MANIFEST, MEMBERS, POSTERIOR, REPORT, SUMMARY, WEIGHTS, EXAMPLE_ROWS)
_ESTIMATORS = {c.__name__: c for c in (IRTEnsembleClassifier, MarginPrunedClassifier)}
# Fitted attributes that have a place of their own in the folder.
_PLACED = {"classes_", "weights_", "member_names_", "estimators_", "result_"}

Ensemble = IRTEnsembleClassifier | MarginPrunedClassifier


def save_ensemble(
    estimator: Ensemble | Weighing, path: PathLike, *, force: bool = False
) -> None:
    """Write a fitted ensemble to a folder, which appears whole or not at all.

    The folder holds the settings, classes and weights (``ensemble.json``), the IRT
    fit if there is one (``posterior.nc``), and the members (``members.skops``).

    Parameters
    ----------
    estimator : IRTEnsembleClassifier, MarginPrunedClassifier or Weighing
        A fitted ensemble, or the result of `weigh_predictions`, which has no members.
    path : str or path
        A new or empty folder.
    force : bool
        Replace an ensemble that was saved there. A folder with other files in it is
        never replaced.

    Examples
    --------
    >>> import tempfile
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> model = MarginPrunedClassifier(n_estimators=9, size=3, random_state=0).fit(X, y)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save_ensemble(model, folder)
    ...     load_ensemble(folder).predict(X[:2]).tolist()
    [0, 0]
    """
    if type(estimator) in _ESTIMATORS.values():
        check_is_fitted(estimator)
    elif not isinstance(estimator, Weighing):
        raise ValueError(
            f"Cannot save a {type(estimator).__name__}; pass a fitted "
            f"{' or '.join(_ESTIMATORS)}, or the result of weigh_predictions."
        )
    with ensemble_folder(path, force=force) as folder:
        write_ensemble(estimator, folder)


def load_ensemble(
    path: PathLike, *, trust: bool | Collection[str] = False, members: bool = True
) -> Any:
    """Read what `save_ensemble`, ``irt-ensemble train`` or ``weigh`` wrote.

    Parameters
    ----------
    path : str or path
        The folder.
    trust : bool or list of str
        By default the members may be made only of classes of scikit-learn and of this
        package. Allow others by their full names, or all with True. Their code will
        run. Either way, load only folders whose maker you trust: a crafted one can
        still crash scikit-learn.
    members : bool
        If false, read only the settings, weights and posterior. The estimator then
        cannot predict.

    Returns
    -------
    IRTEnsembleClassifier, MarginPrunedClassifier or Weighing
        Fitted. See `save_ensemble` for an example.

    Warns
    -----
    sklearn.exceptions.InconsistentVersionWarning
        If another version of scikit-learn trained the members. Should they not load
        under this one, the result is as with ``members=False``.
    """
    folder, manifest = Path(path).expanduser(), read_manifest(path)
    if manifest.get("estimator") == Weighing.__name__:
        return _load_weighing(folder, manifest)
    with unless_damaged(folder / MANIFEST, "JSON"):
        estimator = _from_manifest(manifest)
        checksums = {
            name: manifest["sha256"][name] for name in _stored_files(estimator)
        }
        trained_with = manifest["versions"]["scikit-learn"]
    if POSTERIOR in checksums:
        estimator.result_ = load(_verified(folder / POSTERIOR, checksums))
    if not members:
        return _without_members(estimator, "they were left out by members=False")

    same_version = trained_with == sklearn.__version__
    if not same_version:
        warn(
            InconsistentVersionWarning(
                estimator_name=type(estimator).__name__,
                current_sklearn_version=sklearn.__version__,
                original_sklearn_version=trained_with,
            )
        )
    file = _verified(folder / MEMBERS, checksums)
    try:
        with hide_warnings(InconsistentVersionWarning):
            objects = load_objects(file, trust)
    except ValueError as error:
        if same_version:
            raise
        reason = f"{error} Install scikit-learn {trained_with}, or train again"
        warn(f"The ensemble cannot predict: {reason}.")
        return _without_members(estimator, reason)
    for name in ("estimators_", *manifest["settings"], *manifest["fitted"]):
        if name in objects:
            setattr(estimator, name, objects[name])
    if len(estimator.weights_) != len(estimator.estimators_):
        raise ValueError(
            f"{folder / MANIFEST}: there are {len(estimator.weights_)} weights for "
            f"{len(estimator.estimators_)} members; restore the file as it was written."
        )
    return estimator


def _load_weighing(folder: Path, manifest: dict[str, Any]) -> Weighing:
    with unless_damaged(folder / MANIFEST, "JSON"):
        checksums = {POSTERIOR: manifest["sha256"][POSTERIOR]}
    result = load(_verified(folder / POSTERIOR, checksums))
    with unless_damaged(folder / MANIFEST, "JSON"):
        return restore_weighing(manifest, result)


def check_ensemble_path(path: PathLike, *, force: bool) -> None:
    """Raise now if an ensemble could not be written to ``path`` later."""
    check_output_folder(path, force=force, replaceable=_replaceable(path))


def ensemble_folder(path: PathLike, *, force: bool) -> AbstractContextManager[Path]:
    """A temporary folder that becomes ``path`` once everything is written."""
    return atomic_folder(path, force=force, replaceable=_replaceable(path))


def write_ensemble(
    estimator: Ensemble | Weighing,
    folder: Path,
    columns: Mapping[str, str | None] | None = None,
    target: str | None = None,
    identifiers: Sequence[str] = (),
) -> None:
    """Fill an empty folder. The last three arguments describe the training file."""
    manifest: dict[str, Any] = {
        "format_version": FORMAT_VERSION,
        "estimator": type(estimator).__name__,
        "versions": {p: version(p) for p in ("irt-ensemble", "scikit-learn", "skops")},
        "target": target,
        "identifiers": list(identifiers),
    }
    if isinstance(estimator, Weighing):
        manifest |= describe_weighing(estimator)
        save(estimator.result, folder / POSTERIOR)
    else:
        manifest |= _write_estimator(estimator, folder)
    manifest["columns"] = columns or manifest["columns"]
    stored = [name for name in (MEMBERS, POSTERIOR) if (folder / name).exists()]
    manifest["sha256"] = {name: _sha256(folder / name) for name in stored}
    (folder / MANIFEST).write_text(
        json.dumps(manifest, indent=1, allow_nan=False) + "\n"
    )


def _write_estimator(estimator: Ensemble, folder: Path) -> dict[str, Any]:
    """Write the members and the fit; return the estimator's part of the manifest."""
    objects = {"estimators_": list(estimator.estimators_)}

    def encoded(values: Mapping[str, Any]) -> dict[str, Any]:
        result = {}
        for name, value in values.items():
            try:
                result[name] = encode(value)
            except TypeError:
                objects[name], result[name] = value, {"$skops": repr(value)[:500]}
        return result

    names = estimator.member_names_
    fitted = {k: v for k, v in vars(estimator).items() if k.endswith("_")}
    entries = {
        **encode_labels(estimator.classes_),
        "weights": dict(zip(names, estimator.weights_.tolist(), strict=True)),
        "columns": _columns(estimator),
        "settings": encoded(estimator.get_params(deep=False)),
        "fitted": encoded({k: v for k, v in fitted.items() if k not in _PLACED}),
    }
    dump_objects(objects, folder / MEMBERS)
    if isinstance(estimator, IRTEnsembleClassifier):
        save(estimator.result_, folder / POSTERIOR)
    return entries


def read_manifest(path: PathLike) -> dict[str, Any]:
    """The content of a folder's ``ensemble.json``, if this release can use it."""
    file = Path(path).expanduser() / MANIFEST
    if not file.is_file():
        raise FileNotFoundError(
            f"There is no saved ensemble in '{path}' (no {MANIFEST}); give a folder "
            "written by save_ensemble or irt-ensemble train."
        )
    with unless_damaged(file, "JSON"):
        manifest = json.loads(file.read_bytes())
        found = manifest["format_version"]
    check_format_version(found, FORMAT_VERSION, path)
    return manifest


@dataclass(frozen=True)
class _Unloaded:
    """Stands in for the members, so that predicting says why it cannot."""

    reason: str

    def __iter__(self) -> Iterator[Any]:
        self._refuse()

    def __getitem__(self, position: Any) -> Any:
        self._refuse()

    def _refuse(self) -> NoReturn:
        raise ValueError(f"The members are not loaded: {self.reason}.")


def _without_members(estimator: Ensemble, reason: str) -> Ensemble:
    estimator.estimators_ = cast("list[Any]", _Unloaded(reason))
    return estimator


def _replaceable(path: PathLike) -> tuple[str, ...]:
    """A report.html is ours to replace only beside an ensemble."""
    return _OWN_FILES if (Path(path).expanduser() / MANIFEST).is_file() else ()


def _stored_files(estimator: Ensemble) -> list[str]:
    return (
        [MEMBERS, POSTERIOR]
        if isinstance(estimator, IRTEnsembleClassifier)
        else [MEMBERS]
    )


def _from_manifest(manifest: dict[str, Any]) -> Ensemble:
    estimator = _ESTIMATORS[manifest["estimator"]](**decode(manifest["settings"]))
    for name, value in decode(manifest["fitted"]).items():
        if name.startswith("_") or not name.endswith("_"):
            raise ValueError(f"{name!r} is no fitted attribute")
        setattr(estimator, name, value)
    estimator.classes_ = decode_labels(manifest)
    estimator.member_names_ = list(manifest["weights"])
    estimator.weights_ = checked_weights(manifest["weights"].values())
    return estimator


def _columns(estimator: Ensemble) -> dict[str, str | None] | None:
    """The names of the features, with "text" where they held text."""
    names = getattr(
        estimator, "feature_names_in_", getattr(estimator, "column_labels_", None)
    )
    if names is None:
        return None
    member, is_text = estimator.estimators_[0], [False] * len(names)
    if isinstance(member, Pipeline) and isinstance(member[0], TableEncoder):
        is_text = getattr(member[0], "is_text_", is_text)
    if schema := getattr(estimator, "schema_", None):
        is_text = [column["kind"] in ("text", "durations") for column in schema]
    return {n: "text" if text else None for n, text in zip(names, is_text, strict=True)}


def _sha256(file: Path) -> str:
    with file.open("rb") as handle:
        return hashlib.file_digest(handle, "sha256").hexdigest()


def _verified(file: Path, checksums: Mapping[str, str]) -> Path:
    if not file.is_file() or _sha256(file) != checksums[file.name]:
        raise ValueError(
            f"{file}: this file is missing, cut off or from another ensemble; copy the "
            "whole folder again."
        )
    return file
