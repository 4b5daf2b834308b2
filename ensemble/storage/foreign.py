"""A user's own objects, kept by skops, which runs none of a file's code.

These alone depend on the versions of their libraries.
"""

import io
import json
import pickle
import sys
import zipfile
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Any

import pandas as pd
from sklearn.exceptions import InconsistentVersionWarning

from ensemble.storage.trust import check_indices, is_known
from ensemble.threads import hide_warnings
from ensemble.unloaded import installed
from irt_models.io import listing

SCHEMA = "schema.json"
# Arrays are written in formats that these promise to keep, and we migrate our own.
_STABLE = ("numpy", "scipy", "ensemble", "irt_models", *sys.stdlib_module_names)


@dataclass(frozen=True, eq=False)
class Foreign:
    """A skops file's `content`, and the `versions` of the libraries that it names."""

    content: bytes
    versions: dict[str, str]

    @property
    def is_nameless(self) -> bool:
        """Whether it holds a lambda or the like, whose name cannot be imported."""
        return any("<" in name for name in unusual_names(self))


def dump_foreign(value: Any) -> Foreign:
    """Write one object."""
    import skops.io

    try:
        content = skops.io.dumps(value)
    except (TypeError, RecursionError):
        content = skops.io.dumps(_storable(value))
    libraries = set()

    def note(node: dict[str, Any]) -> None:
        if isinstance(module := node.get("__module__"), str):
            libraries.add(module.partition(".")[0])

    json.loads(zipfile.ZipFile(io.BytesIO(content)).read(SCHEMA), object_hook=note)
    versions = {name: installed(name) for name in sorted(libraries - {*_STABLE})}
    return Foreign(content, {name: v for name, v in versions.items() if v})


def load_foreign(foreign: Foreign, trust: bool | Collection[str]) -> Any:
    """Build the object, if it holds no type that the user distrusts."""
    import skops.io

    check_trust([foreign], trust)
    content = _rewritten(foreign.content)
    with hide_warnings(InconsistentVersionWarning):
        value = skops.io.loads(content, trusted=unusual_names(foreign))
    check_indices(value)
    return value


def unusual_names(foreign: Foreign) -> list[str]:
    """The classes and functions in it that skops does not trust by itself."""
    import skops.io

    return skops.io.get_untrusted_types(data=foreign.content)


def check_trust(
    foreign: Iterable[Foreign],
    trust: bool | Collection[str],
    beside: Iterable[Foreign] = (),
) -> None:
    """Raise if loading would run code that is neither known nor trusted.

    The advice also covers what is saved `beside` it.
    """

    def needed(files: Iterable[Foreign]) -> set[str]:
        return {name for f in files for name in unusual_names(f) if not is_known(name)}

    if trust is True:
        return
    allowed = {trust} if isinstance(trust, str) else set(trust or ())
    if unknown := sorted(needed(foreign) - allowed):
        names = sorted({*unknown, *allowed, *needed(beside)})
        flags = " ".join(f"--trust-class {name!r}" for name in names)
        raise ValueError(
            f"loading would run the code of {listing(unknown)}. If you trust that code "
            f"and whoever made the folder, use trust={names} ({flags})."
        )


def _rewritten(content: bytes) -> bytes:
    copy = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(copy, "w") as new:
        schema = json.loads(old.read(SCHEMA), object_hook=_with_false_keys)
        for name in old.namelist():
            new.writestr(name, json.dumps(schema) if name == SCHEMA else old.read(name))
    return copy.getvalue()


def _with_false_keys(node: dict[str, Any]) -> dict[str, Any]:
    """skops writes the key False as "false", and reads that as bool("false")."""
    if node.get("__loader__") == "DictNode":
        kinds = [kind["__class__"] for kind in node["key_types"]["content"]]
        node["content"] = {
            "" if (kind, key) == ("bool", "false") else key: entry
            for kind, (key, entry) in zip(kinds, node["content"].items(), strict=False)
        }
    return node


def _storable(value: Any) -> Any:
    """A copy without what skops cannot write.

    A `ColumnTransformer` may name its columns by an `Index`, and a request for metadata
    points back to its owner, of which only the name is ever used.
    """
    from sklearn.compose import ColumnTransformer

    indexes: set[int] = set()

    class Copier(pickle.Pickler):
        def reducer_override(self, part: Any) -> Any:
            if isinstance(part, ColumnTransformer):
                indexes.update(id(columns) for *_, columns in part.transformers)
            if isinstance(part, pd.Index) and id(part) in indexes:
                return list, (part.tolist(),)
            if type(part).__name__ in ("MetadataRequest", "MethodMetadataRequest"):
                owner = part.owner
                name = owner if isinstance(owner, str) else type(owner).__name__
                return object.__new__, (type(part),), vars(part) | {"owner": name}
            return NotImplemented

    Copier(buffer := io.BytesIO()).dump(value)
    return pickle.loads(buffer.getvalue())
