"""What a user waits for, each timed in a process of its own.

    python tasks.py TASK DATA [ARGUMENT ...]

It times whichever tree is first on PYTHONPATH, so the tasks that are compared use only
public names. It prints CPU seconds and other findings as JSON.
"""

import json
import os
import resource
import sys
import tempfile
import time
import tomllib
import warnings
from collections.abc import Callable
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

Found = dict[str, Any]


def _timed(job: Callable[[], Any]) -> tuple[Any, float]:
    start = time.process_time()
    return job(), time.process_time() - start


def _default_fit(responses: Any, **options: Any) -> tuple[Any, Found]:
    from irt_models import fit

    options |= {"seed": 0, "n_jobs": 1, "progress": False}
    # This imports, and compiles.
    fit(responses, **options | {"draws": 1, "tune": 1, "chains": 1})
    result, seconds = _timed(lambda: fit(responses, **options))
    return result, {"cpu_s": seconds, "convergence": result.attrs["convergence"]}


def _read(data: Path, name: str) -> Any:
    from irt_models import read_responses

    return read_responses(data / "responses" / name)


def first_fit(data: Path) -> Found:
    """From the start of the process, which is given an empty numba cache."""
    from irt_models import fit, simulate

    result = fit(simulate("2pno", 20, 10, seed=0).responses, seed=0, n_jobs=1)
    return {"cpu_s": time.process_time(), "convergence": result.attrs["convergence"]}


def command(data: Path, name: str, *files: str) -> Found:
    project = tomllib.loads(
        Path(os.environ["PYTHONPATH"], "pyproject.toml").read_text()
    )
    main = resolve_name(project["project"]["scripts"]["irt-ensemble"])
    with tempfile.TemporaryDirectory() as folder:
        paths = [str(data / "responses" / file) for file in files]
        options = ["--quiet", "--seed", "0", "--out", f"{folder}/out"]
        sys.argv = ["irt-ensemble", name, *paths, *options]
        try:
            main()
        except SystemExit as end:
            if end.code:
                raise
    return {"cpu_s": time.process_time()}


def fit_simulated(data: Path, variant: str) -> Found:
    """With default priors. The responses do not depend on the tree's ``simulate``."""
    import numpy as np
    from scipy.special import ndtr

    from diagnostics import check_convergence

    rng = np.random.default_rng(0)
    eta = np.outer(rng.normal(size=200), rng.lognormal(0, 0.3, 400))
    known = ndtr(eta - rng.normal(size=400))
    guess = rng.beta(1, 19, 400) * (variant == "3pno")
    y = (rng.random(known.shape) < guess + (1 - guess) * known).astype(int)
    result, found = _default_fit(y, variant=variant, draws=1000)
    return found | {"worst_ess": check_convergence(result).table["ess_bulk"].min()}


def fit_respondents(data: Path, count: str) -> Found:
    from irt_models import simulate

    responses = simulate("2pl", int(count), 20, seed=0).responses
    result, found = _default_fit(responses, variant="2pl")
    return found | {"sweeps": int(result["sample_stats"]["sweep"].max())}


def bfi(data: Path) -> Any:
    """Its 25 items, with the reverse-worded ones turned round as its key says."""
    import pandas as pd

    table = pd.read_csv(data / "responses" / "bfi.csv", index_col=0).iloc[:, :25]
    worded = ["A1", "C4", "C5", "E1", "E2", "O2", "O5"]
    return table.assign(**{item: 7 - table[item] for item in worded})


def fit_job(data: Path, file: str, settings: str) -> Found:
    """``settings`` is JSON: how the file is read, the variant and the structure."""
    import pandas as pd

    from irt_models import Structure, as_cells, read_cells

    reading, variant, parts = json.loads(settings)
    if "item_data" in reading:
        reading["item_data"] = data / "responses" / reading["item_data"]
    if file == "bfi.csv":
        table = bfi(data)
        scales = pd.DataFrame({"scale": table.columns.str[0]}, table.columns)
        cells = as_cells(table, item_data=scales)
    else:
        cells = read_cells(data / "responses" / file, **reading)
    return _default_fit(cells, variant=variant, structure=Structure(**parts))[1]


def examine_bfi(data: Path) -> Found:
    from diagnostics import item_table, respondent_fit

    result, _ = _default_fit(bfi(data), variant="graded", draws=500)
    return {"cpu_s": _timed(lambda: (item_table(result), respondent_fit(result)))[1]}


def fit_file(data: Path, name: str) -> Found:
    return _default_fit(_read(data, name))[1]


def fit_abilities(data: Path, name: str) -> Found:
    return _default_fit(_read(data, name), converge_on=["ability"])[1]


def fit_trees(data: Path) -> Found:
    from sklearn.datasets import load_breast_cancer
    from sklearn.ensemble import BaggingClassifier
    from sklearn.model_selection import train_test_split

    from ensemble import response_matrix

    X, y = load_breast_cancer(return_X_y=True)
    X, _, y, _ = train_test_split(X, y, test_size=0.3, random_state=0)
    trees = BaggingClassifier(n_estimators=500, random_state=0)
    return _default_fit(response_matrix(trees, X, y, responses="train"))[1]


def save_swebench(data: Path, path: str) -> Found:
    """One fit for both trees to examine, so that they work on the same draws."""
    from irt_models import save

    result, found = _default_fit(_read(data, "swebench_verified.csv"))
    if not Path(path).exists():  # the older tree goes first, and the newer reads its
        save(result, path)
    return found


def examine(data: Path, path: str, function: str) -> Found:
    import diagnostics
    from irt_models import load

    result, job = load(path), getattr(diagnostics, function)
    # The libraries that it needs are imported by then, in either tree.
    diagnostics.check_convergence(result, var_names=["ability"])
    with tempfile.TemporaryDirectory() as folder:
        extra = [Path(folder, "report.html")] * (function == "write_report")
        return {"cpu_s": _timed(lambda: job(result, *extra))[1]}


def sample_long(data: Path, path: str) -> Found:
    """Four chains of 200 + 100 sweeps, which are too few to pass."""
    from irt_models import fit, read_cells

    _default_fit([[0, 1], [1, 1]])
    cells, reading = _timed(lambda: read_cells(path))
    result, seconds = _timed(
        lambda: fit(cells, draws=100, seed=0, n_jobs=1, progress=False)
    )
    return {
        "read_cpu_s": reading,
        "cpu_s": seconds,
        "draws_gb": result["posterior"].nbytes / 1e9,
    }


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    findings = globals()[sys.argv[1]](Path(sys.argv[2]), *sys.argv[3:])
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    findings["peak_gb"] = peak * (1 if sys.platform == "darwin" else 1024) / 1e9
    print("\n" + json.dumps(findings))
