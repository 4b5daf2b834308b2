"""Classifier ensembles, weighted by item response theory and pruned by margin."""

from typing import TYPE_CHECKING

from irt_models.lazy import lazy_exports

if TYPE_CHECKING:
    from ensemble.exceptions import AlikeMembersWarning as AlikeMembersWarning
    from ensemble.exceptions import DroppedMemberWarning as DroppedMemberWarning
    from ensemble.grading import response_matrix as response_matrix
    from ensemble.irt_classifier import IRTEnsembleClassifier as IRTEnsembleClassifier
    from ensemble.margin_classifier import (
        MarginPrunedClassifier as MarginPrunedClassifier,
    )
    from ensemble.predictions import weigh_predictions as weigh_predictions
    from ensemble.pruning import pruning_curve as pruning_curve
    from ensemble.pruning import pruning_order as pruning_order
    from ensemble.storage import load_ensemble as load_ensemble
    from ensemble.storage import save_ensemble as save_ensemble
    from ensemble.voting import weighted_vote as weighted_vote
    from ensemble.weights import vote_weights as vote_weights
    from ensemble.weights import weight_intervals as weight_intervals

__all__, __getattr__, __dir__ = lazy_exports(
    __name__,
    {
        "exceptions": ["AlikeMembersWarning", "DroppedMemberWarning"],
        "grading": ["response_matrix"],
        "irt_classifier": ["IRTEnsembleClassifier"],
        "margin_classifier": ["MarginPrunedClassifier"],
        "pruning": ["pruning_curve", "pruning_order"],
        "storage": ["load_ensemble", "save_ensemble"],
        "voting": ["weighted_vote"],
        "predictions": ["weigh_predictions"],
        "weights": ["vote_weights", "weight_intervals"],
    },
)
