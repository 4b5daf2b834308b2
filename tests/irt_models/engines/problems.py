"""Tiny problems with every kind of term and prior that the sweep serves."""

from dataclasses import replace

import numpy as np
import pandas as pd

from irt_models import Prior, Priors, Structure, as_cells, get_priors
from irt_models.data.cells import Cells
from irt_models.model.prior_draws import draw_prior
from irt_models.model.problem import Problem, make_problem
from irt_models.model.variants import get_variant
from tests.irt_models import reference, wider

OBSERVED = np.array([[1, 1, 1], [1, 0, 1], [1, 1, 1], [0, 1, 1]], dtype=bool)
# Priors that keep Beta responses far enough from 0 and 1 for floating point.
MILD = Priors(
    difficulty=Prior("Normal", mu=0.3, sigma=0.7),
    discrimination=Prior("LogNormal", mu=-0.3, sigma=0.3),
    log_precision=Prior("Normal", mu=3, sigma=1),
)
CONJUGATE = replace(get_priors("model-2"), centre_on_data=False)
OFF_CENTRE = replace(
    CONJUGATE,
    ability=Prior("StudentT", nu=6, mu=0.5, sigma=0.8),
    guessing=Prior("Beta", alpha=2, beta=6),
    ability_spread=Prior("HalfNormal", sigma=1.2),
)
HALF_NORMAL = Prior("HalfNormal")


def plain(variant, priors):
    rows, columns = np.nonzero(OBSERVED)
    names, edge = (pd.RangeIndex(4), pd.RangeIndex(3)), 0.3 * (variant == "beta")
    cells = Cells(rows, columns, np.where(rows > columns, 1 - edge, edge), *names)
    return Problem(cells, get_variant(variant), priors)


def wide(name, **changes):
    data, model = wider.case(name, 6, 6)
    problem = make_problem(data.responses, **model)
    if "threshold" in data:
        # So few answers would not show which levels each item has.
        n_cuts = data.threshold.notnull().sum("cut").values
        constants = {"lowest": 0 * n_cuts + 1, "n_cuts": n_cuts}
        family = problem.variant.family.with_constants(constants)
        variant = replace(problem.variant, family=family)
        problem = replace(problem, variant=variant, constants=constants)
        problem.cells.response[:] = 1 + problem.cells.respondent_index % 2
    return replace(problem, **changes)


def nominal(**parts):
    """Items with four, three and two options, and keys in different places."""
    chosen = (np.arange(6)[:, None] + np.arange(6)) % np.array([4, 3, 2] * 2)
    cells = as_cells(chosen, key=[2, 0, 1, 0, 2, 0])
    cells.item_data[["topic", "text"]] = np.c_[[0, 0, 0, 1, 1, 1], [0, 1, 2] * 2]
    cells.respondent_data["school"] = [0, 1] * 3
    cells.key.attrs["offered"] = np.arange(4) < np.array([[4], [3], [2]] * 2)
    return make_problem(cells, "nominal", None, Structure(**parts))


def turned(problem):
    return replace(problem, signs=np.resize([1.0, -1.0], problem.cells.shape[1]))


def anchored(problem, held):
    known = draw_prior(problem, np.random.default_rng(2))
    free = np.where(np.isin(np.arange(problem.cells.shape[1]), held), 0, np.nan)
    fixed = {x.name: (known[x.name].T + free).T for x in problem.variant.item_rows}
    priors = replace(problem.priors, ability_spread=HALF_NORMAL)
    return replace(problem, fixed=fixed, priors=priors)


GROUPS = Structure(groups="school")
RAISED = Priors(ability=Prior("Normal", mu=0.6, sigma=0.8), learned=True)
PROBLEMS = {
    "1pno": lambda: plain("1pno", Priors()),
    "2pno": lambda: plain("2pno", Priors()),
    "3pno, model 1": lambda: plain("3pno", get_priors("model-1")),
    "3pno, off centre": lambda: turned(plain("3pno", OFF_CENTRE)),
    "beta": lambda: plain("beta", MILD),
    "model 3": lambda: plain("bernoulli-beta", get_priors("model-3")),
    "1pl, spread": lambda: plain("1pl", reference.LEARNED_SPREAD),
    "2pl, spread": lambda: plain("2pl", reference.LEARNED_SPREAD),
    "3pl, guessing alone learned": lambda: plain(
        "3pl", replace(OFF_CENTRE, guessing=None)
    ),
    "3pl": lambda: plain("3pl", CONJUGATE),
    **{name: lambda name=name: wide(name) for name in wider.CASES},
    "groups, turned": lambda: turned(wide("learned", structure=GROUPS, priors=RAISED)),
    "anchors": lambda: anchored(turned(wide("learned", structure=GROUPS)), [1, 4]),
    "anchors, all parts": lambda: anchored(wide("all parts"), [0, 2, 5]),
    "all items fixed": lambda: anchored(wide("graded"), range(6)),
    "nominal": nominal,
    "nominal, all parts": lambda: nominal(
        dimensions="topic", clusters="text", groups="school"
    ),
}


def predictor(problem, values):
    cells = problem.cells.respondent_index, problem.cells.item_index
    return sum(term.at(values, *cells) for term in problem.terms)


def at_cells(problem, values):
    """What the family needs of each cell, whatever the terms."""
    own = problem.variant.family.item_values(values)
    found = {name: x[problem.cells.item_index] for name, x in own.items()}
    eta = {"ability": predictor(problem, values), "difficulty": 0.0}
    return found | problem.known | eta
