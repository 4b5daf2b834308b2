"""Every entry reads a table alike, asks alike, and gives advice that works."""

import ast
import re
import shlex
import warnings

import numpy as np
import pandas as pd
import pytest

import irt_models
from irt_models import (
    DataWarning,
    Structure,
    as_cells,
    as_responses,
    build_model,
    read_cells,
    read_responses,
)
from irt_models.model.problem import make_problem
from irt_models.scoring.answers import matched
from irt_models.scoring.bank import open_bank

pytestmark = pytest.mark.filterwarnings("error::irt_models.DataWarning")


def shares(n, m, seed=0):
    rng = np.random.default_rng(seed)
    logit = rng.normal(size=(n, 1)) - rng.normal(size=m) + rng.logistic(size=(n, m))
    names = pd.Index([f"s{i}" for i in range(n)], name="id")
    return pd.DataFrame(1 / (1 + np.exp(-logit)), names).add_prefix("q").round(3)


def right(n, m):
    return (shares(n, m) > 0.5).astype(int)


def rated(n, m, top=6):
    return np.ceil(shares(n, m).clip(0.01) * top).astype(int)


def long(wide):
    return wide.stack().rename_axis(["id", "item"]).rename("resp").reset_index()


def assert_holds(cells, wide):
    found = cells.to_matrix().to_pandas()
    assert (list(found.index), list(found)) == (list(wide.index), list(wide))
    np.testing.assert_allclose(found, wide)


EXAM = right(12, 6)
LONG = long(EXAM)
WAVES = pd.concat([LONG.assign(wave=1), LONG.assign(wave=2, resp=1 - LONG["resp"])])


class Reached(Exception):
    """Carries the cells out of an entry, before anything is computed from them."""


@pytest.fixture(scope="module")
def saved(quick_fit, tmp_path_factory):
    result = quick_fit(EXAM, "2pno", draws=10, tune=10)
    irt_models.save(result, path := tmp_path_factory.mktemp("entries") / "fit.nc")
    return result, path


@pytest.fixture(
    params=[
        *("as_cells", "as_responses", "read_cells", "read_responses"),
        *("fit", "fit with a structure", "build_model", "scoring"),
        *("shell fit", "shell score"),
    ]
)
def entry(request, saved, write, cli, monkeypatch, tmp_path):
    """The cells that an entry makes of a frame, or its ValueError."""

    def stop(responses, *arguments):
        raise Reached(make_problem(responses, *arguments).cells)

    def stop_scoring(result, cells, **_):
        raise Reached(cells)

    monkeypatch.setattr("irt_models.fitting.make_problem", stop)
    monkeypatch.setattr("irt_models.model.pymc_model.make_problem", stop)
    monkeypatch.setattr("diagnostics.predict_scores", stop_scoring)

    def explain(error):
        raise error

    monkeypatch.setattr("irt_cli.commands.explain", explain)

    def entry(frame):
        path = write(frame.to_csv(index=False))
        grouped = frame.assign(g=frame.iloc[:, 0].astype(str) > "s4")
        try:
            return {
                "as_cells": lambda: as_cells(frame),
                "as_responses": lambda: as_cells(as_responses(frame)),
                "read_cells": lambda: read_cells(path),
                "read_responses": lambda: as_cells(read_responses(path)),
                "fit": lambda: irt_models.fit(frame),
                "fit with a structure": lambda: irt_models.fit(
                    grouped, structure=Structure(ability_on="g")
                ),
                "build_model": lambda: build_model(frame),
                "scoring": lambda: matched(open_bank(saved[0], 10), frame)[0],
                "shell fit": lambda: cli("fit", path, "--out", tmp_path / "f.nc"),
                "shell score": lambda: cli("score", saved[1], path),
            }[request.param]()
        except Reached as reached:
            return reached.args[0]

    return entry


def test_every_entry_reads_a_table_alike(entry):
    wide = EXAM.reset_index()
    for frame in (
        wide,
        wide.rename(columns={"id": "Prüfling"}),
        EXAM.map("NY".__getitem__).reset_index(),
        EXAM.astype(bool).reset_index(),
        LONG,
        LONG.assign(seconds=range(72)),
        pd.concat([LONG, LONG]),
    ):
        cells = entry(frame)
        assert_holds(cells, EXAM)
        assert cells.trials is None
    with warnings.catch_warnings(action="ignore", category=DataWarning):
        assert_holds(entry(EXAM.assign(n=EXAM.sum(axis=1)).reset_index()), EXAM)


def test_every_entry_refuses_alike(entry):
    """Cells hold any whole numbers, so for those it is the variant that refuses."""
    for frame, message in (
        (WAVES, "two answers to item 'q0'.*trials='rows'"),
        (EXAM.mask(np.eye(12, 6) > 0, 9).reset_index(), "missing="),
        (EXAM.assign(age=range(30, 42)).reset_index(), "'age'.*ignore='age'"),
        (rated(12, 6, 5).reset_index(), "key=.*'graded'"),
        ((100 * shares(12, 6)).reset_index(), "maximum=100"),
    ):
        with pytest.raises(ValueError, match=message):
            make_problem(entry(frame), "2pno", None)


def test_fit_says_where_the_options_go():
    with pytest.raises(ValueError, match=r"trials='rows'.*go to as_cells"):
        irt_models.fit(WAVES)


@pytest.fixture(params=["frame", "file", "shell"])
def read(request, write, cli, monkeypatch, tmp_path):
    """Read a frame. Given an option's name, follow the refusal's advice on it."""

    def stop(cells, *_, **__):
        raise Reached(cells)

    def explain(error):
        if isinstance(error, Reached):
            raise error
        return original(error)

    from irt_cli.commands import explain as original

    monkeypatch.setattr("irt_models.fit", stop)
    monkeypatch.setattr("irt_cli.commands.explain", explain)

    def read(frame, follow=None, match="."):
        path = write(frame.to_csv(index=False))
        if request.param == "shell":
            line = ["fit", path, "--out", tmp_path / "f.nc"]
            if follow:
                message = cli(*line, status=2).stderr
                assert re.search(match, message)
                advice = rf"--{follow} (?:'[^']*'|[-\d,]*\d)"
                line += shlex.split(" ".join(re.findall(advice, message)))
            with pytest.raises(Reached) as reached:
                cli(*line)
            return reached.value.args[0]
        function, data = (
            (as_cells, frame) if request.param == "frame" else (read_cells, path)
        )
        if not follow:
            return function(data)
        with pytest.raises(ValueError, match=match) as error:
            function(data)
        value = re.search(rf"\b{follow}=('[^']*'|\[.*?\]|\d+)", str(error.value))[1]
        return function(data, **{follow: ast.literal_eval(value)})

    return read


def test_repeats_that_differ_are_trials_or_waves(read):
    cells = read(WAVES, "trials")
    assert set(cells.response) == {1} and set(cells.trials) == {2}
    cells = read(WAVES, "respondent")
    assert cells.shape == (24, 6) and cells.respondents[0] == "s0/1"


def test_two_raters_of_each_cell_become_items(read):
    first, second = rated(30, 4), rated(30, 4).iloc[::-1].set_axis(rated(30, 4).index)
    table = pd.concat([long(first).assign(rater="a"), long(second).assign(rater="b")])
    cells = read(table, "item", match="Only answers of 0 and 1")
    assert_holds(cells, first.add_suffix("/a").join(second.add_suffix("/b")))
    assert make_problem(cells, "graded", None).shapes["threshold"] == (8, 5)


@pytest.mark.parametrize("codes", [[9], [8], [-1], [99], [8, 9], [-9, 7777]])
def test_an_end_value_that_lies_apart_is_asked_about(read, codes):
    clean, rng = rated(60, 5), np.random.default_rng(0)
    gaps = rng.random(clean.shape) < 0.05
    coded = clean.mask(gaps, rng.choice(codes, clean.shape))
    assert_holds(read(coded.reset_index(), "missing", "lies apart"), clean.mask(gaps))
    assert read(long(coded), "levels").levels == tuple(sorted([*range(1, 7), *codes]))


def test_a_code_is_asked_about_in_an_array_and_beside_a_scale_from_zero():
    coded = (rated(60, 5) - 1).mask(np.eye(60, 5) > 0, -1)
    with pytest.raises(ValueError, match=r"missing=\[-1\]"):
        make_problem(coded.to_numpy(), "graded", None)


@pytest.mark.parametrize(
    "scale", [[1, 2, 4, 5], [0, 5, 10], [-2, -1, 1, 2], [-1, 0, 1], [1, 2, 3, 5, 6, 7]]
)
def test_scales_with_steps_or_no_middle_are_read(read, scale):
    table = (rated(60, 5, len(scale)) - 1).map(scale.__getitem__)
    assert_holds(read(table.reset_index()), table)


def test_equal_steps_are_consecutive_levels():
    problem = make_problem(5 * (rated(200, 4, 3) - 1), "graded", None)
    assert problem.cells.levels == (0, 5, 10)
    assert problem.shapes["threshold"] == (4, 2)


def suspects():
    rng = np.random.default_rng(1)
    weighted = shares(25, 20)
    yield weighted, "Total", (weighted @ rng.dirichlet(np.full(20, 3))).round(2)
    exam = right(100, 10)
    corrected = exam.sum(axis=1) + (np.arange(100) % 20 == 0)
    yield exam, "total", corrected
    yield exam, "wynik", corrected
    yield rated(40, 6), "age", rng.integers(18, 70, 40)


@pytest.mark.parametrize(("clean", "name", "values"), list(suspects()))
def test_what_may_be_no_item_is_never_fitted_unasked(read, clean, name, values):
    table = clean.assign(**{name: values})
    for frame in (table.reset_index(), long(table)):
        assert_holds(read(frame, "ignore", match=repr(name)), clean)
        assert_holds(read(frame, "keep"), table)
    rows = table.T.rename_axis(index="id", columns=None)
    assert_holds(read(rows.reset_index(), "ignore"), clean.T)


@pytest.mark.parametrize(
    ("clean", "formula"),
    [(shares(15, 10), "mean"), (right(15, 10), "sum"), (rated(15, 10), "sum")],
)
def test_parts_and_their_total_are_left_out(clean, formula):
    a, b = (
        part.agg(formula, axis=1) for part in (clean.iloc[:, :4], clean.iloc[:, 4:])
    )
    table = clean.assign(PartA=a, PartB=b, Total=clean.agg(formula, axis=1)).round(3)
    with pytest.warns(DataWarning) as caught:
        assert_holds(as_cells(table), clean)
    assert len(caught) == 3


def test_a_model_that_is_the_mean_of_others_can_be_kept(write):
    table = shares(40, 6)
    table["blend"] = table.mean(axis=1)
    with pytest.warns(DataWarning, match="keep='blend'"):
        assert as_cells(table).shape == (40, 6)
    assert_holds(as_cells(table, keep="blend"), table)
    assert read_responses(write(table.T.to_csv()), keep=["blend"]).shape == (7, 40)


def test_answers_that_only_resemble_a_total_are_quiet(read):
    for table in (
        rated(80, 6).rename(columns={"q5": "overall"}),
        right(80, 9).assign(essay=rated(80, 10, 5)["q9"] - 1),
        shares(30, 6).add_suffix("_avg"),
    ):
        assert_holds(read(table.reset_index()), table)


@pytest.mark.parametrize("names", [True, False])
def test_options_chosen_need_a_key(names):
    letters = (rated(30, 8, 5) - 1).map("ABCDE".__getitem__).reset_index(drop=not names)
    with pytest.raises(ValueError, match=r"chosen options.*key=") as error:
        as_cells(letters)
    assert not re.search("uplicate", str(error.value))


@pytest.mark.parametrize("digits", [0, 1])
def test_percentages_need_their_maximum(digits, write):
    percent = (100 * shares(12, 5)).round(digits).reset_index(drop=True)
    with pytest.raises(ValueError, match=r"maximum=100.*'beta'"):
        make_problem(percent, "beta", None)
    assert_holds(as_cells(percent, maximum=100), percent / 100)
    path = write(percent.to_csv(index=False))
    np.testing.assert_allclose(read_responses(path, maximum=100), percent / 100)
    with pytest.raises(ValueError, match="not a response from 0 to 50"):
        as_cells(percent, maximum=50)
    with pytest.raises(ValueError, match="a share already"):
        as_cells(percent.astype(str) + "%", maximum=100)


def test_the_shell_follows_the_advice_on_percentages(read):
    assert_holds(read((100 * shares(12, 5)).reset_index(), "maximum"), shares(12, 5))


@pytest.mark.parametrize("name", ["m{}".format, int], ids=["text", "numbers"])
def test_votes_between_pairs_are_refused_and_peer_ratings_can_pass(name):
    pairs = [(name(a), name(b)) for a in range(25) for b in range(25) if a != b]
    votes = pd.DataFrame(pairs, columns=["model_a", "model_b"])
    votes["won"] = np.random.default_rng(0).integers(2, size=len(votes))
    roles = {"respondent": "model_a", "item": "model_b", "response": "won"}
    for table in (votes, pd.concat([votes, votes.assign(won=1)])):
        with pytest.raises(ValueError, match=r"same names.*keep='model_b'"):
            as_cells(table, **roles, trials="rows")
    assert as_cells(votes, **roles, keep="model_b").response.size == 600


def test_both_sides_may_be_numbered_alike():
    table = right(8, 8).set_axis(range(1, 9)).set_axis(range(1, 9), axis=1)
    assert as_cells(long(table)).shape == as_cells(table).shape == (8, 8)


def test_names_that_look_alike_and_rows_of_items_are_asked_about(read):
    table = LONG.replace({"id": {"s1": "S0"}})
    assert read(table, "keep", match="'s0' and 'S0'").shape == (12, 6)
    by_item = EXAM.T.rename_axis(index="question", columns=None).reset_index()
    assert read(by_item, "respondent", match="transpose").shape == (6, 12)


def test_a_first_column_that_counts_up_among_ratings_is_asked_about(read):
    table = pd.DataFrame({"a": [1, 2, 3], "b": [2, 5, 5], "c": [4, 4, 3]})
    assert read(table, "keep").shape == (3, 3)
    assert read(table, "respondent").shape == (3, 2)


def test_copied_rows_hide_no_total():
    table = long(EXAM.assign(n=EXAM.sum(axis=1)))
    with pytest.warns(DataWarning, match="left out item 'n'"):
        assert_holds(as_cells(pd.concat([table, table[:40]])), EXAM)


def test_a_long_table_loses_its_footer():
    footer = pd.DataFrame({"id": ["Total"], "resp": [LONG["resp"].sum()]})
    with pytest.warns(DataWarning, match="'Total'"):
        assert_holds(as_cells(pd.concat([LONG, footer], ignore_index=True)), EXAM)


def test_ignore_names_what_is_there():
    assert_holds(as_cells(LONG, ignore=["s0", "q5"]), EXAM.iloc[1:, :5])
    with pytest.raises(ValueError, match="no column 'q9'"):
        as_cells(EXAM, ignore="q9")
