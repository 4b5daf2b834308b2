"""Bayesian item response models: declare, simulate, fit, save and load them."""

from typing import TYPE_CHECKING

from irt_models import moved as moved
from irt_models.lazy import lazy_exports

if TYPE_CHECKING:
    from irt_models.compat import for_arviz as for_arviz
    from irt_models.data.arrays import as_cells as as_cells
    from irt_models.data.arrays import as_responses as as_responses
    from irt_models.data.cells import Cells as Cells
    from irt_models.data.files import read_cells as read_cells
    from irt_models.data.files import read_responses as read_responses
    from irt_models.engines.pymc.step import BlockedMetropolis as BlockedMetropolis
    from irt_models.exceptions import ConvergenceWarning as ConvergenceWarning
    from irt_models.exceptions import DataWarning as DataWarning
    from irt_models.fitting import fit as fit
    from irt_models.fitting import from_pymc as from_pymc
    from irt_models.fitting import sample_model as sample_model
    from irt_models.likelihood import log_likelihood as log_likelihood
    from irt_models.models import build_model as build_model
    from irt_models.priors import Prior as Prior
    from irt_models.priors import Priors as Priors
    from irt_models.priors import get_priors as get_priors
    from irt_models.scoring.adaptive import next_items as next_items
    from irt_models.scoring.newcomers import score_respondents as score_respondents
    from irt_models.scoring.responses import predict_responses as predict_responses
    from irt_models.simulation import simulate as simulate
    from irt_models.stopping import Thresholds as Thresholds
    from irt_models.storage import load as load
    from irt_models.storage import save as save
    from irt_models.structure import Structure as Structure

__all__, __getattr__, __dir__ = lazy_exports(
    __name__,
    {
        "compat": ["for_arviz"],
        "engines.pymc.step": ["BlockedMetropolis"],
        "exceptions": ["ConvergenceWarning", "DataWarning"],
        "fitting": ["fit", "from_pymc", "sample_model"],
        "likelihood": ["log_likelihood"],
        "models": ["build_model"],
        "priors": ["Prior", "Priors", "get_priors"],
        "data.files": ["read_cells", "read_responses"],
        "data.arrays": ["as_cells", "as_responses"],
        "data.cells": ["Cells"],
        "scoring.adaptive": ["next_items"],
        "scoring.newcomers": ["score_respondents"],
        "scoring.responses": ["predict_responses"],
        "simulation": ["simulate"],
        "stopping": ["Thresholds"],
        "storage": ["load", "save"],
        "structure": ["Structure"],
    },
)
