"""Names, values and options as messages spell them."""

import logging
from collections.abc import Iterable
from typing import Any

# What a reader decided on its own is logged here, at the level INFO.
log = logging.getLogger("irt_models.reading")


def quoted(value: Any) -> str:
    """A name or value for a message: on one line, and not endless."""
    value = value.item() if getattr(value, "shape", None) == () else value
    if isinstance(value, str) and len(value) > 60:
        value = value[:57] + "..."
    return repr(value)


def listing(values: Iterable[Any], most: int = 8) -> str:
    """The first few values, quoted, and how many more there are."""
    values = list(values)
    more = f" and {len(values) - most:,} more" if len(values) > most else ""
    return ", ".join(map(quoted, values[:most])) + more


def option(name: str, value: Any) -> str:
    """Spell an option for Python and for the command line, for a message."""
    flag = f"--{name.replace('_', '-')}"
    if value is True:
        return f"{name}=True ({flag})"
    if value is ...:
        return f"{name}=... ({flag})"
    return f"{name}={quoted(value)} ({flag} {quoted(value)})"


def table_error(data: Any, message: str) -> ValueError:
    """An error about a table or a column, which names its source if it has one."""
    source = getattr(data, "attrs", {}).get("source")
    return ValueError(f"{source}: {message}" if source else message)
