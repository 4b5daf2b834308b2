"""The options of multiple-choice items, as the answers show them and as fitted."""

from functools import partial
from typing import Any

import numpy as np

from diagnostics.plots import style
from diagnostics.plots.curves import ItemCurves, curve_with_band, grouped


def draw_options(model: ItemCurves, tails: tuple[float, float], ax: Any) -> np.ndarray:
    cells, axes = model.problem.cells, model.panels(ax)
    assert cells.choices is not None and cells.key is not None
    every, is_fitted = cells.choices.categories, model.family.reads_options
    for panel, j in zip(axes, model.chosen, strict=True):
        own = cells.item_index == j
        ability, chosen = (
            model.ability_for(j)[cells.respondent_index[own]],
            cells.choices[own],
        )
        # The commonest, as many as there are colours; each letter keeps its own.
        counts = chosen.value_counts().loc[lambda n: n > 0].nlargest(len(style.COLOURS))
        shown = every[every.isin([*counts.index, cells.key.iloc[j]])]
        places = every if len(every) <= len(style.COLOURS) else shown
        for option, name in zip(shown, style.labels(shown, 12), strict=True):
            is_key = option == cells.key.iloc[j] and not cells.key_is_found
            colour = style.colour(places.get_loc(option))
            if is_fitted:
                chance = model.at(j, partial(model.chance, every.get_loc(option)))
                curve_with_band(panel, model.grid(j), chance, tails, colour)
                panel.lines[-1].set_linewidth(2.5 if is_key else 1)
            panel.plot(
                *grouped(ability, (chosen == option).astype(float)),
                "o" if is_fitted else "o-",
                color=colour,
                lw=2.5 if is_key else 1,
                ms=4 if is_key else 2,
                label=name + " (key)" * is_key,
            )
        panel.set(ylim=(-0.03, 1.35), yticks=[0, 0.5, 1])
        panel.legend(
            loc="upper center",
            ncols=3,
            frameon=False,
            fontsize=7,
            handlelength=1,
            columnspacing=1,
            borderaxespad=0,
        )
    for panel in axes[::3]:
        panel.set_ylabel("Chance of option" if is_fitted else "Share who chose it")
    return axes
