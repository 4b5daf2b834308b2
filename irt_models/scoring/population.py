"""What is believed of a newcomer before any answer."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import ndtri

from irt_models.data.cells import Cells
from irt_models.data.levels import level_codes
from irt_models.exceptions import DataWarning, warn
from irt_models.io import listing
from irt_models.model.parts.distributions import Prior, is_standard
from irt_models.scoring.bank import Bank

PRIORS = ("model", "population")


@dataclass(frozen=True, eq=False)
class Belief:
    """A normal ability in each draw: ``mean`` is (draw, respondent, dimension), and
    ``covariance`` has one more dimension.

    With a finite ``nu`` it is Student's distribution, and ``covariance`` its scale.
    Any other prior is a standard normal variate, which ``quantiles`` maps to the
    ability. It holds (variates, abilities - centre, centre, each draw's spread).
    """

    mean: np.ndarray
    covariance: np.ndarray
    nu: float = np.inf
    quantiles: tuple[np.ndarray, np.ndarray, float, np.ndarray] | None = None

    def part(self, draws: slice, rows: Any) -> Belief:
        """That of some draws and respondents."""
        mean, covariance = self.mean[draws, rows], self.covariance[draws, rows]
        return replace(self, mean=mean, covariance=covariance)

    def ability(self, variate: np.ndarray, draws: slice) -> np.ndarray:
        """The abilities that variates (draw, ..., 1) stand for."""
        if self.quantiles is None:
            return variate
        variates, away, centre, factor = self.quantiles
        return centre + factor[draws] * np.interp(variate, variates, away)

    def averaged(self, factor: np.ndarray, shift: np.ndarray, nu: float) -> Belief:
        """One belief of ``factor * ability + shift`` for all the draws."""
        moved = factor * self.mean + shift
        away = moved - moved.mean(axis=0)
        within = self.covariance * factor[..., None] * factor[..., None, :]
        covariance = (within + away[..., None] * away[..., None, :]).mean(axis=0)
        return Belief(moved.mean(axis=0)[None], covariance[None], nu)


def cohorts(
    bank: Bank, answers: Cells, prior: str, rng: np.random.Generator
) -> Iterator[tuple[np.ndarray, np.ndarray, Belief]]:
    """The newcomers for whom the items are alike: their rows, a fitted respondent who
    stands for them in each draw, and their prior.
    """
    design = bank.problem.design
    matrix = _regressors(bank, answers)
    belief = _belief(bank, matrix, _nests(bank, answers), prior, rng)
    like = _alike(bank, matrix, design.structure.dif)
    for row in np.unique(like):
        # An unknown group is that of another fitted respondent in each draw.
        anyone = rng.integers(len(design.group.codes), size=bank.n_draws)
        rows = np.flatnonzero(like == row)
        yield rows, np.where(row < 0, anyone, row), belief.part(slice(None), rows)


def _moments(
    bank: Bank, matrix: np.ndarray, nests: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """What the model's parts add to ability's mean, and multiply its spread by, for
    some regressors and nests. Both broadcast to (draw, respondent, dimension).
    """
    variable, design = bank.problem.variables["ability"], bank.problem.design
    shape = bank.n_draws, -1, design.dimension.size
    mean, spread = np.zeros((bank.n_draws, 1, 1)), np.ones((bank.n_draws, 1, 1))
    for part in variable.mean:
        effect = bank.values[part.name].reshape(shape)
        if part.matrix is not None:
            effect = np.where(np.isnan(matrix), part.matrix.mean(0), matrix) @ effect
        elif part.codes is not None:
            effect = effect[:, nests] * (nests >= 0)[:, None]
        mean = mean + effect
    for part in variable.spread:
        factor = bank.values[part.name].reshape(shape)
        if part.codes is not None:
            own = np.where(part.codes[:, None] < 0, 1, factor[:, part.codes])
            anyone = np.sqrt((own**2).mean(axis=1, keepdims=True))
            like = _alike(bank, matrix, design.structure.population)
            factor = np.hstack([own, anyone])[:, like]
        spread = spread * factor
    return mean, spread


def _unexplained(bank: Bank, lacking: np.ndarray, nests: np.ndarray) -> Any:
    """The covariance that unknown regressors and new nests add."""
    design, found = bank.problem.design, np.zeros(1)
    if lacking.any():
        patterns, pattern = np.unique(lacking, axis=0, return_inverse=True)
        effect = np.atleast_3d(bank.values["ability_effect"])
        unknown = effect[:, None] * patterns[..., None]
        among = np.atleast_2d(np.cov(design.respondent_terms.matrix.T, ddof=0))
        found = (unknown.mT @ among @ unknown)[:, pattern.ravel()]
    if design.nest:
        variance = bank.values["nest_spread"].reshape(bank.n_draws, 1, -1, 1) ** 2
        is_new = (nests < 0)[:, None, None]
        found = found + variance * np.eye(design.dimension.size) * is_new
    return found


def _belief(
    bank: Bank,
    matrix: np.ndarray,
    nests: np.ndarray,
    name: str,
    rng: np.random.Generator,
) -> Belief:
    """ability = mean + spread * base, where the base is the same for everyone."""
    prior, design = bank.problem.priors.ability, bank.problem.design
    mean, spread = _moments(bank, matrix, nests)
    shape = bank.n_draws, len(matrix), bank.ability.shape[-1]
    mu, sigma = prior.arguments.get("mu", 0.0), prior.arguments.get("sigma", 1.0)
    covariance = (
        bank.values.get("ability_correlation", np.eye(shape[-1])[None]) * sigma**2
    )
    if name == "population":
        shift, factor = _moments(
            bank, design.respondent_terms.matrix, design.nest.codes
        )
        base = ((bank.ability - mu - shift) / factor)[:, bank.measured]
        centre, n = base.mean(axis=1, keepdims=True), base.shape[1]
        base -= centre
        # One respondent more keeps the covariance of a handful from collapsing.
        covariance = (base.mT @ base + np.eye(shape[-1])) / n * (1 + 1 / n)
        mean = mean + spread * centre
    elif not is_standard(prior, "Normal"):
        variates, ability = _quantiles(prior, rng)
        quantiles = variates, ability - mu, mu, spread
        return Belief(np.zeros(shape), np.ones((*shape, 1)), quantiles=quantiles)
    covariance = covariance[:, None] * spread[..., None] * spread[..., None, :]
    covariance = covariance + _unexplained(bank, np.isnan(matrix), nests)
    return Belief(
        np.broadcast_to(mu + mean, shape),
        np.broadcast_to(covariance, (*shape, shape[-1])),
    )


def _quantiles(prior: Prior, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Standard normal variates, and the prior's values of equal rank."""
    low, centre, high = np.quantile(prior.draw(1000, rng), [0.16, 0.5, 0.84])
    position = np.linspace(-12, 12, 40_001)  # serves a normal and a Cauchy alike
    values = centre + (high - low) * np.sinh(position)
    mass = np.exp(prior.log_density(values)) * np.cosh(position)
    below = (mass.cumsum() - mass / 2) / mass.sum()
    inside = (below > 1e-12) & (below < 1 - 1e-12) & (mass > 0)
    return ndtri(below[inside]), values[inside]


def _nests(bank: Bank, answers: Cells) -> np.ndarray:
    """Each newcomer's position among the fitted nests; -1 for any other."""
    column, names = bank.problem.structure.nested_in, bank.problem.design.nest.names
    if column not in answers.respondent_data:
        return np.full(len(answers.respondents), -1)
    codes = level_codes(answers.respondent_data[column].tolist(), tuple(names.tolist()))
    return np.where(np.isfinite(codes), codes, -1).astype(int)


def _alike(bank: Bank, matrix: np.ndarray, column: str | None) -> np.ndarray:
    """A fitted respondent with each newcomer's level of a column; -1 if unknown."""
    terms = bank.problem.design.respondent_terms
    own = [name == column for name, _ in terms.sources]
    fitted, new = (
        (x + terms.means)[:, own].round() @ np.arange(1, sum(own) + 1)
        for x in (terms.matrix, matrix)
    )
    first = np.unique(fitted, return_index=True)[1]
    return np.where(np.isnan(new), -1, first[np.nan_to_num(new).astype(int)])


def _regressors(bank: Bank, answers: Cells) -> np.ndarray:
    """The newcomers' rows of the ability's regression; NaN where unknown."""
    terms = bank.problem.design.respondent_terms
    values = np.full((len(answers.respondents), len(terms.sources)), np.nan)
    for name in dict.fromkeys(column for column, _ in terms.sources):
        own = [k for k, (column, _) in enumerate(terms.sources) if column == name]
        levels = [terms.sources[k][1] for k in own]
        given = answers.respondent_data.reindex(columns=[name])[name]
        if name == bank.problem.structure.population and given.hasnans:
            given = given.astype(object).where(given.notna(), _forms(bank, answers))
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
    return values - terms.means


def _forms(bank: Bank, answers: Cells) -> np.ndarray:
    """The group of each newcomer who took most of its items and no others, if just one
    group has those; else None.
    """
    cells, groups = bank.problem.cells, bank.problem.design.population
    of_groups, of_newcomers = (
        sparse.csr_array((np.ones(len(i)), (i, x.item_index)), (size, len(x.items)))
        for x, i, size in (
            (cells, groups.codes[cells.respondent_index], groups.size),
            (answers, answers.respondent_index, len(answers.respondents)),
        )
    )
    on_form = (of_groups.toarray() > np.bincount(groups.codes)[:, None] / 2).T
    inside, outside = of_newcomers @ on_form, of_newcomers @ ~on_form
    took = (outside == 0) & (inside > on_form.sum(axis=0) / 2)
    names = np.array([*groups.names, None], object)
    return names[np.where(took.sum(axis=1) == 1, took.argmax(axis=1), -1)]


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
