import sys

import numpy as np
import pandas as pd
import pytest

from ensemble import MarginPrunedClassifier, save_ensemble
from ensemble.votes.voting import add_votes
from irt_cli import train
from irt_cli.output import command


def mismatched_shapes(*arguments):
    add_votes(np.ones((3, 1)), [np.ones((2, 2))])


@pytest.mark.parametrize(
    "fault", [mismatched_shapes, lambda *_: np.stack([]), lambda *_: {}["key"]]
)
def test_a_fault_of_ours_looks_like_one(cli, monkeypatch, tmp_path, fault):
    monkeypatch.setattr(train, "run_trial", fault)
    run = cli("demo", "--out", tmp_path, status=1)
    assert "Traceback" in run.stderr and "a fault in irt-ensemble" in run.stderr


def test_commands_are_quoted_for_the_platform(monkeypatch):
    words = "predict", "C:\\my models\\", "a&b.csv", "C:\\rows.csv"
    monkeypatch.setattr(sys, "platform", "win32")
    expected = r'irt-ensemble predict "C:\my models\\" "a&b.csv" C:\rows.csv'
    assert command(*words) == expected
    monkeypatch.setattr(sys, "platform", "linux")
    assert command("predict", "my rows.csv") == "irt-ensemble predict 'my rows.csv'"


@pytest.mark.slow
def test_a_windows_1252_console(python, tmp_path):
    X, y = pd.DataFrame({"x": [0.5, 1.5] * 10}), ["town", "模型"] * 10
    model = MarginPrunedClassifier(n_estimators=3, size=3, random_state=0).fit(X, y)
    save_ensemble(model, tmp_path / "model")
    X.to_csv(tmp_path / "rows.csv", index=False)
    code = """
        import contextlib, sys
        from irt_cli.commands import main
        for more in (["--out", sys.argv[3]], []):
            with contextlib.suppress(SystemExit):
                main(["predict", *sys.argv[1:3], *more])
    """
    paths = (tmp_path / name for name in ("model", "rows.csv", "out.csv"))
    run = python(code, *paths, PYTHONIOENCODING="cp1252")
    table, data = run.stdout.split("out.csv.\n")
    assert run.stderr == ""
    assert table.isascii() and "\\u6a21\\u578b" in table
    assert '"模型"' in data
