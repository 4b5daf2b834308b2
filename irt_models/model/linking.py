"""Which respondents and items are on one scale: those that answers link.

Two respondents are linked if they answered a common item, or through a chain of others
who did. Between such *subsets* an abler group cannot be told from easier items, and the
posterior only repeats the priors. Covariates, clusters and correlations link nobody:
a subset's abilities and its items' locations can still move together, unseen. So each
dimension has subsets of its own.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import linalg, sparse
from scipy.sparse.csgraph import connected_components

from irt_models.data.cells import Cells
from irt_models.exceptions import DataWarning, warn
from irt_models.io import listing
from irt_models.model.design import Factor


@dataclass(frozen=True, eq=False)
class Links:
    """The subsets of ``respondents`` (respondent, dimension) and of ``items``.

    Within a dimension they count from 0, the largest first; users see them from 1.
    Someone with no answers at all, and an item that was not ``asked``, hold the prior
    and count with the largest. In a dimension where someone has not ``answered``, they
    go with those to whom their other answers link them.
    """

    respondents: np.ndarray
    items: np.ndarray
    answered: np.ndarray
    asked: np.ndarray
    dimension: Factor
    names: pd.Index

    @property
    def several(self) -> bool:
        return bool(self.respondents.any())

    @property
    def reason(self) -> str:
        """A sentence on why the subsets are not compared."""
        code = self.respondents.max(axis=0).argmax()
        subset = self.respondents[:, code]
        of = f" of {str(self.dimension.names[code])!r}" if self.dimension else ""
        return (
            f"The respondents form {subset.max() + 1:,} groups that share no item{of}, "
            "so only the prior links their abilities (outside the largest such subset: "
            f"{listing(self.names[subset > 0])})."
        )

    @property
    def unrelated(self) -> np.ndarray:
        """Which pairs of dimensions no chain of respondents joins, as a matrix."""
        answered = self.answered.astype(float)
        label = connected_components(answered.T @ answered, directed=False)[1]
        return label[:, None] != label

    def mention(self, consequence: str, *, strays: bool = True) -> None:
        """Say why a result keeps to subsets. One that flags the ``strays``, who are
        each alone beside a larger subset, need not.
        """
        only_strays = (self.respondents == 1).sum(axis=0).max() < 2 and (
            (self.respondents == 0).sum(axis=0).min() > 1
        )
        if self.several and (strays or not only_strays):
            warn(f"{self.reason} {consequence}", DataWarning)

    def shared_by(self, dimension: Factor) -> Links:
        """These links of one ability, for dimensions that the same answers measure."""
        subsets, answered = (
            x.repeat(dimension.size, axis=1) for x in (self.respondents, self.answered)
        )
        return replace(
            self, respondents=subsets, answered=answered, dimension=dimension
        )

    def reach(self, subsets: np.ndarray) -> np.ndarray:
        """Which items are linked to someone who is in these subsets, by dimension."""
        return self.items == subsets[self.dimension.codes]

    def met_by(self, rows: np.ndarray) -> np.ndarray:
        """Which items are linked to any of these respondents."""
        size = self.dimension.size
        keys = (self.respondents * size + np.arange(size))[rows][self.answered[rows]]
        return np.isin(self.items * size + self.dimension.codes, keys)

    def subsets_of(self, answers: Cells) -> np.ndarray:
        """Where newcomers gave the most answers, shaped (respondent, dimension)."""
        size, n = self.dimension.size, len(answers.respondents)
        if not self.several:
            return np.zeros((n, size), int)
        j = answers.item_index
        rows = answers.respondent_index * np.int64(size) + self.dimension.codes[j]
        shape = n * size, self.items.max() + 1
        counts = sparse.csr_array((self.asked[j] * 1, (rows, self.items[j])), shape)
        subsets = np.reshape(counts.argmax(axis=1), (n, size))
        # In the other dimensions they go with a fitted respondent of the same subset.
        totals = counts.sum(axis=1).reshape(n, size)
        for k in np.flatnonzero(totals.any(axis=1) & ~totals.all(axis=1)):
            main, lacking = totals[k].argmax(), totals[k] == 0
            alike = self.answered[:, main] & (
                self.respondents[:, main] == subsets[k, main]
            )
            subsets[k, lacking] = self.respondents[alike.argmax(), lacking]
        return subsets

    def within(self, answers: Cells, subsets: np.ndarray) -> Cells:
        """The answers to items of each respondent's own subsets."""
        if not self.several:
            return answers
        i, j = answers.respondent_index, answers.item_index
        return answers.take(self.items[j] == subsets[i, self.dimension.codes[j]])

    def confounded(self, terms: np.ndarray, dim: str) -> np.ndarray:
        """Which of a regression's terms only a comparison of subsets could estimate.

        Those of the respondents are shaped (term, dimension).
        """
        if dim == "item":
            subset = self.items * self.dimension.size + self.dimension.codes
            subset = np.where(self.items, subset, 0)
            return _confounded(terms[self.asked], subset[self.asked])
        each = zip(self.respondents.T, self.answered.T, strict=True)
        return np.transpose([_confounded(terms[k], subset[k]) for subset, k in each])


def find_links(
    cells: Cells, dimension: Factor | None = None, held: Any = False
) -> Links:
    """The items that are ``held`` are on one scale, whoever answered them."""
    n, m = cells.shape
    dimension = dimension or Factor(np.zeros(m, int), pd.Index([]))
    size, j = dimension.size, cells.item_index
    # The graph has a node for each item, and then for each ability of each respondent.
    label, present = np.zeros(m + n * size, int), np.ones(m + n * size, bool)
    if len(j) < n * m:
        i = m + cells.respondent_index * np.int64(size) + dimension.codes[j]
        graph = sparse.coo_array((np.ones(len(j), bool), (i, j)), (len(label),) * 2)
        label = connected_components(graph, directed=False)[1]
        present = np.bincount(label)[label] > 1
        for code in np.unique(dimension.codes[held & present[:m]]):
            joined = label[:m][held & present[:m] & (dimension.codes == code)]
            label[np.isin(label, joined)] = joined[0]
    of_abilities, answered = label[m:].reshape(n, size), present[m:].reshape(n, size)
    if (lacking := ~answered & answered.any(axis=1, keepdims=True)).any():
        of_abilities = np.where(
            lacking, _borrowed(cells, of_abilities, answered), of_abilities
        )
    number = np.zeros(of_abilities.max(initial=label.max()) + 1, int)
    for labels in of_abilities[answered.any(axis=1)].T:
        codes, found = pd.factorize(labels)
        has_items = np.isin(found, label[:m])
        largest_first = np.lexsort((-np.bincount(codes), ~has_items))
        number[found[largest_first]] = np.arange(len(found))
    subsets = number[of_abilities], number[label[:m]]
    return Links(*subsets, answered, present[:m], dimension, cells.respondents)


def _borrowed(cells: Cells, labels: np.ndarray, answered: np.ndarray) -> np.ndarray:
    """For each respondent and dimension, the commonest label among those to whom any
    items link them; a new label if none of those answered in that dimension.
    """
    linked, (n, size) = find_links(cells).respondents[:, 0], labels.shape
    unused = cells.shape[1] + n * size
    choice = unused + np.arange((linked.max() + 1) * size).reshape(-1, size)
    for code, (own, kept) in enumerate(zip(labels.T, answered.T, strict=True)):
        counts = pd.Series(own[kept]).groupby(linked[kept]).value_counts()
        commonest = counts.groupby(level=0).head(1).index
        choice[commonest.get_level_values(0), code] = commonest.get_level_values(1)
    return choice[linked]


def _confounded(terms: np.ndarray, subset: np.ndarray) -> np.ndarray:
    """The terms that have a part in a combination that is constant in each subset."""
    if not subset.any():
        return np.zeros(terms.shape[1], bool)
    unit = pd.DataFrame(terms / np.linalg.norm(terms, axis=0).clip(1e-300))
    within = (unit - unit.groupby(subset).transform("mean")).to_numpy()
    values, vectors = linalg.eigh(within.T @ within)
    return (abs(vectors[:, values < 1e-12]) > 1e-6).any(axis=1)
