"""The table of model variants."""

from dataclasses import dataclass
from typing import Literal

from irt_models.exceptions import check_choice


@dataclass(frozen=True)
class Variant:
    """A response model on the predictor ``discrimination * ability - difficulty``.

    ``link`` maps the predictor to the expected response. A variant that is not
    ``binary`` has Beta-distributed responses.
    """

    name: str
    link: Literal["probit", "logit"]
    binary: bool
    item_parameters: tuple[str, ...]

    @property
    def parameters(self) -> tuple[str, ...]:
        """The ability, then the item parameters."""
        return ("ability", *self.item_parameters)


_ONE = ("difficulty",)
_TWO = (*_ONE, "discrimination")

VARIANTS = {
    variant.name: variant
    for variant in (
        Variant("1pno", "probit", True, _ONE),
        Variant("2pno", "probit", True, _TWO),
        Variant("3pno", "probit", True, (*_TWO, "guessing")),
        Variant("beta", "logit", False, (*_TWO, "log_precision")),
        # y ~ Bernoulli(P) with P ~ Beta(exp(eta/2), exp(-eta/2)) has
        # Pr(y = 1) = logistic(eta), so P is integrated out (Chen & Ahn 2019).
        Variant("bernoulli-beta", "logit", True, _ONE),
        Variant("1pl", "logit", True, _ONE),
        Variant("2pl", "logit", True, _TWO),
        Variant("3pl", "logit", True, (*_TWO, "guessing")),
    )
}


def get_variant(variant: str | Variant) -> Variant:
    """Look a variant up by name."""
    if isinstance(variant, Variant):
        return variant
    check_choice("variant", variant, VARIANTS)
    return VARIANTS[variant]


def dimension_of(parameter: str) -> str:
    """The dimension along which a parameter of a variant runs."""
    return "respondent" if parameter == "ability" else "item"
