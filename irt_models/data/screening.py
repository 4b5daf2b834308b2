"""Tell responses from the totals and other lines that a table holds beside them.

A *line* is a respondent or an item. What is certainly no answer is left out, and said.
What may be none is refused until ``ignore`` or ``keep`` settles it.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from irt_models.data.cells import DIMS, Cells
from irt_models.data.draft import Draft
from irt_models.data.levels import number_codes
from irt_models.data.options import Options, is_among
from irt_models.data.subtotals import find_subtotals
from irt_models.data.summaries import find_summaries, is_called_summary
from irt_models.data.trials import with_trials
from irt_models.exceptions import DataWarning, warn
from irt_models.io import listing, option, quoted

# A row of full marks is no respondent under the first names, and may be none under all.
_POSSIBLE = re.compile(
    r"(?i)(points?|marks?) (possible|available)|(possible|full|total) (points|marks)"
    r"|max(imum|imal|\.)?[ _]?(points|marks|score|punkte)|maximum|answer key|barème"
)
_MAYBE_POSSIBLE = re.compile(r"(?i)max\.?|key|points|marks|punkte|possible|out of")


class _Finding(NamedTuple):
    dim: str
    line: int
    reason: str
    sure: bool


def screen(draft: Draft, options: Options) -> tuple[Draft, dict[str, np.ndarray]]:
    """The answers alone, with their trials and levels; and which names remain."""
    draft = draft.with_cells(trials=with_trials(draft.cells, options.trials).trials)
    coords = draft.cells.coords
    kept = {dim: ~is_among(names, options.ignore) for dim, names in coords.items()}
    draft, stay = without_summaries(draft.only(kept), options)
    for dim, mask in kept.items():
        mask[np.flatnonzero(mask)] = stay[dim]
    if options.levels is not None and draft.cells.levels is None:
        codes = number_codes(draft.cells.response, options.levels)
        draft = draft.with_cells(response=codes, levels=options.levels)
    return draft, kept


def without_summaries(
    draft: Draft, options: Options
) -> tuple[Draft, dict[str, np.ndarray]]:
    """Leave out what the arithmetic shows to be a summary."""
    cells = draft.cells
    kept = {dim: np.ones(len(names), bool) for dim, names in cells.coords.items()}
    # The positions of words add up to nothing that anyone wrote down.
    if not draft.is_table or cells.levels is not None:
        return draft, kept
    vouched = {dim: options.keeps(names) for dim, names in cells.coords.items()}
    if not (is_first := draft.is_first()).all():
        cells = cells.take(is_first)
    findings = []
    for found in _findings(cells, kept):
        if kept[found.dim][found.line] and not vouched[found.dim][found.line]:
            kept[found.dim][found.line] = False
            findings.append(found)
    for dim, line, reason, sure in sorted(findings, key=lambda found: found.sure):
        if not sure:
            raise _question(draft, dim, [line], f"may be {reason}")
        warn(
            f"{draft.source}: left out {draft.line(dim, line)}, which is {reason}. If "
            f"it holds answers, say {option('keep', cells.coords[dim][line])} in "
            "as_cells or read_cells.",
            DataWarning,
        )
    return draft.only(kept), kept


def _findings(cells: Cells, kept: dict[str, np.ndarray]) -> Iterator[_Finding]:
    """Each search sees ``kept`` as the caller has left it after the findings so far."""
    passed_over = []
    for dim, summaries in find_summaries(cells).items():
        for summary in summaries:
            reason = f"the {summary.kind} of the others"
            yield _Finding(dim, summary.line, reason, summary.sure)
            name = quoted(cells.coords[dim][summary.line])
            reason = f"a statistic, since the {summary.kind} {name} does not count it"
            passed_over += [_Finding(dim, j, reason, False) for j in summary.skipped]
    for dim, names in cells.coords.items():
        for line, kind, first, last, sure in find_subtotals(cells, dim, kept):
            ends = quoted(names[first]), quoted(names[last])
            reason = "calculated from others, such as {} and {}"
            reason = f"the {kind} of {{}} to {{}}" if kind else reason
            yield _Finding(dim, line, reason.format(*ends), sure)
    for i, name in enumerate(map(str, cells.respondents.tolist())):
        if (sure := bool(_POSSIBLE.fullmatch(name))) or _MAYBE_POSSIBLE.fullmatch(name):
            own = cells.respondent_index == i
            best = pd.Series(cells.response).groupby(cells.item_index).transform("max")
            if own.sum() > 1 and (cells.response == best)[own].all():
                yield _Finding("respondent", i, "the points possible", sure)
    yield from passed_over


def check_no_suspects(draft: Draft, options: Options) -> None:
    """Ask about a line that is named like a summary or ranges far beyond the others."""
    cells = draft.cells
    if not draft.is_table or not cells.response.size:
        return
    response = pd.Series(cells.response, copy=False)
    for dim in DIMS[::-1]:
        names, line = cells.coords[dim], cells.index(dim)
        called = np.array([is_called_summary(str(n)) for n in names.tolist()])
        # Where many are called so, as in "arc_avg", that is what the answers are.
        called &= called.mean() < (0.5 if called.sum() <= 3 else 0.25)
        large, far, top = np.zeros_like(called), np.zeros_like(called), 1.0
        if cells.trials is None and response.max() > 1 and len(names) > 2:
            by_line = response.groupby(line)
            tops = by_line.max().reindex(range(len(names)))
            # Percentages have no usual range. A sparse respondent's few answers may.
            if (top := max(tops.quantile(0.5, "lower"), 1)) <= 12:
                large = (tops > 2 * top).to_numpy()
            if large.any():
                usual = by_line.median().reindex(tops.index)
                far = (usual > max(2 * top, 10)).to_numpy()
        free = ~options.keeps(names)
        if (far & free).any():
            reason = f"holds far larger numbers than the others, which end at {top:g}"
            raise _question(draft, dim, np.flatnonzero(far & free).tolist(), reason)
        plain = ~(called | large)
        for j in np.flatnonzero(~plain & free)[:30]:
            own = cells.response[line == j]
            # An answer of the usual kind goes with the others too, but less closely.
            is_unlike = called[j] and (own.max(initial=0) > top or (own % 1).any())
            fewest = 3 if called[j] else 15
            if _agreement(cells, dim, j, plain, fewest) > (0.5 if is_unlike else 0.9):
                look = "is named like a summary" if called[j] else "holds large numbers"
                raise _question(draft, dim, [j], f"{look} and follows the others' sum")


def _agreement(
    cells: Cells, dim: str, j: int, others: np.ndarray, fewest: int
) -> float:
    """The correlation of line j with the mean of the others, or 0 with too few."""
    line, place = cells.index(dim), cells.index(DIMS[dim == "respondent"])
    own, rest = (
        pd.Series(cells.response[part]).groupby(place[part]).mean()
        for part in (line == j, others[line])
    )
    own, rest = own.align(rest, "inner")
    is_telling = len(own) >= fewest and min(own.std(), rest.std()) > 0
    return own.corr(rest) if is_telling else 0


def _question(draft: Draft, dim: str, lines: list[int], reason: str) -> ValueError:
    names = draft.cells.coords[dim][lines].tolist()
    others = f" (so do {listing(names[1:])})" if names[1:] else ""
    as_data = f", or {as_data_option(names, dim)}" if dim == draft.header else ""
    return draft.error(
        f"{draft.line(dim, lines[0])} {reason}{others}. If it holds no answers, say "
        f"{option('ignore', names[0])}{as_data}; if it does, "
        f"{option('keep', names[0])}."
    )


def as_data_option(names: list[str], header: str) -> str:
    """The option that makes these columns of a wide table describe its rows."""
    dim = DIMS[header == "respondent"]
    return f"{dim}_data=[{listing(names, 12)}] (--{dim}-data)"
