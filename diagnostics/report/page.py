"""One offline HTML page that says what a fit found and whether to believe it."""

import functools
from collections.abc import Iterable, Mapping
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd
import xarray as xr

from diagnostics.convergence import check_convergence
from diagnostics.plots.ensemble import Weights
from diagnostics.report import blocks
from diagnostics.report.findings import examine, summarise
from diagnostics.report.panel import panel_parts
from diagnostics.report.sections import ensemble_section, fit_sections
from diagnostics.report.structure import structure_sections
from diagnostics.report.svg import drawing_for_svg
from irt_models import ConvergenceWarning, DataWarning
from irt_models.exceptions import unspoken
from irt_models.interface import is_panel
from irt_models.io import PathLike, as_pandas, atomic_path, check_output_path


def write_report(
    result: xr.DataTree,
    path: PathLike,
    *,
    force: bool = False,
    title: str | None = None,
    weights: Weights | None = None,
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
    sections = [
        (heading, blocks.tables(pd.DataFrame(as_pandas(table)), "", first=50))
        for heading, table in (tables or {}).items()
    ]
    with drawing_for_svg():
        sections.append(("Ensemble", ensemble_section(weights, pruning)))
    # The page says for itself what its tables would warn of.
    with unspoken(ConvergenceWarning, DataWarning), drawing_for_svg():
        if is_panel(result):
            convergence = check_convergence(result)
            sentences, further = panel_parts(result)
            sections += further
        else:
            found = examine(result)
            parts, convergence = structure_sections(found.fit), found.convergence
            sections += [(part.heading, part.blocks) for part in parts]
            sections += fit_sections(found)
            sentences = summarise(found, [p.sentence for p in parts if p.sentence])
    page = _template().render(
        title=title or "Item response report",
        status=convergence.status,
        verdict=str(convergence).split("\n"),
        sentences=[*sentences, *([notes] if isinstance(notes, str) else notes)],
        sections=[section for section in sections if section[1]],
        version=result.attrs["irt_ensemble_version"],
    )
    with atomic_path(path, force=force) as temporary:
        temporary.write_text(page, encoding="utf-8", errors="replace")
    return Path(path)


@functools.cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    source = files("diagnostics.report").joinpath("page.html").read_text("utf-8")
    return environment.from_string(source, {"zip": zip})
