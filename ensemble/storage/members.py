"""Store fitted classifiers with skops, which runs none of a file's code."""

from __future__ import annotations

import zipfile
from collections.abc import Collection
from pathlib import Path
from typing import Any

from ensemble.storage.migration import complete_encoders, with_current_paths
from ensemble.storage.trust import check_indices, is_known
from irt_models.io import listing, unless_damaged


def dump_objects(objects: dict[str, Any], file: Path) -> None:
    """Write objects to one skops file, in which shared parts stay shared."""
    import skops.io
    from skops.io.exceptions import UnsupportedTypeException

    try:
        skops.io.dump(objects, file, compression=zipfile.ZIP_DEFLATED, compresslevel=1)
        # A lambda or a local class is written by a name that nothing can import.
        unnamed = [t for t in skops.io.get_untrusted_types(file=file) if "<" in t]
        if unnamed:
            raise TypeError(f"{listing(unnamed)} cannot be imported")
    except (TypeError, UnsupportedTypeException) as error:
        raise ValueError(
            f"A member or setting cannot be stored in skops format ({error}); replace "
            "it, or save the estimator with joblib."
        ) from error


def load_objects(file: Path, trust: bool | Collection[str]) -> dict[str, Any]:
    """Read what `dump_objects` wrote, if it holds no type that the user distrusts."""
    import skops.io

    with unless_damaged(file, "skops"):
        content = with_current_paths(file)
        unusual = skops.io.get_untrusted_types(data=content)
    allowed = {trust} if isinstance(trust, str) else trust
    if allowed is not True:
        needed = sorted(name for name in unusual if not is_known(name))
        if unknown := [name for name in needed if name not in (allowed or ())]:
            flags = " ".join(f"--trust-class {name!r}" for name in needed)
            raise ValueError(
                f"{file}: loading would run the code of {listing(unknown)}. If you "
                f"trust that code and whoever made the folder, use trust={needed} "
                f"({flags})."
            )
    try:
        objects = skops.io.loads(content, trusted=unusual)
        check_indices(objects)
        complete_encoders(objects)
    except Exception as error:  # anything that a class's own restoring code raises
        raise ValueError(
            f"{file}: the members cannot be restored ({type(error).__name__}: {error})."
        ) from error
    return objects
