"""An ensemble whose members vote by their ability."""

import sys
from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import fields, replace
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from sklearn.utils.metadata_routing import MetadataRouter
from sklearn.utils.validation import check_is_fitted

import diagnostics
from ensemble.base import PoolClassifier, learned, refuse_in_bag_pruning
from ensemble.data.labelled import Labelled
from ensemble.data.seeds import MAX_SEED, as_generator
from ensemble.exceptions import AlikeMembersWarning
from ensemble.pool.grading import GradedPool
from ensemble.pool.pools import gives_probabilities
from ensemble.pool.training import Progress
from ensemble.threads import hide_warnings
from ensemble.votes.scorers import asked_by_scorer, with_scorer
from ensemble.weighting.learning import weigh
from ensemble.weighting.methods import WEIGHT_METHODS
from ensemble.weighting.settings import DEFAULT_VARIANT, Settings
from ensemble.weighting.weights import interval_tails, require_draws, softmax

if TYPE_CHECKING:
    from diagnostics import ConvergenceReport

PAPER_MODELS = {
    1: {"variant": "3pno", "priors": "model-1", "sampler": "metropolis"},
    2: {"variant": "3pno", "priors": "model-2", "sampler": "gibbs"},
    3: {"variant": "bernoulli-beta", "priors": "model-3", "sampler": "em"},
}


class IRTEnsembleClassifier(PoolClassifier):
    """Train a pool of classifiers, and weight their votes by IRT ability.

    Each member answers samples that it was not trained on. A Bayesian item response
    model of those answers gives each member an ability, and the weights are a softmax
    of the abilities (Chen and Ahn 2019).

    Parameters
    ----------
    pool : {"mixed", "trees"}, list, or bagging or forest classifier, default "mixed"
        ``"mixed"`` is 18 unlike classifiers and ``"trees"`` is bagged unpruned trees;
        both take text columns and missing values. A list holds classifiers or
        (name, classifier) pairs. Anything in a `FrozenEstimator` is used as fitted.
    n_estimators : int, optional
        The number of trees (200 by default) or of members of a bag, or how many of the
        first members of ``"mixed"`` to use.
    variant : str, default "2pno"
        The response model, as for `irt_models.fit`. ``"beta"`` grades the probability
        given to the true class; the others grade right or wrong.
    priors : Priors or str, optional
        As for `irt_models.fit`.
    sampler : str, default "auto"
        As for `irt_models.fit`.
    fit_options : dict, optional
        Further arguments of `irt_models.fit`. By default sampling is silent and stops
        when the abilities have converged.
    responses : {"auto", "cv", "holdout", "oob", "train"}, default "auto"
        The samples that grade a member: every fold of `cv`, after which it is trained
        on all samples; the first fold, with no retraining; those out of its bag; or its
        own training samples, as in the paper. ``"auto"`` is ``"oob"`` for a
        bootstrapped pool without weights, groups or a splitter, and ``"cv"`` otherwise.
        A frozen pool is graded on all the samples given to `fit`.
    cv : int, splitter or list of splits, default 5
        A number of shuffled folds, stratified or by group, or a scikit-learn splitter.
    voting : {"soft", "hard"}, default "soft"
        Whether members vote with probabilities or with labels. A member without
        `predict_proba` always votes with its label.
    temperature : float or "auto", default "auto"
        Abilities are divided by it; ``inf`` gives equal votes. ``"auto"`` minimises the
        Brier score of the vote on held-out predictions, or follows `scoring`, and may
        choose ``inf``. With ``responses="train"`` nothing is held out, and it is 1.
    weight_method : {"posterior-mean", "plug-in", "per-sample", "stacked"}
        The first, the default, and the second are those of `vote_weights`. The third
        predicts a new sample's item parameters from its features, and weights each
        member by its chance of being right there, to the power 1 / temperature. The
        fourth learns a weight for each member and class, shrunk towards the abilities.
    prune_to : int or "auto", optional
        First prune the pool to this size, on the predictions that grade it. The IRT
        model then sees only the survivors.
    pruning_options : dict, optional
        ``measure``, ``direction``, ``inclusive`` or ``mm_constant`` of `pruning_order`.
    on_member_error : {"raise", "drop"}, default "raise"
        What to do if one of your members fails in training. A built-in member that
        cannot handle the data is always dropped, with a warning.
    n_jobs : int, optional
        The number of joblib workers that train members, and of chains run side by side.
    random_state : int, RandomState or Generator, optional
        Seeds the folds, the sampler, and the members that have no seed of their own.
    scoring : str or callable, optional
        A scikit-learn scorer to aim at. The members' held-out scores then take the
        place of their abilities, and the scorer chooses the temperature, the pruned
        members and `class_factors_`.
    class_weight : dict or "balanced", optional
        Multiplies each class's probability, and weighs its samples in grading.
    calibrate : "auto" or bool, default "auto"
        Whether to sharpen or soften the probabilities if that helps on the held-out
        votes; it changes no argmax. ``"auto"`` is True unless `temperature` is given.
    verbose : bool, default False
        Name each stage of the fit on standard error.

    Attributes
    ----------
    classes_ : ndarray of shape (class,)
        The labels.
    estimators_, member_names_ : list of shape (member,)
        The classifiers that vote, each taking the same `X` as the ensemble, and their
        names.
    weights_ : ndarray of shape (member,)
        Their weights; per-sample weights are averaged over the graded samples.
    weight_method_, temperature_ : str, float
        The method and the temperature in use.
    calibration_ : dict or None
        Probabilities are in proportion to ``(share + floor) ** power``.
    class_factors_ : ndarray of shape (class,), or None
        What each class's probability is then multiplied by.
    member_scores_ : ndarray of shape (11, member), or None
        Under `scoring` or any weights, the held-out scores that the weights follow: on
        all the samples, then without each tenth. ``-inf`` rules a member out.
    stack_ : dict
        Only for ``"stacked"``: what a vote adds to its own class's logit, ``weights``
        (member, class), and to every class's, ``confusions`` (member, voted, class).
    result_ : DataTree
        The IRT fit, with the members as respondents and the graded samples as items.
    convergence_ : ConvergenceReport
        The check of `result_`.
    distinguishable_ : bool or None
        Whether the posterior tells any member from the rest; None for point estimates.
    selected_, order_, pruning_curve_ : ndarray
        Only after pruning; see `MarginPrunedClassifier`.
    responses_ : str
        The way of grading that was used; ``"frozen"`` for a frozen pool.
    dropped_ : dict
        Why each member that failed or was screened out is gone, by name.
    schema_ : list of dict, or None
        What each column held in training; new rows are checked against it.
    item_model_ : Pipeline or None
        For per-sample weights, predicts item parameters from features.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True)
    >>> model = IRTEnsembleClassifier(n_estimators=4, random_state=0).fit(X, y)
    >>> model.member_names_[model.weights_.argmin()], model.convergence_.status
    ('tree', 'passed')
    >>> model.predict(X[:2]).tolist()
    [0, 0]
    """

    result_ = learned("result")
    temperature_ = learned("temperature")
    weight_method_ = learned("weight_method")
    distinguishable_ = learned("distinguishable")
    calibration_ = learned("calibration")
    class_factors_ = learned("class_factors")
    member_scores_ = learned("member_scores")
    item_model_ = learned(
        "item_model", lambda m: m.get("pipeline") if isinstance(m, dict) else m
    )

    def __init__(
        self,
        pool: Any = "mixed",
        *,
        n_estimators: int | None = None,
        variant: str = DEFAULT_VARIANT,
        priors: Any = None,
        sampler: str = "auto",
        fit_options: Mapping[str, Any] | None = None,
        responses: str = "auto",
        cv: Any = 5,
        voting: str = "soft",
        temperature: float | str = "auto",
        weight_method: str = "posterior-mean",
        prune_to: int | str | None = None,
        pruning_options: Mapping[str, Any] | None = None,
        on_member_error: str = "raise",
        n_jobs: int | None = None,
        random_state: Any = None,
        scoring: Any = None,
        class_weight: Any = None,
        calibrate: bool | str = "auto",
        verbose: bool = False,
    ) -> None:
        self.pool = pool
        self.n_estimators = n_estimators
        self.variant = variant
        self.priors = priors
        self.sampler = sampler
        self.fit_options = fit_options
        self.responses = responses
        self.cv = cv
        self.voting = voting
        self.temperature = temperature
        self.weight_method = weight_method
        self.prune_to = prune_to
        self.pruning_options = pruning_options
        self.on_member_error = on_member_error
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.scoring = scoring
        self.class_weight = class_weight
        self.calibrate = calibrate
        self.verbose = verbose

    @classmethod
    def from_paper(cls, model: int = 2, n_estimators: int = 500, **params: Any) -> Self:
        """Set up the ensemble of Chen and Ahn (2019).

        Bagged unpruned trees are graded on the training samples, and cast hard votes
        weighted by the softmax of their mean abilities.

        Parameters
        ----------
        model : {1, 2, 3}, default 2
            3PNO by Metropolis-Hastings, 3PNO by Gibbs sampling, or Bernoulli-Beta by
            EM, each with its priors. Model 1 uses the blocked ``"metropolis"`` sampler;
            ``sampler="random-walk"`` reaches the same posterior far more slowly.
        n_estimators : int, default 500
            The number of trees.
        **params
            Any other argument of the constructor, which overrides the paper's choice.

        Returns
        -------
        IRTEnsembleClassifier
            Not yet fitted.

        Examples
        --------
        >>> IRTEnsembleClassifier.from_paper(model=3).sampler
        'em'
        """
        if isinstance(model, bool) or model not in tuple(PAPER_MODELS):
            raise ValueError(f"Unknown model {model!r}; choose one of 1, 2, 3.")
        paper: dict[str, Any] = {
            "pool": "trees",
            "responses": "train",
            "voting": "hard",
            "temperature": 1.0,
            "weight_method": "plug-in",
            **PAPER_MODELS[model],
        }
        return cls(n_estimators=n_estimators, **(paper | params))

    def fit(
        self,
        X: Any,
        y: Any,
        groups: Any = None,
        sample_weight: Any = None,
        **routed: Any,
    ) -> Self:
        """Train and grade the pool, and weigh its members.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (sample, feature)
            The features. The built-in pools take text columns and missing values.
        y : array-like of shape (sample,)
            The labels. A Series is matched to a DataFrame by index, as are `groups`.
        groups : array-like of shape (sample,), optional
            Samples of one group are never split between training and grading.
        sample_weight : array-like of shape (sample,), optional
            How much each sample counts, in training and in weighing. A member that
            takes no weights gets its samples repeated in proportion, or is refused if
            it splits them. A sample of weight zero is left out.
        **routed
            With metadata routing on, for the members and the scorer that ask for them.

        Returns
        -------
        self
        """
        data = self._start_fit(
            X, y, groups=groups, sample_weight=sample_weight, **routed
        )
        progress = partial(print, file=sys.stderr) if self.verbose else str
        graded, seed = self._train(data, progress)
        progress(f"Estimating the abilities of {len(graded.members)} members")
        return self._fit_graded(graded, seed)

    def get_metadata_routing(self) -> MetadataRouter:
        """Return what this estimator, the members of a list and `scoring` ask for."""
        return with_scorer(super().get_metadata_routing(), self.scoring)

    def _train(self, data: Labelled, progress: Progress) -> tuple[GradedPool, int]:
        """Check the settings, then train and grade the pool; also seed what follows."""
        settings = self._settings()
        if self.prune_to is not None:
            refuse_in_bag_pruning(self.responses)
        if WEIGHT_METHODS[self.weight_method].needs_features and data.X.ndim != 2:
            raise ValueError(
                f"Per-sample weights need a table but X has shape {data.X.shape}; put "
                "the feature extraction in a Pipeline before this estimator."
            )
        asked = asked_by_scorer(self.scoring, data.metadata)
        settings.check_labels(
            data.y, data.X, asked, soft=gives_probabilities(self.pool)
        )
        rng, soft = as_generator(self.random_state), settings.needs_probabilities
        graded = self._grade(
            data, rng, soft=soft, progress=progress, size=self.prune_to
        )
        graded = replace(graded, grades=replace(graded.grades, asked=asked))
        return graded, int(rng.integers(MAX_SEED))

    def _settings(self) -> Settings:
        return Settings(**{f.name: getattr(self, f.name) for f in fields(Settings)})

    def _fit_graded(self, graded: GradedPool, seed: int) -> Self:
        """Finish `fit` from a pool that is already trained and graded."""
        # The best few of a screened pool are expected to be alike.
        quiet = hide_warnings(AlikeMembersWarning)
        with quiet if graded.was_screened else nullcontext():
            self._keep(graded, weigh(graded.grades, self._settings(), seed))
        return self

    @property
    def stack_(self) -> dict[str, Any]:
        """The weights and confusions of ``weight_method="stacked"``."""
        if self.weight_method_ != "stacked":
            raise AttributeError("stack_ needs a fit with weight_method='stacked'.")
        return self._weighing.item_model

    @property
    def convergence_(self) -> "ConvergenceReport":
        """The convergence check of `result_`, made on request."""
        check_is_fitted(self)
        return diagnostics.check_convergence(self.result_)

    def weight_intervals(self, *, prob: float = 0.9) -> pd.DataFrame:
        """Return `weights_` with equal-tailed credible intervals.

        Parameters
        ----------
        prob : float, default 0.9
            The probability of each interval.

        Returns
        -------
        DataFrame of shape (member, 3)
            Columns ``weight``, ``lower`` and ``upper``, indexed by member name.
        """
        check_is_fitted(self)
        if self._weighing.item_model is not None:
            raise ValueError(
                f"With weight_method={self.weight_method_!r} a member has no single "
                "weight to bound; pass weight_method='posterior-mean'. Per-sample "
                "weights have predict_interval."
            )
        require_draws(draws := self._weighing._merit.draws)
        ends = np.quantile(softmax(draws, self.temperature_), interval_tails(prob), 0)
        table = {"weight": self.weights_, "lower": ends[0], "upper": ends[1]}
        return pd.DataFrame(table, pd.Index(self.member_names_, name="respondent"))

    def predict_interval(
        self, X: Any, *, prob: float = 0.9
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return equal-tailed credible intervals for `predict_proba`.

        They carry the uncertainty of the weights, not that of the members themselves:
        under equal votes, or where all members agree, they have no width.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (sample, feature)
            The same columns as in training, in the same order.
        prob : float, default 0.9
            The probability of each interval.

        Returns
        -------
        lower, upper : ndarray of shape (sample, class)
            Columns in the order of `classes_`.
        """
        tails, X = interval_tails(prob), self._checked(X)
        blocks = self._weighing._count_draws(self._votes(X), X)
        ends = [np.quantile(shares, tails, axis=1) for shares in blocks]
        lower, upper = np.concatenate(ends, axis=1)
        return lower, upper

    def predict_win_probability(self, X: Any) -> np.ndarray:
        """Return the posterior probability that the predicted class wins the vote.

        This says how far a prediction hangs on the weights. The chance that it is
        right is `predict_proba`.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (sample, feature)
            The same columns as in training, in the same order.

        Returns
        -------
        ndarray of shape (sample,)
            The share of the draws of the weights under which `predict`'s class leads.
        """
        X = self._checked(X)
        cast = list(self._votes(X))
        predicted, start, won = self._count(cast, X).argmax(axis=1), 0, []
        for shares in self._weighing._count_draws(cast, X):
            block = predicted[start : start + len(shares), None, None]
            own = np.take_along_axis(shares, block, axis=2)[..., 0]
            won.append((own >= shares.max(axis=2) - 1e-12).mean(axis=1))
            start += len(shares)
        return np.concatenate(won)
