"""How well a few items predict the full score of respondents left out of the fit.

Run ``python -m benchmarks.measurement.points --data FOLDER``. Without ``--data`` the
responses are simulated.
"""

import click
import pandas as pd

from benchmarks.measurement.points_trials import (
    ABLEST,
    DEVELOPMENT,
    FILES,
    N_FOLDS,
    held_out,
    timing,
    unequal_tests,
)
from benchmarks.papers.study import Findings, publish
from benchmarks.runner import Runner, runner_options

NAME = "points"
_TOO_FEW_FOR_A_THIRD = "SWE-bench Pro"  # 14 respondents
Sections = dict[str, pd.DataFrame | str]


def _summary(rows: pd.DataFrame) -> pd.Series:
    """Ours in one line: errors and widths in points, the rest in per cent."""
    covered, flagged = rows["covered"].astype(bool), rows["flag"] != ""
    return pd.Series(
        {
            "newcomers": str(len(rows)),
            "error": f"{rows['error'].mean():.2f} ± {rows['error'].sem():.2f}",
            "bias": f"{rows['bias'].mean():+.2f}",
            "cover": f"{covered.mean():.0%}",
            "width": f"{rows['width'].mean():.1f}",
            "beyond": f"{rows['flag'].str.contains('beyond').mean():.0%}",
            "misfit": f"{rows['flag'].str.contains('misfit').mean():.0%}",
            "misses flagged": f"{(flagged & ~covered).sum()} of {(~covered).sum()}",
        }
    )


def _by(rows: pd.DataFrame, *keys: str) -> pd.DataFrame:
    groups = rows.groupby(list(keys), sort=False)
    table = {", ".join(map(str, key)): _summary(own) for key, own in groups}
    return pd.DataFrame(table).T.rename_axis(", ".join(keys))


def _errors(rows: pd.DataFrame) -> pd.DataFrame:
    label = (rows["data"] + ", " + rows["n"].astype(str)).rename("data, n")
    errors = rows.pivot_table("error", label, "method", sort=False)
    errors["adaptive / mean"] = errors["adaptive"] / errors["mean"]
    return errors.map("{:.2f}".format)


def held_out_sections(table: pd.DataFrame) -> Sections:
    """The tables of the folds, and of the split by ability."""
    sections: Sections = {}
    is_ablest = table["split"] == ABLEST
    for title, rows in (
        ("Folds", table[~is_ablest]),
        ("Ablest third", table[is_ablest]),
    ):
        if rows.empty:
            continue
        ours = rows.dropna(subset="width")
        fits = ours.groupby(["data", "split"])["converged"].all()
        heading = f"{title}: mean absolute error in points"
        sections[f"{heading} ({fits.sum()} of {len(fits)} fits converged)"] = _errors(
            rows
        )
        for method, own in ours.groupby("method", sort=False):
            pooled = [own, own.assign(data="all the sets")]
            sections[f"{title}: {method}"] = _by(pd.concat(pooled), "data", "n")
    return sections


def _unequal_section(runner: Runner, source: dict) -> Sections:
    many = 10 if source["data"] == DEVELOPMENT[0] else 2
    designs = [source | {"repetition": k} for k in range(1 if runner.quick else many)]
    if (table := runner.run(NAME, unequal_tests, designs)).empty:
        return {}
    by_method = table.groupby("method", sort=False)
    means = by_method[["Spearman", "error", "covered"]].mean()
    ends = by_method["Spearman"].agg(["min", "max"]).add_prefix("Spearman ")
    heading = f"Unequal tests on {source['data']}, {len(designs)} designs"
    return {heading: means.join(ends).map("{:.3f}".format).replace("nan", "")}


def _time_section(runner: Runner, source: dict) -> Sections:
    sizes = [source | {"copies": k} for k in ((1,) if runner.quick else (1, 4))]
    if (table := runner.run(NAME, timing, sizes)).empty:
        return {}
    times = table.pivot_table("ms", "items", "call", sort=False)
    return {"CPU milliseconds of one call of next_items": times.map("{:.0f}".format)}


@click.command()
@runner_options
def main(runner: Runner) -> None:
    """Predict full scores from 20 and 50 items, beside a mean and a ridge."""
    folder, names = None, ["simulated"]
    if runner.data is not None:
        folder = str(runner.data)
        there = [name for name, file in FILES.items() if (runner.data / file).is_file()]
        names = [name for name in there if name in (runner.only or there)]
        if not names:
            raise click.UsageError(f"Found no set in {folder}; --only takes {there}.")
    most, splits = (20, [0]) if runner.quick else (50, [*range(N_FOLDS)])
    trials = [
        {"data": name, "folder": folder, "split": split, "most": most}
        for name in names
        for split in [*splits, *[ABLEST] * (name != _TOO_FEW_FOR_A_THIRD)]
    ]
    table = runner.run(NAME, held_out, trials)
    if table.empty:
        return
    sections: Sections = {
        "Sets": f"The method was chosen on {', '.join(DEVELOPMENT)}.",
        **held_out_sections(table),
    }
    for name in (name for name in names if name in (*DEVELOPMENT, "simulated")):
        sections |= _unequal_section(runner, {"data": name, "folder": folder})
    if names[0] in (DEVELOPMENT[0], "simulated"):
        sections |= _time_section(runner, {"data": names[0], "folder": folder})
    publish(runner, NAME, Findings(sections))


if __name__ == "__main__":
    main()
