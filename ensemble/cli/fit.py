"""The commands ``fit`` and ``report``."""

from __future__ import annotations

import secrets
from pathlib import Path
from typing import Any

import pandas as pd
import xarray as xr

import diagnostics
import irt_models
from ensemble.cli.options import (
    SEEDS,
    check_distinct,
    given,
    read_priors,
    sampling_options,
    table_options,
)
from ensemble.cli.output import (
    Output,
    command,
    counted,
    exit_status,
    formatted,
    intervals,
    reading_notes,
    records,
)
from irt_models.io.atomic import check_output_path
from irt_models.io.output import check_table_path, write_table

N_SHOWN = 10

_EXPORTS = {"leaderboard": "leaderboard", "items": "item_table"}


def run_fit(path: Path, output: Output, options: dict[str, Any]) -> int:
    """Read responses, fit them, save the fit and show the leaders."""
    _check_outputs(path, options)
    priors = read_priors(options["priors"])
    with reading_notes() as notes:
        responses = irt_models.read_responses(
            path,
            **given(
                options,
                "layout",
                "respondent",
                "item",
                "response",
                "transpose",
                "absent",
            ),
            **vars(table_options(options)),
        )
    n_respondents, n_items = responses.shape
    share_missing = float(responses.isnull().mean())
    output.say(
        f"Read {counted(n_respondents, 'respondent')} and {counted(n_items, 'item')} "
        f"from {path}; {share_missing:.1%} of the responses are missing."
    )
    for note in notes:
        output.say(f"  {note}")

    result = irt_models.fit(
        responses,
        **given(options, "variant", "sampler"),
        **sampling_options(options),
        priors=priors,
        converge_on=options["converge_on"] or None,
        n_jobs=options["jobs"],
        seed=secrets.randbelow(SEEDS) if options["seed"] is None else options["seed"],
        progress=not output.quiet,
    )
    irt_models.save(result, options["out"], force=options["force"])
    with output.working("Summarising"):
        convergence = diagnostics.check_convergence(result)
        board = diagnostics.leaderboard(result)
        written = _export(result, options)

    output.say()
    output.say(_describe_fit(result))
    output.verdict(convergence)
    _show_leaders(board, output)
    output.say()
    output.say(f"Wrote {', '.join(written.values())}. For tables, plots and checks:")
    page = options["out"].with_suffix(".html")
    output.say(f"  {command('report', options['out'], '--out', page)}", "cyan")
    output.document(
        {
            "data": {
                "respondents": n_respondents,
                "items": n_items,
                "share_missing": share_missing,
                "notes": notes,
            },
            **{name: result.attrs[name] for name in ("variant", "sampler", "seed")},
            "convergence": convergence.to_dict(),
            "leaderboard": records(board),
            "files": written,
        }
    )
    return exit_status(result, convergence)


def run_report(path: Path, output: Output, options: dict[str, Any]) -> int:
    """Write the page about a saved fit, or about the fit in an ensemble's folder."""
    if (path / "posterior.nc").is_file():
        path = path / "posterior.nc"
    _check_outputs(path, options)
    result = irt_models.load(path)
    with output.working("Checking the model and drawing the plots"):
        convergence = diagnostics.check_convergence(result)
        diagnostics.write_report(
            result, options["out"], force=options["force"], title=options["title"]
        )
        written = _export(result, options)
    output.verdict(convergence)
    output.say(f"Wrote {', '.join(written.values())}.")
    output.document({"convergence": convergence.to_dict(), "files": written})
    return exit_status(result, convergence)


def _check_outputs(source: Path, options: dict[str, Any]) -> None:
    exports = given(options, *_EXPORTS).values()
    check_distinct(source, options["out"], *exports)
    check_output_path(options["out"], force=options["force"])
    for path in exports:
        check_table_path(path, force=options["force"])


def _export(result: xr.DataTree, options: dict[str, Any]) -> dict[str, str]:
    """Write the tables that were asked for; return every output's path by option."""
    for name, path in given(options, *_EXPORTS).items():
        table = getattr(diagnostics, _EXPORTS[name])(result)
        write_table(table.reset_index(), path, force=options["force"])
    return {name: str(path) for name, path in given(options, "out", *_EXPORTS).items()}


def _describe_fit(result: xr.DataTree) -> str:
    how = f"Fitted {result.attrs['variant']} by {result.attrs['sampler']}"
    if "posterior" not in result.children:
        return f"{how}: point estimates."
    sizes = result["posterior"].sizes
    return (
        f"{how}: {counted(sizes['chain'], 'chain')} of "
        f"{counted(sizes['draw'], 'draw')}, seed {result.attrs['seed']}."
    )


def _show_leaders(board: pd.DataFrame, output: Output) -> None:
    top = board.head(N_SHOWN)
    columns = {
        "rank": formatted(top["rank"], "d"),
        "respondent": [str(name) for name in top.index],
        "ability": formatted(top["ability"], "z.2f"),
    }
    if top["lower"].notna().all():
        columns["90% interval"] = intervals(top["lower"], top["upper"], "z.2f")
        columns["P(best)"] = formatted(top["p_best"], ".2f")
    columns["score"] = formatted(top["score"], ".1%")
    if top["flag"].any():
        columns["flag"] = top["flag"].tolist()
    title = "Leaderboard" + (
        f": top {len(top)} of {len(board):,}" if len(board) > len(top) else ""
    )
    output.table(title, columns, n_left=2)
