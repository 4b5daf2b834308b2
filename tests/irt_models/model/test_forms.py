"""Which patterns of unanswered cells are forms of a test."""

import numpy as np
import pytest

from irt_models import DataWarning, Prior, Priors, Structure, as_cells
from irt_models.model.forms import find_forms
from irt_models.model.problem import make_problem

N, M = 600, 34
ITEM, FORM = np.arange(M), np.arange(N) % 2
TWO = np.where(FORM[:, None], ITEM >= 14, ITEM < 20)
pytestmark = pytest.mark.filterwarnings("error::irt_models.DataWarning")


def uniform(seed, *shape):
    return np.random.default_rng(seed).random(shape)


def answers(given, **known):
    right = uniform(0, *given.shape) < uniform(1, len(given), 1)
    return as_cells(np.where(given, right, np.nan), **known)


@pytest.mark.parametrize("skipped", [0, 0.2])
@pytest.mark.parametrize("shares", [[1, 1], [14, 1], [1, 1, 1], [3, 1, 2, 1, 1, 2]])
def test_a_chain_of_forms_is_found(shares, skipped):
    form = np.resize(np.arange(len(shares)).repeat(shares), N)[:, None]
    item = np.arange(10 * len(shares) + 5)
    given = (10 * form <= item) & (item < 10 * form + 15)
    found = find_forms(answers(given & (uniform(2, *given.shape) >= skipped)))
    np.testing.assert_array_equal(found, form.ravel())


@pytest.mark.parametrize(
    "given",
    [
        *(uniform(2, N, m) > share for m in (5, M) for share in (0.05, 0.5, 0.9)),
        uniform(2, N, M) > uniform(3, N, 1),  # some skip more than others
        uniform(2, N, M) > uniform(3, M),  # some items are skipped more
        M * uniform(2, N, 1) ** 0.3 > ITEM,  # time runs out
        np.where(FORM[:, None], 17, M) > ITEM,  # half stop after the first page
        FORM[:, None] != ITEM,  # one of two questions is for each sex
        abs(ITEM - M * uniform(2, N, 1)) < 5,  # an adaptive test
        TWO[:30],  # too few for a mean and a spread
    ],
)
def test_other_gaps_make_no_forms(given):
    assert find_forms(answers(given)) is None


def test_a_second_stage_that_the_first_chose_is_no_form():
    y = (uniform(0, N, M) < uniform(1, N, 1)) * 1.0
    able = y[:, 14:20].sum(axis=1, keepdims=True) > 3
    assert find_forms(as_cells(np.where(TWO[able.ravel() * 1], y, np.nan))) is None


@pytest.mark.parametrize(
    "given, known, expected",
    [
        ({}, {}, {"groups": "form"}),
        ({}, {"grade": 5 - FORM}, {"groups": "grade"}),
        ({}, {"form": np.arange(N) % 3}, {"groups": "form_"}),
        ({"dif": "g"}, {"g": np.arange(N) % 3}, {"dif": "g", "ability_on": "form"}),
    ],
)
def test_forms_are_groups_by_default_and_that_is_said(given, known, expected):
    cells = answers(TWO, respondent_data=known or None)
    with pytest.warns(DataWarning, match=r"2 different sets of items \(300 and 300"):
        problem = make_problem(cells, "2pl", None, Structure(**given))
    assert problem.structure == Structure(**expected)
    assert list(cells.respondent_data) == list(known)


@pytest.mark.parametrize(
    "priors, structure",
    [
        (None, Structure(groups=False)),
        (None, Structure(groups="g")),
        (None, Structure(dif="grade")),
        ("model-2", Structure()),
        (Priors(ability=Prior("StudentT", nu=4)), Structure()),
    ],
)
def test_what_was_stated_stays(priors, structure):
    cells = answers(TWO, respondent_data={"g": np.arange(N) % 3, "grade": FORM})
    assert make_problem(cells, "2pno", priors, structure).structure == structure
