"""Run the trials of a benchmark: in parallel, saved one by one, and resumable.

A trial is a function and a dictionary of its arguments. It takes its seeds from those
arguments and returns rows, so the table does not depend on who ran which trial when.
"""

import hashlib
import json
import os
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, fields
from functools import partial, wraps
from itertools import takewhile
from pathlib import Path
from typing import Any

import click
import pandas as pd
from joblib import Parallel, delayed, parallel_config
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress
from threadpoolctl import threadpool_limits

from benchmarks.datasets import Dataset, load_datasets

Row = Mapping[str, Any]
TrialFunction = Callable[..., Iterable[Row]]


@dataclass(frozen=True)
class Runner:
    """Where and how trials run. The fields are the options of `runner_options`."""

    out: Path = Path("runs")
    data: Path | None = None
    only: tuple[str, ...] = ()
    quick: bool = False
    jobs: int = 1
    scheduler: str | None = None
    minutes: float | None = None

    def datasets(self) -> dict[str, Dataset]:
        """Return the sets chosen by ``--data`` and ``--only``."""
        try:
            return load_datasets(self.data, self.only or None)
        except ValueError as error:
            raise click.UsageError(str(error)) from error

    def folder(self, name: str) -> Path:
        """Return the folder for a study's tables and figures."""
        folder = self.out / (f"{name}-quick" if self.quick else name)
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    def run(
        self, name: str, function: TrialFunction, trials: Sequence[Row]
    ) -> pd.DataFrame:
        """Call ``function(**trial)`` for each trial that has not been saved yet.

        Arguments are JSON values or a `Dataset`. The table has the rows of every saved
        trial in the order of ``trials``, each led by the trial's arguments (a data set
        by its name). Saved trials are recognised by their arguments alone: after a
        change of code, delete the study's folder.
        """
        folder = self.folder(name) / "trials"
        folder.mkdir(exist_ok=True)
        paths = [folder / _file_name(function, trial) for trial in trials]
        saved = {path: _read(path) for path in paths}
        pending = {
            path: trial
            for path, trial in zip(paths, trials, strict=True)
            if saved[path] is None
        }
        console = Console(stderr=True)
        if pending and self.minutes != 0:
            columns = *Progress.get_default_columns(), MofNCompleteColumn()
            with Progress(*columns, console=console) as progress, self._backend():
                done = len(saved) - len(pending)
                bar = progress.add_task(name, total=len(saved), completed=done)
                for path, text in self._execute(function, pending):
                    _write(path, text)
                    saved[path] = json.loads(text)
                    progress.advance(bar)
                    done += 1
                    if not console.is_terminal:
                        console.print(f"{name}: {done} of {len(saved)} trials")
        if n_missing := sum(rows is None for rows in saved.values()):
            console.print(
                f"{name}: {n_missing} of {len(saved)} trials have not run; the tables "
                "leave them out. Repeat the command to go on."
            )
        return pd.DataFrame([row for rows in saved.values() for row in rows or []])

    def _execute(
        self, function: TrialFunction, pending: Mapping[Path, Row]
    ) -> Iterator[tuple[Path, str]]:
        deadline = time.monotonic() + 60 * (self.minutes or float("inf"))
        in_time = takewhile(lambda _: time.monotonic() < deadline, pending.items())
        # Bound in a partial, the data travel with the task. As an argument, joblib
        # would scatter them to one Dask worker, and they would die with it.
        calls = (delayed(partial(_call, function, *job))() for job in in_time)
        return Parallel(return_as="generator_unordered", batch_size=1)(calls)

    @contextmanager
    def _backend(self) -> Iterator[None]:
        if self.scheduler is None:
            with parallel_config(n_jobs=self.jobs):
                yield
            return
        try:
            from distributed import Client
        except ImportError as error:
            message = '--scheduler needs Dask; run pip install ".[dask]".'
            raise click.UsageError(message) from error
        with Client(self.scheduler), parallel_config(backend="dask", n_jobs=-1):
            yield


def runner_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the shared options to a click command, which gets a `Runner` first."""

    @click.option(
        "--data",
        type=click.Path(exists=True, file_okay=False, path_type=Path),
        help="Folder of CSV files. Default: scikit-learn's sets and synthetic ones.",
    )
    @click.option("--only", multiple=True, help="Use this data set; may be repeated.")
    @click.option(
        "--out",
        type=click.Path(file_okay=False, path_type=Path),
        default=Runner.out,
        show_default=True,
        help="Folder for saved trials, tables and figures.",
    )
    @click.option("--quick", is_flag=True, help="Run in miniature, as a check.")
    @click.option(
        "--jobs",
        type=click.IntRange(min=1),
        default=os.cpu_count() or 1,
        help="Worker processes. Default: one per core.",
    )
    @click.option(
        "--scheduler",
        metavar="ADDRESS",
        help="Run on a Dask cluster whose workers can import this checkout.",
    )
    @click.option(
        "--minutes",
        type=click.FloatRange(min=0),
        help="Start no trial of a study after this long; 0 reports the saved ones.",
    )
    @wraps(command)
    def with_runner(**options: Any) -> None:
        shared = {field.name: options.pop(field.name) for field in fields(Runner)}
        command(Runner(**shared), **options)

    return with_runner


def _call(function: TrialFunction, path: Path, trial: Row) -> tuple[Path, str]:
    arguments = {
        key: value.name if isinstance(value, Dataset) else value
        for key, value in trial.items()
    }
    try:
        # One thread, so that rounding cannot depend on the number of workers.
        with threadpool_limits(1), parallel_config(backend="sequential", n_jobs=1):
            rows = [{**arguments, **row} for row in function(**trial)]
    except Exception as error:
        error.add_note(f"In the trial {arguments}. Finished trials are saved.")
        raise
    return path, json.dumps(rows, default=lambda value: value.tolist())


def _file_name(function: TrialFunction, trial: Row) -> str:
    def describe(value: Any) -> Any:
        if isinstance(value, Dataset):
            return value.name, value.fingerprint
        return value.tolist()

    key = json.dumps([function.__name__, trial], sort_keys=True, default=describe)
    return hashlib.sha256(key.encode()).hexdigest()[:20] + ".json"


def _read(path: Path) -> list[Row] | None:
    try:
        return json.loads(path.read_text())
    except (FileNotFoundError, ValueError):
        return None


def _write(path: Path, text: str) -> None:
    # A kill can leave only the temporary file half written.
    temporary = path.with_suffix(f".{os.getpid()}.tmp")
    temporary.write_text(text)
    temporary.replace(path)
