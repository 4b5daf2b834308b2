"""Models with trials, ordered answers, a structure or learned priors, for the tests."""

import numpy as np
import pandas as pd
from scipy import special, stats

from irt_models import Prior, Priors, Structure, simulate
from irt_models.model.results import fitted_problem

SPREAD = Priors(
    ability=Prior("Normal", sigma=0.8),
    difficulty=Prior("Normal", mu=0.4, sigma=1),
    discrimination=Prior("TruncatedNormal", mu=1, sigma=0.6, lower=0),
    ability_spread=Prior("HalfNormal", sigma=1.2),
)
EVERYTHING = {
    "dimensions": "topic",
    "clusters": "passage",
    "difficulty_on": ["length", "form"],
    "ability_on": ["age"],
    "dif": "school",
}
# The variant, the structure, the priors, and further options of simulate.
CASES = {
    "trials": (
        "3pno",
        {},
        Priors(guessing=Prior("Beta", alpha=1, beta=19)),
        {"trials": 3},
    ),
    "graded": ("graded", {}, None, {"levels": [4, 3, 2]}),
    "partial credit": ("partial-credit", {}, None, {"levels": [4, 3, 2]}),
    "dimensions": ("2pl", {"dimensions": "topic"}, None, {}),
    "clusters": ("2pl", {"clusters": "passage"}, None, {}),
    "difficulty_on": ("1pl", {"difficulty_on": ["length", "form"]}, None, {}),
    "ability_on": ("2pl", {"ability_on": ["age", "school"]}, None, {}),
    "dif": ("1pl", {"dif": "school"}, None, {}),
    "groups": ("2pl", {"groups": "school"}, None, {}),
    "nested_in": ("2pl", {"nested_in": "school", "ability_on": "age"}, None, {}),
    "factors": ("2pl", {"factors": 2, "ability_on": "age"}, None, {}),
    "bifactor": ("2pl", {"bifactor": "topic"}, None, {}),
    "learned": ("2pl", {}, "learned", {}),
    "default guessing": ("3pl", {}, None, {"trials": 3}),
    "learned guessing": ("3pno", {}, "learned", {"trials": 3}),
    "crossed": ("2pl", {"dimensions": "topic", "clusters": "form"}, SPREAD, {}),
    "all parts": ("2pl", EVERYTHING, None, {}),
    "all parts, fixed slopes": ("1pl", EVERYTHING, None, {}),
    "all parts, graded": ("graded", EVERYTHING, "learned", {"levels": [4, 3, 2]}),
}


def case(name, n, m, passage=None, **truth):
    """Simulated data, and the arguments that fit them. ``m`` is a multiple of 6."""
    variant, parts, priors, options = CASES[name]
    j, i = np.arange(m), np.arange(n)
    if passage is None:  # two topics are one passage each, and the third has two
        passage = np.where(j < 2 * m // 3, j * 3 // m, 2 + j % 2)
    items = pd.DataFrame(
        {
            "topic": np.array(["x", "y", "z"])[j * 3 // m],
            "passage": passage,
            "form": np.array(["a", "b"])[j % 2],
            "length": 10 * np.cos(j),
        }
    )
    people = pd.DataFrame({"age": 40 + 9 * np.sin(i), "school": i % 3})
    if "levels" in options:
        options = {"levels": np.resize(options["levels"], m)}
    model = {"structure": Structure(**parts), "priors": priors}
    known = {"item_data": items, "respondent_data": people}
    settings = {"seed": 0, "missing": 0.1} | model | known | options | truth
    return simulate(variant, n, m, **settings), {"variant": variant, **model}


def level_chances(variant, level, threshold):
    """One answer's chances, from its definition; ``level`` is slope * ability."""
    threshold = threshold[~np.isnan(threshold)]
    if variant == "graded":
        return -np.diff(np.r_[1, stats.logistic.cdf(level - threshold), 0])
    return special.softmax(np.r_[0, np.cumsum(level - threshold)])


def log_likelihood(data, model):
    """Of each observed cell under the simulated truth, written out cell by cell."""
    variant, structure, found = model["variant"], model["structure"], []
    observed = np.argwhere(data.responses.notnull().values)
    cluster = data[structure.clusters or "form"].values
    pairs = sorted({(i, cluster[j]) for i, j in observed})
    every = sorted({(i, c) for i in data.respondent.values for c in cluster})
    luck = {}
    if structure.clusters:
        luck = dict(zip(every, data.cluster_luck.values, strict=True))
    for i, j in observed:
        at = data.isel(respondent=i, item=j)
        ability = at.ability
        if structure.dimensions:
            ability = ability.sel(dimension=at[structure.dimensions].item())
        if structure.has_loadings:
            ability = ability @ at.loading
        level = float(ability) + luck.get((i, cluster[j]), 0)
        level *= float(at.get("discrimination", 1))
        if structure.dif and (group := at[structure.dif].item()):
            level -= float(at.dif.sel(group=group))
        if "threshold" in at:
            chances = level_chances(variant, level, at.threshold.values)
            found.append(np.log(chances[int(at.responses)]))
            continue
        link = stats.norm if variant.endswith("no") else stats.logistic
        guess = float(at.get("guessing", 0))
        chance = guess + (1 - guess) * link.cdf(level - float(at.difficulty))
        found.append(stats.binom.logpmf(at.responses, at.get("trials", 1), chance))
    return np.array(found), np.array([luck.get(pair, 0) for pair in pairs])


def log_likelihood_of_first_draw(result):
    """One number that needs all of a fit: its data, its model and its draws."""
    problem = fitted_problem(result)
    values = {
        name: draws.values[0, 0]
        for group in ("posterior", "latent")
        for name, draws in result.children.get(group, {}).items()
    }
    family, y = problem.variant.family, problem.cells.response
    return float(family.log_density(problem.at_cells(values), y).sum())
