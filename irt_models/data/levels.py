"""Read a table's answers as numbers, and ordered answers as their levels' positions."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from irt_models.data.cells import OMITTED
from irt_models.data.options import Options
from irt_models.io import (
    TRUTH_VALUES,
    as_text,
    distinct,
    is_missing,
    listing,
    loose_numbers,
    option,
    read_numbers,
    table_error,
)


def read_scores(answers: pd.DataFrame, options: Options) -> np.ndarray:
    """Every cell as a number: NaN if it is missing, and infinity if it is no answer.

    Levels that are words become their positions. Those that are numbers wait for
    `number_codes`, since totals are known by their arithmetic.
    """
    if reads_words(options):
        return _read_words(answers, options.levels, options)
    values, is_text = read_numbers(answers, options)
    values[is_text] = np.inf
    if options.levels is None and is_text.any():
        letters = _read_words(answers, ("N", "Y"), options)
        return values if np.isinf(letters).any() else letters
    return values


def reads_words(options: Options) -> bool:
    """Whether a table's answers are read as positions. Options add up to nothing."""
    return are_words(options.levels) or bool(options.levels and options.key is not None)


def option_text(value: Any) -> str:
    """An option as text, with 2 for the "2.0" of a column that has gaps."""
    return re.sub(
        r"^(\d+)\.0$", r"\1", "" if pd.isna(value) else as_text(value).strip()
    )


def sorted_options(words: Any) -> tuple[str, ...]:
    """Each once, whatever its case, with 2 before 10 and omissions last."""
    texts = sorted(map(option_text, words), reverse=True)
    once = {text.casefold(): text for text in texts}.values()
    return tuple(sorted(once, key=lambda t: (t == OMITTED, t.isdecimal() * len(t), t)))


def are_words(levels: tuple[Any, ...] | None) -> bool:
    """Whether there are levels, and not all of them are numbers."""
    has_truth = any(as_text(level).lower() in TRUTH_VALUES for level in levels or ())
    return has_truth or bool(levels and np.isnan(loose_numbers(levels)).any())


def level_codes(words: Any, levels: tuple[Any, ...]) -> np.ndarray:
    """Each word's position among the levels, in any case, or infinity."""
    texts = [*map(as_text, levels)]
    codes = {text.casefold(): k for k, text in enumerate(texts)}
    codes |= {f"{text}.0": k for k, text in enumerate(texts) if text.isdigit()}
    exact = {text: k for k, text in enumerate(texts)}
    return np.array(
        [exact.get(t, codes.get(t.casefold(), np.inf)) for t in map(as_text, words)],
        dtype=float,
    )


def number_codes(response: np.ndarray, levels: tuple[Any, ...]) -> np.ndarray:
    """Each number's position among levels that are numbers, or infinity."""
    if (numbers := pd.Index(loose_numbers(levels))).has_duplicates:
        raise ValueError(f"levels has a number twice: {listing(levels)}.")
    codes = numbers.get_indexer(pd.Index(response))
    return np.where(codes < 0, np.inf, codes)


def with_own_levels(answers: pd.DataFrame, options: Options) -> Options:
    """The options, with the levels of any ordered categoricals among the columns.

    Under a key, the levels are the options that occur.
    """
    if options.key is not None:
        words = distinct(answers)[0]
        found = sorted_options(words[~is_missing(words, options.missing)])
        omitted = [OMITTED] * (options.absent == "wrong")
        return options.with_levels((*(options.levels or found), *omitted))
    if options.levels is not None or options.maximum is not None:
        return options
    orders = {
        tuple(dtype.categories): name
        for name, dtype in answers.dtypes.items()
        if getattr(dtype, "ordered", False)
    }
    longest = max(orders, key=len, default=())
    for order, name in orders.items():
        if order != tuple(level for level in longest if level in order):
            raise table_error(
                answers,
                f"column {name!r} has the levels {listing(order)}, but "
                f"{orders[longest]!r} has {listing(longest)}. List them all with "
                f"{option('levels', ...)}, or give each item's answers as 0, 1, 2, ...",
            )
    # "yes" is right and "no" is wrong, in whichever order they were declared.
    if len(longest) < 2 or loose_numbers(longest).tolist() == [1, 0]:
        return options
    return replace(options, levels=longest)


def _read_words(
    answers: pd.DataFrame, levels: tuple[Any, ...], options: Options
) -> np.ndarray:
    words, cells = distinct(answers)
    codes = level_codes(words, levels)
    # A level may be called "None", unless the user declares that missing.
    empty = levels.index(OMITTED) if OMITTED in levels else np.nan
    codes[np.isinf(codes) & is_missing(words)] = empty
    codes[is_missing(words, options.missing, frozenset())] = np.nan
    return codes[cells]
