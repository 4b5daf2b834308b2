"""Whose predicted score is not to be trusted."""

from __future__ import annotations

import numpy as np

from irt_models.scoring.forecast import Forecast

_MISFIT_LEVEL = 0.01
_REPLICATES = 300
# Thousands of real answers all depart a little from any model. So many show only a
# departure that is large.
_MOST_ANSWERS = 200


def flag_of(forecast: Forecast, rng: np.random.Generator) -> str:
    """The names of the flags that are raised, separated by commas."""
    if not len(forecast.answered):
        return "unanswered"
    raised = {
        "beyond": not forecast.sitting.fitted and _is_beyond(forecast),
        "misfit": _misfit_p_value(forecast, rng) < _MISFIT_LEVEL,
    }
    return ", ".join(filter(raised.__getitem__, raised))


def _is_beyond(forecast: Forecast) -> bool:
    """Whether an ability is more likely than not outside the range of the fitted."""
    least, most = forecast.sitting.fitted_range
    median = np.median(forecast.ability, axis=0)
    return bool(((median < least) | (median > most)).any())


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
        for response in (bank.as_given(drawn / at["trials"]), forecast.response[some])
    )
    return float(np.mean(replicated >= observed * (1 - 1e-9)))
