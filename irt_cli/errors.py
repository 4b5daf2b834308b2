"""How a command ends when it fails: whose fault it was, and the exit status."""

import dis
import traceback

import click

from irt_cli.output import complain
from irt_models.io import DISK_FAULTS

FAILED, BAD_INPUT, INTERRUPTED = 1, 2, 130

_PACKAGES = ("irt_models", "diagnostics", "ensemble", "irt_cli")


def explain(error: Exception) -> int:
    """Print what went wrong, and return the exit status."""
    match error:
        case click.exceptions.NoArgsIsHelpError():
            error.show()
        case click.UsageError():
            where = error.ctx.command_path if error.ctx else "irt-ensemble"
            complain("error", f"{error.format_message()} See '{where} --help'.")
        case click.Abort():
            complain("error", "Interrupted.")
            return INTERRUPTED
        case MemoryError():
            advice = "Out of memory; use a part of the data, or fewer draws."
            complain("error", " ".join([advice, *getattr(error, "__notes__", ())]))
            return FAILED
        case OSError():
            place = f": '{error.filename}'" if error.filename else ""
            complain("error", f"{error.strerror or error}{place}")
            return FAILED if error.errno in DISK_FAULTS else BAD_INPUT
        case ValueError() | ImportError() if is_refusal(error):
            complain("error", str(error))
        case _:
            traceback.print_exception(error)
            complain(
                "error",
                "This is a fault in irt-ensemble, not in your input; please report it "
                "with the traceback above.",
            )
            return FAILED
    return BAD_INPUT


def is_refusal(error: BaseException) -> bool:
    """Whether a ``raise`` statement of ours made the error, as it does for bad input.

    A ValueError from a library, or from arithmetic in our code, was not foreseen.
    """
    last = error.__traceback__
    while last is not None and last.tb_next is not None:
        last = last.tb_next
    if last is None:
        return False
    package = last.tb_frame.f_globals.get("__name__", "").partition(".")[0]
    operation = dis.opname[last.tb_frame.f_code.co_code[last.tb_lasti]]
    return package in _PACKAGES and operation == "RAISE_VARARGS"
