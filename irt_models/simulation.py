"""Simulated responses, with the parameters that made them."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from irt_models.exceptions import check_choice, check_count, name_some
from irt_models.parameters import UNIT, Parameter
from irt_models.priors import Priors, draw_parameters, get_priors, priors_in_use
from irt_models.variants import get_variant


def simulate(
    variant: str,
    n_respondents: int,
    n_items: int,
    *,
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
    priors : Priors or str, optional
        What the true parameters are drawn from. ``centre_on_data`` is ignored, since
        there are no data yet.
    missing : float
        The chance that a cell is left unanswered.
    seed : int or Generator, optional
    **truth : float, array, Series or DataArray
        Parameters to fix in place of drawing them, such as ``difficulty=[-1, 0, 1]``.
        A negative discrimination plants a reversed item, which no variant can fit.
        The respondents and items are numbered from 0, and labels that are those
        numbers put each value in its place. Other labels match the parameters with
        each other, in the order of ``difficulty`` or else of the first that has them.

    Returns
    -------
    Dataset
        ``responses`` of shape (respondent, item), ``ability`` of shape (respondent,)
        and the variant's item parameters of shape (item,).

    Examples
    --------
    >>> data = simulate("1pno", 100, 3, difficulty=[-1, 0, 1], seed=0)
    >>> data.responses.shape
    (100, 3)
    """
    chosen = get_variant(variant)
    check_count("n_respondents", n_respondents)
    check_count("n_items", n_items)
    if not 0 <= missing < 1:
        raise ValueError(f"missing is {missing!r}; pass a share from 0 to below 1.")
    rng = np.random.default_rng(seed)
    resolved = get_priors(priors)
    rows = {row.name: row for row in priors_in_use(chosen, resolved)}
    values = draw_parameters(chosen, resolved, n_respondents, n_items, rng)
    for name in truth:
        check_choice(f"{variant} parameter", name, chosen.parameters)
    for name, given in _aligned(truth, rows).items():
        values[name] = _checked_truth(rows[name], given, len(values[name]))

    column = values["ability"][:, np.newaxis]
    responses = chosen.family.draw(values | {"ability": column}, rng)
    if missing:
        responses[rng.random(responses.shape) < missing] = np.nan
    parameters = {name: (rows[name].dims, value) for name, value in values.items()}
    return xr.Dataset(
        {"responses": (("respondent", "item"), responses), **parameters},
        coords={"respondent": np.arange(n_respondents), "item": np.arange(n_items)},
        attrs={"variant": chosen.name},
    )


def _aligned(truth: dict[str, Any], rows: dict[str, Parameter]) -> dict[str, Any]:
    """The true values, with the labelled ones in one order along each dimension."""
    aligned = dict(truth)
    first: dict[tuple[str, ...], tuple[str, pd.Index]] = {}
    for name, row in rows.items():
        given = truth.get(name)
        if isinstance(given, xr.DataArray) and given.ndim == 1:
            given = given.to_series()
        if not isinstance(given, pd.Series):
            continue
        labels, numbers = given.index, pd.RangeIndex(len(given))
        if labels.equals(numbers):  # as good as no labels
            continue
        numbered = set(labels) == set(numbers)
        other, order = first.setdefault(
            row.dims, (name, numbers if numbered else labels)
        )
        if labels.equals(order):
            continue
        if not (labels.is_unique and order.is_unique and set(labels) == set(order)):
            raise ValueError(
                f"{name} is labelled {name_some(labels)}, and {other} "
                f"{name_some(order)}; give each {row.dims[0]} one label, the same in "
                "both, or pass arrays."
            )
        aligned[name] = given.reindex(order)
    return aligned


def _checked_truth(row: Parameter, given: Any, size: int) -> np.ndarray:
    name, values = row.name, np.asarray(given, dtype=float)
    if values.shape not in ((), (size,)):
        raise ValueError(
            f"{name} has shape {values.shape}; pass one number or {size}, one for "
            f"each {row.dims[0]}."
        )
    valid, allowed = np.isfinite(values), "finite numbers"
    if row.scale == UNIT:
        valid, allowed = (values >= 0) & (values < 1), "numbers from 0 to below 1"
    if not valid.all():
        raise ValueError(f"{name} holds {values[~valid].flat[0]}; pass {allowed}.")
    return np.broadcast_to(values, size).copy()
