"""All the tables that a fit has, for the commands to show."""

import pandas as pd
import xarray as xr

from diagnostics.tables.respondents import leaderboard
from diagnostics.tables.structure import (
    correlation_table,
    dif_table,
    effect_table,
    summary_table,
)
from irt_models import DataWarning
from irt_models.exceptions import unspoken
from irt_models.interface import Fitted


def leaderboards(result: xr.DataTree) -> pd.DataFrame:
    """The leaderboard, or one after another with a first column ``dimension``."""
    if (names := Fitted(result).dimensions) == [None]:
        return leaderboard(result)
    boards = {name: leaderboard(result, dimension=name) for name in names}
    return pd.concat(boards, names=["dimension"]).reset_index("dimension")


def findings(result: xr.DataTree) -> dict[str, pd.DataFrame]:
    """The tables that this fit has, under their names in the JSON document."""
    fit = Fitted(result)
    with unspoken(DataWarning):  # the caller says why subsets are kept apart
        tables = {"leaderboard": leaderboards(result)}
        if fit.has_draws("ability_correlation"):
            tables["correlations"] = correlation_table(fit, 0.9)
        if fit.has_draws("difficulty_effect") or fit.has_draws("ability_effect"):
            tables["effects"] = effect_table(result)
        if fit.has_draws("dif"):
            tables["dif"] = dif_table(result)
    drawn = filter(fit.has_draws, fit.problem.dims)
    if names := [name for name in drawn if name.endswith("_spread")]:
        spreads = summary_table(fit, names, 0.9).rename(columns={"mean": "spread"})
        tables["spreads"] = spreads.rename_axis("variable")
    return tables
