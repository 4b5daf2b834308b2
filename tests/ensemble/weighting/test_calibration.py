"""Calibration is applied where it helps, and nowhere else."""

import numpy as np
import pytest
from sklearn.metrics import log_loss

from ensemble import weigh_predictions

SHORT = {"fit_options": {"chains": 2, "draws": 30, "tune": 30}, "seed": 0}


def forecasts(power, seed, n=1500):
    """Two equal models that report the true chances to this power, and the labels."""
    rng = np.random.default_rng(seed)
    chances = rng.dirichlet([0.7] * 3, n)
    y = (rng.random((n, 1)) > chances.cumsum(axis=1)).sum(axis=1)
    told = chances**power / (chances**power).sum(axis=1, keepdims=True)
    return {"a": told, "b": told}, y


@pytest.mark.parametrize("power", [0.5, 2.0])
def test_the_distortion_is_undone_and_no_prediction_changes(power):
    weighing = weigh_predictions(*forecasts(power, 0), **SHORT)
    assert weighing.calibration["power"] == pytest.approx(1 / power, rel=0.2)
    new, y = forecasts(power, 1)
    assert log_loss(y, weighing.predict_proba(new)) < log_loss(y, new["a"]) - 0.03
    assert (weighing.predict(new) == new["a"].argmax(axis=1)).all()


def test_an_accurate_but_timid_member_keeps_its_weight():
    told, y = forecasts(0.3, 0, 2000)
    noise = np.random.default_rng(1).lognormal(0, 1.0, told["a"].shape)
    bold = told["a"] ** (1 / 0.3) * noise
    members = {"timid": told["a"], "bold": bold / bold.sum(axis=1, keepdims=True)}
    plain, joint = (
        weigh_predictions(members, y, calibrate=calibrate, **SHORT).weights["timid"]
        for calibrate in (False, "auto")
    )
    # Its cube is the true chance, on which no mixture can improve.
    assert joint > 0.8 > plain


def test_true_chances_are_left_alone():
    weighing = weigh_predictions(*forecasts(1.0, 0), **SHORT)
    assert weighing.calibration is None


@pytest.mark.parametrize(
    ("options", "applied"),
    [
        ({"calibrate": False}, False),
        ({"temperature": 1.0}, False),
        ({"temperature": 1.0, "calibrate": True}, True),
    ],
)
def test_a_given_temperature_asks_for_that_very_vote(options, applied):
    weighing = weigh_predictions(*forecasts(0.5, 0, 400), **options, **SHORT)
    assert (weighing.calibration is not None) == applied


def test_an_estimator_applies_it_to_probabilities_and_intervals(quick, data):
    X, y = data
    # The constant member makes equal votes too timid.
    model = quick(temperature=np.inf, calibrate=True).fit(X, y)
    power, floor = model.calibration_["power"], model.calibration_["floor"]
    shares = np.mean([member.predict_proba(X) for member in model.estimators_], axis=0)
    expected = (shares + floor) ** power
    expected /= expected.sum(axis=1, keepdims=True)
    assert power > 1
    assert model.predict_proba(X) == pytest.approx(expected)
    assert model.predict_interval(X)[0] == pytest.approx(expected)
