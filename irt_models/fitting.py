"""Get a result: from responses, from an edited model, or from PyMC's own sampling."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr

from irt_models import compat
from irt_models.engines.memory import within_memory
from irt_models.engines.run import Outcome, Settings, resolve_seed
from irt_models.engines.stopping import StoppingRule, Thresholds, assess, checked_names
from irt_models.engines.table import ENGINES, choose_engine
from irt_models.exceptions import ConvergenceWarning, check_choice, warn
from irt_models.model.direction import Reverse
from irt_models.model.hierarchy import LUCK
from irt_models.model.priors import Priors
from irt_models.model.problem import Problem, make_problem
from irt_models.model.results import assemble
from irt_models.model.structure import Structure
from irt_models.model.variants import UNSTATED_VARIANT

if TYPE_CHECKING:
    import pymc as pm


def fit(
    responses: Any,
    variant: str = UNSTATED_VARIANT,
    *,
    structure: Structure | None = None,
    fixed: Any = None,
    reverse: Reverse = "auto",
    sampler: str = "auto",
    priors: Priors | str | None = None,
    draws: int | None = None,
    tune: int | None = None,
    chains: int = 4,
    converge_on: Iterable[str] | None = None,
    n_jobs: int | None = None,
    seed: int | np.random.Generator | None = None,
    progress: bool = True,
    thin: int = 1,
    item_draws: bool | None = None,
    max_draws: int | None = None,
    thresholds: Thresholds | None = None,
) -> xr.DataTree:
    """Fit an item response model.

    Parameters
    ----------
    responses : Cells, or array, data frame or DataArray of shape (respondent, item)
        0 or 1, or for ``"beta"`` any value between. NaN means not answered. For the
        ordered variants, whole numbers; for ``"nominal"``, the options chosen. A data
        frame is read as by `as_cells`; to give that options such as ``key``,
        ``trials``, ``levels`` or ``keep``, pass its result.
    variant : str
        ``"1pno"``, ``"2pno"``, ``"3pno"``, ``"1pl"``, ``"2pl"``, ``"3pl"``, ``"beta"``,
        ``"bernoulli-beta"``, ``"graded"``, ``"partial-credit"`` or ``"nominal"``.
    structure : Structure, optional
        Dimensions, clusters, regressions, groups and DIF, on columns that the cells
        hold. Respondents who were given a few different forms are groups by default.
    fixed : data frame or path, optional
        Item parameters that are known: a row for each such item, with the columns that
        ``item_table`` has for this variant. They set the scale, so the mean and spread
        of ability are learned. Name the ``variant`` that the numbers are of.
    reverse : "auto", list of items, or False
        The items that run the other way, and so get a negative discrimination.
        ``"auto"`` finds them in the answers, within each dimension. It turns none where
        1 is known to mean right, and leaves a few among many right-or-wrong items for
        ``item_table`` to flag. Where answers from 0 to 1 leave it in doubt, it asks.
    sampler : str
        ``"metropolis"``, ``"nuts"``, ``"random-walk"``, ``"gibbs"`` or ``"em"``.
        ``"auto"`` is ``"metropolis"`` if that can express the priors, else ``"nuts"``.
    priors : Priors or str, optional
        Priors, or the name of a preset. The sampler never changes them.
    draws : int, optional
        The draws to keep of each chain. By default, sample until the convergence
        check passes or ``max_draws`` is reached.
    tune : int, optional
        Warm-up sweeps of each chain; each sampler has its own default.
    chains : int
    converge_on : list of str, optional
        The variables that decide stopping and the warning; by default all whose draws
        are kept.
    n_jobs : int, optional
        Chains to run at once; by default one on each core. Draws do not depend on it.
    seed : int or Generator, optional
        ``result.attrs["seed"]`` reproduces the fit, whether or not one is given.
    progress : bool
        Show a progress bar on standard error.
    thin : int
        Keep one sweep in this many.
    item_draws : bool, optional
        If false, keep only each item parameter's mean and standard deviation, in the
        group ``item_summary``. The items' convergence is then not checked. By default
        their draws are kept, unless they would not fit in memory, which warns.
    max_draws : int, optional
        The cap on a chain when ``draws`` is None: 32,000 for ``"metropolis"`` and
        ``"gibbs"``, which thin long chains as they go, and 8,000 for
        ``"nuts"`` and ``"random-walk"``. For ``"em"`` it caps the iterations (5,000).
    thresholds : Thresholds, optional
        What the convergence check asks for.

    Returns
    -------
    DataTree
        The groups ``posterior`` (for ``"em"``, ``point_estimate``), ``sample_stats``
        and ``observed_data``. After Ctrl-C it holds the draws so far, and
        ``attrs["interrupted"]`` is 1.

    Warns
    -----
    ConvergenceWarning
        If the check does not pass.
    DataWarning
        If a respondent or item has no answers, groups share no item, forms are taken as
        groups, items are found to be reversed, or a total in the table is left out.
    UserWarning
        If the items' draws are not kept for lack of memory.

    Examples
    --------
    >>> from irt_models import simulate
    >>> responses = simulate("2pno", 30, 8, seed=0).responses
    >>> result = fit(responses, seed=0, progress=False)
    >>> result["posterior"]["ability"].dims
    ('chain', 'draw', 'respondent')
    >>> result.attrs["convergence"]
    'passed'
    """
    # Refuse before the data are read.
    choose_engine(sampler, variant, priors, structure, fixed is not None)
    settings = Settings(
        draws=draws,
        tune=tune,
        chains=chains,
        n_jobs=n_jobs,
        seed=resolve_seed(seed),
        progress=progress,
        thin=thin,
        item_draws=item_draws,
        max_draws=max_draws,
    )
    problem = make_problem(responses, variant, priors, structure, reverse, fixed)
    sampler = choose_engine(sampler, problem.variant, problem.priors, problem.structure)
    engine = ENGINES[sampler]
    module = engine.load()  # before free memory is measured
    rule = _rule(problem, settings, converge_on, thresholds)
    if engine.driven:
        spared = replace(settings, item_draws=False).kept(problem)
        if converge_on is not None and not set(rule.var_names) <= set(spared):
            settings = replace(settings, item_draws=True)  # they are to be checked
        settings = within_memory(problem, settings, rule.thresholds)
        if converge_on is None:
            rule = _rule(problem, settings, None, thresholds)
    outcome = module.sample(problem, settings, rule)
    return _finish(problem, outcome, sampler, settings.seed, rule)


def sample_model(
    model: pm.Model,
    *,
    sampler: str = "nuts",
    draws: int | None = None,
    tune: int | None = None,
    chains: int = 4,
    converge_on: Iterable[str] | None = None,
    n_jobs: int | None = None,
    seed: int | np.random.Generator | None = None,
    progress: bool = True,
    thin: int = 1,
    max_draws: int | None = None,
    thresholds: Thresholds | None = None,
    target_accept: float = 0.9,
) -> xr.DataTree:
    """Sample a model from ``build_model``, with whatever has been added to it.

    Unlike ``pm.sample``, this straightens the model's shift and scale ridges first,
    which leaves the posterior as it is and makes NUTS many times faster.

    Parameters
    ----------
    model : pymc.Model
    sampler : {"nuts", "random-walk"}
    draws, tune, chains, n_jobs, seed, progress, thin, max_draws, thresholds
        As in ``fit``.
    converge_on : list of str, optional
        As in ``fit``; by default all the model's free variables.
    target_accept : float
        The acceptance rate that NUTS aims for first. A run in which transitions
        diverge is repeated at 0.99, and then at 0.998.

    Returns
    -------
    DataTree
        As from ``fit``, with the added variables in ``posterior`` too, and a parameter
        that ``pm.do`` fixed as a constant. ``attrs["edited_priors"]`` names the
        parameters whose prior the edits touch.

    Examples
    --------
    >>> import pymc as pm
    >>> from irt_models import build_model, simulate
    >>> with build_model(simulate("1pno", 30, 8, seed=0).responses, "1pno") as model:
    ...     lead = pm.Deterministic("lead", model["ability"][0] - model["ability"][1])
    >>> result = sample_model(model, seed=0)  # doctest: +SKIP
    """
    from irt_models.engines.pymc.changes import find_changes
    from irt_models.model.pymc_model import problem_of

    able = [name for name, engine in ENGINES.items() if engine.takes_models]
    check_choice("sampler for a model", sampler, able)
    if not 0 < target_accept < 1:
        raise ValueError(
            f"target_accept is {target_accept!r}; pass a number between 0 and 1."
        )
    settings = Settings(
        draws=draws,
        tune=tune,
        chains=chains,
        n_jobs=n_jobs,
        seed=resolve_seed(seed),
        progress=progress,
        thin=thin,
        max_draws=max_draws,
        target_accept=target_accept,
    )
    problem = problem_of(model)
    changes = find_changes(model, problem)
    free = [name for name in _judged(model, problem) if name not in changes.fixed]
    derived = [variable.name for variable in model.deterministics]
    derived = [name for name in derived if name not in (*free, LUCK)]
    names = free if converge_on is None else checked_names(converge_on, free + derived)
    rule = StoppingRule(names, thresholds)
    outcome = ENGINES[sampler].load().sample(problem, settings, rule, model)
    outcome.groups["posterior"] = changes.with_fixed(
        outcome.groups["posterior"], problem
    )
    # Whatever was added cannot be rebuilt from the variant and the priors.
    outcome.attrs.update(changes.attrs, edited=1)
    return _finish(problem, outcome, sampler, settings.seed, rule)


def from_pymc(
    trace: Any,
    model: pm.Model | None = None,
    *,
    converge_on: Iterable[str] | None = None,
    thresholds: Thresholds | None = None,
) -> xr.DataTree:
    """Turn what ``pm.sample`` drew from a model of ``build_model`` into a result.

    Parameters
    ----------
    trace : InferenceData, DataTree or MultiTrace
        From any of PyMC's samplers, or from nutpie. It is left as it is.
    model : pymc.Model, optional
        The model that was sampled; by default that of the enclosing ``with`` block.
        A trace does not name its variant or priors, so those are the model's.
    converge_on, thresholds
        As in ``sample_model``.

    Returns
    -------
    DataTree
        As from ``sample_model``, and judged by the same rule. ``attrs["sampler"]`` is
        ``"pymc"``, and ``attrs["seed"]`` is ``"unknown"``.

    Warns
    -----
    ConvergenceWarning
        If the check does not pass.

    Examples
    --------
    >>> import pymc as pm
    >>> from irt_models import BlockedMetropolis, build_model, simulate
    >>> with build_model(simulate("2pno", 30, 8, seed=0).responses):
    ...     result = from_pymc(pm.sample(step=BlockedMetropolis()))  # doctest: +SKIP
    """
    from irt_models.engines.pymc.changes import find_changes
    from irt_models.engines.pymc.traces import as_groups, read_trace
    from irt_models.model.pymc_model import problem_of

    if model is None:
        model = compat.pymc().Model.get_context(error_if_none=False)
    if model is None:
        raise ValueError(
            "A trace does not hold its model; call from_pymc(trace, model)."
        )
    problem = problem_of(model)
    changes = find_changes(model, problem)
    sampled = [n for n in problem.dims if n in model and n not in changes.fixed]
    posterior, stats = read_trace(trace, model, problem, sampled)
    groups = as_groups(posterior, stats, model, problem)
    drawn = [str(name) for name in groups["posterior"]]
    judged = _judged(model, problem)
    free = [name for name in judged if name in drawn and name not in changes.fixed]
    names = checked_names(converge_on, drawn if converge_on is not None else free)
    added = model.named_vars.keys() - {*problem.dims, *problem.auxiliary, "response"}
    cut_short = groups["posterior"][drawn[0]].size < posterior[drawn[0]].size
    outcome = Outcome(
        groups | {"posterior": changes.with_fixed(groups["posterior"], problem)},
        tune=int(posterior.attrs.get("tuning_steps", 0)),
        interrupted=cut_short,
        attrs=changes.attrs | {"edited": int(bool(added or changes.priors))},
    )
    return _finish(problem, outcome, "pymc", "unknown", StoppingRule(names, thresholds))


def _rule(
    problem: Problem,
    settings: Settings,
    converge_on: Iterable[str] | None,
    thresholds: Thresholds | None,
) -> StoppingRule:
    kept = [name for name in settings.kept(problem) if name != LUCK]
    return StoppingRule(checked_names(converge_on, kept), thresholds)


def _judged(model: pm.Model, problem: Problem) -> list[str]:
    """A model's free variables, with what is reported in place of auxiliary ones."""
    free = [v.name for v in model.free_RVs if v.name not in problem.auxiliary]
    reported = dict.fromkeys(problem.auxiliary.values())
    return free + [name for name in reported if name != LUCK and name in model]


def _finish(
    problem: Problem,
    outcome: Outcome,
    sampler: str,
    seed: Any,
    rule: StoppingRule,
) -> xr.DataTree:
    """Assemble the result, judge it, and warn if it does not pass."""
    result = assemble(
        problem,
        outcome.groups,
        sampler=sampler,
        seed=seed,
        converge_on=rule.var_names,
        tune=outcome.tune,
        thin=int(outcome.thin),
        interrupted=int(outcome.interrupted),
        thresholds=rule.thresholds.to_json(),
        **outcome.attrs,
    )
    if outcome.short_of_memory:
        result.attrs["short_of_memory"] = 1
    verdict = assess(result, rule.var_names, rule.thresholds, table=rule.table)
    result.attrs["convergence"] = verdict.status
    if outcome.interrupted:
        warn(
            "The fit was interrupted; the result holds the work so far.",
            ConvergenceWarning,
        )
    if verdict.status != "passed" and not outcome.attrs.get("optimiser_converged"):
        opening = {
            "failed": "The fit has not converged.",
            "not-assessable": "The fit's convergence cannot be assessed.",
        }[verdict.status]
        warn(" ".join([opening, *verdict.problems]), ConvergenceWarning)
    return result
