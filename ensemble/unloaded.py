"""What a loaded ensemble says of a member or a setting that does not work here."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NoReturn


@dataclass(frozen=True, eq=False)
class Unloaded:
    """Says why, once it is needed. It keeps what was `saved`, to be saved again."""

    reason: str
    saved: Any = None

    def predict(self, X: Any) -> NoReturn:
        """Refuse."""
        raise ValueError(self.reason)

    def __repr__(self) -> str:
        return f"Unloaded({self.reason!r})"


def require_loaded(setting: Any) -> None:
    """Raise if a setting, or anything in a list of them, is `Unloaded`."""
    if isinstance(setting, Unloaded):
        raise ValueError(f"{setting.reason} Or set it anew with set_params.")
    if isinstance(setting, dict | list | tuple):
        for entry in setting.values() if isinstance(setting, dict) else setting:
            require_loaded(entry)


def installed(library: str) -> str | None:
    """The version of a library that has been imported. A file's word imports none."""
    version = getattr(sys.modules.get(library), "__version__", None)
    return version if isinstance(version, str) else None


def other_versions(versions: Mapping[str, str]) -> str:
    """Advice for a member that was saved with these versions of its libraries."""
    changes = " and ".join(
        f"{'scikit-learn' if library == 'sklearn' else library} {version} "
        f"(here: {installed(library) or 'none'})"
        for library, version in versions.items()
    )
    return f"It was saved with {changes}; install that, or train again."
