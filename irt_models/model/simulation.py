"""Simulated responses, with the parameters that made them."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from irt_models.data.cells import DIMS, Cells
from irt_models.exceptions import check_choice, check_count
from irt_models.io import as_pandas, listing
from irt_models.model.hierarchy import priors_for
from irt_models.model.parts.parameters import PARAMETERS, UNIT
from irt_models.model.prior_draws import draw_prior
from irt_models.model.priors import Priors, get_priors
from irt_models.model.problem import Problem
from irt_models.model.results import labelled
from irt_models.model.structure import Structure, get_structure
from irt_models.model.variants import Variant, get_variant


def simulate(
    variant: str,
    n_respondents: int,
    n_items: int,
    *,
    structure: Structure | None = None,
    respondent_data: Any = None,
    item_data: Any = None,
    trials: Any = None,
    levels: Any = None,
    priors: Priors | str | None = None,
    missing: float = 0.0,
    seed: int | np.random.Generator | None = None,
    **truth: Any,
) -> xr.Dataset:
    """Simulate responses from a variant.

    Parameters
    ----------
    variant : str
        As in ``fit``.
    n_respondents, n_items : int
        The shape of the response matrix.
    structure : Structure, optional
        As in ``fit``.
    respondent_data, item_data : DataFrame or dict, optional
        The columns that the structure names, with a row for each respondent or item.
        Their index gives the names.
    trials : int or array of shape (respondent, item), optional
        Count the successes of a binary variant in so many trials.
    levels : int or list of int, optional
        The number of levels of an ordered variant, or each item's: by default as many
        as ``threshold`` has, or else 4. Answers run from 0. For ``"nominal"``, that of
        the options, among which the coordinate ``key`` names the right one: 0, or that
        with the greatest ``option_slope`` if this is given.
    priors : Priors or str, optional
        What the true parameters are drawn from. ``centre_on_data`` is ignored, since
        there are no data yet.
    missing : float
        The chance that a cell is left unanswered.
    seed : int or Generator, optional
    **truth : float, array, Series or DataArray
        Parameters to fix in place of drawing them, such as ``difficulty=[-1, 0, 1]``.
        A negative discrimination makes a reversed item.
        The respondents and items are numbered from 0, and labels that are those
        numbers put each value in its place. Other labels match the parameters with
        each other, in the order of ``difficulty`` or else of the first that has them.

    Returns
    -------
    Dataset
        ``responses`` of shape (respondent, item), ``ability`` of shape (respondent,)
        and the other variables of the posterior. The data's columns, and any
        ``trials``, are coordinates of ``responses``, which ``fit`` takes as it is.

    Examples
    --------
    >>> data = simulate("1pno", 100, 3, difficulty=[-1, 0, 1], seed=0)
    >>> data.responses.shape
    (100, 3)
    """
    check_count("n_respondents", n_respondents)
    check_count("n_items", n_items)
    if not 0 <= missing < 1:
        raise ValueError(f"missing is {missing!r}; pass a share from 0 to below 1.")
    rng, shape = np.random.default_rng(seed), (n_respondents, n_items)
    data = list(map(_known, DIMS, (respondent_data, item_data), shape))
    model = get_variant(variant), get_priors(priors), get_structure(structure)
    family = model[0].family
    own = [x for x in family.reported_dims if x in truth and x not in family.summaries]
    threshold = truth[own[0]] if own else None
    problem = _problem(*model, data, _trials(trials, shape), levels, threshold)
    settable = [name for name in problem.dims if name not in family.summaries]
    for name in truth:
        check_choice(f"{variant} parameter", name, settable)
    fixed = {
        name: _checked_truth(problem, name, given)
        for name, given in _aligned(truth, problem).items()
    }
    if threshold is not None:
        fixed |= problem.variant.family.unreported(fixed | problem.constants)
    values = draw_prior(problem, rng, fixed)

    at = problem.at_cells(values, *np.ogrid[:n_respondents, :n_items])
    coords: dict[str, Any] = {}
    if trials is not None:
        at["trials"] = _trials(trials, shape)
        coords["trials"] = DIMS, at["trials"]
    if family.reads_options:
        coords["key"] = "item", problem.constants["key"]
    responses = problem.variant.family.draw_outcome(at, rng)
    if missing:
        responses[rng.random(responses.shape) < missing] = np.nan
    for dim, frame in zip(DIMS, data, strict=True):
        coords |= {name: (dim, column.to_numpy()) for name, column in frame.items()}
    drawn = labelled(problem, {name: values[name] for name in problem.dims})
    found = xr.Dataset({"responses": (DIMS, responses), **drawn}, drawn.coords)
    return found.assign_coords(coords).assign_attrs(variant=problem.variant.name)


def _known(dim: str, data: Any, size: int) -> pd.DataFrame:
    if data is None:
        return pd.DataFrame(index=pd.RangeIndex(size))
    frame = pd.DataFrame(as_pandas(data))
    if len(frame) != size or not frame.index.is_unique:
        raise ValueError(
            f"{dim}_data has {len(frame)} rows with {frame.index.nunique()} names; "
            f"give each of the {size} {dim}s one row, with a name of its own."
        )
    return frame


def _trials(trials: Any, shape: tuple[int, int]) -> np.ndarray | None:
    if trials is None:
        return None
    counts = np.asarray(trials)
    if (
        counts.dtype.kind not in "iu"
        or counts.shape not in ((), shape)
        or counts.min() < 1
    ):
        raise ValueError(
            f"trials is {trials!r}; pass a whole number of at least 1, or an array of "
            f"them with the shape {shape}."
        )
    return np.broadcast_to(counts, shape).copy()


def _problem(
    variant: Variant,
    priors: Priors,
    structure: Structure,
    data: list[pd.DataFrame],
    trials: np.ndarray | None,
    levels: Any,
    threshold: Any,
) -> Problem:
    """A problem in which every cell is answered; the answers mean nothing."""
    n, m = map(len, data)
    # Only a structure's checks and its clusters need the cells.
    grid = np.zeros((n, m) if structure else (0, m))
    cells = replace(
        Cells.from_grid(grid, data[0].index, data[1].index),
        respondent_data=data[0],
        item_data=data[1],
        trials=None if trials is None else trials[: len(grid)].ravel(),
    )
    family = variant.family.for_cells(cells, variant.name)
    constants = family.planned_constants(variant.name, m, levels, threshold)
    priors = priors_for(variant, replace(priors, centre_on_data=False), structure)
    variant = replace(variant, family=family.with_constants(constants))
    return Problem(cells, variant, priors, structure=structure, constants=constants)


def _aligned(truth: dict[str, Any], problem: Problem) -> dict[str, Any]:
    """The true values, with the labelled ones in one order along each dimension."""
    aligned = dict(truth)
    first: dict[tuple[str, ...], tuple[str, pd.Index]] = {}
    for name, dims in problem.dims.items():
        given = truth.get(name)
        if isinstance(given, xr.DataArray) and given.ndim == 1:
            given = given.to_series()
        if not isinstance(given, pd.Series):
            continue
        labels, numbers = given.index, pd.RangeIndex(len(given))
        if labels.equals(numbers):  # as good as no labels
            continue
        names = problem.coords[dims[0]] if dims else numbers
        named = set(labels) == set(names)
        other, order = first.setdefault(dims, (name, names if named else labels))
        if labels.equals(order):
            continue
        if not (labels.is_unique and order.is_unique and set(labels) == set(order)):
            raise ValueError(
                f"{name} is labelled {listing(labels)}, and {other} "
                f"{listing(order)}; give each {dims[0]} one label, the same in "
                "both, or pass arrays."
            )
        aligned[name] = given.reindex(order)
    return aligned


def _checked_truth(problem: Problem, name: str, given: Any) -> np.ndarray:
    values, shape = np.asarray(given, dtype=float), problem.shapes[name]
    if name == "ability_correlation" and not values.ndim:
        values = np.where(np.eye(shape[0]), 1, values)
    if shape[1:] == (1,) and values.shape == shape[:1]:
        values = values[:, np.newaxis]
    if values.shape not in ((), shape, shape[1:]):
        raise ValueError(
            f"{name} has shape {values.shape}; pass one number or "
            f"{' x '.join(map(str, shape))}, one for each "
            f"{' and '.join(problem.dims[name])}."
        )
    values = np.broadcast_to(values, shape).copy()
    valid, allowed = np.isfinite(values), "finite numbers"
    if name == "threshold":
        valid = valid == (
            problem.coords["cut"].to_numpy() <= problem.constants["n_cuts"][:, None]
        )
        allowed += ", and NaN just where an item has no more levels"
    elif "option" in problem.dims[name]:
        valid |= np.isnan(values)
    elif name == "ability_correlation" and valid.all():
        valid &= (values == values.T) & (np.diag(values) == 1)
        valid &= np.linalg.eigvalsh(values).min() > 0
        allowed = "a correlation matrix, or one correlation for all pairs"
    elif name in PARAMETERS and PARAMETERS[name].scale == UNIT:
        valid, allowed = (values >= 0) & (values < 1), "numbers from 0 to below 1"
    if not valid.all():
        raise ValueError(f"{name} holds {values[~valid].flat[0]}; pass {allowed}.")
    return values
