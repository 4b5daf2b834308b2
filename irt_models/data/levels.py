"""Read a table's answers as numbers, and ordered answers as their levels' positions."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from irt_models.data.cells import Cells
from irt_models.data.options import Options
from irt_models.io.table import Table, as_text, as_word, listing, option
from irt_models.io.values import TRUTH_VALUES, is_missing, loose_numbers, read_numbers


def read_scores(table: Table, options: Options) -> np.ndarray:
    """Every cell as a number: NaN if it is missing, and infinity if it is no answer.

    Levels that are words become their positions. Those that are numbers wait for
    `with_level_codes`, since totals are known by their arithmetic.
    """
    if has_word_levels(options):
        return _read_words(table, options.levels, options)
    values, is_text = read_numbers(table, options)
    values[is_text] = np.inf
    if not options.for_matrix and options.levels is None and is_text.any():
        letters = _read_words(table, ("N", "Y"), options)
        return values if np.isinf(letters).any() else letters
    return values


def has_word_levels(options: Options) -> bool:
    """Whether levels were given, and not all of them are numbers."""
    if options.levels is None:
        return False
    words = [as_word(level) for level in options.levels]
    has_truth = any(as_text(word).lower() in TRUTH_VALUES for word in words)
    return has_truth or bool(np.isnan(loose_numbers(words)).any())


def level_codes(words: Any, levels: tuple[Any, ...]) -> np.ndarray:
    """Each word's position among the levels, in any case, or infinity."""
    texts = [as_text(as_word(level)) for level in levels]
    codes = {text.casefold(): k for k, text in enumerate(texts)}
    codes |= {f"{text}.0": k for k, text in enumerate(texts) if text.isdigit()}
    exact = {text: k for k, text in enumerate(texts)}
    return np.array(
        [exact.get(t, codes.get(t.casefold(), np.inf)) for t in map(as_text, words)],
        dtype=float,
    )


def with_level_codes(cells: Cells, options: Options) -> Cells:
    """Cells whose responses are positions among the levels, or infinite if none."""
    response = cells.response
    if not has_word_levels(options):
        numbers = loose_numbers(map(as_word, options.levels))
        if len(set(numbers)) < len(numbers):
            raise ValueError(f"levels has a number twice: {listing(options.levels)}.")
        codes = pd.Index(numbers).get_indexer(pd.Index(response))
        response = np.where(codes < 0, np.inf, codes)
    return replace(cells, response=response, levels=options.levels)


def with_own_levels(answers: Table, options: Options) -> Options:
    """The options, with the levels of any ordered categoricals among the columns."""
    is_open = options.takes_whole_numbers and options.levels is None
    if not is_open or answers.frame is None:
        return options
    orders = {
        tuple(dtype.categories): name
        for name, dtype in zip(answers.columns, answers.frame.dtypes, strict=True)
        if getattr(dtype, "ordered", False)
    }
    longest = max(orders, key=len, default=())
    for order, name in orders.items():
        if order != tuple(level for level in longest if level in order):
            raise answers.error(
                f"column {name!r} has the levels {listing(order)}, but "
                f"{orders[longest]!r} has {listing(longest)}. List them all with "
                f"{option('levels', ...)}, or give each item's answers as 0, 1, 2, ..."
            )
    # "yes" is right and "no" is wrong, in whichever order they were declared.
    is_reversed = loose_numbers(map(as_word, longest)).tolist() == [1, 0]
    return (
        options if len(longest) < 2 or is_reversed else replace(options, levels=longest)
    )


def _read_words(table: Table, levels: tuple[Any, ...], options: Options) -> np.ndarray:
    used = pd.unique(table.codes.ravel())
    words = table.words[used]
    table.check_calculated(words)
    codes = level_codes(words, levels)
    # A level may be called "None", unless the user declares that missing.
    codes[np.isinf(codes) & is_missing(words, ())] = np.nan
    codes[is_missing(words, options.missing, frozenset())] = np.nan
    values = np.full(len(table.words), np.nan)
    values[used] = codes
    return values[table.codes]
