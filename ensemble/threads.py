"""Change settings of the whole process in a way that threads cannot mix up."""

import functools
import re
import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from contextvars import ContextVar
from typing import Any

from threadpoolctl import ThreadpoolController

_lock = threading.Lock()
_hidden: ContextVar[tuple[type[Warning], ...]] = ContextVar("hidden", default=())


class _AsksTheThread(type):
    def __subclasscheck__(cls, category: type) -> bool:
        return issubclass(category, _hidden.get())


class _Hidden(Warning, metaclass=_AsksTheThread):
    """In a warning filter, matches whatever the current thread is hiding."""


@contextmanager
def hide_warnings(category: type[Warning] = Warning, start: str = "") -> Iterator[None]:
    """Ignore, in this thread alone, a category's warnings that begin with `start`.

    `warnings.catch_warnings` swaps the filters of the process, and two threads that
    leave it out of turn make its "ignore" permanent.
    """
    filters: Any = warnings.filters
    entry = ("ignore", re.compile(re.escape(start)), _Hidden, None, 0)
    token = _hidden.set((*_hidden.get(), category))
    filters.insert(0, entry)
    try:
        yield
    finally:
        _hidden.reset(token)
        with suppress(ValueError):  # the filters were reset meanwhile
            filters.remove(entry)


def restoring_filters() -> Any:
    """Undo what workers do to the filters; scikit-learn's use `catch_warnings`."""
    is_main = threading.current_thread() is threading.main_thread()
    return warnings.catch_warnings() if is_main else nullcontext()


@functools.cache
def _libraries() -> tuple[ThreadpoolController, ThreadpoolController]:
    found = ThreadpoolController()
    return found.select(user_api="blas"), found.select(user_api="openmp")


@contextmanager
def one_thread() -> Iterator[None]:
    """Hold OpenMP and BLAS to one thread, so that `n_jobs` decides the cores in use."""
    blas, openmp = _libraries()
    with ExitStack() as limits:
        # Threads share BLAS's limit, so only the one that lowers it may restore it.
        with _lock:
            if any(library["num_threads"] > 1 for library in blas.info()):
                limits.enter_context(blas.limit(limits=1))
        limits.enter_context(openmp.limit(limits=1))
        yield
