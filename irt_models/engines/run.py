"""What every engine is asked for, what it returns, and how it shows its progress."""

from __future__ import annotations

import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any

import joblib
import numpy as np
import xarray as xr
from rich import progress
from rich.console import Console

from irt_models.exceptions import check_count
from irt_models.model.problem import Problem

_SEEDS = 2**63  # a netCDF attribute holds 64 bits


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The sampling options of ``fit``, checked.

    ``memory.within_memory`` settles ``item_draws`` if that is None, the ``capacity`` of
    a chain in draws, and whether that is less than usual for being ``short_of_memory``.
    """

    draws: int | None
    tune: int | None
    chains: int
    n_jobs: int | None
    seed: int
    progress: bool
    thin: int = 1
    item_draws: bool | None = True
    max_draws: int | None = None
    target_accept: float = 0.9
    capacity: int = 0
    short_of_memory: bool = False

    def __post_init__(self) -> None:
        for name in ("chains", "thin"):
            check_count(name, getattr(self, name))
        for name, minimum in (("draws", 1), ("max_draws", 1), ("tune", 0)):
            if getattr(self, name) is not None:
                check_count(name, getattr(self, name), minimum)
        n_jobs = self.n_jobs
        if n_jobs is not None and (n_jobs == 0 or not isinstance(n_jobs, Integral)):
            raise ValueError(
                f"n_jobs is {n_jobs!r}; pass a number of cores, or -1 for all of them."
            )

    @property
    def n_threads(self) -> int:
        """How many chains run at once; a negative ``n_jobs`` counts as in joblib."""
        wanted = -1 if self.n_jobs is None else self.n_jobs
        if wanted < 0:
            wanted = max(joblib.cpu_count() + 1 + wanted, 1)
        return int(min(wanted, self.chains))

    def kept(self, problem: Problem) -> list[str]:
        """The variables whose draws are stored."""
        keeps_items = self.item_draws is None or self.item_draws
        return [
            name
            for name, dims in problem.dims.items()
            if keeps_items or {"item", "pair"}.isdisjoint(dims)
        ]


@dataclass(frozen=True)
class Outcome:
    """An engine's groups of the result, and how they came about."""

    groups: dict[str, xr.Dataset]
    tune: int = 0
    thin: int = 1
    interrupted: bool = False
    short_of_memory: bool = False
    attrs: dict[str, int] = field(default_factory=dict)


def resolve_seed(seed: Any) -> int:
    """A whole number that reproduces the fit, so that the result can record it."""
    if seed is None:
        return secrets.randbelow(_SEEDS)
    if isinstance(seed, np.random.Generator):
        return int(seed.integers(_SEEDS))
    if not isinstance(seed, Integral) or not 0 <= int(seed) < _SEEDS:
        raise ValueError(
            f"seed is {seed!r}; pass a whole number from 0 to below 2**63, a NumPy "
            "Generator, or None."
        )
    return int(seed)


@contextmanager
def progress_bar(shown: bool) -> Iterator[Callable[[str, int, int], None]]:
    """Yield a function of (what is going on, sweeps done, sweeps planned)."""
    if not shown:
        yield lambda *_: None
        return
    with progress.Progress(
        progress.TextColumn("{task.description:<10}"),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TextColumn("sweeps a chain"),
        progress.TimeElapsedColumn(),
        console=Console(stderr=True),
        redirect_stdout=False,
        refresh_per_second=4,
    ) as bar:
        task = bar.add_task("Starting", total=None)

        def show(description: str, done: int, planned: int) -> None:
            bar.update(task, description=description, completed=done, total=planned)

        yield show
        bar.update(task, description="Sampled")
