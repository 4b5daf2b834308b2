"""Save and load an ensemble's members, and the settings that are objects."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import sklearn
from sklearn.exceptions import InconsistentVersionWarning

from ensemble.storage.archive import write_archive
from ensemble.storage.foreign import check_trust
from ensemble.storage.manifest import MEMBERS_KEY, Ensemble
from ensemble.storage.parts import Assembly, foreign_in, take_apart
from ensemble.unloaded import Unloaded, installed, other_versions
from irt_models.exceptions import warn


def write_members(estimator: Ensemble, objects: Mapping[str, Any], file: Path) -> None:
    """Write the members of `estimator` and its other `objects`, by name."""
    done: dict[int, Any] = {}

    def apart(value: Any, label: str) -> Any:
        try:
            return take_apart(value, done)
        except MemoryError:
            raise
        except Exception as error:  # anything that a class's own code raises
            raise _cannot_store(label, error) from error

    members = []
    for name, member in zip(
        estimator.member_names_, estimator.estimators_, strict=True
    ):
        members.append(apart(member, f"member {name!r}"))
        for foreign in foreign_in(members[-1]):
            if foreign.is_nameless:
                reason = "it holds a lambda or a local class, which nothing can import"
                raise _cannot_store(f"member {name!r}", reason)
            # Saving does not bring a member that was loaded up to date.
            foreign.versions.update(vars(estimator).get("_versions_", {}).get(name, {}))
    others = {name: apart(value, f"setting {name}") for name, value in objects.items()}
    write_archive({MEMBERS_KEY: members, **others}, file)


def _cannot_store(label: str, reason: Any) -> ValueError:
    return ValueError(
        f"The {label} cannot be stored ({str(reason).rstrip('.')}); replace it, or "
        "save the estimator with joblib."
    )


def build_members(
    saved: Mapping[str, Any],
    names: list[str],
    trust: bool | Collection[str],
    file: Path,
) -> dict[str, Any]:
    """The objects that were `saved`, and any `_versions_` that are not those here."""
    try:
        check_trust(foreign_in(saved[MEMBERS_KEY]), trust, foreign_in(dict(saved)))
    except ValueError as error:
        raise ValueError(f"{file}: {error}") from None
    assembly, members, versions = Assembly(trust), [], {}
    for name, part in zip(names, saved[MEMBERS_KEY], strict=True):
        try:
            member, failure = assembly.build(part), None
        except Exception as error:  # anything that a class's own code raises
            failure = error
        then = {k: v for f in foreign_in(part) for k, v in f.versions.items()}
        if changed := {k: v for k, v in then.items() if v != installed(k)}:
            versions[name] = changed
        if failure is not None:
            cause = f"{type(failure).__name__}: {str(failure).rstrip('.')}"
            reason = f"{file}: the member {name!r} does not load ({cause})."
            if not changed:
                advice = "load_ensemble(members=False) gives the weights and the fit."
                raise ValueError(f"{reason} {advice}") from failure
            member = Unloaded(f"{reason} {other_versions(changed)}", part)
        members.append(member)
    _warn_of_versions(members, versions)
    others = {k: assembly.attempt(v, k) for k, v in saved.items() if k != MEMBERS_KEY}
    aged = {"_versions_": versions} if versions else {}
    return {**others, **aged, MEMBERS_KEY: members}


def _warn_of_versions(members: list[Any], versions: Mapping[str, Any]) -> None:
    if failed := [member for member in members if isinstance(member, Unloaded)]:
        warn(f"The ensemble cannot predict. {failed[0].reason}")
    elif aged := {k: v["sklearn"] for k, v in versions.items() if "sklearn" in v}:
        name, version = next(iter(aged.items()))
        warn(
            InconsistentVersionWarning(
                estimator_name=repr(name),
                current_sklearn_version=sklearn.__version__,
                original_sklearn_version=version,
            )
        )
