"""How much of a fit to keep, so that it can be sampled, checked, saved and tabulated.

It is settled before the first sweep, from costs that were measured and rounded up.
"""

from __future__ import annotations

import math
from dataclasses import replace

from irt_models import limits
from irt_models.engines.run import Settings
from irt_models.engines.stopping import Thresholds
from irt_models.exceptions import warn
from irt_models.model.problem import Problem

# The draws of a chain that are held when their number is left open. With fewer than
# the second, some R-hat of a large fit would pass 1.01 by chance, however it thinned.
_CAPACITIES = (1000, 500)
# The leaderboard holds a rank for every draw. The check and the save go in blocks.
_BYTES_PER_DRAWN_VALUE = 8 + 4
# The sampler's layouts, or later the tables' residuals.
_BYTES_PER_CELL = 80
# A structure lays the cells out again for each of its terms.
_BYTES_PER_STRUCTURED_CELL = 256
# What a chain has of its own: position, proposals, and the warm-up's moments.
_BYTES_PER_PARAMETER_OF_A_CHAIN = 512
# Compiling, the libraries that are loaded later, and a round's draws.
_FIXED_BYTES = 160 * 2**20
# Addresses alone: glibc reserves an arena and a stack for each thread.
_BYTES_PER_THREAD = (64 + 8) * 2**20


def within_memory(
    problem: Problem, settings: Settings, thresholds: Thresholds
) -> Settings:
    """The settings, with ``item_draws``, ``capacity`` and ``n_jobs`` such as fit.

    For the driver's samplers. Raises ValueError if nothing that was allowed fits.
    """
    choices = _choices(problem, settings, thresholds)
    for choice in choices:
        # Threads give way first, so that the draws do not depend on their number.
        for n_jobs in range(settings.n_threads, 0, -1):
            if not shortage(problem, trial := replace(choice, n_jobs=n_jobs)):
                if settings.item_draws is None and not trial.item_draws:
                    warn(
                        "The items' draws would not fit in memory, so only their means "
                        "and standard deviations are kept, and their convergence is "
                        "not checked. Fewer draws with a larger thin would keep them."
                    )
                return trial
    advice = "fewer draws with a larger thin"
    if settings.item_draws and _is_mostly_items(problem, settings):
        advice = f"item_draws=False, or {advice}"
    reason = shortage(problem, replace(choices[-1], n_jobs=1))
    raise ValueError(f"{reason}; pass {advice}, or fit a subset.")


def shortage(
    problem: Problem, settings: Settings, working_bytes: int = 0, addresses: int = 0
) -> str:
    """Why ``settings.capacity`` draws do not fit, or "".

    A sampler may need ``working_bytes`` more, and reserve ``addresses`` beyond those.
    """
    longest = settings.draws or settings.max_draws or settings.capacity
    n_values = settings.chains * min(settings.capacity, longest)
    n_values *= n_parameters(problem, settings.kept(problem))
    draws = f"The draws would take {_size(8 * n_values)}"
    if 8 * n_values > limits.MAX_DRAW_BYTES:
        return f"{draws}, past the limit of {_size(limits.MAX_DRAW_BYTES)}"
    n_cells = problem.cells.response.size
    needed = (
        working_bytes
        + _BYTES_PER_DRAWN_VALUE * n_values
        + _BYTES_PER_CELL * n_cells
        + _BYTES_PER_STRUCTURED_CELL * n_cells * bool(problem.structure)
        + _BYTES_PER_PARAMETER_OF_A_CHAIN * settings.chains * n_parameters(problem)
    )
    # A small fit has little to lose, and an earlier one may have paid the fixed costs.
    share = min(4 * needed / _FIXED_BYTES, 1)
    needed += int(share * _FIXED_BYTES)
    # The progress bar has a thread too. The first arena is filled by the compiling.
    further_threads = settings.n_threads - 1 + settings.progress
    addresses += further_threads * _BYTES_PER_THREAD
    free = limits.available_memory(int(share * addresses))
    if needed > free:
        return (
            f"{draws} and the whole fit {_size(needed)}, where {_size(free)} are free"
        )
    return ""


def n_parameters(problem: Problem, names: list[str] | None = None) -> int:
    """How many numbers one draw of these variables holds; by default, of all."""
    shapes = problem.shapes
    return sum(math.prod(shapes[name]) for name in names or shapes)


def _choices(
    problem: Problem, settings: Settings, thresholds: Thresholds
) -> list[Settings]:
    """What may be kept, the best first."""
    needed = max(thresholds.ess_bulk, thresholds.ess_tail)
    # A multiple of 4, with room for 2.5 times the effective draws that are asked for.
    least = 4 * math.ceil(0.625 * needed / settings.chains)
    full, half = (settings.draws or max(count, least) for count in _CAPACITIES)
    # Of the items' draws and half of all draws, give up whichever saves more.
    with_items = [full] if _is_mostly_items(problem, settings) else [full, half]
    return [
        replace(settings, item_draws=kept, capacity=count, short_of_memory=count < full)
        for kept, counts in ((True, with_items), (False, [full, half]))
        if settings.item_draws in (None, kept)
        for count in counts
    ]


def _is_mostly_items(problem: Problem, settings: Settings) -> bool:
    others = replace(settings, item_draws=False).kept(problem)
    return 2 * n_parameters(problem, others) < n_parameters(problem)


def _size(n_bytes: int) -> str:
    if n_bytes < 2**30:
        return f"{n_bytes / 2**20:.0f} MiB"
    return f"{n_bytes / 2**30:.1f} GiB"
