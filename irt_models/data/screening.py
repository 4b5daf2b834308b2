"""Tell responses from the totals and other lines that a table holds beside them.

A *line* is a respondent or an item. What is certainly no answer is left out, and said.
What may be none is refused until ``ignore`` or ``keep`` settles it.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd

from irt_models.data.cells import DIMS, Cells
from irt_models.data.draft import Draft
from irt_models.data.levels import number_codes, reads_words
from irt_models.data.options import Options, is_among
from irt_models.data.totals import Total, find_totals, is_called_summary
from irt_models.data.trials import with_trials
from irt_models.exceptions import DataWarning, warn
from irt_models.io import listing, option

# A row of full marks is no respondent under the first names, and may be none under all.
_POSSIBLE = re.compile(
    r"(?i)(points?|marks?) (possible|available)|(possible|full|total) (points|marks)"
    r"|max(imum|imal|\.)?[ _]?(points|marks|score|punkte)|maximum|answer key|barème"
)
_MAYBE_POSSIBLE = re.compile(
    r"(?i)^max\.?$|(\b|_)(key|points?|pts|marks|possible|out of|weights?|solutions?"
    r"|max(imum)?[\W_]+(score|credit|mark)|\w*punkt\w*|puntos|punti|pontos)(\b|_)"
)
# An item may ask about these, but hardly any respondent is called so.
_STATISTIC = re.compile(r"(?i)median|minimum|std|st(andar)?d?\W*dev(iation)?\.?")


def screen(draft: Draft, options: Options) -> tuple[Draft, dict[str, np.ndarray]]:
    """The answers alone, with their trials and levels; and which names remain."""
    draft = draft.with_cells(trials=with_trials(draft.cells, options.trials).trials)
    if reads_words(options):  # these were read as their positions
        draft = draft.with_cells(levels=options.levels)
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
    cells = draft.cells
    kept = {dim: np.ones(len(names), bool) for dim, names in cells.coords.items()}
    # The positions of words add up to nothing that anyone wrote down.
    if not draft.is_table or cells.levels is not None:
        return draft, kept
    vouched = {dim: options.keeps(names) for dim, names in cells.coords.items()}
    if not (is_first := draft.is_first()).all():
        cells = cells.take(is_first)
    found = [*find_totals(cells, vouched), *_points_possible(cells)]
    totals = {(t.dim, t.line): t for t in found if not vouched[t.dim][t.line]}
    for total in sorted(totals.values(), key=lambda total: total.sure):
        _, dim, line, reason = total
        if not total.sure:
            raise _question(draft, dim, [line], f"may be {reason}")
        kept[dim][line] = False
        warn(
            f"{draft.source}: left out {draft.line(dim, line)}, which is {reason}. If "
            f"it holds answers, say {option('keep', cells.coords[dim][line])} in "
            "as_cells or read_cells.",
            DataWarning,
        )
    return draft.only(kept), kept


def _points_possible(cells: Cells) -> Iterator[Total]:
    """Rows of full marks with a name that says so, or that is unlike all others."""
    (n, m), best = cells.shape, np.full(cells.shape[1], -np.inf)
    np.maximum.at(best, cells.item_index, cells.response)
    is_best = cells.response == best[cells.item_index]
    n_best, n_lower = (
        np.bincount(cells.respondent_index[part], minlength=n)
        for part in (is_best, ~is_best)
    )
    names = cells.respondents.to_flat_index().astype(str)
    for i in np.flatnonzero((n_best > 1) & (n_lower == 0)).tolist():
        if _POSSIBLE.fullmatch(names[i]):
            yield Total(0, "respondent", i, "the points possible")
        elif _MAYBE_POSSIBLE.search(names[i]) or (
            i in (0, n - 1) and n > 4 and n_best[i] == m > 2 and _is_unlike(names, i)
        ):
            yield Total(1, "respondent", i, "the points possible")


def _is_unlike(names: pd.Index, i: int) -> bool:
    """Whether this name alone has no digit, as beside "s01", or alone has a space."""
    traits = (np.flatnonzero(names.str.contains(t)) for t in (r"^\D+$", " "))
    return any(rows.tolist() == [i] for rows in traits)


def check_no_suspects(draft: Draft, options: Options) -> None:
    """Ask about a line that is named like a summary or ranges far beyond the others."""
    cells = draft.cells
    if not draft.is_table or not cells.response.size:
        return
    for i, name in enumerate(cells.respondents.tolist()):
        if _STATISTIC.fullmatch(str(name)) and not options.keeps([name])[0]:
            raise _question(draft, "respondent", [i], "is named like a statistic")
    response = pd.Series(cells.response, copy=False)
    for dim in DIMS[::-1]:
        names, line = cells.coords[dim], cells.index(dim)
        called = np.array([is_called_summary(n) for n in names.tolist()])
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
