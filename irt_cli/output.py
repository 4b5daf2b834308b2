"""What the commands print: results to standard output, the rest to standard error."""

from __future__ import annotations

import io
import json
import logging
import math
import re
import shlex
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

    from diagnostics import ConvergenceReport

NOT_CONVERGED = 3

# The library's messages name Python arguments; here they name options.
_VALUE = r"""(?:\d+|'[^']*'|"[^"]*")"""
_RESPELLINGS: tuple[tuple[str, Any], ...] = (
    (rf"\b\w+=(?:True|\.\.\.|{_VALUE}) \((--[\w-]+(?: {_VALUE})?)\)", r"\1"),
    (r"\b\w+=\[([^\]]*)\] \((--missing|--\w+-data)\)", lambda m: _for_each(m[2], m[1])),
    (r" in as_cells or read_cells\b", ""),
    (r"\btrust=\[.*?\] \((--trust-class .*)\)", r"\1"),
    (r"\bitem_draws=False\b", "--no-item-draws"),
    (r"\bwith item_draws=True\b", "without --no-item-draws"),
    (r"\breverse=False\b", "--reverse none"),
    (r"\bas reverse=", "with --reverse"),
    (r"^reverse names\b", "--reverse names"),
    (r"\bdraws=None\b", "no --draws"),
    (r"\b(sampler|priors|pool|responses|variant|scoring)='([\w-]+)'", r"--\1 \2"),
    (r"\buse variant '([\w-]+)'", r"use --variant \1"),
    (r"\bchains=(\d+)", r"--chains \1"),
    (r"\bout of exclude\b", "out of --exclude"),
    (r"\bmax_draws\b", "--max-draws"),
    (r"\bn_estimators\b", "--n-estimators"),
    (r"\blarger thin\b", "larger --thin"),
)
_CONTROL = re.compile(r"[\0-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")
_HEADINGS = {
    "lower": "90% interval",
    "ability_p_best": "P(ablest)",
    "score_p_best": "P(best)",
    "pruned_weight": "after pruning",
    "balanced_accuracy": "balanced",
}
_COLOURS = {"passed": "green", "failed": "bold red", "not-assessable": "yellow"}


@dataclass(frozen=True)
class Output:
    """Prints for a person, or with ``as_json`` one document for a program."""

    as_json: bool
    quiet: bool = False

    def say(self, text: str = "", style: str = "") -> None:
        """Print a line of the result."""
        if not self.as_json:
            _console().print(Text(printable(text), style), soft_wrap=True)

    def suggest(self, *words: Any) -> None:
        """Print a command to run next."""
        self.say(f"  {command(*words)}", "cyan")

    def notes(self, notes: Sequence[str]) -> None:
        """Print lines beneath the one before."""
        for note in notes:
            self.say(f"  {note}")

    def table(
        self, title: str, frame: pd.DataFrame, patterns: Mapping[Any, str], most: int
    ) -> None:
        """Print the first rows of those columns in ``patterns`` that hold anything.

        A label has no pattern, and "lower" stands for the interval up to "upper".
        """
        if self.as_json:
            return
        top, columns = frame.head(most).reset_index(), []
        table = Table(
            box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True
        )
        for name, pattern in patterns.items():
            if name not in top or not any(cells := _formatted(top[name], pattern)):
                continue
            if name == "lower":
                ends = zip(cells, _formatted(top["upper"], pattern), strict=True)
                cells = [low and f"{low} to {high}" for low, high in ends]
            heading = Text(printable(str(_HEADINGS.get(name, name))))
            if pattern:
                table.add_column(heading, justify="right", no_wrap=True)
            else:
                table.add_column(heading, overflow="fold")
            columns.append([cell or "-" * (pattern not in ("", "s")) for cell in cells])
        for row in zip(*columns, strict=True):
            table.add_row(*(Text(printable(cell)) for cell in row))
        self.say()
        self.say(
            title + f": top {most} of {len(frame):,}" * (len(frame) > most), "bold"
        )
        _console().print(table)

    def verdict(self, report: ConvergenceReport) -> None:
        """Print the convergence check in its own words."""
        first, *rest = respell(str(report)).split("\n")
        self.say(first, _COLOURS[report.status])
        self.notes(rest)

    def document(self, content: Mapping[str, Any]) -> None:
        """Print the whole result, if it is wanted as JSON."""
        if self.as_json:
            print(as_json(content))

    @contextmanager
    def working(self, message: str) -> Iterator[Callable[[str], Any]]:
        """Show on standard error that a slow step is under way, and then its stages."""
        console = _console(stderr=True)
        if console.is_terminal and not self.quiet:
            spinner = "line" if console.options.ascii_only else "dots"
            with console.status(Text(message), spinner=spinner) as status:
                yield lambda stage: status.update(Text(stage))
            return
        console.quiet = self.quiet
        console.print(Text(f"{message} ..."), soft_wrap=True)
        yield lambda stage: console.print(Text(f"  {stage}"), soft_wrap=True)


def complain(kind: str, message: str) -> None:
    """Print an error or a warning on one line of standard error."""
    line = printable(respell(re.sub(r"\s*\n\s*", " ", message.strip())))
    label = (f"{kind}: ", "bold red" if kind == "error" else "yellow")
    _console(stderr=True).print(Text.assemble(label, line), soft_wrap=True)


@contextmanager
def reading_notes() -> Iterator[list[str]]:
    """Collect what the readers decide on their own."""
    notes: list[str] = []

    class Collector(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            if (note := record.getMessage()) not in notes:  # a file may be read twice
                notes.append(note)

    logger, handler = logging.getLogger("irt_models.reading"), Collector()
    level, propagate = logger.level, logger.propagate
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    logger.propagate = False
    try:
        yield notes
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)
        logger.propagate = propagate


def exit_status(result: xr.DataTree, report: ConvergenceReport) -> int:
    """0 if the chains, or the optimiser, are known to have converged."""
    return (
        0 if report.passed or result.attrs.get("optimiser_converged") else NOT_CONVERGED
    )


def as_json(content: Any) -> str:
    """Strict JSON, with null for what is not a finite number."""

    def plain(value: Any) -> Any:
        if isinstance(value, Mapping):
            return {str(key): plain(entry) for key, entry in value.items()}
        if isinstance(value, list | tuple):
            return [plain(entry) for entry in value]
        if hasattr(value, "tolist"):
            return plain(value.tolist())
        return None if isinstance(value, float) and not math.isfinite(value) else value

    return json.dumps(plain(content), indent=1, allow_nan=False)


def records(frame: pd.DataFrame) -> list[dict[Any, Any]]:
    """A labelled table as a list of rows, for JSON."""
    return frame.reset_index().to_dict("records")


def _formatted(column: pd.Series, pattern: str) -> list[str]:
    cells = zip(column, column.isna(), strict=True)
    return ["" if absent else format(value, pattern) for value, absent in cells]


def counted(number: int, noun: str, plural: str | None = None) -> str:
    """As in "1 item" and "1,200 items"."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def command(*words: Any) -> str:
    """A command that can be pasted into a shell."""
    quote = _quote_for_windows if sys.platform == "win32" else shlex.quote
    return " ".join(["irt-ensemble", *(quote(str(word)) for word in words)])


def _quote_for_windows(word: str) -> str:
    """Double quotes, which cmd and PowerShell both read; no path there can hold one."""
    if re.fullmatch(r"[\w./\\:~-]+", word):
        return word
    # A backslash before the closing quote would escape it.
    return '"' + re.sub(r"(\\+)$", r"\1\1", word) + '"'


def escape_what_cannot_be_printed() -> None:
    """Have standard output, like standard error, escape what its encoding lacks."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def print_data_as_utf8() -> None:
    """Data that is piped or redirected must not lose letters to a code page."""
    if isinstance(sys.stdout, io.TextIOWrapper) and not sys.stdout.isatty():
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")


def respell(message: str) -> str:
    """Turn the Python arguments in a message into options."""
    for pattern, replacement in _RESPELLINGS:
        message = re.sub(pattern, replacement, message)
    return message


def _for_each(flag: str, listed: str) -> str:
    values = re.findall(f"-?{_VALUE}", listed)
    return f"{flag} " + (f" {flag} " if flag == "--missing" else ",").join(values)


def printable(text: str) -> str:
    """Escape what would steer a terminal, or what it cannot encode."""
    text = _CONTROL.sub(lambda match: repr(match[0])[1:-1], text)
    encoding = sys.stdout.encoding or "utf-8"
    return text.encode(encoding, "backslashreplace").decode(encoding)


def _console(*, stderr: bool = False) -> Console:
    console = Console(stderr=stderr, highlight=False)
    if not console.is_terminal:
        console.width = 200  # a file has no edge at which to fold long names
    return console
