"""One offline HTML page that says what a fit found and whether to believe it."""

import base64
import io
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2
import matplotlib
import numpy as np
import pandas as pd
import xarray as xr

from diagnostics.draws import variant_of
from diagnostics.plots import checks as plots_checks
from diagnostics.plots import ensemble as plots_ensemble
from diagnostics.plots import items as plots_items
from diagnostics.plots import respondents as plots_respondents
from diagnostics.plots.style import without_pyplot
from diagnostics.report.findings import Findings, examine, summarise
from diagnostics.tables.respondents import compare_respondents
from irt_models.io.atomic import PathLike, atomic_path, check_output_path
from irt_models.priors import get_priors

N_OPEN_ROWS = 10
MAX_ROWS = 2_000
N_COMPARED = 8

_FLAG_MEANINGS = {
    "reversed": "abler respondents do worse: check the label or the answer key",
    "misfit": "the answers depart from the fitted curve (p < 0.05)",
    "all-wrong": "nobody solved it: very hard, or mislabelled",
    "all-right": "everybody solved it",
    "constant": "everyone has the same score, so it has no estimates",
    "uninformative": "it hardly tells these respondents apart",
    "unanswered": "nobody answered it; its estimates are the prior",
}
_HEADINGS = {
    "p_best": "P(best)",
    "rank_lower": "from",
    "rank_upper": "to",
    "rest_correlation": "rest correlation",
    "fit_p_value": "fit p",
    "p_value": "p",
    "item_1": "item",
    "item_2": "other item",
    "rhat": "R-hat",
    "ess_bulk": "bulk ESS",
    "ess_tail": "tail ESS",
    "mcse": "MCSE",
}
_COUNTS = {"rank_lower", "rank_upper", "ess_bulk", "ess_tail"}


@dataclass(frozen=True)
class _Table:
    """A table as text. With ``folded``, the reader opens it by a click."""

    caption: str
    header: list[str]
    rows: list[list[str]]
    numeric: list[bool]
    folded: bool


@dataclass(frozen=True)
class _Figure:
    caption: str
    svg_base64: str


_Block = _Table | _Figure | str


def write_report(
    result: xr.DataTree,
    path: PathLike,
    *,
    force: bool = False,
    title: str | None = None,
    weights: plots_ensemble.Weights | None = None,
    pruning: Any = None,
    tables: Mapping[str, pd.DataFrame] | None = None,
    notes: Iterable[str] = (),
) -> Path:
    """Write one self-contained HTML page about a fit.

    It opens with the convergence verdict and a few plain sentences; tables and plots
    follow. It holds no script and loads nothing. What the fit cannot support, such as
    traces of point estimates, is left out with the reason.

    Parameters
    ----------
    result : DataTree
        A fit.
    path : str or Path
        The file to write. It appears whole or not at all.
    force : bool
        Replace the file if it exists.
    title : str, optional
        The page's heading.
    weights : array, Series or DataFrame, optional
        Vote weights to show, as ``plot_weights`` takes them.
    pruning : array or dict, optional
        Accuracy along a pruning order, or a dict with the arguments ``accuracy``,
        ``baseline`` and ``size`` of ``plot_pruning_curve``.
    tables : dict of DataFrame, optional
        Further tables by heading, shown first.
    notes : list of str
        Further sentences for the opening.

    Returns
    -------
    Path
        The file written.

    Examples
    --------
    >>> import tempfile
    >>> from irt_models import fit, simulate
    >>> responses = simulate("1pno", 20, 10, seed=0).responses
    >>> result = fit(responses, "1pno", seed=0, progress=False)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     write_report(result, f"{folder}/report.html").name
    'report.html'
    """
    check_output_path(path, force=force)
    sections: list[tuple[str, list[_Block]]] = [
        (heading, _tables(pd.DataFrame(table), "", first=50))
        for heading, table in (tables or {}).items()
    ]
    # Text stays text in the SVG, so that the browser's fonts cover every script.
    settings: Any = {"svg.fonttype": "none", "svg.hashsalt": "", "text.usetex": False}
    with without_pyplot(), matplotlib.rc_context(settings), warnings.catch_warnings():
        warnings.filterwarnings(
            "ignore", "Glyph .* missing from font|Matplotlib currently does not support"
        )
        sections.append(("Ensemble", _ensemble(weights, pruning)))
        found = examine(result)
        sections += [
            ("Respondents", _respondents(result, found)),
            ("Items", _items(result, found)),
            ("Model checks", _model_checks(found)),
            ("Sampling", _sampling(result, found)),
        ]
    environment = jinja2.Environment(
        autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    template = files("diagnostics.report").joinpath("page.html").read_text("utf-8")
    page = environment.from_string(template).render(
        title=title or "Item response report",
        status=found.convergence.status,
        verdict=str(found.convergence).split("\n"),
        sentences=[
            *summarise(result, found),
            *([notes] if isinstance(notes, str) else notes),
        ],
        sections=[section for section in sections if section[1]],
        version=result.attrs.get("irt_ensemble_version", ""),
    )
    with atomic_path(path, force=force) as temporary:
        temporary.write_text(page, encoding="utf-8", errors="replace")
    return Path(path)


def _ensemble(weights: plots_ensemble.Weights | None, pruning: Any) -> list[_Block]:
    blocks: list[_Block] = []
    if weights is not None:
        blocks.append(
            _figure(
                plots_ensemble.plot_weights(weights), "Each member's share of the vote."
            )
        )
    if pruning is not None:
        complete = isinstance(pruning, Mapping) and "accuracy" in pruning
        arguments = pruning if complete else {"accuracy": pruning}
        blocks.append(
            _figure(
                plots_ensemble.plot_pruning_curve(**arguments),
                "Accuracy of the first members of the pruning order.",
            )
        )
    return blocks


def _respondents(result: xr.DataTree, found: Findings) -> list[_Block]:
    board = found.board.drop(columns="sd")
    blocks = _tables(
        board,
        "The leaderboard. Intervals hold 90% of the posterior; the score is the mean "
        "response."
        if "posterior" in result.children
        else "The leaderboard. The score is the mean response.",
    )
    blocks.append(
        _figure(plots_respondents.plot_abilities(result), "Abilities, best first.")
    )
    if "posterior" in result.children and len(board) > 1:
        abler = compare_respondents(result, board.index[:N_COMPARED])
        abler.columns = [f"#{k + 1}" for k in range(len(abler))]
        abler.index = pd.Index(
            [f"#{k + 1} {name}" for k, name in enumerate(abler.index)],
            name="respondent",
        )
        blocks += _tables(
            abler, "The probability that the row is abler than the column."
        )
    blocks.append(
        _figure(
            plots_respondents.plot_responses(result),
            "The sorted responses. White cells were not answered.",
        )
    )
    return blocks


def _items(result: xr.DataTree, found: Findings) -> list[_Block]:
    items = found.items[
        [c for c in found.items if not c.endswith(("_lower", "_upper"))]
    ]
    if items["answered"].nunique() == 1:
        items = items.drop(columns="answered")
    flags = pd.DataFrame(
        {
            "items": [items["flag"].str.contains(f).sum() for f in _FLAG_MEANINGS],
            "meaning": _FLAG_MEANINGS.values(),
        },
        index=pd.Index(_FLAG_MEANINGS, name="flag"),
    )
    suspects = items[items["flag"].str.contains("reversed|misfit")]
    return [
        *_tables(flags[flags["items"] > 0], "Flags. An item may carry several."),
        *_tables(
            suspects.sort_values("rest_correlation"),
            "Reversed or misfitting items, the most suspect first.",
        ),
        *_tables(
            items.sort_values("information", ascending=False),
            "The items, the most informative first.",
        ),
        _figure(
            plots_items.plot_item_curves(result),
            "Curves of items from easy to hard. Points are the mean responses of "
            "groups of respondents.",
        ),
        _figure(
            plots_respondents.plot_person_item_map(result),
            "Respondents and items on one scale.",
        ),
        _figure(
            plots_items.plot_information(result),
            "Abilities are measured best where the information is high.",
        ),
    ]


def _model_checks(found: Findings) -> list[_Block]:
    if found.check is None or found.respondent_fit is None:
        return [
            "Predictive checks need draws of the item parameters, and this fit has too "
            "few or none."
        ]
    erratic = found.respondent_fit.query("misfit").drop(columns="misfit")
    return [
        _figure(
            plots_checks.plot_predictive(found.check),
            "The data against data that the fitted model generates.",
        ),
        *_tables(
            found.check.summary,
            "Posterior predictive checks. A small p-value means that the model does "
            "not reproduce that feature of the data.",
        ),
        *_tables(
            found.check.pairs.head(5).set_index("item_1"),
            "The pairs of items that go together most beyond what ability explains. "
            "Among many pairs some will by chance: the row “strongest pair” above "
            "allows for that.",
        ),
        *_tables(
            erratic.sort_values("infit", ascending=False),
            "Respondents whose answers are more erratic than the model expects.",
        ),
    ]


def _sampling(result: xr.DataTree, found: Findings) -> list[_Block]:
    blocks: list[_Block] = []
    table = found.convergence.table
    if table.empty:
        blocks.append("Point estimates have no chains, so there are no traces to show.")
    else:
        shown = table[table["variable"].isin(["ability", "difficulty"])]
        worst = plots_checks.worst_mixing(shown if len(shown) else table, 3)
        blocks += [
            *_tables(found.convergence.summary(), "The worst value of each statistic."),
            _figure(
                plots_checks.draw_traces(result, worst),
                "Traces of the parameters that mix worst, a colour for each chain.",
            ),
            _figure(
                plots_checks.draw_ranks(result, worst),
                "Rank plots of the same parameters. Flat histograms mean that the "
                "chains agree.",
            ),
        ]
    priors = get_priors(result)
    settings = {name: result.attrs[name] for name in ("variant", "sampler", "seed")}
    if "posterior" in result.children:
        chains, draws = (result["posterior"].sizes[dim] for dim in ("chain", "draw"))
        settings["draws kept"] = f"{chains} chains of {draws:,}"
    for name in (*variant_of(result).parameters, "ability_spread"):
        if prior := getattr(priors, name):
            centred = name == "difficulty" and priors.centre_on_data
            settings[f"prior of {name}"] = f"{prior}{', centred on the data' * centred}"
    frame = pd.Series(settings, dtype=str).rename_axis("setting").to_frame("value")
    return [*blocks, *_tables(frame, "How the fit was made.", first=len(frame))]


def _figure(axes: Any, caption: str) -> _Figure:
    figure, buffer = np.ravel(axes)[0].figure, io.BytesIO()
    no_metadata = dict.fromkeys(("Date", "Creator", "Format", "Type"))
    figure.savefig(buffer, format="svg", dpi=130, metadata=no_metadata)
    return _Figure(caption, base64.b64encode(buffer.getvalue()).decode())


def _tables(
    frame: pd.DataFrame, caption: str, first: int = N_OPEN_ROWS
) -> list[_Block]:
    """A table's first rows, and the rest folded away, without empty columns."""
    if frame.empty:
        return []
    shown = frame.head(MAX_ROWS)
    shown = shown.loc[:, (shown.notna() & (shown != "")).to_numpy().any(axis=0)]
    header = [
        _HEADINGS.get(name, str(name)) for name in (shown.index.name or "", *shown)
    ]
    columns = [
        [str(name) for name in shown.index],
        *(_texts(c) for _, c in shown.items()),
    ]
    rows = [list(row) for row in zip(*columns, strict=True)]
    numeric = [False, *(dtype.kind in "iuf" for dtype in shown.dtypes)]
    blocks: list[_Block] = [_Table(caption, header, rows[:first], numeric, False)]
    if len(rows) > first:
        more = f"Rows {first + 1} to {len(rows):,} of {len(frame):,}"
        blocks.append(_Table(more, header, rows[first:], numeric, True))
    return blocks


def _texts(column: pd.Series) -> list[str]:
    if column.dtype.kind == "b":
        column = column.map({True: "yes", False: "no"})
    pattern = "{}"
    if column.dtype.kind == "f":
        pattern = "{:z,.0f}" if column.name in _COUNTS else "{:z.3f}"
    return ["" if pd.isna(value) else pattern.format(value) for value in column]
