"""What to try when a posterior check fails, and which item column says why."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from diagnostics.predictive.replicates import LEVEL
from irt_models import Cells
from irt_models.interface import Problem, most_factors
from irt_models.io import listing

OVERDISPERSION = "overdispersion"
N_SHUFFLES = 199
# More groups than this are better served as clusters, which share one spread.
FEW_DIMENSIONS = 5


def explaining_columns(
    cells: Cells, items: np.ndarray, excess: np.ndarray, rng: np.random.Generator
) -> pd.DataFrame:
    """Ask of each item column whether pairs that share its value go together more.

    ``excess`` is the symmetric matrix of the ``items``' pairs. This is Mantel's test,
    and each column is set against the strongest of any column in each shuffle.
    """
    known, rows, scores = ~np.isnan(excess), {}, []
    centred = np.where(known, excess - np.nanmean(excess), 0)
    orders = [np.arange(len(items))]
    orders += [rng.permutation(len(items)) for _ in range(N_SHUFFLES)]
    for name, column in cells.item_data.items():
        codes = pd.factorize(column.astype(str))[0][items]
        same = codes[:, np.newaxis] == codes
        within, between = excess[known & same], excess[known & ~same]
        if column.isna().any() or not (within.size and between.size):
            continue
        first, second = np.nonzero(np.triu(same, 1))
        picked = (centred[order[first], order[second]] for order in orders)
        # Scaled by their own size, since in sparse data like items meet more often.
        sums = np.array([x.sum() / (np.linalg.norm(x) or 1) for x in picked])
        scores.append((sums - sums[1:].mean()) / (sums[1:].std() or 1))
        rows[name] = column.nunique(), within.mean(), between.mean(), scores[-1][0]
    table = pd.DataFrame(
        list(rows.values()),
        pd.Index(list(rows), name="column"),
        ["groups", "within", "between", "score"],
    )
    strongest = np.max(scores, axis=0) if scores else np.zeros(1)
    table["p_value"] = [(strongest >= s - 1e-4).mean() for s in table["score"]]
    return table.sort_values("score", ascending=False).drop(columns="score")


def advise(
    problem: Problem,
    failed: Collection[str],
    pairs: pd.DataFrame,
    columns: pd.DataFrame | None,
) -> tuple[str, ...]:
    """Sentences on the statistics that failed, the most pressing first."""
    advice = []
    if OVERDISPERSION in failed:
        advice.append(
            "The trials of a cell agree more than independent ones would, so they are "
            "worth less than the model holds. Give the items a column with a value of "
            "its own for each, and name it in Structure(clusters=...)."
        )
    if columns is not None:
        advice += _on_columns(problem, columns)
        advice += [
            f"Items that differ in discrimination have this effect too; try {name!r}."
            for name in problem.variant.with_slopes
        ]
    if "strongest pair" in failed:
        first, second = (str(pairs[side].iloc[0]) for side in ("item_1", "item_2"))
        advice.append(
            f"Items {first!r} and {second!r} go together most; if they ask the same, "
            "drop one or put them in one cluster."
        )
    if "spread of item scores" in failed and not problem.priors.learned:
        advice.append(
            "The items differ more or less than their priors allow; try "
            "priors='learned'."
        )
    return tuple(advice)


def _on_columns(problem: Problem, columns: pd.DataFrame) -> list[str]:
    structure = problem.structure
    used = [structure.dimensions, structure.bifactor, structure.clusters]
    unused = columns.drop(used, errors="ignore")
    telling = unused[unused["p_value"] < LEVEL]
    if telling.empty:
        tried = (
            f"No column of the items explains it (tried {listing(unused.index)})."
            if len(unused)
            else "The fit holds no column of the items that could explain it."
        )
        return [
            "Some items go together more than the model explains, so its intervals are "
            f"likely too narrow. {tried} {_more_factors(problem)}If you know what "
            "those items share, give it to as_cells or read_cells as item_data, and "
            "try Structure(dimensions=...) for a few skills, or "
            "Structure(clusters=...) for many small groups."
        ]
    name, others = telling.index[0], telling.index[1:]
    sentence = (
        f"Items with the same {name!r} go together more than the model explains, so "
        "its intervals are likely too narrow."
    )
    if tries := _structures(problem, name, telling["groups"].iloc[0]):
        sentence += f" Try structure={' or '.join(tries)}."
    elif structure.has_loadings:
        sentence += f" {_more_factors(problem)}".rstrip()
    if len(others):
        sentence += f" Less clearly, so do those with the same {listing(others)}."
    return [sentence]


def _more_factors(problem: Problem) -> str:
    size = problem.design.dimension.size + 1
    if size > most_factors(problem.cells):
        return ""
    variant = "".join(f" with {x!r}" for x in problem.variant.with_slopes[:1])
    if problem.variant.family.lines:  # which cannot load
        variant = " with '2pl'"
    return (
        f"Let the answers say which: try Structure(factors={size}) and up{variant}, "
        "and choose with compare_variants. "
    )


def _structures(problem: Problem, column: Any, groups: int) -> list[str]:
    """The structures that could be fitted with this column, adding before replacing."""
    parts = ["dimensions"] * bool(groups <= FEW_DIMENSIONS) + ["clusters"]
    free = [part for part in parts if getattr(problem.structure, part) is None]
    for choices in (free, parts):
        found = []
        for part in choices:
            try:
                structure = replace(problem.structure, **{part: column})
                _ = replace(problem, structure=structure).design
            except ValueError:
                continue
            found.append(repr(structure))
        if found:
            return found
    return []
