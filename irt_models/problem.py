"""One posterior to compute: checked responses, a variant and its priors."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from irt_models.data.arrays import as_responses
from irt_models.data.cells import Cells
from irt_models.exceptions import DataWarning, name_some, warn
from irt_models.limits import check_observed_cells
from irt_models.priors import Priors, get_priors, priors_in_use
from irt_models.variants import Variant, get_variant


@dataclass(frozen=True, eq=False)
class Problem:
    """What every engine is given.

    ``cells`` are the responses as the likelihood reads them: ``squeezed`` says that 0
    and 1 were moved inwards, and ``left_out`` holds those of uninformative items.
    """

    cells: Cells
    variant: Variant
    priors: Priors
    squeezed: bool = False
    left_out: Cells | None = None

    @property
    def difficulty_offset(self) -> np.ndarray:
        """What is added to ``mu`` of each item's difficulty prior."""
        if self.priors.centre_on_data:
            return -self.cells.probit_scores("item")
        return np.zeros(len(self.cells.items))

    @property
    def dims(self) -> dict[str, tuple[str, ...]]:
        """The dimensions of each variable of the posterior, less chain and draw."""
        return {row.name: row.dims for row in priors_in_use(self.variant, self.priors)}

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        """The shapes that go with ``dims``."""
        return {
            name: tuple(len(self.cells.coords[dim]) for dim in dims)
            for name, dims in self.dims.items()
        }


def make_problem(responses: Any, variant: str, priors: Priors | str | None) -> Problem:
    """Check the user's arguments against each other, and warn about weak data."""
    chosen, resolved = get_variant(variant), get_priors(priors)
    cells = responses
    if not isinstance(cells, Cells):
        cells = Cells.from_matrix(as_responses(responses))
    if not cells.response.size:
        raise ValueError("Every response is missing; pass at least one answer.")
    check_observed_cells(cells.response.size)
    family = chosen.family
    family.check_fittable(cells, chosen.name)
    _warn_about_gaps(cells)
    left_out = None
    if (uninformative := family.uninformative_items(cells)).any():
        dropped = uninformative[cells.item_index]
        cells, left_out = _only(cells, ~dropped), _only(cells, dropped)
        if not cells.response.size:
            raise ValueError(
                "Every respondent has the same score on each item, so variant "
                f"{chosen.name!r} has nothing to fit; add items on which they differ."
            )
        names = name_some(cells.items[uninformative])
        warn(
            f"Everyone has the same score on item {names}, which says nothing of "
            "ability; each is kept, with the prior as its posterior.",
            DataWarning,
        )
    squeezed = bool(family.needs_squeezing(cells.response).any())
    if squeezed:
        cells = replace(cells, response=squeeze(cells.response, len(cells.respondents)))
    return Problem(cells, chosen, resolved, squeezed, left_out)


def _only(cells: Cells, chosen: np.ndarray) -> Cells:
    return replace(
        cells,
        respondent_index=cells.respondent_index[chosen],
        item_index=cells.item_index[chosen],
        response=cells.response[chosen],
    )


def squeeze(response: np.ndarray, n_respondents: int) -> np.ndarray:
    """Move responses off 0 and 1 (Smithson & Verkuilen 2006)."""
    n = max(n_respondents, 2)  # n = 1 would send every response to one half
    return (response * (n - 1) + 0.5) / n


def unsqueeze(response: np.ndarray, n_respondents: int) -> np.ndarray:
    """Undo ``squeeze``, with its rounding error."""
    n = max(n_respondents, 2)
    return ((response * n - 0.5) / (n - 1)).round(13).clip(0, 1)


def _warn_about_gaps(cells: Cells) -> None:
    n, m = cells.shape
    if cells.response.size == n * m:
        return
    n_unanswered = 0
    for dim, names in cells.coords.items():
        unanswered = names[cells.totals(dim)[1] == 0]
        n_unanswered += len(unanswered)
        if len(unanswered):
            warn(
                f"No answers for {dim} {name_some(unanswered)}; each is kept, with "
                "the prior as its posterior.",
                DataWarning,
            )
    answers = np.ones(cells.response.size, dtype=bool)
    edges = (cells.respondent_index, cells.item_index + n)
    graph = sparse.coo_array((answers, edges), shape=(n + m, n + m))
    n_groups = connected_components(graph, directed=False)[0] - n_unanswered
    if n_groups > 1:
        warn(
            f"The respondents form {n_groups} groups that share no item, so only the "
            "prior links their abilities; add common items to compare the groups.",
            DataWarning,
        )
