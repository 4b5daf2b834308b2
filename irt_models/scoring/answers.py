"""Newcomers' answers, matched to the items of a fit and checked against them."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
import xarray as xr

from irt_models.data.arrays import as_cells, data_cells, naming_as_cells
from irt_models.data.cells import OMITTED, Cells, oriented
from irt_models.data.files import files_cells
from irt_models.data.keys import scored_like
from irt_models.data.layouts import row_names
from irt_models.data.levels import are_words, level_codes
from irt_models.data.logs.documents import fitted_names
from irt_models.data.names import positions
from irt_models.data.options import Options
from irt_models.data.roles import columns_for, has_role, is_long
from irt_models.exceptions import DataWarning, warn
from irt_models.io import PathLike, listing, option
from irt_models.model.families.base import refuse_response
from irt_models.model.problem import Problem
from irt_models.scoring.bank import Bank, shares


def matched(bank: Bank, responses: Any) -> tuple[Cells, np.ndarray]:
    """The answers as cells of all the fit's items, and the items that were named."""
    cells, asked = read_answers(problem := bank.problem, responses)
    with naming_as_cells(responses):
        if problem.variant.family.reads_options:
            cells = scored_like(cells, problem.cells)
        cells = _as_positions(cells, problem)
        if problem.cells.trials is None:
            problem.variant.family.check_scale(cells)
    _check_range(bank, cells)
    return cells, asked


def read_answers(problem: Problem, responses: Any) -> tuple[Cells, np.ndarray]:
    """The same, before their values are checked or numbered as the fit's."""
    items = problem.cells.items
    if isinstance(responses, xr.DataArray) and responses.dims == ("item",):
        responses = responses.expand_dims("respondent")
    if isinstance(responses, Mapping):
        responses = pd.Series(responses)
    kept = items
    if isinstance(responses, pd.Series):  # a few of many items, at each step of a test
        kept, responses = responses.index, _one_respondent(responses)
    if not isinstance(cells := responses, Cells):
        with naming_as_cells(responses):
            cells = _read(partial(data_cells, responses), problem, Options(), kept)
    renamed = fitted_names(problem.cells._logs, cells._logs)
    # As text, because a file keeps the name 7 as "7".
    given = cells.items.astype(str).map(lambda name: renamed.get(name, name))
    if _names_items(responses, given, items):
        advice = "Rename them, or drop those columns, rows or files."
        asked = item_positions(items, given, advice)
    elif len(given) == len(items):
        asked = np.arange(len(items))
    else:
        raise ValueError(
            f"responses has {len(given)} unnamed columns and the fit "
            f"{len(items)} items; pass a DataFrame whose columns name the items."
        )
    cells = replace(
        cells, item_index=asked[cells.item_index], items=items, item_data=pd.DataFrame()
    )
    return cells.take(np.lexsort((cells.item_index, cells.respondent_index))), asked


def read_newcomers(
    problem: Problem, paths: Sequence[PathLike], **options: Any
) -> Cells:
    """As `read_cells`, with what the fit settles: its items, levels and covariates."""
    read = partial(files_cells, paths)
    return _read(read, problem, Options(**options), problem.cells.items)


def item_positions(items: pd.Index, names: Any, advice: str) -> np.ndarray:
    """Where one name or several stand among the fit's items."""
    names = names.values if isinstance(names, xr.DataArray) else names
    names = names if pd.api.types.is_list_like(names) else [names]
    given = pd.Index([str(name) for name in names], dtype=object)
    found = items.astype(str).get_indexer(given)
    if (found < 0).any():  # a spreadsheet may have turned 007 into 7, or 7 into 7.0
        found = positions(items, given)
    if (found < 0).any():
        raise ValueError(
            f"The fit has no item {listing(given[found < 0])}; its items are "
            f"{listing(items, 3)}. {advice}"
        )
    return found


def chosen_items(items: pd.Index, names: Any) -> np.ndarray:
    """The positions of the argument ``items``, each once; None means all."""
    if names is None:
        return np.arange(len(items))
    found = pd.unique(item_positions(items, names, "Take it out of items."))
    if not len(found):
        raise ValueError("items is empty; name at least one, or leave it out for all.")
    return found


def as_evidence(bank: Bank, answers: Cells) -> Cells:
    """The answers as the fit's likelihood would have read them."""
    # The fit learned nothing of the items that it left out.
    answers = answers.take(np.isnan(bank.settled)[answers.item_index])
    least, most = bank.problem.bounds[:, answers.item_index]
    if (novel := (shares(answers) < least) | (shares(answers) > most)).any():
        names = listing(answers.items[np.unique(answers.item_index[novel])])
        warn(
            f"An answer to item {names} is at a level that no fitted respondent "
            "reached there, so it tells of ability as the nearest level does. If it is "
            "no mistake, refit with levels= that list every possible answer.",
            DataWarning,
        )
        answers = replace(answers, response=answers.response.clip(least, most))
    return replace(answers, response=bank.problem.as_read(answers.response))


def mention_silent(answers: Cells) -> None:
    if len(silent := answers.respondents[answers.totals("respondent")[1] == 0]):
        warn(
            f"No answers for respondent {listing(silent)}; each gets the prior.",
            DataWarning,
        )


def _one_respondent(answers: pd.Series) -> Cells | pd.DataFrame:
    name = 0 if answers.name is None else answers.name
    row = pd.Index([name], name="respondent", tupleize_cols=False)
    if answers.empty:
        return Cells.from_grid(np.zeros((1, 0)), row, answers.index)
    if answers.index.has_duplicates:
        long = {"respondent": name, "item": answers.index, "response": answers.array}
        return pd.DataFrame(long)
    values = answers.infer_objects().to_numpy()[np.newaxis]
    return pd.DataFrame(values, row, answers.index).infer_objects()


def _read(
    read: Callable[..., Cells], problem: Problem, options: Options, kept: pd.Index
) -> Cells:
    """Call the reader with the options that the fit implies."""
    fitted = problem.cells
    adjust = partial(_adjusted, fitted)
    options = replace(
        options,
        # An array's columns are numbered.
        keep=[*options.keep, *kept, *range(len(kept))],
        fitted_logs=fitted._logs,
        covariates={"respondent": problem.structure.columns("respondent")},
    )
    if fitted.key is not None and options.key is options.levels is None:
        return _read_by_key(partial(read, adjust=adjust), problem, options)
    if options.levels is not None or fitted.levels is None:
        return read(options, adjust)
    try:
        return read(replace(options, levels=fitted.levels), adjust)
    except ValueError:
        with suppress(ValueError):
            if are_words(fitted.levels):  # they may be given as their positions
                return read(options, adjust)
        raise


def _read_by_key(
    read: Callable[..., Cells], problem: Problem, options: Options
) -> Cells:
    """Options chosen, scored by the fit's key; or else right and wrong."""
    fitted = problem.cells
    assert fitted.choices is not None
    offered = [label for label in fitted.choices.categories if label != OMITTED]
    if options.absent is None and OMITTED in fitted.choices.categories:
        options = replace(options, absent="wrong")  # as the fit's empty cells were
    try:
        cells = read(replace(options, key=fitted.key, levels=offered))
    except ValueError:
        with suppress(ValueError):
            if (cells := read(options)).response.max(initial=0) <= 1:
                return cells
        raise
    if problem.variant.family.reads_options:
        return cells
    if cells.choices is not None and {*cells.choices} in ({"0"}, {"1"}, {"0", "1"}):
        raise ValueError(
            "Answers of only 0 and 1 may be options of this test, or wrong and right. "
            f"Read them with as_cells and {option('key', ...)}, or with "
            "levels=[0,1] (--levels 0,1)."
        )
    return cells


def _adjusted(fitted: Cells, table: pd.DataFrame, options: Options) -> Options:
    """Find a column of trials, or rows that are the fit's items."""
    if is_long(table, options):
        called = columns_for(table, "trials")
        if fitted.trials is not None and options.trials is None and called:
            return replace(options, trials=table.columns[called[0]])
    elif not options.transpose:
        rows, answers = row_names(table, options)

        def names_items(names: pd.Index) -> bool:
            return bool((positions(fitted.items, names) >= 0).any())

        is_open = rows.name is not None and not has_role(rows.name, "respondent")
        are_items = has_role(rows.name, "item") or (is_open and names_items(rows))
        turned = are_items and not names_items(answers.columns)
        return replace(options, transpose=bool(turned))
    return options


def _as_positions(cells: Cells, problem: Problem) -> Cells:
    """Number the answers as the fit did. Words may be given as their positions."""
    levels, numbers = (
        problem.cells.levels,
        problem.variant.family.levels(problem.constants),
    )
    if not levels and cells.levels and numbers:
        return _as_fitted_numbers(cells, cells.levels, np.array(numbers, float))
    if not levels or cells.levels == levels or cells.trials is not None:
        return cells
    if cells.levels is None:
        return cells if are_words(levels) else as_cells(cells, levels=levels)
    labels = np.array(cells.levels, object)[cells.response.astype(int)]
    codes = level_codes(cells.levels, levels)[cells.response.astype(int)]
    if np.isinf(codes).any():
        raise ValueError(
            f"The answer {listing(set(labels[np.isinf(codes)]))} is not among the "
            f"fit's levels, {listing(levels, 12)}; recode it, or mark it missing."
        )
    return replace(cells, response=codes, levels=levels)


def _as_fitted_numbers(
    cells: Cells, levels: Sequence[Any], numbers: np.ndarray
) -> Cells:
    """Give levels the numbers of a fit that had plain ratings, such as 1 to 4."""
    if len(levels) != len(numbers):
        if are_words(tuple(levels)):
            raise ValueError(
                f"The answers have the levels {listing(levels, 12)}, but the fit has "
                f"the numbers {numbers[0]:g} to {numbers[-1]:g}; give those numbers, "
                "or as many levels."
            )
        numbers = np.array(levels, float)
    return replace(cells, response=numbers[cells.response.astype(int)], levels=None)


def _check_range(bank: Bank, cells: Cells) -> None:
    family, name = bank.family_of(cells), bank.problem.variant.name
    family.check(cells, name)
    # A newcomer may be the first to reach a level that the fit has on other items.
    least, most = bank.problem.bounds[0].min(), bank.problem.bounds[1].max()
    outside = (shares(cells) < least) | (shares(cells) > most)
    advice = "correct it, or give as_cells its trials."
    if family.levels(bank.problem.constants):
        advice = "correct it, or refit with levels= that list every possible answer."
    refuse_response(cells, outside, name, f"answers from {least:g} to {most:g}", advice)


def _names_items(responses: Any, given: pd.Index, items: pd.Index) -> bool:
    """Whether the columns, called ``given``, are to be matched by name."""
    if isinstance(responses, Cells | pd.DataFrame):
        return True
    if isinstance(responses, xr.DataArray):
        return oriented(responses).dims[1] in responses.indexes
    frame = nw.from_native(responses, pass_through=True)
    if not isinstance(frame, nw.DataFrame | nw.LazyFrame):
        return False
    # Other libraries' columns must have names, even where the items have none.
    made_up = list(given) == [f"column_{k}" for k in range(len(given))]
    nameless = made_up or items.equals(pd.RangeIndex(len(items)))
    return not nameless or bool(given.isin(items.astype(str)).any())
