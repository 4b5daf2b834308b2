"""Unordered options: P(k) goes as exp(slope k * ability + intercept k) (Bock 1972).

Only the differences between an item's options matter. So its own parameters are
contrasts, each with a slope and an intercept: the key less the mean of the wrong
options, and Helmert's orthonormal contrasts among those. The first has a slope that is
positive on average, which tells ability from its mirror image; the prior of the others
treats all wrong options alike. An item with fewer options than the longest leaves its
last contrasts to their prior.

A response is right or wrong, as under any key: so are its mean and its replicates. The
likelihood reads its *outcome*, which is the option chosen.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from irt_models.model.families import options
from irt_models.model.families.base import (
    CellTerms,
    Family,
    Parameters,
    predictor,
    refuse_response,
)
from irt_models.model.families.ordered import FAR
from irt_models.model.parts.distributions import Prior
from irt_models.model.parts.parameters import POSITIVE, Parameter

if TYPE_CHECKING:
    from irt_models.data.cells import Cells

KEY_SLOPE = Parameter(
    "key_slope", ("item",), Prior("Normal", mu=1), start=(0.5, 2), pooled=(1.5, 0.5, 1)
)
KEY_INTERCEPT = Parameter("key_intercept", ("item",), Prior("Normal", mu=1, sigma=2))
# These are many and often small, so a fixed spread would stretch the scale of ability.
DISTRACTOR_SLOPE = Parameter(
    "distractor_slope",
    ("item", "contrast"),
    Prior("Normal"),
    start=(-0.3, 0.3),
    pooled=(0, 1, 1),
    spread=Parameter("distractor_spread", (), Prior("HalfNormal"), POSITIVE),
)
DISTRACTOR_INTERCEPT = Parameter(
    "distractor_intercept", ("item", "contrast"), Prior("Normal", sigma=1.5)
)
_CONTRASTS = {
    "option_slope": (KEY_SLOPE, DISTRACTOR_SLOPE),
    "option_intercept": (KEY_INTERCEPT, DISTRACTOR_INTERCEPT),
}
# The outcomes of an answer that is known only to be right, or to be wrong.
_RIGHT, _WRONG = -2, -1
_SERVED = {"dimensions", "clusters", "ability_on", "groups", "nested_in"}


def _helmert(n_options: int) -> np.ndarray:
    """The contrasts' weights, shaped (option, contrast), with the key first."""
    weights = np.zeros((n_options, n_options - 1))
    weights[0, 0] = 1
    for c in range(1, n_options - 1):
        weights[1 : c + 1, c] = 1 / math.sqrt(c * (c + 1))
        weights[c + 1, c] = -c * weights[1, c]
    return weights


def _weighed(weights: Any, values: Sequence[Any]) -> Any:
    """A dot product, with no arithmetic for a weight of 0."""
    return sum(float(w) * x for w, x in zip(weights, values, strict=True) if w)


def _log_sum(logits: Sequence[Any]) -> np.ndarray:
    peak = functools.reduce(np.maximum, logits)
    return peak + np.log(sum(np.exp(x - peak) for x in logits))


@dataclass(frozen=True)
class Nominal(Family):
    """``n_options`` are those of the longest item, and ``names`` those of the test."""

    n_options: int = 4
    names: tuple[str, ...] = field(default=(), repr=False, compare=False)
    single_precision = True
    n_encoded = 2
    reads_options = True
    summaries = ("difficulty", "discrimination")

    @property
    def lines(self) -> tuple[tuple[Parameter, Parameter], ...]:
        both = (KEY_SLOPE, KEY_INTERCEPT), (DISTRACTOR_SLOPE, DISTRACTOR_INTERCEPT)
        return both[: self.n_options - 1]

    @property
    def own_parameters(self) -> tuple[Parameter, ...]:
        return tuple(
            row
            for key, others in _CONTRASTS.values()
            for row in (key, *[others] * (self.n_options - 2))
        )

    # The responses

    def on_scale(self, cells: Cells) -> Cells:
        return cells if cells.trials is not None else options.keyed_cells(cells)

    def for_cells(self, cells: Cells, variant: str) -> Family:
        super().for_cells(cells, variant)
        if self.names or cells.choices is None:
            return self
        return replace(self, names=tuple(cells.choices.categories))

    def check(self, cells: Cells, variant: str) -> None:
        faulty = ~np.isin(cells.response, (0, 1))
        needed, advice = "options, or 0 and 1", "read the options with key=."
        refuse_response(cells, faulty, variant, needed, advice)

    def check_structure(self, parts: Sequence[str], variant: str) -> None:
        for part in parts:
            if part not in _SERVED:
                raise ValueError(
                    f"Variant {variant!r} has a slope and an intercept for each "
                    f"option, so it takes no {part}; leave that out, or give a key and "
                    "use '2pl'."
                )

    def constants(self, cells: Cells) -> dict[str, np.ndarray]:
        return options.item_options(cells)

    def planned_constants(
        self, variant: str, n_items: int, levels: Any, threshold: Any
    ) -> dict[str, np.ndarray]:
        return options.planned_options(n_items, levels, threshold)

    def with_constants(self, constants: Parameters) -> Family:
        offered = [x for name, x in constants.items() if name.startswith("offered_")]
        numbers = tuple(map(str, range(np.max(offered) + 1)))
        return replace(self, n_options=len(offered), names=self.names or numbers)

    def for_refits(self, cells: Cells) -> Cells:
        return options.with_same_options(cells)

    def outcomes(self, cells: Cells) -> np.ndarray:
        """Each option's position among the names, or else _RIGHT or _WRONG."""
        scored = np.where(cells.response == 1, _RIGHT, _WRONG)
        if cells.choices is None:
            return scored * 1.0
        codes = cells.choices.set_categories(self.names).codes
        return np.where(codes < 0, scored, codes) * 1.0

    def _offered(self, known: Parameters) -> list[Any]:
        return [known[f"offered_{k}"] for k in range(self.n_options)]

    def _ranks(self, known: Parameters) -> np.ndarray:
        """Each item's or cell's options with the key first, along the last axis."""
        offered = np.stack(self._offered(known), axis=-1)
        order = np.argsort(offered != known["key"][:, None], axis=-1, kind="stable")
        return np.take_along_axis(offered, order, axis=-1)

    # What is reported

    @property
    def reported_dims(self) -> dict[str, tuple[str, ...]]:
        dims: dict[str, tuple[str, ...]] = dict.fromkeys(self.summaries, ("item",))
        return dims | dict.fromkeys(_CONTRASTS, ("item", "option"))

    def reported_as(self, name: str) -> str:
        return "option_slope" if name.endswith("slope") else "option_intercept"

    @property
    def coords(self) -> dict[str, np.ndarray]:
        contrasts = np.arange(1, self.n_options - 1)
        return {"option": np.array(self.names, object), "contrast": contrasts}

    def _basis(self, constants: Parameters) -> np.ndarray:
        """What each contrast adds, shaped (contrast, item, option); NaN if lacking."""
        ranks, weights = self._ranks(constants), _helmert(self.n_options)
        size = (ranks >= 0).sum(axis=1)
        item, rank = np.nonzero(ranks >= 0)
        own = weights[rank] * (np.arange(1, self.n_options) < size[item, None])
        own[:, 0] -= 1 / size[item]
        basis = np.full((self.n_options - 1, len(ranks), len(self.names)), np.nan)
        basis[:, item, ranks[item, rank]] = own.T
        return basis

    def reported(self, values: Parameters, xp: Any = np) -> dict[str, Any]:
        basis, found = self._basis(values), {}
        lacking, whole = 0 * basis[0], {}
        for name, (key, others) in _CONTRASTS.items():
            each = [values[others.name][..., c] for c in range(self.n_options - 2)]
            pairs = zip([values[key.name], *each], np.nan_to_num(basis), strict=True)
            whole[name] = sum(x[..., np.newaxis] * adds for x, adds in pairs)
            found[name] = whole[name] + lacking
        # The logit of a right answer at ability 0, and its slope there.
        slope, intercept = whole.values()
        is_key, is_wrong = basis[0] > 0, basis[0] < 0
        logits = xp.where(is_wrong, intercept, -FAR)
        peak = logits.max(axis=-1)
        weight = xp.exp(logits - peak[..., np.newaxis])
        total = weight.sum(axis=-1)
        found["difficulty"] = peak + xp.log(total) - (intercept * is_key).sum(axis=-1)
        share = weight / total[..., np.newaxis]
        found["discrimination"] = (slope * (is_key - share)).sum(axis=-1)
        return found

    def unreported(self, values: Parameters, xp: Any = np) -> dict[str, Any]:
        basis, found = self._basis(values), {}
        has, basis = ~np.isnan(basis[0]), np.nan_to_num(basis)
        basis[0] /= (basis[0] ** 2).sum(axis=-1, keepdims=True)  # the rest are unit
        for name in filter(values.__contains__, _CONTRASTS):
            if xp is np and (np.isfinite(values[name]) != has).any():
                raise ValueError(
                    f"{name} must be a finite number for each option of an item, and "
                    "NaN just where it has no such option."
                )
            x, (key, others) = xp.where(has, values[name], 0), _CONTRASTS[name]
            found[key.name], *each = ((x * adds).sum(axis=-1) for adds in basis)
            if each:
                found[others.name] = xp.stack(each, axis=-1)
        return found

    def item_values(self, values: Parameters) -> dict[str, Any]:
        """Lines in a predictor whose discrimination is the range of the slopes."""
        slope, intercept = (values[name] for name in _CONTRASTS)
        lacking = np.isnan(slope[(0,) * (slope.ndim - 2)])
        order = np.argsort(lacking, axis=1, kind="stable")
        steep = np.fmax(np.nanmax(slope, axis=-1) - np.nanmin(slope, axis=-1), 0.5)
        found = {"difficulty": np.zeros_like(steep), "discrimination": steep}
        for k in range(self.n_options):
            at = ..., np.arange(len(order)), order[:, k]
            found[f"slope_{k}"] = np.nan_to_num(slope[at]) / steep
            found[f"intercept_{k}"] = np.nan_to_num(intercept[at], nan=-FAR)
        return found

    # PyMC

    def observe(
        self, pm: Any, response: np.ndarray, eta: Any, *own: Any, **known: Any
    ) -> None:
        basis, size = self._basis(known), self.n_options - 1
        logits = np.where(np.isnan(basis[0]), -FAR, 0)
        for c, adds in enumerate(np.nan_to_num(basis)):
            logits = (own[c] * eta + own[size + c])[:, np.newaxis] * adds + logits
        chosen = response.astype(np.int64)
        pm.Categorical("response", logit_p=logits, observed=chosen, dims="cell")

    # NumPy

    def _logits(self, parameters: Parameters) -> list[np.ndarray]:
        eta = predictor(parameters)
        return [
            parameters[f"slope_{k}"] * eta + parameters[f"intercept_{k}"]
            for k in range(self.n_options)
        ]

    def _chances(self, parameters: Parameters) -> list[np.ndarray]:
        logits = self._logits(parameters)
        peak = functools.reduce(np.maximum, logits)
        weights = [np.exp(x - peak) for x in logits]
        total = sum(weights)
        return [weight / total for weight in weights]

    def log_density(self, parameters: Parameters, response: Any) -> np.ndarray:
        """That of an outcome. An option that the item lacks is any wrong one."""
        logits, codes = self._logits(parameters), self._offered(parameters)
        y = np.where(response == _RIGHT, parameters["key"], response)
        matches = [(y == code) & (code >= 0) for code in codes]
        chosen = sum(x * match for x, match in zip(logits, matches, strict=True))
        if not (is_offered := functools.reduce(np.logical_or, matches)).all():
            pairs = zip(logits, codes, strict=True)
            wrong = [np.where(code == parameters["key"], -FAR, x) for x, code in pairs]
            chosen = np.where(is_offered, chosen, _log_sum(wrong))
        return chosen - _log_sum(logits)

    def mean(self, parameters: Parameters) -> np.ndarray:
        pairs = zip(self._chances(parameters), self._offered(parameters), strict=True)
        return np.asarray(sum(p * (code == parameters["key"]) for p, code in pairs))

    def variance(self, parameters: Parameters) -> np.ndarray:
        return self.variance_given(self.mean(parameters), parameters)

    def variance_given(self, mean: np.ndarray, parameters: Parameters) -> np.ndarray:
        return mean * (1 - mean)

    def information(self, parameters: Parameters) -> np.ndarray:
        slopes = [parameters[f"slope_{k}"] for k in range(self.n_options)]
        pairs = list(zip(self._chances(parameters), slopes, strict=True))
        mean = sum(p * x for p, x in pairs)
        in_eta = sum(p * (x - mean) ** 2 for p, x in pairs)
        return parameters["discrimination"] ** 2 * in_eta

    def draw(self, parameters: Parameters, rng: np.random.Generator) -> np.ndarray:
        return self.draw_given(self.mean(parameters), parameters, rng)

    def draw_given(
        self, mean: np.ndarray, parameters: Parameters, rng: np.random.Generator
    ) -> np.ndarray:
        return (rng.random(mean.shape) < mean) * 1.0

    def draw_outcome(
        self, parameters: Parameters, rng: np.random.Generator
    ) -> np.ndarray:
        logits = np.array(self._logits(parameters))
        best = (logits + rng.gumbel(size=logits.shape)).argmax(axis=0)
        return np.choose(best, self._offered(parameters)) * 1.0

    # The compiled engines

    def encode(self, response: np.ndarray, **known: Any) -> np.ndarray:
        ranks = self._ranks(known)
        chosen = (ranks == response[:, np.newaxis]).argmax(axis=1)
        return np.stack([chosen, (ranks >= 0).sum(axis=1) - 1])

    def cell_terms(
        self, xp: Any, encoded: Sequence[Any], eta: Any, *own: Any
    ) -> CellTerms:
        (rank, last), table = encoded, _helmert(self.n_options)
        size = range(n := self.n_options - 1)
        has = [xp.where(last > c, xp.full_like(last, 1), 0) for c in size]
        slopes = [own[c] * has[c] for c in size]
        contrasts = [slopes[c] * eta + own[n + c] * has[c] for c in size]
        logits = [_weighed(weights, contrasts) + 0 * last for weights in table]
        logits = [xp.where(last >= k, x, -FAR) for k, x in enumerate(logits)]
        peak = functools.reduce(xp.maximum, logits)
        weights = [xp.exp(x - peak) for x in logits]
        total = sum(weights)
        inverse = 1 / total
        chances = [weight * inverse for weight in weights]
        chosen, seen = logits[0], [xp.full_like(last, float(w)) for w in table[0]]
        for k in range(1, n + 1):
            chosen = xp.where(rank >= k, logits[k], chosen)
            seen = [xp.where(rank >= k, float(table[k, c]), seen[c]) for c in size]

        # An exponential family in the contrasts: its information is their covariance.
        mean = [_weighed(table[:, c], chances) for c in size]
        gradient = [(seen[c] - mean[c]) * has[c] for c in size]
        away = [[(float(row[c]) - mean[c]) * has[c] for c in size] for row in table]
        rows = [[sum(s * x for s, x in zip(slopes, d, strict=True)), *d] for d in away]
        covariance = {
            (r, c): sum(p * d[r] * d[c] for p, d in zip(chances, rows, strict=True))
            for r in range(n + 1)
            for c in range(r + 1)
        }
        # For the predictor, each slope and each intercept: what it moves, and how fast.
        paths = [(0, 1), *((c + 1, x) for x in (eta, 1) for c in size)]
        gradient.insert(0, sum(s * x for s, x in zip(slopes, gradient, strict=True)))
        return CellTerms(
            chosen - peak,
            [gradient[a] * da for a, da in paths],
            [
                [covariance[max(a, b), min(a, b)] * da * db for b, db in paths[: r + 1]]
                for r, (a, da) in enumerate(paths)
            ],
            inverse,
        )
