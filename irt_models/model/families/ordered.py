"""What the families of ordered answers share: levels, thresholds and their gaps.

An item's difficulty is the mean of its thresholds. Its own parameters are the gaps
between them, so with two levels there are none and the model is the 2PL. An item with
fewer levels than the longest leaves its last gaps to their prior.
"""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from irt_models.data.arrays import as_cells
from irt_models.model.families.base import (
    Family,
    Parameters,
    Words,
    predictor,
    refuse_response,
)
from irt_models.model.families.levels import item_levels, planned_levels

if TYPE_CHECKING:
    from irt_models.data.cells import Cells
    from irt_models.model.parts.parameters import Parameter

FAR = 1e3  # a threshold that no one passes, and whose arithmetic stays finite


def offsets(gaps: Sequence[Any], n_cuts: Any, positive_part: Any) -> list[Any]:
    """Each threshold less the mean of the item's first ``n_cuts``."""
    mean = sum(g * positive_part(n_cuts - (k + 1)) for k, g in enumerate(gaps))
    found = [0 * n_cuts - mean / n_cuts]
    for gap in gaps:
        found.append(found[-1] + gap)
    return found


def _positive_part(x: Any) -> Any:
    return np.maximum(x, 0)


@dataclass(frozen=True)
class Ordered(Family):
    """``n_cuts`` is one less than the levels of the longest item.

    An item's answers run from its "lowest" to "lowest" plus its own "n_cuts".
    """

    n_cuts: int = 1
    gap: ClassVar[Parameter]
    single_precision = True
    n_encoded = 2
    words = Words(
        ".2f",
        "always at the lowest level",
        "always at the highest level",
        "lower among abler respondents (perhaps keyed in reverse)",
        "highest mean response",
    )

    @abstractmethod
    def log_chances(self, xp: Any, eta: Any, offsets: Sequence[Any]) -> list[Any]:
        """The log-chance of each level, for NumPy or PyTensor as ``xp``."""

    @abstractmethod
    def scores(self, eta: Any, offsets: Sequence[Any]) -> list[Any]:
        """Their derivatives in the predictor, up to a term that all share."""

    @property
    def own_parameters(self) -> tuple[Parameter, ...]:
        return (self.gap,) * (self.n_cuts - 1)

    def check_scale(self, cells: Cells) -> None:
        """Ratings may be any numbers that the reader passes."""

    def on_scale(self, cells: Cells) -> Cells:
        if cells.levels is None and cells.trials is None:
            # A scale such as 0, 5, 10 has no levels between its steps.
            values = np.unique(cells.response)
            steps = np.unique(np.diff(values))
            if len(steps) == 1 and steps[0] > 1 and len(values) > 2:
                return as_cells(cells, levels=values.astype(int).tolist())
        return cells

    def check(self, cells: Cells, variant: str) -> None:
        advice = "name the levels with levels=, or use variant 'beta' for shares."
        refuse_response(
            cells, cells.response % 1 != 0, variant, "whole numbers", advice
        )

    def constants(self, cells: Cells) -> dict[str, np.ndarray]:
        return item_levels(cells)

    def planned_constants(
        self, variant: str, n_items: int, levels: Any, threshold: Any
    ) -> dict[str, np.ndarray]:
        return planned_levels(n_items, levels, threshold)

    def levels(self, constants: Parameters) -> range:
        least, most = self.bounds(constants)
        return range(least.min(), most.max() + 1)

    def with_constants(self, constants: Parameters) -> Family:
        return replace(self, n_cuts=int(constants["n_cuts"].max()))

    def bounds(self, parameters: Parameters) -> tuple[Any, Any]:
        return parameters["lowest"], parameters["lowest"] + parameters["n_cuts"]

    @property
    def reported_dims(self) -> dict[str, tuple[str, ...]]:
        return {"threshold": ("item", "cut")}

    @property
    def coords(self) -> dict[str, np.ndarray]:
        cuts = np.arange(1, self.n_cuts + 1)
        return {"cut": cuts, "gap": cuts[:-1]}

    def reported(self, values: Parameters, xp: Any = np) -> dict[str, Any]:
        gaps = [values[self.gap.name][..., k] for k in range(self.n_cuts - 1)]
        spaced = offsets(gaps, values["n_cuts"], _positive_part)
        unused = np.where(self.coords["cut"] <= values["n_cuts"][:, None], 0, np.nan)
        cuts = [values["difficulty"] + offset for offset in spaced]
        return {"threshold": xp.stack(cuts, axis=-1) + unused}

    def unreported(self, values: Parameters, xp: Any = np) -> dict[str, Any]:
        used = self.coords["cut"] <= values["n_cuts"][:, None]
        cuts = xp.where(used, values["threshold"], 0)
        found = {"difficulty": cuts.sum(axis=-1) / values["n_cuts"]}
        if self.own_parameters:
            found[self.gap.name] = xp.where(used[:, 1:], cuts[:, 1:] - cuts[:, :-1], 1)
            faulty = found[self.gap.name] <= self.gap.scale.support[0]
            if xp is np and faulty.any():
                raise ValueError(
                    f"threshold holds {values['threshold'][faulty.any(axis=1)][0]}; "
                    "those of the graded model must increase. If they are mirt's d, "
                    "change their signs."
                )
        return found

    def item_values(self, values: Parameters) -> dict[str, Any]:
        spaced = values["threshold"] - values["difficulty"][..., np.newaxis]
        spaced = np.where(np.isnan(spaced), FAR * self.coords["cut"], spaced)
        return {f"offset_{k}": spaced[..., k] for k in range(self.n_cuts)}

    def observe(
        self, pm: Any, response: np.ndarray, eta: Any, *own: Any, **known: Any
    ) -> None:
        import pytensor.tensor as pt

        n_cuts = known["n_cuts"]
        spaced = [
            pt.where(k < n_cuts, offset, FAR * (k + 1))
            for k, offset in enumerate(offsets(own, n_cuts, _positive_part))
        ]

        def logp(y: Any, lowest: Any, eta: Any, *spaced: Any) -> Any:
            logs = enumerate(self.log_chances(pt, eta, spaced))
            return sum(pt.where(pt.eq(y - lowest, k), log, 0) for k, log in logs)

        def dist(lowest: Any, eta: Any, *rest: Any) -> Any:
            logs = pt.stack(self.log_chances(pt, eta, rest[:-1]), axis=-1)
            return lowest + pm.Categorical.dist(logit_p=logs, size=rest[-1])

        pm.CustomDist(
            "response",
            known["lowest"].astype(np.int64),
            eta,
            *spaced,
            logp=logp,
            dist=dist,
            class_name=type(self).__name__,
            observed=response.astype(np.int64),
            dims="cell",
        )

    def _arguments(self, parameters: Parameters) -> tuple[Any, list[Any]]:
        spaced = [parameters[f"offset_{k}"] for k in range(self.n_cuts)]
        return predictor(parameters), spaced

    def chances(self, parameters: Parameters) -> list[np.ndarray]:
        """The chance of each level, from the item's lowest; 0 past its highest."""
        return list(map(np.exp, self.log_chances(np, *self._arguments(parameters))))

    def log_density(self, parameters: Parameters, response: Any) -> np.ndarray:
        level = response - parameters["lowest"]
        logs = self.log_chances(np, *self._arguments(parameters))
        return np.select([level == k for k in range(len(logs))], logs, -np.inf)

    def passed(self, parameters: Parameters) -> list[np.ndarray]:
        """The chance of being past each cut."""
        return list(accumulate(self.chances(parameters)[:0:-1]))[::-1]

    def prepared(self, parameters: Parameters) -> Parameters:
        if "passed" in parameters:
            return parameters
        return {**parameters, "passed": self.passed(parameters)}

    def mean(self, parameters: Parameters) -> np.ndarray:
        return np.asarray(
            sum(self.prepared(parameters)["passed"], parameters["lowest"])
        )

    def variance_given(self, mean: np.ndarray, parameters: Parameters) -> np.ndarray:
        passed = self.prepared(parameters)["passed"]
        square = sum((2 * k + 1) * p for k, p in enumerate(passed))
        return np.maximum(square - sum(passed) ** 2, 0)

    def _variance_of(self, values: Sequence[Any], parameters: Parameters) -> Any:
        pairs = list(zip(self.chances(parameters), values, strict=True))
        mean = sum(p * x for p, x in pairs)
        return sum(p * (x - mean) ** 2 for p, x in pairs)

    def variance(self, parameters: Parameters) -> np.ndarray:
        return self._variance_of(range(self.n_cuts + 1), parameters)

    def information(self, parameters: Parameters) -> np.ndarray:
        in_eta = self._variance_of(
            self.scores(*self._arguments(parameters)), parameters
        )
        return parameters["discrimination"] ** 2 * in_eta

    def draw(self, parameters: Parameters, rng: np.random.Generator) -> np.ndarray:
        passed = self.prepared(parameters)["passed"]
        luck = 1 - rng.random(np.shape(passed[0]))
        level = np.sum([luck <= p for p in passed], axis=0, dtype=np.int16)
        return parameters["lowest"] + np.minimum(level, parameters["n_cuts"]) * 1.0

    def encode(self, response: np.ndarray, **known: Any) -> np.ndarray:
        return np.stack([response - known["lowest"], known["n_cuts"]])
