"""On a large table, spend the time on the built-in members that can win.

Every choice here goes by the data and never by the clock, so a seed gives one result.
"""

from dataclasses import replace

import numpy as np

from ensemble.data.labels import label_positions
from ensemble.pool.folds import Split
from ensemble.pool.pools import Pool
from ensemble.pool.sized import sample_of_rows
from ensemble.pool.training import Exam, Progress, train_pool

LARGE_ROWS = 3_000
SCREENING_ROWS = 1_500
GREEDY_STEPS = 20
MOST_PICKED = 3
# These gain the most from further rows, so a sample would sell them short. The best
# of each group stays.
LATE_BLOOMERS = (("boosting",), ("extra_trees", "forest"))

# Enough rows to grade on, enough of them outside the commonest class, and the most.
ENOUGH_ROWS, ENOUGH_UNCOMMON_ROWS, MOST_ROWS = 1_500, 150, 10_000
# A forest's cost outgrows its rows, so only the members that are kept see more.
MOST_TRAINING_ROWS = 50_000


def screen(
    pool: Pool,
    exam: Exam,
    split: Split,
    fewest: int,
    rng: np.random.Generator,
    n_jobs: int | None,
    progress: Progress,
) -> dict[str, str]:
    """Try the built-in members on a sample of a split; say why some should go.

    At least `fewest` members of the pool stay.
    """
    names = pool.built_in
    n_wanted = fewest - (len(pool.members) - len(names))
    if len(names) <= max(MOST_PICKED + len(LATE_BLOOMERS), n_wanted):
        return {}
    train, test = (r[sample_of_rows(exam.y[r], SCREENING_ROWS, rng)] for r in split)
    progress(f"Screening {len(names)} members on {len(train):,} rows")
    ours = Pool({name: pool.members[name] for name in names})
    sittings = train_pool(ours, replace(exam, soft=True), [(train, test)], n_jobs)
    # One that fails on the sample goes on, to fail or succeed on the table.
    votes = {s.name: s.votes for s in sittings if s.votes is not None}
    if not votes:
        return {}

    truth = label_positions(exam.y[test], exam.classes)
    errors = np.array(list(votes.values())) - np.eye(len(exam.classes))[truth]
    weights = np.ones(len(test)) if exam.weights is None else exam.weights[test]
    errors = (errors * np.sqrt(weights / weights.sum())[:, None]).reshape(
        len(votes), -1
    )
    products, tried = errors @ errors.T, list(votes)
    brier = dict(zip(tried, products.diagonal(), strict=True))
    ranking = sorted(tried, key=brier.__getitem__)

    kept = {tried[j] for j in _greedy_picks(products)}
    for group in LATE_BLOOMERS:
        kept.update([name for name in ranking if name in group][:1])
    rest = [name for name in ranking if name not in kept]
    return {
        name: (
            f"screened out on {len(train):,} rows, with a Brier score of "
            f"{brier[name]:.3f} against the best member's {brier[ranking[0]]:.3f}"
        )
        for name in rest[max(n_wanted - len(kept), 0) :]
    }


def enough_folds(
    folds: list[Split], y: np.ndarray, rng: np.random.Generator
) -> list[Split]:
    """The first folds: usually one, and more for a small table or a rare class."""
    _, codes, counts = np.unique(y, return_inverse=True, return_counts=True)
    is_uncommon = codes != counts.argmax()
    chosen, n_rows, n_uncommon = [], 0, 0
    for train, test in folds:
        # The more rows, the longer the IRT fit; but rare rows are too few to spare.
        if is_uncommon[test].mean() * MOST_ROWS >= ENOUGH_UNCOMMON_ROWS:
            test = test[sample_of_rows(y[test], MOST_ROWS, rng)]
            train = train[sample_of_rows(y[train], MOST_TRAINING_ROWS, rng)]
        chosen.append((train, test))
        n_rows, n_uncommon = n_rows + len(test), n_uncommon + is_uncommon[test].sum()
        if n_rows >= ENOUGH_ROWS and n_uncommon >= ENOUGH_UNCOMMON_ROWS:
            break
    return chosen


def _greedy_picks(products: np.ndarray) -> np.ndarray:
    """The members that forward selection with replacement picks most (Caruana 2004).

    The Brier score of a vote with weights w is ``w @ products @ w``.
    """
    counts = np.zeros(len(products))
    for _ in range(GREEDY_STEPS):
        counts[np.argmin(2 * products @ counts + products.diagonal())] += 1
    most_picked = np.argsort(-counts, kind="stable")[:MOST_PICKED]
    return most_picked[counts[most_picked] > 1]
