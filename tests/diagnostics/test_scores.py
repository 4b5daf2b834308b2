"""Scores in points, in the plot."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

from diagnostics import plot_score_path, predict_scores
from irt_models import DataWarning, Structure, simulate

pytestmark = pytest.mark.filterwarnings("ignore::irt_models.ConvergenceWarning")


@pytest.fixture(scope="module")
def frame():
    return simulate("2pno", 31, 20, seed=0).responses.to_pandas()


def test_the_path_follows_the_order_of_asking(quick_fit, frame):
    result, answers = quick_fit(frame[:30], draws=40), frame.iloc[30, ::-1]
    ax = plot_score_path(result, answers)
    predicted, raw = (line.get_ydata() for line in ax.lines[:2])
    after_five = predict_scores(result, answers[:5])["score"].item()
    assert predicted[5] == pytest.approx(after_five, abs=0.003)
    assert predicted[-1] == pytest.approx(answers.mean())
    np.testing.assert_allclose(raw, answers.expanding().mean())
    plt.close(ax.figure)
    with pytest.raises(ValueError, match="holds 2 respondents"):
        plot_score_path(result, frame[:2])


def test_the_path_warns_of_the_newcomer_once(quick_fit):
    ages = pd.DataFrame({"age": np.arange(30.0)})
    responses = simulate("1pl", 30, 6, respondent_data=ages, seed=0).responses
    structure = Structure(ability_on="age")
    result = quick_fit(responses, "1pl", structure=structure, draws=20, tune=20)
    result.attrs["convergence"] = "passed"
    with pytest.warns(DataWarning, match="respondent 'new', so") as caught:
        plot_score_path(result, pd.Series({0: 1, 3: 0}, name="new"))
    assert [warning.filename for warning in caught] == [__file__]
