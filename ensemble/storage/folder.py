"""Keep a trained ensemble as a folder that is safe to load."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any, NoReturn

import sklearn
from sklearn.exceptions import InconsistentVersionWarning
from sklearn.utils.validation import check_is_fitted

from ensemble.storage.manifest import ESTIMATORS, Ensemble, describe, restore
from ensemble.storage.members import dump_objects, load_objects
from ensemble.storage.migration import current_manifest
from ensemble.threads import hide_warnings
from ensemble.weighting.weighing import Weighing
from irt_models.exceptions import warn
from irt_models.io import PathLike, atomic_folder, check_output_folder, unless_damaged
from irt_models.storage import check_format_version, load, save

FORMAT_VERSION = 1

MANIFEST, MEMBERS, POSTERIOR = "ensemble.json", "members.skops", "posterior.nc"
# What the command line puts beside them.
REPORT, SUMMARY, WEIGHTS = "report.html", "summary.json", "weights.csv"
EXAMPLE_ROWS = "demo_rows.csv"

_OWN_FILES = (MANIFEST, MEMBERS, POSTERIOR, REPORT, SUMMARY, WEIGHTS, EXAMPLE_ROWS)
# The files that each kind of folder needs beside its manifest.
_STORED = {
    "IRTEnsembleClassifier": (MEMBERS, POSTERIOR),
    "MarginPrunedClassifier": (MEMBERS,),
    "Weighing": (POSTERIOR,),
}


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
    if type(estimator) in ESTIMATORS.values():
        check_is_fitted(estimator)
    elif not isinstance(estimator, Weighing):
        raise ValueError(
            f"Cannot save a {type(estimator).__name__}; pass a fitted "
            f"{' or '.join(ESTIMATORS)}, or the result of weigh_predictions."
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
    with unless_damaged(folder / MANIFEST, "JSON"):
        sums = {f: manifest["sha256"][f] for f in _STORED[manifest["estimator"]]}
        trained_with = manifest["versions"]["scikit-learn"]
    result = load(_verified(folder / POSTERIOR, sums)) if POSTERIOR in sums else None
    objects = _without_members("they were left out by members=False")
    if members and MEMBERS in sums:
        file = _verified(folder / MEMBERS, sums)
        objects = _load_members(file, trust, manifest["estimator"], trained_with)
    with unless_damaged(folder / MANIFEST, "JSON"):
        loaded = restore(manifest, objects, result)
    voters, n_weights = objects["estimators_"], len(manifest["weights"])
    if isinstance(voters, list) and len(voters) != n_weights:
        raise ValueError(
            f"{folder / MANIFEST}: there are {n_weights} weights for {len(voters)} "
            "members; restore the file as it was written."
        )
    return loaded


def _load_members(
    file: Path, trust: bool | Collection[str], owner: str, trained_with: str
) -> dict[str, Any]:
    if trained_with == sklearn.__version__:
        return load_objects(file, trust)
    warn(
        InconsistentVersionWarning(
            estimator_name=owner,
            current_sklearn_version=sklearn.__version__,
            original_sklearn_version=trained_with,
        )
    )
    try:
        with hide_warnings(InconsistentVersionWarning):
            return load_objects(file, trust)
    except ValueError as error:
        reason = f"{error} Install scikit-learn {trained_with}, or train again"
        warn(f"The ensemble cannot predict: {reason}.")
        return _without_members(reason)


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
    entries, objects = describe(estimator)
    stored = _STORED[type(estimator).__name__]
    if MEMBERS in stored:
        dump_objects(objects, folder / MEMBERS)
    if POSTERIOR in stored:
        weighing = estimator if isinstance(estimator, Weighing) else estimator._weighing
        save(weighing.result, folder / POSTERIOR)
    manifest = {
        "format_version": FORMAT_VERSION,
        "estimator": type(estimator).__name__,
        "versions": {p: version(p) for p in ("irt-ensemble", "scikit-learn", "skops")},
        "target": target,
        "identifiers": list(identifiers),
        **entries,
        "columns": columns or entries["columns"],
        "sha256": {name: _sha256(folder / name) for name in stored},
    }
    text = json.dumps(manifest, indent=1, allow_nan=False)
    (folder / MANIFEST).write_text(text + "\n")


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
    with unless_damaged(file, "JSON"):
        return current_manifest(manifest)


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


def _without_members(reason: str) -> dict[str, Any]:
    return {"estimators_": _Unloaded(reason)}


def _replaceable(path: PathLike) -> tuple[str, ...]:
    """A report.html is ours to replace only beside an ensemble."""
    return _OWN_FILES if (Path(path).expanduser() / MANIFEST).is_file() else ()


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
