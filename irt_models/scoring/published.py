"""A table of known item parameters, in place of a fit."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from irt_models.data.cells import Cells
from irt_models.data.known import by_name
from irt_models.io import listing, log, option
from irt_models.model.anchors import read_anchors
from irt_models.model.priors import Priors
from irt_models.model.problem import Problem
from irt_models.model.results import assemble, labelled
from irt_models.model.variants import get_variant


def table_problem(
    table: Any, variant: str | None, names: Any = ()
) -> tuple[Problem, dict[str, np.ndarray]]:
    """A problem with the table's items, whose levels count from 0; and their values.

    It has one respondent, who links the items. ``names`` are some of those.
    """
    if (variant := variant or getattr(table, "attrs", {}).get("variant")) is None:
        raise ValueError(
            f"Expected a fit but got a {type(table).__name__}. Pass what fit or load "
            "returns or, with a table of item parameters, name their model, as in "
            f"{option('variant', '2pl')}."
        )
    chosen = get_variant(variant)
    known = read_anchors(table, chosen, pd.Index(names), "the table")
    frame = by_name(table, known.items, "item", "the table")[0]
    if "dimension" in frame and frame["dimension"].nunique() > 1:
        raise ValueError(
            f"The table has the dimensions {listing(frame['dimension'].unique())}; "
            "score the rows and the answers of one at a time."
        )
    size, cuts = len(known.items), known.values.get("threshold")
    constants = chosen.family.planned_constants(variant, size, None, cuts)
    chosen = replace(chosen, family=chosen.family.with_constants(constants))
    cells = Cells.from_grid(np.zeros((1, size)), pd.RangeIndex(1), known.items)
    return Problem(cells, chosen, Priors(), constants=constants), known.values


def as_result(
    problem: Problem, values: dict[str, np.ndarray], answers: Cells
) -> xr.DataTree:
    """A fit whose one draw is the table, with levels numbered as in the answers."""
    if problem.variant.family.levels(problem.constants):
        lowest = problem.constants["lowest"] + _lowest(problem, answers)
        problem = replace(problem, constants=problem.constants | {"lowest": lowest})
    draws = {k: x[None, None] for k, x in (values | {"ability": np.zeros(1)}).items()}
    groups = {"posterior": labelled(problem, draws, chain=[0], draw=[0])}
    return assemble(problem, groups, sampler="none", seed=0, converge_on=())


def _lowest(problem: Problem, answers: Cells) -> int:
    """The number of the lowest level, which a table does not say."""
    n_cuts = problem.constants["n_cuts"]
    if not answers.response.size:
        return 0
    below = answers.response - n_cuts[answers.item_index]
    possible = [*range(int(below.max()), int(answers.response.min()) + 1)]
    # Scales count from 0, from 1, or outwards from the middle.
    usual = {0, 1, -n_cuts.max() / 2} if answers.levels is None else {0}
    if len(possible) > 1 or answers.levels:
        possible = [x for x in possible if x in usual]
    if len(possible) != 1 or (
        answers.levels and len(answers.levels) != n_cuts.max() + 1
    ):
        shown = answers.levels or [f"{x:g}" for x in np.unique(answers.response)]
        raise ValueError(
            f"The table's items have {listing(np.unique(n_cuts + 1).tolist())} levels, "
            f"and the answers {listing(shown, 12)} do not show which is which. List "
            f"the {n_cuts.max() + 1} levels with {option('levels', ...)} in as_cells, "
            "and correct any answer that its item lacks."
        )
    if answers.levels is None:
        log.info("The lowest level is %d.", possible[0])
    return possible[0]
