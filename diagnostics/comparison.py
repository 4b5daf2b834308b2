"""Which fit predicts unseen responses best."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from diagnostics.draws import Seed
from diagnostics.holdout import cross_validate
from diagnostics.loo import pointwise_loo
from irt_models import Cells
from irt_models.exceptions import check_choice, check_count, warn
from irt_models.interface import Fitted, Problem, option_text

# "auto" gives up on LOO when more than this share of a fit's cells is unreliable.
MAX_UNRELIABLE_SHARE = 0.01


def compare_variants(
    results: Mapping[Hashable, xr.DataTree] | Sequence[xr.DataTree],
    *,
    method: str = "auto",
    folds: int = 5,
    fit_options: Mapping[str, Any] | None = None,
    seed: Seed = 0,
) -> pd.DataFrame:
    """Rank fits of the same data by how well they predict unseen responses.

    Parameters
    ----------
    results : dict of DataTree, or list of DataTree
        Two or more fits; their variants, structures, priors and samplers may differ.
        A list is named by variant and structure, like ``"2pl, dimensions=mode"``.
    method : {"auto", "loo", "holdout"}
        "loo" uses :func:`pointwise_loo`, and warns of unreliable cells. "holdout"
        deals the cells into folds and refits each model without each fold. "auto"
        is "loo", but turns to "holdout", with a warning, when a fit lacks item
        draws, when over 1% of its cells are unreliable, or when its unreliable cells
        could decide which fit is the best.
    folds : int
        The number of folds, and so of refits per model.
    fit_options : dict, optional
        Passed to ``irt_models.fit`` for the refits, such as ``{"n_jobs": 4}``.
    seed : int, Generator or None
        Seeds the folds and the refits.

    Returns
    -------
    DataFrame indexed by name, best first
        ``elpd`` and its ``se``; ``elpd_diff``, the shortfall from the best, and its
        ``diff_se``; for LOO, the effective number of parameters ``p_loo`` and the
        count of ``unreliable`` cells; ``method``; and the ``convergence`` of the
        fit, or the worst of its refits. A shortfall under two ``diff_se`` is no
        evidence.

    Examples
    --------
    >>> from irt_models import fit, simulate
    >>> responses = simulate("1pno", 30, 10, difficulty=0, seed=0).responses
    >>> fits = [fit(responses, v, seed=0, progress=False) for v in ("1pno", "1pl")]
    >>> sorted(compare_variants(fits).index)
    ['1pl', '1pno']
    """
    check_choice("method", method, ("auto", "loo", "holdout"))
    check_count("folds", folds, 2)
    fits = {name: Fitted(result) for name, result in _named(results).items()}
    orders = _common_order(fits)
    loo = None if method == "holdout" else _try_loo(fits, orders, method == "loo")
    if loo is None:
        pointwise, statuses = cross_validate(
            fits, orders, folds, fit_options or {}, seed
        )
        p_loo = unreliable = [np.nan] * len(fits)
    else:
        pointwise = np.array([loo[n]["elpd"].to_numpy()[orders[n]] for n in fits])
        statuses = [fit.result.attrs["convergence"] for fit in fits.values()]
        p_loo = [cells["p_loo"].sum() for cells in loo.values()]
        unreliable = [cells["unreliable"].sum() for cells in loo.values()]
    shortfall = pointwise[pointwise.sum(axis=1).argmax()] - pointwise
    root_n = np.sqrt(pointwise.shape[1])
    columns = {
        "elpd": pointwise.sum(axis=1),
        "se": root_n * pointwise.std(axis=1),
        "elpd_diff": shortfall.sum(axis=1),
        "diff_se": root_n * shortfall.std(axis=1),
        "p_loo": p_loo,
        "unreliable": unreliable,
        "method": "holdout" if loo is None else "loo",
        "convergence": statuses,
    }
    names = pd.Index(list(fits), name="model", tupleize_cols=False)
    return pd.DataFrame(columns, names).sort_values(
        "elpd", ascending=False, kind="stable"
    )


def _named(results: Any) -> dict[Hashable, xr.DataTree]:
    if isinstance(results, xr.DataTree) or len(results) < 2:
        raise ValueError("A comparison needs two or more fits; pass a list or a dict.")
    if isinstance(results, Mapping):
        return dict(results)
    names = list(map(_name, results))
    if repeated := [name for name in names if names.count(name) > 1]:
        raise ValueError(
            f"Several fits are of variant {repeated[0]!r}; name them in a dict."
        )
    return dict(zip(names, results, strict=True))


def _name(result: xr.DataTree) -> str:
    problem = Fitted(result).problem
    parts = [
        f"{part}={'+'.join(columns) if isinstance(columns, tuple) else columns}"
        for part, columns in asdict(problem.structure).items()
        if columns
    ]
    learned = ["learned priors"] * problem.priors.learned
    return ", ".join([problem.variant.name, *parts, *learned])


def _common_order(fits: Mapping[Hashable, Fitted]) -> dict[Hashable, np.ndarray]:
    """Where each cell of the first fit stands in each fit; other data are refused."""
    first_name, first_fit = next(iter(fits.items()))
    first, orders = first_fit.problem.cells, {}

    def keys(cells: Cells) -> pd.MultiIndex:
        return pd.MultiIndex.from_arrays(
            [cells.respondents[cells.respondent_index], cells.items[cells.item_index]]
        )

    def trials(cells: Cells) -> np.ndarray:
        return np.ones(len(cells.response)) if cells.trials is None else cells.trials

    for name, fit in fits.items():
        cells = fit.problem.cells
        orders[name] = order = keys(cells).get_indexer(keys(first))
        if len(cells.response) != len(order) or (order < 0).any():
            difference = "they answer different cells"
        elif changed := _n_differing(first_fit.problem, fit.problem, order):
            difference = f"{changed:,} responses differ"
            if _reads_options(first_fit.problem) != _reads_options(fit.problem):
                difference += ": 'nominal' predicts the options, not their scores"
        elif changed := (trials(cells)[order] != trials(first)).sum():
            difference = f"the trials of {changed:,} cells differ"
        else:
            continue
        raise ValueError(
            f"{first_name!r} and {name!r} were fitted to different data "
            f"({difference}), "
            "so their scores are not comparable; fit both to the same responses."
        )
    return orders


def _reads_options(problem: Problem) -> bool:
    return problem.variant.family.reads_options


def _n_differing(first: Problem, other: Problem, order: np.ndarray) -> int:
    """How many cells differ in what the two models predict."""

    def as_text(problem: Problem) -> np.ndarray:
        cells = problem.cells
        if _reads_options(problem):
            return np.asarray(cells.choices, str)
        values, codes = np.unique(cells.response, return_inverse=True)
        if cells.levels is not None:
            values = np.array(cells.levels, object)[values.astype(int)]
        return np.array([*map(option_text, values)])[codes]

    if _reads_options(first) or _reads_options(other):
        return int((as_text(other)[order] != as_text(first)).sum())
    return int((other.cells.response[order] != first.cells.response).sum())


def _try_loo(
    fits: Mapping[Hashable, Fitted], orders: Mapping[Hashable, np.ndarray], insist: bool
) -> dict[Hashable, pd.DataFrame] | None:
    """Each fit's pointwise LOO, or None where held-out cells should be used."""
    refitting = "comparing on held-out cells instead, which refits every model."
    lacking = [name for name, fit in fits.items() if not fit.has_item_draws]
    if lacking and not insist:
        warn(f"{lacking[0]!r} has no item draws; {refitting}")
        return None
    loo = {name: pointwise_loo(fit.result) for name, fit in fits.items()}
    elpd = {name: loo[name]["elpd"].to_numpy()[orders[name]] for name in loo}
    best = max(elpd, key=lambda name: elpd[name].sum())
    for name, cells in loo.items():
        if not (unreliable := cells["unreliable"]).any():
            continue
        problem = (
            f"LOO is unreliable for {unreliable.sum():,} of the {len(cells):,} cells "
            f"of {name!r} (Pareto k up to {cells['pareto_k'].max():.2f})"
        )
        # What is in doubt is the cost of leaving those cells out. It cannot decide if
        # it is less than the gap to each rival, or than that gap's standard error.
        rivals = [other for other in loo if other != best] if name == best else [name]
        gaps = [elpd[best] - elpd[other] for other in rivals]
        margin = min(max(gap.sum(), np.sqrt(len(gap)) * gap.std()) for gap in gaps)
        decides = cells["p_loo"][unreliable].sum() > margin
        if insist:
            warn(f"{problem}; confirm a close result with method='holdout'.")
        elif decides or unreliable.mean() > MAX_UNRELIABLE_SHARE:
            warn(f"{problem}; {refitting}")
            return None
    return loo
