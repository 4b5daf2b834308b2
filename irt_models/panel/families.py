"""Voters who repeat each other are a family, which casts one vote."""

from dataclasses import replace

import numpy as np
import pandas as pd

from irt_models.panel.ballots import Ballots

# In place of a family, for a voter whose votes are not counted.
SILENT = -1


def merged(ballots: Ballots, family: np.ndarray) -> tuple[Ballots, np.ndarray]:
    """Ballots whose voters are the families, and how much each vote counts.

    A family names the label that most of its votes on the item do; ties split its vote.
    """
    size, width = family.max() + 1, len(ballots.classes)
    heard = family[ballots.voter] != SILENT
    cell = ballots.item * size + family[ballots.voter]
    said, n = np.unique((cell * width + ballots.label)[heard], return_counts=True)
    cell, label = np.divmod(said, width)
    _, first, place = np.unique(cell, return_index=True, return_inverse=True)
    won = n == np.maximum.reduceat(n, first)[place]
    item, voter = np.divmod(cell[won], size)
    votes = replace(
        ballots, item=item, voter=voter, label=label[won], voters=pd.RangeIndex(size)
    )
    return votes, 1 / np.bincount(place, won)[place[won]]


def vote_parts(ballots: Ballots, family: np.ndarray) -> np.ndarray:
    """Each voter's mean part in their family's vote, over the items they answered."""
    size = len(family)
    item, voter = ballots.table(np.ones(len(ballots.item))).nonzero()
    cell = item.astype(np.int64) * (size + 1) + family[voter] - SILENT
    _, place, n = np.unique(cell, return_inverse=True, return_counts=True)
    lost = np.bincount(voter, 1 - 1 / n[place], size)
    parts = 1 - lost / np.bincount(voter, minlength=size).clip(1)
    return np.where(family == SILENT, 0, parts)
