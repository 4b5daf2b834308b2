"""Long steps of an item's guessing, with its difficulty and slope making up for them.

The data fix how many get an item right, and how much abler they are. An easy, flat item
without guessing does that as well as a hard, steep one with it, and the ridge between
them bends too sharply for a normal proposal. Over standard normal abilities, let

    s^2 = noise^2 + slope^2,    B = 1.702 difficulty / s,    r = slope / s.

The share of wrong answers is then about (1 - guessing) expit(B), and their covariance
with ability goes as that times r expit(-B). A slide holds both. Doing one and then its
opposite comes back, so Metropolis's ratio needs only the Jacobian, (r'/r) (s'/s)^3.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from irt_models.engines.kernels import lanes
from irt_models.engines.kernels import vector_math as xp
from irt_models.engines.kernels.compiled import Call
from irt_models.engines.kernels.conditionals import Side, Values, Work, groups
from irt_models.engines.kernels.lanes import LANES, Array, Value, where
from irt_models.engines.kernels.noise import Noise, Streams
from irt_models.model.families.links import LOGIT
from irt_models.model.parts.parameters import GUESSING, POSITIVE

# A step in the logit of guessing is this long, and longer by a half-normal of this
# scale. One near 0 would waste a pass.
_SHORTEST, _SCALE = 0.8, 0.6


def can_slide(side: Side) -> bool:
    """Whether its blocks are a difficulty, a slope and a guessing."""
    guesses = side.family.own_parameters == (GUESSING,) and side.owns == (True,)
    return guesses and side.scales[1:-1] == (POSITIVE.normal,)


def slid(stored: Values, step: Value, noise: float) -> tuple[Values, Value]:
    """The numbers after a step, and its Jacobian: 0 or NaN if there are none."""
    difficulty, log_slope, logit = stored
    slope = xp.exp(log_slope)
    s = xp.sqrt(noise**2 + slope * slope)
    odds = xp.exp(-LOGIT.noise_scale * difficulty / s)  # of knowing the answer
    widened = (1 + xp.exp(logit)) / (1 + xp.exp(logit + step))
    new_odds = (1 + odds) * widened - 1
    steeper = odds * widened / new_odds
    r = steeper * slope / s
    new_s = noise / xp.sqrt(1 - r * r)
    new = -xp.log(new_odds) * new_s / LOGIT.noise_scale, xp.log(r * new_s), logit + step
    longer = new_s / s
    return list(new), where(new_odds > 0, steeper, 0) * longer * longer * longer


def rounds(work: Work, streams: Streams, count: int) -> Iterator[list[Call]]:
    """Calls that each try a slide of every block. Only priors may change in between."""
    blocks = np.arange(work.cells.entries.shape[1])
    kept = np.zeros(len(blocks) + LANES)
    for k in range(count):
        fill, noise = streams.noise(len(kept), len(kept))
        yield [fill, Call(_slide, work, blocks, noise, kept, min(k, 1))]


def _slide(work: Work, blocks: Any, noise: Noise, kept: Array, first: Value) -> None:
    """Turn 0 finds the present likelihood, unless that is ``kept`` from before."""
    for group in groups(work, blocks):
        own, here = slice(group.first, None), group.recentred(group.position, -1)
        z = noise.normal[own]
        step = _SCALE * z + where(z > 0, _SHORTEST, -_SHORTEST)
        there, jacobian = slid(here, step, work.side.family.noise_scale)
        old, new = (sum(prior[0] for prior in group.priors(x)) for x in (here, there))
        for turn in lanes.loop(2, start=first):
            at = [where(turn > 0, *pair) for pair in zip(there, here, strict=True)]
            found = group.terms(group.recentred(at, 1))[1]
            ratio = xp.exp(new - old + found - kept[own]) * jacobian
            accepted = noise.uniform[own] < ratio
            kept[own] = where(turn < 1, found, where(accepted, found, kept[own]))
            at = [where(accepted, *pair) for pair in zip(at, here, strict=True)]
            group.move_to(group.recentred(at, 1))
