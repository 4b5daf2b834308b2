"""Keep a trained ensemble as a folder that is safe to load."""

from __future__ import annotations

import json
from collections.abc import Collection, Mapping, Sequence
from contextlib import AbstractContextManager
from importlib.metadata import version
from pathlib import Path
from typing import Any

from sklearn.utils.validation import check_is_fitted

from ensemble.storage.archive import read_archive
from ensemble.storage.manifest import (
    ESTIMATORS,
    MEMBERS_KEY,
    Ensemble,
    describe,
    restore,
    stored_objects,
)
from ensemble.storage.members import build_members, write_members
from ensemble.storage.migration import OLD_MEMBERS, current_manifest, old_members
from ensemble.storage.posterior import SavedPosterior, checksum, has_checksum
from ensemble.unloaded import Unloaded
from ensemble.weighting.weighing import Weighing
from irt_models import save
from irt_models.interface import check_format_version
from irt_models.io import (
    PathLike,
    atomic_folder,
    check_output_folder,
    unless_damaged,
)

FORMAT_VERSION = 2

MANIFEST, MEMBERS, POSTERIOR = "ensemble.json", "members.zip", "posterior.nc"
# What the command line puts beside them.
REPORT, SUMMARY, WEIGHTS = "report.html", "summary.json", "weights.csv"
EXAMPLE_ROWS = "demo_rows.csv"

_EXTRAS = (REPORT, SUMMARY, WEIGHTS, EXAMPLE_ROWS)
_OWN_FILES = (MANIFEST, MEMBERS, OLD_MEMBERS, POSTERIOR, *_EXTRAS)
# What the manifest alone knows. It is saved again, unless `fit` has forgotten it.
_TRAINING_FILE = ("columns", "target", "identifiers")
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
    fit if there is one (``posterior.nc``), and the members (``members.zip``).
    The built-in pools, and scikit-learn's forests and bags, are kept as plain arrays,
    which predict under any version of scikit-learn.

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
    >>> from ensemble import MarginPrunedClassifier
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
        By default your own members may be made only of classes of scikit-learn and of
        this package. Allow others by their full names, or all with True. Their code
        will run. Either way, load only folders whose maker you trust: a crafted member
        can still crash scikit-learn.
    members : bool
        If false, read only the settings, weights and posterior. The estimator then
        cannot predict.

    Returns
    -------
    IRTEnsembleClassifier, MarginPrunedClassifier or Weighing
        Fitted. The posterior is read when it is first asked for, which predicting does
        not do. See `save_ensemble` for an example.

    Warns
    -----
    sklearn.exceptions.InconsistentVersionWarning
        If a member of your own is kept by skops, and is of another version.
    UserWarning
        If it is of another version and does not load. The rest is there all the same.
    """
    folder, manifest = Path(path).expanduser(), read_manifest(path)
    with unless_damaged(folder / MANIFEST, "JSON"):
        stored, sums = _STORED[manifest["estimator"]], manifest["sha256"]
        names, result = list(manifest["weights"]), None
        if POSTERIOR in stored:
            result = SavedPosterior(folder / POSTERIOR, sums[POSTERIOR])
        objects: dict[str, Any] = {
            name: Unloaded(f"{shown} was left out by members=False.")
            for name, shown in stored_objects(manifest).items()
        }
        left_out = Unloaded("The members were left out by members=False.")
        objects[MEMBERS_KEY] = [left_out] * len(names)
    if members and MEMBERS in stored:
        is_old = manifest["format_version"] == 1
        file = folder / (OLD_MEMBERS if is_old else MEMBERS)
        if not has_checksum(file, sums.get(file.name)):
            raise ValueError(
                f"{file}: this file is missing, cut off or from another ensemble; copy "
                "the whole folder again."
            )
        with unless_damaged(file, "zip"):
            saved = (
                old_members(file, manifest, result) if is_old else read_archive(file)
            )
            n_members = len(saved[MEMBERS_KEY])
        if n_members != len(names):
            raise ValueError(
                f"{folder / MANIFEST}: there are {len(names)} weights for {n_members} "
                "members; restore the file as it was written."
            )
        objects = build_members(saved, names, trust, file)
    with unless_damaged(folder / MANIFEST, "JSON"):
        loaded = restore(manifest, objects, result)
        vars(loaded)["_training_file_"] = {k: manifest[k] for k in _TRAINING_FILE}
    return loaded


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
    if not isinstance(estimator, Weighing):
        write_members(estimator, objects, folder / MEMBERS)
    if POSTERIOR in stored:
        weighing = estimator if isinstance(estimator, Weighing) else estimator._weighing
        save(weighing.result, folder / POSTERIOR)
    manifest = {
        "format_version": FORMAT_VERSION,
        "estimator": type(estimator).__name__,
        "versions": {p: version(p) for p in ("irt-ensemble", "scikit-learn")},
        "target": target,
        "identifiers": list(identifiers),
        **entries,
        "columns": columns or entries["columns"],
        **vars(estimator).get("_training_file_", {}),
        "sha256": {name: checksum(folder / name) for name in stored},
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
        return current_manifest(manifest) if found == 1 else manifest


def _replaceable(path: PathLike) -> tuple[str, ...]:
    """A report.html is ours to replace only beside an ensemble."""
    return _OWN_FILES if (Path(path).expanduser() / MANIFEST).is_file() else ()
