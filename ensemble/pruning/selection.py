"""Choose members by their votes on samples whose class is known."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ensemble.pruning.search import first_best, pruning_curve, pruning_order
from ensemble.votes.metric import Metric, rarity
from ensemble.votes.votes import Votes
from irt_models.exceptions import check_choice, warn

PRUNING_OPTIONS = ("measure", "direction", "inclusive", "mm_constant")


@dataclass(frozen=True, eq=False)
class Selection:
    """Every member in `order`, the `curve` of scores along it, and those `selected`."""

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
    pruning_order([[0]], [0], **options)  # checks, and has nothing to search


def select_members(
    votes: Votes,
    size: int | str,
    options: Mapping[str, Any],
    metric: Metric | None = None,
) -> Selection:
    """Order the members by their held-out votes, and keep the first `size`."""
    mask = None if votes.held_out.all() else votes.held_out
    if metric is None or (metric.scorer is None and metric.class_weights is None):
        cells: dict[str, Any] = {"mask": mask, "sample_weight": votes.weights}
        order = pruning_order(votes.codes, votes.truth, **cells, **options)
        curve = pruning_curve(votes.codes, votes.truth, order, **cells)
    else:
        orders = _orders(votes, metric, {"mask": mask, **options})
        curves = np.array([_scores_along(order, votes, metric) for order in orders])
        at_size = (
            curves.max(axis=1) if isinstance(size, str) else curves[:, :size][:, -1]
        )
        order, curve = orders[first_best(at_size)], curves[first_best(at_size)]
    if isinstance(size, str):
        size = first_best(curve) + 1
    if size > len(order):
        warn(
            f"Asked to keep {size} members of a pool of {len(order)}, so nothing is "
            "pruned; pass a smaller size, or 'auto'."
        )
    return Selection(order, curve, order[:size])


def _orders(
    votes: Votes, metric: Metric, options: Mapping[str, Any]
) -> list[np.ndarray]:
    """The orders for a metric to choose from.

    A search by any scorer would call it for every candidate at every step. Instead the
    margin search runs with the classes as they are and balanced, and the members are
    also ranked by their own scores.
    """
    predicted, scores = np.empty(votes.judged.shape, np.intp), []
    for j, rows in enumerate(votes.judged.T):
        shares, score = metric.at_best(votes, votes.cast[:, j], rows)
        predicted[:, j] = shares.argmax(axis=1)
        scores.append(score)
    weights = [metric.sample_weights(votes)]
    if metric.class_weights is None:
        weights.append(votes.importance * rarity(votes)[votes.truth])
    orders = [
        pruning_order(predicted, votes.truth, sample_weight=w, **options)
        for w in weights
    ]
    if metric.scorer is not None:
        orders.append(np.argsort(-np.array(scores), kind="stable"))
    return orders


def _scores_along(order: np.ndarray, votes: Votes, metric: Metric) -> np.ndarray:
    """The score of the equal vote of the first k members, for every k."""
    judged, totals, scores = votes.judged, np.zeros_like(votes.cast[:, 0], float), []
    for member in order:
        totals += votes.cast[:, member] * judged[:, member, None]
        # The constant stands for a guess, where none of these members is held out.
        scores.append(metric.at_best(votes, totals + 1e-9, votes.judged_rows)[1])
    return np.nan_to_num(scores, nan=-np.inf, neginf=-np.inf)
