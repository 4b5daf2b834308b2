"""Options chosen, scored by a key. Until then they are read as unordered levels."""

from __future__ import annotations

import os
from collections.abc import Mapping, Set
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from irt_models.data.cells import OMITTED, Cells
from irt_models.data.draft import Draft
from irt_models.data.known import by_name
from irt_models.data.levels import level_codes, option_text
from irt_models.data.names import positions
from irt_models.data.options import Options, names_a_file
from irt_models.data.unkeyed import TOP_OPTIONS, top_options
from irt_models.io import (
    as_pandas,
    listing,
    log,
    match_columns,
    option,
    quoted,
    read_table,
)


def keyed(draft: Draft, options: Options) -> Draft:
    """Right or wrong, with the options beside."""
    cells = draft.cells
    codes, labels = _choices(cells)
    if is_found := (stated := options.key) is TOP_OPTIONS:
        stated = [labels[k] for k in top_options(cells, codes, labels)]
    given = _by_item(stated, cells.items)
    if lacking := [item for item, x in given.items() if not x]:
        raise draft.error(
            f"the key has no option for item {listing(lacking)}; add it, or leave the "
            f"item out with {option('ignore', lacking[0])}."
        )
    offered = tuple(label for label in labels if label != OMITTED)
    found = level_codes(given, offered)
    if (unknown := np.isinf(found)).any():
        item = given.index[unknown][0]
        raise draft.error(
            f"the key of item {quoted(item)} is {given[item]!r}, but the options are "
            f"{listing(offered)}. Correct it, or if nobody chose it, list all the "
            f"options with {option('levels', ...)}."
        )
    key = pd.Series(
        np.array(offered, object)[found.astype(int)], cells.items, name="key"
    )
    key.attrs["found"] = is_found
    right = pd.Index(labels).get_indexer(pd.Index(key))[cells.item_index]
    if options.absent is None and not is_found and codes.size < np.prod(cells.shape):
        log.info(
            "Empty cells are not answered; to count them as wrong, say %s.",
            option("absent", "wrong"),
        )
    return draft.with_cells(
        response=(codes == right).astype(float),
        levels=None,
        choices=pd.Categorical.from_codes(codes, pd.Index(labels, dtype=object)),
        key=key,
    )


def with_key(cells: Cells, key: Any) -> Cells:
    """Cells that were read without a key, scored by one."""
    return keyed(Draft.of(cells, "responses"), Options(key=key)).cells


def scored_like(cells: Cells, fitted: Cells) -> Cells:
    """Answers to the items of keyed cells, with the options and the key of those.

    Answers of 0 and 1 are left as wrong and right, unless they are such options.
    """
    assert fitted.choices is not None and fitted.key is not None
    names, (codes, labels) = fitted.choices.categories, _choices(cells)
    found = level_codes(labels, tuple(names))[codes]
    # An omission that the fit has no option for is only known to be wrong.
    found[np.array(labels, object)[codes] == OMITTED] = names.get_indexer([OMITTED])[0]
    unknown = {*np.array(labels, object)[codes[np.isinf(found)]]}
    if cells.choices is None and {*labels} <= {"0", "1"} and (unknown or cells.levels):
        if fitted.key_is_found:
            raise ValueError(
                "The fit has no key, so right and wrong say nothing; give the options "
                f"chosen, {listing(names, 12)}."
            )
        return replace(cells, response=np.array(labels, float)[codes], levels=None)
    if unknown:
        raise ValueError(
            f"The answer {listing(sorted(unknown))} is not among the fit's options, "
            f"{listing(names, 12)}; recode it, or mark it missing."
        )
    return replace(
        cells,
        response=(found == names.get_indexer(fitted.key)[cells.item_index]) * 1.0,
        levels=None,
        choices=pd.Categorical.from_codes(found.astype(int), names),
        key=fitted.key,
    )


def _choices(cells: Cells) -> tuple[np.ndarray, list[str]]:
    """Each cell's position among the options, and those as text."""
    if cells.choices is not None:
        return cells.choices.codes, cells.choices.categories.tolist()
    if cells.levels is not None:
        return cells.response.astype(int), [*map(option_text, cells.levels)]
    numbers, codes = np.unique(cells.response, return_inverse=True)
    return codes, [*map(option_text, numbers)]


def _by_item(key: Any, items: pd.Index) -> pd.Series:
    """The right options as text, which is empty where the key has none."""
    if isinstance(key, str) and not names_a_file(key):
        key = key.split(",") if "," in key else key.split() if " " in key else list(key)
    key = key.to_pandas() if hasattr(key, "coords") else as_pandas(key)
    if isinstance(key, str | os.PathLike | pd.DataFrame):
        key = _from_table(key, items)
    if isinstance(key, Mapping | pd.Series):
        named = dict(key.items())
        if len(named) < len(key):
            names = pd.Index([name for name, _ in key.items()])
            twice = listing(names[names.duplicated()].unique())
            raise ValueError(f"key names item {twice} twice; give each one option.")
        at = positions(pd.Index([*named], dtype=object, tupleize_cols=False), items)
        known = [*named.values(), None]
        key = [known[k] for k in at]
    if isinstance(key, Set) or not pd.api.types.is_list_like(key):
        raise ValueError(
            f"key is {key!r}; pass the right options by item or in the items' order, "
            "or a file of them."
        )
    if len(key := list(key)) != len(items):
        raise ValueError(
            f"key has {len(key)} option(s), and the responses {len(items)} items "
            f"({listing(items, 3)}); give one for each, or give them by item."
        )
    for item, right in zip(items, key, strict=True):
        if pd.api.types.is_list_like(right):
            raise ValueError(
                f"The key of item {quoted(item)} is {right!r}; give one option."
            )
    return pd.Series([*map(option_text, key)], items, dtype=object)


def _from_table(given: Any, items: pd.Index) -> pd.Series:
    """A row for each item, or one row with a column for each."""
    table = given if isinstance(given, pd.DataFrame) else read_table(given)
    if len(table) == 1 and (positions(table.columns, items) >= 0).any():
        return table.iloc[0]
    frame = by_name(given, items, "item", "key")[0]
    called = (match_columns(frame, name) for name in ("key", "answer", "correct"))
    columns = next(filter(None, called), [*range(frame.shape[1])])
    if len(columns) != 1:
        raise ValueError(
            f"key is a table with the columns {listing(table.columns)}; give it one "
            "of the items' names, and one called 'key'."
        )
    return frame.iloc[:, columns[0]]
