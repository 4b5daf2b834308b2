"""What is believed of a newcomer before any answer."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from irt_models.data.cells import Cells
from irt_models.data.levels import level_codes
from irt_models.exceptions import DataWarning, warn
from irt_models.io import listing
from irt_models.scoring.bank import Bank


@dataclass(frozen=True, eq=False)
class Belief:
    """A normal ability in each draw: ``mean`` is (draw, respondent, dimension), and
    ``covariance`` has one more dimension. With DIF, ``group`` is (draw, respondent).

    With a finite ``nu`` it is Student's distribution, and ``covariance`` its scale.
    """

    mean: np.ndarray
    covariance: np.ndarray
    group: np.ndarray | None
    nu: float = np.inf

    def part(self, draws: slice, rows: Any) -> Belief:
        """That of some draws and respondents."""
        group = None if self.group is None else self.group[draws, rows]
        mean, covariance = self.mean[draws, rows], self.covariance[draws, rows]
        return Belief(mean, covariance, group, self.nu)

    def averaged(self, nu: float = np.inf) -> Belief:
        """One belief for all the draws."""
        mean = self.mean.mean(axis=0, keepdims=True)
        away = self.mean - mean
        between = np.einsum("sia,sib->iab", away, away) / len(away)
        covariance = self.covariance.mean(axis=0, keepdims=True) + between
        return Belief(mean, covariance, self.group, nu)


def _of_model(bank: Bank, effect: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    given, shape = bank.problem.priors.ability.arguments, bank.ability[:, 0].shape
    spread = bank.values.get("ability_spread", np.ones(shape)).reshape(shape)
    sigma = given["sigma"] * spread
    correlation = bank.values.get("ability_correlation", 1.0)
    return np.full(shape, given["mu"]), correlation * sigma[:, None] * sigma[..., None]


def _of_population(bank: Bank, effect: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    residual = bank.ability - bank.problem.design.respondent_terms.matrix @ effect
    residual = residual[:, bank.measured]
    mean, (n, size) = residual.mean(axis=1), residual.shape[1:]
    centred = residual - mean[:, None]
    # One standard respondent more keeps the covariance of a handful from collapsing.
    scatter = centred.mT @ centred + np.eye(size)
    return mean, scatter / n * (1 + 1 / n)


#: Each gives the mean and covariance, in each draw, of ability less its regression.
PRIORS = {"model": _of_model, "population": _of_population}


def newcomers_prior(
    bank: Bank, answers: Cells, prior: str, rng: np.random.Generator
) -> Belief:
    """The prior of each newcomer, at their own covariates where those are known."""
    design = bank.problem.design
    terms, size = design.respondent_terms, design.dimension.size
    shape = (bank.n_draws, len(terms.sources), size)
    effect = bank.values["ability_effect"].reshape(shape) if terms else np.zeros(shape)
    mean, covariance = PRIORS[prior](bank, effect)
    values, covariance = _term_values(bank, answers), covariance[:, None]
    mean = mean[:, None] + np.nan_to_num(values - terms.means) @ effect
    if (lacking := np.isnan(values)).any():
        # An unknown term adds the variance that it explains among the fitted.
        patterns, pattern = np.unique(lacking, axis=0, return_inverse=True)
        among = terms.matrix.T @ terms.matrix / len(terms.matrix)
        unknown = effect[:, None] * patterns[..., None]
        covariance = (covariance + unknown.mT @ among @ unknown)[:, pattern.ravel()]
    group = None
    if design.group:
        own = values[:, [column == design.structure.dif for column, _ in terms.sources]]
        codes = own @ np.arange(1, design.group.size)
        guessed = rng.choice(design.group.codes, (bank.n_draws, 1))
        group = np.where(np.isnan(codes), guessed, codes).astype(np.int64)
    return Belief(mean, np.broadcast_to(covariance, (*mean.shape, size)), group)


def _term_values(bank: Bank, answers: Cells) -> np.ndarray:
    """The regression's columns for the newcomers, not centred; NaN where unknown."""
    sources = bank.problem.design.respondent_terms.sources
    values = np.full((len(answers.respondents), len(sources)), np.nan)
    for name in dict.fromkeys(column for column, _ in sources):
        own = [k for k, (column, _) in enumerate(sources) if column == name]
        levels = [sources[k][1] for k in own]
        given = answers.respondent_data.reindex(columns=[name])[name]
        known = given.notna().to_numpy()
        if not known.all():
            warn(
                f"Column {name!r} is not known for respondent "
                f"{listing(answers.respondents[~known])}, so it is taken to vary as "
                "it does among the fitted respondents. To use it, pass it to as_cells "
                "or read_cells in respondent_data (--respondent-data).",
                DataWarning,
            )
        fitted = bank.problem.cells.respondent_data[name]
        found = _numbers if levels == [None] else _contrasts
        values[np.ix_(known, own)] = found(given[known], fitted, levels)
    return values


def _numbers(given: pd.Series, fitted: pd.Series, levels: list) -> np.ndarray:
    numbers = pd.to_numeric(given.astype(object), errors="coerce").to_numpy(float)
    _refuse(given, ~np.isfinite(numbers), "finite numbers")
    return numbers[:, None]


def _contrasts(given: pd.Series, fitted: pd.Series, levels: list) -> np.ndarray:
    seen = tuple(fitted.drop_duplicates().tolist())
    codes = level_codes(given.tolist(), seen)
    _refuse(given, np.isinf(codes), f"only {listing(seen, 12)}")
    # A level's name is the text of its value, or a whole number.
    named = {str(value): k for k, value in enumerate(seen)}
    own = [named.get(str(x), level_codes([x], seen)[0]) for x in levels]
    return codes[:, None] == own


def _refuse(given: pd.Series, faulty: np.ndarray, allowed: str) -> None:
    if faulty.any():
        k = faulty.argmax()
        raise ValueError(
            f"Column {given.name!r} is {str(given.iloc[k])!r} for respondent "
            f"{str(given.index[k])!r}, and in the fit it holds {allowed}; correct it, "
            "or leave it empty."
        )
