"""How well 50 chosen items reproduce the full ranking of held-out respondents.

Run ``python -m benchmarks.measurement.short --data FOLDER``. Without ``--data`` the
responses are simulated.
"""

from pathlib import Path

import click
import numpy as np
import pandas as pd
from scipy.stats import kendalltau, spearmanr
from sklearn.model_selection import GroupKFold

import irt_models
from benchmarks.papers.study import Findings, publish
from benchmarks.runner import Row, Runner, runner_options
from diagnostics import item_table, select_items

FILES = ("swebench_verified.csv", "arc_easy.csv")
N_FOLDS = 3


def trial(source: str, repetition: int, fold: int, k: int, n_random: int) -> list[Row]:
    """Choose on two thirds of the respondents; rank the other third from k answers."""
    if source == "simulated":
        responses = irt_models.simulate("2pno", 60, 6 * k, seed=0).responses.to_pandas()
    else:
        responses = irt_models.read_responses(source).to_pandas()
    # Checkpoints of one model are near copies, so they are held out together.
    models = responses.index.astype(str).str.replace(
        r"_(1|10|25|50|best)$", "", regex=True
    )
    folds = GroupKFold(N_FOLDS, shuffle=True, random_state=repetition)
    seen, held = (
        responses.iloc[rows]
        for rows in list(folds.split(responses, groups=models))[fold]
    )
    result = irt_models.fit(
        seen, converge_on=["ability"], seed=repetition, n_jobs=1, progress=False
    )
    rng = np.random.default_rng([repetition, fold])
    information = item_table(result, check_fit=False)["information"]
    tests = [
        ("select_items", select_items(result, k)),
        ("largest information", information.nlargest(k).index),
        *(
            ("random", rng.choice(responses.columns, k, replace=False))
            for _ in range(n_random)
        ),
    ]
    full, rows = held.mean(axis=1), []
    for name, items in tests:
        ability = irt_models.score_respondents(
            result, held[items], max_draws=400, seed=rng
        )
        scores = {
            "ability": ability.mean(("chain", "draw")),
            "raw score": held[items].mean(axis=1),
        }
        rows += [
            {
                "data": Path(source).stem,
                "items": name,
                "ranked by": scoring,
                "Spearman": spearmanr(full, score).statistic,
                "Kendall": kendalltau(full, score).statistic,
                "converged": result.attrs["convergence"] == "passed",
            }
            for scoring, score in scores.items()
        ]
    return rows


@click.command()
@runner_options
def main(runner: Runner) -> None:
    """Compare chosen and random short tests on held-out respondents."""
    sources = ["simulated"]
    if runner.data is not None:
        folder = next(runner.data.glob("responses"), runner.data)
        sources = [str(folder / name) for name in FILES if (folder / name).is_file()]
        if not sources:
            raise click.UsageError(f"{folder} holds neither {' nor '.join(FILES)}.")
    splits, k, n_random = (1, 5, 1) if runner.quick else (2 * N_FOLDS, 50, 10)
    trials = [
        {
            "source": source,
            "repetition": split // N_FOLDS,
            "fold": split % N_FOLDS,
            "k": k,
            "n_random": n_random,
        }
        for split in range(splits)
        for source in sources
    ]
    table = runner.run("items_short", trial, trials)
    if table.empty:
        return
    sections: dict[str, pd.DataFrame | str] = {}
    for data, rows in table.groupby("data", sort=False):
        test = (rows["items"] + ", ranked by " + rows["ranked by"]).rename("items")
        by_split = rows.groupby([test, "repetition", "fold"], sort=False)[
            ["Spearman", "Kendall"]
        ].mean()
        spread = by_split["Spearman"].groupby("items", sort=False).agg(["min", "max"])
        converged = rows.groupby(["repetition", "fold"])["converged"].all()
        heading = (
            f"{data}: {k} items, {len(converged)} splits "
            f"({converged.sum()} with converged abilities)"
        )
        means = by_split.groupby("items", sort=False).mean()
        sections[heading] = means.join(spread.add_prefix("Spearman ")).map(
            "{:.3f}".format
        )
    publish(runner, "items_short", Findings(sections))


if __name__ == "__main__":
    main()
