"""Which options of a multiple-choice item work, and whether its key is right."""

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import ndtr

from diagnostics.draws import quantiles, tail_probabilities
from diagnostics.predictive.replicates import LEVEL
from diagnostics.tables.flags import join_flags, rest_scores
from irt_models.interface import OMITTED, Fitted

# The usual bound beneath which a distractor is said not to function.
RARE_SHARE = 0.05


def option_table(result: xr.DataTree, *, prob: float = 0.9) -> pd.DataFrame:
    """Say who chose each option, and flag keys that look wrong.

    Parameters
    ----------
    result : DataTree
        A fit of cells that were read with ``key=``, or of variant ``"nominal"``.
    prob : float
        Mass of the equal-tailed intervals.

    Returns
    -------
    DataFrame indexed by item and option
        A row for the key, and for each option that somebody chose. ``share`` and
        ``chosen``: how many of those who answered the item chose it. ``keyed``: whether
        it is the key. ``ability``: the mean of their abilities. ``flag``: "rare" for a
        wrong option with under 5%; "miskeyed" on the key and "likely-key" on its rival,
        where choosing that goes with doing well on the other items (at one-sided level
        0.05 for the item), and better than those do who chose the key. A fit of
        ``"nominal"`` adds the posterior means ``slope`` and ``intercept``, with
        intervals in ``<name>_lower`` and ``<name>_upper``. Without a key, no option is
        ``keyed``, and the only flag is "rare".

    Examples
    --------
    >>> from irt_models import as_cells, fit
    >>> answers = pd.DataFrame({"q1": list("AABCAA"), "q2": list("BBBACB")})
    >>> result = fit(as_cells(answers, key="AB"), seed=0, progress=False)
    >>> option_table(result).loc["q1", "chosen"].to_dict()
    {'A': 4, 'B': 1, 'C': 1}
    """
    fit, tails = Fitted(result), tail_probabilities(prob)
    cells = fit.problem.cells
    if cells.choices is None or cells.key is None:
        raise ValueError(
            "This fit has right and wrong answers but not the options; read the "
            "options chosen with key= (--key), and fit those cells."
        )
    j, options = cells.item_index, cells.choices.categories
    each = pd.DataFrame(
        {
            "item": j,
            "option": cells.choices.codes,
            "ability": fit.ability_for(cells.respondent_index, j),
            "rest": rest_scores(fit.problem)[1],
        }
    )
    groups = each.groupby(["item", "option"])
    keys = pd.MultiIndex.from_arrays(
        [np.arange(len(cells.items)), options.get_indexer(pd.Index(cells.key))]
    )
    rows = groups.mean().assign(chosen=groups.size())
    rows = rows.reindex(rows.index.union(keys)).fillna({"chosen": 0})
    item, option = (rows.index.get_level_values(k).to_numpy() for k in (0, 1))
    chosen, keyed = rows["chosen"].to_numpy(int), rows.index.isin(keys)
    has_key = not cells.key_is_found
    share = rows["chosen"] / rows["chosen"].groupby(item).transform("sum")
    is_wrong = ~(keyed & has_key) & (options[option] != OMITTED)

    # Were the choices dealt at random, the choosers' mean would have this variance.
    spread = each.groupby("item")["rest"].var().reindex(item).to_numpy()
    variance = spread * (1 - share) / rows["chosen"]
    z = rows["rest"] / np.sqrt(variance.where(variance > 1e-18))
    is_clear = ndtr(-z) * np.bincount(item, is_wrong)[item] < LEVEL
    beats_key = ~(rows["rest"] <= rows["rest"][keyed].to_numpy()[item])
    rivals = z.where(is_wrong & is_clear & beats_key & has_key)
    strongest = rivals.groupby(item).transform("max")
    flags = {
        "miskeyed": keyed & strongest.notna(),
        "likely-key": rivals == strongest,
        "rare": is_wrong & (share < RARE_SHARE),
    }
    return pd.DataFrame(
        {
            "share": share.to_numpy(),
            "chosen": chosen,
            "keyed": keyed & has_key,
            "ability": rows["ability"].to_numpy(),
            **_parameters(fit, item, option, tails),
            "flag": join_flags({name: np.asarray(x) for name, x in flags.items()}),
        },
        pd.MultiIndex.from_arrays(
            [cells.items[item], options[option]], names=["item", "option"]
        ),
    )


def _parameters(
    fit: Fitted, item: np.ndarray, option: np.ndarray, tails: tuple[float, float]
) -> dict[str, np.ndarray]:
    columns = {}
    for name in (x for x, dims in fit.problem.dims.items() if "option" in dims):
        ends = np.full((2, len(item)), np.nan)
        if fit.has_item_draws:
            ends = quantiles(fit.draws(name)[:, item, option], tails)
        short = name.removeprefix("option_")
        columns[short] = fit.item_estimates[name][item, option]
        columns[f"{short}_lower"], columns[f"{short}_upper"] = ends
    return columns
