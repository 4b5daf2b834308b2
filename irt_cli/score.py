"""The command ``score``."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

import diagnostics
import irt_models
from irt_cli.answers import listed, reading_options, side_files
from irt_cli.options import check_distinct
from irt_cli.output import (
    NOT_CONVERGED,
    Output,
    counted,
    reading_notes,
    records,
)
from irt_models import Cells, ConvergenceWarning, DataWarning
from irt_models.exceptions import unspoken
from irt_models.interface import (
    Fitted,
    by_name,
    names_a_file,
    read_newcomers,
    selection,
    some_respondents,
)
from irt_models.io import check_table_path, write_table

N_SHOWN = 50
_FLAGS = {
    "beyond": "may lie outside the fitted scores, and further than predicted",
    "misfit": "answers unlike the fitted, so the interval may be too narrow",
    "unanswered": "has no answers, and so gets the fitted population's score",
    "unlinked": "shares no item with the first subset, so the scores do not compare",
}


def run_score(
    saved: Path, paths: Sequence[Path], output: Output, options: dict[str, Any]
) -> int:
    """Predict full scores from some answers, and say what to ask next."""
    if options["out"]:
        for source in (saved, *paths, *side_files(options)):
            check_distinct(source, options["out"])
        check_table_path(options["out"], force=options["force"])
    if options["exclude"] and not options["next"]:
        raise ValueError("--exclude is for the choice of items; add --next K.")
    result = irt_models.load(saved)
    problem = Fitted(result).problem
    with reading_notes() as notes:
        try:
            reading = reading_options(options)
            cells = read_newcomers(problem, paths, **reading) if paths else None
        except ValueError as error:
            if "no rows of data" in str(error):
                raise ValueError(
                    f"{error} With no answers yet, give no file."
                ) from None
            raise
    if cells is not None:
        more = f" and {len(paths) - 1} more" * (len(paths) > 1)
        output.say(
            f"Read {counted(cells.response.size, 'answer')} by "
            f"{counted(cells.shape[0], 'respondent')} from {paths[0]}{more}; the fit "
            f"has {counted(len(problem.cells.items), 'item')}."
        )
    elif options["next"]:  # a newcomer who has yet to answer
        nothing, items = np.full((1, 1), np.nan), problem.cells.items
        cells = Cells.from_grid(nothing, pd.Index(["newcomer"]), items[:1])
    output.notes(notes)

    table = diagnostics.predict_scores(
        result, cells, by=_by(options, problem.cells.items)
    )
    chosen = (
        _next_for_each(result, cells, options)
        if cells is not None and options["next"]
        else {}
    )
    _show_scores(table, ".2f" if problem.variant.family.ordered else ".1%", output)
    status = result.attrs.get("convergence", "passed")
    document = {"convergence": status, "notes": notes, "scores": records(table)}
    table = table.reset_index()
    if chosen:
        arguments = {
            name: text
            for name, items in chosen.items()
            if (text := selection(result.attrs.get("logs"), items))
        }
        _show_next(chosen, arguments, output)
        document |= {"next": chosen} | ({"arguments": arguments} if arguments else {})
        wide = pd.DataFrame([*chosen.values()], [*chosen], dtype=object)
        table = table.join(wide.rename(columns=lambda k: f"next_{k + 1}"), "respondent")
    if options["out"]:
        write_table(table, options["out"], force=options["force"])
        output.say()
        output.say(f"Wrote {options['out']}.")
    output.document(
        document | {"files": {"out": str(options["out"])} if options["out"] else {}}
    )
    return 0 if status == "passed" else NOT_CONVERGED


def _by(options: dict[str, Any], items: pd.Index) -> str | pd.Series | None:
    """The column's name, or its values if a file of item data has it."""
    for file in filter(names_a_file, options["item_data"] if options["by"] else ()):
        frame, rows = by_name(Path(file), items, "item", "item_data")
        if options["by"] in frame:
            values = frame[options["by"]].iloc[rows[rows >= 0]]
            return values.set_axis(items[rows >= 0])
    return options["by"]


def _next_for_each(
    result: xr.DataTree, cells: Cells, options: dict[str, Any]
) -> dict[Any, list[Any]]:
    k, exclude = options["next"], listed(*options["exclude"])
    with unspoken(ConvergenceWarning, DataWarning):  # the scores have said it all
        return {
            name: irt_models.next_items(
                result, some_respondents(cells, [row]), k, exclude=exclude
            ).tolist()
            for row, name in enumerate(cells.respondents)
        }


def _show_scores(table: pd.DataFrame, pattern: str, output: Output) -> None:
    patterns = dict.fromkeys(table.index.names, "") | {"subset": ".0f"}
    patterns |= {"full score": pattern, "lower": pattern, "answered": ",d", "flag": "s"}
    output.table(
        "Scores", table.rename(columns={"score": "full score"}), patterns, N_SHOWN
    )
    if len(table) > N_SHOWN:
        output.say("--out writes all the rows.")
    for flag, meaning in _FLAGS.items():
        if table["flag"].head(N_SHOWN).str.contains(flag).any():
            output.say(f"{flag}: {meaning}.", "yellow")


def _show_next(
    chosen: dict[Any, list[Any]], arguments: dict[Any, str], output: Output
) -> None:
    output.say()
    part = f": {N_SHOWN} of {len(chosen):,} respondents" * (len(chosen) > N_SHOWN)
    output.say(f"Ask next{part}", "bold")
    for name, items in list(chosen.items())[:N_SHOWN]:
        output.say(f"{name}: {', '.join(map(str, items)) or 'nothing is left'}")
        if name in arguments:
            output.say(f"  {arguments[name]}", "cyan")
