"""Time pruning against its floor, and measure the memory of a large search.

    python -m benchmarks.speed.pruning

The floor is one float64 matrix-vector product over the pool for each step.
"""

import sys
import time
from collections.abc import Callable
from functools import partial

import click
import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from benchmarks.summaries import markdown
from ensemble import pruning_order

N_CLASSES = 7
MEASURES = ("mm", "com", "con", "uwa", "acc")


def random_pool(n_samples: int, n_members: int) -> tuple[np.ndarray, np.ndarray]:
    """Return int64 predictions (sample, member) and labels; samples vary in ease."""
    rng = np.random.default_rng(0)
    y = rng.integers(N_CLASSES, size=n_samples)
    predictions = rng.integers(N_CLASSES, size=(n_samples, n_members))
    for row, label, ease in zip(predictions, y, rng.random(n_samples), strict=True):
        row[rng.random(n_members) < ease] = label
    return predictions, y


def median_seconds(jobs: dict[str, Callable[[], object]], repeats: int) -> pd.Series:
    """Time the jobs in turn, so that a change of load falls on all alike."""
    seconds: dict[str, list[float]] = {name: [] for name in jobs}
    for _ in range(repeats):
        for name, job in jobs.items():
            start = time.process_time()
            job()
            seconds[name].append(time.process_time() - start)
    return pd.DataFrame(seconds).median()


def speed_table(
    n_samples: int, n_members: int, size: int, repeats: int
) -> pd.DataFrame:
    predictions, y = random_pool(n_samples, n_members)
    right = (predictions == y[:, None]).astype(float)
    by_member, weights = np.ascontiguousarray(right.T), np.ones(n_samples)
    search = partial(pruning_order, predictions, y, size=size)
    text = np.array([f"class {code}" for code in range(N_CLASSES)], dtype=object)
    seconds = median_seconds(
        {
            "rows": lambda: [weights @ right for _ in range(size)],
            "columns": lambda: [by_member @ weights for _ in range(size)],
            **{f"{name} forward": partial(search, measure=name) for name in MEASURES},
            "mm forward, text labels": partial(
                pruning_order, text[predictions], text[y], size=size
            ),
            "mm backward": partial(search, direction="backward"),
        },
        repeats,
    )
    # The floor gets the faster of the two memory layouts.
    floor = min(seconds.pop("rows"), seconds.pop("columns"))
    seconds = pd.concat([pd.Series({f"floor ({size} products)": floor}), seconds])
    table = pd.DataFrame({"CPU ms": 1000 * seconds, "times the floor": seconds / floor})
    return table.rename_axis("search")


def memory_table(n_samples: int, n_members: int) -> pd.DataFrame:
    import resource  # Not on Windows, where the speed table still runs.

    predictions, y = random_pool(n_samples, n_members)
    unit = 1 if sys.platform == "darwin" else 1024
    rows = {}
    for direction in ("forward", "backward"):
        start = time.process_time()
        pruning_order(predictions, y, direction=direction)
        peak = unit * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        rows[direction] = {
            "CPU s": time.process_time() - start,
            "input MB": predictions.nbytes / 1e6,
            "peak of the process so far, MB": peak / 1e6,
        }
    return pd.DataFrame(rows).T.rename_axis("full order")


@click.command(help=__doc__)
@click.option("--quick", is_flag=True, help="Run in miniature, as a check.")
@click.option("--memory/--no-memory", default=True, help="Also run the large search.")
def main(quick: bool, memory: bool) -> None:
    with threadpool_limits(1):
        problem = (2000, 40, 10, 3) if quick else (5000, 200, 30, 21)
        click.echo("{2} of {1} members on {0} samples\n".format(*problem))
        click.echo(markdown(speed_table(*problem), 1))
        if memory:
            shape = (500, 20) if quick else (50_000, 1000)
            click.echo("\n{1} members on {0} samples\n".format(*shape))
            click.echo(markdown(memory_table(*shape), 0))


if __name__ == "__main__":
    main()
