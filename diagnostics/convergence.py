"""Whether the sampler's draws can be trusted, as a verdict with its reasons."""

import html
import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from irt_models import Thresholds
from irt_models.interface import Fitted, Status, assess, bfmi, thresholds_of

_COLUMNS = [
    "variable",
    "label",
    "rhat",
    "ess_bulk",
    "ess_tail",
    "mcse",
    "stuck",
    "failed",
]
_VERDICTS = {
    "passed": "Convergence check passed",
    "failed": "Convergence check FAILED",
    "not-assessable": "Convergence cannot be assessed",
}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ConvergenceReport:
    """What :func:`check_convergence` found. Print it to read it in plain words.

    Attributes
    ----------
    status : {"passed", "failed", "not-assessable"}
        The verdict. The report is true only if it passed.
    problems : tuple of str
        Which parameters fail, and what to do.
    table : DataFrame
        A row per parameter checked, with ``variable``, ``label``, ``rhat``,
        ``ess_bulk``, ``ess_tail``, ``mcse`` (of the mean), ``stuck`` and ``failed``.
    thresholds : Thresholds
        The limits that were applied.
    unchecked : tuple of str
        Variables that were left out, or of which only summaries were kept.
    divergences : int or None
        Divergent transitions; None unless the sampler was NUTS.
    bfmi : float or None
        The lowest BFMI of any chain; None unless the sampler was NUTS.
    """

    status: Status
    problems: tuple[str, ...]
    table: pd.DataFrame
    thresholds: Thresholds
    unchecked: tuple[str, ...] = ()
    divergences: int | None = None
    bfmi: float | None = None

    @property
    def passed(self) -> bool:
        """Whether the check could be made and was passed."""
        return self.status == "passed"

    def __bool__(self) -> bool:
        return self.passed

    def summary(self) -> pd.DataFrame:
        """A row per variable, with the worst value of each statistic."""
        groups = self.table.groupby("variable", sort=False)
        return pd.DataFrame(
            {
                "parameters": groups.size(),
                "failed": groups["failed"].sum(),
                "rhat": groups["rhat"].agg(pd.Series.max, skipna=False),
                "ess_bulk": groups["ess_bulk"].agg(pd.Series.min, skipna=False),
                "ess_tail": groups["ess_tail"].agg(pd.Series.min, skipna=False),
                "mcse": groups["mcse"].agg(pd.Series.max, skipna=False),
            }
        )

    def to_dict(self) -> dict[str, Any]:
        """The verdict and the summary, in types that JSON can hold."""
        known = self.bfmi is not None and np.isfinite(self.bfmi)
        return {
            "status": self.status,
            "problems": list(self.problems),
            "variables": json.loads(self.summary().to_json(orient="index")),
            "unchecked": list(self.unchecked),
            "divergences": self.divergences,
            "bfmi": self.bfmi if known else None,
            "thresholds": asdict(self.thresholds),
        }

    def __repr__(self) -> str:
        return "\n".join(self._sentences())

    def _repr_html_(self) -> str:
        first, *rest = map(html.escape, self._sentences())
        page = "<br>".join([f"<strong>{first}</strong>", *rest])
        if self.table.empty:
            return f"<p>{page}</p>"
        digits = {"rhat": 3, "ess_bulk": 0, "ess_tail": 0, "mcse": 3}
        summary = self.summary().round(digits).to_html(float_format="{:g}".format)
        return f"<p>{page}</p>{summary}"

    def _sentences(self) -> list[str]:
        verdict, table = _VERDICTS[self.status], self.table
        if not table.empty:
            verdict += f" for {', '.join(table['variable'].unique())}"
        if table["rhat"].notna().any():
            verdict += (
                f": R-hat at most {table['rhat'].max():.3f}, bulk ESS at least "
                f"{table['ess_bulk'].min():,.0f}, tail ESS at least "
                f"{table['ess_tail'].min():,.0f}"
            )
            if self.divergences is not None:
                verdict += f", {self.divergences} divergences"
        sentences = [f"{verdict}."]
        if failed := table["failed"].sum():
            sentences.append(f"{failed:,} of {len(table):,} parameters fail.")
        sentences += self.problems
        if self.passed and self.thresholds != Thresholds():
            sentences.append(f"The limits are not the usual ones: {self.thresholds}.")
        if self.unchecked:
            sentences.append(f"Not checked: {', '.join(self.unchecked)}.")
        return sentences


def check_convergence(
    result: xr.DataTree,
    var_names: Iterable[str] | None = None,
    *,
    thresholds: Thresholds | None = None,
) -> ConvergenceReport:
    """Check R-hat, effective sample sizes and, for NUTS, divergences and BFMI.

    This is the rule by which ``fit`` stops. Non-finite draws and a stuck chain
    fail; one chain and point estimates are "not-assessable", never "passed".

    Parameters
    ----------
    result : DataTree
        A fit.
    var_names : list of str, optional
        The variables to check. By default the fit's ``converge_on``, which is all of
        them unless the fit was told otherwise. The report names any left out.
    thresholds : irt_models.Thresholds, optional
        By default those given to the fit, or else R-hat at most 1.01, and bulk and
        tail ESS at least 400.

    Returns
    -------
    ConvergenceReport

    Examples
    --------
    >>> from irt_models import fit, simulate
    >>> responses = simulate("1pno", 20, 10, seed=0).responses
    >>> check_convergence(fit(responses, "1pno", seed=0, progress=False)).status
    'passed'
    """
    Fitted(result)  # refuses what is no fit
    if not isinstance(thresholds, Thresholds | None):
        raise ValueError(
            f"thresholds is {thresholds!r}; pass irt_models.Thresholds(rhat=1.05) or "
            "the like."
        )
    limits = thresholds or thresholds_of(result)
    if var_names is None:
        var_names = json.loads(result.attrs["converge_on"]) or None
    assessment = assess(result, var_names, limits, mcse=True)
    table = assessment.table.reindex(columns=_COLUMNS)
    checked = list(table["variable"].unique())
    posterior = result.children.get("posterior", xr.DataTree()).to_dataset()
    stats = result.children.get("sample_stats", xr.DataTree()).to_dataset()
    fitted = [*posterior, *result.children.get("item_summary", xr.DataTree()).data_vars]
    return ConvergenceReport(
        status=assessment.status,
        problems=assessment.problems,
        table=table,
        thresholds=limits,
        unchecked=tuple(str(name) for name in fitted if name not in checked),
        divergences=int(stats["diverging"].sum()) if "diverging" in stats else None,
        bfmi=_lowest_bfmi(stats["energy"]) if "energy" in stats else None,
    )


def _lowest_bfmi(energy: xr.DataArray) -> float:
    return float(bfmi(energy.transpose("chain", "draw").to_numpy()).min())
