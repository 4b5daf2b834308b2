"""Train a pool, and grade its members on labelled samples."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from sklearn.frozen import FrozenEstimator

from ensemble.data.copies import find_copies
from ensemble.data.labelled import Labelled, read_labelled
from ensemble.data.labels import label_positions
from ensemble.data.sample_weights import relative
from ensemble.data.seeds import as_generator
from ensemble.exceptions import DroppedMemberWarning
from ensemble.pool.folds import Split, make_splits
from ensemble.pool.pools import Pool, resolve_pool
from ensemble.pool.screening import LARGE_ROWS, enough_folds, screen
from ensemble.pool.training import Exam, Progress, Sitting, train_pool
from ensemble.votes.codes import ABSTAIN
from ensemble.votes.votes import Votes
from irt_models.exceptions import check_choice, warn
from irt_models.io import listing

RESPONSES = ("auto", "cv", "holdout", "oob", "train")
# If more than this share of a class are copies, few of its rows are ever out of bag.
MOST_COPIES_OUT_OF_BAG = 0.25


@dataclass(frozen=True, eq=False)
class GradedPool:
    """The fitted `members` that did not fail, with their `positions` in the pool.

    `method` is the way of grading that was used, and `dropped` maps the name of each
    member that failed or was screened out to the reason.
    """

    members: list[Any]
    positions: np.ndarray
    classes: np.ndarray
    grades: Votes
    method: str
    dropped: dict[str, str]
    was_screened: bool = False


def response_matrix(
    pool: Any,
    X: Any,
    y: Any,
    *,
    kind: str = "correct",
    responses: str = "auto",
    cv: Any = 5,
    groups: Any = None,
    n_estimators: int | None = None,
    on_member_error: str = "raise",
    n_jobs: int | None = None,
    random_state: Any = None,
) -> xr.DataArray:
    """Train a pool, and record how each member answered each sample.

    Parameters
    ----------
    pool : {"mixed", "trees"}, list, or bagging or forest classifier
        The members, as for `IRTEnsembleClassifier`.
    X : array, sparse matrix or data frame of shape (sample, feature)
        The features.
    y : array-like of shape (sample,)
        The true labels. A Series is matched to a DataFrame by index, as are `groups`.
    kind : {"correct", "probability"}, default "correct"
        Record 1 for a right answer and 0 for a wrong one, or the probability given to
        the true class, which the ``"beta"`` variant takes.
    responses, cv, n_estimators, on_member_error, n_jobs, random_state
        As for `IRTEnsembleClassifier`.
    groups : array-like of shape (sample,), optional
        Samples of one group are never split between training and grading.

    Returns
    -------
    DataArray of shape (respondent, item)
        A row for each member and a column for each sample, ready for
        `irt_models.fit`. Cells that were not graded are NaN. Samples are named by the
        index of a DataFrame if that is unique, else by position.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> answers = response_matrix("mixed", X, y, n_estimators=3, random_state=0)
    >>> answers.respondent.values.tolist(), answers.shape
    (['logistic', 'svm', 'tree'], (3, 150))
    """
    check_choice("kind", kind, ("correct", "probability"))
    graded = grade_pool(
        pool,
        read_labelled(X, y, pool, cv, groups=groups),
        soft=kind == "probability",
        responses=responses,
        n_estimators=n_estimators,
        on_member_error=on_member_error,
        n_jobs=n_jobs,
        rng=as_generator(random_state),
    )
    return graded.grades.responses(binary=kind == "correct")


def grade_pool(
    pool: Any,
    data: Labelled,
    *,
    soft: bool,
    responses: str,
    n_estimators: int | None,
    on_member_error: str,
    n_jobs: int | None,
    rng: np.random.Generator,
    routed: Mapping[str, Mapping[str, Any]] | None = None,
    progress: Progress = str,
    fewest: int | None = None,
) -> GradedPool:
    """Train and grade `pool`. `routed` holds further arguments for its members.

    Given the `fewest` members to keep, "auto" may save time on a large table.
    """
    check_choice("responses", responses, RESPONSES)
    check_choice("on_member_error", on_member_error, ("raise", "drop"))
    pool, groups = resolve_pool(pool, n_estimators, data.X, rng), data.groups
    classes = _classes(pool, data.y)
    exam = Exam(data.X, data.y, classes, soft, data.weights, routed or {}, data.columns)
    copies = find_copies(data.X)
    method = _method(pool, responses, data, copies)

    splits = _splits(method, data.cv, exam, groups, rng, copies)
    names, screened = list(pool.members), {}
    is_large = bool(pool.built_in) and len(data.y) > LARGE_ROWS
    if is_large and responses == "auto" and fewest is not None:
        screened = screen(pool, exam, splits[0], fewest, rng, n_jobs, progress)
        pool = Pool({n: m for n, m in pool.members.items() if n not in screened})
        if isinstance(data.cv, int | np.integer):
            folds = enough_folds(splits[:-1], data.y, rng)
            method = "cv" if len(folds) == len(splits) - 1 else "holdout"
            splits = [*folds, splits[-1]]
    sittings = train_pool(pool, exam, splits, n_jobs, progress)
    # A built-in member that cannot handle the data is nothing that a user could mend.
    may_fail = pool.built_in
    if pool.encoded or on_member_error == "drop":
        may_fail = [sitting.name for sitting in sittings]
    dropped = screened | _failures(sittings, set(may_fail))
    last = [sitting for sitting in sittings if sitting.member is not None]
    kept = [sitting for sitting in last if sitting.name not in dropped]
    names = names or [sitting.name for sitting in last]
    grades = _collect(sittings, kept, exam, method, copies, data.names)
    if method == "oob":
        _check_out_of_bag(grades, every_class=responses == "oob")
    elif method == "train" and pool.bag is not None and _tilt(pool, data):
        grades = replace(grades, trained_on=grades.given)
    return GradedPool(
        [sitting.member for sitting in kept],
        np.flatnonzero([name not in dropped for name in names]),
        classes,
        replace(grades, bagged=pool.bagged),
        method,
        dropped,
        bool(screened),
    )


def _classes(pool: Pool, y: np.ndarray) -> np.ndarray:
    """The labels in `y`, and any others that frozen members may predict."""
    classes = np.unique(y)
    for name, member in pool.members.items():
        if not (isinstance(member, FrozenEstimator) and hasattr(member, "classes_")):
            continue
        known = np.asarray(member.classes_)
        shared = pd.Index(known, dtype=object).isin(classes.astype(object))
        if not shared.any():
            raise ValueError(
                f"Frozen member {name!r} predicts {listing(known)} but y holds "
                f"{listing(classes)}; pass the labels that it was trained on."
            )
        if not shared.all():
            classes = np.union1d(classes, known[~shared])
    if len(classes) < 2:
        raise ValueError(
            f"y holds one class only ({listing(classes)}); pass samples of at least "
            "two classes."
        )
    return classes


def _tilt(pool: Pool, data: Labelled) -> str | None:
    """What makes a bag draw some rows more often than others, if anything does.

    The rows out of such a bag are mostly the light ones, and may lack a whole class.
    Before scikit-learn 1.9 a forest draws evenly, but one rule serves all versions.
    """
    class_weight = getattr(pool.bag, "class_weight", None)
    if class_weight not in (None, "balanced_subsample"):
        return f"the pool's class_weight={class_weight!r}"
    return None if relative(data.weights) is None else "sample_weight"


def _method(pool: Pool, responses: str, data: Labelled, copies: np.ndarray) -> str:
    tilt = _tilt(pool, data)
    if responses == "oob":
        if pool.bag is None:
            raise ValueError(
                "responses='oob' needs pool='trees', or a bagging or forest classifier "
                "that is not frozen; pass responses='auto' for this pool."
            )
        if data.groups is not None:
            raise ValueError(
                "responses='oob' cannot keep groups together; pass responses='cv'."
            )
        if tilt:
            raise ValueError(
                f"responses='oob' would grade mostly the light rows: {tilt} weights "
                "the bootstrap, so heavy ones are seldom or never out of bag. Pass "
                "responses='cv'."
            )
    if pool.frozen:
        return "frozen"
    if responses != "auto":
        return responses
    # Out-of-bag rows cost nothing, but ignore groups and a splitter's own rules.
    plain = data.groups is None and isinstance(data.cv, int | np.integer)
    if tilt or not (plain and getattr(pool.bag, "bootstrap", False)):
        return "cv"
    is_copy = pd.Series(copies).duplicated()
    most = is_copy.groupby(data.y).mean().max()
    return "oob" if most <= MOST_COPIES_OUT_OF_BAG else "cv"


def _check_out_of_bag(grades: Votes, *, every_class: bool) -> None:
    graded = grades.given.any(axis=1)
    if not graded.any():
        raise ValueError(
            "No sample is out of bag for any member; set bootstrap=True on the pool, "
            "or pass responses='cv'."
        )
    if every_class and len(missed := np.setdiff1d(grades.truth, grades.truth[graded])):
        raise ValueError(
            f"No sample of the classes {listing(grades.classes[missed])} is out of bag "
            "for any member, since each bag holds it or a copy; pass responses='cv'."
        )


def _splits(
    method: str,
    cv: Any,
    exam: Exam,
    groups: Any,
    rng: np.random.Generator,
    copies: np.ndarray,
) -> list[Split]:
    """The splits to train on; the members of the last are the ones that are kept."""
    everything = np.arange(len(exam.y))
    if method not in ("cv", "holdout"):
        return [(everything, everything)]
    folds = make_splits(cv, exam.X, exam.y, groups, rng, copies)
    return folds[:1] if method == "holdout" else [*folds, (everything, everything[:0])]


def _failures(sittings: list[Sitting], may_fail: set[str]) -> dict[str, str]:
    errors = {s.name: s.error for s in sittings if s.error is not None}
    all_failed = all(sitting.name in errors for sitting in sittings)
    described = {name: f"{type(e).__name__}: {e}" for name, e in errors.items()}
    for name, description in described.items():
        if all_failed or name not in may_fail:
            advice = (
                "Every member failed; check the data."
                if all_failed
                else "Mend it, or pass on_member_error='drop' to go on without it."
            )
            message = f"Member {name!r} failed with {description}\n{advice}"
            kind = TypeError if isinstance(errors[name], TypeError) else ValueError
            raise kind(message) from errors[name]
        message = f"Member {name!r} is left out: it failed with {description}"
        warn(message, DroppedMemberWarning)
    return described


def _collect(
    sittings: list[Sitting],
    kept: list[Sitting],
    exam: Exam,
    method: str,
    copies: np.ndarray,
    samples: pd.Index,
) -> Votes:
    names = pd.Index([sitting.name for sitting in kept])
    shape = (len(exam.y), len(names))
    votes = np.zeros((*shape, len(exam.classes)), dtype=np.float32)
    times_graded = np.zeros(shape, dtype=np.float32)
    for sitting in sittings:
        if sitting.votes is not None and sitting.name in names:
            member = names.get_loc(sitting.name)
            votes[sitting.rows, member] += sitting.votes
            times_graded[sitting.rows, member] += 1
    # A splitter may test a sample several times, or never.
    votes /= np.maximum(times_graded, 1)[..., None]

    held_out = times_graded > 0
    if method in ("oob", "train"):
        for member, sitting in enumerate(kept):
            seen = slice(None) if sitting.in_bag is None else sitting.in_bag
            held_out[np.isin(copies, copies[seen]), member] = False
    graded = times_graded > 0 if method == "train" else held_out
    return Votes(
        np.where(graded, votes.argmax(axis=2), ABSTAIN),
        exam.classes,
        samples,
        names,
        label_positions(exam.y, exam.classes),
        votes,
        trained_on=graded & ~held_out,
        weights=relative(exam.weights),
        X=exam.X,
    )
