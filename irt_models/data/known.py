"""What is known of respondents and items: in the responses' table, or beside it."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from irt_models.data.cells import DIMS, Cells
from irt_models.data.names import name_text, positions
from irt_models.data.options import Options
from irt_models.data.roles import has_role
from irt_models.io import (
    TableOptions,
    as_pandas,
    as_texts,
    as_word,
    counts_from_zero,
    find_column,
    is_unnamed,
    listing,
    log,
    loose_numbers,
    option,
    quoted,
    read_column,
    read_table,
)

# The key, in a data frame's attrs, of why each of a long table's columns is not in it.
VARIES = "varies"


def known_column(cells: Cells, dim: str, name: str) -> pd.Series:
    """A column of the respondents' or items' data, with no gaps and not constant."""
    data, other = getattr(cells, f"{dim}_data"), DIMS[dim == "respondent"]
    if name not in data.columns:
        if name in getattr(cells, f"{other}_data").columns:
            raise ValueError(
                f"Column {name!r} describes the {other}s and varies within each {dim}; "
                f"here a column of the {dim}s is needed."
            )
        known = f"only {listing(data.columns)}" if data.columns.size else "no column"
        raise ValueError(
            data.attrs.get(VARIES, {}).get(name)
            or f"There is no column {name!r}: the {dim}s have {known}. Pass it "
            f"with {option(f'{dim}_data', ...)} in as_cells or read_cells."
        )
    column = data[name]
    if pd.api.types.is_string_dtype(column.dtype):  # trimmed, as a file's text is
        column = column.map(lambda x: as_word(x) if isinstance(x, str) else x)
    if (gaps := column.isna() | column.isin([np.inf, -np.inf, ""])).any():
        raise ValueError(
            f"Column {name!r} has a missing or infinite value for {dim} "
            f"{listing(column.index[gaps], 3)}; fill it in, or leave those {dim}s out."
        )
    if column.nunique() < 2:
        raise ValueError(
            f"Column {name!r} is constant: {quoted(column.iloc[0])} for every {dim}, "
            "so it tells none apart; leave it out."
        )
    return column


def check_no_stray_word(column: pd.Series, dim: str) -> None:
    """Refuse numbers that a word such as "unknown" would turn into categories."""
    if not pd.api.types.is_string_dtype(column.dtype):
        return
    values = column.astype(str).unique()
    parsed = loose_numbers(values)
    numbers, words = parsed[np.isfinite(parsed)], values[np.isnan(parsed)]
    # A few whole numbers beside "65+" or "5more" are the labels of categories.
    are_labels = len(numbers) < (13 if re.search(r"\d", "".join(words)) else 5)
    if 0 < len(words) < len(numbers) and ((numbers % 1).any() or not are_labels):
        owner = column.index[np.argmax(column.astype(str) == words[0])]
        raise ValueError(
            f"Column {column.name!r} holds numbers, but {words[0]!r} for {dim} "
            f"{quoted(owner)}; put a number there, or leave that {dim} out. If each "
            "value is a category, make the column a categorical (--text)."
        )


def constant_columns(
    table: pd.DataFrame, owner: np.ndarray, names: pd.Index, dim: str, options: Options
) -> pd.DataFrame:
    """The columns that have one value for each name. Row i is of ``owner[i]``."""
    wanted = [find_column(table, name) for name in options.data_columns(dim)]
    if table.empty:
        return pd.DataFrame()
    present, first, owner = np.unique(owner, return_index=True, return_inverse=True)
    names, columns, varies = names[present], {}, {}
    is_twice = table.columns.duplicated(keep=False)
    for j, (label, column) in enumerate(table.items()):
        if is_unnamed(name := str(label)) or is_twice[j]:
            continue
        # A column that nobody asked for must not stop the reading.
        try:
            if (i := _first_departure(column, first[owner], options)) is None:
                columns[name] = read_column(column.iloc[first], options).array
                continue
            rows = column.iloc[[first[owner[i]], i]]
            one, other = map(quoted, as_texts(rows))
            varies[name] = (
                f"{table.attrs['source']}: column {name!r} varies within {dim} "
                f"{quoted(names[owner[i]])}: {one} in row {rows.index[0]}, but {other} "
                f"in row {rows.index[1]}. Give each {dim} one value, and leave no gaps."
            )
        except ValueError as error:
            varies[name] = str(error)
        if j in wanted:
            raise ValueError(varies[name])
    data = pd.DataFrame(columns, names)
    data.attrs[VARIES] = varies
    return data


def _first_departure(
    column: pd.Series, head: np.ndarray, options: Options
) -> int | None:
    """The first row whose value is not that in its ``head`` row, however spelt."""
    rows = np.flatnonzero(head != np.arange(len(head)))
    for some in (rows[:50], rows) if rows.size else ():  # most that vary do so at once
        values = read_column(column.iloc[np.r_[some, head[some]]], options)
        own, expected = pd.factorize(values)[0].reshape(2, -1)
        if (own != expected).any():
            return int(some[np.argmax(own != expected)])
    return None


def with_given_data(cells: Cells, options: Options) -> Cells:
    """Add the tables and files in ``respondent_data`` and ``item_data``, by name."""
    changes: dict[str, Any] = {}
    for dim, names in cells.coords.items():
        given = getattr(options, argument := f"{dim}_data")
        changes[argument] = data = getattr(cells, argument).copy()
        is_empty = isinstance(given, list | tuple | pd.Index) and not len(given)
        if not (given is None or is_empty or options.data_columns(dim)):
            frame, rows = by_name(given, names, dim, argument, options.decimal)
            if (rows < 0).any():
                raise ValueError(
                    f"{argument} has no row for {dim} {listing(names[rows < 0], 5)}; "
                    f"its names are {listing(frame.index, 3)}. Give it a row for each "
                    f"{dim}, with the names in its index or in a column."
                )
            if (twice := frame.columns.duplicated()).any():
                raise ValueError(
                    f"{argument} has several columns named "
                    f"{listing(frame.columns[twice])}; rename them."
                )
            for name, column in frame.iloc[rows].items():
                data[str(name)] = column.array
        for name in data.select_dtypes("number") if options.missing else ():
            data[name] = _without_codes(data[name], options)
    return replace(cells, **changes)


def _without_codes(column: pd.Series, options: Options) -> pd.Series:
    """A code for missing is a gap where it lies apart, unlike an age of 9."""
    is_code = column.isin(loose_numbers(options.missing))
    rest = column[~is_code]
    is_code &= (column < rest.min() - 1) | (column > rest.max() + 1)
    if is_code.any():
        log.info("Column %r has a code for missing, which is a gap.", column.name)
    return column.mask(is_code)


def by_name(
    given: Any, names: pd.Index, dim: str, argument: str, decimal: str | None = None
) -> tuple[pd.DataFrame, np.ndarray]:
    """A table indexed by its names, and the row of each of ``names`` in it, or -1."""
    if isinstance(given, str | os.PathLike):
        # The other options, such as the sheet, are those of the responses' file.
        table, own = read_table(given), TableOptions(decimal=decimal)
        raw = pd.DataFrame(as_texts(table), columns=table.columns)
        key: int | None = _key_column(raw, names, dim) or 0
        columns = [read_column(column, own) for _, column in table.items()]
        frame = pd.concat(columns, axis=1).set_axis(table.columns, axis=1)
    else:
        raw = frame = _as_frame(given, dim, argument)
        key = _key_column(raw, names, dim)
    if key is not None:
        others = [j for j, c in enumerate(frame) if j != key and not is_unnamed(str(c))]
        frame = frame.iloc[:, others].set_axis(pd.Index(raw.iloc[:, key]))
    frame = _with_each_name_once(frame[frame.index != ""], dim, argument)
    return frame, positions(frame.index, names)


def _as_frame(given: Any, dim: str, argument: str) -> pd.DataFrame:
    given = given.to_pandas() if hasattr(given, "coords") else as_pandas(given)
    if isinstance(given, pd.Series) and given.name is not None:
        return given.to_frame()
    if isinstance(given, Mapping) and all(
        map(pd.api.types.is_list_like, given.values())
    ):
        return pd.DataFrame(given)
    if not isinstance(given, pd.DataFrame):
        raise ValueError(
            f"{argument} is a {type(given).__name__} with no column names; pass a data "
            f"frame with a row for each {dim}, a named Series, a file, or a list of "
            "the responses' own columns."
        )
    return given


def _key_column(frame: pd.DataFrame, names: pd.Index, dim: str) -> int | None:
    """The column that holds the names, or None for the index."""

    def matches(j: int | None) -> int:
        labels = frame.index if j is None else pd.Index(frame.iloc[:, j].map(as_word))
        return int((positions(labels.unique(), names) >= 0).sum())

    called = [j for j, column in enumerate(frame) if str(column) == str(names.name)]
    called += [j for j, column in enumerate(frame) if has_role(column, dim)]
    called += [j for j, column in enumerate(frame) if str(column).lower() == "id"]
    # Row numbers match names that are numbers only by accident.
    is_numbered = frame.index.name is None and frame.index.dtype.kind in "iu"
    likely: list[int | None] = [*called] if is_numbered else [None, *called]
    if likely and matches(best := max(likely, key=matches)):
        return best
    best = max([None, *range(frame.shape[1])], key=matches)
    if best is not None or not is_numbered:
        return best
    # The row numbers match, and a column of the real names may do so too.
    rivals = [j for j in range(frame.shape[1]) if matches(j) == len(names)]
    numbers = as_texts(frame.index)
    rivals = [j for j in rivals if (as_texts(frame.iloc[:, j]) != numbers).any()]
    if not rivals or not counts_from_zero(frame.index.sort_values()):
        return None
    if len(rivals) == 1 and "0" not in map(name_text, names):
        return rivals[0]
    if len(names) < 3:  # any 0/1 column matches the names 0 and 1
        return None
    column = frame.columns[rivals[0]]
    raise ValueError(
        f"Both the row numbers of {dim}_data and its column {column!r} could name the "
        f"{dim}s; say which, with .set_index({column!r}) or .rename_axis({dim!r})."
    )


def _with_each_name_once(frame: pd.DataFrame, dim: str, argument: str) -> pd.DataFrame:
    frame = frame[frame.index.to_flat_index().notna()]
    owner, names = pd.factorize(np.array([*map(name_text, frame.index)], dtype=object))
    if len(names) == len(frame):
        return frame
    first = np.unique(owner, return_index=True)[1]
    for name, column in frame.items():
        codes = pd.factorize(column)[0]
        if (differ := codes != codes[first[owner]]).any():
            i = differ.argmax()
            both = listing(column.iloc[[first[owner[i]], i]])
            raise ValueError(
                f"In {argument}, column {name!r} varies within {dim} "
                f"{quoted(names[owner[i]])}: {both}. Keep one row for each {dim}."
            )
    return frame.iloc[first]
