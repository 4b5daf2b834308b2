"""One posterior to compute: checked responses, a variant, priors and a structure."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from operator import mul
from typing import Any

import numpy as np
import pandas as pd

from irt_models.data.arrays import data_cells, naming_as_cells
from irt_models.data.cells import DIMS, Cells
from irt_models.data.options import Options
from irt_models.data.unkeyed import read_options
from irt_models.exceptions import DataWarning, warn
from irt_models.io import listing
from irt_models.limits import check_observed_cells
from irt_models.model import anchors, hierarchy, specification
from irt_models.model.design import Design, check_spellings, make_design
from irt_models.model.direction import Reverse, find_signs
from irt_models.model.families.base import Parameters
from irt_models.model.families.tabulated import Tabulated
from irt_models.model.forms import with_forms
from irt_models.model.hierarchy import LUCK, Pool
from irt_models.model.linking import Links, find_links
from irt_models.model.parts.parameters import LOADING, Parameter
from irt_models.model.priors import PRESETS, Priors, get_priors, priors_in_use
from irt_models.model.structure import Structure, get_structure
from irt_models.model.terms import Term, Variable
from irt_models.model.variants import UNSTATED_VARIANT, Variant, get_variant


@dataclass(frozen=True, eq=False)
class Problem:
    """What every engine is given, and what says how parameters make a response.

    ``cells`` are the responses as the likelihood reads them: ``squeezed`` says that all
    were moved inwards, and ``left_out`` holds those of uninformative items.
    ``constants`` are the family's, for each item. ``signs`` are those of the
    discriminations, and ``fixed`` has the known items' parameters, with NaN for others.
    """

    cells: Cells
    variant: Variant
    priors: Priors
    squeezed: bool = False
    left_out: Cells | None = None
    structure: Structure = field(default_factory=Structure)
    constants: dict[str, np.ndarray] = field(default_factory=dict)
    signs: np.ndarray = field(default_factory=lambda: np.ones(0))
    fixed: dict[str, np.ndarray] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not self.signs.size:
            object.__setattr__(self, "signs", np.ones(len(self.cells.items)))
        if self.structure.has_loadings:
            object.__setattr__(self, "variant", replace(self.variant, slope=LOADING))

    @cached_property
    def held(self) -> np.ndarray:
        """Which items are fixed."""
        unknown = np.full(len(self.cells.items), np.nan)
        return ~np.isnan(self.fixed.get("difficulty", unknown))

    @cached_property
    def design(self) -> Design:
        """The structure as arrays."""
        return make_design(self.structure, self.cells)

    @cached_property
    def pools(self) -> dict[Parameter, Pool]:
        """The item parameters whose prior is learned."""
        if self.held.all():
            return {}
        return hierarchy.pools(
            self.variant, self.priors, self.structure, self.cells.chance
        )

    @cached_property
    def terms(self) -> tuple[Term, ...]:
        """The addends of the predictor."""
        return tuple(specification.terms(self.variant, self.design))

    @cached_property
    def variables(self) -> dict[str, Variable]:
        """All that has a prior, each after what its prior depends on."""
        variant, priors, design = self.variant, self.priors, self.design
        found = (
            *specification.respondent_variables(priors, design, bool(self.fixed)),
            *specification.item_variables(
                variant, priors, design, self.pools, self.difficulty_offset, self.held
            ),
            *specification.crossed_variables(design),
        )
        named = {
            x.name: replace(x, fixed=self.fixed.get(x.name, x.fixed)) for x in found
        }
        if "discrimination" in named and (self.signs < 0).any():
            named["discrimination"] = replace(named["discrimination"], signs=self.signs)
        return named

    @cached_property
    def links(self) -> Links:
        """Which respondents and items the answers put on one scale."""
        if self.design.loads is not None:
            return find_links(self.cells).shared_by(self.design.dimension)
        return find_links(self.cells, self.design.dimension, self.held)

    @property
    def prior_texts(self) -> dict[str, str]:
        """Each variable's prior, for a reader."""
        texts = {
            name: "learned from the items" if variable.on_line else str(variable.prior)
            for name, variable in self.variables.items()
            if name != LUCK and "sigma" not in variable.arguments
        }
        if self.priors.centre_on_data and "difficulty" in texts:
            texts["difficulty"] += ", centred on the data"
        first = [row.name for row in priors_in_use(self.variant, self.priors)]
        return dict.fromkeys(first, "") | texts

    @property
    def tabulated(self) -> Tabulated:
        """The family's functions, as fast as they can be had to seven digits."""
        return Tabulated(self.variant.family)

    @cached_property
    def bounds(self) -> np.ndarray:
        """The least and the greatest response to one trial, shaped (2, item)."""
        ends = self.variant.family.bounds(self.constants)
        return np.array([np.broadcast_to(x, self.cells.shape[1]) for x in ends], float)

    def as_read(self, response: np.ndarray) -> np.ndarray:
        """Responses, taken from the user's scale to the likelihood's."""
        return squeeze(response, self.cells.shape[0]) if self.squeezed else response

    def as_given(self, response: np.ndarray) -> np.ndarray:
        """Responses or their means, taken from the likelihood's scale to the user's."""
        return unsqueeze(response, self.cells.shape[0]) if self.squeezed else response

    def turned(self, response: np.ndarray, columns: Any) -> np.ndarray:
        """Responses to one trial of some items, with a reversed item's turned round."""
        if (self.signs > 0).all():
            return response
        mirrored = self.bounds.sum(axis=0)[columns] - response
        return np.where(self.signs[columns] < 0, mirrored, response)

    @property
    def reversed_items(self) -> pd.Index:
        return self.cells.items[self.signs < 0]

    @property
    def is_hierarchical(self) -> bool:
        """Whether there is a structure, fixed items, or priors that are learned."""
        spreads = [row.spread for row in self.variant.item_rows if row.spread]
        return bool(self.structure or self.pools or self.fixed or spreads)

    @property
    def known(self) -> dict[str, np.ndarray]:
        """Each cell's constants and trials."""
        cells = self.cells
        known = {name: x[cells.item_index] for name, x in self.constants.items()}
        return known if cells.trials is None else known | {"trials": cells.trials}

    def probit_scores(self, dim: str) -> np.ndarray:
        """invPhi of each respondent's or item's share of the possible score."""
        least, most = self.variant.family.bounds(self.known)
        points = self.cells.response - least
        trials = np.broadcast_to(most - least, points.shape)
        if dim == "respondent":
            is_reversed = self.signs[self.cells.item_index] < 0
            points = np.where(is_reversed, trials - points, points)
        return replace(self.cells, response=points, trials=trials).probit_scores(dim)

    @cached_property
    def difficulty_offset(self) -> np.ndarray:
        """What is added to ``mu`` of each item's difficulty prior."""
        if self.priors.centre_on_data:
            return -self.probit_scores("item")
        return np.zeros(len(self.cells.items))

    @cached_property
    def dims(self) -> dict[str, tuple[str, ...]]:
        """The dimensions of each variable that is drawn, less chain and draw."""
        family = self.variant.family
        own = {name: variable.dims for name, variable in self.variables.items()}
        for row in family.own_parameters:
            own.pop(row.name, None)
        own |= family.reported_dims
        if self.variables["ability"].correlated:
            own["ability_correlation"] = "dimension", "dimension_2"
        return {name: own[name] for name in self.variant.parameters} | own

    @property
    def auxiliary(self) -> dict[str, str]:
        """The PyMC model's free variables that a result lacks, and what each makes."""
        family = self.variant.family
        made = {"partial_correlation": "ability_correlation"}
        for name, variable in self.variables.items():
            reported = name if name in self.dims else family.reported_as(name)
            made |= dict.fromkeys({name, variable.sampled} - {reported}, reported)
        return {free: name for free, name in made.items() if name in self.dims}

    @cached_property
    def coords(self) -> dict[str, pd.Index]:
        """The names along each dimension."""
        own = {dim: pd.Index(x) for dim, x in self.variant.family.coords.items()}
        return self.cells.coords | self.design.coords | own

    def shape_of(self, dims: tuple[str, ...]) -> tuple[int, ...]:
        """The shape of a variable with these dimensions."""
        return tuple(len(self.coords[dim]) for dim in dims)

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        """The shapes that go with ``dims``."""
        return {name: self.shape_of(dims) for name, dims in self.dims.items()}

    def at_items(self, values: Parameters) -> dict[str, Any]:
        """What the family needs of the items, each shaped (..., item).

        ``values`` are variables of the posterior, with any axes before their own. Add
        an "ability", and the family gives the curves of the first group with no luck.
        With loadings, that is the ability along the item's own direction.
        """
        variant = self.variant
        shared = variant.item_parameters[: 1 + variant.discriminates]
        own = variant.family.item_values(values)
        found = {name: values[name] for name in shared}
        if LOADING.name in found:
            found["discrimination"] = steepness(found.pop(LOADING.name))
        return found | own | self.constants

    def at_cells(
        self,
        values: Parameters,
        rows: Any = None,
        columns: Any = None,
        *,
        items: Parameters | None = None,
    ) -> dict[str, Any]:
        """What the family needs of some cells; by default, of the observed ones.

        ``rows`` and ``columns`` are positions that broadcast. Cells that are named in
        this way have one trial, and no luck where their cluster has no answers.
        ``items`` is ``at_items(values)``, if that is at hand.
        """
        items, found = items or self.at_items(values), {}
        if rows is None:
            rows, columns = self.cells.respondent_index, self.cells.item_index
            if self.cells.trials is not None:
                found["trials"] = self.cells.trials
        found |= {name: x[..., columns] for name, x in items.items()}
        # A family reads the predictor as discrimination * ability - difficulty.
        for term in self.terms:
            further = [side for side in term.factors if side.name not in items]
            if not further or any(side.name not in values for side in further):
                continue
            value = reduce(mul, (side.read(values, rows, columns) for side in further))
            name, sign = ("ability", 1) if term.respondent else ("difficulty", -1)
            value = value if sign * term.weight == 1 else sign * term.weight * value
            found[name] = found[name] + value if name in found else value
        if self.design.loads is not None:
            found["ability"] = found["ability"] / found["discrimination"]
        return found


def steepness(loading: np.ndarray) -> np.ndarray:
    """The slope along an item's own direction, which is the length of its loadings."""
    return np.linalg.norm(loading, axis=-1).clip(1e-100)


def make_problem(
    responses: Any,
    variant: str,
    priors: Priors | str | None,
    structure: Structure | None = None,
    reverse: Reverse = "auto",
    fixed: Any = None,
) -> Problem:
    """Check the user's arguments against each other, and warn about weak data."""
    chosen, structure = get_variant(variant), get_structure(structure)
    given, anchored = get_priors(priors), fixed is not None
    is_stated = variant is not UNSTATED_VARIANT
    if anchored and not (is_stated or "variant" in getattr(fixed, "attrs", ())):
        raise ValueError(
            "fixed needs the variant that its numbers are of, as in variant='2pl': "
            "those of '2pl', as R's mirt gives them, are 1.7 times those of '2pno'."
        )
    hierarchy.priors_for(chosen, given, structure, anchored)  # refuses before reading
    cells = _cells_for(responses, chosen, structure)
    check_observed_cells(cells.response.size)
    family = chosen.family.for_cells(cells, chosen.name)
    family.check_fittable(cells, chosen.name)
    check_spellings(structure, cells)
    design = make_design(structure, cells)  # refuses before anything warns
    known = {}
    if anchored:
        known = anchors.read_anchors(fixed, chosen, cells.items).among(cells)
        anchors.check_scale_is_set(known["difficulty"], cells, design.dimension)
    constants = anchors.with_known_levels(family.constants(cells), known, cells)
    chosen = replace(chosen, family=family.with_constants(constants))
    known = known and anchors.fixed_parameters(known, chosen.family, constants)
    _mention_unanswered(cells)
    left_out = None
    if (uninformative := family.uninformative_items(cells)).any():
        dropped = uninformative[cells.item_index]
        cells, left_out = cells.take(~dropped), cells.take(dropped)
        if not cells.response.size:
            raise ValueError(
                "Every respondent has the same score on each item, so variant "
                f"{chosen.name!r} has nothing to fit; add items on which they differ."
            )
        names = listing(cells.items[uninformative])
        warn(
            f"Everyone has the same score on item {names}, which says nothing of "
            "ability; each is kept, with the prior as its posterior.",
            DataWarning,
        )
    problem = Problem(
        cells, chosen, given, False, left_out, structure, constants, fixed=known
    )
    # These priors state one population.
    is_stated = any(given == PRESETS[f"model-{k}"] for k in (1, 2, 3))
    is_stated |= given.ability.name != "Normal"
    if structure.groups is None and not (is_stated or problem.links.several):
        cells, structure = with_forms(cells, structure)
    resolved = hierarchy.priors_for(chosen, given, structure, anchored)
    problem = replace(problem, cells=cells, priors=resolved, structure=structure)
    problem.links.mention("No table compares them; common items would link them.")
    held = np.sign(np.nan_to_num(problem.fixed.get("discrimination", 1 * problem.held)))
    signs = find_signs(
        reverse, cells, problem.variant, problem.links, problem.bounds, held
    )
    return replace(problem, signs=signs)


def _cells_for(responses: Any, variant: Variant, structure: Structure) -> Cells:
    """The responses as cells on the variant's scale."""
    with naming_as_cells(responses):
        cells = responses
        if not isinstance(cells, Cells):
            covariates = {dim: structure.columns(dim) for dim in DIMS}

            def read(key: Any) -> Cells:
                return data_cells(responses, Options(covariates=covariates, key=key))

            cells = read_options(read) if variant.family.reads_options else read(None)
        if not cells.response.size:
            raise ValueError("Every response is missing; pass at least one answer.")
        is_keyed = cells.key is not None and not cells.key_is_found
        is_keyed |= "key" in cells.item_data
        if variant.family.reads_options and structure.dimensions and not is_keyed:
            raise ValueError(
                "Without a key, nothing says which way each dimension points; read "
                "the answers with key= (--key), or fit each dimension's items alone."
            )
        return variant.family.on_scale(cells)


def squeeze(response: np.ndarray, n_respondents: int) -> np.ndarray:
    """Move responses off 0 and 1 (Smithson & Verkuilen 2006)."""
    n = max(n_respondents, 2)  # n = 1 would send every response to one half
    return (response * (n - 1) + 0.5) / n


def unsqueeze(response: np.ndarray, n_respondents: int) -> np.ndarray:
    """Undo ``squeeze``, with its rounding error."""
    n = max(n_respondents, 2)
    return ((response * n - 0.5) / (n - 1)).round(13).clip(0, 1)


def _mention_unanswered(cells: Cells) -> None:
    for dim, names in cells.coords.items():
        if len(unanswered := names[cells.totals(dim)[1] == 0]):
            warn(
                f"No answers for {dim} {listing(unanswered)}; each is kept, with "
                "the prior as its posterior.",
                DataWarning,
            )
