"""Prune a graded pool."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ensemble.pruning.search import pruning_curve, pruning_order
from ensemble.votes.grades import Grades
from irt_models.exceptions import check_choice

PRUNING_OPTIONS = ("measure", "direction", "inclusive", "mm_constant")


@dataclass(frozen=True, eq=False)
class Selection:
    """Every member in `order`, the accuracy `curve` along it, and those `selected`."""

    order: np.ndarray
    curve: np.ndarray
    selected: np.ndarray


def check_pruning(name: str, size: Any, options: Mapping[str, Any]) -> None:
    """Refuse a bad size or search option before any member is trained."""
    whole = isinstance(size, int | np.integer) and not isinstance(size, bool)
    if not (size > 0 if whole else isinstance(size, str) and size == "auto"):
        raise ValueError(f"{name} is {size!r}; pass a positive whole number or 'auto'.")
    for option in options:
        check_choice("pruning option", option, PRUNING_OPTIONS)
    pruning_order(
        [[0]], [0], **options
    )  # one member: checks, and has nothing to search


def select_members(
    grades: Grades, size: int | str, options: Mapping[str, Any]
) -> Selection:
    """Order the members by their held-out votes, and keep the first `size`."""
    predicted = grades.predicted
    mask = None if grades.held_out.all() else grades.held_out
    order = pruning_order(predicted, grades.truth, mask=mask, **options)
    curve = pruning_curve(predicted, grades.truth, order, mask=mask)
    if isinstance(size, str):
        size = int(curve.argmax()) + 1
    if size > len(order):
        warnings.warn(
            f"Asked to keep {size} members of a pool of {len(order)}, so nothing is "
            "pruned; pass a smaller size, or 'auto'.",
            stacklevel=3,
        )
    return Selection(order, curve, order[:size])
