import base64
import html
import re
from xml.etree import ElementTree

import matplotlib.pyplot as plt
import numpy as np
import pytest
from scipy import stats
from scipy.special import expit

import diagnostics
from irt_models import Structure, simulate
from tests.diagnostics.known import at_truth, known_case
from tests.irt_models import wider

pytestmark = pytest.mark.filterwarnings("ignore::irt_models.DataWarning")


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def known(variant, n, m, structure, **truth):
    model = {"variant": variant, "structure": Structure(**structure), "priors": None}
    data = simulate(n_respondents=n, n_items=m, seed=0, **model, **truth)
    return data, at_truth(data, model)


def names(ax):
    return [label.get_text() for label in ax.get_yticklabels()]


@pytest.mark.parametrize("name", ["graded", "partial credit"])
def test_category_curves_are_the_chances_of_each_items_own_levels(name):
    data, model, result = known_case(name)
    for j, panel in enumerate(diagnostics.plot_category_curves(result, [0, 1, 2])):
        grid, cuts = panel.lines[0].get_xdata(), data.threshold.values[j]
        exact = [wider.level_chances(model["variant"], 0.6 * x, cuts) for x in grid]
        drawn = [line.get_ydata() for line in panel.lines]
        np.testing.assert_allclose(np.transpose(drawn), exact)
        assert [text.get_text() for text in panel.texts] == list("0123"[: 4 - j])
    assert diagnostics.plot_item_curves(result, [0])[0].get_ylim()[1] > 3
    assert diagnostics.plot_responses(result).images[0].get_clim() == (0, 3)
    legend = diagnostics.plot_person_item_map(result).get_legend_handles_labels()[1]
    assert legend[1] == "12 thresholds"


def test_item_curves_follow_each_group_and_average_over_luck():
    data, result = known(
        "1pno",
        200,
        4,
        {"clusters": "text", "dif": "form"},
        item_data={"text": list("aabb")},
        respondent_data={"form": ["old", "new"] * 100},
        trials=3,
        difficulty=0.5,
        dif=[1, 0, 0, 0],
        cluster_spread=0.75,
    )
    (panel,) = diagnostics.plot_item_curves(result, [0])
    assert [text.get_text() for text in panel.get_legend().texts] == [
        "form new",
        "form old",
    ]
    for harder, (curve, points) in enumerate(np.reshape(panel.lines, (2, 2))):
        x, y = curve.get_data()
        np.testing.assert_allclose(
            y, stats.norm.cdf((x - 0.5 - harder) / 1.25), atol=1e-6
        )
        share = data.responses.values[1 - harder :: 2, 0].mean() / 3
        assert points.get_ydata().mean() == pytest.approx(share, abs=0.02)


def test_information_is_by_dimension_and_allows_for_luck():
    _, result = known(
        "1pl",
        30,
        8,
        {"dimensions": "topic", "clusters": "text"},
        item_data={"topic": list("xxxxxxyy"), "text": list("aaaabbcd")},
        difficulty=0,
        cluster_spread=2,
    )
    ax = diagnostics.plot_information(result)
    assert ax.get_legend_handles_labels()[1][:2] == ["6 items of x", "2 items of y"]
    x, y = ax.lines[0].get_data()
    # Generalised least squares, with each answer's error and its cluster's luck.
    shared = 4 * np.equal.outer(list("aaaabb"), list("aaaabb"))
    errors = 1 / (expit(x) * expit(-x))
    exact = [np.linalg.inv(shared + error * np.eye(6)).sum() for error in errors]
    np.testing.assert_allclose(y, exact, rtol=1e-6)
    one = diagnostics.plot_information(result, dimension="y")
    assert one.get_legend_handles_labels()[1] == ["2 items of y", "respondents"]


def test_forests_show_the_rows_of_their_tables():
    dif = np.zeros((18, 2))
    dif[7, 1], dif[3, 0] = 2, -1
    data, _, result = known_case("all parts", m=18, noise=0.05, dif=dif)
    ax, table = diagnostics.plot_effects(result), diagnostics.effect_table(result)
    assert names(ax)[1:3] == ["form[b] on difficulty", "age on ability: x"]
    ends = np.array(ax.collections[0].get_segments())[..., 0]
    np.testing.assert_allclose(ends, table[["lower", "upper"]])
    ax = diagnostics.plot_dif(result)
    assert (names(ax)[0], names(ax)[-1], len(names(ax))) == ("7, 2", "3, 1", 30)
    np.testing.assert_allclose(ax.lines[-1].get_xdata(), [2, -1], rtol=0.02)
    ax = diagnostics.plot_correlations(result)
    assert names(ax) == ["x with y", "x with z", "y with z"]
    true = data.ability_correlation.values[np.triu_indices(3, 1)]
    np.testing.assert_allclose(ax.lines[0].get_xdata(), true, rtol=0.02)


def test_many_dimensions_make_a_matrix():
    topics = {"topic": np.arange(18) // 2}
    data, result = known("1pl", 9, 18, {"dimensions": "topic"}, item_data=topics)
    image = diagnostics.plot_correlations(result).images[0]
    np.testing.assert_allclose(image.get_array(), data.ability_correlation)
    assert "7 of 9 dimensions" in diagnostics.plot_information(result).get_xlabel()


def test_traces_find_an_element_of_a_matrix():
    *_, result = known_case("all parts, graded", noise=0.1)
    threshold = result["posterior"]["threshold"].values
    threshold[0, :, 3, 2] += 5
    (panel,) = diagnostics.plot_traces(result, "threshold", worst=1)
    assert panel.get_title().startswith("threshold[3, 3]")
    np.testing.assert_array_equal(panel.lines[0].get_ydata(), threshold[0, :, 3, 2])
    titles = [p.get_title() for p in diagnostics.plot_ranks(result, respondents=[4])]
    assert [t.split("\n")[0] for t in titles] == [f"ability[4, {d}]" for d in "xyz"]


@pytest.mark.slow
def test_the_report_has_a_section_for_each_part_and_keeps_names_as_text(tmp_path):
    data, model, _ = known_case("all parts, graded", dif=[[2, 0]] + [[0, 0]] * 5)
    hostile = ["$x^$", "<script>", "_z"]
    data = data.assign_coords(
        topic=("item", np.repeat(hostile, 2)), dimension=hostile, dimension_2=hostile
    )
    result = at_truth(data, model, noise=0.05)
    page = diagnostics.write_report(result, tmp_path / "r.html").read_text("utf-8")
    assert re.findall("<h2>(.*?)</h2>", page)[:6] == [
        "Dimensions",
        "Clusters",
        "Groups",
        "Effects",
        "Differences between groups",
        "Population",
    ]
    assert '"row">form[b]</th><td>a</td>' in page  # the level that it is set against
    assert "<script" not in page and ">nan<" not in page
    opening = html.unescape(page.split("<nav>")[0])
    assert "harder for one group of “school” than for another: 0." in opening
    best = data.ability.sel(dimension="_z").values.argmax()
    assert f"In “_z”, “{best}” ranks first" in opening and "% right" not in opening
    plots = [base64.b64decode(svg) for svg in re.findall('base64,(.*?)"', page)]
    texts = {text for plot in plots for text in ElementTree.fromstring(plot).itertext()}
    assert {"$x^$ with <script>", "Ability: $x^$", "Chance of level"} <= texts


@pytest.mark.slow
def test_a_structure_without_item_draws_gets_its_report(quick_fit, tmp_path):
    data, model, _ = known_case("all parts, graded")
    result = quick_fit(data.responses, **model, item_draws=False, draws=20, tune=20)
    page = diagnostics.write_report(result, tmp_path / "r.html").read_text("utf-8")
    assert "DIF needs draws of the items" in page and "The chance of each level" in page
    with pytest.raises(ValueError, match="item_draws=True"):
        diagnostics.dif_table(result)
