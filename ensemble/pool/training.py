"""Train a pool through joblib, and collect its votes on the samples that grade it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.dummy import DummyClassifier
from sklearn.utils import _safe_indexing
from sklearn.utils.parallel import Parallel, delayed
from sklearn.utils.validation import has_fit_parameter

from ensemble.data.encoding import TableEncoder
from ensemble.data.labelled import rows_of_params
from ensemble.data.labels import label_positions
from ensemble.data.sample_weights import as_sample_weights, relative, resampled_rows
from ensemble.pool.folds import Split
from ensemble.pool.forests import for_a_fold
from ensemble.pool.members import (
    BaggedMember,
    built_in_settings,
    member_votes,
    train_member,
    unfitted_copy,
    with_encoder,
    without_encoder,
)
from ensemble.pool.pairwise import is_pairwise, train_pairwise
from ensemble.pool.parts import splitting_part
from ensemble.pool.pools import Pool, bag_members
from ensemble.pool.routing import can_be_weighted
from ensemble.threads import one_thread, restoring_filters

Progress = Callable[[str], Any]
"""Is told of each stage as it starts."""


@dataclass(frozen=True)
class Exam:
    """The labelled samples, the classes to vote on, and whether votes are soft.

    `weights` are those of the samples in training. With metadata routing on, `routed`
    holds what each of the user's members asked for. In a square `X`, `columns` are
    the samples' own.
    """

    X: Any
    y: np.ndarray
    classes: np.ndarray
    soft: bool
    weights: np.ndarray | None = None
    routed: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    columns: np.ndarray | None = None

    def part(self, rows: np.ndarray) -> "Exam":
        """The same exam on some of the samples."""
        weights = None if self.weights is None else self.weights[rows]
        X = _safe_indexing(self.X, rows)
        routed = {
            name: rows_of_params(params, rows, len(self.y))
            for name, params in self.routed.items()
        }
        columns = None if self.columns is None else self.columns[rows]
        return replace(
            self, X=X, y=self.y[rows], weights=weights, routed=routed, columns=columns
        )


@dataclass(frozen=True)
class Sitting:
    """What one member did on one split: its `votes` on the `rows`, or its `error`.

    Only the last split keeps its fitted `member`. `in_bag` lists the rows that a
    member of a bag was trained on.
    """

    name: str
    rows: np.ndarray
    votes: np.ndarray | None = None
    member: Any = None
    in_bag: np.ndarray | None = None
    error: Exception | None = None


def train_pool(
    pool: Pool,
    exam: Exam,
    splits: Sequence[Split],
    n_jobs: int | None,
    progress: Progress = str,
) -> list[Sitting]:
    """Train each member on each split, and have it answer that split's test rows."""
    train = _train_listed if pool.bag is None else _train_bag
    are_ours = pool.encoded or 0 < len(pool.members) == len(pool.built_in)
    with restoring_filters(), one_thread() if are_ours else nullcontext():
        return train(pool, exam, splits, n_jobs, progress)


def _train_listed(
    pool: Pool,
    exam: Exam,
    splits: Sequence[Split],
    n_jobs: int | None,
    progress: Progress,
) -> list[Sitting]:
    last_encoders = {}

    def tasks() -> Iterator[Any]:
        for k, (train, test) in enumerate(splits, start=1):
            progress(
                f"Training {len(pool.members)} members on {len(train):,} rows "
                f"(round {k} of {len(splits)})"
            )
            prepared = {}  # members with equal encoders share one
            for name, member in pool.members.items():
                model, encoder = without_encoder(member)
                kind = encoder and tuple(encoder.get_params().values())
                if kind not in prepared:
                    prepared[kind] = _prepare(exam, encoder, train, test)
                last_encoders[name], training, testing = prepared[kind]
                is_ours, keep = encoder is not None, k == len(splits)
                blank = Sitting(name, test)
                yield delayed(_sit)(blank, model, training, testing, is_ours, keep)

    return [
        sitting
        if sitting.member is None
        else replace(
            sitting, member=with_encoder(sitting.member, last_encoders[sitting.name])
        )
        for sitting in Parallel(n_jobs)(tasks())
    ]


def _prepare(
    exam: Exam, encoder: TableEncoder | None, train: np.ndarray, test: np.ndarray
) -> tuple[TableEncoder | None, Exam, Exam | None]:
    """The fitted encoder, if any, and both sides of a split as it gives them."""
    if encoder is not None:
        encoder = clone(encoder).fit(exam.X, rows=train)

    def side(rows: np.ndarray) -> Exam:
        part = exam.part(rows)
        if encoder is None:
            return part
        # Our members' penalties are set for weights of about 1.
        weights = relative(part.weights)
        return replace(part, X=encoder.transform(part.X), weights=weights, routed={})

    return encoder, side(train), side(test) if len(test) else None


def _train_bag(
    pool: Pool,
    exam: Exam,
    splits: Sequence[Split],
    n_jobs: int | None,
    progress: Progress,
) -> list[Sitting]:
    *folds, (train, test) = splits
    progress(f"Training {pool.bag.n_estimators} members on {len(train):,} rows")
    encoder = TableEncoder().fit(exam.X, rows=train) if pool.encoded else None
    X = exam.X if encoder is None else encoder.transform(exam.X)
    last = replace(exam, X=X, weights=None)
    # What a bag does with weights differs between versions of scikit-learn, and a
    # fold could not do the same.
    if exam.weights is not None:
        train = train[resampled_rows(exam.weights[train])]
    splits_data = splitting_part(pool.bag.estimator, len(train)) is not None
    members, drawn = _grow(pool.bag, last, train, n_jobs, draws_only=splits_data)

    # A bag grown on a fold would have other members than the one that is kept. So a
    # fold retrains each kept member on its own bootstrap sample, less the test rows.
    def tasks() -> Iterator[Any]:
        for k, (fold_train, fold_test) in enumerate(folds, start=1):
            progress(f"Grading {len(members)} members (fold {k} of {len(folds)})")
            fold, testing = last.part(fold_train), last.part(fold_test)
            for name, member in members.items():
                if splits_data:
                    part = _without_repeats(last, drawn[name], fold_train)
                else:
                    part = _as_bagged(member, last, drawn[name], fold_train, fold)
                if part is not None:
                    blank = Sitting(name, fold_test)
                    yield delayed(_sit)(blank, member, part, testing, False, False)

    sittings = Parallel(n_jobs)(tasks())
    if splits_data:
        testing = last.part(test) if len(test) else None
        return sittings + Parallel(n_jobs)(
            delayed(_sit)(
                Sitting(name, test, in_bag=drawn[name]),
                member,
                _without_repeats(last, drawn[name], train),
                testing,
                built_in=False,
                keep=True,
            )
            for name, member in members.items()
        )
    X_test = _safe_indexing(last.X, test) if len(test) else None
    for name, member in members.items():
        votes = None
        if X_test is not None:
            votes = member_votes(member, X_test, exam.classes, soft=exam.soft)
        kept = with_encoder(member, encoder)
        sittings.append(Sitting(name, test, votes, kept, drawn[name]))
    return sittings


def _grow(
    bag: Any, exam: Exam, rows: np.ndarray, n_jobs: int | None, *, draws_only: bool
) -> tuple[dict[str, BaggedMember], dict[str, np.ndarray]]:
    """The members of a bag that is fitted on `rows`, and the rows that each drew.

    A bag may repeat rows for a member that splits its data. With `draws_only` it
    picks only the rows, columns and seeds, and the members are left to be trained.
    """
    estimator, training = bag.estimator, exam.part(rows)
    bag = clone(bag).set_params(n_jobs=n_jobs or bag.n_jobs, oob_score=False)
    if draws_only:
        bag.set_params(estimator=DummyClassifier())
    members = bag_members(bag.fit(training.X, training.y))
    drawn = {n: rows[s] for n, s in zip(members, bag.estimators_samples_, strict=True)}
    if not draws_only:
        return members, drawn
    repeats = bag.bootstrap or len(np.unique(rows)) < len(rows)
    if repeats and not can_be_weighted(estimator, None):
        raise ValueError(
            f"The bag's {type(estimator).__name__} takes no sample weights, and "
            "repeated rows would leak across the splits of its "
            f"{splitting_part(estimator, len(rows))}. Use classifiers that take them, "
            "or set bootstrap=False and max_samples=0.6 and pass no sample_weight."
        )
    for member in members.values():
        copy = unfitted_copy(estimator)
        seeds = [k for k in copy.get_params() if k.split("__")[-1] == "random_state"]
        seed = member.estimator.random_state
        member.estimator = copy.set_params(**dict.fromkeys(seeds, seed))
    return members, drawn


def _without_repeats(exam: Exam, drawn: np.ndarray, rows: np.ndarray) -> Exam | None:
    """Those of the `rows` that were `drawn`, once each and weighted by how often."""
    once, counts = np.unique(drawn[np.isin(drawn, rows)], return_counts=True)
    if not len(once):
        return None
    return replace(exam.part(once), weights=as_sample_weights(counts, len(once)))


def _as_bagged(
    member: BaggedMember, exam: Exam, drawn: np.ndarray, rows: np.ndarray, fold: Exam
) -> Exam | None:
    """The `fold` as its bag would hand it to the member; None if no row was `drawn`.

    A bag passes its draws as weights if it can. To a member that counts rows, or
    balances the classes, that is not the same as repeating them.
    """
    counts = np.bincount(drawn, minlength=len(exam.y)).astype(float)
    if member.columns is None:
        # A forest weighs the classes itself, and each tree's root records how.
        tree, codes = member.estimator.tree_, label_positions(exam.y, member.labels)
        drawn_by_class = np.bincount(codes, counts, len(member.labels))
        by_class = tree.value[0, 0] * tree.weighted_n_node_samples[0]
        counts *= (by_class / np.maximum(drawn_by_class, 1)).round(12)[codes]
    if not counts[rows].any():
        return None
    if has_fit_parameter(member.estimator, "sample_weight"):
        return replace(fold, weights=counts[rows])
    return exam.part(drawn[np.isin(drawn, rows)])


def _sit(
    blank: Sitting,
    member: Any,
    training: Exam,
    testing: Exam | None,
    built_in: bool,
    keep: bool,
) -> Sitting:
    votes = None
    if built_in and not keep:
        member = for_a_fold(member, training.X, training.weights)
    try:
        with built_in_settings() if built_in else nullcontext():
            given = training.X, training.y, training.weights
            routed = training.routed.get(blank.name)
            if training.columns is not None and is_pairwise(member):
                member = train_pairwise(member, training.columns, *given, routed)
            else:
                member = train_member(member, *given, routed)
            if testing is not None:
                votes = member_votes(
                    member, testing.X, testing.classes, soft=testing.soft
                )
    except Exception as error:  # reported under the member's name, or dropped
        return replace(blank, error=error)
    return replace(blank, votes=votes, member=member if keep else None)
