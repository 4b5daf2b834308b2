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
    table_problem,
)
from irt_models.io import check_table_path, write_table

N_SHOWN = 50
_TABLES = (".csv", ".tsv", ".txt", ".xlsx", ".parquet")
_FLAGS = {
    "beyond": "may lie outside the fitted scores, where the interval is wider",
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
    if options["variant"] or saved.suffix.lower() in _TABLES:
        return _score_on_table(saved, paths, output, options)
    result = irt_models.load(saved)
    problem, cells = Fitted(result).problem, None
    if problem.cells.key_is_found and paths and not (options["next"] or options["by"]):
        return _score_abilities(result, problem, paths, output, options)
    with reading_notes() as notes:
        if paths:
            cells = _read(problem, "fit", paths, output, options)
    if cells is None and options["next"]:  # a newcomer who has yet to answer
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
    _show_scores(table, problem.variant.family.score_format, output)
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
    _finish(table, document, output, options)
    return 0 if status == "passed" else NOT_CONVERGED


def _score_on_table(
    saved: Path, paths: Sequence[Path], output: Output, options: dict[str, Any]
) -> int:
    """Give abilities on the scale of known item parameters."""
    if not (variant := options["variant"]):
        raise ValueError(
            f"{saved} is no fit. If it holds item parameters, name their model, as in "
            "--variant 2pl."
        )
    if saved.suffix.lower() == ".nc":
        raise ValueError(f"{saved} is a fit, which has its model; leave out --variant.")
    if not paths or options["next"] or options["by"]:
        raise ValueError(
            "A table of item parameters gives abilities from a file of answers; add "
            "one, and leave out --next and --by, which need a fit."
        )
    problem = table_problem(saved, variant)[0]
    return _score_abilities(saved, problem, paths, output, options)


def _score_abilities(
    scale: xr.DataTree | Path,
    problem: Any,
    paths: Sequence[Path],
    output: Output,
    options: dict[str, Any],
) -> int:
    """Give abilities alone, on a table's scale or on that of a fit without a key."""
    kind, variant = "table" if isinstance(scale, Path) else "fit", options["variant"]
    with reading_notes() as notes:
        cells = _read(problem, kind, paths, output, options)
        drawn = irt_models.score_respondents(scale, cells, variant=variant, seed=0)
    output.notes(notes)
    ability = pd.DataFrame(
        drawn.to_numpy().reshape(-1, cells.shape[0]),
        None,
        drawn.get_index("respondent"),
    )
    lower, upper = ability.quantile([0.05, 0.95]).to_numpy()
    table = pd.DataFrame({"ability": ability.mean(), "sd": ability.std()})
    answered = np.bincount(cells.respondent_index, minlength=len(table))
    table = table.assign(lower=lower, upper=upper, answered=answered)
    patterns = {"respondent": ""} | dict.fromkeys(("ability", "sd", "lower"), ".2f")
    output.table("Abilities", table, patterns | {"answered": ",d"}, N_SHOWN)
    document = {"notes": notes, "scores": records(table)}
    _finish(table.reset_index(), document, output, options)
    is_sound = isinstance(scale, Path) or scale.attrs["convergence"] == "passed"
    return 0 if is_sound else NOT_CONVERGED


def _read(
    problem: Any, kind: str, paths: Sequence[Path], output: Output, options: dict
) -> Cells:
    try:
        cells = read_newcomers(problem, paths, **reading_options(options))
    except ValueError as error:
        if "no rows of data" in str(error):
            raise ValueError(f"{error} With no answers yet, give no file.") from None
        raise
    more = f" and {len(paths) - 1} more" * (len(paths) > 1)
    output.say(
        f"Read {counted(cells.response.size, 'answer')} by "
        f"{counted(cells.shape[0], 'respondent')} from {paths[0]}{more}; the {kind} "
        f"has {counted(len(problem.cells.items), 'item')}."
    )
    return cells


def _finish(
    table: pd.DataFrame, document: dict, output: Output, options: dict[str, Any]
) -> None:
    files = {"out": str(options["out"])} if options["out"] else {}
    if files:
        write_table(table, options["out"], force=options["force"])
    if len(table) > N_SHOWN or files:
        output.say()
        output.say(f"Wrote {files['out']}." if files else "--out writes all the rows.")
    output.document(document | {"files": files})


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
