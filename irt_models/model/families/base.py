"""What a response distribution provides, so that nothing else need know which it is."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np

from irt_models.data.ranges import check_scores
from irt_models.model.families.links import LOGIT

if TYPE_CHECKING:
    from irt_models.data.cells import Cells
    from irt_models.model.parts.parameters import Parameter

#: "ability", "difficulty" and the other item parameters, as arrays that broadcast.
Parameters = Mapping[str, Any]


class CellTerms(NamedTuple):
    """A cell's log-likelihood, with its derivatives in the predictor and then in each
    of the family's own parameters, taken on the real line.

    ``information`` is the lower triangle, by rows, of a positive semi-definite matrix.
    It and ``gradient`` only shape the proposals. The log-likelihood is ``value`` plus
    the log of any ``factor``: those are multiplied, so that one log serves many cells.
    """

    value: Any
    gradient: Sequence[Any]
    information: Sequence[Sequence[Any]]
    factor: Any = None


class Words(NamedTuple):
    """How a reader is told of responses. The format is that of their mean."""

    score_format: str = ".1%"
    all_wrong: str = "solved by nobody"
    all_right: str = "solved by everybody"
    backward: str = "solved less often by abler respondents (perhaps mislabelled)"
    easiest: str = "most often solved"


def slope(parameters: Parameters) -> Any:
    """The predictor's derivative in the ability."""
    return parameters.get("discrimination", 1.0)


def predictor(parameters: Parameters) -> np.ndarray:
    """eta = discrimination * ability - difficulty."""
    return slope(parameters) * parameters["ability"] - parameters["difficulty"]


def refuse_response(
    cells: Cells, faulty: np.ndarray, variant: str, needed: str, advice: str
) -> None:
    """Raise ValueError at the first of the faulty responses, if there is one."""
    if faulty.any():
        k = np.argmax(faulty)
        raise ValueError(
            f"Variant {variant!r} needs {needed}, but respondent "
            f"{str(cells.respondents[cells.respondent_index[k]])!r} has "
            f"{cells.response[k]:g} on item "
            f"{str(cells.items[cells.item_index[k]])!r}; {advice}"
        )


class Family(ABC):
    """The distribution of a response, given the predictor and an item's parameters.

    Subclasses are frozen dataclasses, since compiled code is cached by their ``repr``.
    """

    #: What holds a response: int or float.
    dtype: ClassVar[type] = int
    words: ClassVar[Words] = Words()
    #: The rows that ``encode`` returns.
    n_encoded: ClassVar[int] = 1
    #: Whether ``cell_terms`` is accurate to about 1e-6 in single precision.
    single_precision: ClassVar[bool] = False
    #: Whether its outcomes are the options chosen, which a key scores as responses.
    reads_options: ClassVar[bool] = False
    #: Reported variables that only describe the others, and so cannot be set.
    summaries: ClassVar[tuple[str, ...]] = ()

    @property
    def lines(self) -> tuple[tuple[Parameter, Parameter], ...]:
        """Own parameters that enter as slope * predictor + intercept.

        With any, the predictor has no discrimination and no difficulty.
        """
        return ()

    @property
    def own_parameters(self) -> tuple[Parameter, ...]:
        """Item parameters beyond those of the predictor; a vector once an element."""
        return ()

    @property
    def score_format(self) -> str:
        return self.words.score_format

    @property
    def noise_scale(self) -> float:
        """The deviation of the normal curve that is nearest to its link."""
        return LOGIT.noise_scale

    # The responses

    def check_scale(self, cells: Cells) -> None:
        """Raise the reader's error at a number that is off this kind of scale."""
        if cells.trials is None:
            check_scores(cells)

    def on_scale(self, cells: Cells) -> Cells:
        """The cells of a fit, numbered as this family counts."""
        self.check_scale(cells)
        return cells

    def for_cells(self, cells: Cells, variant: str) -> Family:
        """The family that serves these cells, which may count successes in trials."""
        if cells.trials is not None:
            raise ValueError(
                f"Variant {variant!r} takes one response a cell, but these are "
                "successes in trials; use a binary variant such as '2pl'."
            )
        return self

    def constants(self, cells: Cells) -> dict[str, np.ndarray]:
        """What the responses settle for each item. It joins the parameters, and the
        keyword arguments of ``observe`` and ``encode``, as a cell's "trials" do.
        """
        return {}

    def planned_constants(
        self, variant: str, n_items: int, levels: Any, threshold: Any
    ) -> dict[str, np.ndarray]:
        """The constants of items that are to be simulated."""
        if levels is not None:
            raise ValueError(
                f"Variant {variant!r} has no levels; use 'graded' or 'partial-credit'."
            )
        return {}

    def levels(self, constants: Parameters) -> range:
        """The answers that each have a chance of their own, beyond the mean."""
        return range(0)

    def with_constants(self, constants: Parameters) -> Family:
        """The family that serves items with these constants."""
        return self

    def bounds(self, parameters: Parameters) -> tuple[Any, Any]:
        """The least and the greatest response."""
        return 0, 1

    @abstractmethod
    def check(self, cells: Cells, variant: str) -> None:
        """Raise ValueError at a response that this distribution cannot give."""

    def check_fittable(self, cells: Cells, variant: str) -> None:
        """Raise ValueError unless the responses as a whole can be fitted."""
        self.check(cells, variant)

    def check_structure(self, parts: Sequence[str], variant: str) -> None:  # noqa: B027
        """Raise ValueError at a part of a structure that has no meaning here."""

    def outcomes(self, cells: Cells) -> np.ndarray:
        """What ``observe``, ``encode`` and ``log_density`` take as the responses."""
        return cells.response

    def for_refits(self, cells: Cells) -> Cells:
        """Cells such that a fit of some can give the outcomes of the others."""
        return cells

    def uninformative_items(self, cells: Cells) -> np.ndarray:
        """Which items to leave out of the likelihood."""
        return np.zeros(len(cells.items), dtype=bool)

    # A family whose own parameters are not what users read reports others instead.

    @property
    def reported_dims(self) -> dict[str, tuple[str, ...]]:
        """The dimensions of its variables in a posterior."""
        return {row.name: row.dims for row in self.own_parameters}

    def reported_as(self, name: str) -> str:
        """The variable that stands for an own parameter which is not reported."""
        return next(iter(self.reported_dims))

    @property
    def coords(self) -> dict[str, np.ndarray]:
        """The names along any dimensions of its own."""
        return {}

    def reported(self, values: Parameters, xp: Any = np) -> dict[str, Any]:
        """The variables that it derives from the items' parameters and constants."""
        return {}

    def unreported(self, values: Parameters, xp: Any = np) -> dict[str, Any]:
        """The parameters from which ``reported`` would derive these variables."""
        return {}

    def item_values(self, values: Parameters) -> dict[str, Any]:
        """From a posterior's variables to its parameters, each shaped (..., item)."""
        return {name: values[name] for name in self.reported_dims}

    # PyMC

    @abstractmethod
    def observe(
        self, pm: Any, response: np.ndarray, eta: Any, *own: Any, **known: Any
    ) -> None:
        """Declare the variable "response", along "cell", in the current model."""

    # NumPy, for work on draws

    @abstractmethod
    def log_density(self, parameters: Parameters, response: Any) -> np.ndarray:
        """The log-density of each response, accurate far into the tails."""

    @abstractmethod
    def mean(self, parameters: Parameters) -> np.ndarray:
        """The expected response."""

    @abstractmethod
    def variance(self, parameters: Parameters) -> np.ndarray:
        """The variance of a response."""

    @abstractmethod
    def information(self, parameters: Parameters) -> np.ndarray:
        """The Fisher information that one response carries about the ability."""

    @abstractmethod
    def draw(self, parameters: Parameters, rng: np.random.Generator) -> np.ndarray:
        """Draw a response for each combination of the parameters."""

    def draw_outcome(
        self, parameters: Parameters, rng: np.random.Generator
    ) -> np.ndarray:
        """The same, as it would stand in the data."""
        return self.draw(parameters, rng)

    def prepared(self, parameters: Parameters) -> Parameters:
        """The parameters, with what their mean, variance and draws would each need."""
        return parameters

    # For a caller who has the mean at hand, which may save the family its work.

    def variance_given(self, mean: np.ndarray, parameters: Parameters) -> np.ndarray:
        return self.variance(parameters)

    def draw_given(
        self, mean: np.ndarray, parameters: Parameters, rng: np.random.Generator
    ) -> np.ndarray:
        return self.draw(parameters, rng)

    # The compiled engines

    def encode(self, response: np.ndarray, **known: Any) -> np.ndarray:
        """Rows of whatever ``cell_terms`` needs to know of each response."""
        return response[np.newaxis]

    @abstractmethod
    def cell_terms(
        self, xp: Any, encoded: Sequence[Any], eta: Any, *own: Any
    ) -> CellTerms:
        """The terms of a cell, as arithmetic and the functions of ``xp``.

        This runs once, to be compiled, on stand-ins for numbers: choose between values
        with ``xp.where``. ``xp`` is ``engines.kernels.vector_math``.
        """

    @property
    def has_latent_normal(self) -> bool:
        """Whether the answer is known just if eta + N(0, 1) > 0, as Gibbs needs."""
        return False

    @property
    def has_latent_beta(self) -> bool:
        """Whether a response is, or is a coin of, a Beta variate, as EM needs."""
        return False
