"""Save weighings of votes without labels, with what they answered.

    python tests/release/panels/make.py NAME

Run it when their format changes. Earlier archives stand for what users have saved, so
they are never written again.
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from diagnostics import leaderboard
from ensemble import save_ensemble, weigh_predictions

# The numbers of classes and of labels.
KINDS = {"blind": (3, 0), "some labels": (3, 30), "many classes": (40, 0)}


def votes(n_classes):
    """Four voters, a copy of one, and a constant one."""
    rng = np.random.default_rng(0)
    y = rng.integers(n_classes, size=120)
    slips = (rng.random((120, 4)) > [0.9, 0.8, 0.7, 0.6]) * rng.integers(1, 3, (120, 4))
    table = pd.DataFrame((y[:, None] + slips) % n_classes, columns=[*"abcd"])
    return table.assign(twin=table["d"], idle=0), pd.Series(y)


def answers(weighing, rows):
    return {
        "probabilities": weighing.predict_proba(rows).to_numpy().tolist(),
        "weights": weighing.weights.tolist(),
        "accuracy": weighing.accuracy.to_numpy().tolist(),
        "board": leaderboard(weighing.result).drop(columns="flag").to_numpy().tolist(),
    }


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        expected = {}
        for kind, (n_classes, n_labels) in KINDS.items():
            table, y = votes(n_classes)
            known = y.where(y.index < n_labels)
            weighing = weigh_predictions(
                table, known, seed=0, fit_options={"draws": 20}
            )
            save_ensemble(weighing, Path(folder, kind))
            rows = table[:10]
            expected[kind] = {"rows": rows.to_dict("list"), **answers(weighing, rows)}
        Path(folder, "expected.json").write_text(json.dumps(expected))
        shutil.make_archive(str(Path(__file__).with_name(sys.argv[1])), "xztar", folder)
