"""Whose predicted score is not to be trusted."""

from __future__ import annotations

import numpy as np

from irt_models.scoring.forecast import Forecast

_BEYOND_CHANCE = 0.25  # of a full score outside the fitted range
_MISFIT_LEVEL = 0.01
_REPLICATES = 300
# Thousands of real answers all depart a little from any model. So many show only a
# departure that is large.
_MOST_ANSWERS = 200


def flag_of(forecast: Forecast, rng: np.random.Generator) -> str:
    if not len(forecast.answered):
        return "unanswered"
    raised = {
        "beyond": forecast.beyond >= _BEYOND_CHANCE,
        "misfit": _misfit_p_value(forecast, rng) < _MISFIT_LEVEL,
    }
    return ", ".join(filter(raised.__getitem__, raised))


def _misfit_p_value(forecast: Forecast, rng: np.random.Generator) -> float:
    """The chance that answers drawn from the model are as surprising as those given."""
    bank, table = forecast.bank, forecast.table
    some = np.flatnonzero(np.isnan(bank.settled[forecast.answered]))
    if not len(some):
        return 1.0
    some = rng.permutation(some)[:_MOST_ANSWERS]
    columns = forecast.answered[some]
    strand = forecast.sitting.strands.of_item[columns]
    draws = np.linspace(0, len(forecast.met) - 1, _REPLICATES).round().astype(int)
    of_items = rng.integers(bank.n_draws, size=(_REPLICATES, 1))
    at = {name: x[of_items, columns] for name, x in bank.items.items()}
    at["ability"] = forecast.met[draws][:, strand]
    at["trials"] = forecast.trials[columns]
    drawn = bank.family_of(forecast.sitting.answers).draw(at, rng)
    expected = forecast.at_draws(table.mean[columns], strand, draws)
    variance = forecast.variance[columns]
    drawn = bank.problem.turned(bank.problem.as_given(drawn / at["trials"]), columns)
    replicated, observed = (
        (points - expected) ** 2 @ (1 / (variance + variance.mean()))
        for points in (drawn, forecast.points[some])
    )
    return float(np.mean(replicated >= observed * (1 - 1e-9)))
