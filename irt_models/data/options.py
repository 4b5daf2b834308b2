"""What the user says about responses, and where they came from."""

from __future__ import annotations

import re
from collections.abc import Callable, Set
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from irt_models.exceptions import check_choice
from irt_models.io.table import TableOptions, as_text, as_word, listing, option

TABLE_SUFFIX = re.compile(
    r"(?i)\.(csv|tsv|txt|xlsx|parquet|(nd)?json(l|lines)?)(\.(gz|bz2|xz|zip))?$"
)


@dataclass(frozen=True, kw_only=True)
class Options(TableOptions):
    """The options of `read_responses` and of `read_cells`."""

    layout: str = "auto"
    respondent: str | None = None
    item: str | None = None
    response: str | None = None
    transpose: bool = False
    absent: str | None = None
    trials: Any = False
    levels: Any = None
    respondent_data: Any = None
    item_data: Any = None
    metric: Any = None
    # A matrix holds scores from 0 to 1 and nothing else. Cells hold whole numbers
    # too, and what is known of respondents and items.
    for_matrix: bool = True
    # Cells for a variant that takes no whole numbers, where a 9 is a stray code.
    scores_only: bool = False
    # For newcomers' answers: the names of the fit's items, which show the layout.
    fitted_items: pd.Index | None = None
    # And whether the fit has trials, so that a 0 or 1 beside "trials" is a count too.
    fitted_trials: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("layout", self.layout, ("auto", "wide", "long"))
        if self.layout == "wide" and (self.item or self.response):
            raise ValueError(
                "Only a long table has an item and a response column; leave them out, "
                f"or use {option('layout', 'long')}."
            )
        if isinstance(self.trials, str) and TABLE_SUFFIX.search(self.trials):
            object.__setattr__(self, "trials", Path(self.trials))
        if self.layout == "wide" and self.trials_column:
            raise ValueError(
                f"Only a long table has a column of trials, such as {self.trials!r}; "
                "for a wide one, give one number, or a table like the responses'."
            )
        if self.levels is not None:
            object.__setattr__(self, "levels", _checked_levels(self.levels))

    @property
    def takes_whole_numbers(self) -> bool:
        """Whether responses above 1 need neither trials nor levels."""
        return not (self.for_matrix or self.scores_only)

    @property
    def named(self) -> dict[str, str]:
        """The column that the user chose for each role."""
        roles = ("respondent", "item", "response")
        return {r: name for r in roles if (name := getattr(self, r)) is not None}

    @property
    def trials_column(self) -> str | None:
        """The column of a long table that the user named as the trials."""
        is_name = isinstance(self.trials, str) and self.trials != "rows"
        return self.trials if is_name else None

    def data_columns(self, dim: str) -> list[Any]:
        """The table's own columns that the user named as respondent or item data."""
        given = getattr(self, f"{dim}_data")
        if isinstance(given, str):
            return [] if names_a_file(given) else [given]
        is_list = isinstance(given, list | tuple | pd.Index)
        is_names = is_list and all(map(pd.api.types.is_scalar, given))
        return list(given) if is_names else []


class Origin(NamedTuple):
    """Where cells came from, for messages. In them, text is infinite.

    ``locate`` takes a cell's position, and gives its value as written and its place.
    ``columns`` is the dimension that runs along the header of a wide table.
    """

    source: str
    locate: Callable[[int], tuple[str, str]]
    columns: str | None
    is_file: bool = False

    def error(self, k: Any, message: str) -> ValueError:
        """An error that starts with the value and the place of cell k."""
        return ValueError(f"{self.source}: {self.locate(int(k))[1]} {message}")


def names_a_file(text: str) -> bool:
    """Whether text that may name a column names a file instead, present or not."""
    return bool(TABLE_SUFFIX.search(text)) or Path(text).expanduser().is_file()


def _checked_levels(levels: Any) -> tuple[Any, ...]:
    if isinstance(levels, Set | dict) or not pd.api.types.is_list_like(levels):
        raise ValueError(
            f"levels is {levels!r}; pass a list of the answers from low to high, such "
            "as ['no', 'perhaps', 'yes']."
        )
    levels = tuple(pd.Index(list(levels), dtype=object).infer_objects().tolist())
    texts = {as_text(as_word(level)) for level in levels if not pd.isna(level)}
    if len(texts - {""}) < max(len(levels), 2):
        raise ValueError(
            f"levels is [{listing(levels)}]; list two or more answers, each once and "
            "none empty."
        )
    return levels
