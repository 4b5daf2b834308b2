"""All the tables that a fit has, for the commands to show."""

import pandas as pd
import xarray as xr

from diagnostics.tables.factors import loadings
from diagnostics.tables.options import option_table
from diagnostics.tables.standings import Standings
from diagnostics.tables.structure import (
    correlation_table,
    dif_table,
    effect_table,
    group_table,
    has_covariates,
    summary_table,
)
from irt_models import DataWarning
from irt_models.exceptions import unspoken
from irt_models.interface import Fitted


def leaderboards(standings: list[Standings]) -> pd.DataFrame:
    """The leaderboard, or one after another with a first column ``dimension``.

    That is empty in the rows of a score over all the dimensions.
    """
    if [own.dimension for own in standings] == [None]:
        return standings[0].table
    table = pd.concat([own.table for own in standings])
    names = [own.dimension for own in standings for _ in own.subset]
    table.insert(0, "dimension", pd.Series(names, dtype=object).to_numpy())
    return table[sorted(table, key=["dimension", "subset"].__contains__, reverse=True)]


def findings(result: xr.DataTree) -> dict[str, pd.DataFrame]:
    """The tables that a structure or a key adds, by their names in the JSON."""
    fit, tables = Fitted(result), {}
    with unspoken(DataWarning):  # the caller says why subsets are kept apart
        if fit.has_draws("ability_correlation"):
            tables["correlations"] = correlation_table(fit, 0.9)
        if fit.has_loadings:
            tables["loadings"] = loadings(result).rename(columns=str)
            del tables["loadings"].attrs["correlation"]  # which Parquet cannot hold
        if has_covariates(fit) or fit.problem.structure.dif:
            tables["effects"] = effect_table(result)
        if fit.problem.design.population or fit.problem.fixed:
            tables["groups"] = group_table(result)
        if fit.has_draws("dif"):
            tables["dif"] = dif_table(result)
    if fit.problem.cells.key is not None:
        tables["options"] = option_table(result)
    drawn = [x for x in fit.problem.dims if fit.has_draws(x) and x != "group_spread"]
    if names := [name for name in drawn if name.endswith("_spread")]:
        spreads = summary_table(fit, names, 0.9).rename(columns={"mean": "spread"})
        tables["spreads"] = spreads.rename_axis("variable")
    return tables
