"""Warning classes, and the checks of arguments that several modules share."""

import inspect
import os
import warnings
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from numbers import Integral
from pathlib import Path
from typing import Any


class ConvergenceWarning(UserWarning):
    """A fit did not pass its convergence check, or could not be checked."""


class DataWarning(UserWarning):
    """The responses can be fitted, but say less than the result suggests."""


_OURS = tuple(
    f"{Path(__file__).parents[1] / package}{os.sep}"
    for package in ("irt_models", "diagnostics", "ensemble", "irt_cli")
)
_unspoken: ContextVar[tuple[type[Warning], ...]] = ContextVar("unspoken", default=())


@contextmanager
def unspoken(*categories: type[Warning]) -> Iterator[None]:
    """Silence ``warn`` in this thread alone, which ``catch_warnings`` cannot."""
    token = _unspoken.set((*_unspoken.get(), *categories))
    try:
        yield
    finally:
        _unspoken.reset(token)


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn at the line of the first caller outside our packages."""
    if issubclass(category, _unspoken.get()):
        return
    frame, level = inspect.currentframe(), 1
    while frame is not None and frame.f_code.co_filename.startswith(_OURS):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def check_choice(name: str, value: Any, choices: Collection[str]) -> None:
    """Raise unless ``value`` is one of ``choices``."""
    if not isinstance(value, str) or value not in choices:
        listed = ", ".join(repr(choice) for choice in choices)
        raise ValueError(f"Unknown {name} {value!r}; choose one of {listed}.")


def check_count(name: str, value: Any, minimum: int = 1) -> None:
    """Raise unless ``value`` is a whole number of at least ``minimum``."""
    if (
        isinstance(value, bool)
        or not isinstance(value, Integral)
        or int(value) < minimum
    ):
        raise ValueError(
            f"{name} is {value!r}; pass a whole number of at least {minimum}."
        )
