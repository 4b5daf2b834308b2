"""The one way from data frames to cells."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import pandas as pd

from irt_models.data.cells import DIMS, Cells
from irt_models.data.draft import Draft
from irt_models.data.keys import keyed
from irt_models.data.known import with_given_data
from irt_models.data.layouts import long_draft, wide_draft
from irt_models.data.merging import lacking_role, merged
from irt_models.data.names import check_not_pairs, check_spelling, with_storable_names
from irt_models.data.options import Options, is_among
from irt_models.data.ranges import checked_values
from irt_models.data.roles import is_long
from irt_models.data.screening import check_no_suspects, without_summaries
from irt_models.data.trials import without_repeats
from irt_models.io import (
    as_texts,
    find_column,
    log,
    match_columns,
    option,
    table_error,
    without_columns,
)
from irt_models.limits import check_observed_cells

# Completes the options from a look at the first table, as scoring does from a fit.
Adjust = Callable[[pd.DataFrame, Options], Options]


def tables_cells(
    tables: list[pd.DataFrame], options: Options, source: str, adjust: Adjust | None
) -> Cells:
    """The checked cells of some tables, each with a "source" and a "label" in attrs."""
    options.check_not_sparse(source)
    _check_ignored(tables, options)
    tables = [_prepared(table, options) for table in tables]
    options = adjust(tables[0], options) if adjust else options
    layouts = [is_long(table, options) for table in tables]
    if role := lacking_role(tables, options):
        log.info("Each table holds one %s.", role)
        for table in tables:
            table.attrs["owner"] = {role: table.attrs["label"]}
    drafts = [
        (long_draft if role or long else wide_draft)(table, options)
        for table, long in zip(tables, layouts, strict=True)
    ]
    draft = drafts[0]
    if len(drafts) > 1:
        for table, part in zip(tables, drafts, strict=True):
            if isinstance(part.cells.coords[DIMS[options.transpose]], pd.RangeIndex):
                raise table_error(
                    table,
                    "its rows have no names, so they cannot be matched with those of "
                    "the other files; add a column of names, and "
                    f"{option('respondent', ...)}.",
                )
        drafts = [*map(with_storable_names, drafts)]
        draft = without_summaries(merged(drafts, options, source), options)[0]
    if len(drafts) > 1 or layouts[0]:
        check_spelling(draft, options)
    return finish(draft, options)


def finish(draft: Draft, options: Options) -> Cells:
    """Check the names and the values, settle repeats, and add the data given."""
    if 0 in draft.cells.shape:
        raise draft.error("no respondent or no item is left; ignore fewer.")
    check_observed_cells(draft.cells.response.size)
    draft = with_storable_names(draft)
    if draft.is_table:
        check_not_pairs(draft, options)
    if options.key is None or draft.cells.levels is not None:
        draft = checked_values(draft, options)
    if options.key is not None:
        # Once it is scored, a row that holds the key shows as one of full marks.
        options = replace(options, keep=[*options.keep, *draft.cells.items])
        draft = without_summaries(keyed(draft, options), options)[0]
    check_no_suspects(draft, options)
    cells = with_given_data(without_repeats(draft, options), options)
    return replace(
        cells,
        respondents=cells.respondents.rename("respondent"),
        items=cells.items.rename("item"),
        key=None
        if cells.key is None
        else cells.key.loc[cells.items].rename_axis("item"),
        trials=None
        if cells.trials is None or (cells.trials == 1).all()
        else cells.trials,
    )


def _check_ignored(tables: list[pd.DataFrame], options: Options) -> None:
    """Refuse a name in ``ignore`` that is in no header, index or cell."""
    for name in options.ignore:
        if not any(
            match_columns(table, name)
            or is_among(table.index, [name]).any()
            or is_among(pd.unique(as_texts(table).ravel()), [name]).any()
            for table in tables
        ):
            find_column(tables[0], name)


def _prepared(table: pd.DataFrame, options: Options) -> pd.DataFrame:
    """Without the ignored columns, and with one for a name such as "task,rater"."""
    ignored = [j for name in options.ignore for j in match_columns(table, name)]
    table = without_columns(table, ignored)
    for name in (options.respondent, options.item):
        if isinstance(name, str) and "," in name and not match_columns(table, name):
            parts = [find_column(table, part) for part in name.split(",")]
            joined = [*map("/".join, as_texts(table.iloc[:, parts]))]
            table = without_columns(table, parts).assign(**{name: joined})
    return table
