"""The settings of a weighing, checked before any member is trained."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from inspect import signature
from typing import Any

import numpy as np

from ensemble.pruning.selection import check_pruning
from ensemble.votes.metric import check_class_weight
from ensemble.votes.scorers import as_scorer, check_scorer
from ensemble.weighting.methods import WEIGHT_METHODS
from ensemble.weighting.weights import check_temperature
from irt_models import Priors, fit, get_priors
from irt_models.exceptions import check_choice
from irt_models.interface import choose_engine, get_variant

DEFAULT_VARIANT = "2pno"
FIT_OPTIONS = [
    name
    for name in signature(fit).parameters
    if name not in ("responses", "variant", "priors", "sampler", "reverse")
]


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The arguments of `IRTEnsembleClassifier` that act once the pool is graded."""

    variant: str
    priors: Any
    sampler: str
    fit_options: Mapping[str, Any] | None
    voting: str
    temperature: float | str
    weight_method: str
    prune_to: int | str | None
    pruning_options: Mapping[str, Any] | None
    n_jobs: int | None
    scoring: Any
    class_weight: Any
    calibrate: bool | str

    def __post_init__(self) -> None:
        check_choice("voting", self.voting, ("soft", "hard"))
        check_choice("weight_method", self.weight_method, WEIGHT_METHODS)
        check_temperature(self.temperature, allow_auto=True)
        as_scorer(self.scoring)
        if self.calibrate not in ("auto", True, False):
            raise ValueError(
                f"calibrate is {self.calibrate!r}; pass 'auto', True or False."
            )
        if self.prune_to is not None:
            check_pruning("prune_to", self.prune_to, self.pruning_options or {})
        variant = get_variant(self.variant)
        if variant.family.reads_options or "threshold" in variant.item_parameters:
            kind = "options" if variant.family.reads_options else "an ordered scale"
            raise ValueError(
                f"Variant {self.variant!r} is for answers on {kind}, but a "
                "member is only right or wrong; pass variant='2pl', which is the same "
                "model on two levels, or variant='beta' to grade probabilities."
            )
        # Checked here too, so that a slip does not cost the training of a pool.
        choose_engine(self.sampler, self.variant, self.model_priors)
        for option in self.fit_options or {}:
            check_choice("key of fit_options", option, FIT_OPTIONS)

    def check_labels(
        self, y: np.ndarray, X: Any, asked: Mapping[str, Any] | None, *, soft: bool
    ) -> None:
        """Raise if the scorer or `class_weight` cannot serve these labels."""
        if self.scoring is not None or self.class_weight is not None:
            classes, truth = np.unique(y, return_inverse=True)
            check_class_weight(self.class_weight, classes)
            check_scorer(self.scoring, classes, truth, X, asked, soft=soft)

    @property
    def model_priors(self) -> Priors:
        """A member has no options to guess among, so guessing is small unless asked."""
        priors = get_priors(self.priors)
        if priors.guessing or priors.learned:
            return priors
        return replace(priors, guessing=get_priors("model-1").guessing)

    @property
    def tries_calibration(self) -> bool:
        """By default a temperature that is given asks for that very vote."""
        is_auto = self.calibrate == "auto"
        return self.temperature == "auto" if is_auto else bool(self.calibrate)

    @property
    def grades_right_or_wrong(self) -> bool:
        """Whether the response model takes 0 and 1, not the true class's share."""
        return get_variant(self.variant).family.dtype is int

    @property
    def needs_probabilities(self) -> bool:
        """Whether the vote or the response model asks for more than labels."""
        return self.voting == "soft" or not self.grades_right_or_wrong
