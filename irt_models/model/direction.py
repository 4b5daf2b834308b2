"""Which items run against their scale, settled before sampling.

A slope that is free in sign gives the posterior two mirror modes, and one that is
always positive gives it a mode for each half of a mixed scale. So each item's sign is
a constant of the model, and the priors describe the size of its slope. Loadings are
free in sign, so beside them the signs only say how answers count in a total score.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd
import scipy
from scipy import sparse, special

from irt_models.data.names import positions
from irt_models.exceptions import DataWarning, warn
from irt_models.io import listing
from irt_models.model.parts.parameters import LOADING

if TYPE_CHECKING:
    from irt_models.data.cells import Cells
    from irt_models.model.linking import Links
    from irt_models.model.variants import Variant

Reverse = Literal["auto", False] | Iterable[Hashable]

# The chance of finding a backward item in a scale that has none, and then the share of
# the turned items that may be wrongly so.
_LEVEL = 0.05
_SHUFFLES, _POWER_STEPS = 10, 100
# A few items of a benchmark can truly run against each other, among few models that
# share their biases. So answers from 0 to 1 are turned unasked only where so many
# respondents show the two sides to disagree, by so many standard errors.
_SURE_RESPONDENTS, _SURE_ERRORS = 100, 4


def one_is_right(cells: Cells) -> bool:
    """Whether a 1 is known to mean a right answer, so that no item runs backward."""
    return cells.from_logs or cells.key is not None


def find_signs(
    reverse: Reverse,
    cells: Cells,
    variant: Variant,
    links: Links,
    bounds: np.ndarray,
    held: np.ndarray,
) -> np.ndarray:
    """+1 or -1 for each item. ``held`` has those of fixed items, and 0 for the rest."""
    items, signs = cells.items, np.where(held < 0, -1.0, 1.0)
    is_stated = not isinstance(reverse, str) or reverse != "auto"
    is_graded = one_is_right(cells)
    if reverse is False or (is_graded and not is_stated):
        return signs
    if is_stated:
        turned = _named(items, reverse)
    else:
        turned, doubted = _found(cells, links, bounds, held)
        if len(doubted) and variant.slope != LOADING:
            raise ValueError(
                f"Item {listing(items[np.union1d(turned, doubted)], 12)} may run "
                "against the others, as reverse-worded questions do, but so do some "
                "items of a test. If 1 means right on every item, pass reverse=False; "
                "otherwise list the reversed items as reverse=."
            )
    if not len(turned):
        return signs
    names = listing(items[turned], 12)
    if len(forward := turned[held[turned] > 0]):
        raise ValueError(
            f"reverse names item {listing(items[forward])}, whose fixed discrimination "
            "is positive; leave it out of one of them."
        )
    if variant.family.lines:
        raise ValueError(
            f"reverse names item {names}, but each option of variant {variant.name!r} "
            "has a slope of its own, with either sign; leave reverse out."
        )
    if not variant.discriminates:
        raise ValueError(
            f"Item {names} runs against the others, and variant {variant.name!r} has "
            f"no discrimination to show it. Use {variant.with_slopes[0]!r}, or swap "
            "those items' answers. If 1 means right on every item, pass reverse=False."
        )
    if not is_stated and variant.slope != LOADING:
        warn(
            f"Item {names} runs against the others, so each is reversed: its "
            "discrimination is negative. To settle this yourself, list the reversed "
            "items as reverse=, or pass reverse=False.",
            DataWarning,
        )
    signs[turned] = -1
    return signs


def _found(
    cells: Cells, links: Links, bounds: np.ndarray, held: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The surely and the doubtfully backward items of each dimension and subset."""
    i, j = cells.respondent_index, cells.item_index
    score = cells.response if cells.trials is None else cells.response / cells.trials
    answers = sparse.csc_array(
        (np.where(held[j] < 0, -score, score), (i, j)), cells.shape
    )
    is_rating, turned = np.ptp(bounds, axis=0) > 1, np.zeros(len(held), bool)
    is_sure = np.ones(len(held), bool)
    scales = pd.Series(held).groupby([links.dimension.codes, links.items])
    for own in scales.indices.values():
        if len(own) > 1 and not held[own].all():
            x, are_ratings = answers[:, own], is_rating[own].any()
            turned[own] = _backward(x, held[own] != 0, are_ratings)
            if turned[own].any() and not are_ratings:
                is_sure[own] = (
                    len(np.unique(x.indices)) >= _SURE_RESPONDENTS
                    and _disagreement(_standardised(x), turned[own]) > _SURE_ERRORS
                )
    return np.flatnonzero(turned & is_sure), np.flatnonzero(turned & ~is_sure)


def _named(items: pd.Index, reverse: Any) -> np.ndarray:
    if not pd.api.types.is_list_like(reverse):
        raise ValueError(
            f"reverse is {reverse!r}; pass 'auto', False, or a list of the items that "
            "run the other way."
        )
    names = pd.Index(list(reverse), dtype=object, tupleize_cols=False)
    found = positions(items, names)
    if (
        unknown := (found < 0) | np.array([*map(pd.api.types.is_bool, names)], bool)
    ).any():
        raise ValueError(
            f"reverse names {listing(names[unknown])}, but the items are "
            f"{listing(items)}; list some of those."
        )
    return found


def _backward(x: sparse.csc_array, held: np.ndarray, are_ratings: bool) -> np.ndarray:
    """Which columns of one scale's (respondent, item) answers to turn."""
    m, nothing = x.shape[1], np.zeros(x.shape[1], bool)
    least = 0 if are_ratings else _least_share(len(np.unique(x.indices)), m)
    if least > 0.5:
        return nothing
    x = _standardised(x)
    strength, weights = _leading(x)
    z = _agreement(x, weights)
    clear = np.sign(z) * (special.ndtr(-abs(z)) < _LEVEL / m)
    # The scale points as its held items do, or else as most do, or else as the first.
    votes = [z[held].sum(), clear.sum(), *clear]
    if next(filter(None, votes), 1) < 0:
        z, clear = -z, -clear
    if not (clear < 0).any():
        return nothing
    chance = scipy.stats.false_discovery_control(special.ndtr(z))
    turned = (chance < _LEVEL) & ~held
    if turned.mean() < least or not (clear[turned] < 0).any():
        return nothing
    # Each side of a weak link agrees within itself, so the two must disagree.
    if special.ndtr(-_disagreement(x, turned)) > _LEVEL:
        return nothing
    # Unrelated items have a leading eigenvector too, and agree with it.
    rng = np.random.default_rng(0)
    by_chance = [_leading(_shuffled(x, rng))[0] for _ in range(_SHUFFLES)]
    return turned & (strength > np.mean(by_chance) + 3 * np.std(by_chance))


def _disagreement(x: sparse.csc_array, side: np.ndarray) -> float:
    """How far below 0 the covariance of the two sides' sums is, in standard errors."""
    products = (x @ side) * (x @ ~side)
    return -products.sum() / (np.linalg.norm(products) or 1)


def _least_share(n_respondents: int, n_items: int) -> float:
    """How many items from 0 to 1 must run backwards, for any to be turned.

    0 to 1 may be wrong to right. A test has some backward items, which are mislabelled
    or reward a bias, and nobody should rise for failing them. A questionnaire reverses
    a good share of its items, and is put to many more people than it has items.
    """
    if n_items > max(n_respondents, 50):
        return 1
    return 0.15 if n_respondents >= 3 * n_items else 0.3


def _columns(x: sparse.csc_array) -> np.ndarray:
    return np.repeat(np.arange(x.shape[1]), np.diff(x.indptr))


def _with(x: sparse.csc_array, values: np.ndarray) -> sparse.csc_array:
    return sparse.csc_array((values, x.indices, x.indptr), x.shape)


def _standardised(x: sparse.csc_array) -> sparse.csc_array:
    """Each column's entries with mean 0 and length 1; 0 if they are all alike."""
    j, m = _columns(x), x.shape[1]
    centred = x.data - np.bincount(j, x.data, m)[j] / np.diff(x.indptr)[j]
    length = np.sqrt(np.bincount(j, centred**2, m))
    return _with(x, centred / np.where(length > 1e-9, length, np.inf)[j])


def _shuffled(x: sparse.csc_array, rng: np.random.Generator) -> sparse.csc_array:
    return _with(x, x.data[np.argsort(_columns(x) + rng.random(x.nnz))])


def _leading(x: sparse.csc_array) -> tuple[float, np.ndarray]:
    """The first eigenvalue and eigenvector of the items' correlations."""
    size, vector = 0.0, np.random.default_rng(0).random(x.shape[1])
    for _ in range(_POWER_STEPS):
        last, vector = size, x.T @ (x @ vector)
        size = float(np.linalg.norm(vector))
        vector /= size or 1
        if abs(size - last) <= 1e-5 * size:
            break
    return size, vector


def _agreement(x: sparse.csc_array, weights: np.ndarray) -> np.ndarray:
    """Each item's correlation with the others' weighted sum, in standard errors."""
    j = _columns(x)
    rest = _standardised(_with(x, (x @ weights)[x.indices] - x.data * weights[j]))
    # Under permutation of an item's answers, r has mean 0 and variance 1 / (n - 1).
    r = np.bincount(j, x.data * rest.data, x.shape[1])
    return r * np.sqrt(np.maximum(np.diff(x.indptr) - 1, 0))
