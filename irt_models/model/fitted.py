"""A result as those who use it read it, whichever sampler made it."""

from __future__ import annotations

from collections.abc import Hashable
from functools import cached_property
from typing import Any

import numpy as np
import xarray as xr

from irt_models.data.cells import Cells
from irt_models.exceptions import check_choice
from irt_models.io import listing
from irt_models.model import results
from irt_models.model.hierarchy import LUCK
from irt_models.model.linking import Links
from irt_models.model.priors import edited_priors
from irt_models.model.problem import Problem, steepness


class Fitted:
    """The problem, the data and the draws of a result, each read when first needed.

    Raises ValueError if ``result`` is not a fit.
    """

    def __init__(self, result: xr.DataTree) -> None:
        results.check_result(result)
        self.result = result

    # The data

    @cached_property
    def problem(self) -> Problem:
        """What was fitted, as it was before any edits to its model."""
        return results.fitted_problem(self.result)

    @property
    def links(self) -> Links:
        return self.problem.links

    @cached_property
    def cells(self) -> Cells:
        """The cells as the user gave them: none squeezed, and none left out."""
        if not self.problem.squeezed and not self.constant.any():
            return self.problem.cells
        given = self.result["observed_data"].to_dataset()
        given["response"] = "cell", self.problem.as_given(self.problem.cells.response)
        if self.constant.any():
            left_out = self.result["left_out_data"].to_dataset()
            given = xr.concat([given, left_out], "cell")
        return results.as_cells(given, self.result)

    @cached_property
    def constant(self) -> np.ndarray:
        """Which items the likelihood left out, since everyone has the same score."""
        mask = np.zeros(self.result["observed_data"].sizes["item"], dtype=bool)
        if "left_out_data" in self.result.children:
            mask[self.result["left_out_data"]["item_index"].to_numpy()] = True
        return mask

    def check_key(self, instead: str) -> None:
        """Raise ValueError if nothing says which answers are right."""
        if self.cells.key_is_found:
            raise ValueError(
                "This fit has no key, so no answer is right or wrong; read the answers "
                f"with key= (--key) and fit again, or use {instead}."
            )

    # The draws and estimates

    def has_draws(self, name: str) -> bool:
        posterior = self.result.children.get("posterior")
        return posterior is not None and name in posterior.data_vars

    @property
    def has_item_draws(self) -> bool:
        return self.has_draws("difficulty")

    @property
    def posterior(self) -> xr.Dataset:
        """The draws. Point estimates are refused."""
        return results.posterior_draws(self.result)

    def draws(self, name: str) -> np.ndarray:
        """Those of one variable, shaped (chain * draw, its own dimensions)."""
        posterior = self.posterior
        if name not in posterior:
            if name == LUCK or name in self.result.children.get("item_summary", ()):
                posterior = results.joint_draws(self.result)
            check_choice("variable", name, list(map(str, posterior.data_vars)))
        values = posterior[name].transpose("chain", "draw", ...).to_numpy()
        return values.reshape(-1, *values.shape[2:])

    def parameter_draws(self) -> dict[str, np.ndarray]:
        """``draws`` of all that a response depends on."""
        read = (side.name for term in self.problem.terms for side in term.factors)
        names = dict.fromkeys((*self.problem.variant.parameters, *read))
        return {name: self.draws(name) for name in names}

    def estimate(self, name: str) -> xr.DataArray:
        """The posterior mean, or the point estimate, of one variable."""
        if self.has_draws(name):
            return self.posterior[name].mean(("chain", "draw"), skipna=False)
        return results.estimates(self.result)[name]

    @cached_property
    def item_estimates(self) -> dict[str, np.ndarray]:
        names = self.problem.variant.item_parameters
        return {name: self.estimate(name).to_numpy() for name in names}

    @cached_property
    def abilities(self) -> np.ndarray:
        """The estimates, shaped (respondent, dimension) even where there is one."""
        values = self.estimate("ability").to_numpy()
        return values.reshape(len(values), -1)

    # Dimensions

    @property
    def dimensions(self) -> list[Hashable]:
        """Their names; [None] for a fit with one ability."""
        return self.problem.design.dimension.names.tolist() or [None]

    def dimension_code(self, dimension: Hashable) -> int:
        """The position of a dimension, which is named just if there are several."""
        names = self.dimensions
        if dimension in names:
            return names.index(dimension)
        if names == [None]:
            raise ValueError(
                f"dimension is {dimension!r}, but this fit has one ability; leave it "
                "out, or refit with Structure(dimensions=...)."
            )
        if dimension is not None and str(dimension) in (texts := list(map(str, names))):
            return texts.index(str(dimension))
        fault = "" if dimension is None else f", and none is {dimension!r}"
        raise ValueError(
            f"This fit has the dimensions {listing(names, 12)}{fault}; choose one, "
            f"as in dimension={names[0]!r}."
        )

    def items_of(self, dimension: Hashable) -> np.ndarray:
        """Which items measure a dimension. With None, all are taken."""
        if dimension is None:
            return np.ones(len(self.directions), bool)
        return self.directions[:, self.dimension_code(dimension)] != 0

    @property
    def has_loadings(self) -> bool:
        """Whether an item measures several dimensions."""
        return self.problem.structure.has_loadings

    @cached_property
    def directions(self) -> np.ndarray:
        """What each item measures, as rows of length 1, shaped (item, dimension)."""
        if self.has_loadings:
            loading = self.item_estimates["loading"]
            return loading / steepness(loading)[:, None]
        dimension = self.problem.design.dimension
        return np.eye(dimension.size)[dimension.codes]

    def ability_for(self, rows: Any, columns: Any) -> Any:
        """The estimated abilities of some respondents, as some items measure them."""
        each = zip(self.abilities.T, self.directions.T, strict=True)
        return sum(ability[rows] * share[columns] for ability, share in each)

    # Edits to the PyMC model that was sampled

    @property
    def edited_priors(self) -> list[str]:
        """The variables whose prior may not be that of ``problem``."""
        return edited_priors(self.result)

    @property
    def edited_likelihood(self) -> bool:
        """Whether responses depend on the parameters otherwise than in the variant."""
        return bool(self.result.attrs.get("edited_likelihood"))

    def check_likelihood(self, advice: str) -> None:
        """Raise unless the variant's likelihood is the one that the fit used."""
        if self.edited_likelihood:
            raise ValueError(
                "This fit's model was edited so that its likelihood is no longer that "
                f"of variant {self.result.attrs['variant']!r}, and a result does not "
                f"hold its model; {advice}"
            )
