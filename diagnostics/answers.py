"""What the answers themselves show: mean scores, and who is at the end of the scale."""

import numpy as np

from diagnostics.draws import group_means
from irt_models.data.cells import Cells
from irt_models.model.problem import Problem


def per_trial(cells: Cells, values: np.ndarray) -> np.ndarray:
    """A value for each cell, divided by its trials if there are any."""
    return values if cells.trials is None else values / cells.trials


def item_bounds(problem: Problem) -> np.ndarray:
    """The least and greatest response to one trial of each item, shaped (2, item)."""
    bounds = problem.variant.family.bounds(problem.constants)
    return np.array([np.broadcast_to(x, len(problem.cells.items)) for x in bounds])


def describe_answers(
    problem: Problem, cells: Cells, dim: str
) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
    """Each respondent's or item's "score" and "answered", and then the flags of those
    whose estimate the prior alone keeps finite.
    """
    index, size = getattr(cells, f"{dim}_index"), len(cells.coords[dim])
    response = per_trial(cells, cells.response)
    answered = np.bincount(index, minlength=size)
    flags = {"unanswered": answered == 0}
    least, most = item_bounds(problem)
    for flag, bound in (("all-right", most), ("all-wrong", least)):
        at_end = np.bincount(index, response == bound[cells.item_index], size)
        flags[flag] = (answered > 0) & (at_end == answered)
    return {"score": group_means(index, response, size), "answered": answered}, flags
