import tracemalloc
from collections import Counter
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from ensemble.pruning import scores as pruning_scores
from ensemble.pruning.measures import MEASURES
from ensemble.pruning.scores import VoteTable
from ensemble.pruning.search import pruning_curve, pruning_order
from ensemble.votes import codes
from ensemble.votes.voting import weighted_vote

Y = np.array([0, 1, 2, 0, 1, 2])
POOL = np.array(
    [
        [0, 2, 2, 1, 1, 2],
        [1, 2, 0, 0, 2, 2],
        [0, 0, 1, 2, 2, 2],
        [1, 1, 0, 2, 2, 2],
        [0, 1, 2, 1, 2, 0],
    ]
).T
# Scores of members 3 and 4 for S = {0, 1, 2}; the forward order; the removals of the
# backward and of the inclusive backward search, survivor last.
WORKED = {
    "acc": ((-1 / 6, 1 / 6), [0, 2, 4, 3, 1], [1, 2, 3, 4, 0], None),
    "com": ((1, 2), [0, 1, 4, 3, 2], [1, 2, 3, 4, 0], [2, 1, 3, 4, 0]),
    "con": ((-3, 1), [0, 4, 1, 3, 2], [2, 3, 1, 4, 0], [2, 1, 3, 4, 0]),
    "uwa": ((-4 / 3, 0), [0, 1, 4, 2, 3], [1, 2, 3, 0, 4], [1, 2, 3, 4, 0]),
    "mm": ((-29 / 12, 1 / 12), [0, 4, 3, 2, 1], [2, 1, 3, 4, 0], [1, 2, 3, 4, 0]),
}
SEARCHES = [
    {"measure": measure, "direction": direction, "inclusive": inclusive}
    for measure in MEASURES
    for direction, inclusive in [
        ("forward", False),
        ("backward", False),
        ("backward", True),
    ]
    if not (inclusive and measure == "acc")
]


def lead(votes, label):
    counts = Counter(votes)
    return counts.pop(label, 0) - max(counts.values(), default=0)


def exact_score(predictions, y, mask, h, members, measure, mm_constant):
    """The definitions of the measures, sample by sample in rational arithmetic."""
    total = Fraction(0)
    for row, label, counted in zip(predictions, y, mask, strict=True):
        if not counted[h]:
            continue
        votes = [row[member] for member in members if counted[member]]
        size, d = max(len(votes), 1), lead(votes, label)
        if measure == "acc":
            total += (lead([*votes, row[h]], label) > 0) - (d > 0)
            continue
        nt = Fraction(votes.count(label), size)
        constant = Fraction(mm_constant or Fraction(1, size))
        k = Fraction(1, size) / (Fraction(abs(d), size) + constant)
        rewards = {
            "com": {"tf": 1, "tt": 0, "ft": 0, "ff": 0},
            "con": {"tf": 2, "tt": 1, "ft": 0, "ff": -2},
            "uwa": {"tf": nt, "tt": 1 - nt, "ft": nt - 1, "ff": -nt},
            "mm": {"tf": k, "tt": k, "ft": -k, "ff": -k},
        }
        total += rewards[measure]["ft"[row[h] == label] + "ft"[d > 0]]
    return total


def brute_force(
    predictions, y, measure, direction, inclusive, mask=None, mm_constant=None
):
    mask = np.ones(predictions.shape, bool) if mask is None else mask
    left = list(range(predictions.shape[1]))
    data = predictions.tolist(), y.tolist(), mask.tolist()

    def score(h, members):
        return exact_score(*data, h, members, measure, mm_constant)

    def accuracy(h):
        right = (predictions[:, h] == y)[mask[:, h]]
        return Fraction(int(right.sum()), max(len(right), 1))

    moved = []
    while left:
        if direction == "backward":
            h = min(
                left, key=lambda h: score(h, set(left) - {None if inclusive else h})
            )
        else:
            h = max(left, key=(lambda h: score(h, moved)) if moved else accuracy)
        left.remove(h)
        moved.append(h)
    return moved if direction == "forward" else moved[::-1]


def random_pool(seed, n_samples=30, n_members=9, n_classes=4):
    rng = np.random.default_rng(seed)
    y = rng.integers(n_classes, size=n_samples)
    guesses = rng.integers(n_classes, size=(n_samples, n_members))
    knows = rng.random(guesses.shape) < rng.uniform(0.1, 0.6, n_members)
    return np.where(knows, y[:, None], guesses), y, rng.random(guesses.shape) < 0.6


@pytest.mark.parametrize("measure", WORKED)
def test_worked_example(measure):
    scores, forward, backward, inclusive = WORKED[measure]
    table = VoteTable(POOL, Y)
    for member in (0, 1, 2):
        table.add(member)
    assert table.tally().lead.tolist() == [1, -2, 0, 0, -1, 3]
    assert table.scores(MEASURES[measure])[3:] == pytest.approx(scores)

    assert pruning_order(POOL, Y, measure=measure).tolist() == forward
    options = {"measure": measure, "direction": "backward"}
    assert pruning_order(POOL, Y, **options).tolist() == backward[::-1]
    if inclusive:
        order = pruning_order(POOL, Y, inclusive=True, **options)
        assert order.tolist() == inclusive[::-1]


@pytest.mark.parametrize("search", SEARCHES, ids=str)
@pytest.mark.parametrize("n_classes", [2, 4, 25])
@pytest.mark.parametrize("masked", [False, True])
def test_equals_brute_force(search, n_classes, masked, monkeypatch):
    predictions, y, mask = random_pool(n_classes, n_classes=n_classes)
    options = {**search, "mask": mask if masked else None}
    expected = brute_force(predictions, y, **options)
    assert pruning_order(predictions, y, **options).tolist() == expected

    # The same through the blockwise route that large pools take.
    monkeypatch.setattr(pruning_scores, "DENSE_CELLS", 0)
    monkeypatch.setattr(codes, "BLOCK_CELLS", 40)
    assert pruning_order(predictions, y, **options).tolist() == expected


@st.composite
def pools(draw):
    shape = draw(st.integers(1, 7)), draw(st.integers(1, 6))
    labels = st.integers(-1, draw(st.integers(0, 4)))
    predictions = draw(arrays(int, shape, elements=labels, fill=st.nothing()))
    y = draw(arrays(int, shape[0], elements=labels, fill=st.nothing()))
    mask = draw(st.none() | arrays(bool, shape, fill=st.nothing()))
    assume(np.isin(predictions if mask is None else predictions[mask], y).any())
    return predictions, y, mask


@pytest.mark.slow
@settings(max_examples=400, deadline=None, derandomize=True)
@given(pools(), st.sampled_from(SEARCHES))
def test_equals_brute_force_on_degenerate_pools(pool, search):
    predictions, y, mask = pool
    order = pruning_order(predictions, y, mask=mask, **search)
    assert order.tolist() == brute_force(predictions, y, mask=mask, **search)


@settings(max_examples=150, deadline=None, derandomize=True)
@given(pools())
def test_curve_is_the_accuracy_of_the_vote(pool):
    predictions, y, mask = pool
    order = np.arange(predictions.shape[1])[::-1]
    curve = pruning_curve(predictions, y, order, mask=mask)
    mask = np.ones(predictions.shape, bool) if mask is None else mask
    for size, accuracy in enumerate(curve, start=1):
        rows = mask[:, order[:size]].any(axis=1)
        cells = np.ix_(rows, order[:size])
        n_right = 0
        if rows.any():
            n_right = np.sum(
                weighted_vote(predictions[cells], mask=mask[cells]) == y[rows]
            )
        assert accuracy == n_right / mask.any(axis=1).sum()


@pytest.mark.parametrize("direction", ["forward", "backward"])
def test_mm_constant(direction):
    predictions, y, mask = random_pool(1, n_members=12)
    orders = set()
    for constant in (0.001, 0.25, 8):
        options = {"direction": direction, "mask": mask, "mm_constant": constant}
        order = pruning_order(predictions, y, **options).tolist()
        assert order == brute_force(predictions, y, "mm", inclusive=False, **options)
        orders.add(tuple(order))
    assert len(orders) == 3


@pytest.mark.parametrize("direction", ["forward", "backward"])
def test_size_cuts_the_full_order(direction):
    predictions, y, _ = random_pool(2, n_members=15)
    order = pruning_order(predictions, y, direction=direction).tolist()
    for size in (1, np.int64(4), 15):
        cut = pruning_order(predictions, y, direction=direction, size=size)
        assert cut.tolist() == order[:size]

    accuracy = [
        np.mean(weighted_vote(predictions[:, order[:size]]) == y)
        for size in range(1, 16)
    ]
    best = accuracy.index(max(accuracy)) + 1
    assert 1 < best < 15
    auto = pruning_order(predictions, y, direction=direction, size="auto")
    assert auto.tolist() == order[:best]


@pytest.mark.parametrize("search", [s for s in SEARCHES if s["measure"] == "mm"])
def test_own_measure_gets_the_votes_of_the_subensemble(search):
    def own_mm(candidates, votes, y):
        samples = np.arange(len(y))
        true = votes[samples, y]
        votes[samples, y] = 0
        weight = 1 / (abs(true - votes.max(axis=1)) + 1)
        return weight @ (np.where(candidates == y[:, None], 1, -1) * (candidates >= 0))

    predictions, y, mask = random_pool(3)
    order = pruning_order(predictions, y, mask=mask, **{**search, "measure": own_mm})
    assert order.tolist() == brute_force(predictions, y, mask=mask, **search)


@pytest.mark.parametrize(
    "labels",
    [
        np.array(["ant", "bee", "cat"]),
        np.array(["ant", "bee", "cat"], dtype=object),
        np.array([4, 9, 2**40]),
        np.array([126, 127, 128]),
        np.array([0.5, 1.5, 2.0]),
        np.array([0, 1, 255], dtype=np.uint8),
    ],
    ids=str,
)
def test_labels_of_any_type(labels):
    for table in (labels[POOL], pd.DataFrame(labels[POOL]), labels[POOL].tolist()):
        assert pruning_order(table, labels[Y]).tolist() == WORKED["mm"][1]


def test_masked_cells_may_hold_anything_and_masks_align_by_name():
    predictions, y, mask = random_pool(4)
    table = pd.DataFrame(np.where(mask, predictions, np.nan), columns=list("abcdefghi"))
    order = pruning_order(table, y, mask=table.notna().iloc[:, ::-1])
    assert order.tolist() == brute_force(predictions, y, "mm", "forward", False, mask)


def test_a_label_per_sample_needs_no_table_of_all_labels():
    predictions, y, _ = random_pool(5, n_samples=4000)
    offset = 10 * np.arange(len(y))
    tracemalloc.start()
    order = pruning_order(predictions + offset[:, None], y + offset)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert order.tolist() == pruning_order(predictions, y).tolist()
    assert peak < 20e6  # 4,000 samples by 15,000 labels would take 240 MB.


@pytest.mark.parametrize("direction", ["forward", "backward"])
def test_large_pools_take_a_few_bytes_a_cell(direction, monkeypatch):
    monkeypatch.setattr(pruning_scores, "DENSE_CELLS", 0)
    predictions, y, _ = random_pool(6, n_samples=10_000, n_members=120, n_classes=7)
    tracemalloc.start()
    pruning_order(predictions, y, direction=direction)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    # 1,000 members on 50,000 samples may add 8 bytes a cell to 400 MB of input.
    assert peak < 8 * predictions.size


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"measure": "margin"}, "'margin'.*'mm', 'com'"),
        ({"measure": ["mm"]}, "Unknown measure"),
        ({"direction": "up"}, "'up'.*'forward', 'backward'"),
        ({"size": 6}, "size is 6 .* from 1 to 5"),
        ({"size": 0}, "size is 0"),
        ({"size": 0.5}, "size is 0.5"),
        ({"size": True}, "size is True"),
        ({"size": "best"}, "size is 'best'"),
        ({"inclusive": True}, "direction='backward'"),
        ({"inclusive": True, "direction": "backward", "measure": "acc"}, "'acc'"),
        ({"mm_constant": 0}, "mm_constant is 0"),
        ({"mm_constant": np.nan}, "mm_constant is nan"),
        ({"mm_constant": 1, "measure": "uwa"}, "only to measure='mm'"),
        ({"predictions": POOL.T}, "5 rows.*transpose"),
        ({"predictions": Y}, r"shape \(6,\)"),
        ({"predictions": POOL[:, :0]}, "at least one"),
        ({"predictions": [[0, 1], [0]]}, "different lengths"),
        ({"predictions": POOL / 4}, "0.25.*not probabilities"),
        ({"y": np.array(list("abc"))[Y]}, "no label in common"),
        ({"y": [0, 1, None, 0, 1, 2]}, "no label in row 2"),
        ({"y": None}, "y is None"),
        ({"mask": np.ones((5, 6), bool)}, r"mask has shape \(5, 6\)"),
        ({"mask": POOL}, "mask holds 2"),
        ({"mask": POOL < 0}, "False everywhere"),
        ({"measure": lambda *_: 1.0}, "one score per column"),
        ({"measure": lambda h, *_: h[0] * np.nan}, "NaN for member 1"),
    ],
)
def test_bad_input_is_named(change, message):
    with pytest.raises(ValueError, match=message):
        pruning_order(**{"predictions": POOL, "y": Y, **change})


@pytest.mark.parametrize(
    ("order", "message"),
    [([0, 5], "holds 5"), ([-1], "holds -1"), ([1, 1], "once"), (["a"], "positions")],
)
def test_bad_order_is_named(order, message):
    with pytest.raises(ValueError, match=message):
        pruning_curve(POOL, Y, order)
