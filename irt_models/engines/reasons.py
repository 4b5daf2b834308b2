"""Why an engine cannot serve a model. Each reason follows "Sampler 'name' "."""

from collections.abc import Callable, Mapping

from irt_models import parameters as rows
from irt_models.distributions import is_standard
from irt_models.families.base import Family
from irt_models.parameters import Parameter, Scale
from irt_models.priors import Priors, priors_in_use
from irt_models.variants import VARIANTS, Variant

# The priors that an engine takes, for one parameter or else for any on a scale.
Served = Mapping[Parameter | Scale, tuple[str, ...]]

_COMPILED: Served = {
    rows.ABILITY: ("Normal", "StudentT"),
    rows.ABILITY_SPREAD: ("HalfNormal",),
    rows.REAL: ("Normal",),
    rows.POSITIVE: ("LogNormal", "TruncatedNormal", "HalfNormal"),
    rows.UNIT: ("Beta",),
}
_CONJUGATE: Served = {**_COMPILED, rows.POSITIVE: ("TruncatedNormal", "HalfNormal")}
_PENALTIES: Served = {
    rows.ABILITY_SPREAD: (),
    rows.REAL: ("Normal",),
    rows.POSITIVE: ("LogNormal",),
}


def why_not_metropolis(variant: Variant, priors: Priors) -> str | None:
    """The tuned sampler serves every family, under the priors that it has compiled."""
    if unserved := _unserved_prior(variant, priors, _COMPILED):
        return f"cannot express {unserved}; use sampler='nuts'."
    return None


def why_not_gibbs(variant: Variant, priors: Priors) -> str | None:
    """Gibbs sampling needs latent normal responses, and conjugate priors."""
    if reason := _unserved_family(variant, lambda family: family.has_latent_normal):
        return reason
    if unserved := _unserved_prior(variant, priors, _CONJUGATE):
        return (
            f"needs conjugate priors, and {unserved} is not one; pass "
            "priors='model-2', or use sampler='auto'."
        )
    return None


def why_not_em(variant: Variant, priors: Priors) -> str | None:
    """EM needs latent Beta responses, and priors that are quadratic penalties."""
    if reason := _unserved_family(variant, lambda family: family.has_latent_beta):
        return reason
    if unserved := _unserved_prior(variant, priors, _PENALTIES):
        return (
            f"cannot use {unserved} as a penalty; pass priors='model-3', or use "
            "sampler='auto'."
        )
    return None


def _unserved_family(variant: Variant, serves: Callable[[Family], bool]) -> str | None:
    if serves(variant.family):
        return None
    *most, last = (repr(name) for name, row in VARIANTS.items() if serves(row.family))
    return (
        f"fits {', '.join(most)} and {last}, not {variant.name!r}; use sampler='auto'."
    )


def _unserved_prior(variant: Variant, priors: Priors, served: Served) -> str | None:
    for row, prior in priors_in_use(variant, priors).items():
        names = served.get(row, served.get(row.scale, ()))
        known = names and is_standard(prior, *names)
        if not known or prior.arguments.get("lower", 0) != 0:
            return f"the {row.name} prior {prior!r}"
    return None
