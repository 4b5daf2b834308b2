"""The names of respondents and items: spelled, checked and matched."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from irt_models.data.draft import Draft
from irt_models.data.options import Options
from irt_models.io import as_text, listing, option

# A netCDF file cannot hold NUL or half of a surrogate pair.
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")
_WHOLE = re.compile(r"0*(\d+)(\.0*)?")


def name_text(name: Any) -> str:
    """A name as text; the parts of a MultiIndex's are joined."""
    return "/".join(map(str, name)) if isinstance(name, tuple) else as_text(name)


def with_storable_names(draft: Draft) -> Draft:
    """Names that are unique, and integers or text: what a netCDF file gives back."""
    changes = {}
    for dim, given in draft.cells.coords.items():
        if (index := given.to_flat_index()).hasnans:
            at = index.isna().argmax()
            raise draft.error(f"the {dim} at position {at} has no name; give it one.")
        if index.inferred_type == "integer" and np.abs(index.to_numpy()).max() < 2**63:
            names = index.to_numpy(dtype=np.int64)
        else:
            texts = [str(n) if isinstance(n, str) else name_text(n) for n in index]
            if bad := next(filter(_UNSTORABLE.search, texts), None):
                raise draft.error(
                    f"the {dim} name {bad!r} has a character that no file can hold; "
                    "remove it."
                )
            names = np.array(texts, dtype=object)
        # The name of the column that held them helps to find them in the data given.
        if (index := pd.Index(names, name=given.name)).has_duplicates:
            raise draft.error(
                f"there are duplicate {dim} names: "
                f"{listing(index[index.duplicated()].unique())}. Rename them."
            )
        changes[f"{dim}s"] = index
        changes[f"{dim}_data"] = getattr(draft.cells, f"{dim}_data").set_axis(index)
    return draft.with_cells(**changes)


def look_alikes(names: Iterable[Any]) -> tuple[str, str] | None:
    """Two names such as "Good" and "good.", which may be one value or two."""
    seen: dict[str, str] = {}
    for name in map(str, names):
        key = " ".join(unicodedata.normalize("NFKC", name).casefold().split())
        key = key.removesuffix(".0").rstrip(".")
        key = key.lstrip("0") if key.isdecimal() else key
        if (twin := seen.setdefault(key, name)) != name:
            return twin, name
    return None


def check_spelling(draft: Draft, options: Options) -> None:
    """Ask about look-alikes where names repeat: in a long table, or across files."""
    for dim, names in draft.cells.coords.items():
        if options.keeps([names.name])[0]:
            continue
        if twins := look_alikes(names[~options.keeps(names)]):
            raise draft.error(
                f"{twins[0]!r} and {twins[1]!r} may be one {dim} or two. If one, spell "
                f"them alike; if two, say {option('keep', names.name or twins[1])}."
            )


def check_not_pairs(draft: Draft, options: Options) -> None:
    """Refuse respondents that are also the items, as in votes between pairs."""
    cells = draft.cells
    twin = cells.items.astype(str).get_indexer(cells.respondents.astype(str))
    shared = cells.respondents[twin >= 0]
    if len(shared) < 3 or len(shared) <= max(cells.shape) / 2:
        return
    n_own = np.count_nonzero(twin[cells.respondent_index] == cells.item_index)
    # Both sides are often numbered from 1. Then some meet their own number.
    is_numbered = all(str(name).isdecimal() for name in shared)
    if is_numbered and (n_own or cells.response.size < 20 * max(cells.shape)):
        return
    columns = [names.name for names in cells.coords.values()]
    if n_own < cells.response.size and not options.keeps([*columns, *shared]).any():
        raise draft.error(
            f"the respondents and the items have the same names ({listing(shared, 3)})."
            " If these are votes or games between pairs, no model here ranks them; "
            "that takes one such as Bradley and Terry's. If they are ratings among "
            f"peers, or the names only coincide, say "
            f"{option('keep', columns[1] or shared[0])}."
        )


def positions(given: pd.Index, names: pd.Index) -> np.ndarray:
    """Where each name is among those given, or -1.

    Failing "007", 7 will do, and failing "q1", "Q1": if only one name is like it.
    """
    ours, theirs = [*map(name_text, names)], [*map(name_text, given)]
    exact = dict(zip(theirs, range(len(theirs)), strict=True))
    found = np.array([exact.get(text, -1) for text in ours], dtype=np.intp)
    if (lost := np.flatnonzero(found < 0)).size:
        taken, spare = set(ours), dict[str, int]()
        for text, k in exact.items():
            if text not in taken:
                spare[_plain(text)] = -1 if _plain(text) in spare else k
        found[lost] = [spare.pop(_plain(ours[i]), -1) for i in lost]
    return found


def _plain(text: str) -> str:
    return match[1] if (match := _WHOLE.fullmatch(text)) else text.casefold()
