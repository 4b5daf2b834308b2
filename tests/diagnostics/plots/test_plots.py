import io
import itertools

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import diagnostics
from diagnostics.plots.style import labels
from irt_models import simulate

pytestmark = pytest.mark.filterwarnings("ignore:Glyph")
OF_ESTIMATES = [
    "abilities",
    "item_curves",
    "information",
    "standard_error",
    "person_item_map",
    "responses",
]


@pytest.fixture(autouse=True)
def close_figures(monkeypatch):
    monkeypatch.setattr(plt, "show", lambda: pytest.fail("A plot called show()."))
    yield
    plt.close("all")


def render(axes):
    figure = np.ravel(axes)[0].figure
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=50)
    buffer.seek(0)
    assert plt.imread(buffer).std() > 0.02  # not blank
    return figure


@pytest.fixture(scope="module")
def known(result_from_draws):
    """500 respondents with long names; draws scatter narrowly around the truth."""
    truth, rng = simulate("2pno", 500, 8, seed=0), np.random.default_rng(0)
    names = [f"{'long-prefix-' * 4}{k:03}{'-long-suffix' * 4}" for k in range(500)]
    truth = truth.assign_coords(respondent=names)
    draws = {
        name: rng.normal(truth[name], 0.01, (2, 100, truth[name].size))
        for name in ("ability", "difficulty", "discrimination")
    }
    draws["ability"][0, :, 123] += 0.05
    draws["difficulty"][1, :, 5] = draws["difficulty"][1, 0, 5]
    return truth, result_from_draws(truth.responses, "2pno", **draws)


@pytest.mark.parametrize(
    ("kind", "name"),
    [
        *itertools.product(["draws", "em"], OF_ESTIMATES),
        *itertools.product(["draws"], ["traces", "ranks", "predictive"]),
        *itertools.product(["no item draws"], ["traces", "item_curves"]),
    ],
)
def test_each_plot_renders_awkward_data_and_names(fits, kind, name):
    render(getattr(diagnostics, f"plot_{name}")(fits[kind]))


def test_a_prior_check_renders(awkward):
    check = diagnostics.prior_predictive_check(
        awkward.dropna(how="all").dropna(axis=1, how="all"), n_draws=40
    )
    assert (
        render(diagnostics.plot_predictive(check)).axes[2].get_ylabel()
        == "Number of pairs"
    )


def test_dollar_signs_are_not_mathematics(fits):
    result, name = fits["draws"], "$x^$"
    features = pd.DataFrame(np.eye(12, 2), columns=[name, "b"])
    for axes in (
        diagnostics.plot_traces(result, respondents=[name], items=[name]),
        diagnostics.plot_item_curves(result, [name]),
        diagnostics.plot_difficulty_map(result, features, labels=[name, "_b"] * 6),
        diagnostics.plot_weights(pd.Series({name: 1.0})),
        diagnostics.plot_pruning_curve({name: [0.5, 0.6]}),
    ):
        with plt.rc_context({"svg.fonttype": "none"}):
            np.ravel(axes)[0].figure.savefig(svg := io.StringIO(), format="svg")
        assert name in svg.getvalue()


@pytest.mark.parametrize("plot", [diagnostics.plot_traces, diagnostics.plot_ranks])
def test_the_worst_mixing_parameters_are_picked(known, plot):
    ability, difficulty = plot(known[1], worst=1)
    assert (
        ability.get_title().startswith("ability") and "R-hat 1.8" in ability.get_title()
    )
    assert difficulty.get_title().startswith("difficulty[5]")


@pytest.mark.slow
@pytest.mark.parametrize(
    "plot", [diagnostics.plot_abilities, diagnostics.plot_responses]
)
def test_500_long_names_neither_overlap_nor_crowd_out_the_data(known, plot):
    ax = plot(known[1])
    figure, ticks = render(ax), ax.get_yticklabels()
    figure.draw_without_rendering()
    boxes = [tick.get_window_extent() for tick in ticks]
    assert not any(a.overlaps(b) for a, b in itertools.pairwise(boxes))
    assert min(box.x0 for box in boxes) >= 0 and ax.get_position().width > 0.45
    assert len({tick.get_text() for tick in ticks}) == len(ticks) >= 20


def test_names_that_differ_only_in_the_middle_stay_distinct():
    short = labels(["a" * 50 + middle + "z" * 50 for middle in "123"], 20)
    assert len(set(short)) == 3 and max(map(len, short)) <= 20


def test_curves_show_the_model(known):
    truth, result = known
    a, b = truth["discrimination"].values, truth["difficulty"].values
    (panel,) = diagnostics.plot_item_curves(result, [2])
    (x, y), (_, observed) = (line.get_data() for line in panel.lines)
    np.testing.assert_allclose(y, stats.norm.cdf(a[2] * x - b[2]), atol=0.005)
    assert observed.mean() == pytest.approx(
        truth.responses.values[:, 2].mean(), abs=0.005
    )
    x, y = diagnostics.plot_information(result).lines[0].get_data()
    eta = a * x[:, None] - b
    exact = (a * stats.norm.pdf(eta)) ** 2 / stats.norm.cdf(eta) / stats.norm.sf(eta)
    np.testing.assert_allclose(y, exact.sum(axis=1), rtol=0.03)


def test_the_response_matrix_is_sorted(known):
    image = diagnostics.plot_responses(known[1]).images[0].get_array()
    assert image.shape == (500, 8) and (np.diff(image.mean(axis=0)) <= 0).all()
    assert image[:100].mean() > image[200:300].mean() > image[-100:].mean()


def test_features_are_matched_by_name(known):
    truth, result = known
    features = pd.DataFrame({"x": truth["difficulty"].values, "y": 0.0})[::-1]
    dots = diagnostics.plot_difficulty_map(result, features).collections[0]
    np.testing.assert_allclose(dots.get_offsets()[:, 0], dots.get_array(), atol=0.01)


def test_weights_and_pruning_are_drawn_on_the_axes_given():
    left, right = plt.subplots(1, 2)[1]
    table = pd.DataFrame(
        {"weight": [0.3, 0.7], "lower": [0.2, 0.5], "upper": [0.5, 0.8]}
    )
    assert diagnostics.plot_weights(table, ax=left) is left
    assert left.collections[0].get_segments()[0].tolist() == [[0.5, 0], [0.8, 0]]
    diagnostics.plot_pruning_curve([0.7, 0.9], baseline=0.8, size=2, ax=right)
    assert right.lines[1].get_ydata() == [0.8, 0.8]
    assert len(plt.get_fignums()) == 1


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda f: diagnostics.plot_traces(f["em"]), "point estimates"),
        (
            lambda f: diagnostics.plot_ranks(f["no item draws"], "difficulty"),
            "item_draws",
        ),
        (lambda f: diagnostics.plot_traces(f["draws"], ax=plt.gca()), "6 panels"),
        (lambda f: diagnostics.plot_item_curves(f["em"], ["nope"]), "'nope'"),
        (lambda f: diagnostics.plot_difficulty_map(f["em"], np.eye(3)), "12 items"),
        (lambda f: diagnostics.plot_weights([0.5, np.nan]), "weight of 1 is nan"),
        (lambda f: diagnostics.plot_pruning_curve(np.eye(2)), r"\(2, 2\)"),
    ],
)
def test_bad_input_is_named(fits, call, message):
    with pytest.raises(ValueError, match=message):
        call(fits)
