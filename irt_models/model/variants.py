"""The table of model variants."""

from dataclasses import dataclass

from irt_models.exceptions import check_choice
from irt_models.model.families.base import Family
from irt_models.model.families.bernoulli import Bernoulli
from irt_models.model.families.beta import Beta
from irt_models.model.families.graded import Graded
from irt_models.model.families.guessing import Guessing
from irt_models.model.families.links import LOGIT, PROBIT
from irt_models.model.families.nominal import Nominal
from irt_models.model.families.partial_credit import PartialCredit
from irt_models.model.parts.parameters import DIFFICULTY, DISCRIMINATION, Parameter


@dataclass(frozen=True)
class Variant:
    """A family on the predictor ``discrimination * ability - difficulty``.

    The discrimination is 1 unless the variant ``discriminates``.
    """

    name: str
    family: Family
    discriminates: bool = True
    slope: Parameter = DISCRIMINATION

    @property
    def predictor_rows(self) -> tuple[Parameter, ...]:
        """The parameters of an item in the predictor."""
        rows = (DIFFICULTY, self.slope)[: 1 + self.discriminates]
        return () if self.family.lines else rows

    @property
    def item_rows(self) -> tuple[Parameter, ...]:
        """The parameters of an item: those of the predictor, then the family's own."""
        return (*self.predictor_rows, *self.family.own_parameters)

    @property
    def item_parameters(self) -> tuple[str, ...]:
        """The names of the items' variables in a posterior."""
        return (*(row.name for row in self.predictor_rows), *self.family.reported_dims)

    @property
    def parameters(self) -> tuple[str, ...]:
        return ("ability", *self.item_parameters)

    @property
    def with_slopes(self) -> list[str]:
        """The variants that add a discrimination to this one."""
        family = VARIANTS[self.name].family
        return [
            name
            for name, row in VARIANTS.items()
            if row.family == family and row.discriminates > self.discriminates
        ]


VARIANTS = {
    variant.name: variant
    for variant in (
        Variant("1pno", Bernoulli(PROBIT), discriminates=False),
        Variant("2pno", Bernoulli(PROBIT)),
        Variant("3pno", Guessing(PROBIT)),
        Variant("beta", Beta()),
        # y ~ Bernoulli(P) with P ~ Beta(exp(eta/2), exp(-eta/2)) has
        # Pr(y = 1) = logistic(eta), so P is integrated out (Chen & Ahn 2019).
        Variant("bernoulli-beta", Bernoulli(LOGIT), discriminates=False),
        Variant("1pl", Bernoulli(LOGIT), discriminates=False),
        Variant("2pl", Bernoulli(LOGIT)),
        Variant("3pl", Guessing(LOGIT)),
        Variant("graded", Graded()),
        Variant("partial-credit", PartialCredit()),
        Variant("nominal", Nominal()),
    )
}


class _Unstated(str):
    """A default that can be told from the same name given on purpose."""


UNSTATED_VARIANT: str = _Unstated("2pno")


def get_variant(variant: str | Variant) -> Variant:
    if isinstance(variant, Variant):
        return variant
    check_choice("variant", variant, VARIANTS)
    return VARIANTS[variant]
