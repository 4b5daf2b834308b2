import numpy as np
import pytest
from click.testing import CliRunner

from benchmarks.measurement import faults as items_faults
from benchmarks.measurement import labels as items_labels
from benchmarks.measurement import short as items_short


def test_flipping_moves_a_twentieth_of_the_labels_to_other_classes():
    y = np.repeat(["a", "b", "c", "d"], 50)
    noisy = items_labels.flip(y, np.random.default_rng(0))
    assert (noisy != y).sum() == 10 and set(noisy) == set(y)


def test_ties_in_suspicion_count_in_proportion():
    suspicion, flipped = np.array([3, 2, 2, 1]), np.array([True, True, False, True])
    assert items_labels.precision_of_top(suspicion, flipped, 2) == 0.75


@pytest.mark.slow
@pytest.mark.parametrize(
    ("study", "options", "words"),
    [
        (items_faults, [], "respondent misfit"),
        (items_labels, ["--only", "iris"], "reversed or all-wrong"),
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
