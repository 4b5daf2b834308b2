"""Why an engine cannot serve a model. Each reason follows "Sampler 'name' "."""

from collections.abc import Callable, Mapping

from irt_models.model.families.base import Family
from irt_models.model.families.bernoulli import Binomial
from irt_models.model.parts import parameters as rows
from irt_models.model.parts.distributions import is_standard
from irt_models.model.parts.parameters import Parameter, Scale
from irt_models.model.priors import Priors, priors_in_use
from irt_models.model.structure import Structure
from irt_models.model.variants import VARIANTS, Variant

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


def why_not_metropolis(
    variant: Variant, priors: Priors, structure: Structure
) -> str | None:
    """The tuned sampler serves every family, under the priors that it has compiled."""
    if unserved := _unserved_prior(variant, priors, _COMPILED):
        return f"cannot express {unserved}; use sampler='nuts'."
    return None


def why_not_gibbs(variant: Variant, priors: Priors, structure: Structure) -> str | None:
    """Gibbs sampling needs latent normal responses, and conjugate priors."""
    if reason := _unserved_model(
        variant, priors, structure, lambda family: family.has_latent_normal
    ):
        return reason
    if unserved := _unserved_prior(variant, priors, _CONJUGATE):
        return (
            f"needs conjugate priors, and {unserved} is not one; pass "
            "priors='model-2', or use sampler='auto'."
        )
    if any(map(priors.learns, variant.item_rows)):
        return (
            "learns no prior of guessing; give the priors one, such as "
            "guessing=Prior('Beta', alpha=1, beta=19), or use sampler='auto'."
        )
    return None


def why_not_em(variant: Variant, priors: Priors, structure: Structure) -> str | None:
    """EM needs latent Beta responses, and priors that are quadratic penalties."""
    if reason := _unserved_model(
        variant, priors, structure, lambda family: family.has_latent_beta
    ):
        return reason
    if unserved := _unserved_prior(variant, priors, _PENALTIES):
        return (
            f"cannot use {unserved} as a penalty; pass priors='model-3', or use "
            "sampler='auto'."
        )
    return None


def _unserved_model(
    variant: Variant,
    priors: Priors,
    structure: Structure,
    serves: Callable[[Family], bool],
) -> str | None:
    if structure or priors.learned:
        return (
            "has steps only for one ability and fixed, independent priors, so it fits "
            "no structure and learns no priors; use sampler='auto'"
            + (", or Structure(groups=False)." if structure.groups else ".")
        )
    if isinstance(variant.family, Binomial):
        return (
            "has one latent variable for each answer, so it fits no successes in "
            "trials; use sampler='auto'."
        )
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
