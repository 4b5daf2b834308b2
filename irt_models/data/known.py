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
from irt_models.data.options import Options
from irt_models.data.roles import has_role
from irt_models.exceptions import DataWarning, warn
from irt_models.io.files import open_file, read_table
from irt_models.io.frames import as_pandas, counts_from_zero
from irt_models.io.header import is_unnamed
from irt_models.io.table import (
    Table,
    TableOptions,
    as_text,
    as_word,
    listing,
    option,
    quoted,
)
from irt_models.io.values import loose_numbers, read_column

# The key, in a data frame's attrs, of why each of a long table's columns is not in it.
VARIES = "varies"

_WHOLE = re.compile(r"0*(\d+)(\.0*)?")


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


def warn_of_missing_codes(cells: Cells, options: Options) -> None:
    """Point out the user's code for "not answered" where it would count as data."""
    words = [as_text(as_word(code)) for code in options.missing]
    for dim in DIMS if words else ():
        for name, column in getattr(cells, f"{dim}_data").items():
            if column.dtype.kind in "iuf":
                is_code = column.isin(loose_numbers(words))
                rest = column[~is_code]  # an age of 9 among others is no code
                is_code &= (column < rest.min() - 1) | (column > rest.max() + 1)
            else:
                is_code = column.astype(str).isin(words)
            if is_code.any():
                warn(
                    f"Column {name!r} has {quoted(column[is_code].iloc[0])} for {dim} "
                    f"{listing(column.index[is_code], 3)}, which was kept as a value: "
                    "the codes for missing apply to the responses alone. Mend it "
                    "before a structure uses that column.",
                    DataWarning,
                )


def constant_columns(
    table: Table, owner: np.ndarray, names: pd.Index, dim: str, options: Options
) -> pd.DataFrame:
    """The columns that have one value for each name. Row i is of ``owner[i]``."""
    wanted = [table.find(name) for name in options.data_columns(dim)]
    present, first, owner = np.unique(owner, return_index=True, return_inverse=True)
    names = names[present]
    heads, columns, varies = table.take(rows=first), {}, {}
    for j, name in enumerate(table.columns):
        if is_unnamed(name) or table.columns.count(name) > 1:
            continue
        # A column that nobody asked for must not stop the reading.
        try:
            if (i := _first_departure(table, j, first[owner], options)) is None:
                columns[name] = read_column(heads, j, options).set_axis(names)
                continue
            k = first[owner[i]]
            varies[name] = (
                f"{table.source}: column {name!r} varies within {dim} "
                f"{quoted(names[owner[i]])}: {quoted(table.row(k)[j])} in row "
                f"{table.rows[k]}, but {quoted(table.row(i)[j])} in row "
                f"{table.rows[i]}. Give each {dim} one value, and leave no gaps."
            )
        except ValueError as error:
            varies[name] = str(error)
        if j in wanted:
            raise ValueError(varies[name])
    data = pd.DataFrame(columns, names)
    data.attrs[VARIES] = varies
    return data


def _first_departure(
    table: Table, j: int, head: np.ndarray, options: Options
) -> int | None:
    """The first row whose value is not that in its ``head`` row, however spelt."""
    rows = np.flatnonzero(table.codes[:, j] != table.codes[head, j])
    for some in (rows[:50], rows) if rows.size else ():  # most that vary do so at once
        pairs = table.take(columns=[j]).take(rows=np.r_[some, head[some]])
        own, expected = pd.factorize(read_column(pairs, 0, options))[0].reshape(2, -1)
        if (own != expected).any():
            return int(some[np.argmax(own != expected)])
    return None


def with_given_data(cells: Cells, options: Options) -> Cells:
    """Add the tables and files in ``respondent_data`` and ``item_data``, by name."""
    for dim, names in cells.coords.items():
        given = getattr(options, argument := f"{dim}_data")
        if given is None or options.data_columns(dim) or _is_empty_list(given):
            continue
        frame, rows = by_name(given, names, dim, argument, options)
        if (rows < 0).any():
            raise ValueError(
                f"{argument} has no row for {dim} {listing(names[rows < 0], 5)}; its "
                f"names are {listing(frame.index, 3)}. Give it a row for each {dim}, "
                "with the names in its index or in a column."
            )
        if (twice := frame.columns.duplicated()).any():
            raise ValueError(
                f"{argument} has several columns named "
                f"{listing(frame.columns[twice])}; rename them."
            )
        data = getattr(cells, argument).copy()
        for name, column in frame.iloc[rows].items():
            data[str(name)] = column.array
        changes: dict[str, Any] = {argument: data}
        cells = replace(cells, **changes)
    return cells


def by_name(
    given: Any, names: pd.Index, dim: str, argument: str, options: Options | None = None
) -> tuple[pd.DataFrame, np.ndarray]:
    """A table indexed by its names, and the row of each of ``names`` in it, or -1."""
    if isinstance(given, str | os.PathLike):
        # The other options, such as the sheet, are those of the responses' file.
        table = read_table(open_file(given), TableOptions())
        raw = pd.DataFrame({j: table.text(j) for j in range(len(table.columns))})
        raw = raw.set_axis(table.columns, axis=1)
        key: int | None = _key_column(raw, names, dim) or 0
        own = TableOptions(decimal=options.decimal if options else None)
        frame = pd.concat(
            [read_column(table, j, own) for j in range(raw.shape[1])], axis=1
        ).set_axis(table.columns, axis=1)
    else:
        raw = frame = _as_frame(given, dim, argument)
        key = _key_column(raw, names, dim)
    if key is not None:
        others = [j for j, c in enumerate(frame) if j != key and not is_unnamed(str(c))]
        frame = frame.iloc[:, others].set_axis(pd.Index(raw.iloc[:, key]))
    frame = _with_each_name_once(frame[frame.index != ""], dim, argument)
    return frame, positions(frame.index, names)


def positions(given: pd.Index, names: pd.Index) -> np.ndarray:
    """Where each name is among those given, or -1.

    Failing "007", 7 will do, and failing "q1", "Q1": if only one name is like it.
    """
    ours, theirs = _texts(names), _texts(given)
    exact = dict(zip(theirs, range(len(theirs)), strict=True))
    found = np.array([exact.get(text, -1) for text in ours], dtype=np.intp)
    if (lost := np.flatnonzero(found < 0)).size:
        taken, spare = set(ours), dict[str, int]()
        for text, k in exact.items():
            if text not in taken:
                spare[_plain(text)] = -1 if _plain(text) in spare else k
        found[lost] = [spare.pop(_plain(ours[i]), -1) for i in lost]
    return found


def _texts(names: pd.Index) -> list[str]:
    return [
        "/".join(map(str, name)) if isinstance(name, tuple) else as_text(as_word(name))
        for name in names.to_flat_index()
    ]


def _plain(text: str) -> str:
    return match[1] if (match := _WHOLE.fullmatch(text)) else text.casefold()


def _is_empty_list(given: Any) -> bool:
    return isinstance(given, list | tuple | pd.Index) and not len(given)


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
    rivals = [
        j for j in rivals if _texts(pd.Index(frame.iloc[:, j])) != _texts(frame.index)
    ]
    if not rivals or not counts_from_zero(frame.index.sort_values()):
        return None
    if len(rivals) == 1 and "0" not in _texts(names):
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
    owner, names = pd.factorize(np.array(_texts(frame.index), dtype=object))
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
