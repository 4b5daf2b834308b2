"""Classifier ensembles, weighted by item response theory and pruned by margin."""

from typing import TYPE_CHECKING

from irt_models.lazy import lazy_exports

if TYPE_CHECKING:
    from ensemble.exceptions import AlikeMembersWarning as AlikeMembersWarning
    from ensemble.exceptions import DroppedMemberWarning as DroppedMemberWarning
    from ensemble.irt_classifier import IRTEnsembleClassifier as IRTEnsembleClassifier
    from ensemble.margin_classifier import (
        MarginPrunedClassifier as MarginPrunedClassifier,
    )
    from ensemble.pool.mixed import mixed_pool as mixed_pool
    from ensemble.pruning.search import pruning_curve as pruning_curve
    from ensemble.pruning.search import pruning_order as pruning_order
    from ensemble.storage.folder import load_ensemble as load_ensemble
    from ensemble.storage.folder import save_ensemble as save_ensemble
    from ensemble.votes.grading import response_matrix as response_matrix
    from ensemble.votes.voting import weighted_vote as weighted_vote
    from ensemble.weighting.predictions import weigh_predictions as weigh_predictions
    from ensemble.weighting.weighing import Weighing as Weighing
    from ensemble.weighting.weights import vote_weights as vote_weights
    from ensemble.weighting.weights import weight_intervals as weight_intervals

__all__, __getattr__, __dir__ = lazy_exports(
    __name__,
    {
        "exceptions": ["AlikeMembersWarning", "DroppedMemberWarning"],
        "votes.grading": ["response_matrix"],
        "irt_classifier": ["IRTEnsembleClassifier"],
        "margin_classifier": ["MarginPrunedClassifier"],
        "pool.mixed": ["mixed_pool"],
        "pruning.search": ["pruning_curve", "pruning_order"],
        "storage.folder": ["load_ensemble", "save_ensemble"],
        "votes.voting": ["weighted_vote"],
        "weighting.predictions": ["weigh_predictions"],
        "weighting.weighing": ["Weighing"],
        "weighting.weights": ["vote_weights", "weight_intervals"],
    },
)
