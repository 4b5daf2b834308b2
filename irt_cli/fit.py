"""The commands ``fit``, ``report`` and ``compare``."""

import secrets
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import pandas as pd
import xarray as xr

import diagnostics
import irt_models
from diagnostics.interface import all_standings, boards_of, duel, findings, leaderboards
from irt_cli.answers import listed, mark_categories, reading_options, side_files
from irt_cli.findings import show_boards, show_findings
from irt_cli.options import (
    SEEDS,
    check_distinct,
    given,
    read_priors,
    sampling_options,
)
from irt_cli.output import Output, counted, exit_status, reading_notes, records
from irt_models.interface import (
    Fitted,
    checking_once,
    choose_engine,
    get_variant,
    is_panel,
    read_options,
)
from irt_models.io import check_output_path, check_table_path, write_table

_EXPORTS = {
    "leaderboard": lambda result: (
        diagnostics.leaderboard(result)
        if is_panel(result)
        else leaderboards(all_standings(Fitted(result)))
    ),
    "items": diagnostics.item_table,
    "effects": diagnostics.effect_table,
    "group_table": diagnostics.group_table,
    "loadings": lambda result: findings(result)["loadings"],
    "dif_table": diagnostics.dif_table,
}


@checking_once()
def run_fit(paths: Sequence[Path], output: Output, options: dict[str, Any]) -> int:
    """Read responses, fit them, save the fit and show what it found."""
    _check_outputs([*paths, *side_files(options)], options)
    priors, structure = read_priors(options["priors"]), _structure(options)
    is_rated = len(listed(options["levels"])) > 2
    variant = options["variant"] or ("graded" if is_rated else "2pno")
    choose_engine(options["sampler"] or "auto", variant, priors, structure)
    reading = reading_options(options, structure)

    def read(key: Any) -> irt_models.Cells:
        return irt_models.read_cells(paths, **reading | {"key": key})

    is_unkeyed = get_variant(variant).family.reads_options and "key" not in reading
    with reading_notes() as notes:
        cells = read_options(read) if is_unkeyed else read(reading.get("key"))
    mark_categories(cells, options)
    n_respondents, n_items = cells.shape
    share_missing = 1 - cells.response.size / (n_respondents * n_items)
    source = paths[0] if len(paths) == 1 else f"{paths[0]} and {len(paths) - 1} more"
    output.say(
        f"Read {counted(n_respondents, 'respondent')} and {counted(n_items, 'item')} "
        f"from {source}; {share_missing:.1%} of the responses are missing."
    )
    output.notes(notes)

    sampling = sampling_options(options)
    if options["dif_table"]:
        sampling["item_draws"] = True
    result = irt_models.fit(
        cells,
        variant,
        structure=structure,
        fixed=options["fixed"],
        reverse=_reverse(options),
        **given(options, "sampler"),
        **sampling,
        priors=priors,
        converge_on=options["converge_on"] or None,
        n_jobs=options["jobs"],
        seed=secrets.randbelow(SEEDS) if options["seed"] is None else options["seed"],
        progress=not output.quiet,
    )
    irt_models.save(result, options["out"], force=options["force"])
    try:
        with output.working("Summarising"):
            convergence = diagnostics.check_convergence(result)
            standings = all_standings(Fitted(result))
            boards = [board for own in standings for board in boards_of(own)]
            leads = [board.lead for board in boards if len(board.rows) > 1]
            tables = {"leaderboard": leaderboards(standings), **findings(result)}
            written = _export(result, options, tables)
    except MemoryError as error:
        error.add_note(f"The fit is saved in '{options['out']}'.")
        raise

    output.say()
    output.say(_describe_fit(result))
    if turned := Fitted(result).problem.reversed_items.tolist():
        names = ", ".join(map(str, turned))
        output.say(f"Reversed, and turned round in the scores: {names}.")
    output.verdict(convergence)
    show_boards(boards, output)
    show_findings(tables, output)
    output.say()
    output.say(f"Wrote {', '.join(written.values())}. For tables, plots and checks:")
    page = options["out"].with_suffix(".html")
    output.suggest("report", options["out"], "--out", page)
    output.document(
        {
            "data": {
                "respondents": n_respondents,
                "items": n_items,
                "share_missing": share_missing,
                "notes": notes,
            },
            **{name: result.attrs[name] for name in ("variant", "sampler", "seed")},
            "structure": asdict(Fitted(result).problem.structure),
            "reversed": turned,
            "convergence": convergence.to_dict(),
            **{name: records(table) for name, table in tables.items()},
            "leads": leads,
            "files": written,
        }
    )
    return exit_status(result, convergence)


@checking_once()
def run_report(path: Path, output: Output, options: dict[str, Any]) -> int:
    """Write the page about a saved fit, or about the fit in an ensemble's folder."""
    path = _saved_fit(path)
    _check_outputs([path], options)
    result = irt_models.load(path)
    if not is_panel(result):
        fit = Fitted(result)
        _check_exports(fit.problem.structure, fit.has_item_draws, options)
    elif asked := sorted(given(options, *_EXPORTS).keys() - {"leaderboard"}):
        raise ValueError(
            f"A fit to votes without labels has only a leaderboard; leave "
            f"--{asked[0].replace('_', '-')} out."
        )
    with output.working("Checking the model and drawing the plots"):
        convergence = diagnostics.check_convergence(result)
        diagnostics.write_report(
            result, options["out"], force=options["force"], title=options["title"]
        )
        written = _export(result, options, {})
    output.verdict(convergence)
    output.say(f"Wrote {', '.join(written.values())}.")
    output.document({"convergence": convergence.to_dict(), "files": written})
    return exit_status(result, convergence)


def run_compare(
    path: Path, a: str, b: str, output: Output, options: dict[str, Any]
) -> int:
    """Say by how many points one respondent of a saved fit leads another."""
    result = irt_models.load(_saved_fit(path))
    fit, convergence = Fitted(result), diagnostics.check_convergence(result)
    figures, sentences = duel(fit, a, b, options["dimension"])
    if status := exit_status(result, convergence):
        output.verdict(convergence)
    of_scores = fit.problem.variant.family.score_format
    patterns = {"respondent": "", "score": of_scores, "ability": "z.2f"}
    table = figures.pop("respondents")
    output.table("Scores", table, patterns | {"answered": ",d"}, 2)
    output.say()
    for sentence in sentences:
        output.say(sentence)
    more = {"respondents": records(table), "convergence": convergence.status}
    output.document(figures | more)
    return status


def _saved_fit(path: Path) -> Path:
    """The file itself, or the fit in an ensemble's folder."""
    if path.is_dir() and not (path / "posterior.nc").is_file():
        raise ValueError(
            f"The folder '{path}' holds no fit (posterior.nc); an ensemble that was "
            "only pruned has none. Give what fit, train or weigh wrote."
        )
    return path / "posterior.nc" if path.is_dir() else path


def _reverse(options: dict[str, Any]) -> Any:
    names = listed(*options["reverse"])
    return "auto" if names in ([], ["auto"]) else False if names == ["none"] else names


def _structure(options: dict[str, Any]) -> irt_models.Structure:
    if options["fixed"] and not options["variant"]:
        raise ValueError(
            "--fixed needs the --variant that its numbers are of: those of 2pl, as R's "
            "mirt gives them, are 1.7 times those of 2pno."
        )
    if options["groups"] and options["no_groups"]:
        raise ValueError("--groups and --no-groups contradict each other; give one.")
    structure = irt_models.Structure(
        groups=False if options["no_groups"] else options["groups"],
        **given(options, "dimensions", "clusters", "dif", "nested_in"),
        **given(options, "factors", "bifactor"),
        difficulty_on=listed(*options["difficulty_on"]),
        ability_on=listed(*options["ability_on"]),
    )
    _check_exports(structure, not options["no_item_draws"], options)
    return structure


def _check_exports(
    structure: irt_models.Structure, item_draws: bool, options: dict[str, Any]
) -> None:
    has_terms = structure.difficulty_on or structure.regressors
    if options["effects"] and not has_terms:
        raise ValueError(
            "--effects needs a fit with --difficulty-on, --ability-on or groups."
        )
    if options["loadings"] and not structure.has_loadings:
        raise ValueError("--loadings needs a fit with --factors or --bifactor.")
    if options["dif_table"] and not (structure.dif and item_draws):
        raise ValueError("--dif-table needs a fit with --dif, and no --no-item-draws.")


def _check_outputs(sources: Sequence[Path], options: dict[str, Any]) -> None:
    exports = given(options, *_EXPORTS).values()
    for source in sources:
        check_distinct(source, options["out"], *exports)
        folder = source.expanduser().resolve()
        for path in exports:
            if path.expanduser().resolve().is_relative_to(folder):
                raise ValueError(
                    f"'{path}' lies in '{source}', where the next run would read it "
                    "as responses; write it elsewhere."
                )
    check_output_path(options["out"], force=options["force"])
    for path in exports:
        check_table_path(path, force=options["force"])


def _export(
    result: xr.DataTree, options: dict[str, Any], at_hand: dict[str, pd.DataFrame]
) -> dict[str, str]:
    """Write the tables that were asked for; return every output's path by option."""
    for name, path in given(options, *_EXPORTS).items():
        table = at_hand[name] if name in at_hand else _EXPORTS[name](result)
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
