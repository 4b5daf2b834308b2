"""What the answers themselves show, and the flags that a table's rows carry."""

import numpy as np

from diagnostics.draws import group_means, per_trial
from irt_models import Cells
from irt_models.interface import Problem


def describe_answers(
    problem: Problem, cells: Cells, dim: str
) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
    """Each respondent's or item's "score" and "answered", and then the flags of those
    whose estimate the prior alone keeps finite.
    """
    index, size = getattr(cells, f"{dim}_index"), len(cells.coords[dim])
    response = per_trial(cells, cells.response)
    if dim == "respondent":
        response = problem.turned(response, cells.item_index)
    answered = np.bincount(index, minlength=size)
    flags = {"unanswered": answered == 0}
    if cells.key_is_found:
        response = np.full(len(response), np.nan)
    least, most = problem.bounds
    for flag, bound in (("all-right", most), ("all-wrong", least)):
        at_end = np.bincount(index, response == bound[cells.item_index], size)
        flags[flag] = (answered > 0) & (at_end == answered)
    return {"score": group_means(index, response, size), "answered": answered}, flags


def join_flags(flags: dict[str, np.ndarray]) -> list[str]:
    """For each row, the names of its raised flags, separated by commas."""
    return [
        ", ".join(name for name, raised in zip(flags, row, strict=True) if raised)
        for row in zip(*flags.values(), strict=True)
    ]


def rest_scores(problem: Problem) -> tuple[np.ndarray, np.ndarray]:
    """Each cell's response, and the performance on its dimension's other items.

    Items are read in the direction that the model gives them, so one that runs against
    it shows only here. Each is left out of the score, which it would pull its way.
    Both are centred by item, so that answering easier items is no merit.
    """
    cells, dimension = problem.cells, problem.design.dimension
    columns, m = cells.item_index, len(cells.items)
    rows = (
        cells.respondent_index.astype(int) * dimension.size + dimension.codes[columns]
    )
    response = problem.turned(per_trial(cells, cells.response), columns)
    centred = response - group_means(columns, response, m)[columns]
    others = np.bincount(rows)[rows] - 1
    rest = (np.bincount(rows, centred)[rows] - centred) / np.maximum(others, 1)
    return centred, rest - group_means(columns, rest, m)[columns]
