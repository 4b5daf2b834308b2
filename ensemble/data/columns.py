"""Read single columns: their kind, and the spelling of their values."""

import re
import unicodedata
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

# Rarer values share one column, so that a column of identifiers cannot fill memory.
MAX_CATEGORIES = 64
FEWEST_WORDS = 3
# Thai, Lao, Burmese, Khmer, Japanese and Chinese put no spaces between words.
UNSPACED = r"\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"

_NUMBER_KINDS = {"integer", "floating", "mixed-integer-float", "boolean", "decimal"}
_TIME_KINDS = {"date": "dates", "datetime": "dates", "timedelta": "durations"}
# Three zeros after the mark may be a thousand.
_WHOLE_NUMBER = re.compile(r"([-+]?\d{1,18})(?:[.,](?:0{1,2}|0{4,}))?")


def is_text(column: pd.Series) -> bool:
    """Whether a column holds words or categories, not numbers or times."""
    if column.dtype == object:
        present = column.dropna()
        kind = types.infer_dtype(present)
        return len(present) > 0 and kind not in {*_NUMBER_KINDS, *_TIME_KINDS}
    return not (types.is_numeric_dtype(column) or column.dtype.kind in "mM")


def time_kind(column: pd.Series) -> str | None:
    """Whether a column holds "dates" or "durations", in an array or as objects."""
    if column.dtype == object:
        return _TIME_KINDS.get(types.infer_dtype(column.dropna()))
    return {"M": "dates", "m": "durations"}.get(column.dtype.kind)


def is_free_text(column: pd.Series) -> bool:
    """Whether a column holds many different texts of several words, not categories."""
    if not is_text(column):
        return False
    codes, values = value_codes(column)
    is_varied = len(values) > max(min((codes >= 0).sum() / 2, MAX_CATEGORIES), 10)
    n_words = [
        max(len(text.split()), len(re.findall(f"[{UNSPACED}]", text)) / 2)
        for text in map(str, values[:1000])
    ]
    return bool(is_varied and np.mean(n_words) >= FEWEST_WORDS)


def spelling(value: Any) -> str:
    """A value as text. pandas reads the code 3 as 3.0 if its column has a gap."""
    whole = isinstance(value, float) and value.is_integer()
    return str(int(value) if whole else value)


def plain_spelling(value: Any) -> str:
    """The spelling less what files change: case, spaces, and 7 as 007 or 7.0."""
    words = unicodedata.normalize("NFKC", spelling(value)).casefold().split()
    text = " ".join(words).replace("\N{ZERO WIDTH SPACE}", "")
    return str(int(match[1])) if (match := _WHOLE_NUMBER.fullmatch(text)) else text


def find_values(given: Any, known: Any) -> np.ndarray:
    """The position in `known` of each value, or of its only look-alike; else -1."""
    exact = {spelling(value): k for k, value in enumerate(known)}
    found = [exact.get(spelling(value), -1) for value in given]
    if -1 in found:
        alike: dict[str, int] = {}
        for k, plain in enumerate(map(plain_spelling, known)):
            alike[plain] = -1 if plain in alike else k
        found = [
            exact.get(spelling(v), alike.get(plain_spelling(v), -1)) for v in given
        ]
    return np.array(found, dtype=np.intp)


def value_codes(column: pd.Series) -> tuple[np.ndarray, list[Any]]:
    """Each cell's position among the distinct values, -1 if missing; and the values."""
    try:
        codes, values = pd.factorize(column)
    except TypeError:  # lists or dictionaries, for a member that takes them
        codes, values = pd.factorize(column.map(repr, na_action="ignore"))
    return codes, values.tolist()


def rows_of(count: int, n_rows: int) -> str:
    """As in "3 of 20 rows (15%)"."""
    share = count / n_rows
    return f"{count:,} of {n_rows:,} rows ({share:.{0 if share >= 0.01 else 2}%})"


def as_table(X: Any) -> pd.DataFrame | None:
    """A frame or a dense matrix as a frame; None for any other kind of features."""
    if isinstance(X, np.ndarray) and X.ndim == 2:
        return pd.DataFrame(X, copy=False)
    return X if isinstance(X, pd.DataFrame) else None
