"""Find the few forms of a test, from who answered which items.

Those who were given one form may be abler than the rest, or more alike, and one prior
for all would pull them together. Each form has items that another lacks, and the other
way round: so skipping, stopping early and random sparsity make no forms.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import sparse

from irt_models.data.cells import Cells
from irt_models.exceptions import DataWarning, warn
from irt_models.model.design import make_design
from irt_models.model.structure import Structure

MOST_FORMS = 20
_FEWEST_RESPONDENTS, _FEWEST_OWN_ITEMS = 20, 2
_STRAYS = 0.05  # who answered an item of another form, over those of that form
_BLUR = 0.03  # the share of all answers that are to an item of another form
_STEPS = 20


def with_forms(cells: Cells, structure: Structure) -> tuple[Cells, Structure]:
    """Make groups of any forms, and say so."""
    if (form := find_forms(cells)) is None:
        return cells, structure
    data = cells.respondent_data
    name = next((name for name in data if _agree(data[name], form)), None)
    if name is None:
        name = "form"
        while name in (*data, *cells.item_data):
            name += "_"
        data = data.assign(**{name: pd.Categorical(form + 1)})
    if name == structure.dif:
        return cells, structure
    # With DIF, the spreads are those of its own groups. Factors have none.
    if only_means := structure.dif or structure.has_loadings:
        grouped = replace(structure, ability_on=(*structure.ability_on, name))
    else:
        grouped = replace(structure, groups=name)
    known = replace(cells, respondent_data=data)
    try:
        make_design(grouped, known)
    except ValueError:  # the structure's own columns already tell the forms apart
        return cells, structure
    *sizes, last = (f"{size:,}" for size in np.bincount(form))
    warn(
        f"The respondents were given {form.max() + 1} different sets of items "
        f"({', '.join(sizes)} and {last} of them), so each {name!r} is a group with "
        f"its own mean{'' if only_means else ' and spread'} of ability. For one "
        "population, pass Structure(groups=False) (--no-groups).",
        DataWarning,
    )
    return known, grouped


def _agree(column: pd.Series, form: np.ndarray) -> bool:
    """Whether a column names the forms, but for a few who answered next to nothing."""
    if column.hasnans or column.nunique() != form.max() + 1:
        return False
    counts = pd.crosstab(column.to_numpy(object), form).to_numpy()
    return min(counts.max(axis=k).sum() for k in (0, 1)) >= 0.95 * len(form)


def find_forms(cells: Cells) -> np.ndarray | None:
    """Each respondent's form, counted from that of the first; None if all had one."""
    i, j, (n, m) = cells.respondent_index, cells.item_index, cells.shape
    if n * m - len(i) < 2 * _FEWEST_RESPONDENTS * _FEWEST_OWN_ITEMS:
        return None
    answered = sparse.csr_array((np.ones(len(i), np.float32), (i, j)), (n, m))
    pending = [np.flatnonzero(np.diff(answered.indptr))]
    forms: list[np.ndarray] = []
    while pending and len(pending) + len(forms) <= MOST_FORMS:
        rows = pending.pop()
        if (side := _split(answered[rows])) is None:
            forms.append(rows)
        else:
            pending += [rows[side], rows[~side]]
    if pending or len(forms) < 2:
        return None
    forms.sort(key=lambda rows: rows[0])
    counts = np.array([answered[rows].sum(axis=0) for rows in forms])
    on_form = counts > [[len(rows) / 2] for rows in forms]
    blur = counts[~on_form & on_form.any(axis=0)].sum() / len(i)
    if blur > _BLUR or counts[on_form].sum() < 0.8 * len(i):  # as in an adaptive test
        return None
    # Where the score on a first stage chose the form, the answers already say all that
    # the form does, and groups would count it twice.
    score = np.bincount(i, cells.response * on_form.min(axis=0)[j], n)
    if max(score[rows].min() for rows in forms) > min(score[x].max() for x in forms):
        return None
    form = np.zeros(n, int)
    for k, rows in enumerate(forms):
        form[rows] = k
    return form


def _split(answered: sparse.csr_array) -> np.ndarray | None:
    """Two sides that each have items of their own, if there are such."""
    if answered.shape[0] < 2 * _FEWEST_RESPONDENTS:
        return None
    # Start from the leading principal component, then fit two classes.
    score = np.random.default_rng(0).standard_normal(answered.shape[0], np.float32)
    for _ in range(_STEPS):
        score = answered @ ((score - score.mean()) @ answered)
        score /= max(score.std(), 1)
    side = score > score.mean()
    for _ in range(_STEPS):
        sides = np.array([side, ~side], np.float32)
        counts, sizes = sides @ answered, sides.sum(axis=1, keepdims=True)
        chance = (counts + 0.5) / (sizes + 1)
        fit = answered @ np.log(chance / (1 - chance)).T + np.log1p(-chance).sum(axis=1)
        if np.array_equal(side, side := fit[:, 0] > fit[:, 1]):
            break
    shares = counts / sizes.clip(1)
    own = (counts >= 0.75 * _FEWEST_RESPONDENTS) & (shares[::-1] <= _STRAYS * shares)
    enough = sizes.min() >= _FEWEST_RESPONDENTS
    return side if enough and own.sum(axis=1).min() >= _FEWEST_OWN_ITEMS else None
