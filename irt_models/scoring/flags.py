"""Whose predicted score is not to be trusted."""

from __future__ import annotations

import numpy as np

from irt_models.scoring.bank import Bank
from irt_models.scoring.forecast import Forecast

#: The chance of a full score outside the fitted range that makes a newcomer "beyond".
#: It is below a half, because such a score is predicted too close to the others.
BEYOND_CHANCE = 0.25
_CANDIDATES = 5  # for each end of that range, by ability and by raw score
_MISFIT_LEVEL = 0.01
_REPLICATES = 300
# Thousands of real answers all depart a little from any model. So many show only a
# departure that is large.
_MOST_ANSWERS = 200


def flag_of(forecast: Forecast, beyond: bool, rng: np.random.Generator) -> str:
    if not len(forecast.answered):
        return "unanswered"
    raised = {
        "beyond": beyond,
        "misfit": _misfit_p_value(forecast, rng) < _MISFIT_LEVEL,
    }
    return ", ".join(filter(raised.__getitem__, raised))


def fitted_range(bank: Bank, subsets: np.ndarray) -> tuple[float, float]:
    """The lowest and the highest full score among those fitted in these subsets."""
    links, cells = bank.fit.links, bank.problem.cells
    rows = np.flatnonzero(bank.measured & (links.respondents == subsets).all(axis=1))
    if not len(rows):
        return -np.inf, np.inf
    total, trials = cells.totals("respondent")
    merits = bank.ability.mean(axis=(0, 2))[rows], total[rows] / trials[rows]
    ranked = rows[np.argsort(merits, axis=1)]
    rows = np.union1d(ranked[:, :_CANDIDATES], ranked[:, -_CANDIDATES:])
    answers = bank.answers_of(rows)
    filled = np.where(np.isnan(answers), bank.expected(bank.estimates, rows), answers)
    scores = filled[:, links.reach(subsets)].mean(axis=1)
    return scores.min() - 1e-9, scores.max() + 1e-9


def _misfit_p_value(forecast: Forecast, rng: np.random.Generator) -> float:
    """The chance that answers drawn from the model are as surprising as those given."""
    bank, table = forecast.sitting.bank, forecast.table
    some = np.flatnonzero(np.isnan(bank.settled[forecast.answered]))
    if not len(some):
        return 1.0
    some = rng.permutation(some)[:_MOST_ANSWERS]
    columns = forecast.answered[some]
    strand = forecast.sitting.strands.of_item[columns]
    draws = np.linspace(0, len(forecast.met) - 1, _REPLICATES).round().astype(int)
    group = None if forecast.group is None else forecast.group[:, None]
    of_items = rng.integers(bank.n_draws, size=_REPLICATES)
    items = bank.at_items(slice(None), columns, group)
    at = {name: x[of_items] for name, x in items.items()}
    at["ability"], at["trials"] = (
        forecast.met[draws][:, strand],
        forecast.trials[columns],
    )
    drawn = bank.family_of(forecast.sitting.answers).draw(at, rng)
    expected = forecast.at_draws(table.mean[columns], strand, draws)
    variance = forecast.variance[columns]
    replicated, observed = (
        (response - expected) ** 2 @ (1 / (variance + variance.mean()))
        for response in (
            bank.problem.as_given(drawn / at["trials"]),
            forecast.response[some],
        )
    )
    return float(np.mean(replicated >= observed * (1 - 1e-9)))
