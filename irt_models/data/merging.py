"""Several files, or a folder of them, as one table of responses."""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from irt_models.data.cells import DIMS, Cells
from irt_models.data.known import VARIES
from irt_models.data.layouts import long_cells, table_cells
from irt_models.data.options import TABLE_SUFFIX, Options
from irt_models.data.roles import has_role, is_long
from irt_models.data.trials import repeats_as_trials, without_repeats
from irt_models.exceptions import DataWarning, warn
from irt_models.io.files import existing_file
from irt_models.io.table import (
    Table,
    as_text,
    listing,
    log,
    option,
    quoted,
    warn_of_look_alikes,
)
from irt_models.io.values import loose_numbers

_WITH_ZEROS = re.compile(r"^(-?\d+)(\.0+|,00?)$")


def list_files(paths: Sequence[Any], options: Options) -> list[Path]:
    """The files, each once, with those in the folders in the order of their names."""
    given = (options.respondent_data, options.item_data, options.trials)
    beside = {_real(data) for data in given if isinstance(data, str | os.PathLike)}
    files = []
    for path in paths:
        if not (folder := Path(path).expanduser()).is_dir():
            files.append(existing_file(path))
            continue
        found = [
            file
            for file in sorted(folder.rglob("*"))
            if file.is_file()
            and _real(file) not in beside
            # Hidden files, and what Excel and macOS leave behind.
            and not re.search(
                r"(^|/)(\.|~\$|__MACOSX)", file.relative_to(folder).as_posix()
            )
        ]
        if others := [f.name for f in found if not TABLE_SUFFIX.search(f.name)]:
            log.info("Passed over %s, which are not named as tables.", listing(others))
        if len(others) == len(found):
            raise ValueError(
                f"The folder '{path}' holds no CSV, TSV, xlsx, Parquet or JSON Lines "
                "file; name the files themselves."
            )
        files += [file for file in found if TABLE_SUFFIX.search(file.name)]
    if not files:
        raise ValueError("The list of files is empty; give at least one.")
    return list({_real(file): file for file in files}.values())


def tables_cells(tables: list[Table], options: Options, source: str) -> Cells:
    """Stack the long tables that have the same columns, and merge all by name."""
    if completed := with_file_names(tables, options):
        tables, options = completed
    parts, alike = [], defaultdict(list)
    for table in tables:
        if is_long(table, options):
            alike[tuple(sorted(map(str.casefold, table.columns)))].append(table)
            continue
        cells = table_cells(table, replace(options, layout="wide"))
        if isinstance(cells.coords[DIMS[options.transpose]], pd.RangeIndex):
            raise table.error(
                "its rows have no names, so they cannot be matched with those of the "
                f"other files; add a column of names, and {option('respondent', ...)}."
            )
        parts.append((table.source, cells))
    for group in alike.values():
        table = _stacked(group, source)
        parts.append((group[0].source, long_cells(table, options)))
    return parts[0][1] if len(parts) == 1 else _merged(parts, options, source)


def _real(path: Any) -> Path:
    return Path(path).expanduser().resolve()


def with_file_names(
    tables: list[Table], options: Options
) -> tuple[list[Table], Options] | None:
    """Where each file holds one respondent or one item, a column that says which."""
    if options.layout == "wide":
        return None
    first = tables[0]
    roles = {
        role: options.named.get(role)
        or next((name for name in first.columns if has_role(name, role)), None)
        for role in (*DIMS, "response")
    }
    lacking = [role for role, name in roles.items() if name is None]
    given = [name for name in roles.values() if name is not None]
    if lacking not in (["respondent"], ["item"]) or not all(
        len(table.match(name)) == 1 for table in tables for name in given
    ):
        return None
    role, key = lacking[0], given[0]
    spare = [
        n
        for n in first.columns
        if all(n != first.columns[first.find(g)] for g in given)
    ]
    spare = [name for name in spare if name not in (options.trials_column, "trials")]
    is_named = len(spare) == 1 and _n_names(first, spare[0]) == 1
    if len(tables) == 1 and (role == "item" or is_named):
        return None  # the table is wide, or a column names the respondent
    if role == "item" and spare and options.response is None:
        return None  # a wide table, one of whose items is called "score"
    if spare and any(len(t.levels(t.find(key))[0]) < len(t.rows) for t in tables):
        return None  # another column tells the rows apart
    labels = _labels([table.source for table in tables])
    if key.lower() == "id" and options.respondent is None:
        role, roles["item"] = "respondent", key
        warn(
            f"Each file was read as a respondent, and column {key!r} as the items. "
            f"Confirm it with {option('item', key)}, or use "
            f"{option('respondent', key)}.",
            DataWarning,
        )
    # A column with one value in each file, and not the same in all, names the file.
    for name in spare:
        values = [t.levels(t.find(name))[0] for t in tables if len(t.match(name)) == 1]
        if sum(map(len, values)) == len(values) == len(tables) and (
            len(set(np.concatenate(values))) > 1
        ):
            if len(spare) == 1:
                return None
            raise first.error(
                f"cannot tell which of {listing(spare)} is the {role} column; name it "
                f"with {option(role, name)}, or leave it out with "
                f"{option('ignore', name)} to go by the files' names."
            )
    log.info("Each file holds one %s, and gives it its name.", role)
    for name in spare if len(tables) == 1 else ():
        if _n_names(first, name) > 1:
            first.warn(
                "no item comes twice, so all the answers were taken as one "
                f"respondent's. If column {quoted(name)} names several, use "
                f"{option(role, name)}; if not, {option('ignore', name)}."
            )
    # The response column is left to be checked on the data, as in any long table.
    roles["response"] = options.response
    roles[role] = column = f"{role} (file)"
    tables = [
        _with_constant(table, column, label)
        for table, label in zip(tables, labels, strict=True)
    ]
    named: dict[str, Any] = roles
    return tables, replace(options, **named)


def _n_names(table: Table, column: str) -> int:
    """How many names a column may hold: none if it has gaps, or only numbers."""
    j = table.columns.index(column)
    words = table.levels(j)[0]
    is_text = table.filled[:, j].all() and np.isnan(loose_numbers(words)).any()
    return len(words) if is_text else 0


def _labels(sources: list[str]) -> list[str]:
    """The parts of the paths that differ, without the suffixes."""
    paths = [Path(TABLE_SUFFIX.sub("", str(_real(source)))).parts for source in sources]
    shared = set.intersection(*map(set, paths))
    return [
        "/".join(p for p in parts if p not in shared) or parts[-1] for parts in paths
    ]


def _with_constant(table: Table, name: str, word: str) -> Table:
    # The code -1 must remain the last word.
    codes = np.where(table.codes < 0, -1, table.codes + 1)
    frame = table.frame
    return replace(
        table,
        codes=np.pad(codes, ((0, 0), (0, 1))),
        words=np.r_[np.array([word], dtype=object), table.words],
        columns=[*table.columns, name],
        frame=None if frame is None else frame.assign(**{name: word}),
    )


def _stacked(tables: list[Table], source: str) -> Table:
    """One table of the rows of several, whose columns may come in any order."""
    first = tables[0]
    if len(tables) == 1:
        return first
    tables = [
        t
        if t.columns == first.columns
        else t.take(columns=[*map(t.find, first.columns)])
        for t in tables
    ]
    words: list[str] = []
    columns = []
    for j in range(len(first.columns)):
        levels, codes = zip(*(table.levels(j) for table in tables), strict=True)
        united, places = _united(levels)
        columns.append(len(words) + np.concatenate([*map(np.take, places, codes)]))
        words += list(united)
    frames = [
        t.frame.set_axis(first.columns, axis=1) for t in tables if t.frame is not None
    ]
    return Table(
        np.array(columns, dtype=np.int32).T,
        np.array(words, dtype=object),
        first.columns,
        np.array(
            [f"{row} of {t.source}" for t in tables for row in t.rows], dtype=object
        ),
        np.concatenate([table.widths for table in tables]),
        source,
        first.separator,
        pd.concat(frames) if len(frames) == len(tables) else None,
    )


def _united(lists: Sequence[Any]) -> tuple[np.ndarray, list[np.ndarray]]:
    """All the names, and the positions of each list's. "1.0" is another list's "1"."""
    every = set().union(*lists)
    respelt, padded = [], []
    for names in lists:
        own = set(names)
        elsewhere = every - own if any(name[:1] == "0" for name in own) else set()
        padded += [n for n in names if n.isdigit() and n.lstrip("0") in elsewhere]
        for name in names:
            plain = _WITH_ZEROS.sub(r"\1", name) if name[-1:] == "0" else name
            respelt.append(plain if plain in every and plain not in own else name)
    if padded:  # a spreadsheet makes 7 of 007, but they may well be two names
        warn(
            f"{padded[0]!r} and {padded[0].lstrip('0')!r}, in different files, count "
            "as different values; if they are one, spell them alike.",
            DataWarning,
        )
    codes, united = pd.factorize(np.array(respelt, dtype=object))
    return united, np.split(codes, np.cumsum([*map(len, lists)])[:-1])


def _merged(parts: list[tuple[str, Cells]], options: Options, source: str) -> Cells:
    sources, all_cells = zip(*parts, strict=True)
    if len(scales := {cells.levels for cells in all_cells if cells.trials is None}) > 1:
        raise ValueError(
            f"{source}: the files have different levels ({listing(scales)}); list "
            f"them all with {option('levels', ...)}."
        )
    names, indices, data = [], [], {}
    for dim in DIMS:
        united, places = _united([[*map(str, c.coords[dim])] for c in all_cells])
        warn_of_look_alikes(united, dim, source)
        names.append(pd.Index(united, name=all_cells[0].coords[dim].name))
        own = (getattr(cells, f"{dim}_index") for cells in all_cells)
        indices.append(np.concatenate([*map(np.take, places, own)]).astype(np.int32))
        frames = [
            getattr(cells, f"{dim}_data").set_axis(united[place])
            for cells, place in zip(all_cells, places, strict=True)
        ]
        data[f"{dim}_data"] = _merged_data(frames, dim, options, source)
    sizes = [cells.response.size for cells in all_cells]
    trials = [
        np.ones(n) if c.trials is None else c.trials
        for n, c in zip(sizes, all_cells, strict=True)
    ]
    has_trials = any(cells.trials is not None for cells in all_cells)
    order = np.lexsort(indices[::-1])
    merged = Cells(
        indices[0],
        indices[1],
        np.concatenate([cells.response for cells in all_cells]),
        *names,
        respondent_data=data["respondent_data"],
        item_data=data["item_data"],
        trials=np.concatenate(trials) if has_trials else None,
        levels=None if has_trials else all_cells[0].levels,
    ).take(order)

    def place(k: int) -> str:
        file = sources[np.searchsorted(np.cumsum(sizes), order[k], side="right")]
        return f"{as_text(float(merged.response[k]))} in {file}"

    if options.trials is False:
        return merged.take(without_repeats(merged, source, place))
    counts = merged.response
    if (
        has_trials
        and ((counts > merged.trials) | (counts % 1 > 0) | (counts < 0)).any()
    ):
        raise ValueError(
            f"{source}: some files count successes in trials, and others hold answers "
            "that are not 0 or 1; read them apart."
        )
    return repeats_as_trials(merged, options, source, place)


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
