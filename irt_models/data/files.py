"""Read responses from a file."""

from __future__ import annotations

import io
import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
import xarray as xr
from scipy import sparse

from irt_models.data.arrays import data_cells
from irt_models.data.cells import Cells
from irt_models.data.known import with_given_data
from irt_models.data.logs.formats import FORMATS, logs_table, read_runs
from irt_models.data.logs.run import Run
from irt_models.data.options import TABLE_SUFFIX, Options
from irt_models.data.ranges import check_scores
from irt_models.data.reader import Adjust, tables_cells
from irt_models.data.roles import is_header
from irt_models.exceptions import DataWarning, check_choice, warn
from irt_models.io import (
    PathLike,
    existing_file,
    listing,
    log,
    open_file,
    option,
    read_table,
    unless_damaged,
)

_FOR_CELLS = (
    "trials",
    "levels",
    "respondent_data",
    "item_data",
    "metric",
    "names",
    "key",
)


def read_responses(
    path: PathLike,
    *,
    layout: str = "auto",
    respondent: str | None = None,
    item: str | None = None,
    response: str | None = None,
    transpose: bool = False,
    missing: Any = (),
    ignore: str | Sequence[str] = (),
    absent: str | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    header_row: int | None = None,
    sheet: str | None = None,
    keep: Any = None,
    maximum: float | None = None,
) -> xr.DataArray:
    """Read responses from CSV, TSV, xlsx, Parquet, JSON Lines or a sparse ``.npz``.

    The format, compression, encoding, separator, decimal mark, header and layout
    are recognised from the content. Where a file allows two readings, the error
    names the option that decides. What was recognised is logged to
    ``irt_models.reading`` at the level INFO. The responses must be scores from 0 to 1;
    `read_cells` takes ordered answers and trials too.

    Parameters
    ----------
    path : str or path
        The file, which may be compressed with gzip, bzip2, xz or zip.
    layout, respondent, item, response, transpose, missing, ignore, absent
        As for `as_cells`.
    keep, maximum
        As for `as_cells`.
    separator, decimal, encoding : str, optional
        The character between fields, ``"."`` or ``","``, and a codec's name.
    header_row : int, optional
        The row of column names, counted from 1, or 0 if there is none.
    sheet : str, optional
        The name of a workbook's sheet.

    Returns
    -------
    DataArray of shape (respondent, item)
        As from `as_responses`. Names are text, as written in the file.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "exam.csv")
    ...     _ = path.write_text("id;q1;q2\\n007;yes;0,5\\n008;no;-9\\n")
    ...     responses = read_responses(path, missing=-9)
    >>> responses.sel(respondent="007").values.tolist()
    [1.0, 0.5]
    """
    given = dict(locals())
    cells = read_cells(given.pop("path"), **given)
    check_scores(cells, str(path))
    return cells.to_matrix()


def read_cells(path_or_paths: PathLike | Iterable[PathLike], **options: Any) -> Cells:
    """Read the responses that were given, without making a grid of a long table.

    Parameters
    ----------
    path_or_paths : str or path, or a list of them
        A file as for `read_responses`, several, or a folder. They make one table,
        matched by name. In the logs of lm-evaluation-harness, Inspect and HELM, each
        model under each of its settings is a respondent, and ``task`` is item data.
    **options
        Those of `read_responses` and of `as_cells`, and two for logs. ``metric``
        chooses among several, as in ``"acc"`` or ``"exact_match,strict-match"``; given
        a list, each task takes the first that it has. ``names`` maps the path of a log,
        or of a folder of them, to its respondent.

    Returns
    -------
    Cells

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "runs.csv")
    ...     _ = path.write_text("model,task,correct\\na,x,1\\nb,y,0\\n")
    ...     read_cells(path)
    <Cells: 2 answers by 2 respondents to 2 items>
    """
    for name in options:
        check_choice(
            "option", name, [*(read_responses.__kwdefaults__ or ()), *_FOR_CELLS]
        )
    if isinstance(path_or_paths, str | os.PathLike):
        path_or_paths = [path_or_paths]
    return files_cells(list(path_or_paths), Options(**options))


def files_cells(
    given: Sequence[PathLike], options: Options, adjust: Adjust | None = None
) -> Cells:
    paths = _list_files(given, options)
    source = str(given[0]) + (f" and {len(given) - 1} more" if len(given) > 1 else "")
    # With their own names for the columns, users read a log as any other table.
    may_be_logs = options.respondent is None and options.item is None
    if may_be_logs and (runs := read_runs(paths)):
        return _log_cells(runs, paths, options, source)
    for name, role in (("metric", "response"), ("names", "respondent")):
        if getattr(options, name) is not None:
            raise ValueError(
                f"{source}: {name} is for the logs of {', '.join(FORMATS)}, and there "
                f"are none; choose a table's column with {option(role, ...)}."
            )
    tables, whole = [], replace(options, ignore=())  # the reader knows rows by name too
    for path, label in zip(paths, _labels(paths), strict=True):
        if (file := open_file(path)).kind == "sparse" and len(paths) == 1:
            with unless_damaged(file.source, "npz"):
                matrix = sparse.load_npz(io.BytesIO(file.content))
            return data_cells(matrix, options)
        test = partial(is_header, options=options, source=file.source)
        tables.append(read_table(file, whole, test, keep_totals=True))
        tables[-1].attrs["label"] = label
    if len(paths) > 1:
        log.info("Read %d files as one table.", len(paths))
    return tables_cells(tables, options, source, adjust)


def _log_cells(
    runs: dict[Run, str], paths: list[Path], options: Options, source: str
) -> Cells:
    if options.key is not None:
        raise ValueError(f"{source}: evaluation logs are scored already; give no key.")
    # Each program saves its summaries beside the logs, as .json.
    unread = {*paths} - {run.path for run in runs}
    if others := sorted(str(p) for p in unread if p.suffix != ".json"):
        warn(
            f"{source}: left out {listing(others, 3)}, since only the evaluation logs "
            "were read.",
            DataWarning,
        )
    table, marks = logs_table(
        runs,
        source,
        metric=options.metric or options.response,
        names=options.names,
        top=options.maximum or 1,
        adds_rows=options.adds_rows,
        fitted=options.fitted_logs,
    )
    given = options.respondent_data
    options = replace(
        options,
        respondent="model",
        item="item",
        response="score",
        trials="trials" if "trials" in table else options.trials,
        keep=[*options.keep, *table["model"].unique()],  # no log holds a row of totals
        respondent_data=None,
    )
    cells = tables_cells([table], options, source, None)
    # With one task, what describes it is constant for each model too.
    cells = replace(cells, respondent_data=pd.DataFrame(), _logs=marks)
    return with_given_data(
        cells, replace(options, respondent_data=given, item_data=None)
    )


def _list_files(paths: Sequence[Any], options: Options) -> list[Path]:
    """The files, each once, with those in the folders in the order of their names."""
    given = (options.respondent_data, options.item_data, options.trials, options.key)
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
        if others := [f.name for f in found if not _is_named_as_data(f)]:
            log.info("Passed over %s, which are not named as tables.", listing(others))
        if len(others) == len(found):
            raise ValueError(
                f"The folder '{path}' holds no CSV, TSV, xlsx, Parquet or JSON Lines "
                "file, and no log; name the files themselves."
            )
        files += [file for file in found if _is_named_as_data(file)]
    if not files:
        raise ValueError("The list of files is empty; give at least one.")
    return list({_real(file): file for file in files}.values())


def _is_named_as_data(path: Path) -> bool:
    return bool(TABLE_SUFFIX.search(path.name)) or path.suffix == ".eval"


def _real(path: Any) -> Path:
    return Path(path).expanduser().resolve()


def _labels(sources: list[Path]) -> list[str]:
    """The parts of the paths that differ, without the suffixes."""
    paths = [Path(TABLE_SUFFIX.sub("", str(_real(source)))).parts for source in sources]
    shared = set.intersection(*map(set, paths))
    return [
        "/".join(p for p in parts if p not in shared) or parts[-1] for parts in paths
    ]
