"""Read files of responses as the command line's options describe them."""

import csv
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from irt_cli.options import given
from irt_models import Cells, Structure
from irt_models.interface import names_a_file

DIMS = ("respondent", "item")
_AS_GIVEN = (
    *("layout", "respondent", "item", "response", "transpose", "absent", "trials"),
    *("ignore", "key", "keep", "maximum", "missing"),
    *("separator", "decimal", "encoding", "header_row", "sheet"),
)


def reading_options(
    options: dict[str, Any], structure: Structure | None = None
) -> dict[str, Any]:
    """The arguments of `read_cells`, with the columns that a structure names."""
    # A wide table's columns describe its rows, and would otherwise be read as answers.
    rows = "item" if options["transpose"] else "respondent"
    wanted = {rows: structure.columns(rows)} if structure else {}
    return {
        **given(options, *_AS_GIVEN),
        **{f"{dim}_data": _known(dim, options, wanted.get(dim, ())) for dim in DIMS},
        "levels": [*map(_whole, listed(options["levels"]))] or None,
        "metric": options["metric"] or None,
        "names": dict(map(_path_and_name, options["names"])) or None,
    }


def mark_categories(cells: Cells, options: dict[str, Any]) -> None:
    """Make categories of the columns that ``--text`` names."""
    for name in listed(*options["text"]):
        tables = (cells.respondent_data, cells.item_data)
        if not (holding := [table for table in tables if name in table]):
            raise ValueError(
                f"--text {name!r} is no column of the respondents or of the items."
            )
        for table in holding:
            table[name] = table[name].astype("category")


def listed(*values: str | None) -> list[str]:
    """The entries of comma-separated lists, which are quoted as in CSV."""
    rows = (next(csv.reader([v], skipinitialspace=True)) for v in values if v)
    return [entry.strip() for row in rows for entry in row]


def side_files(options: dict[str, Any]) -> list[Path]:
    """The files that options name, which no output may replace."""
    values = [v for dim in DIMS for v in options.get(f"{dim}_data") or ()]
    values += [v.removesuffix(",rows") for v in given(options, "trials").values()]
    values += map(str, given(options, "priors", "fixed", "key").values())
    return [Path(value) for value in values if names_a_file(value)]


def _path_and_name(text: str) -> tuple[str, str]:
    """Either may hold "=", as HELM's folders do; the path is the part that exists."""
    splits = [(text[: m.start()], text[m.end() :]) for m in re.finditer("=", text)]
    if not splits:
        raise ValueError(f"--names {text!r} has no '='; write --names PATH=NAME.")
    return max(splits, key=lambda s: Path(s[0]).expanduser().exists() * len(s[0]))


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
