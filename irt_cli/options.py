"""Options that several commands share.

``--help`` spells the choices out, so that it need not import the numerical stack. The
library's own tables decide which variants and samplers are accepted.
"""

from __future__ import annotations

import secrets
from collections.abc import Callable
from dataclasses import fields
from functools import partial
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from irt_models import Priors
    from irt_models.io import TableOptions

VARIANTS = (
    "1pno",
    "2pno",
    "3pno",
    "1pl",
    "2pl",
    "3pl",
    "beta",
    "bernoulli-beta",
    "graded",
    "partial-credit",
    "nominal",
)
SAMPLERS = ("auto", "metropolis", "nuts", "random-walk", "gibbs", "em")
MEASURES = ("mm", "com", "con", "uwa", "acc")
WEIGHT_METHODS = ("auto", "posterior-mean", "plug-in", "stacked")
SEEDS = 2**32

PATH = click.Path(path_type=Path, readable=False)
_TYPES = {"N": click.IntRange(min=1), "DIR": PATH, "FILE": PATH}


class Option(click.Option):
    """An option that is listed under a heading, and without its numeric range."""

    def __init__(self, *args: Any, section: str, **settings: Any) -> None:
        super().__init__(*args, **settings)
        self.section = section

    def get_help_extra(self, ctx: click.Context) -> Any:
        return {"required": "required"} if self.required else {}


class Command(click.Command):
    """A command whose help groups the options by section."""

    def format_options(
        self, ctx: click.Context, formatter: click.HelpFormatter
    ) -> None:
        sections: dict[str, list[tuple[str, str]]] = {}
        for parameter in self.get_params(ctx):
            record = parameter.get_help_record(ctx)
            if record and isinstance(parameter, click.Option):
                heading = getattr(parameter, "section", "Running")
                sections.setdefault(heading, []).append(record)
        for heading, records in sections.items():
            with formatter.section(heading):
                formatter.write_dl(records, col_max=26)


class TableChoice(click.Choice):
    """The keys of a table of the library, which is imported when a value is given."""

    def __init__(self, table: str, *others: str) -> None:
        self.table, self.others, self.case_sensitive = table, others, False

    @property
    def choices(self) -> tuple[str, ...]:  # type: ignore[override]
        return (*self.others, *resolve_name(self.table))


def option(
    flag: str, value: str | tuple[str, ...] | None, help: str, **settings: Any
) -> Any:
    """An option that takes a named value, one of several choices, or (None) nothing."""
    if value is None:
        settings["is_flag"] = True
    elif isinstance(value, tuple):
        choice = click.Choice(value, case_sensitive=False)
        settings = {"type": choice, "metavar": "NAME", **settings}
        help = f"{help} One of: {', '.join(value)}."
    else:
        settings = {"metavar": value, "type": _TYPES.get(value), **settings}
    if settings.get("multiple"):
        help += " Repeatable."
    settings.setdefault("section", "Options")
    return click.option(flag, cls=Option, help=help, **settings)


def together(*options: Callable[..., Any]) -> Callable[..., Any]:
    """One decorator that adds several options, in the order given."""

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        for add in reversed(options):
            function = add(function)
        return function

    return decorate


model_option = partial(option, section="The response model")
reading_option = partial(option, section="Reading the file (rarely needed)")
_answers_option = partial(option, section="The answers")
_structure_option = partial(option, section="The structure (its parts combine)")
_running_option = partial(option, section="Running")

model = together(
    model_option(
        "--variant",
        VARIANTS,
        "The model.",
        type=TableChoice("irt_models.interface:VARIANTS"),
    ),
    model_option(
        "--sampler",
        SAMPLERS,
        "How to fit it.",
        type=TableChoice("irt_models.interface:ENGINES", "auto"),
    ),
    model_option(
        "--priors", "NAME|FILE", "learned, model-1, model-2, model-3, or a JSON file."
    ),
    model_option("--draws", "N", "Draws of each chain; by default, until converged."),
    model_option("--max-draws", "N", "The cap on sampling until converged."),
    model_option("--tune", "N", "Warm-up sweeps.", type=click.IntRange(min=0)),
    model_option("--chains", "N", "4 by default."),
    model_option("--thin", "N", "Keep one sweep in N."),
    model_option("--no-item-draws", None, "Save memory: keep only item summaries."),
)
table = together(
    reading_option(
        "--missing", "VALUE", "A code for missing, such as -9.", multiple=True
    ),
    reading_option("--ignore", "COLUMN", "Leave this column out.", multiple=True),
    reading_option("--separator", "CHAR", "Between fields; also 'tab' or 'space'."),
    reading_option("--decimal", "CHAR", "The decimal mark: '.' or ','."),
    reading_option("--encoding", "NAME", "The text's encoding, such as cp1251."),
    reading_option(
        "--header-row",
        "N",
        "The row of column names, from 1; 0 for none.",
        type=click.IntRange(min=0),
    ),
    reading_option("--sheet", "NAME", "The sheet of a workbook."),
)
layout = together(
    reading_option("--transpose", None, "Swap respondents and items."),
    reading_option(
        "--layout", ("auto", "wide", "long"), "Long has a row for each answer."
    ),
    reading_option("--respondent", "COLUMN", "The column of names."),
    reading_option("--item", "COLUMN", "The item column of a long table."),
    reading_option("--response", "COLUMN", "The response column of a long table."),
    reading_option(
        "--absent",
        ("missing", "wrong"),
        "A sparse matrix's absent cells, or empty ones under a key.",
    ),
)
aim = together(
    option("--scoring", "NAME", "A scikit-learn scorer, such as balanced_accuracy."),
    option("--sample-weight", "COLUMN", "How much each row counts."),
)
exports = together(
    option("--leaderboard", "FILE", "Also write this table (csv, tsv, xlsx, parquet)."),
    option("--items", "FILE", "Also write the item table."),
    option("--effects", "FILE", "Also write the effects of the covariates."),
    option("--group-table", "FILE", "Also write each group's mean and spread."),
    option("--loadings", "FILE", "Also write the loadings of the factors."),
    option("--dif-table", "FILE", "Also write the table of DIF."),
)
answers = together(
    _answers_option(
        "--trials",
        "COLUMN|N",
        "Responses count successes in so many trials. Or a wide FILE of them, or "
        "'rows' to add up repeated rows.",
    ),
    _answers_option(
        "--key", "BADC|FILE", "The right options, where responses are those chosen."
    ),
    _answers_option("--levels", "A,B,C", "Ordered answers, from low to high."),
    _answers_option(
        "--maximum", "X", "The full score, such as 100 for percentages.", type=float
    ),
    _answers_option(
        "--keep", "NAME", "This column or row is what it seems.", multiple=True
    ),
    _answers_option("--metric", "NAME", "The score in evaluation logs.", multiple=True),
    _answers_option(
        "--names", "PATH=NAME", "The respondent of this log or folder.", multiple=True
    ),
    _answers_option(
        "--respondent-data",
        "FILE|COLUMN",
        "What is known of respondents: another table, or columns of this one.",
        multiple=True,
    ),
    _answers_option("--item-data", "FILE|COLUMN", "The same of items.", multiple=True),
)
structure = together(
    _structure_option("--dimensions", "COLUMN", "The ability that each item measures."),
    _structure_option("--factors", "N", "Find so many dimensions.", type=int),
    _structure_option("--bifactor", "COLUMN", "A narrow ability beside a general one."),
    _structure_option("--clusters", "COLUMN", "Items that share a respondent's luck."),
    _structure_option(
        "--difficulty-on", "COLUMN", "Explains the items' difficulty.", multiple=True
    ),
    _structure_option(
        "--ability-on", "COLUMN", "Explains the respondents' ability.", multiple=True
    ),
    _structure_option("--groups", "COLUMN", "Each has its own mean and spread."),
    _structure_option("--no-groups", None, "One population, even with several forms."),
    _structure_option("--nested-in", "COLUMN", "Such as the school of a student."),
    _structure_option("--fixed", "FILE", "Known items, as --items writes them."),
    _structure_option("--dif", "COLUMN", "Groups for which an item may be harder."),
    _structure_option(
        "--reverse",
        "A,B|none",
        "The items that run the other way; by default they are found.",
        multiple=True,
    ),
    _structure_option(
        "--text", "COLUMN", "Its numbers are codes of categories.", multiple=True
    ),
)
sampling = together(
    _running_option(
        "--seed",
        "N",
        "Makes the run repeatable. The seed in use is printed.",
        type=click.IntRange(0, SEEDS - 1),
    ),
    _running_option("--jobs", "N", "Cores to use; -1 for all.", type=int),
)
running = together(
    _running_option("--force", None, "Replace what was written before."),
    _running_option("--json", None, "Print the result as JSON."),
    _running_option("--quiet", None, "Show no progress."),
)


def given(options: dict[str, Any], *names: str) -> dict[str, Any]:
    """The named options that the user set; the library has the defaults of the rest."""
    return {name: options[name] for name in names if options.get(name) is not None}


def sampling_options(options: dict[str, Any]) -> dict[str, Any]:
    """The arguments of `irt_models.fit` that say how long to sample."""
    chosen = given(options, "draws", "max_draws", "tune", "chains", "thin")
    return chosen | ({"item_draws": False} if options.get("no_item_draws") else {})


def weighing_options(options: dict[str, Any]) -> tuple[int, dict[str, Any]]:
    """The seed, and the arguments that the estimator and `weigh_predictions` share."""
    if options["jobs"] == 0:
        raise ValueError("--jobs is 0; give a number of cores, or -1 for all of them.")
    numbers = {
        "prune_to": _number_or_auto(options, "prune_to", int),
        "temperature": _number_or_auto(options, "temperature", float),
    }
    seed = secrets.randbelow(SEEDS) if options["seed"] is None else options["seed"]
    return seed, {
        **given(options, "variant", "sampler", "scoring", "weight_method"),
        **given(numbers, *numbers),
        "priors": read_priors(options.get("priors")),
        "fit_options": sampling_options(options) or None,
        "pruning_options": given(options, "measure", "direction") or None,
        "n_jobs": options["jobs"],
    }


def _number_or_auto(
    options: dict[str, Any], name: str, kind: Callable[[str], float]
) -> Any:
    text = options.get(name)
    if text is None or text == "auto":
        return text
    try:
        if kind(text) > 0:
            return kind(text)
    except ValueError:
        pass
    number = "whole number" if kind is int else "number"
    raise ValueError(
        f"--{name.replace('_', '-')} is {text!r}; give a positive {number}, or auto."
    )


def table_options(options: dict[str, Any]) -> TableOptions:
    """What the user said about the input file."""
    from irt_models.io import TableOptions

    return TableOptions(**given(options, *(f.name for f in fields(TableOptions))))


def read_priors(name: str | None) -> Priors | str | None:
    """A preset's name as it is, or the priors in a file."""
    from irt_models import Priors
    from irt_models.interface import PRESETS

    if name is None or name in PRESETS:
        return name
    if not Path(name).is_file():
        raise ValueError(
            f"--priors {name!r} is neither a file nor one of {', '.join(PRESETS)}."
        )
    try:
        return Priors.from_json(Path(name).read_text("utf-8-sig"))
    except (ValueError, TypeError, AttributeError) as error:
        example = '{"ability": {"name": "Normal", "sigma": 2}}'
        raise ValueError(f"{name}: {error}; write priors as in {example}.") from error


def check_distinct(*paths: Path | None) -> None:
    """Refuse an output that is also the input, or another output."""
    seen = set()
    for path in filter(None, paths):
        if (resolved := path.expanduser().resolve()) in seen:
            raise ValueError(f"'{path}' is named twice; give each output its own name.")
        seen.add(resolved)
