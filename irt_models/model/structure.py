"""What a model knows of its respondents and items, as names of their columns."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Literal

from irt_models.exceptions import check_count

_OF_ONE_COLUMN = ("bifactor", "dimensions", "clusters", "dif", "groups", "nested_in")


@dataclass(frozen=True, kw_only=True)
class Structure:
    """Dimensions, clusters, regressions, groups, DIF and factors. The parts combine.

    Each part names columns of ``Cells.item_data`` or ``Cells.respondent_data``.

    Parameters
    ----------
    dimensions : str, optional
        An item column. Each item measures the ability that its value names. Adds the
        dimension ``dimension`` to ``ability``, and ``ability_correlation``.
    clusters : str, optional
        An item column. Items of one cluster share a respondent's luck, as the tasks of
        one repository do. Adds ``cluster_spread``.
    difficulty_on : str or list of str
        Item columns. Difficulty is a regression on them, plus a residual. Adds
        ``difficulty_effect``, ``difficulty_mean`` and ``difficulty_spread``.
    ability_on : str or list of str
        Respondent columns, likewise. Adds ``ability_effect``.
    dif : str, optional
        A respondent column. An item may be harder for a group than for the first one,
        at equal ability. Adds ``dif``, and implies ``groups``.
    groups : str or False, optional
        A respondent column. Each group has its own mean and spread of ability, and the
        first sets the scale. Adds the means to ``ability_effect``, and
        ``group_spread``. By default they are the groups of ``dif``, or else the few
        different forms that respondents were given, if any. False asks for one
        population, in which the groups of ``dif`` differ in their means alone.
    nested_in : str, optional
        A respondent column, such as the school. Each of its many levels adds a normal
        effect to ability. Adds ``nest_effect`` and ``nest_spread``.
    factors : int, optional
        The number of exploratory dimensions, named from 1. Every item has a
        ``loading`` on each, of either sign, in place of a discrimination.
    bifactor : str, optional
        An item column. Each item has a ``loading`` on the dimension "general", and on
        the one that its value names. All are uncorrelated. This and ``factors``
        combine only with ``difficulty_on`` and ``ability_on``.

    Notes
    -----
    In a regression, text and categorical columns are contrasts with their first level
    (sorted, or in a categorical's own order), named like ``btype[scold]``. The effect
    of a number is per unit of its column.

    Examples
    --------
    >>> Structure(clusters="repo", difficulty_on="length").difficulty_on
    ('length',)
    """

    dimensions: str | None = None
    clusters: str | None = None
    difficulty_on: Sequence[str] = ()
    ability_on: Sequence[str] = ()
    dif: str | None = None
    groups: str | Literal[False] | None = None
    nested_in: str | None = None
    factors: int | None = None
    bifactor: str | None = None

    def __post_init__(self) -> None:
        for part in _OF_ONE_COLUMN:
            name = getattr(self, part)
            refused = part == "groups" and name is False
            if not (refused or isinstance(name, str | None)):
                raise ValueError(f"{part} is {name!r}; pass the name of one column.")
        for part in ("difficulty_on", "ability_on"):
            given = getattr(self, part)
            several = hasattr(given, "__iter__") and not isinstance(given, str)
            names = tuple(given) if several else (given,) * (given is not None)
            if not all(isinstance(name, str) for name in names):
                raise ValueError(f"{part} is {given!r}; pass a list of column names.")
            object.__setattr__(self, part, tuple(dict.fromkeys(names)))
        if self.factors is not None:
            check_count("factors", self.factors)
            object.__setattr__(self, "factors", int(self.factors))
        given = [part for part in ("factors", *_OF_ONE_COLUMN) if getattr(self, part)]
        if self.has_loadings and len(given) > 1:
            raise ValueError(
                f"{given[0]} and {given[1]} do not combine; leave one out. Beside "
                "factors or bifactor, ability_on gives each group its own means."
            )

    def __bool__(self) -> bool:
        return any(asdict(self).values())

    def __repr__(self) -> str:
        given = {k: x for k, x in asdict(self).items() if x or x is False}
        return f"Structure({', '.join(f'{k}={x!r}' for k, x in given.items())})"

    @property
    def has_loadings(self) -> bool:
        """Whether an item measures several dimensions."""
        return bool(self.factors or self.bifactor)

    @property
    def population(self) -> str | None:
        """The column whose groups each have their own mean and spread."""
        return self.dif if self.groups is None else self.groups or None

    @property
    def regressors(self) -> list[str]:
        """The columns whose effects on ability are in ``ability_effect``."""
        names = dict.fromkeys([*self.ability_on, self.dif, self.population])
        return [name for name in names if name is not None]

    def columns(self, dim: str) -> list[str]:
        """The columns that it names of each ``"respondent"``, or of each ``"item"``."""
        of_items = [self.dimensions, self.bifactor, self.clusters, *self.difficulty_on]
        of_respondents = [*self.regressors, self.nested_in]
        names = of_items if dim == "item" else of_respondents
        return [name for name in dict.fromkeys(names) if name is not None]

    def to_json(self) -> str:
        """The structure as JSON text."""
        return json.dumps(asdict(self))


def get_structure(structure: Structure | None) -> Structure:
    """The structure that was given; None means none."""
    if not isinstance(structure, Structure | None):
        raise ValueError(f"structure is {structure!r}; pass Structure(...).")
    return Structure() if structure is None else structure
