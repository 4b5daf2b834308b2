"""Choose how sharply the weights follow ability, by the Brier score of the vote."""

from collections.abc import Callable

import numpy as np
import xarray as xr

from ensemble.votes.grades import Grades
from ensemble.weighting.weights import summarised_softmax
from irt_models.likelihood import information, log_density
from irt_models.results import estimates, observed_cells
from irt_models.variants import get_variant

N_PARTS = 10
# As multiples of the abilities' spread, from equal votes to nearly a single member.
RELATIVE_TEMPERATURES = np.append(np.inf, 2.0 ** np.arange(3, -4.5, -0.5))
SEARCH_DRAWS = 400
# Three rather than two, because the best of many temperatures is tested.
CAUTIOUS_STANDARD_ERRORS = 3.0


def choose_temperature(
    grades: Grades,
    weights_at: Callable[[float], np.ndarray],
    spread: float,
    *,
    cautious: bool = False,
) -> float:
    """Return the temperature whose vote has the least Brier score, the highest if tied.

    `weights_at` gives weights shaped (sample, member). Only held-out cells vote. A
    `cautious` search leaves equal votes only for a gain that is too large to be luck.
    """
    if not spread > 0:
        return np.inf
    rows = grades.held_out.any(axis=1)
    truth = grades.truth[rows, None] == np.arange(grades.votes.shape[2])

    def brier_scores(temperature: float) -> np.ndarray:
        # The floor lets a sample be scored even if its few voters all underflow.
        weights = np.maximum(weights_at(temperature), 1e-30) * grades.held_out
        shares = np.einsum("sm,smc->sc", weights, grades.votes)[rows]
        shares /= weights[rows].sum(axis=1, keepdims=True)
        return ((shares - truth) ** 2).sum(axis=1)

    candidates = spread * RELATIVE_TEMPERATURES
    scores = np.array([brier_scores(temperature) for temperature in candidates])
    gains = scores[0] - scores
    gain = gains.mean(axis=1)
    if cautious:
        gain -= CAUTIOUS_STANDARD_ERRORS * gains.std(axis=1) / np.sqrt(rows.sum())
    return float(candidates[np.argmax(gain >= gain.max() - 1e-9)])


def cross_fitted_temperature(
    grades: Grades,
    draws: np.ndarray,
    shifts: np.ndarray,
    method: str,
    *,
    cautious: bool = False,
) -> float:
    """Choose the temperature with no sample helping to set the weights that judge it.

    Otherwise the members that were lucky on these samples would look worth trusting.
    `draws` is (draw, member), and `shifts` (part, member) says how the abilities move
    when a part of the samples is left out.
    """
    spread = float(draws.mean(axis=0).std())
    if method == "posterior-mean":
        draws = draws[:: max(len(draws) // SEARCH_DRAWS, 1)]
    parts = part_of_sample(len(grades.truth))

    def weights_at(temperature: float) -> np.ndarray:
        by_part = [summarised_softmax(draws + s, temperature, method) for s in shifts]
        return np.array(by_part)[parts]

    return choose_temperature(grades, weights_at, spread, cautious=cautious)


def part_of_sample(n_samples: int) -> np.ndarray:
    """Deal the samples round `N_PARTS` parts."""
    return np.arange(n_samples) % N_PARTS


def leave_out_shifts(result: xr.DataTree) -> np.ndarray:
    """How each ability would move without each part of the items: (part, member).

    One Fisher scoring step from the full fit stands in for ten more fits.
    """
    variant, cells = get_variant(result.attrs["variant"]), observed_cells(result)
    fitted = estimates(result)
    at = {k: fitted[k].to_numpy()[cells.item_index] for k in variant.item_parameters}
    ability = fitted["ability"].to_numpy()[cells.respondent_index]
    step = 1e-4
    above, below = (
        log_density(variant, {**at, "ability": ability + offset}, cells.response)
        for offset in (step, -step)
    )

    n_members, n_items = cells.shape
    slot = part_of_sample(n_items)[cells.item_index] * n_members
    slot += cells.respondent_index

    def by_part(values: np.ndarray) -> np.ndarray:
        return np.bincount(slot, values, N_PARTS * n_members).reshape(N_PARTS, -1)

    score = by_part((above - below) / (2 * step))
    known = by_part(information(variant, {**at, "ability": ability}))
    # The 1 is the precision of the default prior; it matters only with a few items.
    return (score.mean(axis=0) - score) / (1 + known.sum(axis=0) - known)
