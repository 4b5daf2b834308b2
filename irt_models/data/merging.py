"""Several tables as one, and tables that hold one respondent or one item each."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from irt_models.data.cells import DIMS, Cells
from irt_models.data.draft import Draft
from irt_models.data.known import VARIES
from irt_models.data.levels import level_codes, sorted_options
from irt_models.data.options import Options
from irt_models.data.roles import (
    columns_for,
    described_columns,
    has_own_names,
    has_role,
)
from irt_models.io import (
    is_unnamed,
    listing,
    loose_numbers,
    match_columns,
    option,
    quoted,
    table_error,
    text_levels,
)

_WITH_ZEROS = re.compile(r"^(-?\d+)(\.0+|,00?)$")


def lacking_role(tables: list[pd.DataFrame], options: Options) -> str | None:
    """The role that no column has, where each table is one respondent's or item's."""
    first, named = tables[0], options.named
    found = {
        role: match_columns(first, named[role])
        if role in named
        else [
            j
            for j in columns_for(first, role)
            if first.columns[j] not in named.values()
        ]
        for role in (*DIMS, "response")
    }
    lacking = [role for role, columns in found.items() if not columns]
    if lacking not in (["respondent"], ["item"]) or options.layout == "wide":
        return None
    role, key = lacking[0], first.columns[found[DIMS[lacking == ["respondent"]]][0]]
    if role in named or has_own_names(first):
        return None
    if not all(len(match_columns(table, key)) == 1 for table in tables):
        return None
    used = [j for dim in DIMS for j in described_columns(first, dim, options)]
    used += chain(*found.values(), columns_for(first, "trials"))
    spare = [c for j, c in enumerate(first.columns) if j not in used]
    spare = [c for c in spare if not has_role(c, "response")]
    spare = [c for c in spare if c != options.trials_column and not is_unnamed(str(c))]
    if role == "item" and (len(tables) == 1 or (spare and options.response is None)):
        return None  # a wide table, one of whose items is called "score"
    if spare and any(_column(table, key).duplicated().any() for table in tables):
        return None  # another column tells the rows apart
    if str(key).lower() == "id" and not {*DIMS} & {*named}:
        raise table_error(
            first,
            f"column {key!r} may name items, each file being a respondent, or the "
            f"other way round; say {option('item', key)} or "
            f"{option('respondent', key)}.",
        )
    for name in spare:
        each = [_names_in(table, name, len(spare) == 1) for table in tables]
        is_constant = all(len(names) == 1 for names in each)
        differs = len(set().union(*each)) > 1
        if len(spare) == 1 and is_constant and (differs or len(tables) == 1):
            return None
        if differs and (is_constant or len(tables) == 1):
            raise table_error(
                first,
                f"column {quoted(name)} may name the {role}s; say "
                f"{option(role, name)}, or if it does not, {option('ignore', name)}.",
            )
    return role


def _column(table: pd.DataFrame, name: Any) -> pd.Series:
    return table.iloc[:, match_columns(table, name)[0]]


def _names_in(table: pd.DataFrame, name: Any, may_be_numbers: bool) -> list[str]:
    """A column's values if they could be names: text, or whole numbers that repeat."""
    if not match_columns(table, name):
        return []
    levels = text_levels(_column(table, name))[0]
    numbers = loose_numbers(levels)
    are_ids = may_be_numbers and len(levels) < len(table) and not (numbers % 1).any()
    return (
        [*levels] if "" not in levels and (np.isnan(numbers).any() or are_ids) else []
    )


def merged(drafts: list[Draft], options: Options, source: str) -> Draft:
    parts = [draft.cells for draft in drafts]
    if options.key is not None:  # each file has the options that were chosen in it
        every = sorted_options(chain(*(cells.levels or () for cells in parts)))
        parts = [_recoded(cells, every) for cells in parts]
    if len(scales := {cells.levels for cells in parts}) > 1:
        raise ValueError(
            f"{source}: the files have different levels ({listing(scales)}); list "
            f"them all with {option('levels', ...)}."
        )
    fields: dict[str, Any] = {"levels": parts[0].levels}
    for dim in DIMS:
        united, places = _united([[*map(str, c.coords[dim])] for c in parts])
        pairs = list(zip(parts, places, strict=True))
        own = np.concatenate([place[cells.index(dim)] for cells, place in pairs])
        frames = [getattr(c, f"{dim}_data").set_axis(united[at]) for c, at in pairs]
        fields[f"{dim}s"] = pd.Index(united, name=parts[0].coords[dim].name)
        fields[f"{dim}_index"] = own.astype(np.int32)
        fields[f"{dim}_data"] = _merged_data(frames, dim, options, source)
    fields["response"] = np.concatenate([cells.response for cells in parts])
    if any(cells.trials is not None for cells in parts):
        fields["trials"] = np.concatenate(
            [np.ones_like(c.response) if c.trials is None else c.trials for c in parts]
        )
    starts = np.cumsum([0, *(cells.response.size for cells in parts)])

    def locate(k: int) -> tuple[str, str]:
        i = int(np.searchsorted(starts, k, side="right")) - 1
        word, place = drafts[i].locate(k - starts[i])
        return word, place.replace(", column", f" of {drafts[i].source}, column", 1)

    order = np.lexsort((fields["item_index"], fields["respondent_index"]))
    headers = {draft.header for draft in drafts}
    header = headers.pop() if len(headers) == 1 else None
    return Draft(Cells(**fields), source, locate, header).take(order)


def _recoded(cells: Cells, levels: tuple[str, ...]) -> Cells:
    codes = np.append(level_codes(cells.levels or (), levels), np.inf)
    at = np.nan_to_num(cells.response, posinf=-1).astype(int)
    return replace(cells, response=codes[at], levels=levels)


def _united(lists: Sequence[Any]) -> tuple[np.ndarray, list[np.ndarray]]:
    """All the names, and the positions of each list's. "1.0" is another list's "1"."""
    every, respelt = set().union(*lists), []
    for names in lists:
        own = set(names)
        for name in names:
            plain = _WITH_ZEROS.sub(r"\1", name) if name[-1:] == "0" else name
            respelt.append(plain if plain in every and plain not in own else name)
    codes, united = pd.factorize(np.array(respelt, dtype=object))
    return united, np.split(codes, np.cumsum([*map(len, lists)])[:-1])


def _merged_data(
    frames: list[pd.DataFrame], dim: str, options: Options, source: str
) -> pd.DataFrame:
    """The columns on which the files agree."""
    varies = {k: v for frame in frames for k, v in frame.attrs.get(VARIES, {}).items()}
    columns = {}
    for name in dict.fromkeys(name for frame in frames for name in frame):
        column = pd.concat([frame[name] for frame in frames if name in frame])
        by_owner = column.groupby(level=0, sort=False)
        if (differ := by_owner.nunique() > 1).any():
            varies[name] = (
                f"{source}: column {name!r} varies within {dim} "
                f"{quoted(differ.idxmax())}, from file to file: "
                f"{listing(column[differ.idxmax()].unique())}. Make them agree."
            )
        if name not in varies:
            columns[name] = by_owner.first()
        elif name in options.data_columns(dim):
            raise ValueError(varies[name])
    data = pd.DataFrame(columns)
    data.attrs[VARIES] = varies
    return data
