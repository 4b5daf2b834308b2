"""What the user says about a file."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd


@dataclass(frozen=True, kw_only=True)
class TableOptions:
    """What the user says about a file; see `read_responses` for the fields."""

    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    header_row: int | None = None
    sheet: str | None = None
    missing: Sequence[Any] = ()
    ignore: Sequence[str] = ()

    def __post_init__(self) -> None:
        for name in ("missing", "ignore"):  # one value, or several
            value = getattr(self, name)
            value = list(value) if pd.api.types.is_list_like(value) else [value]
            object.__setattr__(self, name, [v for v in value if v is not None])
        if self.decimal not in (None, ".", ","):
            raise ValueError(f"decimal is {self.decimal!r}; choose '.' or ','.")
        if self.header_row is not None and self.header_row < 0:
            raise ValueError(
                f"header_row is {self.header_row}; count rows from 1, or give 0 for a "
                "table with no header."
            )


NO_OPTIONS = TableOptions()
