"""Which items are reversed."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from irt_models import DataWarning, Structure, as_cells, simulate
from irt_models.exceptions import unspoken
from irt_models.model.problem import make_problem


def found(responses, variant="2pl", structure=None, reverse="auto"):
    with unspoken(DataWarning):
        problem = make_problem(responses, variant, None, structure, reverse)
    return problem.reversed_items.tolist()


def mixed(variant, n, m, backward, seed=0, **more):
    slopes = np.where(np.isin(range(m), backward), -1.5, 1.5)
    more |= {"difficulty": np.linspace(-1, 1, m), "discrimination": slopes}
    return simulate(variant, n, m, seed=seed, **more).responses


@pytest.mark.parametrize(
    ("variant", "more"),
    [
        ("graded", {}),
        ("partial-credit", {"missing": 0.6}),
        ("2pno", {}),
        ("2pl", {"trials": 3}),
        ("3pl", {"guessing": 0.2}),
        ("beta", {"log_precision": 2}),
    ],
)
def test_the_backward_items_are_found(variant, more):
    assert found(mixed(variant, 500, 8, [0, 3, 4], **more), variant) == [0, 3, 4]
    assert found(mixed(variant, 500, 8, [], **more), variant) == []


def test_most_items_point_forwards_or_else_the_first():
    assert found(mixed("graded", 300, 6, [0, 1, 2, 3]), "graded") == [4, 5]
    for half in ([0, 2, 4], [1, 3, 5]):
        assert found(mixed("graded", 300, 6, half), "graded") == [1, 3, 5]


def test_each_dimension_has_its_own_direction():
    model = Structure(dimensions="scale")
    y = mixed(
        "graded",
        400,
        9,
        [1, 8],
        structure=model,
        item_data={"scale": [*"aaaaabbbb"]},
        ability_correlation=-0.8,
    )
    assert found(y, "graded", model) == [1, 8]


def test_a_few_backward_items_are_turned_in_ratings_but_not_in_a_test():
    assert found(mixed("graded", 300, 20, [7]), "graded") == [7]
    assert found(mixed("2pl", 300, 20, [7, 8])) == []
    assert found(mixed("2pl", 60, 200, range(90))) == []


def test_few_answers_of_0_and_1_are_asked_about():
    y = mixed("2pl", 90, 8, [1, 2, 5])
    with pytest.raises(ValueError, match=r"1, 2, 5 may run.*reverse=False.*reverse=\."):
        found(y)
    assert found(y, reverse=False) == found(y, structure=Structure(factors=2)) == []
    assert found(y, reverse=[1, 2, 5]) == [1, 2, 5]
    assert found(mixed("graded", 90, 8, [1, 2, 5]), "graded") == [1, 2, 5]


def test_nothing_is_turned_in_evaluation_logs():
    cells = as_cells(mixed("2pl", 300, 6, [1, 2]))
    assert found(cells) == [1, 2]
    assert found(replace(cells, _logs="{}")) == []


def test_unrelated_items_are_seldom_turned():
    rng = np.random.default_rng(0)
    noise = (rng.integers(0, 4, (100, 20)) for _ in range(40))
    # At the level of 5%, more than six in forty has the chance 0.003.
    assert sum(bool(found(y, "graded")) for y in noise) <= 6


def test_forms_on_a_weak_link_are_not_turned_against_each_other():
    for seed in range(8):
        y = mixed("graded", 600, 11, [], seed).to_numpy()
        y[:, 5] = np.random.default_rng(seed).integers(0, 4, 600)
        y[:300, 6:] = y[300:, :5] = np.nan
        assert set(found(y, "graded")) <= {5}


def test_the_choice_is_said_and_can_be_stated_or_forbidden():
    y = mixed("2pl", 300, 6, [1, 2]).to_pandas().rename(columns="q{}".format)
    with pytest.warns(DataWarning, match="'q1', 'q2' runs against.*reverse=False"):
        make_problem(y, "2pl", None)
    assert found(y, reverse=False) == found(y, reverse=[]) == []
    assert found(y, reverse=pd.Index(["q5", "q0"])) == ["q0", "q5"]


@pytest.mark.parametrize(
    ("variant", "reverse", "message"),
    [
        ("2pl", True, "reverse is True; pass 'auto'"),
        ("2pl", "1", "reverse is '1'"),
        ("2pl", [1, 9], "reverse names 9, but the items are"),
        ("2pl", [True, False], "reverse names True, False"),
        ("1pl", "auto", "Item 1, 2 runs against.*'2pl'.*reverse=False"),
    ],
)
def test_what_cannot_be_done_is_refused(variant, reverse, message):
    with pytest.raises(ValueError, match=message):
        found(mixed("2pl", 300, 6, [1, 2]), variant, reverse=reverse)


def test_the_real_questionnaire_is_keyed_as_its_authors_do(shared_data):
    bfi = pd.read_csv(shared_data / "responses" / "bfi.csv", index_col=0).iloc[:, :25]
    scales = pd.DataFrame({"scale": bfi.columns.str[0]}, bfi.columns)
    cells = as_cells(bfi, item_data=scales)
    keyed = ["A1", "C4", "C5", "E1", "E2", "O2", "O5"]
    assert found(cells, "graded", Structure(dimensions="scale")) == keyed


@pytest.mark.parametrize(
    "name",
    ["arc_easy.csv", "sat12.csv", "swebench_verified.csv", "lsat6.csv", "lsat7.csv"],
)
def test_nothing_is_turned_in_real_tests(shared_data, name):
    assert found(pd.read_csv(shared_data / "responses" / name, index_col=0)) == []


@pytest.mark.parametrize("name", ["arc_easy.csv", "swebench_verified.csv"])
def test_nothing_is_turned_in_a_few_items_of_a_benchmark(shared_data, name):
    y = pd.read_csv(shared_data / "responses" / name, index_col=0).to_numpy()
    rng, refusals = np.random.default_rng(0), []
    for size in [5, 10, 20] * 40:
        try:
            assert found(y[:, rng.choice(y.shape[1], size, replace=False)]) == []
        except ValueError as error:
            refusals.append(str(error))
    assert all("may run against" in text for text in refusals)
    assert len(refusals) < 120 / 5  # a question is the exception


def test_nothing_is_turned_among_judges_with_a_bias(shared_data):
    votes = pd.read_csv(shared_data / "votes" / "llmjudge.csv.gz", index_col=0)
    truth = votes.pop("truth")
    assert found(votes.eq(truth, axis=0).T.to_numpy(float)) == []
