"""What the user says about responses."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Set
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, field
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from irt_models.exceptions import check_choice
from irt_models.io import TableOptions, as_text, listing, option

TABLE_SUFFIX = re.compile(
    r"(?i)\.(csv|tsv|txt|xlsx|parquet|(nd)?json(l|lines)?)(\.(gz|bz2|xz|zip))?$"
)


@dataclass(frozen=True, kw_only=True)
class Options(TableOptions):
    """The arguments of `read_cells`."""

    layout: str = "auto"
    respondent: str | None = None
    item: str | None = None
    response: str | None = None
    transpose: bool = False
    absent: str | None = None
    key: Any = None
    keep: Any = None
    maximum: float | None = None
    trials: Any = None
    levels: Any = None
    respondent_data: Any = None
    item_data: Any = None
    metric: Any = None
    names: Any = None
    # The marks of the fit on which newcomers' logs are to be scored.
    fitted_logs: str | None = None
    # Whether `trials` ended in "rows".
    adds_rows: bool = False
    # By dimension, the columns that a structure names. A table need not have them.
    covariates: Mapping[str, list[str]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("layout", self.layout, ("auto", "wide", "long"))
        keep = self.keep if pd.api.types.is_list_like(self.keep) else [self.keep]
        self._set(keep=[as_text(name) for name in keep if name is not None])
        if isinstance(self.trials, str):
            self._parse_trials(self.trials)
        if self.levels is not None:
            self._set(levels=_checked_levels(self.levels))
        is_counted = self.trials is not None or self.adds_rows
        if self.key is not None and (is_counted or self.maximum is not None):
            raise ValueError(
                "Under a key each response is one option chosen; leave out trials and "
                "maximum, or the key."
            )
        if self.layout == "wide" and (self.item or self.response):
            raise ValueError(
                "Only a long table has an item and a response column; leave them out, "
                f"or use {option('layout', 'long')}."
            )
        if self.layout == "wide" and self.trials_column:
            raise ValueError(
                f"Only a long table has a column of trials, such as {self.trials!r}; "
                "for a wide one, give one number, or a table like the responses'."
            )
        if (top := self.maximum) is not None and not (
            isinstance(top, Real) and 0 < float(top) < np.inf
        ):
            raise ValueError(f"maximum is {top!r}; give the full score, such as 100.")

    def _set(self, **values: Any) -> None:
        for name, value in values.items():
            object.__setattr__(self, name, value)

    def with_levels(self, levels: tuple[Any, ...]) -> Options:
        """Levels that the reader found, and which need not be two or more."""
        changed = copy(self)
        changed._set(levels=levels)
        return changed

    def _parse_trials(self, text: str) -> None:
        counts = re.sub(r"(^|, ?)rows$", "", text)
        self._set(adds_rows=self.adds_rows or counts != text, trials=counts or None)
        if TABLE_SUFFIX.search(counts):
            self._set(trials=Path(counts))
        elif counts.isdecimal():
            self._set(trials=int(counts))

    def check_not_sparse(self, source: str) -> None:
        if self.key is not None:
            check_choice("absent", self.absent or "missing", ("missing", "wrong"))
        elif self.absent is not None:
            raise ValueError(
                f"{source}: absent={self.absent!r} is for sparse matrices only, or for "
                "options with a key; leave it out, and leave unanswered cells empty or "
                "NaN."
            )

    @property
    def named(self) -> dict[str, str]:
        """The column that the user chose for each role."""
        roles = ("respondent", "item", "response")
        return {r: name for r in roles if (name := getattr(self, r)) is not None}

    @property
    def trials_column(self) -> str | None:
        """The column of a long table that the user named as the trials."""
        return self.trials if isinstance(self.trials, str) else None

    def data_columns(self, dim: str) -> list[Any]:
        """The table's own columns that the user named as respondent or item data."""
        given = getattr(self, f"{dim}_data")
        if isinstance(given, str):
            return [] if names_a_file(given) else [given]
        is_list = isinstance(given, list | tuple | pd.Index)
        is_names = is_list and all(map(pd.api.types.is_scalar, given))
        return list(given) if is_names else []

    def keeps(self, names: Iterable[Any]) -> np.ndarray:
        return is_among(names, self.keep)


def is_among(names: Any, wanted: Iterable[Any]) -> np.ndarray:
    if not (texts := set(map(as_text, wanted))):
        return np.zeros(len(names), dtype=bool)
    return np.array([as_text(name) in texts for name in names], dtype=bool)


def names_a_file(text: str) -> bool:
    """Whether text that may name a column names a file instead, present or not."""
    with suppress(OSError):  # a key may be too long for a file's name
        return bool(TABLE_SUFFIX.search(text)) or Path(text).expanduser().is_file()
    return False


def _checked_levels(levels: Any) -> tuple[Any, ...]:
    if isinstance(levels, Set | dict) or not pd.api.types.is_list_like(levels):
        raise ValueError(
            f"levels is {levels!r}; pass a list of the answers from low to high, such "
            "as ['no', 'perhaps', 'yes']."
        )
    levels = tuple(pd.Index(list(levels), dtype=object).infer_objects().tolist())
    texts = {as_text(level) for level in levels if not pd.isna(level)}
    if len(texts - {""}) < max(len(levels), 2):
        raise ValueError(
            f"levels is [{listing(levels)}]; list two or more answers, each once and "
            "none empty."
        )
    return levels
