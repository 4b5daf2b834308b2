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
    fit([[0, 1], [1, 1]], draws=10, **options)  # imports, and the compiled cache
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


def demo(data: Path) -> Found:
    project = tomllib.loads(
        Path(os.environ["PYTHONPATH"], "pyproject.toml").read_text()
    )
    main = resolve_name(project["project"]["scripts"]["irt-ensemble"])
    with tempfile.TemporaryDirectory() as folder:
        sys.argv = ["irt-ensemble", "demo", "--quiet", "--out", f"{folder}/demo"]
        try:
            main()
        except SystemExit as end:
            if end.code:
                raise
    return {"cpu_s": time.process_time()}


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
    save(result, path, force=True)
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
