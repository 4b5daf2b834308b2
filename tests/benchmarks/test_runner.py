import os
import subprocess
import sys
import threading
import time
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest

from benchmarks.datasets import checkerboard
from benchmarks.runner import Runner

CHECKOUT = Path(__file__).parents[2]
BOARD = checkerboard(200)
TRIALS = [{"dataset": BOARD, "repetition": repetition} for repetition in range(6)]


def make_trial(before=lambda repetition: None):
    # A closure is pickled by value, so workers need not import this file.
    def trial(dataset, repetition):
        before(repetition)
        *_, y_test = dataset.split(repetition)
        return [{"share": y_test.mean(), "first": y_test[:2]}]

    return trial


@pytest.fixture(scope="module")
def expected():
    labels = [BOARD.split(repetition)[3] for repetition in range(6)]
    return pd.DataFrame(
        {
            "dataset": "checkerboard",
            "repetition": range(6),
            "share": [y.mean() for y in labels],
            "first": [y[:2].tolist() for y in labels],
        }
    )


@pytest.mark.parametrize("jobs", [1, pytest.param(2, marks=pytest.mark.slow)])
def test_same_table_whatever_the_workers(tmp_path, expected, jobs):
    first_is_last = make_trial(lambda repetition: time.sleep(0.3 * (repetition == 0)))
    table = Runner(tmp_path, jobs=jobs).run("study", first_is_last, TRIALS)
    pd.testing.assert_frame_equal(table, expected, check_exact=True)


@pytest.mark.slow
def test_resumes_after_a_kill(tmp_path, expected):
    script = f"""
import os, pathlib
from benchmarks.datasets import checkerboard
from benchmarks.runner import Runner

def trial(dataset, repetition):
    if repetition == 4:
        os._exit(9)
    *_, y_test = dataset.split(repetition)
    return [dict(share=y_test.mean(), first=y_test[:2])]

trials = [dict(dataset=checkerboard(200), repetition=r) for r in range(6)]
Runner(pathlib.Path({str(tmp_path)!r})).run("study", trial, trials)
"""
    killed = subprocess.run([sys.executable, "-c", script], cwd=CHECKOUT, check=False)
    assert killed.returncode == 9
    called = []
    table = Runner(tmp_path).run("study", make_trial(called.append), TRIALS)
    assert called == [4, 5]
    pd.testing.assert_frame_equal(table, expected, check_exact=True)


def test_damaged_files_and_changed_data_are_run_again(tmp_path):
    called = []
    runner, trial = Runner(tmp_path), make_trial(called.append)
    runner.run("study", trial, TRIALS[:1])
    next(tmp_path.rglob("*.json")).write_text('[{"share"')
    runner.run("study", trial, TRIALS[:1])
    flipped = replace(BOARD, y=1 - BOARD.y)
    table = runner.run("study", trial, [TRIALS[0], {**TRIALS[0], "dataset": flipped}])
    assert called == [0, 0, 0]
    assert table["share"].sum() == pytest.approx(1)


def test_a_failing_trial_is_named_and_the_rest_are_kept(tmp_path, expected, capsys):
    with pytest.raises(ZeroDivisionError, match="'repetition': 2"):
        Runner(tmp_path).run("study", make_trial(lambda r: 1 / (r - 2)), TRIALS)
    table = Runner(tmp_path, minutes=0).run("study", make_trial(), TRIALS)
    pd.testing.assert_frame_equal(table, expected[:2])
    assert "4 of 6 trials have not run" in capsys.readouterr().err


def test_no_trial_starts_after_the_time_is_up(tmp_path):
    slow = make_trial(lambda _: time.sleep(0.3))
    assert len(Runner(tmp_path, minutes=0.3 / 60).run("study", slow, TRIALS)) <= 1


@pytest.mark.slow
def test_dask_cluster_survives_the_death_of_a_worker(tmp_path, expected, monkeypatch):
    distributed = pytest.importorskip("distributed")
    monkeypatch.setenv("PYTHONPATH", str(CHECKOUT))
    victim = tmp_path / "victim"

    def die_once(repetition):
        if repetition == 3 and not victim.exists():
            victim.write_text(str(os.getpid()))
            os._exit(9)

    tables = []
    with distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as cluster:
        runner = Runner(tmp_path, scheduler=cluster.scheduler_address)
        # In a thread, so that a lost task fails the test and does not hang it.
        thread = threading.Thread(
            target=lambda: tables.append(runner.run("s", make_trial(die_once), TRIALS)),
            daemon=True,
        )
        thread.start()
        thread.join(180)
    assert int(victim.read_text()) != os.getpid()
    pd.testing.assert_frame_equal(tables[0], expected, check_exact=True)
