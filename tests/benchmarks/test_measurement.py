import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import KFold

from benchmarks.measurement import faults as items_faults
from benchmarks.measurement import gaps, points, points_trials
from benchmarks.measurement import labels as items_labels
from benchmarks.measurement import short as items_short


def test_flipping_moves_a_twentieth_of_the_labels_to_other_classes():
    y = np.repeat(["a", "b", "c", "d"], 50)
    noisy = items_labels.flip(y, np.random.default_rng(0))
    assert (noisy != y).sum() == 10 and set(noisy) == set(y)


def test_ties_in_suspicion_count_in_proportion():
    suspicion, flipped = np.array([3, 2, 2, 1]), np.array([True, True, False, True])
    assert items_labels.precision_of_top(suspicion, flipped, 2) == 0.75


def test_checkpoints_are_held_out_together():
    names = [f"model{k}_{step}" for k in range(7) for step in (1, 10, "best")]
    responses = pd.DataFrame(np.eye(21), names)
    for split in range(points_trials.N_FOLDS):
        seen, held = map(
            points_trials.models_of, points_trials.divide(responses, split)
        )
        assert len(held) and not held.isin(seen).any()


def test_the_ridge_is_tuned_as_scikit_learn_tunes_it():
    rng = np.random.default_rng(0)
    X, folds = rng.random((40, 12)), list(KFold(5).split(range(40)))
    y = X.mean(axis=1) + rng.normal(0, 0.1, 40)
    ridge = RidgeCV(np.logspace(-1, 4, 16), cv=folds, scoring="neg_mean_squared_error")
    ours = points_trials.tuned_ridge(X, y, X[:5], folds)
    np.testing.assert_allclose(ours, ridge.fit(X, y).predict(X[:5]))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("study", "options", "words"),
    [
        (items_faults, [], "respondent misfit"),
        (items_labels, ["--only", "iris"], "reversed or all-wrong"),
        (gaps, ["--only", "30% of clusters missing"], "near-copies"),
        (points, [], "adaptive / mean"),
        (items_short, [], "select_items, ranked by ability"),
    ],
)
def test_each_study_runs_in_miniature(study, options, words, tmp_path):
    arguments = ["--quick", "--jobs", "1", "--out", str(tmp_path), *options]
    CliRunner().invoke(study.main, arguments, catch_exceptions=False)
    (page,) = tmp_path.glob("*/*.md")
    assert words in page.read_text("utf-8")


@pytest.mark.slow
def test_the_memory_study_runs_in_miniature():
    pytest.importorskip("resource")
    from benchmarks.measurement import loo as items_loo

    with pytest.warns(UserWarning, match="not converged"):
        run = CliRunner().invoke(items_loo.main, ["--quick"], catch_exceptions=False)
    assert "200 cells and 400 draws" in run.output
