"""Read files of responses as the command line's options describe them."""

from __future__ import annotations

import csv
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from irt_cli.options import given, table_options
from irt_models import Cells, Structure
from irt_models.data.cells import DIMS
from irt_models.data.files import files_cells
from irt_models.data.options import Options, names_a_file
from irt_models.model.variants import Variant

_LAYOUT = ("layout", "respondent", "item", "response", "transpose", "absent")


def read_answers(
    paths: Sequence[Path],
    options: dict[str, Any],
    variant: Variant,
    structure: Structure,
    fitted: Cells | None = None,
) -> Cells:
    """The cells of files and folders, with the columns that the structure names."""
    trials, levels = options.get("trials"), listed(options.get("levels"))
    # A wide table's columns describe its rows, and would otherwise be read as answers.
    rows = "item" if options.get("transpose") else "respondent"
    wanted = {dim: structure.columns(dim) if dim == rows else [] for dim in DIMS}
    chosen = Options(
        **given(options, *_LAYOUT),
        **vars(table_options(options)),
        trials=_whole(trials) if trials else False,  # a repeated row counts once
        levels=[*map(_whole, levels)] or None,
        metric=options.get("metric") or None,
        respondent_data=_known("respondent", options, wanted["respondent"]),
        item_data=_known("item", options, wanted["item"]),
        for_matrix=False,
        scores_only=not (trials or levels or variant.family.ordered),
        fitted_items=None if fitted is None else fitted.items,
        fitted_trials=fitted is not None and fitted.trials is not None,
    )
    cells = files_cells(paths, chosen)
    for name in listed(*options.get("text") or ()):
        tables = (cells.respondent_data, cells.item_data)
        if not (holding := [table for table in tables if name in table]):
            raise ValueError(
                f"--text {name!r} is no column of the respondents or of the items."
            )
        for table in holding:
            table[name] = table[name].astype("category")
    return cells


def listed(*values: str | None) -> list[str]:
    """The entries of comma-separated lists, which are quoted as in CSV."""
    rows = (next(csv.reader([v], skipinitialspace=True)) for v in values if v)
    return [entry.strip() for row in rows for entry in row]


def side_files(options: dict[str, Any]) -> list[Path]:
    """The files that options name, which no output may replace."""
    values = [v for dim in DIMS for v in options.get(f"{dim}_data") or ()]
    values += given(options, "trials", "priors").values()
    return [Path(value) for value in values if names_a_file(value)]


def _whole(text: str) -> int | str:
    return int(text) if re.fullmatch(r"0|-?[1-9][0-9]*", text) else text


def _known(
    dim: str, options: dict[str, Any], wanted: Sequence[str]
) -> Path | list[str]:
    """One file, or else columns of the responses' own table."""
    values = options.get(f"{dim}_data") or ()
    if not (files := [*filter(names_a_file, values)]):
        return [*dict.fromkeys([*listed(*values), *wanted])]
    if len(values) > 1:
        raise ValueError(
            f"--{dim}-data names the file '{files[0]}' and more; give one file, or "
            "columns of the responses' own table."
        )
    return Path(files[0])
