"""How often the 90% intervals of ``score_gap`` hold the true gap.

Run ``python -m benchmarks.measurement.gaps``. With ``--data``, tests are also drawn
from real responses, whose gap on all the items is then the truth.
"""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import combinations
from pathlib import Path
from typing import Any

import click
import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import expit

import irt_models
from benchmarks.runner import Row, Runner, runner_options
from benchmarks.summaries import markdown
from diagnostics.tables.points import find_points
from irt_models.interface import Fitted

N_FURTHER_ITEMS = 30_000
SHARE_COPIED = 0.9
REPOSITORIES = (92, 30, 18, 14, 13, 9, 9, 7, 4, 2, 1, 1)  # SWE-bench Verified's shares
REAL = ("swebench_verified.csv", "arc_easy.csv", "mnli.csv.gz")


@dataclass(frozen=True)
class Setting:
    """``clusters`` are sizes that add up to the items; ``gaps`` is as in `missing`."""

    models: int = 24
    items: int = 200
    clusters: tuple[int, ...] = ()
    trials: int = 1
    gaps: str = ""
    item_draws: bool = True


SETTINGS = {
    "complete": Setting(),
    "5 trials": Setting(trials=5),
    "20 equal clusters": Setting(clusters=(10,) * 20),
    "12 unequal clusters": Setting(clusters=REPOSITORIES),
    "30% of cells missing": Setting(gaps="cells"),
    "half stop at 25%": Setting(gaps="stop"),
    "abler get harder items": Setting(gaps="tailored"),
    "4 models, half stop": Setting(models=4, gaps="stop"),
    "5 trials, cells missing": Setting(trials=5, gaps="cells"),
    "clusters, cells missing": Setting(clusters=(10,) * 20, gaps="cells"),
    "30% of clusters missing": Setting(clusters=(10,) * 20, gaps="clusters"),
    "half lack a task": Setting(gaps="task"),
    "no item draws, half stop": Setting(gaps="stop", item_draws=False),
}


def answers(
    ability: np.ndarray, cluster: np.ndarray, setting: Setting, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Successes on new 2PL items, and the items' difficulty.

    ``ability`` is (model, task), and the items go round the tasks. Each odd model is a
    near-copy of the one before. It has the same luck in nine clusters of ten, and the
    same draw of chance on nine items of ten.
    """

    def copied(values: np.ndarray) -> np.ndarray:
        same = rng.random(values[1::2].shape) < SHARE_COPIED
        values[1::2] = np.where(same, values[::2], values[1::2])
        return values

    n, m = len(ability), len(cluster)
    luck = copied(rng.normal(0, 0.7 * bool(setting.clusters), (n, cluster.max() + 1)))
    slope, difficulty = rng.lognormal(0.2, 0.4, m), rng.normal(0, 1.2, m)
    met = ability[:, np.arange(m) % ability.shape[1]]
    chance = expit(slope * (met + luck[:, cluster]) - difficulty)
    right = sum(copied(rng.random((n, m))) < chance for _ in range(setting.trials))
    return np.asarray(right, float), difficulty


def missing(
    kind: str,
    ability: np.ndarray,
    difficulty: np.ndarray,
    cluster: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """Which cells go unanswered."""
    n, m = len(ability), len(cluster)
    stops = rng.permutation(n)[:, None] < n // 2
    is_far = (ability[:, None] > np.median(ability)) != (difficulty > 0)
    return {
        "": np.zeros((n, m), bool),
        "cells": rng.random((n, m)) < 0.3,
        "clusters": (rng.random((n, cluster.max() + 1)) < 0.3)[:, cluster],
        "stop": stops & (np.arange(m) >= m // 4),
        "task": stops & (np.arange(m) % 2 == 1),
        "tailored": is_far & (rng.random((n, m)) < 0.7),
    }[kind]


def judged(
    shares: np.ndarray, cells: Any, truth: np.ndarray, seed: int, **options: Any
) -> Iterator[dict[str, Any]]:
    """For each pair, whether our interval holds the truth, and the paired t's on the
    items that both answered; and their widths in points.
    """
    length = 150 if np.isnan(shares).any() else 4  # complete answers need no model
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", irt_models.ConvergenceWarning)
        warnings.simplefilter("ignore", irt_models.DataWarning)
        sampling: Any = {"draws": length, "tune": length, "chains": 2, "n_jobs": 1}
        result = irt_models.fit(cells, seed=seed, progress=False, **sampling, **options)
    rows = np.arange(len(truth))
    points = find_points(Fitted(result), rows, None)  # score_gap, for all pairs at once
    gap, sd, _ = points.gaps(rows)
    ours = sd * points.reach(0.9)
    reach = stats.t.ppf(0.95, np.arange(shares.shape[1]))
    for a, b in combinations(rows, 2):
        common = shares[a] - shares[b]
        common, true = common[~np.isnan(common)], truth[a] - truth[b]
        plain = reach[len(common) - 1] * common.std(ddof=1) / len(common) ** 0.5
        yield {
            "copies": a // 2 == b // 2,
            "cover": abs(gap[a, b] - true) <= ours[a, b],
            "width": 200 * ours[a, b],
            "t cover": abs(common.mean() - true) <= plain,
            "t width": 200 * plain,
        }


def simulated(setting: str, seed: int) -> list[Row]:
    """One simulated test: the means over near-copies, and over the other pairs."""
    own, rng = SETTINGS[setting], np.random.default_rng(seed)
    n, m = own.models, own.items
    tasks = 2 if own.gaps == "task" else 1
    ability = rng.normal(0, 0.9, (n // 2, 1)) + rng.normal(0, 0.45, (n // 2, tasks))
    ability = ability.repeat(2, axis=0) + rng.normal(0, 0.1, (n, 1))
    further = answers(ability, np.arange(N_FURTHER_ITEMS // own.trials), own, rng)[0]
    cluster = np.arange(len(own.clusters) or m).repeat(own.clusters or 1)
    right, difficulty = answers(ability, cluster, own, rng)
    right[missing(own.gaps, ability[:, 0], difficulty, cluster, rng)] = np.nan
    cells = irt_models.as_cells(
        right,
        trials=own.trials if own.trials > 1 else None,
        item_data=pd.DataFrame({"cluster": cluster, "skill": np.arange(m) % tasks}),
    )
    pairs = judged(
        right / own.trials,
        cells,
        further.mean(axis=1) / own.trials,
        seed,
        structure=irt_models.Structure(
            clusters="cluster" if own.clusters else None,
            dimensions="skill" if tasks > 1 else None,
        ),
        item_draws=own.item_draws,
    )
    table = pd.DataFrame(pairs)
    kind = table.pop("copies").map({True: "near-copies", False: "others"})
    return table.groupby(kind.rename("pairs")).mean().reset_index().to_dict("records")


@cache
def _read(path: str) -> np.ndarray:
    return pd.read_csv(path, index_col=0).to_numpy(float)


def resampled(path: str, gaps: str, seed: int) -> list[Row]:
    """One test of 24 real models on 200 real items, drawn with replacement."""
    rng = np.random.default_rng(seed)
    pool = rng.permutation(_read(path))[:24]
    right = rng.choice(pool, 200, axis=1)
    blank = missing(gaps, pool.mean(axis=1), np.zeros(200), np.arange(200), rng)
    right[blank] = np.nan
    table = pd.DataFrame(judged(right, right, pool.mean(axis=1), seed))
    return [{"pairs": "all", **table.drop(columns="copies").mean()}]


def summary(trials: pd.DataFrame) -> pd.DataFrame:
    """Cover in per cent, with its standard error over the tests, and mean widths."""
    trials = trials.assign(**{k: 100 * trials[k] for k in ("cover", "t cover")})
    groups = trials.groupby(["setting", "pairs"], sort=False)
    table = groups[["cover", "width", "t cover", "t width"]].mean()
    table.insert(1, "±", groups["cover"].sem())
    return table.assign(tests=groups.size())


@click.command()
@click.option("--tests", default=40, show_default=True, help="Tests of each setting.")
@runner_options
def main(runner: Runner, tests: int) -> None:
    """Measure the cover and the width of the intervals."""
    tests = 2 if runner.quick else tests
    trials = [
        {"setting": name, "seed": 1000 * k + seed}
        for k, (name, own) in enumerate(SETTINGS.items(), 1)
        if name in (runner.only or SETTINGS)
        for seed in range(tests * (3 if own.models < 24 else 1))  # they have few pairs
    ]
    found = [runner.run("gaps", simulated, trials)]
    if runner.data:
        trials = [
            {"path": str(runner.data / name), "gaps": gaps, "seed": seed}
            for name in REAL
            for gaps in ("cells", "stop")
            for seed in range(tests // 2)
        ]
        real = runner.run("gaps", resampled, trials)
        names = [Path(path).name.partition(".")[0] for path in real["path"]]
        words = real["gaps"].map({"cells": "cells missing", "stop": "half stop"})
        found.append(real.assign(setting=pd.Series(names) + ", " + words))
    text = markdown(summary(pd.concat(found)), 1)
    (runner.folder("gaps") / "gaps.md").write_text(text + "\n", encoding="utf-8")
    click.echo(text)


if __name__ == "__main__":
    main()
