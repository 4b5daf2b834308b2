"""Tables and reports show the user's scores, and only the model that was fitted."""

import html
import json
import warnings

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import diagnostics
import irt_models
from diagnostics import item_table, leaderboard, select_items, write_report


def edited(result, priors=(), likelihood=0):
    copy = result.copy()
    copy.attrs.update(
        edited=1, edited_priors=json.dumps(priors), edited_likelihood=likelihood
    )
    return copy


def page_of(result, folder):
    return html.unescape(write_report(result, folder / "r.html").read_text("utf-8"))


@pytest.fixture(scope="module")
def scores():
    frame = irt_models.simulate("beta", 8, 6, seed=0).responses.to_pandas().round(1)
    frame.iloc[0, :5] = [1, 1, 1, 0.9, 0.7]
    frame[5] = 0.0
    return frame


@pytest.fixture(scope="module")
def squeezed(scores, quick_fit):
    """As an ensemble fits its members' probabilities, and as saved fits may be."""
    inwards = (scores * 7 + 0.5) / 8
    inwards[5] = scores[5]
    result = quick_fit(inwards, "beta")
    result.attrs["squeezed"] = 1
    return result


def test_scores_are_the_users_own(scores, squeezed):
    board = leaderboard(squeezed).sort_index()
    np.testing.assert_allclose(board["score"], scores.mean(axis=1))
    np.testing.assert_allclose(item_table(squeezed)["score"], scores.mean())
    fitted = scores.drop(columns=5)
    cells = diagnostics.pointwise_loo(squeezed)
    np.testing.assert_allclose(cells["response"], fitted.to_numpy().ravel())
    observed = diagnostics.posterior_predictive_check(squeezed).observed
    np.testing.assert_allclose(observed["item_score"][:5], fitted.mean(), atol=1e-12)


def test_a_constant_item_has_no_estimates_and_is_chosen_last(squeezed, tmp_path):
    row = item_table(squeezed).loc[5]
    assert row["information"] == 0 and "constant" in row["flag"]
    assert pd.isna(row[["difficulty", "location", "log_precision_upper"]]).all()
    assert select_items(squeezed, 6)[-1] == 5
    assert "1 with the same score for everyone" in page_of(squeezed, tmp_path)


def test_an_edited_prior_is_not_printed(fits, tmp_path):
    page = page_of(edited(fits["draws"], ["difficulty"]), tmp_path)
    priors = irt_models.get_priors(fits["draws"])
    assert str(priors.ability) in page and str(priors.difficulty) not in page
    assert "the priors of 'difficulty' may not be" in page


def test_the_first_formats_constant_items_are_left_out(squeezed, scores, tmp_path):
    earlier = squeezed.drop_nodes("left_out_data").copy()
    left_out = squeezed["left_out_data"].to_dataset()
    left_out["response"] = left_out["response"] + 0.5 / len(scores)  # squeezed
    observed = xr.concat([squeezed["observed_data"].to_dataset(), left_out], "cell")
    earlier["observed_data"], earlier.attrs["format_version"] = xr.DataTree(observed), 1
    irt_models.save(earlier, tmp_path / "old.nc")
    xr.testing.assert_identical(irt_models.load(tmp_path / "old.nc"), squeezed)


def test_what_needs_an_edited_likelihood_is_left_out_or_refused(fits, tmp_path):
    result = edited(fits["draws"], likelihood=1)
    assert "Predictive checks need the likelihood" in page_of(result, tmp_path)
    assert item_table(result)[["information", "fit_p_value"]].isna().all(axis=None)
    for function in (
        diagnostics.item_fit,
        diagnostics.respondent_fit,
        diagnostics.posterior_predictive_check,
        diagnostics.pointwise_loo,
        diagnostics.plot_item_curves,
        diagnostics.plot_information,
        lambda fit: select_items(fit, 2),
    ):
        with pytest.raises(ValueError, match="likelihood is no longer"):
            function(result)


def test_refits_are_quiet_without_touching_the_warning_filters(fits, monkeypatch):
    fit, seen = irt_models.fit, []

    def watched(*arguments, **options):
        seen.append(list(warnings.filters))
        return fit(*arguments, **options)

    monkeypatch.setattr(irt_models, "fit", watched)
    with warnings.catch_warnings(action="error", category=irt_models.DataWarning):
        before = list(warnings.filters)
        rivals = {"a": fits["em"], "b": fits["em"]}
        diagnostics.compare_variants(rivals, method="holdout", folds=2)
    assert seen[0] == before
